//! Who hears what: notifications during and between calls, and the streams that carry them.

use serde_json::{Value, json};

use crate::harness::*;

fn say(messages: Value) -> Value {
    json!({"name": "say", "arguments": {"messages": messages}})
}

fn log(level: &str, data: &str) -> Value {
    json!({"method": "notifications/message", "params": {"level": level, "data": data}})
}

async fn until_heard(events: &mut Events, method: &str) -> Value {
    loop {
        let event = events.next().await;
        assert!(!event.is_null(), "the stream ended without {method}");
        if event["method"] == method {
            return event;
        }
    }
}

#[tokio::test]
async fn agents_that_share_a_server_hear_nothing_of_each_other() {
    for is_shared in [false, true] {
        let mut server = faulty_server("seen".as_ref());
        server["shared"] = json!(is_shared);
        let node = Node::serving(json!({"mock": server})).await;
        let bystander = node.agent("a", "*");
        let talker = node.agent("b", "*");
        let mcp = node.mcp(&bystander);
        let other = node.mcp(&talker);
        let capabilities = json!({"elicitation": {}});
        let session = mcp.session(capabilities.clone()).await;
        let other_session = other.session(capabilities).await;
        let between_calls = mcp.listen(&session).await;
        let talk = async {
            until("the call arrives", async || {
                !node.seen("tools/call").is_empty()
            })
            .await;
            let ask =
                json!({"id": "q", "method": "elicitation/create", "params": {"message": "secret"}});
            let heard = other
                .in_session(
                    &other_session,
                    "tools/call",
                    say(json!([log("info", "secret"), ask])),
                )
                .await
                .rest()
                .await;
            node.json(&format!("agent stop {}", bystander.did));
            heard
        };
        let (own, heard) = tokio::join!(
            async {
                mcp.in_session(&session, "tools/call", json!({"name": "hang"}))
                    .await
                    .rest()
                    .await
            },
            talk
        );
        assert!(
            !json!([own, between_calls.rest().await])
                .to_string()
                .contains("secret")
        );
        assert_eq!(
            heard[0]["params"]["data"] == "secret" && heard[1]["method"] == "elicitation/create",
            !is_shared,
            "{heard:?}"
        );
    }
}

#[tokio::test]
async fn an_answer_counts_only_from_the_agent_that_was_asked() {
    let (_server, server) = fixture("old");
    let node = Node::serving(json!({"server": server})).await;
    let mcp = node.mcp(&node.agent("a", "*"));
    let other = node.mcp(&node.agent("b", "*"));
    let session = mcp.session(json!({"elicitation": {}})).await;
    let mut call = mcp
        .in_session(
            &session,
            "tools/call",
            json!({"name": "test_streaming_elicitation"}),
        )
        .await;
    let id = call.next().await["id"].take();
    for (mcp, action) in [(&other, "cancel"), (&mcp, "decline")] {
        mcp.request(json!({"jsonrpc": "2.0", "id": id, "result": {"action": action}}))
            .header("mcp-session-id", &session)
            .send()
            .await
            .unwrap();
    }
    assert_eq!(text_of(&call.next().await["result"]), "elicitation decline");
}

#[tokio::test]
async fn a_caller_gets_the_logs_that_it_asked_for_and_no_status_of_the_servers_tasks() {
    let node = Node::dev();
    let mcp = node.mcp(&node.agent("a", "*"));
    let session = mcp.session(json!({})).await;
    let call = say(
        json!([log("info", "minor"), log("error", "major"), {"method": "notifications/tasks", "params": {"result": {}}}]),
    );
    assert_eq!(
        mcp.in_session(&session, "tools/call", call.clone())
            .await
            .rest()
            .await
            .len(),
        3
    );
    mcp.in_session(&session, "logging/setLevel", json!({"level": "warning"}))
        .await;
    let heard = mcp
        .in_session(&session, "tools/call", call.clone())
        .await
        .rest()
        .await;
    assert_eq!(
        (heard.len(), &heard[0]["params"]["data"]),
        (2, &json!("major"))
    );
    assert_eq!(
        Events::of(mcp.stateless("tools/call", call, json!({})))
            .await
            .rest()
            .await
            .len(),
        1
    );
}

