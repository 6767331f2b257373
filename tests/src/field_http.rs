//! HTTP servers as people really have them.

use std::process::Command;

use serde_json::{Value, json};

use crate::{clients::run_client, harness::*};

struct Odd {
    _process: Process,
    origin: String,
    node: Node,
    agent: Agent,
}

impl Odd {
    /// Each server has the name of its oddity.
    fn serving(oddities: &[&str]) -> Self {
        let (process, origin) = web_peer("odd_server.py", &[]);
        let entry = |oddity| json!({"url": format!("{origin}/{oddity}/mcp"), "headers": {"X-Key": "sk-operators"}});
        let node = Node::new();
        node.serve(
            oddities
                .iter()
                .map(|oddity| (*oddity, entry(oddity)))
                .collect(),
        );
        let node = node.started();
        Self {
            _process: process,
            origin,
            agent: node.agent("a", "*"),
            node,
        }
    }

    fn mcp(&self, oddity: &str) -> Mcp {
        self.node.mcp(&self.agent).at(oddity)
    }

    async fn echo(&self, oddity: &str) -> Value {
        self.mcp(oddity)
            .try_call("echo", json!({"text": "hi"}))
            .await
            .unwrap()
            .1
    }

    async fn control(&self, order: &str, oddity: &str) -> u64 {
        http()
            .get(format!("{}/{order}/{oddity}", self.origin))
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    }

    async fn health(&self, oddity: &str) -> Value {
        self.node.health().await.1["upstreams"][oddity].take()
    }

    /// What the first official client that can use the server gets from it.
    fn directly(&self, oddity: &str, calls: &Value) -> Option<Value> {
        [("node".to_owned(), "client.js"), (python(), "client.py")]
            .into_iter()
            .find_map(|(program, script)| {
                let url = format!("{}/{oddity}/mcp", self.origin);
                let arguments = [
                    "20",
                    &program,
                    &peer(script),
                    &url,
                    "none",
                    "legacy",
                    &calls.to_string(),
                ];
                serde_json::from_slice(
                    &Command::new("timeout")
                        .args(arguments)
                        .output()
                        .unwrap()
                        .stdout,
                )
                .ok()
            })
    }
}

#[tokio::test]
async fn what_an_official_client_can_use_directly_it_can_use_through_the_node() {
    let oddities = [
        "user-agent",
        "redirect",
        "gzip",
        "deflate",
        "unknown-field",
        "comments",
        "carriage-returns",
        "byte-order-mark",
        "no-space",
        "repeated-fields",
        "other-events",
        "split-data",
        "latin-1",
        "batch",
        "json-mark",
        "id-as-text",
        "reply-elsewhere",
        "resumed",
        "sticky",
    ];
    let odd = Odd::serving(&oddities);
    let calls = json!([{"name": "echo", "arguments": {"text": "café"}}]);
    for oddity in oddities {
        let direct = odd
            .directly(oddity, &calls)
            .unwrap_or_else(|| panic!("no official client can use {oddity}"));
        let runs = odd.control("runs", oddity).await;
        let through = run_client("node", "client.js", "legacy", &odd.mcp(oddity), &calls);
        let essence = |got: &Value| json!([got["tools"], text_of(&got["results"][0])]);
        assert_eq!(essence(&through), essence(&direct), "{oddity}");
        assert_eq!(odd.control("runs", oddity).await, runs + 1, "{oddity}");
    }
}

