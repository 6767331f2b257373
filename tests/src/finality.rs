//! RISC Zero receipts, and all six kinds on every surface.

use std::{fs, time::Duration};

use futures::future::join_all;
use serde_json::{Value, json};
use tenzro_forge::{Forge, items};
use tenzro_identity::MachineSigner;
use tenzro_primitives::Digest;
use tenzro_runtime::{check::Item, *};

use crate::harness::*;

/// The real receipt, and the program that it is of.
fn vector() -> (Value, Value) {
    let vector = read_json(&outside_vectors().join("risc0-receipt.json"));
    let parameters = &vector["parameters"];
    let program = json!({
        "image_id": vector["image_id"],
        "control_root": parameters["control_root"],
        "bn254_control_id_be": parameters["bn254_control_id_be"],
        "verifying_key": parameters["verifying_key"],
    });
    (vector, program)
}

fn item(journal: &str, seal: &str) -> Item {
    serde_json::from_value(json!({"finality_proof": {"journal": journal, "seal": seal}})).unwrap()
}

fn parts(receipt: &Value) -> (&str, &str) {
    (
        receipt["journal"].as_str().unwrap(),
        receipt["seal"].as_str().unwrap(),
    )
}

fn change(program: &Value) -> Change {
    Change::FinalityProgram(serde_json::from_value(program.clone()).unwrap())
}

#[test]
#[cfg_attr(not(has_vectors), ignore = "needs TENZRO_VECTORS")]
fn a_receipt_holds_only_as_it_is_and_while_its_program_is_governed() {
    let (vector, program) = vector();
    let forge = Forge::new();
    let (journal, seal) = parts(&vector);
    let superseded = &vector["superseded_receipt_must_be_refused"];
    let reason = |journal: &str, seal: &str| {
        forge
            .check(item(journal, seal))
            .reason
            .unwrap_or("holds".into())
    };
    assert_has(reason(journal, seal), "no finality program");
    forge.decide(change(&program));
    assert_eq!(
        [
            reason(journal, seal),
            reason(journal, &seal[8..]),
            reason(&format!("0x{journal}"), &seal.to_uppercase())
        ],
        ["holds"; 3]
    );
    assert_eq!(
        json!(forge.check(item(journal, seal)).digest),
        vector["claim_digest"]
    );

    let a = &seal[8..136];
    let b = &seal[136..392];
    let c = &seal[392..];
    let old = parts(superseded).1;
    for (journal, seal, cause) in [
        (&journal[2..], seal.to_owned(), "does not prove"),
        (journal, [c, b, a].concat(), "does not prove"),
        (journal, [a, b, a].concat(), "does not prove"),
        (journal, old[8..].into(), "does not prove"),
        (journal, old.into(), "selector"),
        (journal, ["00000000", &seal[8..]].concat(), "selector"),
        (journal, seal[2..].into(), "256 bytes"),
        (journal, String::new(), "256 bytes"),
        (journal, [&a[64..], &a[..64], b, c].concat(), "a point"),
        (journal, "00".repeat(256), "a point"),
        (&"00".repeat(65_537), seal.into(), "at most"),
    ] {
        assert_has(reason(journal, &seal), cause);
    }

    let mut other = program.clone();
    other["image_id"] = superseded["image_id"].clone();
    forge.decide(change(&other));
    assert_eq!(
        [reason(journal, seal), reason(journal, &old[8..])]
            .map(|reason| reason.contains("does not prove")),
        [true; 2]
    );
    forge.decide(Change::FinalityProgram(None));
    assert_has(reason(journal, seal), "no finality program");
    for (pointer, value) in [
        ("/bn254_control_id_be", "ff".repeat(32)),
        ("/verifying_key/delta_g2", "00".repeat(128)),
        ("/verifying_key/ic/5", "01".repeat(64)),
    ] {
        let mut broken = program.clone();
        *broken.pointer_mut(pointer).unwrap() = json!(value);
        assert_has(
            forge.propose(change(&broken), None).unwrap_err(),
            "no seal could hold",
        );
    }
}

