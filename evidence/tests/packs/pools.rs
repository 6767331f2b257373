//! Packs of an agent whose Terms name a pool.

use serde_json::{Value, json};
use tenzro_forge::{Forge, assert_has};
use tenzro_identity::MachineSigner;

fn pooled() -> Forge {
    let mut forge = Forge::new();
    forge
        .join_pool(&forge.node, &forge.other_root, forge.node.did())
        .unwrap();
    forge.name_the_pool().unwrap();
    forge.epoch(2);
    forge
}

fn witness_of_the_pool(pack: &Value) -> usize {
    pack["state"]
        .as_array()
        .unwrap()
        .iter()
        .position(|witness| witness["key"].get("pool").is_some())
        .unwrap()
}

#[test]
fn a_member_that_has_not_closed_the_period_keeps_the_pack_incomplete() {
    let mut forge = pooled();
    assert_has(
        forge.judge(&forge.pack_between(None, Some(forge.time_of(1)))),
        "Verified",
    );
    assert_eq!(json!(forge.verify(&forge.pack()).findings), json!([]));
    forge
        .join_pool(&forge.other_node, &forge.other_root, forge.other_node.did())
        .unwrap();
    forge.epoch(1);
    assert_has(
        forge.judge(&forge.pack_between(None, Some(forge.time_of(1)))),
        "Verified",
    );
    assert_has(
        forge.judge(&forge.pack_between(None, Some(forge.time_of(2)))),
        "Incomplete",
    );
    forge.commit(forge.other_node.did(), |_| {}).unwrap();
    assert_has(
        forge.judge(&forge.pack_between(None, Some(forge.time_of(2)))),
        "Verified",
    );
}

#[test]
fn a_pack_can_leave_out_neither_the_pool_nor_a_member() {
    let forge = pooled();
    forge
        .join_pool(&forge.other_node, &forge.other_root, forge.other_node.did())
        .unwrap();
    let whole = forge.pack();
    let place = witness_of_the_pool(&whole);
    let [mut no_pool, mut empty, mut fewer] = [(); 3].map(|()| whole.clone());
    no_pool["state"].as_array_mut().unwrap().remove(place);
    empty["state"][place]["value"] = Value::Null;
    fewer["state"][place]["value"]["pool"]["members"]
        .as_array_mut()
        .unwrap()
        .pop();
    for pack in [no_pool, empty, fewer] {
        assert_has(forge.judge(&pack), "Failed");
    }
}

#[test]
fn joining_a_pool_later_does_not_excuse_a_call_outside_the_terms() {
    let mut forge = Forge::new();
    forge
        .join_pool(&forge.other_node, &forge.other_root, forge.other_node.did())
        .unwrap();
    let terms = tenzro_runtime::Terms {
        version: 2,
        nodes: vec!["pool:main".parse().unwrap()],
        ..forge.terms.clone()
    };
    forge
        .submit(&forge.root, tenzro_runtime::Action::PutTerms(vec![terms]))
        .unwrap();
    forge.epoch(1);
    forge.pass_time(std::time::Duration::from_secs(61));
    forge
        .join_pool(&forge.node, &forge.other_root, forge.node.did())
        .unwrap();
    forge.epoch(1);
    let findings = json!(forge.verify(&forge.pack()).findings);
    let [finding] = &findings.as_array().unwrap()[..] else {
        panic!("{findings}")
    };
    assert_eq!(
        json!([finding["kind"], finding["seq"]]),
        json!(["allowed_outside_terms", 0])
    );
}
