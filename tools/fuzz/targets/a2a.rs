//! A2A letters, answers and cards. The first byte says which.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::{Value, json};
use tenzro_fuzz::{json, seed};
use tenzro_mcp_gateway::fuzzing::{a2a_card, a2a_message};

const MESSAGE: u8 = 0;
const CARD: u8 = 1;

fuzz_target!(init: seeds(), |input: &[u8]| {
    read(input);
});
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    json::mutate(data, size, max_size, seed)
});

fn read(input: &[u8]) -> bool {
    match input {
        [MESSAGE, bytes @ ..] => a2a_message(bytes),
        [CARD, bytes @ ..] => a2a_card(bytes),
        _ => false,
    }
}

fn add(kind: u8, value: Value) {
    let input = [&[kind], value.to_string().as_bytes()].concat();
    assert!(read(&input), "{value}");
    seed(&[&input]);
}

fn seeds() {
    let own = json!({"tenzro/approval": "ticket 9", "tenzro/receipt": true, "other": 1});
    let message = json!({
        "messageId": "m", "taskId": "t", "contextId": "tenzro-c", "referenceTaskIds": ["r"],
        "parts": [{"text": "hello"}, {"data": own}, {"data": {"tenzro/receipt": true}}],
        "metadata": own, "other_member": 1,
    });
    let settings = json!({"blocking": true, "historyLength": 1, "pushNotificationConfig": null});
    for method in ["SendMessage", "message/stream"] {
        let params = json!({"message": message, "metadata": own, "configuration": settings});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        add(MESSAGE, request);
    }
    for (member, kind, state) in [
        ("task", "task", json!("TASK_STATE_COMPLETED")),
        ("message", "message", json!("input-required")),
        ("statusUpdate", "status-update", json!(2)),
        ("artifactUpdate", "artifact-update", json!("failed")),
    ] {
        let body = json!({
            "kind": kind, "id": "t", "taskId": "t", "status": {"state": state},
            "artifacts": [], "history": [{}], "metadata": own,
        });
        for result in [json!({member: body}), body] {
            add(
                MESSAGE,
                json!({"jsonrpc": "2.0", "id": 1, "result": result}),
            );
        }
    }
    let card = json!({
        "name": "n", "url": "/old?a=b", "protocolVersion": "0.3.0", "preferredTransport": "JSONRPC",
        "supportedInterfaces": [{"url": "https://other.example:8/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "t"}],
        "additionalInterfaces": [{"url": "//other.example", "transport": "GRPC"}],
        "provider": {"url": "https://agent.example"}, "iconUrl": "https://icons.example/i",
        "skills": [{"id": "s", "security": []}],
        "capabilities": {"streaming": true, "extensions": [{"uri": "urn:x"}]},
    });
    add(CARD, card);
}
