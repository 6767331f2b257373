//! A pack has no member that goes unchecked.

use serde_json::{Value, json};
use tenzro_forge::tampering::assert_no_change_verifies;

use crate::harness::*;

async fn whole_pack(node: Node) -> Value {
    let agent = node.agent("a", "echo --expires-in 1d");
    let neighbour = node.agent("b", "*");
    let mcp = node.mcp(&agent);
    mcp.result(
        "tools/call",
        json!({"name": "echo", "_meta": {"tenzro/approval": "ticket"}}),
    )
    .await;
    node.export(&agent);
    tokio::join!(
        mcp.call("exit", json!({})),
        mcp.call("echo", json!({})),
        async { node.mcp(&neighbour).call("echo", json!({})).await }
    );
    read_json(&node.export(&agent))
}

#[tokio::test]
async fn no_pack_verifies_with_a_value_changed_or_a_member_or_element_dropped_or_added() {
    assert!(assert_no_change_verifies(&whole_pack(Node::dev()).await) > 800);
}

#[tokio::test]
async fn nor_does_a_hybrid_one() {
    assert!(
        assert_no_change_verifies(&whole_pack(Node::new().with("--hybrid").started()).await) > 800
    );
}

#[test]
fn nor_does_one_of_a_root_and_a_period() {
    let mut forge = tenzro_forge::Forge::new();
    (0..3).for_each(|_| forge.epoch(1));
    let period = tenzro_evidence::Period {
        from: Some(forge.time_of(1)),
        to: Some(forge.time_of(1)),
    };
    let mut pack = forge.pack_of(tenzro_evidence::Scope {
        target: tenzro_evidence::Target::Root(forge.terms.root_did),
        period,
    });
    pack["chain"]["certificate"]["signers"]
        .as_array_mut()
        .unwrap()
        .pop();
    assert!(assert_no_change_verifies(&pack) > 800);
}

#[test]
fn both_verifiers_take_the_same_spellings() {
    let mut forge = tenzro_forge::Forge::new();
    forge.epoch(1);
    let pack = forge.pack();
    let text = |pointer: &str| pack.pointer(pointer).unwrap().as_str().unwrap();
    let time = "/log/1/entry/time";
    let hash = "/log/1/entry/hash";
    let subject = "/log/1/entry/subject";
    for (pointer, spelling, verdict) in [
        (time, json!(text(time).replace('T', " ")), "verified"),
        (
            time,
            json!(text(time).replace('Z', "000+00:00")),
            "verified",
        ),
        (time, json!(text(time).replace('Z', "001Z")), "failed"),
        (time, json!(text(time).replace('Z', "")), "failed"),
        (
            hash,
            json!(format!("0x{}", text(hash).to_uppercase())),
            "verified",
        ),
        (subject, json!(text(subject).to_uppercase()), "verified"),
        ("/log/1/entry/seq", json!(0.0), "failed"),
        ("/log/1/entry/seq", json!("0"), "failed"),
        ("/version", json!(1.0), "error"),
        ("/version", json!(3), "error"),
        ("/log", json!({}), "error"),
    ] {
        let mut spelled = pack.clone();
        *spelled.pointer_mut(pointer).unwrap() = spelling.clone();
        let case = Case {
            pack: &spelled,
            anchor: &pack["anchor"],
            asked: &Value::Null,
            checkpoint: None,
        };
        let report = case.verify();
        case.offer_as_vector(&report);
        assert_eq!(
            essence(&json!(report.ok()))["verdict"],
            verdict,
            "{pointer} = {spelling}"
        );
    }
}
