//! The official clients, through the node, to the official servers.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tenzro_primitives::Digest;

use crate::harness::*;

pub fn run_client(program: &str, script: &str, mode: &str, mcp: &Mcp, calls: &Value) -> Value {
    let output = Command::new(program)
        .args([
            &peer(script),
            &mcp.url,
            mcp.token.as_ref().unwrap(),
            mode,
            &calls.to_string(),
        ])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{script} {mode}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn each_official_client_calls_the_filesystem_and_git_servers_into_a_verified_pack() {
    let directory = tempfile::tempdir().unwrap();
    let work = directory.path().join("work");
    assert!(
        Command::new("git")
            .args(["init", "-q"])
            .arg(&work)
            .status()
            .unwrap()
            .success()
    );
    fs::write(work.join("plan.txt"), "ship on Friday").unwrap();
    let mut node = Node::serving(json!({"files": filesystem_server(&work), "git": {"command": peer(".venv/bin/mcp-server-git")}})).await;
    let agent = node.agent("reader", "read_* git/git_status");
    let calls = json!([
        {"name": "files__read_text_file", "arguments": {"path": work.join("plan.txt")}},
        {"name": "git__git_status", "arguments": {"repo_path": work}},
        {"name": "files__write_file", "arguments": {"path": work.join("new.txt"), "content": "x"}},
    ]);
    let python = python();
    let mut receipts = Vec::new();
    for (program, script, mode, version) in [
        ("node", "client.js", "legacy", "2025-11-25"),
        ("node", "client.js", "auto", "2026-07-28"),
        (&python, "client.py", "legacy", "2025-11-25"),
        (&python, "client.py", "auto", "2026-07-28"),
    ] {
        let got = run_client(program, script, mode, &node.mcp(&agent), &calls);
        assert_eq!(got["version"], version);
        let tools = got["tools"].to_string();
        assert!(
            tools.contains("files__read_text_file")
                && tools.contains("git__git_status")
                && !tools.contains("write"),
            "{tools}"
        );
        let results = got["results"].as_array().unwrap();
        assert_eq!(text_of(&results[0]), "ship on Friday");
        assert_has(text_of(&results[1]), "plan.txt");
        assert_eq!(results[2]["isError"], true);
        receipts.extend(
            results
                .iter()
                .map(|result| entry_of(result)["hash"].clone()),
        );
    }
    assert!(!work.join("new.txt").exists());

    let entries = node.entries(&agent).await;
    assert_eq!(
        entries
            .iter()
            .map(|entry| entry["hash"].clone())
            .collect::<Vec<_>>(),
        receipts
    );
    let seen: Vec<Value> = entries[..3]
        .iter()
        .map(|entry| {
            json!([
                entry["upstream"],
                entry["tool"],
                entry["outcome"],
                entry["completion"]
            ])
        })
        .collect();
    assert_eq!(
        json!(seen),
        json!([
            ["files", "read_text_file", {"status": "allowed"}, "ok"],
            ["git", "git_status", {"status": "allowed"}, "ok"],
            ["files", "write_file", {"status": "refused", "reason": "terms", "rule": "allow"}, null],
        ])
    );
    assert_eq!(
        entries[0]["arguments_digest"],
        json!(Digest::of(calls[0]["arguments"].to_string().as_bytes()))
    );
    assert_eq!(
        entries[0]["result_digest"], entries[9]["result_digest"],
        "the revision changes no digest"
    );
    assert_eq!(
        (&entries[0]["identity"], &entries[0]["node"]),
        (&json!("software"), &node.banner["node"])
    );

    let pack = node.export(&agent);
    assert!(node.terminate().success());
    let (code, report) = node.verify(&pack, &["--agent", &agent.did, "--max-age", "1h"]);
    assert_eq!(
        (code, &report["tool_calls"], &report["findings"]),
        (0, &json!(12), &json!([])),
        "{report}"
    );
    assert_has(&report["rests_on"], "a software key");
}

#[tokio::test]
async fn an_http_upstream_gets_its_own_headers_and_never_the_callers_token() {
    let (_server, port) = Process::start(Command::new(python()).arg(peer("http_server.py")));
    let mut node = Node::new();
    let url = format!("http://127.0.0.1:{port}/mcp");
    node.serve(json!({"keyed": {"url": url, "headers": {"Authorization": "Bearer ${NODE_SECRET}"}}, "plain": {"url": url}}));
    node.start();
    let mut mcp = node.mcp(&node.agent("adder", "*"));
    assert_eq!(
        text_of(&mcp.call("keyed__authorization", json!({})).await),
        "Bearer s3cret"
    );
    mcp.url += "/plain";
    assert_eq!(mcp.tool_names().await, ["add", "authorization"]);
    assert_eq!(text_of(&mcp.call("authorization", json!({})).await), "none");
    assert_eq!(
        mcp.call("add", json!({"a": 2, "b": 3})).await["structuredContent"]["result"],
        5
    );
}

#[test]
fn the_demo_calls_only_the_tools_that_the_user_names() {
    let node = Node::new();
    assert_eq!(node.json("demo --mcp-config mcp.json")["entries"], 4);
    assert!(node.seen("tools/call").is_empty());
    assert_eq!(
        node.json(r#"demo --mcp-config mcp.json --call echo={"n":1}"#)["entries"],
        5
    );
    assert_eq!(node.seen("tools/call").len(), 1);
    assert_has(
        node.error("demo --mcp-config mcp.json --call nope"),
        "no server offers nope",
    );
}
