//! The `Mcp-Param-*` headers, which repeat the arguments that a tool's schema marks with `x-mcp-header`.
//!
//! A server gets them made anew from the arguments that were decided on, never the caller's own.

use axum::http::{HeaderMap, HeaderName};
use serde_json::Value;

use crate::{
    object::Object,
    revision::{decode_header, encode_header},
};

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
    let header = |(name, value): (HeaderName, Option<String>)| {
        Some((name, encode_header(&value?).try_into().ok()?))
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
    let differs = |(name, value): &(HeaderName, Option<String>)| {
        (value.is_some() && !may_lack && !given.contains_key(name))
            || given.get_all(name).iter().any(|header| {
                value.is_none() || header.to_str().ok().and_then(decode_header) != *value
            })
    };
    marked(tool, params)
        .into_iter()
        .find(differs)
        .map(|(name, _)| name)
}

fn marked(tool: &Object, params: &Object) -> Vec<(HeaderName, Option<String>)> {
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

fn collect(schema: &Value, value: &Value, found: &mut Vec<(HeaderName, Option<String>)>) {
    let text = match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    let name = schema["x-mcp-header"]
        .as_str()
        .and_then(|name| format!("{PREFIX}{name}").parse().ok());
    found.extend(name.map(|name| (name, text)));
    for (member, schema) in schema["properties"].as_object().into_iter().flatten() {
        collect(schema, &value[member], found);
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
