//! Stopping an agent, and what it may still say of itself.

use serde_json::{Value, json};

use crate::harness::*;

const DIGEST: &str = "ab00000000000000000000000000000000000000000000000000000000000000";

fn report(kind: &str, more: Value) -> Value {
    let mut report = json!({"kind": kind, "action": "triage", "input_hash": DIGEST, "output_hash": format!("0x{DIGEST}")});
    report
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    report
}

async fn terms_status(node: &Node, agent: &Agent) -> Value {
    node.rpc(
        "tenzro_verifyEvidence",
        json!({"items": [{"terms": {"agent_did": agent.did}}]}),
    )
    .await["items"][0]["facts"]["status"]
        .take()
}

#[tokio::test]
async fn each_halt_cancels_calls_in_flight_and_refuses_the_next_whatever_the_token() {
    let mut node = Node::dev();
    let bystander = node.agent("bystander", "*");
    let root = node.json("account")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    let halts = [
        (
            "agent quarantine",
            "quarantine",
            "quarantined",
            Some("agent lift-quarantine"),
        ),
        (
            "governance propose quarantine",
            "governance_quarantine",
            "quarantined",
            Some("governance propose lift-quarantine"),
        ),
        ("agent stop", "stopped", "in_force", Some("agent resume")),
        ("agent revoke", "revoked", "revoked", None),
        ("root revoke", "root_revoked", "revoked", None),
    ];
    for (halt, rule, status, lift) in halts {
        assert_eq!(
            node.mcp(&bystander).outcome("echo", &json!({})).await,
            "allowed"
        );
        let agent = node.agent(rule, "*");
        let none = json!({});
        let mcp = node.mcp(&agent);
        let reached = node.seen("tools/call").len() + 1;
        let (cut_short, ()) = tokio::join!(mcp.call("hang", json!({})), async {
            until("the call arrives", async || {
                node.seen("tools/call").len() == reached
            })
            .await;
            node.json(&format!(
                "{halt} {}",
                if rule == "root_revoked" {
                    &root
                } else {
                    &agent.did
                }
            ));
        });
        assert_has(text_of(&cut_short), "The call was cancelled, since");
        node.restart();

        let mcp = node.mcp(&agent);
        assert_eq!(
            (mcp.outcome("echo", &none).await, mcp.tool_names().await),
            (format!("refused halt {rule}"), vec![])
        );
        assert_eq!(
            (
                node.seen("tools/call").len(),
                terms_status(&node, &agent).await
            ),
            (reached, json!(status))
        );
        node.error(&format!("agent token {}", agent.did));
        assert_eq!(
            node.rpc_as(
                Some(&agent.token),
                "tenzro_recordAuditEntry",
                report("telemetry", json!({}))
            )
            .await["error"]["code"],
            -32003
        );
        if rule != "quarantine" {
            node.error(&format!("agent lift-quarantine {}", agent.did));
        }
        if let Some(lift) = lift {
            node.json(&format!("{lift} {}", agent.did));
            assert_eq!(mcp.outcome("echo", &none).await, "allowed");
        }
        assert_eq!(
            (
                &node.entries(&agent).await[0]["completion"],
                node.verified(&agent)["findings"].take()
            ),
            (&json!("cancelled"), json!([]))
        );
    }
    assert_has(node.error("agent create late --allow *"), "is revoked");
}

#[tokio::test]
async fn nobody_but_its_root_halts_an_agent_and_nobody_but_an_operator_stops_one() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    node.json(&format!(
        "pay --amount 10000 --to {}",
        node.json("account --data-dir stranger")["root_did"]
            .as_str()
            .unwrap()
    ));
    for (command, expected) in [
        ("quarantine", "only an agent's root"),
        ("stop", "only for the node's operators"),
        ("revoke-tokens", "only for the agent's root"),
    ] {
        assert_has(
            node.error(&format!(
                "agent {command} {} --data-dir stranger",
                agent.did
            )),
            expected,
        );
    }
    assert_eq!(
        node.rpc_as(
            Some(&agent.token),
            "tenzro_setAgentStopped",
            json!({"agent_did": agent.did, "stopped": false})
        )
        .await["error"]["code"],
        -32001
    );
    assert_eq!(
        node.mcp(&agent).outcome("echo", &json!({})).await,
        "allowed"
    );
}

#[tokio::test]
async fn an_agents_own_reports_go_into_its_session_marked_as_its_own() {
    let node = Node::dev();
    let agent = node.applied("a", "allow = ['*']\nmodels = ['small-*']");
    let send = async |params| {
        node.rpc_as(Some(&agent.token), "tenzro_recordAuditEntry", params)
            .await
    };
    let reference = send(report(
        "decision",
        json!({"confidence": 0.1, "model_id": "small-2"}),
    ))
    .await["result"]
        .take();
    send(report("model_call", json!({"model_id": "small-2"}))).await;
    send(report("telemetry", json!({}))).await;
    for (params, code) in [
        (report("model_call", json!({"model_id": "large-9"})), -32003),
        (report("model_call", json!({})), -32003),
        (report("tool_call", json!({})), -32602),
        (report("decision", json!({"confidence": 1.5})), -32602),
        (
            report("decision", json!({"action": "x".repeat(257)})),
            -32602,
        ),
        (report("decision", json!({"agent_did": agent.did})), -32602),
    ] {
        assert_eq!(send(params).await["error"]["code"], code);
    }
    assert_has(
        node.rpc_error("tenzro_recordAuditEntry", report("telemetry", json!({})))
            .await,
        "-32001",
    );

    let pack = read_json(&node.export(&agent));
    let log = node.log_of(&agent).await;
    let kinds: Vec<String> = log
        .iter()
        .map(|entry| {
            format!(
                "{} {}",
                entry["kind"].as_str().unwrap(),
                entry["self_reported"]
            )
        })
        .collect();
    assert_eq!(
        kinds,
        [
            "token_action false",
            "decision true",
            "model_call true",
            "telemetry true",
            "violation true",
            "violation true"
        ]
    );
    let answer = node
        .rpc(
            "tenzro_verifyEvidence",
            json!({"items": [{"audit": {"entry": log[1]}}], "strict": true}),
        )
        .await["items"][0]
        .take();
    assert_eq!(
        (
            &answer["digest"],
            &answer["facts"]["self_reported"],
            &answer["facts"]["report"]["confidence"]
        ),
        (&reference["hash"], &json!(true), &json!(0.1))
    );
    tenzro_forge::tampering::assert_no_change_verifies(&pack);
}

#[tokio::test]
async fn admin_actions_go_into_the_roots_or_the_nodes_log_which_verify_as_packs() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let root = node.json("account")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    for command in [
        "governance propose epoch 200ms",
        "identity rotate-key",
        &format!(
            "agent audit evidence export --agent {} --purpose audit --out a.json",
            agent.did
        ),
    ] {
        node.json(command);
    }
    let details = |did: &str| json!(node.admin_log(Some(did)));
    assert_eq!(
        details(&root),
        json!([{"exported": {"subject": agent.did, "by": root, "purpose": "audit"}}])
    );
    until("the node has logged both", async || {
        json!(node.admin_log(None)[1..])
            == json!([{"proposed": {"proposal": 0}}, {"key_rotated": {"key": 1}}])
    })
    .await;
    for (did, entries) in [(root, 2), (node.did().to_owned(), 4)] {
        assert_eq!(
            node.verified(&Agent {
                did,
                ..agent.clone()
            })["entries"],
            entries
        );
    }
}
