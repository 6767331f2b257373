//! What a caller's receipts show of a node: each status, from a node that has earned it.

use std::{fs, io::Cursor, path::PathBuf};

use serde_json::{Value, json};
use tenzro_audit::{Entry, Event, SignedEntry};
use tenzro_evidence::{
    Claim, Receipt,
    ReceiptStatus::{self, *},
    check_receipts,
};
use tenzro_forge::Forge;
use tenzro_identity::MachineSigner;
use tenzro_primitives::{Digest, SecretKey};
use tenzro_runtime::Action;

use crate::{clients::run_client, harness::*};

fn judge(forge: &Forge, pack: &Value, receipts: &[Value]) -> Vec<ReceiptStatus> {
    let claims: Vec<Claim> = receipts
        .iter()
        .map(|receipt| Receipt::parse(&receipt.to_string()).unwrap().into())
        .collect();
    let standings = check_receipts(
        Cursor::new(pack.to_string()),
        &tenzro_evidence::Request::new(forge.store.anchor()),
        &claims,
    )
    .unwrap();
    standings.iter().map(|standing| standing.status).collect()
}

fn status(forge: &Forge, entry: &SignedEntry) -> ReceiptStatus {
    judge(forge, &forge.pack(), &[json!(entry)])[0]
}

/// The file that the bridge keeps of the forge's honest call.
fn kept(entry: &SignedEntry) -> Value {
    let call = json!({"id": Digest::ZERO, "received_at": entry.entry.time, "tool": "files__read_file", "arguments": {}, "reply": {"result": {"_meta": {}}}});
    json!({"format": "tenzro-receipt", "version": 1, "entry": entry, "call": call})
}

/// Signs an entry that the node then forgets.
fn handed_out(forge: &mut Forge) -> SignedEntry {
    forge.record(|_, call| call.tool = "read_secrets".into());
    forge.log.pop().unwrap()
}

#[test]
fn an_entry_is_pending_until_it_is_committed() {
    let mut forge = Forge::new();
    forge.epoch(2);
    forge.record(|_, _| {});
    assert_eq!(status(&forge, &forge.log[2]), Pending);
    forge.commit_log();
    assert_eq!(status(&forge, &forge.log[2]), Committed);
}

#[test]
fn an_entry_that_another_took_the_place_of_is_replaced() {
    let mut forge = Forge::new();
    let receipt = handed_out(&mut forge);
    forge.epoch(1);
    assert_eq!(status(&forge, &receipt), Replaced);
}

#[test]
fn an_entry_is_left_out_once_the_node_closes_its_time_or_retires() {
    for retires in [false, true] {
        let mut forge = Forge::new();
        forge.epoch(1);
        let receipt = handed_out(&mut forge);
        assert_eq!(status(&forge, &receipt), Pending);
        if retires {
            forge.submit(&forge.node, Action::RetireNode).unwrap();
        } else {
            forge.commit(forge.node.did(), |_| {}).unwrap();
        }
        assert_eq!(status(&forge, &receipt), LeftOut);
    }
}

#[test]
fn a_caller_cannot_frame_a_node_with_an_entry_that_it_did_not_sign() {
    let mut forge = Forge::new();
    forge.epoch(1);
    let pack = forge.pack();
    let honest = forge.log[0].clone();
    let other = Entry {
        event: handed_out(&mut forge).entry.event,
        ..honest.entry.clone()
    };
    let edited = SignedEntry {
        entry: other.clone(),
        ..honest.clone()
    };
    let rehashed = SignedEntry {
        signature: honest.signature,
        ..forge.sign(other.clone())
    };
    forge.session_key = SecretKey::generate([1; 32]);
    assert_eq!(
        judge(
            &forge,
            &pack,
            &[json!(edited), json!(rehashed), json!(forge.sign(other))]
        ),
        [NotAuthentic; 3]
    );
}

#[test]
fn a_pack_that_does_not_prove_the_place_decides_nothing() {
    let mut forge = Forge::new();
    let receipt = handed_out(&mut forge);
    forge.epoch(2);
    let pack = forge.pack();
    let receipts = [json!(receipt), json!(forge.log[0])];
    assert_eq!(judge(&forge, &pack, &receipts), [Replaced, Committed]);
    let mut cut = pack.clone();
    let mut swapped = pack;
    cut["log"].as_array_mut().unwrap().pop();
    assert_eq!(judge(&forge, &cut, &receipts), [Undecided; 2]);
    forge.log[0] = receipt;
    swapped["log"] = forge.pack()["log"].take();
    assert_eq!(judge(&forge, &swapped, &receipts), [Undecided; 2]);
}

