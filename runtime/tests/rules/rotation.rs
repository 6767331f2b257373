//! A root replaces its key.

use tenzro_forge::{Forge, assert_has, payments::payment};
use tenzro_identity::MachineSigner;
use tenzro_runtime::{Action, TransactionError};

#[test]
fn only_the_latest_key_speaks_for_a_root_and_no_key_comes_back() {
    let forge = Forge::new();
    let [second, third] = ["second", "third"].map(|name| forge.next_root_key(name));
    let pay = |key: &dyn MachineSigner, number| {
        forge
            .submit(key, payment(number, forge.terms.agent_did(), 1))
            .is_ok()
    };
    assert!(!pay(&second, 1));
    let rotation = forge.signed(&forge.root, Action::RotateKey(second.key()));
    forge.apply(rotation.clone()).unwrap();
    assert!(!pay(&forge.root, 1) && pay(&second, 1) && forge.apply(rotation).is_err());

    forge
        .submit(&second, Action::RotateKey(third.key()))
        .unwrap();
    assert!(!pay(&second, 2) && pay(&third, 2));
    for former in [&forge.root, &second, &third] {
        assert_has(
            forge
                .submit(&third, Action::RotateKey(former.key()))
                .unwrap_err(),
            "has had this key before",
        );
    }
}

#[test]
fn a_node_keeps_the_key_of_its_identity() {
    let forge = Forge::with(|genesis| genesis.rules.fee_per_byte = tenzro_primitives::Amount(0));
    assert_eq!(
        forge.submit(&forge.node, Action::RotateKey(forge.other_root.key())),
        Err(TransactionError::WrongKindOfKey)
    );
}

#[test]
fn a_chain_of_version_1_takes_no_rotation() {
    let forge = Forge::with(|genesis| genesis.rules.protocol_version = 1);
    assert_has(
        forge
            .submit(&forge.root, Action::RotateKey(forge.other_root.key()))
            .unwrap_err(),
        "version 2",
    );
}
