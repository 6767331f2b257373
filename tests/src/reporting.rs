//! Spans, SIEM events and webhooks, read by a real collector and the real validators.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::{Value, json};

use crate::harness::{
    Model, Node, Process, Receiver, assert_has, entry_of, free_ports, http, peer, python, until,
};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "b7ad6b7169203331";

#[track_caller]
fn validated(node: &Node, kind: &str, sent: &[Value]) -> Vec<Value> {
    fs::write(node.path("sent.json"), json!(sent).to_string()).unwrap();
    let output = Command::new(python())
        .args([&peer("validators.py"), kind, "sent.json"])
        .current_dir(node.path(""))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

fn column(rows: &[Value], pointer: &str) -> Value {
    rows.iter()
        .map(|row| row.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

async fn until_behind(node: &Node, receiver: &str) {
    until("health says that the receiver is behind", async || {
        let (status, health) = node.health().await;
        let standing = &health["receivers"][receiver];
        status == 200 && standing["behind_s"].as_u64() > Some(0) && standing["problem"].is_string()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_collector_that_starts_late_gets_each_call_under_the_callers_trace_and_address() {
    let (receiver, port) = (Receiver::start().await, free_ports(2));
    let node = Node::init("");
    node.configure(&format!(
        "otlp = 'http://127.0.0.1:{port}'\ntrusted_proxies = ['127.0.0.1']"
    ));
    let node = node.started();
    let mcp = node.mcp(&node.agent("clerk", "echo"));
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo", "arguments": {"word": "zeppelin"}}});
    let request = mcp
        .request(call)
        .header("traceparent", format!("00-{TRACE}-{PARENT}-01"))
        .header("x-forwarded-for", "203.0.113.9");
    let reply: Value = request.send().await.unwrap().json().await.unwrap();
    mcp.call("exit", json!({})).await;
    until_behind(&node, "otlp").await;

    let _collector = Process::spawn(Command::new(peer(".venv/rotel")).env_clear().args([
        "start",
        &format!("--otlp-http-endpoint=127.0.0.1:{port}"),
        &format!("--otlp-grpc-endpoint=127.0.0.1:{}", port + 1),
        &format!("--otlp-exporter-endpoint={}", receiver.url),
        "--otlp-exporter-protocol=http",
    ]));
    until("both spans have come", async || {
        validated(&node, "otlp", &receiver.posts()).len() == 2
    })
    .await;
    let spans = validated(&node, "otlp", &receiver.posts());
    for (member, expected) in [
        ("name", json!(["tools/call echo", "tools/call exit"])),
        ("parent", json!([PARENT, ""])),
        ("status", json!([0, 2])),
        ("error.type", json!([null, "refused"])),
        ("client.address", json!(["203.0.113.9", "127.0.0.1"])),
        ("gen_ai.agent.name", json!(["clerk", "clerk"])),
        ("gen_ai.tool.name", json!(["echo", "exit"])),
    ] {
        assert_eq!(column(&spans, &format!("/{member}")), expected);
    }
    assert_eq!(
        json!([spans[0]["trace"], spans[0]["tenzro.entry.hash"]]),
        json!([TRACE, entry_of(&reply["result"])["hash"]])
    );
    assert!(!json!(spans).to_string().contains("zeppelin"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_span_of_a_model_call_is_named_by_its_operation() {
    let receiver = Receiver::start().await;
    let node = Node::init("");
    let model = Model::start(&node, "echo", json!({}));
    node.stand_before(&model.url);
    node.configure(&format!("otlp = '{}'", receiver.url));
    let node = node.started();
    let agent = node.agent("clerk", "*");
    let request =
        json!({"model": "scripted", "input": "a", "messages": [{"role": "user", "content": "a"}]});
    for (route, name) in [
        ("chat/completions", "chat scripted"),
        ("embeddings", "embeddings scripted"),
    ] {
        node.ask_model(&agent, route, &request).await;
        until(name, async || {
            json!(receiver.posts()).to_string().contains(name)
        })
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_siem_gets_every_entry_in_order_across_its_outage_and_a_kill() {
    let receiver = Receiver::start().await;
    let mut node = Node::init("");
    fs::write(
        node.path("data/headers"),
        "\u{feff}Authorization: Bearer s3same\r\n",
    )
    .unwrap();
    fs::set_permissions(node.path("data/headers"), PermissionsExt::from_mode(0o600)).unwrap();
    node.configure(&format!(
        "siem = '{}'\nsiem_headers_file = 'headers'",
        receiver.url
    ));
    node.start();
    let agent = node.agent("clerk", "echo hang --needs-approval hang");
    let of_agent = || {
        let mut events = receiver.lines();
        events.retain(|event| event["actor"]["app_name"] == "clerk");
        events.dedup();
        events
    };
    node.mcp(&agent)
        .call("echo", json!({"word": "zeppelin"}))
        .await;
    until("the first call has come", async || of_agent().len() == 2).await;

    receiver.set_down(true);
    node.mcp(&agent).call("exit", json!({})).await;
    let held = node.mcp(&agent).held("hang", &json!({})).await;
    node.json(&format!("approval deny {held}"));
    until_behind(&node, "siem").await;
    node.restart();
    receiver.set_down(false);
    node.json("agent stop clerk");
    until("the stop has come", async || {
        of_agent().last().unwrap()["activity_name"] == "admin_action"
    })
    .await;

    let events = of_agent();
    assert_eq!(
        column(&events, "/metadata/uid"),
        column(&node.log_of(&agent).await, "/hash")
    );
    assert_eq!(
        column(&events, "/disposition"),
        json!([null, "Allowed", "Blocked", "Delayed", null, null])
    );
    let printed =
        String::from_utf8(node.run("agent audit log clerk --format ocsf").stdout).unwrap();
    assert_eq!(
        printed
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect::<Vec<Value>>(),
        events
    );
    validated(&node, "ocsf", &receiver.lines());
    assert_eq!(
        receiver.posts()[0]["headers"]["authorization"],
        "Bearer s3same"
    );
    assert!(
        !json!(receiver.lines()).to_string().contains("zeppelin") && !node.log().contains("s3same")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn signed_webhooks_outlast_a_kill_and_name_the_agent_as_the_log_does() {
    let receiver = Receiver::start().await;
    let mut node = Node::new()
        .with(&format!("--webhook {}", receiver.url))
        .started();
    let agent = node.agent("clerk", "echo --needs-approval echo");
    receiver.set_down(true);
    let reference = node.mcp(&agent).held("echo", &json!({})).await;
    node.mcp(&agent).call("exit", json!({})).await;
    node.json("agent stop clerk");
    until_behind(&node, "webhook").await;
    let metrics = http()
        .get(format!("{}/metrics", node.url))
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    for series in [
        "tenzro_approvals_waiting 1",
        "tenzro_agents_halted 1",
        "tenzro_receiver_behind_seconds{receiver=\"webhook\"}",
    ] {
        assert_has(&metrics, series);
    }
    node.restart();
    receiver.set_down(false);
    for order in ["resume", "revoke-tokens", "quarantine", "lift-quarantine"] {
        node.json(&format!("agent {order} clerk"));
    }
    node.json(&format!("agent revoke {}", agent.did));
    until("all have come", async || receiver.posts().len() == 7).await;

    let posts = validated(&node, "webhook", &receiver.posts());
    let events = [
        "call_held",
        "agent_stopped",
        "agent_resumed",
        "tokens_revoked",
        "agent_quarantined",
        "quarantine_lifted",
        "agent_revoked",
    ];
    assert_eq!(column(&posts, "/event"), json!(events));
    assert_has(
        &posts[0]["text"],
        "`clerk` waits for approval to call `mock/echo`.",
    );
    assert_has(
        &posts[0]["console"],
        &format!("/console#/approvals/{reference}"),
    );
    for words in [
        "started",
        "refused",
        "An operator has stopped `clerk`",
        "`clerk` is revoked",
    ] {
        assert_has(node.log(), words);
    }
}
