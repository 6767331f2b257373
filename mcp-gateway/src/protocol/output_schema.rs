//! Structured results for a client from before 2026-07-28, which takes only objects and refuses a whole list for one other schema.
//!
//! Anything else is put into an object as its member `result`, as the official SDK's server does.

use serde_json::{Map, Value, json};
use tenzro_primitives::Json;

use crate::wire::object::Object;

const WRAPPER: &str = "result";
/// Keywords whose values are data, in which `$ref` means nothing.
const LITERALS: [&str; 4] = ["const", "enum", "default", "examples"];
/// Keywords whose members have names that the schema's author chose.
const NAME_MAPS: [&str; 6] = [
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependentSchemas",
    "dependencies",
];

pub(crate) fn wrap_tool(tool: &mut Object) {
    if !needs_wrapping(tool) {
        return;
    }
    let mut natural: Value = tool.read("outputSchema").unwrap_or_default();
    move_references(&mut natural);
    let mut wrapper = Object::default();
    if let Some(dialect) = natural["$schema"].as_str() {
        wrapper.set("$schema", &dialect);
    }
    let wrapper = wrapper
        .with("type", &"object")
        .with("properties", &json!({WRAPPER: natural}))
        .with("required", &[WRAPPER]);
    tool.set("outputSchema", &wrapper);
}

pub(crate) fn needs_wrapping(tool: &Object) -> bool {
    let is_of_objects = |schema: &Json| {
        Object::parse(schema)
            .is_some_and(|schema| schema.read::<String>("type").as_deref() == Some("object"))
    };
    tool.get("outputSchema")
        .is_some_and(|schema| schema.get() != "null" && !is_of_objects(schema))
}

/// `None` if the result can stay as it is.
pub(crate) fn wrap_result(result: &Json, has_wrapped_schema: bool) -> Option<Json> {
    let mut result = Object::parse(result)?;
    let natural = result.get("structuredContent")?.clone();
    let is_object = natural.get().starts_with('{');
    // Older servers write a null where they mean that there is none.
    if !has_wrapped_schema && (is_object || natural.get() == "null") {
        return None;
    }
    let mut content: Vec<Object> = result.read("content").unwrap_or_default();
    let is_text = |block: &Object| block.read::<String>("type").as_deref() == Some("text");
    if !is_object && !content.iter().any(is_text) {
        content.push(
            Object::default()
                .with("type", &"text")
                .with("text", &natural.get()),
        );
        result.set("content", &content);
    }
    Some(Json::of(&result.with(
        "structuredContent",
        &Object::default().with(WRAPPER, &natural),
    )))
}

/// A pointer from the schema's root now starts two levels further up.
fn move_references(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(move_references),
        Value::Object(keywords) if !has_own_base(keywords) => {
            keywords
                .iter_mut()
                .for_each(|(keyword, value)| move_references_in(keyword, value));
        }
        _ => {}
    }
}

fn move_references_in(keyword: &str, value: &mut Value) {
    match value {
        Value::String(target) if ["$ref", "$dynamicRef"].contains(&keyword) => {
            if target == "#" || target.starts_with("#/") {
                target.replace_range(..1, &format!("#/properties/{WRAPPER}"));
            }
        }
        Value::Object(schemas) if NAME_MAPS.contains(&keyword) => {
            schemas.values_mut().for_each(move_references)
        }
        _ if LITERALS.contains(&keyword) => {}
        _ => move_references(value),
    }
}

fn has_own_base(keywords: &Map<String, Value>) -> bool {
    keywords
        .get("$id")
        .and_then(Value::as_str)
        .is_some_and(|id| !id.starts_with('#'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(schema: Value) -> Value {
        let mut tool = Object::default().with("outputSchema", &schema);
        wrap_tool(&mut tool);
        tool.read("outputSchema").unwrap()
    }

    #[test]
    fn references_follow_the_schema_into_its_wrapper() {
        let schema = wrapped(json!({
            "type": "array",
            "items": {"$ref": "#/$defs/default"},
            "$defs": {"default": {"$ref": "#"}, "other": {"$id": "urn:other", "$ref": "#"}},
            "default": [{"$ref": "#"}],
        }));
        assert_eq!(
            schema["properties"]["result"],
            json!({
                "type": "array",
                "items": {"$ref": "#/properties/result/$defs/default"},
                "$defs": {"default": {"$ref": "#/properties/result"}, "other": {"$id": "urn:other", "$ref": "#"}},
                "default": [{"$ref": "#"}],
            })
        );
    }

    #[test]
    fn a_schema_of_objects_stays() {
        let schema = json!({"type": "object", "properties": {"a": {"$ref": "#"}}});
        assert_eq!(wrapped(schema.clone()), schema);
    }

    #[test]
    fn an_object_is_wrapped_only_if_its_schema_is() {
        let result = Json::of(&json!({"content": [], "structuredContent": {"a": 1}}));
        assert!(wrap_result(&result, false).is_none());
        assert!(
            wrap_result(&result, true)
                .unwrap()
                .get()
                .contains(r#"{"result":{"a":1}}"#)
        );
    }
}
