//! The way in for `tools/fuzz/`, since the parsers are private.

use axum::http::HeaderMap;
use tenzro_primitives::{CanonicalError, Json, result_digest};

pub use crate::a2a::fuzzing::{a2a_card, a2a_message};
use crate::{
    mcp::calls,
    protocol::{
        param_headers,
        revision::{
            Era, METHOD_HEADER, NAME_HEADER, STATELESS_VERSION, VERSION_HEADER, decode_header,
            encode_header, header_name,
        },
    },
    wire::{
        message::{Message, Note, Reply, one_line, response},
        object::Object,
        trace,
    },
};

/// Whether the bytes are a message.
pub fn mcp_message(bytes: &[u8]) -> bool {
    match Message::parse(bytes) {
        Ok(Message::Request { method, params, .. } | Message::Notification { method, params }) => {
            request(&method, params)
        }
        Ok(Message::Response { reply, .. }) => relay(reply),
        Err(_) => return false,
    }
    true
}

fn request(method: &str, params: Object) {
    let relayed = one_line(&Note::new(method, params.clone()).text(Some(1)));
    assert!(matches!(
        Message::parse(relayed.as_bytes()),
        Ok(Message::Request { method: same, params: again, .. })
            if same == method && again.keys().eq(params.keys())
    ));
    trace::among(&trace::of_params(&params));
    // The params stand in for the tool as well, so that one input has a schema and its arguments.
    let given = param_headers::of_call(&params, &params);
    param_headers::contradicted(&given, false, &params, &params);
    for headers in [HeaderMap::new(), stateless_headers(method, &params)] {
        if let Ok(era) = Era::of_request(
            &headers,
            method,
            &params,
            &params.object("_meta").unwrap_or_default(),
        ) {
            calls::fuzzing::parse(method, era, params.clone());
        }
    }
}

fn stateless_headers(method: &str, params: &Object) -> HeaderMap {
    let name = header_name(method, params).unwrap_or_default();
    let encoded = encode_header(&name);
    assert_eq!(decode_header(&encoded), Some(name));
    [
        (VERSION_HEADER, STATELESS_VERSION),
        (METHOD_HEADER, method),
        (NAME_HEADER, encoded.as_str()),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)))
    .collect()
}

fn relay(reply: Reply) {
    let (Ok(payload) | Err(payload)) = &reply;
    assert_ne!(result_digest(payload), Err(CanonicalError::LoneSurrogate));
    let shaped = Era::Stateless.shape_reading(reply);
    let relayed = one_line(&response(&Json::NULL, &shaped));
    assert!(matches!(
        Message::parse(relayed.as_bytes()),
        Ok(Message::Response { reply, .. }) if reply.is_ok() == shaped.is_ok()
    ));
}
