//! Who may join a pool, and who may introduce a peer.

use tenzro_forge::{Forge, assert_has};
use tenzro_identity::MachineSigner;
use tenzro_primitives::Digest;
use tenzro_runtime::{
    Action, LineRefusal, TransactionError,
    state::{Peer, keys},
};

#[test]
fn a_node_joins_a_pool_once_and_only_with_its_keepers_word_for_that_node() {
    let forge = Forge::new();
    let (node, other, keeper) = (&forge.node, &forge.other_node, &forge.other_root);
    assert!(
        forge
            .join_pool(&forge.root, keeper, forge.root.did())
            .is_err(),
        "a root is no node"
    );
    forge.join_pool(node, keeper, node.did()).unwrap();
    assert!(matches!(
        forge.join_pool(other, &forge.root, other.did()),
        Err(TransactionError::ForeignPool(_))
    ));
    assert_has(
        forge.join_pool(other, keeper, node.did()).unwrap_err(),
        "signature",
    );
    assert!(matches!(
        forge.join_pool(node, keeper, node.did()),
        Err(TransactionError::Membership(_))
    ));
    forge.join_pool(other, keeper, other.did()).unwrap();
}

#[test]
fn terms_name_only_a_pool_that_exists_and_only_its_members_record() {
    let mut forge = Forge::new();
    assert!(matches!(
        forge.name_the_pool(),
        Err(TransactionError::UnknownPool(_))
    ));
    forge
        .join_pool(&forge.other_node, &forge.other_root, forge.other_node.did())
        .unwrap();
    forge.name_the_pool().unwrap();
    forge.record(|_, _| {});
    let refusal = |forge: &Forge| {
        let keeps_time = forge
            .get(keys::Node {
                node: forge.node.did(),
            })
            .closed_through;
        let applied = forge.commit(forge.node.did(), |commit| {
            (commit.lines, commit.closed_through) = (vec![forge.next_line()], keeps_time)
        });
        applied.unwrap().refused_lines[0].1
    };
    assert_eq!(refusal(&forge), LineRefusal::NotNamed);
    forge
        .join_pool(&forge.node, &forge.other_root, forge.node.did())
        .unwrap();
    assert_eq!(
        refusal(&forge),
        LineRefusal::BeforeNamed,
        "a member cannot date an entry before it joined"
    );
}

#[test]
fn a_node_introduces_only_itself_and_a_validator_anyone() {
    let forge = Forge::new();
    let of = |node| {
        Action::IntroducePeer(Peer {
            node,
            key: Digest::of(b"key"),
        })
    };
    assert!(matches!(
        forge.submit(&forge.node, of(forge.other_node.did())),
        Err(TransactionError::Introduction(_))
    ));
    assert!(
        forge.submit(&forge.root, of(forge.root.did())).is_err(),
        "a root is no node"
    );
    forge.submit(&forge.node, of(forge.node.did())).unwrap();
    forge.as_validator(0, of(forge.other_node.did())).unwrap();
    assert_eq!(forge.get(keys::Peers {}).len(), 2);
}
