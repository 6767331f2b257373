//! `rpc.discover`, held against the real methods.

use std::{
    collections::BTreeSet,
    fs,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, http::HeaderMap, routing::post};
use serde_json::{Value, json};

use crate::harness::*;

type Exchanges = Arc<Mutex<Vec<(Value, Value)>>>;

/// Puts a proxy before the node that keeps each exchange that succeeds.
async fn listen_in(node: &mut Node) -> Exchanges {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let exchanges = Exchanges::default();
    let url = std::mem::replace(
        &mut node.url,
        format!("http://{}", listener.local_addr().unwrap()),
    );
    let kept = exchanges.clone();
    let relay = async move |headers: HeaderMap, Json(request): Json<Value>| {
        let headers = headers
            .get_all("authorization")
            .iter()
            .map(|value| (axum::http::header::AUTHORIZATION, value.clone()))
            .collect();
        let reply: Value = http()
            .post(&url)
            .headers(headers)
            .json(&request)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        kept.lock()
            .unwrap()
            .extend(reply.get("result").map(|_| (request, reply.clone())));
        Json(reply)
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(relay))).into_future());
    exchanges
}

fn names<'a>(list: impl IntoIterator<Item = &'a Value>, member: &str) -> BTreeSet<&'a str> {
    list.into_iter()
        .map(|item| item[member].as_str().unwrap())
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_document_has_every_method_with_its_real_params_and_results() {
    let mut node = Node::dev();
    let anyone = node.anonymous();
    let exchanges = listen_in(&mut node).await;
    let document = node.rpc("rpc.discover", json!({})).await;
    let methods = document["methods"].as_array().unwrap();
    assert_eq!(
        names(methods, "name"),
        tenzro_rpc::methods::NAMES.iter().copied().collect()
    );

    let agent = node.agent("a", "* --needs-approval reply");
    let did = &agent.did;
    let mcp = Mcp {
        token: Some(agent.token.clone()),
        ..anyone
    };
    mcp.call("echo", json!({})).await;
    let held = mcp.held("reply", &json!({})).await;
    let payment = node.json(&format!("pay --to {did} --amount 1"))["payment_id"].take();
    crate::devices::registered(&node, "meter", "");
    let items = json!([node.json(&format!("agent audit proof {did} 1")), node.json("device sign mcp.json --data-dir meter"), {"terms": {"agent_did": did}}, {"settlement": {"payment_id": payment}}]);
    for (method, params) in [
        ("eth_chainId", json!({})),
        ("tenzro_blockNumber", json!({})),
        (
            "tenzro_verifyEvidence",
            json!({"items": items, "proof": true}),
        ),
        (
            "tenzro_getOpenings",
            json!({"agent_did": did, "from_seq": 0}),
        ),
        (
            "tenzro_getKeptPayloads",
            json!({"agent_did": did, "seq": 1}),
        ),
        ("tenzro_getTokenChallenge", json!({"agent_did": did})),
        ("tenzro_exportEvidencePack", json!({"agent_did": did})),
        (
            "tenzro_recordAuditEntry",
            json!({"kind": "decision", "action": "a", "input_hash": held, "output_hash": held}),
        ),
    ] {
        node.rpc_as(Some(&agent.token), method, params).await;
    }
    let begun = node
        .rpc_as(
            Some(&agent.token),
            "tenzro_beginCall",
            json!({"tool": "Read", "arguments": {}}),
        )
        .await;
    node.rpc_as(
        Some(&agent.token),
        "tenzro_endCall",
        json!({"call": begun["result"]["call"], "result": "a"}),
    )
    .await;
    let me = node.did();
    let api_key = node.json("access api-key")["key_id"].take();
    for line in [
        "access api-keys".into(),
        format!("access revoke-api-key {}", api_key.as_str().unwrap()),
        "access console-link".into(),
        "db backup --out backup".into(),
        format!("db erase --agent {did} --seq 99 --yes"),
        "people list".into(),
        "agent list".into(),
        format!("agent show {}", &did[..25]),
        "agent audit log --all".into(),
        "agent audit proof a 1 --out proof.json".into(),
        "agent audit evidence checkpoint --out checkpoint.json".into(),
        "agent create shared --allow * --users name@example.com".into(),
        format!("db hold {did} --reason r"),
        "db holds".into(),
        "db prune --before 2020-01-01 --dry-run".into(),
        "access rotate-package-key".into(),
        format!("task post --amount 1 --tool echo --node {me}"),
        "duty post --amount 1 --reading".into(),
        "duty list".into(),
        "approval list".into(),
        format!("approval grant {held} --yes"),
        format!("agent pin {did} --yes"),
        format!("policy explain --agent {did} --tool mock/echo"),
        format!("agent audit log {did}"),
        format!("agent revoke-tokens {did}"),
        format!("agent stop {did}"),
        "identity rotate-key".into(),
        "identity revoke-key 0 --compromised-since 2".into(),
        format!("identity retire {me}"),
    ] {
        node.json(&line);
    }
    let exchanges = exchanges.lock().unwrap().clone();
    let unseen: Vec<_> = names(methods, "name")
        .difference(&names(
            exchanges.iter().map(|(request, _)| request),
            "method",
        ))
        .copied()
        .collect();
    assert_eq!(
        unseen,
        [
            "tenzro_answerChallenge",
            "tenzro_getEnrolment",
            "tenzro_prune",
            "tenzro_setPersonStopped"
        ],
        "only a node that is not enrolled answers the first two, one that is half a year old the third, and one with an identity provider the last"
    );
    fs::write(
        node.path("exchanges.json"),
        json!({"document": document, "exchanges": exchanges}).to_string(),
    )
    .unwrap();
    outside(
        &node.path(""),
        &format!("node {} exchanges.json", peer("openrpc.js")),
    );

    // The node's own errors say which params it takes, and which it needs.
    for method in methods {
        let name = method["name"].as_str().unwrap();
        let params = method["params"].as_array().unwrap();
        let error = node.rpc_error(name, json!({"?": 0})).await;
        assert_eq!(
            error.split('`').skip(3).step_by(2).collect::<BTreeSet<_>>(),
            names(params, "name"),
            "{name}: {error}"
        );
        for (request, _) in exchanges
            .iter()
            .filter(|(request, _)| request["method"] == name)
            .take(1)
        {
            for param in params {
                let mut without = request["params"].clone();
                without
                    .as_object_mut()
                    .unwrap()
                    .remove(param["name"].as_str().unwrap());
                assert_eq!(
                    node.rpc_as(None, name, without).await["error"]
                        .to_string()
                        .contains("missing field"),
                    param["required"] == true,
                    "{name} {param}"
                );
            }
        }
    }
}
