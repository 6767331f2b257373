//! The forensics API on a log that nobody has touched.

use std::fs;

use serde_json::{Value, json};
use tenzro_primitives::Digest;

use crate::harness::*;

fn parsed(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

fn members(value: &Value) -> String {
    let mut names: Vec<_> = value.as_object().unwrap().keys().cloned().collect();
    names.sort();
    names.join(" ")
}

#[tokio::test]
async fn a_package_has_the_published_members_is_logged_and_stays_the_same_bytes() {
    let mut node = Node::dev();
    let first = node.agent("clerk", "echo");
    let second = node.agent("reader", "echo");
    for agent in [&first, &second, &first] {
        node.mcp(agent)
            .call("echo", json!({"secret": "hunter2"}))
            .await;
    }
    node.mcp(&first).call("exit", json!({})).await;
    let mut api = node.api();
    api.pin(&node).await;
    let (answer, bytes) = api.package(json!({"purpose": "regulatory_inquiry"})).await;
    let package = parsed(&bytes);
    let fingerprint = Digest::of(&fs::read(node.path("node.pub")).unwrap());
    assert_eq!(
        members(&answer),
        "chain_intact package_hash package_id public_key_fingerprint record_count"
    );
    assert_eq!(
        members(&package),
        "chain_intact gaps merkle_root package_id purpose record_count records scope signature timestamp_proof version"
    );
    assert_eq!(
        json!([
            answer["record_count"],
            answer["chain_intact"],
            answer["public_key_fingerprint"]
        ]),
        json!([6, true, format!("sha256:{fingerprint}")])
    );
    let record = &package["records"][5];
    let entry = &node.entries(&first).await[2];
    assert_eq!(
        (
            &record["context_summary"],
            &record["action"],
            &record["input_hash"]
        ),
        (
            &json!({"agent_role": "clerk", "completion": null, "entry_hash": entry["hash"], "kind": "tool_call", "outcome": "refused", "seq": 3,
                "session_id": entry["session"], "severity": "warning", "tool_name": "exit"}),
            &json!("mock/exit"),
            &entry["commitments"]["arguments"]
        )
    );
    assert_eq!(node.failures(&bytes), [""; 0]);
    assert!(!node.holds_on_disk("hunter2") && !node.holds_on_disk(&api.key[4..]));

    let (one, session) = api.package(json!({"sequence_id": entry["session"]})).await;
    assert_eq!(
        (&one["record_count"], node.failures(&session).len()),
        (&json!(4), 0)
    );
    let root = Agent {
        did: record["tenant_id"].as_str().unwrap().into(),
        token: api.key.clone(),
    };
    let logged = node.log_of(&root).await;
    assert_eq!(
        logged[1]["detail"]["package_exported"],
        json!({"package_id": answer["package_id"], "package_hash": answer["package_hash"].as_str().unwrap()[7..], "records": 6,
            "by": logged[0]["detail"]["api_key_created"]["key_id"], "purpose": "regulatory_inquiry"})
    );

    let rotated = node.json("access rotate-package-key")["public_key_fingerprint"].take();
    node.restart();
    api.url = node.url.clone();
    assert_eq!(api.download(&answer).await, (200, bytes));
    let (later, signed_later) = api
        .package(json!({"sequence_id": logged[0]["session"]}))
        .await;
    assert_eq!(
        (
            &later["public_key_fingerprint"],
            node.failures(signed_later)
        ),
        (&rotated, vec!["signer".into()])
    );
    let keys = api.get("/pubkeys").await["keys"].take();
    assert_eq!(
        json!([
            keys[0]["fingerprint"],
            keys[0]["current"],
            keys[1]["fingerprint"],
            keys[1]["current"]
        ]),
        json!([answer["public_key_fingerprint"], false, rotated, true])
    );
    let listed = api
        .get(&format!(
            "/v1/forensics/packages?before={}",
            later["package_id"].as_str().unwrap()
        ))
        .await["packages"]
        .take();
    assert_eq!(
        json!([listed[0]["package_id"], listed[1]["purpose"], listed[2]]),
        json!([one["package_id"], "regulatory_inquiry", null])
    );
    for subject in [root.did, node.did().into()] {
        node.verified(&Agent {
            did: subject,
            token: String::new(),
        });
    }
    for (path, records) in [("/v1/forensics/verify", 6), ("/v1/audit/verify", 8)] {
        let check = api.get(path).await;
        assert_eq!(
            json!([
                check["chain_intact"],
                check["records_checked"],
                check["records_committed"],
                check["first_break"]
            ]),
            json!([true, records, records, null])
        );
    }
}

#[tokio::test]
async fn no_value_passes_for_another_line_and_both_verifiers_spell_values_alike() {
    let node = Node::dev();
    let agent = node.agent("é\"<\u{2028}", "*");
    let api = node.api();
    for (action, confidence) in [
        ("a\ninput_hash:b", 0.125),
        ("a\\ninput_hash:b", 0.005),
        ("\r\u{0}😀", 1.0),
        ("x", 1e-9),
    ] {
        let report = json!({"kind": "decision", "action": action, "input_hash": Digest::ZERO, "output_hash": Digest::ZERO, "model_id": action, "confidence": confidence});
        assert!(
            node.rpc_as(Some(&agent.token), "tenzro_recordAuditEntry", report)
                .await["error"]
                .is_null()
        );
    }
    node.mcp(&agent)
        .try_call("x\ncreated_at:</script>", json!({}))
        .await;
    api.pin(&node).await;
    let bytes = api.package(json!({"purpose": "<b>\n&"})).await.1;
    let records = parsed(&bytes)["records"].take();
    assert_eq!(
        json!([
            records[1]["action"],
            records[2]["model_id"],
            records[1]["confidence"]
        ]),
        json!([r"a\ninput_hash:b", r"a\\ninput_hash:b", 0.12])
    );
    assert_eq!(node.failures(bytes), [""; 0]);
}

#[tokio::test]
async fn a_key_reads_one_tenant_does_nothing_else_and_can_be_revoked() {
    let node = Node::dev();
    let ours = node.agent("ours", "*");
    let theirs = node.other_tenant();
    let api = node.api();
    let their_api = node.api_of("other");
    let (answer, bytes) = their_api.package(json!({})).await;
    assert_eq!(
        json!([
            answer["record_count"],
            parsed(&bytes)["records"][0]["agent_id"]
        ]),
        json!([1, theirs.did])
    );

    // Ours is the operator's key, on a node with open records.
    let order = json!({"purpose": "p", "sequence_id": parsed(&bytes)["records"][0]["sequence_id"]});
    assert_eq!(
        (
            api.download(&answer).await.0,
            api.post("/v1/forensics/export", order).await.0
        ),
        (404, 404)
    );
    assert_eq!(
        api.get("/v1/forensics/packages").await["packages"],
        json!([])
    );
    assert_eq!(
        api.post("/v1/evidence/pack", json!({"agent_did": theirs.did}))
            .await
            .0,
        403
    );
    assert_eq!(
        api.post("/v1/evidence/pack", json!({"agent_did": ours.did}))
            .await
            .0,
        200
    );
    assert_eq!(
        api.bytes("/v1/forensics/packages/..%2F..%2Fgenesis/download")
            .await
            .0,
        404
    );
    for (method, params) in [
        ("tenzro_createApiKey", json!({})),
        (
            "tenzro_setAgentStopped",
            json!({"agent_did": ours.did, "stopped": true}),
        ),
        ("tenzro_getHeldCalls", json!({})),
    ] {
        assert_eq!(
            node.rpc_as(Some(&api.key), method, params).await["error"]["code"],
            -32001
        );
    }
    assert_eq!(
        node.mcp(&Agent {
            token: api.key.clone(),
            ..ours.clone()
        })
        .status_of("echo", json!({}))
        .await,
        401
    );
    assert_eq!(api.bytes("/console/api/me").await.0, 401);
    for key in [ours.token, format!("tzk_{}", Digest::ZERO), String::new()] {
        assert_eq!(
            Api {
                key,
                url: node.url.clone()
            }
            .bytes("/v1/forensics/verify")
            .await
            .0,
            401
        );
    }

    let id = node.json("access api-keys")[0]["key_id"]
        .as_str()
        .unwrap()
        .to_owned();
    let root = node.json("account")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_has(
        node.error(&format!("access revoke-api-key {id} --data-dir other")),
        "no such API key",
    );
    assert_has(
        node.error(&format!("access api-key --root {root} --data-dir other")),
        "only for the node's operators",
    );
    node.json(&format!("access revoke-api-key {id}"));
    assert_eq!(api.bytes("/v1/audit/verify").await.0, 401);

    let their_root = node.json("account --data-dir other")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    node.json(&format!("root revoke {their_root} --data-dir other"));
    assert_eq!(their_api.download(&answer).await.0, 401);
    assert_eq!(
        node.api_of(&format!("data --root {their_root}"))
            .download(&answer)
            .await,
        (200, bytes)
    );
}

#[tokio::test]
async fn an_order_that_cannot_be_met_says_why() {
    let node = Node::dev();
    let api = node.api();
    for (order, cause) in [
        (json!({}), "purpose"),
        (json!({"purpose": " "}), "purpose"),
        (json!({"purpose": "p".repeat(1025)}), "1024 bytes"),
        (json!({"purpose": "p", "form": "2026-01-01"}), "form"),
        (
            json!({"purpose": "p", "from": "01/02/2026"}),
            "write a date",
        ),
        (
            json!({"purpose": "p", "from": "2026-02-01", "to": "2026-01-01"}),
            "ends before",
        ),
    ] {
        let (status, answer) = api.post("/v1/forensics/export", order).await;
        assert_eq!(status, 400);
        assert_has(answer, cause);
    }
    assert_eq!(
        api.post(
            "/v1/forensics/export",
            json!({"purpose": "p".repeat(70_000)})
        )
        .await
        .0,
        413
    );
    api.pin(&node).await;
    let (answer, empty) = api.package(json!({"to": "2026-03-31"})).await;
    assert_eq!(
        (&answer["record_count"], node.failures(empty).len()),
        (&json!(0), 0)
    );
    assert_eq!(
        api.get("/v1/forensics/packages").await["packages"][0]["from"],
        "2026-02-28T23:59:59.999Z"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_window_of_too_many_records_is_split_into_parts_that_link() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let api = node.api();
    node.fill(&agent, 10_100).await;
    api.pin(&node).await;
    let (status, answer) = api
        .post("/v1/forensics/export", json!({"purpose": "p"}))
        .await;
    assert_eq!(
        (status, &answer["record_count"]),
        (422, &json!(10_101)),
        "{answer}"
    );
    assert_has(&answer["error"], answer["split"][0]["to"].as_str().unwrap());
    let first = api.package(answer["split"][0].clone()).await;
    let rest = api.package(answer["split"][1].clone()).await;
    let count = first.0["record_count"].as_u64().unwrap() as usize;
    assert_eq!(
        json!([
            count > 9000,
            rest.0["record_count"],
            first.0["chain_intact"],
            rest.0["chain_intact"]
        ]),
        json!([true, 10_101 - count, true, true])
    );
    assert_eq!(
        parsed(&first.1)["records"][count - 1]["chain_hash"],
        parsed(&rest.1)["records"][0]["prev_chain_hash"]
    );
    assert_eq!(node.failures(rest.1), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn checks_and_exports_during_calls_and_rotations_raise_no_false_alarm() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let api = node.api();
    let mcp = node.mcp(&agent);
    let calls = tokio::spawn(async move {
        for _ in 0..3000 {
            mcp.call("echo", json!({})).await;
        }
    });
    for _ in 0..4 {
        let rotation = node
            .command(&[])
            .args(["identity", "rotate-key"])
            .stdout(std::process::Stdio::null())
            .spawn();
        let check = api.get("/v1/forensics/verify").await;
        assert_eq!(
            json!([
                check["chain_intact"],
                api.package(json!({})).await.0["chain_intact"]
            ]),
            json!([true, true]),
            "{check}"
        );
        assert!(rotation.unwrap().wait().unwrap().success());
    }
    calls.abort();
}