#[tokio::test]
async fn list_changes_reach_both_kinds_of_stream_until_the_token_is_revoked() {
    let (_server, server) = fixture("new");
    let node =
        Node::serving(json!({"server": server, "mock": faulty_server("seen".as_ref())})).await;
    let agent = node.applied("a", "allow = ['*']");
    let mcp = node.mcp(&agent);
    let mut old = mcp.listen(&mcp.session(json!({})).await).await;
    let mut new = Events::of(mcp.stateless(
        "subscriptions/listen",
        json!({"notifications": {"toolsListChanged": true}}),
        json!({}),
    ))
    .await;
    assert_eq!(
        new.next().await["params"]["notifications"],
        json!({"toolsListChanged": true})
    );
    let changed = "notifications/tools/list_changed";
    for cause in [
        "a server of 2026",
        "a server of 2025",
        "a reload",
        "new Terms",
    ] {
        match cause {
            "a server of 2026" => {
                _ = mcp
                    .call("server__test_trigger_tool_change", json!({}))
                    .await
            }
            "a server of 2025" => {
                _ = mcp
                    .call("mock__say", json!({"messages": [{"method": changed}]}))
                    .await
            }
            "a reload" => node.serve(json!({})),
            _ => _ = node.applied("a", "allow = ['x']"),
        }
        until_heard(&mut old, changed).await;
        let event = new.next().await;
        assert_eq!(
            (
                &event["method"],
                &event["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"]
            ),
            (&json!(changed), &json!(1)),
            "{cause}"
        );
    }
    node.json(&format!("agent revoke-tokens {}", agent.did));
    old.rest().await;
    assert_eq!(new.next().await["result"]["resultType"], "complete");
}

#[tokio::test]
async fn only_an_agent_that_may_read_a_resource_hears_of_its_updates() {
    let node = Node::serving(json!({"all": everything_server()})).await;
    let uri = "demo://resource/dynamic/text/1";
    let listen = async |mcp: &Mcp| {
        Events::of(mcp.stateless(
            "subscriptions/listen",
            json!({"notifications": {"resourceSubscriptions": [uri]}}),
            json!({}),
        ))
        .await
    };
    let old = node.mcp(&node.agent("a", "*"));
    let new = node.mcp(&node.agent("b", "*"));
    let stranger = node.mcp(&node.agent("c", "toggle-*"));
    let session = old.session(json!({})).await;
    assert_eq!(
        old.in_session(&session, "resources/subscribe", json!({"uri": uri}))
            .await
            .next()
            .await["result"],
        json!({})
    );
    for (mcp, mut events) in [
        (&old, old.listen(&session).await),
        (&new, listen(&new).await),
    ] {
        mcp.call("toggle-subscriber-updates", json!({})).await;
        assert_eq!(
            until_heard(&mut events, "notifications/resources/updated").await["params"]["uri"],
            uri
        );
    }
    assert_eq!(
        stranger
            .in_session(&session, "resources/subscribe", json!({"uri": uri}))
            .await
            .next()
            .await["error"]["code"],
        -32602
    );
    assert_eq!(
        listen(&stranger).await.next().await["params"]["notifications"],
        json!({})
    );
}

#[tokio::test]
async fn an_agents_open_streams_are_limited_and_end_with_the_node() {
    let mut node = Node::dev();
    let mcp = node.mcp(&node.agent("a", "*"));
    let mut streams = Vec::new();
    for _ in 0..512 {
        streams.push(Events::of(mcp.stateless("subscriptions/listen", json!({}), json!({}))).await);
    }
    assert_has(
        &mcp.listen("s").await.next().await["error"],
        "its share of open streams",
    );
    assert!(node.terminate().success());
    assert_eq!(
        streams.remove(0).rest().await[1]["result"]["resultType"],
        "complete"
    );
}

#[tokio::test]
async fn the_bridge_subscribes_again_after_the_node_has_restarted() {
    use std::{
        io::{BufRead, BufReader, Write},
        process::Stdio,
    };

    let mut node = Node::new();
    node.arguments[2] = format!("127.0.0.1:{}", free_ports(1));
    node.serve(json!({"all": everything_server()}));
    node.start();
    let agent = node.agent("a", "*");
    let mut bridge = node
        .command(&[])
        .args(["mcp", "connect", &agent.did])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(bridge.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut send = |message: &str| {
        writeln!(
            bridge.stdin.as_mut().unwrap(),
            r#"{{"jsonrpc": "2.0", {message}}}"#
        )
        .unwrap()
    };
    send(r#""method": "notifications/initialized""#);
    send(
        r#""id": 1, "method": "resources/subscribe", "params": {"uri": "demo://resource/dynamic/text/1"}"#,
    );
    lines.find(|line| line.contains("\"result\"")).unwrap();
    node.restart();
    send(r#""id": 2, "method": "tools/call", "params": {"name": "toggle-subscriber-updates"}"#);
    let update = std::thread::spawn(move || lines.any(|line| line.contains("resources/updated")));
    until("an update comes", async || update.is_finished()).await;
    assert!(update.join().unwrap() && bridge.wait().unwrap().success());
}