#[test]
#[cfg_attr(not(has_vectors), ignore = "needs TENZRO_VECTORS")]
fn a_proof_is_paid_for_once_whatever_its_seals_bytes() {
    let (vector, program) = vector();
    let forge = Forge::new();
    let (journal, seal) = parts(&vector);
    forge.decide(change(&program));
    let image_id = serde_json::from_value(vector["image_id"].clone()).unwrap();
    let journal_digest = Digest::of(&const_hex::decode(journal).unwrap());
    let open = |payee, image_id, journal_digest| {
        items::open(
            &forge,
            payee,
            Condition::FinalityProof {
                image_id,
                journal_digest,
            },
        )
    };
    let payee = Payee::Named(forge.other_root.did());
    for anyone in [Payee::Prover, Payee::Taker { hold_ms: 1 }] {
        assert_eq!(
            open(anyone, image_id, journal_digest),
            Err(MoneyError::Offer(OfferError::Nameless).into())
        );
    }
    for (image_id, journal_digest, seal, outcome) in [
        (Digest::ZERO, journal_digest, seal, "another program"),
        (image_id, Digest::ZERO, seal, "another journal"),
        (image_id, journal_digest, seal, "paid to"),
        (
            image_id,
            journal_digest,
            &seal[8..],
            "paid for that evidence already",
        ),
    ] {
        assert_has(
            items::claim(
                &forge,
                open(payee, image_id, journal_digest).unwrap(),
                item(journal, seal),
            ),
            outcome,
        );
    }
}

async fn six_kinds(node: &Node, vector: &Value, program: &Value) -> Value {
    fs::write(node.path("program.json"), program.to_string()).unwrap();
    node.json("governance propose finality-program program.json");
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    crate::devices::registered(node, "meter", "");
    json!([
        node.json(&format!("agent audit proof {} 1", agent.did)),
        {"terms": {"agent_did": agent.did}},
        {"settlement": {"payment_id": node.json(&format!("pay --to {} --amount 1", agent.did))["payment_id"]}},
        node.json("device sign program.json --data-dir meter"),
        {"finality_proof": {"journal": vector["journal"], "seal": vector["seal"]}},
        {"document": {"kind": "delivery", "digest": Digest::ZERO}},
    ])
}

#[tokio::test]
#[cfg_attr(not(has_vectors), ignore = "needs TENZRO_VECTORS")]
async fn all_six_kinds_get_one_answer_on_every_surface() {
    let (vector, program) = vector();
    let node = Node::dev();
    let items = six_kinds(&node, &vector, &program).await;
    let params = json!({"items": items});
    let anyone = node.anonymous();
    let answer = node.rpc("tenzro_verifyEvidence", params.clone()).await["items"].take();
    assert_eq!(
        answer
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["verified_on_chain"] == true)
            .collect::<Vec<_>>(),
        [true, true, true, true, true, false]
    );

    assert_eq!(
        anyone.call("verify_evidence", params.clone()).await["structuredContent"]["items"],
        answer
    );
    let a2a = Mcp {
        url: format!("{}/a2a", node.url),
        token: None,
    };
    assert_eq!(
        a2a.ask(
            "SendMessage",
            json!({"message": {"parts": [{"data": params}]}})
        )
        .await["result"]["message"]["parts"][1]["data"]["items"],
        answer
    );
    fs::write(node.path("items.json"), items.to_string()).unwrap();
    let mut listed: Value = serde_json::from_slice(
        &node
            .run("agent audit evidence check --items items.json --json")
            .stdout,
    )
    .unwrap();
    listed["items"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|item| drop(item.as_object_mut().unwrap().remove("index")));
    assert_eq!(listed["items"], answer);

    let client = tenzro_rpc::Client::new(&node.url).unwrap();
    let anchor = node.genesis().anchor();
    let items = serde_json::from_value::<Vec<Item>>(items).unwrap();
    assert_eq!(
        json!(
            client
                .prove_evidence(&items, &anchor, Duration::from_secs(600))
                .await
                .unwrap()
                .items
        ),
        answer
    );
    assert_has(
        client
            .prove_evidence(&items, &anchor, Duration::ZERO)
            .await
            .unwrap_err(),
        "too long ago",
    );
}

#[tokio::test]
#[cfg_attr(not(has_vectors), ignore = "needs TENZRO_VECTORS")]
async fn a_flood_of_proofs_is_refused_and_calls_are_still_recorded() {
    let (vector, program) = vector();
    let node = Node::dev();
    let items = six_kinds(&node, &vector, &program).await;
    let agent = node.agent("b", "*");
    let flood = join_all((0..200).map(|_| {
        node.rpc_as(
            None,
            "tenzro_verifyEvidence",
            json!({"items": vec![&items[4]; 16]}),
        )
    }));
    let (replies, ..) = tokio::join!(flood, async {
        node.mcp(&agent).call("echo", json!({})).await
    });
    let refused = replies
        .iter()
        .filter(|reply| reply["error"]["code"] == -32005)
        .count();
    assert!(
        refused > 0
            && replies
                .iter()
                .filter(|reply| reply["result"].is_object())
                .count()
                + refused
                == 200
            && refused < 200,
        "{refused}"
    );
    assert_eq!(node.verified(&agent)["tool_calls"], 1);
}
