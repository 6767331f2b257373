//! A2A: the official clients and the sample agent, and the node's own agent.

use std::process::Command;

use serde_json::{Value, json};
use tenzro_primitives::Digest;

use crate::{clients::run_client, harness::*};

fn sample() -> (Process, String, Node) {
    let (process, port) = Process::start(Command::new(python()).arg(peer("sample_agent.py")));
    (
        process,
        port.clone(),
        Node::new()
            .with(&format!("--a2a hello=http://127.0.0.1:{port}/team/x"))
            .started(),
    )
}

fn clients() -> [(String, &'static str, &'static str); 4] {
    [
        (python(), "a2a_client.py", "1.0"),
        (python(), "a2a_client.py", "0.3"),
        ("node".into(), "a2a_client.js", "1.0"),
        ("node".into(), "a2a_client.js", "0.3"),
    ]
}

fn hello() -> Value {
    json!({"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]}})
}

#[tokio::test]
async fn the_official_clients_send_stream_poll_and_subscribe_in_both_versions() {
    let (_agent, _, node) = sample();
    let agent = node.agent("a", "hello/a2a:message echo");
    node.mcp(&agent).call("echo", json!({})).await;
    for (program, script, version) in clients() {
        let got = run_client(
            &program,
            script,
            version,
            &node.a2a(&agent, "hello"),
            &json!([{"text": "hi"}]),
        );
        let entries = node.entries(&agent).await;
        assert_has(&got[0]["task"]["artifacts"], "Hello World");
        assert_has(&got[2]["artifacts"], "Hello World");
        let subscribed = got[3].as_object().unwrap().values().next().unwrap();
        for last in [
            &got[0]["task"],
            &got[1]["statusUpdate"],
            &got[2],
            subscribed,
        ] {
            let entry = entries
                .iter()
                .find(|entry| entry["hash"] == last["metadata"]["tenzro/entry"]["hash"])
                .unwrap_or_else(|| panic!("{script} {version}: {last}"));
            assert_eq!(
                json!([
                    last["status"]["state"],
                    entry["surface"],
                    entry["upstream"],
                    entry["completion"],
                    entry["session"]
                ]),
                json!([
                    "TASK_STATE_COMPLETED",
                    "a2a",
                    "hello",
                    "ok",
                    entries[0]["session"]
                ])
            );
        }
    }
    assert_eq!(
        node.entries(&agent)
            .await
            .iter()
            .filter(|entry| entry["tool"] == "a2a:message")
            .count(),
        16
    );
    assert_eq!(node.verified(&agent)["findings"], json!([]));
}

#[tokio::test]
async fn the_nodes_own_agent_checks_evidence_for_anyone_and_records_it_for_an_agent() {
    let node = Node::dev();
    let agent = node.agent("a", "echo");
    node.mcp(&agent).call("echo", json!({})).await;
    node.export(&agent);
    let item = node
        .rpc(
            "tenzro_getAuditProof",
            json!({"agent_did": agent.did, "seq": 1}),
        )
        .await;
    let mut forged = item.clone();
    forged["audit"]["entry"]["tool"] = json!("other");
    let parts = json!([{"data": {"items": [item, forged]}}]);
    let verdicts = |reply: &Value| {
        reply["message"]["parts"][1]["data"]["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["verified_on_chain"] == true)
            .collect::<Vec<_>>()
    };
    for (program, script, version) in clients() {
        let got = run_client(&program, script, version, &node.a2a(&agent, ""), &parts);
        assert_eq!(
            [verdicts(&got[0]), verdicts(&got[1])],
            [[true, false]; 2],
            "{script} {version}"
        );
    }
    let anyone = Mcp {
        token: None,
        ..node.a2a(&agent, "")
    };
    assert_eq!(
        verdicts(
            &anyone
                .ask("SendMessage", json!({"message": {"parts": parts}}))
                .await["result"]
        ),
        [true, false]
    );
    assert_eq!(
        anyone.ask("SendMessage", hello()).await["error"]["code"],
        -32602
    );
    let entries = node.entries(&agent).await;
    assert_eq!(
        json!([entries.len(), entries[1]["tool"], entries[1]["surface"]]),
        json!([9, "verify_evidence", "a2a"])
    );
}

#[tokio::test]
async fn no_url_on_the_card_passes_the_node_by_and_no_signature_is_left() {
    let (_agent, port, node) = sample();
    let card = async |base: String| {
        http()
            .get(format!("{base}/.well-known/agent-card.json"))
            .send()
            .await
            .unwrap()
            .json::<Value>()
            .await
            .unwrap()
    };
    let direct = card(format!("http://127.0.0.1:{port}/team/x")).await;
    let url = format!("{}/a2a/hello", node.url);
    let rewritten = card(url.clone()).await;
    assert!(direct["signatures"].is_array() && rewritten["signatures"].is_null());
    assert_eq!(
        (
            &rewritten["skills"],
            &rewritten["url"],
            &rewritten["capabilities"]["pushNotifications"]
        ),
        (&direct["skills"], &json!(url), &json!(false))
    );
    assert!(
        !rewritten
            .to_string()
            .replace(&url, "")
            .contains("127.0.0.1"),
        "{rewritten}"
    );
    assert_eq!(
        card(node.url.clone()).await["skills"][0]["id"],
        "verify_evidence"
    );
}

#[tokio::test]
async fn a_message_passes_the_token_the_terms_and_the_approval() {
    let (_agent, _, node) = sample();
    let refused = node.agent("refused", "echo");
    let agent = node.agent("a", "hello/* --needs-approval hello/*");
    let a2a = node.a2a(&agent, "hello");
    assert_eq!(
        Mcp {
            token: None,
            ..a2a.clone()
        }
        .try_send("message/send", hello())
        .await
        .unwrap()
        .0,
        401
    );
    assert_eq!(
        node.a2a(&refused, "hello")
            .ask("SendMessage", hello())
            .await["result"]["task"]["status"]["state"],
        "TASK_STATE_REJECTED"
    );
    assert_eq!(
        outcome_of(&node.entries(&refused).await[0]),
        "refused terms allow"
    );

    let held = a2a.ask("SendMessage", hello()).await["result"]["task"].take();
    let mut again = hello();
    let approval = held["status"]["message"]["parts"][1].clone();
    assert_eq!(held["status"]["state"], "TASK_STATE_AUTH_REQUIRED");
    node.json(&format!(
        "approval grant {} --yes",
        approval["data"]["tenzro/approval"].as_str().unwrap()
    ));
    again["message"] = json!({"messageId": "n", "role": "ROLE_USER", "taskId": held["id"], "contextId": held["contextId"], "parts": [{"text": "bye"}, approval]});
    assert_eq!(
        a2a.ask("SendMessage", again.clone()).await["result"]["task"]["status"]["state"],
        "TASK_STATE_REJECTED"
    );
    again["message"]["parts"][0]["text"] = json!("hi");
    again["metadata"] = json!({"tenzro/receipt": true});
    let mut task = a2a.ask("SendMessage", again).await["result"]["task"].take();
    assert_eq!(task["history"][0]["parts"], json!([{"text": "hi"}]));

    // The other version shows the result otherwise, and that needs no second approval.
    assert_eq!(
        a2a.result("tasks/get", json!({"id": task["id"]})).await["status"]["state"],
        "completed"
    );
    assert_eq!(node.verified(&agent)["findings"], json!([]));
    let [_, receipt] = ["history", "metadata"].map(|member| {
        task.as_object_mut().unwrap().remove(member).unwrap()["tenzro/receipt"].clone()
    });
    task.sort_all_objects();
    assert_eq!(
        receipt["result_digest"],
        json!(Digest::of(task.to_string().as_bytes()))
    );
    assert_eq!(
        receipt["arguments_digest"],
        json!(Digest::of(
            br#"{"message":{"parts":[{"text":"hi"}],"role":"ROLE_USER"}}"#
        ))
    );
    std::fs::write(
        node.path("receipt.json"),
        receipt
            .to_string()
            .replace(r#""generation":0"#, r#""generation":0.0"#),
    )
    .unwrap();
    node.json(&format!(
        "mcp receipts receipt.json {}",
        node.anchor_flags()
    ));
}

#[tokio::test]
async fn an_agent_sees_only_its_own_tasks_and_contexts_also_after_a_restart() {
    let (_agent, _, mut node) = sample();
    let owner = node.agent("a", "*");
    let other = node.agent("b", "*");
    let task = node.a2a(&owner, "hello").ask("SendMessage", hello()).await["result"]["task"].take();
    node.a2a(&other, "hello").ask("SendMessage", hello()).await;
    node.restart();
    let own = node.a2a(&owner, "hello");
    let foreign = node.a2a(&other, "hello");
    for method in ["GetTask", "CancelTask", "SubscribeToTask"] {
        assert_eq!(
            foreign.ask(method, json!({"id": task["id"]})).await["error"]["code"],
            -32001
        );
    }
    for (member, value, code) in [
        ("taskId", task["id"].clone(), -32001),
        ("contextId", task["contextId"].clone(), -32001),
        ("referenceTaskIds", json!([task["id"]]), -32001),
        ("context_id", task["contextId"].clone(), -32602),
        ("ContextId", task["contextId"].clone(), -32602),
    ] {
        let mut params = hello();
        params["message"][member] = value;
        assert_eq!(
            foreign.ask("SendMessage", params).await["error"]["code"],
            code,
            "{member}"
        );
    }
    let listed = own.ask("ListTasks", json!({})).await["result"].take();
    assert_eq!(
        json!([
            listed["totalSize"],
            listed["tasks"][0]["id"],
            listed["tasks"][0]["artifacts"]
        ]),
        json!([1, task["id"], null])
    );
    assert_eq!(
        own.ask("GetTask", json!({"id": task["id"]})).await["result"]["artifacts"],
        task["artifacts"]
    );
    node.json(&format!("agent stop {}", owner.did));
    assert_has(
        own.ask("GetTask", json!({"id": task["id"]})).await,
        "halted",
    );
}

#[tokio::test]
async fn after_a_dropped_stream_subscribing_brings_the_terminal_state_early_or_late() {
    let (_agent, _, node) = sample();
    let agent = node.agent("a", "*");
    let a2a = node.a2a(&agent, "hello");
    let task = json!({"id": a2a.stream("SendStreamingMessage", hello()).await.next().await["result"]["task"]["id"]});
    for _ in ["while it runs", "once it has ended"] {
        assert_has(
            a2a.stream("SubscribeToTask", task.clone())
                .await
                .rest()
                .await
                .pop()
                .unwrap(),
            "TASK_STATE_COMPLETED",
        );
    }
    let entries = node.entries(&agent).await;
    assert_eq!(
        entries
            .iter()
            .filter(|entry| entry["tool"] == "a2a:message")
            .map(|entry| &entry["completion"])
            .collect::<Vec<_>>(),
        ["ok"]
    );
}

#[tokio::test]
async fn a_result_that_nobody_asks_for_is_recorded_and_reading_it_adds_no_entry() {
    let (_agent, _, node) = sample();
    let agent = node.agent("a", "*");
    let mut params = hello();
    params["configuration"] = json!({"returnImmediately": true});
    let task = json!({"id": node.a2a(&agent, "hello").ask("SendMessage", params).await["result"]["task"]["id"]});
    until("it is recorded", async || {
        !node.entries(&agent).await.is_empty()
    })
    .await;
    let read = node.a2a(&agent, "hello").ask("GetTask", task).await;
    let entries = node.entries(&agent).await;
    assert_eq!(
        (entries.len(), &entries[0]["hash"]),
        (1, &read["result"]["metadata"]["tenzro/entry"]["hash"])
    );
}

#[tokio::test]
async fn skills_in_the_terms_and_the_policy_decide_a_message() {
    let (_agent, _, mut node) = sample();
    let policy = r#"permit (principal, action, resource); @id("no-notes") forbid (principal, action, resource) when { context.surface == "a2a" && context.arguments has metadata };"#;
    std::fs::write(node.path("policy.cedar"), policy).unwrap();
    node = node.with("--policy policy.cedar");
    node.restart();
    for (terms, metadata, outcome) in [
        ("skills = ['hello/sample_*']", json!(null), "allowed"),
        (
            "allow = ['*']\nskills = ['other']",
            json!(null),
            "refused terms skills",
        ),
        ("skills = ['other/*']", json!(null), "refused terms allow"),
        ("skills = ['*']", json!({"a": 1}), "refused policy no-notes"),
    ] {
        let agent = node.applied("a", terms);
        let mut params = hello();
        params["metadata"] = metadata;
        node.a2a(&agent, "hello").ask("SendMessage", params).await;
        assert_eq!(
            outcome_of(&node.entries(&agent).await.pop().unwrap()),
            outcome
        );
        assert_eq!(node.verified(&agent)["findings"], json!([]));
    }
}
