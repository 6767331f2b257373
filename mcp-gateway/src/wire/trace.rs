//! W3C trace context. The node passes the caller's on unchanged.

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use tenzro_access::{Cause, MAX_RUN_BYTES};

use super::object::Object;

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
const RUN_KEY: &str = "tenzro/run";
/// The node's own, and those in which Claude Code and Codex name their session.
const RUN_HEADERS: [&str; 4] = [
    "tenzro-run",
    "x-claude-code-session-id",
    "session-id",
    "session_id",
];
const ASK_ID_KEY: &str = "claudecode/toolUseId";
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

/// `meta` is what the caller has put beside the arguments.
pub(crate) fn cause(meta: &Object, headers: &HeaderMap) -> Cause {
    let named = meta.read::<String>(RUN_KEY).filter(|run| is_run(run));
    let parent = meta
        .read::<String>(PARENT)
        .filter(|parent| is_parent(parent));
    let traced = || parent.as_deref().and_then(trace_id);
    let in_header =
        || Some(headers.get(PARENT)?.to_str().ok()?.to_owned()).filter(|parent| is_parent(parent));
    Cause {
        run: named.or_else(traced).or_else(|| run_among(headers)),
        ask_id: meta.read(ASK_ID_KEY),
        parent: parent.or_else(in_header),
    }
}

fn run_among(headers: &HeaderMap) -> Option<String> {
    let text_of = |name: &str| headers.get(name)?.to_str().ok();
    let named = RUN_HEADERS
        .into_iter()
        .filter_map(text_of)
        .find(|run| is_run(run));
    named
        .map(String::from)
        .or_else(|| trace_id(text_of(PARENT)?))
}

pub(crate) fn is_run(text: &str) -> bool {
    (1..=MAX_RUN_BYTES).contains(&text.len()) && !text.contains(char::is_control)
}

fn trace_id(parent: &str) -> Option<String> {
    parent
        .split('-')
        .nth(1)
        .filter(|_| is_parent(parent))
        .map(String::from)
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
