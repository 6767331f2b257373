//! What the gateway does with callers and upstreams that misbehave.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tenzro_primitives::Digest;

use crate::harness::*;

fn call_text(params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{params}}}"#)
}

#[tokio::test]
async fn without_a_valid_token_only_the_open_tool_is_served_and_nothing_is_recorded() {
    let node = Node::dev();
    let other = Node::dev();
    let agent = node.agent("a", "*");
    assert_eq!(node.anonymous().tool_names().await, ["verify_evidence"]);
    let result = node
        .anonymous()
        .call(
            "verify_evidence",
            json!({"items": [{"terms": {"agent_did": agent.did}}]}),
        )
        .await;
    assert_eq!(
        result["structuredContent"]["items"][0]["verified_on_chain"],
        true
    );
    assert!(entry_of(&result).is_null());

    for token in [
        None,
        Some("nonsense".into()),
        Some(other.agent("a", "*").token),
        Some(format!("{}A", agent.token)),
    ] {
        assert_eq!(
            Mcp {
                token,
                ..node.anonymous()
            }
            .status_of("echo", json!({}))
            .await,
            401
        );
    }
    let brief = node.json(&format!("agent token {} --expires-in 1s", agent.did));
    let brief = Mcp {
        token: brief["access_token"].as_str().map(String::from),
        ..node.anonymous()
    };
    until("the token expires", async || {
        brief.try_send("ping", json!({})).await.unwrap().0 == 401
    })
    .await;
    assert!(node.seen("tools/call").is_empty() && node.entries(&agent).await.is_empty());
}

