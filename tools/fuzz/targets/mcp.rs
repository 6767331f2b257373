//! MCP messages, payloads in canonical form, and `mcp.json`. The first byte says which.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::{Value, json, value::RawValue};
use tenzro_fuzz::{json, seed};
use tenzro_mcp_gateway::{Config, fuzzing::mcp_message};
use tenzro_primitives::{Digest, canonical_json, json_digest};

const MESSAGE: u8 = 0;
const PAYLOAD: u8 = 1;
const CONFIG: u8 = 2;

fuzz_target!(init: seeds(), |input: &[u8]| {
    read(input);
});
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    json::mutate(data, size, max_size, seed)
});

fn read(input: &[u8]) -> Option<()> {
    match input.split_first()? {
        (&MESSAGE, bytes) => mcp_message(bytes).then_some(()),
        (&PAYLOAD, bytes) => payload(serde_json::from_slice(bytes).ok()?),
        (&CONFIG, bytes) => config(str::from_utf8(bytes).ok()?),
        _ => None,
    }
}

fn payload(text: &RawValue) -> Option<()> {
    let form = canonical_json(text).ok()?;
    assert_eq!(canonical_json(&form).unwrap().get(), form.get());
    let digest = Digest::of(form.get().as_bytes());
    assert_eq!(json_digest(text), Ok(digest));
    // serde_json gives a meaning of its own to members with this beginning.
    let value = serde_json::from_str(text.get()).ok();
    let value = value.filter(|_| !form.get().contains("$serde_json::private"));
    if let Some(value) = value.filter(|value| !has_large_number(value)) {
        let expected = serde_json_canonicalizer::to_string(&value).unwrap();
        assert_eq!(form.get(), expected);
    }
    Some(())
}

/// A large integer keeps its digits, which is the one departure from RFC 8785.
fn has_large_number(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_none_or(|it| it.abs() >= 2_f64.powi(53)),
        Value::Array(list) => list.iter().any(has_large_number),
        Value::Object(members) => members.values().any(has_large_number),
        _ => false,
    }
}

struct OneVariable;

impl tenzro_mcp_gateway::Surroundings for OneVariable {
    fn variable(&self, name: &str) -> Option<String> {
        (name == "SET").then(|| "${SET}".into())
    }

    fn file(&self, path: &std::path::Path) -> Option<String> {
        Some(path.display().to_string())
    }
}

fn config(text: &str) -> Option<()> {
    let read = |path: &str| Config::parse(text, path.as_ref(), &OneVariable).ok();
let config = read("mcp.json").or_else(|| read("config.toml"))?;
    for name in config.names() {
        let listed = config.prefix(name) + "tool";
        assert_eq!(config.route(&listed), Some((name, "tool")));
    }
    Some(())
}

fn seeds() {
    let add = |kind: u8, text: &str| {
        let input = [&[kind], text.as_bytes()].concat();
        assert!(read(&input).is_some(), "{text}");
        seed(&[&input]);
    };
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "tenzro/approval": "ticket 9", "tenzro/receipt": true, "progressToken": 1, "other": 2,
        "traceparent": format!("00-{:032}-{:016}-01", 1, 2), "tracestate": "a=b",
    });
    let schema = json!({"properties": {"a": {"x-mcp-header": "A"}, "b": {"x-mcp-header": "B"}}});
    for params in [
        json!({"name": "echo", "uri": "file:///é", "arguments": {"a": [1.5, null]}, "task": {}}),
        json!({"name": "é", "_meta": meta, "inputResponses": {}, "requestState": "s"}),
        json!({"name": "echo", "inputSchema": schema, "arguments": {"a": " x", "b": 1}}),
    ] {
        for method in ["tools/call", "prompts/get", "resources/read", "tasks/get"] {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
            add(MESSAGE, &request.to_string());
        }
    }
    for rest in [
        r#""method":"notifications/cancelled""#,
        r#""id":"a","result":{"text":"\ud83d\ude00 \ud83d \\ud83d","_meta":{}}"#,
        r#""id":null,"error":{"code":-32002,"message":"m"}"#,
    ] {
        add(MESSAGE, &format!(r#"{{"jsonrpc":"2.0",{rest}}}"#));
    }
    for text in [
        r#"{"b": [1.0, -0, 1E2, 1e-7, true], "\u0061": "\n\u001f\/", "\ud83d\ude00": {"דּ": null}}"#,
        "[9223372036854775807, 1e21]",
    ] {
        add(PAYLOAD, text);
    }
    for text in [
        r#"{"mcpServers": {"a": {"command": "${SET}", "args": ["${X:-y}", 1, true], "env": {"A": "${env:SET}"}, "cwd": "."},
            "b_": {"type": "http", "url": "https://server.example/mcp", "headers": {"A": "b"}, "shared": true}},
            "a2aAgents": {"c": {"url": "http://agent.example"}}}"#,
        "// one\n{\"servers\": {/* two */ \"a\": {\"command\": \"${file:x:-y}\", \"disabled\": false,},}}",
    ] {
        add(CONFIG, text);
    }
}
