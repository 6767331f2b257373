//! The JSON-RPC methods, as `docs/reference/api.md` gives them.

use futures::future::join_all;
use serde_json::{Value, json};
use tenzro_runtime::check::{AnswerProof, Item};

use crate::harness::*;

const VERIFY: &str = "tenzro_verifyEvidence";
const DIGEST: &str = "ab00000000000000000000000000000000000000000000000000000000000000";

async fn committed(node: &Node, agent: &Agent, seq: u64) -> Value {
    let params = json!({"agent_did": agent.did, "seq": seq});
    eventually("the entry is committed", async || {
        node.rpc_as(None, "tenzro_getAuditProof", params.clone())
            .await
            .get("result")
            .cloned()
    })
    .await
}

#[tokio::test]
async fn each_item_is_answered_in_order_and_one_that_does_not_hold_leaves_the_others_alone() {
    let node = Node::dev();
    let agent = node.agent("a", "echo");
    let receipt = node.mcp(&agent).call("echo", json!({})).await;
    let item = committed(&node, &agent, 1).await;
    let mut edited = item.clone();
    let mut bare = item.clone();
    edited["audit"]["entry"]["tool"] = json!("other");
    bare["audit"].as_object_mut().unwrap().remove("inclusion");
    let items = json!([
        item, edited, bare,
        {"terms": {"agent_did": agent.did}},
        {"terms": {"agent_did": format!("did:tenzro:agent:{DIGEST}")}},
        {"document": {"kind": "delivery", "digest": format!("0x{}", DIGEST.to_uppercase())}},
    ]);
    let mut answer = node
        .rpc(VERIFY, json!([{"items": items, "proof": true}]))
        .await;
    let column = |name: &str| {
        json!(
            answer["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| &item[name])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(
        column("verified_on_chain"),
        json!([true, false, true, true, false, false])
    );
    assert_eq!(
        column("kind"),
        json!(["audit", "audit", "audit", "terms", "terms", "document"])
    );
    assert_eq!(
        (&column("digest")[0], &column("digest")[5]),
        (&entry_of(&receipt)["hash"], &json!(DIGEST))
    );
    let facts = column("facts");
    assert_eq!(
        json!([
            facts[0]["tool"],
            facts[0]["identity"],
            facts[1],
            facts[3]["status"]
        ]),
        json!(["echo", "software", null, "in_force"])
    );

    let proof: AnswerProof =
        serde_json::from_value(answer.as_object_mut().unwrap().remove("proof").unwrap()).unwrap();
    let anchor = node.genesis().anchor();
    let asked: Vec<Item> = serde_json::from_value(items.clone()).unwrap();
    let verify =
        |proof: AnswerProof, asked: &[Item]| proof.verify(&anchor, asked, Default::default());
    assert_eq!(json!(verify(proof.clone(), &asked).unwrap()), answer);
    for other in [
        asked[..5].to_vec(),
        [&asked[..1], &asked[2..3], &asked[2..]].concat(),
        [&asked[..3], &asked[4..5], &asked[4..]].concat(),
    ] {
        assert_has(verify(proof.clone(), &other).unwrap_err(), "other items");
    }
    for dropped in 0..proof.state.len() {
        let mut partial = proof.clone();
        partial.state.remove(dropped);
        assert_has(verify(partial, &asked).unwrap_err(), "there is no proof");
    }
    assert_has(
        node.rpc_error(VERIFY, json!({"items": items, "strict": true}))
            .await,
        "-32000 items[1]",
    );
}

#[tokio::test]
async fn a_malformed_item_or_a_wrong_count_is_an_error() {
    let node = Node::dev();
    let good = json!({"document": {"kind": "receipt", "digest": DIGEST}});
    for (items, expected) in [
        (json!([]), "-32602 a call checks 1 to 16 items, not 0"),
        (
            json!(vec![&good; 17]),
            "-32602 a call checks 1 to 16 items, not 17",
        ),
        (
            json!([good, {"terms": {"agent_did": "bob"}}]),
            "-32602 items[1]",
        ),
        (
            json!([{"terms": {}, "document": {}}]),
            "-32602 items[0] must be an object with one key",
        ),
        (
            json!([good, {"settlement": {"payment_id": "0x"}}]),
            "-32602 items[1]: a digest is",
        ),
        (
            json!([{"sensor_data": {}}]),
            "items[0]: missing field `device_did`",
        ),
        (
            json!([{"rumour": {}}]),
            "items[0]: unknown variant `rumour`",
        ),
        (
            json!([{"finality_proof": {"journal": "", "seal": "xy"}}]),
            "-32602 items[0]",
        ),
    ] {
        assert_has(
            node.rpc_error(VERIFY, json!({"items": items})).await,
            expected,
        );
    }
    assert_has(
        node.rpc_error(VERIFY, json!({"items": [good], "stirct": true}))
            .await,
        "-32602 unknown field `stirct`",
    );
    assert_eq!(node.rpc("eth_chainId", json!([])).await, "0x539");
    assert!(
        node.rpc("tenzro_blockNumber", Value::Null)
            .await
            .as_str()
            .unwrap()
            .starts_with("0x")
    );
}

#[tokio::test]
async fn terms_expire_on_an_idle_chain() {
    let node = Node::dev();
    let agent = node.agent("a", "* --expires-in 4s");
    let items = json!({"items": [{"terms": {"agent_did": agent.did}}]});
    until("the Terms expire", async || {
        node.rpc(VERIFY, items.clone()).await["items"][0]["facts"]["status"] == "expired"
    })
    .await;
    assert_has(
        text_of(&node.mcp(&agent).call("echo", json!({})).await),
        "have expired",
    );
}

#[tokio::test]
async fn an_entry_has_no_proof_until_it_is_committed_and_an_export_commits_it() {
    let mut node = Node::new();
    node.arguments[4] = "1h".into();
    node.start();
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    let params = json!({"agent_did": agent.did, "seq": 0});
    assert_has(
        node.rpc_error("tenzro_getAuditProof", params.clone()).await,
        "-32004 entry 0 is not committed",
    );
    let items = json!({"items": [{"audit": {"entry": node.entries(&agent).await[0]}}]});
    assert_eq!(
        node.rpc(VERIFY, items.clone()).await["items"][0]["verified_on_chain"],
        false
    );
    assert_eq!(node.verified(&agent)["tool_calls"], 1);
    assert_eq!(
        node.rpc(VERIFY, items).await["items"][0]["verified_on_chain"],
        true
    );
}

#[tokio::test]
async fn records_are_paged_and_stay_with_their_agent() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let other = node.agent("b", "*");
    let mcp = node.mcp(&agent);
    let results = join_all((0..5).map(|_| mcp.call("echo", json!({})))).await;
    let method = "tenzro_getToolCallRecords";
    let session = &entry_of(&results[0])["session"];
    let page = node
        .rpc(
            method,
            json!({"agent_did": agent.did, "from_seq": 2, "limit": 2, "session": session}),
        )
        .await;
    assert_eq!(
        page["entries"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| &entry["seq"])
            .collect::<Vec<_>>(),
        [2, 3]
    );
    assert_eq!(
        (&page["recording"], &page["unrecorded"]),
        (&json!(true), &json!(0))
    );
    assert_has(
        node.rpc_error(method, json!({"agent_did": other.did, "session": session}))
            .await,
        "-32004",
    );
    assert_has(
        node.rpc_error(method, json!({"agent_did": agent.did, "limit": 4097}))
            .await,
        "-32602",
    );
    assert_has(
        node.rpc_error(
            method,
            json!({"agent_did": format!("did:tenzro:agent:{DIGEST}")}),
        )
        .await,
        "-32004",
    );
    assert_eq!(node.verified(&other)["tool_calls"], 0);
}

#[tokio::test]
async fn a_pack_without_its_tool_calls_is_incomplete() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    for (params, code) in [
        (json!({"agent_did": agent.did}), 3),
        (json!({"agent_did": agent.did, "tool_calls": true}), 0),
    ] {
        std::fs::write(
            node.path("pack.json"),
            node.rpc("tenzro_exportEvidencePack", params)
                .await
                .to_string(),
        )
        .unwrap();
        assert_eq!(node.verify(&node.path("pack.json"), &[]).0, code);
    }
    let period = json!({"agent_did": agent.did, "from": "2026-01-01T00:00:00"});
    assert_has(
        node.rpc_error("tenzro_exportEvidencePack", period).await,
        "-32602",
    );
}

#[tokio::test]
async fn a_pack_too_large_for_one_reply_names_the_streaming_route() {
    let node = Node::new().with("--hybrid").started();
    let agent = node.agent("a", "none");
    let mcp = node.mcp(&agent);
    let params = json!({"name": "echo", "_meta": {"tenzro/approval": "x".repeat(4096)}});
    for _ in 0..12 {
        join_all((0..64).map(|_| mcp.result("tools/call", params.clone()))).await;
    }
    let error = node
        .rpc_error(
            "tenzro_exportEvidencePack",
            json!({"agent_did": agent.did, "tool_calls": true}),
        )
        .await;
    assert!(
        error.starts_with("-32005") && error.contains("/v1/evidence/pack"),
        "{error}"
    );
    assert_eq!(node.verified(&agent)["tool_calls"], 768);
}
