//! What a server hears of a client outside its calls.
//!
//! That leaves no entry, so it is made of the specification's own words, and has no room for the agent's.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::revision::TASKS_EXTENSION;
use crate::wire::object::Object;

static STANDARD: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "elicitation": {"form": {}, "url": {}},
        "extensions": {
            "io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]},
            TASKS_EXTENSION: {},
        },
        "roots": {"listChanged": true},
        "sampling": {"context": {}, "tools": {}},
    })
});

/// Those of the capabilities that MCP itself defines.
pub(crate) fn standard(declared: &Object) -> Object {
    let mut kept = Object::default();
    for name in declared.keys() {
        let both = STANDARD
            .get(name.as_str())
            .and_then(|known| common(known, &declared.read(name)?));
        both.iter().for_each(|both| kept.set(name, both));
    }
    kept
}

fn common(known: &Value, declared: &Value) -> Option<Value> {
    match (known, declared) {
        (Value::Object(known), Value::Object(declared)) => {
            let member = |(name, known): (&String, _)| {
                Some((name.clone(), common(known, declared.get(name.as_str())?)?))
            };
            Some(known.iter().filter_map(member).collect())
        }
        (Value::Array(known), Value::Array(declared)) => Some(
            known
                .iter()
                .filter(|item| declared.contains(item))
                .cloned()
                .collect(),
        ),
        _ => (known == declared).then(|| known.clone()),
    }
}