#[tokio::test]
async fn a_web_page_of_another_origin_is_refused() {
    let node = Node::dev();
    for (origin, status) in [
        ("http://shop.example", 403),
        ("null", 403),
        ("http://localhost.example", 403),
        ("http://localhost:3000", 200),
    ] {
        let request = node
            .anonymous()
            .request(r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#)
            .header("origin", origin);
        assert_eq!(request.send().await.unwrap().status(), status, "{origin}");
    }
}

#[tokio::test]
async fn a_request_that_could_be_read_in_two_ways_reaches_no_upstream() {
    let node = Node::dev();
    let mcp = node.mcp(&node.agent("a", "echo"));
    for body in [
        format!("[{}]", call_text(r#"{"name":"exit"}"#)),
        call_text(r#"{"name":"echo","name":"exit"}"#),
        call_text(r#"{"name":"echo","Name":"exit"}"#),
        call_text(r#"{"name":"echo","arguments":{"a":1,"a":2}}"#),
        call_text(r#"{"name":"echo","arguments":[1]}"#),
        call_text(&format!(
            r#"{{"name":"echo","arguments":{{"a":{}{}}}}}"#,
            "[".repeat(100_000),
            "]".repeat(100_000)
        )),
        r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"echo"}}"#.into(),
    ] {
        let reply: Value = mcp
            .request(&body)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        assert!(reply["error"]["code"].is_i64(), "{reply}");
    }
    let meta = r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;
    let request = mcp.request(call_text(&format!(r#"{{"name":"echo",{meta}}}"#)));
    let request = request
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "tools/call")
        .header("mcp-name", "exit");
    assert_has(
        request.send().await.unwrap().text().await.unwrap(),
        "-32020",
    );
    assert!(node.seen("tools/call").is_empty());
}

#[tokio::test]
async fn payloads_pass_through_exactly_and_only_their_digests_are_kept() {
    let mut node = Node::dev();
    let agent = node.agent("a", "*");
    let mcp = node.mcp(&agent);
    for id in ["9223372036854775807", "9223372036854775806"] {
        let params = format!(
            "{{\"name\":\"echo\",\"arguments\":{{\"id\":\n{id}}},\"_meta\":{{\"x/y\":1,\"tenzro/approval\":\"ticket 9\"}}}}"
        );
        assert_has(
            mcp.request(call_text(&params))
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap(),
            id,
        );
        let seen = node.seen("tools/call").pop().unwrap();
        assert!(
            seen.contains(id) && seen.contains(r#""_meta":{"x/y":1}"#),
            "{seen}"
        );
    }
    let reply = json!({"result": {"structuredContent": {"word": "zeppelin"}, "new": 1, "_meta": {"x/y": 2, "tenzro/entry": "forged"}}});
    let result = mcp
        .result(
            "tools/call",
            json!({"name": "reply", "arguments": reply, "_meta": {"tenzro/receipt": true}}),
        )
        .await;
    assert_eq!(
        (
            &result["new"],
            &result["_meta"]["x/y"],
            &entry_of(&result)["seq"]
        ),
        (&json!(1), &json!(2), &json!(3))
    );

    let entries = node.entries(&agent).await;
    assert_ne!(
        entries[0]["arguments_digest"],
        entries[1]["arguments_digest"]
    );
    assert_eq!(entries[0]["approval"], "ticket 9");
    assert_eq!(entries[2], result["_meta"]["tenzro/receipt"]);
    assert_eq!(
        entries[2]["result_digest"],
        json!(Digest::of(
            br#"{"new":1,"structuredContent":{"word":"zeppelin"}}"#
        ))
    );
    node.export(&agent);
    node.kill();
    let holders = |text: &str| {
        Command::new("grep")
            .args(["-rl", text])
            .args(["data", "log", "pack.json"].map(|name| node.path(name)))
            .output()
            .unwrap()
            .stdout
    };
    assert!(!holders("ticket 9").is_empty());
    assert!(holders("zeppelin").is_empty() && holders(&agent.token).is_empty());
}

#[tokio::test]
async fn a_failure_of_the_tool_is_passed_on_and_recorded_as_one() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let mcp = node.mcp(&agent);
    assert_eq!(
        mcp.call("reply", json!({"result": {"content": [], "isError": true}}))
            .await["isError"],
        true
    );
    let (_, reply) = mcp
        .try_call("reply", json!({"error": {"code": -7, "message": "no"}}))
        .await
        .unwrap();
    assert_eq!(reply["error"]["code"], -7);
    assert_eq!(
        node.entries(&agent)
            .await
            .iter()
            .map(|entry| &entry["completion"])
            .collect::<Vec<_>>(),
        ["error", "error"]
    );
}

#[tokio::test]
async fn every_page_of_tools_is_listed_once_though_the_cursor_repeats() {
    let node = Node::dev();
    let mcp = node.mcp(&node.agent("a", "*"));
    assert_eq!(
        mcp.tool_names().await,
        ["echo", "hang", "exit", "verify_evidence"]
    );
    assert_eq!(
        mcp.result("tools/list", json!({})).await["tools"][0]["x-new"],
        1
    );
}

#[tokio::test]
async fn an_upstream_sees_none_of_the_nodes_environment() {
    let node = Node::dev();
    let result = node
        .mcp(&node.agent("a", "*"))
        .call("environment", json!({}))
        .await;
    let environment = text_of(&result);
    assert!(
        environment.contains("PATH")
            && !environment.contains("s3cret")
            && !environment.contains("TENZRO_")
    );
}

#[tokio::test]
async fn a_call_that_ends_its_server_is_not_repeated_and_the_next_one_works() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    assert_has(
        text_of(&node.mcp(&agent).call("exit", json!({})).await),
        "may have acted",
    );
    assert_eq!(node.health().await.1["upstreams"]["mock"]["status"], "down");
    assert_eq!(
        text_of(&node.mcp(&agent).call("echo", json!({})).await),
        "{}"
    );
    assert_eq!(node.seen("tools/call").len(), 2);
    assert_eq!(
        node.verified(&agent)["findings"][0]["kind"],
        "interrupted_call"
    );
}

#[tokio::test]
async fn an_upstream_that_cannot_start_holds_up_no_other() {
    let mut node = Node::new();
    node.serve(json!({"gone": {"command": "./no-such-program"}, "mock": faulty_server(&node.path("seen"))}));
    node.start();
    let mcp = node.mcp(&node.agent("a", "*"));
    assert_eq!(mcp.tool_names().await[0], "mock__echo");
    assert_has(
        text_of(&mcp.call("gone__x", json!({})).await),
        "no-such-program",
    );
    assert_has(
        text_of(&mcp.call("unprefixed", json!({})).await),
        "no server of this node",
    );
}

#[tokio::test]
async fn an_http_upstream_that_forgets_its_session_serves_the_next_call() {
    for status in ["404", "400"] {
        let mut node = Node::new();
        let (_server, port) = Process::start(
            Command::new(python())
                .arg(peer("faulty_server.py"))
                .arg(node.path("seen"))
                .arg(status),
        );
        node.serve(json!({"mock": {"url": format!("http://127.0.0.1:{port}/")}}));
        node.start();
        let mcp = node.mcp(&node.agent("a", "*"));
        mcp.call("forget", json!({})).await;
        assert_eq!(text_of(&mcp.call("echo", json!({})).await), "{}");
        assert_eq!(node.seen("tools/call").len(), 2);
        // It answers GET with 405, and each session asks once.
        assert!(
            (1..=node.seen("notifications/initialized").len()).contains(&node.seen("GET").len())
        );
    }
}

#[tokio::test]
async fn a_caller_that_hangs_up_leaves_one_entry_and_the_upstream_is_told() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let mcp = node.mcp(&agent);
    tokio::select! {
        _ = mcp.try_call("hang", json!({})) => panic!("it hangs"),
        () = until("the call arrives", async || !node.seen("tools/call").is_empty()) => {}
    }
    until("the upstream is told", async || {
        !node.seen("notifications/cancelled").is_empty()
    })
    .await;
    until("the entry is written", async || {
        !node.entries(&agent).await.is_empty()
    })
    .await;
    assert_eq!(node.verified(&agent)["tool_calls"], 1);
    assert_eq!(node.entries(&agent).await[0]["completion"], "cancelled");
}

#[tokio::test]
async fn a_configuration_from_a_windows_editor_is_read() {
    let node = Node::new();
    let text = format!(
        "\u{feff}// servers\r\n{}",
        fs::read_to_string(node.path("mcp.json")).unwrap()
    );
    fs::write(
        node.path("mcp.json"),
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>(),
    )
    .unwrap();
    assert_eq!(node.started().banner["upstreams"], json!(["mock"]));
}
