//! The `Mcp-Param-*` headers, which repeat the arguments that a tool's schema marks with `x-mcp-header`.
//!
//! A server gets them made anew from the arguments that were decided on, never the caller's own.

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::revision::{decode_header, encode_header};
use crate::wire::object::Object;

const PREFIX: &str = "mcp-param-";
/// Far more than servers take in one request. A schema can mark more than a `HeaderMap` holds without a panic.
const MAX_HEADERS: usize = 1024;

pub(crate) fn among(headers: &HeaderMap) -> HeaderMap {
    let own = headers
        .iter()
        .filter(|(name, _)| name.as_str().starts_with(PREFIX));
    own.map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

pub(crate) fn of_call(tool: &Object, params: &Object) -> HeaderMap {
    let header = |(name, argument): (HeaderName, Value)| {
        Some((name, encode_header(&text_of(&argument)).try_into().ok()?))
    };
    marked(tool, params)
        .into_iter()
        .filter_map(header)
        .take(MAX_HEADERS)
        .collect()
}

/// The first header that says something else than its argument, or that is missing without leave.
pub(crate) fn contradicted(
    given: &HeaderMap,
    may_lack: bool,
    tool: &Object,
    params: &Object,
) -> Option<HeaderName> {
    let differs = |(name, argument): &(HeaderName, Value)| {
        let is_missing = !may_lack && !given.contains_key(name);
        is_missing
            || given
                .get_all(name)
                .iter()
                .any(|header| !says(header, argument))
    };
    marked(tool, params)
        .into_iter()
        .find(differs)
        .map(|(name, _)| name)
}

/// Numbers are compared as numbers, so that `42.0` is `42`.
fn says(header: &HeaderValue, argument: &Value) -> bool {
    let Some(text) = header.to_str().ok().and_then(decode_header) else {
        return false;
    };
    text == text_of(argument) || (argument.is_number() && text.parse().ok() == argument.as_f64())
}

/// A whole number has no fraction, however it was written.
fn text_of(argument: &Value) -> String {
    match (argument, argument.as_f64()) {
        (Value::String(text), _) => text.clone(),
        (_, Some(number)) if argument.is_f64() => number.to_string(),
        _ => argument.to_string(),
    }
}

/// The arguments that have a header: those that are marked, and are a text, a number or a boolean.
fn marked(tool: &Object, params: &Object) -> Vec<(HeaderName, Value)> {
    let mut found = Vec::new();
    if tool
        .get("inputSchema")
        .is_some_and(|schema| schema.get().contains("x-mcp-header"))
    {
        collect(
            &tool.read("inputSchema").unwrap_or_default(),
            &params.read("arguments").unwrap_or_default(),
            &mut found,
        );
    }
    found
}

fn collect(schema: &Value, argument: &Value, found: &mut Vec<(HeaderName, Value)>) {
    let is_plain = matches!(
        argument,
        Value::String(_) | Value::Number(_) | Value::Bool(_)
    );
    let name = schema["x-mcp-header"]
        .as_str()
        .and_then(|name| format!("{PREFIX}{name}").parse().ok());
    found.extend(
        name.filter(|_| is_plain)
            .map(|name| (name, argument.clone())),
    );
    for (member, schema) in schema["properties"].as_object().into_iter().flatten() {
        collect(schema, &argument[member], found);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_cannot_ask_for_any_number_of_headers() {
        let each = |value: fn(u32) -> Value| -> Value {
            (0..30_000).map(|n| (n.to_string(), value(n))).collect()
        };
        let properties = each(|n| json!({"x-mcp-header": n.to_string()}));
        let tool = Object::default().with("inputSchema", &json!({"properties": properties}));
        let params = Object::default().with("arguments", &each(Value::from));
        assert_eq!(of_call(&tool, &params).len(), MAX_HEADERS);
    }
}