#[test]
fn a_pack_from_before_a_new_key_or_the_second_leg_blames_no_receipt() {
    let mut forge = Forge::new();
    forge.epoch(1);
    let pack = forge.pack();
    forge.decide(tenzro_runtime::Change::RequireHybrid {});
    let hybrid = handed_out(&mut forge);
    forge
        .submit(&forge.node, Action::CertifyKey(forge.key_certificate(1)))
        .unwrap();
    let rotated = handed_out(&mut forge);
    assert_eq!(
        judge(&forge, &pack, &[json!(hybrid), json!(rotated)]),
        [Undecided; 2]
    );
}

#[test]
fn a_receipt_of_another_agent_or_node_is_undecided() {
    let mut forge = Forge::new();
    forge.epoch(1);
    let mut of_agent = forge.log[0].entry.clone();
    let mut of_node = forge.log[0].entry.clone();
    of_agent.session.subject = forge.root.did();
    of_node.session.node = forge.other_node.did();
    assert_eq!(
        [of_agent, of_node].map(|entry| status(&forge, &forge.sign(entry))),
        [Undecided; 2]
    );
}

#[test]
fn an_entry_that_tells_the_call_otherwise_is_mismatched() {
    let mut forge = Forge::new();
    forge.epoch(1);
    forge.record(|_, call| call.completion = Some(tenzro_audit::Completion::Error));
    forge.record(|_, call| call.result_digest = None);
    forge.record_event(Event::Violation(tenzro_audit::Violation::Pin {
        upstream: "files".into(),
        tool: "read_file".into(),
        pinned: Digest::ZERO,
        found: None,
    }));
    forge.commit_log();
    let pack = forge.pack();
    let honest = kept(&forge.log[0]);
    assert_eq!(
        judge(&forge, &pack, &[honest.clone(), honest.clone()]),
        [Committed; 2]
    );
    for (member, value) in [
        ("tool", json!("write_file")),
        ("upstream", json!("files")),
        ("arguments", json!({"a": 1})),
        ("reply", json!({"result": {"a": 1}})),
        ("reply", json!({"error": {}})),
    ] {
        let mut receipt = honest.clone();
        receipt["call"][member] = value;
        assert_eq!(judge(&forge, &pack, &[receipt]), [Mismatched], "{member}");
    }
    assert_eq!(
        judge(
            &forge,
            &pack,
            &forge.log[1..].iter().map(kept).collect::<Vec<_>>()
        ),
        [Mismatched; 3]
    );

    for (upstream, status) in [("files", Committed), ("sandbox", Mismatched)] {
        let mut receipt = honest.clone();
        (receipt["call"]["upstream"], receipt["call"]["tool"]) =
            (json!(upstream), json!("read_file"));
        assert_eq!(judge(&forge, &pack, &[receipt]), [status]);
    }
    let mut second_call = honest.clone();
    let mut unsigned = honest.clone();
    second_call["call"]["id"] = json!(Digest::of(b"another"));
    unsigned["entry"] = Value::Null;
    assert_eq!(
        judge(&forge, &pack, &[honest, second_call, unsigned]),
        [Committed, Mismatched, Unsigned]
    );
}

#[tokio::test]
async fn the_bridge_keeps_receipts_that_check_against_the_node_and_against_a_pack() {
    let mut node = Node::dev();
    let agent = node.agent("a", "echo");
    let bridge = node.bridge(&agent, &["--keep", node.path("kept").to_str().unwrap()]);
    let calls = json!([{"name": "echo", "arguments": {"word": "zeppelin"}}, {"name": "exit", "arguments": {}}]);
    run_client("node", "client.js", "legacy", &bridge, &calls);
    let check = format!("mcp receipts kept {}", node.anchor_flags());
    assert_eq!(node.json(&check)["counts"], json!({"committed": 2}));

    node.export(&agent);
    node.kill();
    let files: Vec<PathBuf> = fs::read_dir(node.path("kept"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    let file = files
        .iter()
        .find(|file| read_json(file)["call"]["tool"] == "echo")
        .unwrap();
    fs::write(
        file,
        fs::read_to_string(file)
            .unwrap()
            .replace("zeppelin", "balloon"),
    )
    .unwrap();
    let output = node.run(&format!("{check} --pack pack.json"));
    assert_eq!(output.status.code(), Some(1));
    assert_has(
        String::from_utf8_lossy(&output.stdout),
        "1 COMMITTED, 1 MISMATCHED",
    );
    fs::write(file, r#"{"format": "tenzro-receipt", "version": 3}"#).unwrap();
    assert_has(
        node.error(&format!("{check} --pack pack.json")),
        "a newer program",
    );
}
