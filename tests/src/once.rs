//! A call reaches its tool at most once, and by no other way than the one that was meant.

use std::{io::ErrorKind, net::TcpListener, process::Command};

use serde_json::{Value, json};

use crate::harness::*;

/// A node in front of the faulty server over HTTP, not started yet.
fn over_http(forgotten: &str) -> (Process, Node) {
    let node = Node::new();
    let mut command = Command::new(python());
    let (server, port) = Process::start(
        command
            .arg(peer("faulty_server.py"))
            .arg(node.path("seen"))
            .arg(forgotten),
    );
    node.serve(json!({"mock": {"url": format!("http://127.0.0.1:{port}/mcp"), "headers": {"Authorization": "Bearer upstream-secret"}}}));
    (server, node)
}

#[tokio::test]
async fn an_error_status_after_the_tool_ran_is_relayed_and_nothing_is_sent_again() {
    let (_server, node) = over_http("404");
    let node = node.started();
    let agent = node.agent("a", "*");
    for (before, status) in [400, 401, 403, 404, 409, 422, 429, 500, 503]
        .into_iter()
        .enumerate()
    {
        let (_, reply) = node
            .mcp(&agent)
            .try_call("pay", json!({"then_status": status}))
            .await
            .unwrap();
        assert_eq!(node.seen("tools/call").len(), before + 1, "{status}");
        assert!(
            !reply.to_string().contains("did not run"),
            "{status}: {reply}"
        );
        assert_has(&reply, "the ledger said no");
    }
    let entries = node.entries(&agent).await;
    assert_eq!(
        entries
            .iter()
            .map(|entry| &entry["completion"])
            .collect::<Vec<_>>(),
        [&json!("error"); 9]
    );
}

#[tokio::test]
async fn nothing_for_this_machine_goes_to_a_proxy() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let (_server, mut node) = over_http("404");
    let settings = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"]
        .map(|name| format!("{name}=http://{}", proxy.local_addr().unwrap()));
    node.wrapper = ["env", "-u", "NO_PROXY", "-u", "no_proxy"]
        .map(String::from)
        .into_iter()
        .chain(settings)
        .collect();
    let node = node.started();
    let agent = node.agent("a", "*");
    assert_eq!(
        node.mcp(&agent).outcome("echo", &json!({})).await,
        "allowed"
    );
    let listed = node
        .command(&node.wrapper)
        .args(["agent", "list", "--json"])
        .output()
        .unwrap();
    assert_has(
        serde_json::from_slice::<Value>(&listed.stdout).unwrap(),
        &agent.did,
    );
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