#[tokio::test]
async fn a_server_without_sessions_whose_route_has_gone_is_shown_as_down() {
    let odd = Odd::serving(&["removed"]);
    assert_has(odd.echo("removed").await, "hi");
    assert_has(odd.echo("removed").await, "404");
    until("health says so", async || {
        odd.health("removed").await.to_string().contains("404")
    })
    .await;
    assert_eq!(odd.control("runs", "removed").await, 1);
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_named_and_not_followed() {
    let odd = Odd::serving(&["elsewhere"]);
    assert_has(odd.echo("elsewhere").await, "towards http://localhost");
    assert_eq!(odd.control("runs", "plain").await, 0);
}

#[tokio::test]
async fn however_a_server_forgets_its_session_a_later_call_gets_a_new_one_and_none_runs_twice() {
    let oddities = [
        "forgets-200",
        "forgets-401",
        "forgets-403",
        "forgets-410",
        "forgets-500",
        "legacy",
    ];
    let odd = Odd::serving(&oddities);
    for oddity in oddities {
        assert_eq!(text_of(&odd.echo(oddity).await["result"]), "hi", "{oddity}");
        odd.control("restart", oddity).await;
        let has_run = odd.echo(oddity).await["result"]["content"][0]["text"] == "hi";
        assert_eq!(
            odd.health(oddity).await["status"] == "up",
            has_run,
            "{oddity}"
        );
        assert_eq!(text_of(&odd.echo(oddity).await["result"]), "hi", "{oddity}");
        assert_eq!(
            odd.control("runs", oddity).await,
            2 + u64::from(has_run),
            "{oddity}"
        );
    }
}

#[tokio::test]
async fn a_failure_gives_the_servers_words_and_scope_and_never_the_operators_key() {
    let odd = Odd::serving(&["bad-key", "scope"]);
    for told in [
        odd.echo("bad-key").await,
        odd.health("bad-key").await,
        odd.node.log().into(),
    ] {
        assert_has(&told, "Invalid API key");
        assert!(!told.to_string().contains("sk-operators"), "{told}");
    }
    let refusal = odd.echo("scope").await;
    assert_has(&refusal, "insufficient_scope");
    assert_has(&refusal, "files:write");
}

#[tokio::test]
async fn a_server_that_fails_every_call_is_down_until_one_succeeds() {
    let odd = Odd::serving(&["unavailable"]);
    let mcp = odd.mcp("unavailable");
    let metrics = async || {
        http()
            .get(format!("{}/metrics", odd.node.url))
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    assert_has(odd.echo("unavailable").await, "503");
    mcp.result("tools/list", json!({})).await;
    assert_has(&odd.health("unavailable").await["reason"], "503");
    assert_has(
        metrics().await,
        "tenzro_upstream_up{upstream=\"unavailable\"} 0",
    );

    mcp.call("echo", json!({"recovered": true})).await;
    assert_has(
        metrics().await,
        "tenzro_upstream_up{upstream=\"unavailable\"} 1",
    );
}

#[tokio::test]
async fn a_quiet_call_gives_signs_of_life_before_its_result() {
    let odd = Odd::serving(&["plain"]);
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo", "arguments": {"text": "late", "seconds": 8}}});
    let body = async |accepted| {
        odd.mcp("plain")
            .request(&call)
            .header("accept", accepted)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    let (stream, json) = tokio::join!(
        body("application/json, text/event-stream"),
        body("application/json")
    );
    assert!(
        stream.starts_with(":\n\n") && stream.contains("late"),
        "{stream:?}"
    );
    assert!(json.starts_with(' '), "{json:?}");
    assert_eq!(
        text_of(&serde_json::from_str::<Value>(&json).unwrap()["result"]),
        "late"
    );
}

#[tokio::test]
async fn one_failure_of_the_notification_stream_does_not_end_it() {
    let odd = Odd::serving(&["announces"]);
    let mcp = odd.mcp("announces");
    let session = mcp.session(json!({})).await;
    let mut heard = mcp.listen(&session).await;
    odd.echo("announces").await;
    assert_eq!(
        heard.next().await["method"],
        "notifications/tools/list_changed"
    );
}

#[tokio::test]
async fn a_reply_that_cannot_be_read_ends_its_call_though_the_stream_stays_open() {
    assert_has(
        Odd::serving(&["garbled"]).echo("garbled").await,
        "its reply cannot be read",
    );
}

#[tokio::test]
async fn the_official_server_of_the_old_transport_works_whatever_type_the_file_gives() {
    let (_legacy, origin) = web_peer("legacy_server.py", &[]);
    let (_odd, odd_origin) = web_peer("odd_server.py", &[]);
    let node = Node::serving(json!({
        "named": {"type": "sse", "url": format!("{origin}/sse")},
        "unnamed": {"url": format!("{origin}/sse")},
        "misnamed": {"type": "sse", "url": format!("{odd_origin}/plain/mcp")},
    }))
    .await;
    let agent = node.agent("a", "*");
    for name in ["named", "unnamed", "misnamed"] {
        let calls = json!([{"name": "echo", "arguments": {"text": name}}]);
        let got = run_client(
            "node",
            "client.js",
            "auto",
            &node.mcp(&agent).at(name),
            &calls,
        );
        assert_eq!(text_of(&got["results"][0]), name);
    }
    assert_eq!(node.verified(&agent)["tool_calls"], 3);
}
