//! A guard that is set wrongly, or met in an unusual way, never lets a call through in silence.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

fn offer(node: &Node, tools: &[&str]) {
    let tools: Vec<Value> = tools
        .iter()
        .map(|name| json!({"name": name, "inputSchema": {"type": "object"}}))
        .collect();
    fs::write(node.path("seen.tools"), json!(tools).to_string()).unwrap();
}

fn billing() -> Node {
    let node = Node::new();
    node.serve(json!({"billing": faulty_server(&node.path("seen"))}));
    offer(&node, &["refund", "wire_money"]);
    node
}

fn forbid(node: &Node, rule: &str) {
    fs::write(
        node.path("policy.cedar"),
        format!("permit (principal, action, resource); @id(\"guard\") forbid {rule};"),
    )
    .unwrap();
}

#[tokio::test]
async fn an_approval_for_a_tool_that_is_not_served_is_refused_unless_forced() {
    let node = billing().started();
    for (glob, advice) in [
        ("wire-money", r#"the nearest is "wire_money""#),
        ("biling/*", r#"the nearest is "billing""#),
        ("billing/refunds", r#"the nearest is "billing/refund""#),
        ("billing__refund", r#"write "billing/refund""#),
    ] {
        assert_has(
            node.error(&format!("agent create a --allow * --needs-approval {glob}")),
            advice,
        );
    }
    fs::create_dir(node.path("agents")).unwrap();
    fs::write(
        node.path("agents/b.toml"),
        "allow = ['*']\nneeds_approval = ['wire-money']",
    )
    .unwrap();
    assert_has(node.error("agent apply agents --yes"), "--force");
    node.json("agent apply agents --yes --force");
    node.json("agent create c --allow * --needs-approval WIRE_* billing/*");
}

#[tokio::test]
async fn a_policy_that_cannot_match_fails_its_check() {
    let node = billing().started();
    let root = node.json("root key")["root_did"].take();
    for (rule, advice) in [
        (
            r#"(principal, action, resource == Tool::"billing__refund")"#,
            "billing/refund",
        ),
        (
            r#"(principal, action, resource == Tool::"biling/refund")"#,
            "billing/refund",
        ),
        (
            r#"(principal, action, resource == Tool::"billing/refunds")"#,
            "billing/refund",
        ),
        (
            r#"(principal == Agent::"refunds", action, resource)"#,
            "principal.name",
        ),
        (
            &format!("(principal == Agent::{root}, action, resource)"),
            "knows no agent",
        ),
        (
            r#"(principal, action == Action::"tools/call", resource)"#,
            r#"Action::"call""#,
        ),
    ] {
        forbid(&node, rule);
        assert_has(node.error("policy check policy.cedar"), advice);
    }
    forbid(
        &node,
        r#"(principal, action, resource == Tool::"billing/refund")"#,
    );
    node.json("policy check policy.cedar");
    let explained = node.json(&format!(
        "policy explain --agent {} --tool billing/refnud",
        node.agent("a", "*").did
    ));
    assert_eq!(explained["outcome"]["reason"], "unknown_tool");
    assert_has(&explained["explanation"], "billing/refund");
}

#[tokio::test]
async fn a_node_whose_policy_has_a_slip_refuses_the_calls_that_were_meant() {
    let node = billing().with("--policy policy.cedar");
    forbid(
        &node,
        r#"(principal, action, resource == Tool::"biling/refund") when { context.arguments.amount > 100 }"#,
    );
    let node = node.started();
    let mcp = node.mcp(&node.agent("a", "*"));
    assert_eq!(
        mcp.outcome("refund", &json!({"amount": 50_000})).await,
        "refused policy guard"
    );
    assert_eq!(mcp.outcome("wire_money", &json!({})).await, "allowed");
    assert_eq!(node.health().await.1["policy"]["unknown_names"], 1);

    forbid(
        &node,
        r#"(principal, action, resource == Tool::"billing/refund") unless { context.arguments.amount <= 100 }"#,
    );
    until("a small refund is allowed", async || {
        mcp.outcome("refund", &json!({"amount": 49.99})).await == "allowed"
    })
    .await;
    assert_eq!(
        mcp.outcome("refund", &json!({"amount": 100.01})).await,
        "refused policy guard"
    );
    assert_has(
        text_of(&mcp.call("refund", json!({"amount": true})).await),
        r#"the argument "amount" is not a number"#,
    );
}

#[tokio::test]
async fn a_pinned_agent_gets_no_tool_that_its_server_adds() {
    let node = billing().started();
    let agents = [
        node.agent("some", "*"),
        node.agent("none", "billing/drain*"),
    ];
    for agent in &agents {
        node.json(&format!("agent pin {} --yes", agent.did));
    }
    offer(&node, &["refund", "wire_money", "drain"]);
    for agent in &agents {
        assert_eq!(
            node.mcp(agent).outcome("drain", &json!({})).await,
            "refused pin unpinned"
        );
        assert!(!node.mcp(agent).tool_names().await.contains(&"drain".into()));
        node.json(&format!("agent pins {}", agent.did));
        node.json(&format!("agent pin {} --yes", agent.did));
        assert_eq!(
            node.mcp(agent).outcome("drain", &json!({})).await,
            "allowed"
        );
    }
}

#[tokio::test]
async fn an_order_that_stops_nothing_is_an_error() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let other = node.agent("b", "*");
    let others_id = node.json(&format!("agent token {}", other.did))["token_id"].take();
    for id in [&"ab".repeat(32), others_id.as_str().unwrap()] {
        assert_has(
            node.error(&format!(
                "agent revoke-tokens {} --token-id {id}",
                agent.did
            )),
            "nothing is revoked",
        );
    }
    node.json(&format!(
        "agent revoke-tokens {} --token-id {}",
        other.did,
        others_id.as_str().unwrap()
    ));
    let nobody = format!("{}{}", &agent.did[..agent.did.len() - 8], "0".repeat(8));
    for order in [
        "agent revoke-tokens",
        "agent stop",
        "agent quarantine",
        "agent revoke",
        "db hold --reason lawsuit",
    ] {
        assert_has(node.error(&format!("{order} {nobody}")), "knows no agent");
    }
    node.error(&format!("approval deny {} --yes", "ab".repeat(32)));
}

#[tokio::test]
async fn revoking_a_client_secret_ends_the_tokens_that_were_got_with_it() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let secret = node.json(&format!("agent client-secret {}", agent.did));
    let request = http()
        .post(format!("{}/oauth/token", node.url))
        .header("content-type", "application/x-www-form-urlencoded");
    let form = format!(
        "grant_type=client_credentials&client_id={}&client_secret={}",
        agent.did,
        secret["client_secret"].as_str().unwrap()
    );
    let token: Value = request
        .body(form)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    let mcp = Mcp {
        token: token["access_token"].as_str().map(String::from),
        ..node.anonymous()
    };
    assert_eq!(mcp.status_of("echo", json!({})).await, 200);
    node.json(&format!(
        "agent revoke-tokens {} --token-id {}",
        agent.did,
        secret["token_id"].as_str().unwrap()
    ));
    assert_eq!(mcp.status_of("echo", json!({})).await, 401);
}

#[tokio::test]
async fn a_tool_gets_the_very_text_that_was_approved() {
    let node = billing().started();
    let mcp = node.mcp(&node.agent("a", "* --needs-approval refund"));
    let call = async |arguments: &str, approval: &Value| {
        let params = format!(
            r#"{{"name": "refund", "arguments": {arguments}, "_meta": {{"tenzro/receipt": true, "tenzro/approval": {approval}}}}}"#
        );
        let body =
            format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}"#);
        Events::of(mcp.request(body)).await.next().await["result"]["_meta"].take()
    };
    let reference =
        call(r#"{"to":1234567890123456800,"sum":1}"#, &Value::Null).await["tenzro/approval"].take();
    node.json(&format!(
        "approval grant {} --yes",
        reference.as_str().unwrap()
    ));
    let swapped = call(r#"{"to":1234567890123456789.0,"sum":1}"#, &reference).await;
    assert_eq!(
        outcome_of(&swapped["tenzro/receipt"]),
        "refused approval mismatch"
    );
    let respelt = call(r#"{"sum":1.0,"to":1234567890123456800}"#, &reference).await;
    assert_eq!(outcome_of(&respelt["tenzro/receipt"]), "allowed");
    assert_has(
        node.seen("tools/call").concat(),
        r#"{"to":1234567890123456800,"sum":1}"#,
    );
}

#[tokio::test]
async fn completions_and_subscriptions_are_decided_and_recorded() {
    let node = Node::serving(json!({"all": everything_server()})).await;
    let completion = json!({"ref": {"type": "ref/prompt", "name": "completable-prompt"}, "argument": {"name": "department", "value": "E"}});
    let subscription = json!({"uri": "demo://resource/static/document/architecture.md"});
    for (name, limit, outcome) in [
        ("free", "", "allowed"),
        ("idle", "calls_per_hour = 0", "refused terms calls_per_hour"),
    ] {
        let agent = node.applied(name, &format!("allow = ['*']\n{limit}"));
        let mcp = node.mcp(&agent);
        let session = mcp.session(json!({})).await;
        for (method, params) in [
            ("completion/complete", &completion),
            ("resources/subscribe", &subscription),
        ] {
            let reply = mcp
                .in_session(&session, method, params.clone())
                .await
                .next()
                .await;
            assert_eq!(reply["result"].is_object(), outcome == "allowed", "{reply}");
        }
        let entries: Vec<String> = node
            .entries(&agent)
            .await
            .iter()
            .map(|entry| format!("{} {}", entry["tool"].as_str().unwrap(), outcome_of(entry)))
            .collect();
        assert_eq!(
            entries,
            [
                "completion:prompts:completable-prompt",
                "subscription:resources:read"
            ]
            .map(|tool| format!("{tool} {outcome}"))
        );
        node.verified(&agent);
    }
}
