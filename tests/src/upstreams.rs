//! Several upstreams, and their configuration changing under a running node.

use std::{fs, process::Command};

use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn upstreams_come_and_go_without_a_restart_and_a_broken_file_changes_nothing() {
    let node = Node::dev();
    let mcp = node.mcp(&node.agent("a", "echo"));
    assert_eq!(mcp.tool_names().await, ["echo", "verify_evidence"]);
    node.serve(json!({"mock": faulty_server(&node.path("seen")), "new": faulty_server(&node.path("other"))}));
    until("the server is added", async || {
        mcp.tool_names().await == ["mock__echo", "new__echo", "verify_evidence"]
    })
    .await;
    assert_eq!(node.seen("initialize").len(), 1, "the old server runs on");

    node.serve(json!({"a": {"command": "x"}, "a__b": {"command": "y"}}));
    let problem = eventually("the node says why not", async || {
        node.health().await.1["upstreams_problem"]
            .as_str()
            .map(String::from)
    })
    .await;
    assert_has(problem, r#""a" or "a__b""#);
    assert_eq!(text_of(&mcp.call("new__echo", json!({})).await), "{}");

    node.serve(json!({"new": faulty_server(&node.path("other"))}));
    until("the server is removed", async || {
        mcp.tool_names().await == ["echo", "verify_evidence"]
    })
    .await;
    assert!(node.health().await.1["upstreams_problem"].is_null());
}

#[tokio::test]
async fn a_key_in_a_file_is_taken_anew_when_it_changes() {
    let (_server, port) = Process::start(Command::new(python()).arg(peer("http_server.py")));
    let mut node = Node::new();
    fs::write(node.path("key"), "first\r\n").unwrap();
    node.serve(json!({"keyed": {"url": format!("http://127.0.0.1:{port}/mcp"), "headers": {"Authorization": "Bearer ${file:key}"}}}));
    node.start();
    let mcp = node.mcp(&node.agent("a", "*"));
    assert_eq!(
        text_of(&mcp.call("authorization", json!({})).await),
        "Bearer first"
    );
    fs::write(node.path("key"), "second\n").unwrap();
    until("the new key is sent", async || {
        text_of(&mcp.call("authorization", json!({})).await) == "Bearer second"
    })
    .await;
}

#[tokio::test]
async fn a_silent_and_a_noisy_upstream_hold_up_no_other() {
    let mut node = Node::new();
    let noise = r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"noise"}}"#;
    node.serve(json!({"silent": {"command": "sleep", "args": ["600"]}, "noisy": {"command": "yes", "args": [noise]}, "mock": faulty_server(&node.path("seen"))}));
    node.start();
    let mcp = node.mcp(&node.agent("a", "*"));
    assert_eq!(text_of(&mcp.call("mock__echo", json!({})).await), "{}");
    assert_eq!(
        node.health().await.1["upstreams"]["silent"]["status"],
        "starting"
    );
}

#[test]
fn a_listed_name_in_the_terms_is_caught() {
    let node = Node::dev();
    assert_has(
        node.error("agent create a --allow * --needs-approval mock__exit"),
        "write \"mock/exit\"",
    );
    let warnings =
        String::from_utf8(node.run("agent create a --allow mock__echo mokc/*").stderr).unwrap();
    assert!(
        warnings.contains("\"mock/echo\"") && warnings.contains("no server \"mokc\""),
        "{warnings}"
    );
}
