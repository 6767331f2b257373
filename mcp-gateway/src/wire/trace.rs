//! W3C trace context. The node opens no span of its own, so it passes the caller's on unchanged.

use axum::http::{HeaderMap, HeaderName, HeaderValue};

use super::object::Object;

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
const MAX_STATE_BYTES: usize = 512;

/// Those of the headers that are a well-formed trace context.
pub(crate) fn among(headers: &HeaderMap) -> HeaderMap {
    context(|name| headers.get(name)?.to_str().ok().map(String::from))
}

/// MCP carries it in `_meta`, which also reaches a server over stdio. One that is there already stays.
pub(crate) fn put_in(params: &mut Object, trace: &HeaderMap) {
    if !trace.is_empty() && of_params(params).is_empty() {
        trace
            .iter()
            .for_each(|(name, value)| params.set_meta(name.as_str(), value.to_str().ok()));
    }
}

/// The same as headers, for a server over HTTP.
pub(crate) fn of_params(params: &Object) -> HeaderMap {
    let meta = params
        .get("_meta")
        .filter(|meta| meta.get().contains(PARENT))
        .and_then(Object::parse);
    meta.map(|meta| context(|name| meta.read(name)))
        .unwrap_or_default()
}

fn context(get: impl Fn(&str) -> Option<String>) -> HeaderMap {
    let Some(parent) = get(PARENT).filter(|parent| is_parent(parent)) else {
        return HeaderMap::new();
    };
    [
        (PARENT, Some(parent)),
        (
            STATE,
            get(STATE).filter(|state| state.len() <= MAX_STATE_BYTES),
        ),
    ]
    .into_iter()
    .filter_map(|(name, value)| {
        Some((
            HeaderName::from_static(name),
            HeaderValue::try_from(value?).ok()?,
        ))
    })
    .collect()
}

fn is_parent(text: &str) -> bool {
    let parts: Vec<&str> = text.split('-').collect();
    let is_hex = |part: &&str| {
        part.bytes()
            .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
    };
    parts.iter().map(|part| part.len()).eq([2, 32, 16, 2])
        && parts.iter().all(is_hex)
        && parts[0] != "ff"
        && parts[1..3]
            .iter()
            .all(|id| id.bytes().any(|digit| digit != b'0'))
}
