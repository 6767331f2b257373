//! A request for a model, in a form that its provider can read in only one way.

use std::collections::BTreeMap;

use bytes::Bytes;
use tenzro_access::{Cause, Mandate};
use tenzro_audit::MAX_NAME_BYTES;
use tenzro_primitives::{Digest, Json, arguments_digest};
use tenzro_runtime::MODEL_PREFIX;

use super::{
    api::{Api, Failure},
    provider::Outbound,
};
use crate::{
    call::envelope_digest,
    wire::{message::check_spelling, object::Object},
};

/// The members that the decision and the budget rest on.
const CHECKED: [&str; 6] = [
    "model",
    "models",
    "fallbacks",
    "stream",
    "stream_options",
    "background",
];
/// They name further models to try.
const FALLBACKS: [&str; 2] = ["models", "fallbacks"];

pub(super) struct ModelRequest {
    pub(super) api: Api,
    /// As Terms and entries have it.
    pub(super) tool: String,
    pub(super) body: Json,
    pub(super) digest: Digest,
    pub(super) envelope: Option<Digest>,
    pub(super) cause: Cause,
    /// The node has asked for a count of tokens that the caller did not want.
    pub(super) hides_usage: bool,
    pub(super) outbound: Option<Outbound>,
}

impl ModelRequest {
    pub(super) fn parse(
        api: Api,
        mandate: &Mandate,
        mut outbound: Outbound,
        bytes: Bytes,
    ) -> Result<Self, Failure> {
        let body = String::from_utf8(bytes.to_vec())
            .ok()
            .and_then(|text| Json::from_string(text).ok());
        let (mut members, body) =
            body.as_ref()
                .and_then(Object::parse)
                .zip(body)
                .ok_or_else(|| {
                    Failure::bad_request(
                        "the body must be one JSON object, without a repeated member",
                    )
                })?;
        let tool = check(&members)?;
        let digest = arguments_digest(Some(&body)).map_err(|error| {
            Failure::bad_request(format!("the request cannot be recorded: {error}"))
        })?;

        let hides_usage =
            api == Api::Chat && mandate.has_token_budget() && ask_for_usage(&mut members);
        *outbound.request.body_mut() = if hides_usage {
            members.to_json().to_string().into()
        } else {
            bytes
        };
        let mut headers = BTreeMap::<&str, Vec<_>>::new();
        for (name, value) in &outbound.forwarded {
            headers
                .entry(name.as_str())
                .or_default()
                .push(String::from_utf8_lossy(value.as_bytes()));
        }
        let envelope = envelope_digest(
            &Object::default()
                .with("route", &outbound.route)
                .with("headers", &headers),
        )?;
        Ok(Self {
            api,
            tool,
            body,
            digest,
            envelope,
            cause: std::mem::take(&mut outbound.cause),
            hides_usage,
            outbound: Some(outbound),
        })
    }
}

/// Gives the tool.
fn check(members: &Object) -> Result<String, Failure> {
    check_spelling(members, &CHECKED)?;
    let is_set = |name: &str| {
        members
            .get(name)
            .is_some_and(|value| !["null", "false", "[]"].contains(&value.get()))
    };
    if is_set("background") {
        return Err(Failure::bad_request(
            "a response in the background would end out of the node's sight; stream it instead",
        ));
    }
    if FALLBACKS.into_iter().any(is_set) {
        return Err(Failure::bad_request(
            "a request may name no fallbacks, since the node decides and records the call of one model",
        ));
    }
    let most = MAX_NAME_BYTES - MODEL_PREFIX.len();
    let model = members
        .read::<String>("model")
        .filter(|model| (1..=most).contains(&model.len()));
    model
        .map(|model| format!("{MODEL_PREFIX}{model}"))
        .ok_or_else(|| {
            Failure::bad_request(format!("\"model\" must be a string of 1 to {most} bytes"))
        })
}

/// A stream of chat has no count of tokens unless it is asked for. False if there is nothing to change.
fn ask_for_usage(members: &mut Object) -> bool {
    let options = members.object("stream_options").unwrap_or_default();
    let lacks_it =
        members.read("stream") == Some(true) && options.read("include_usage") != Some(true);
    if lacks_it {
        members.set_object("stream_options", &options.with("include_usage", &true));
    }
    lacks_it
}
