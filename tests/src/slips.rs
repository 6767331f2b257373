//! Money is not lost by a slip.

use std::time::Duration;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use tenzro_forge::{
    Forge,
    payments::{as_agent, let_spend, payment},
};
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::*;
use tenzro_runtime::{
    state::{EscrowStatus, State, keys},
    *,
};

use crate::harness::*;

const MINUTE: Duration = Duration::from_secs(60);

fn new_root() -> SoftwareKey {
    SoftwareKey::load_or_create(&tempfile::tempdir().unwrap().path().join("key")).unwrap()
}

fn free_of_fees() -> Forge {
    Forge::with(|genesis| genesis.rules.fee_per_byte = Amount(0))
}

fn open(forge: &Forge, payer: &dyn MachineSigner, life: Duration) -> Digest {
    let now = forge.clock.now();
    let offer = Offer {
        number: now.as_millis(),
        amount: Amount(90),
        reference: String::new(),
        description: String::new(),
        payee: Payee::Named(forge.root.did()),
        condition: Condition::FinalityProof {
            image_id: Digest::ZERO,
            journal_digest: Digest::ZERO,
        },
        expires_at: now.plus(life),
    };
    let id = offer.id(&forge.store.chain(), payer.did());
    forge
        .submit(payer, Action::OpenEscrow(Box::new(offer)))
        .unwrap();
    id
}

fn wait(forge: &Forge, time: Duration) {
    forge.pass_time(time);
    forge.make_block(&[]);
}

#[test]
fn a_node_or_a_validator_is_not_paid_under_either_protocol_version() {
    for version in [1, 2] {
        let forge = Forge::with(|genesis| genesis.rules.protocol_version = version);
        for payee in [
            forge.node.did(),
            forge.validators[0].public().validator_did(),
        ] {
            assert_eq!(
                forge.submit(&forge.root, payment(1, payee, 5)),
                Err(MoneyError::NotARoot(payee).into())
            );
        }
    }
}

#[test]
fn a_payment_comes_back_unless_its_new_payee_signs() {
    let forge = free_of_fees();
    let mistyped = new_root();
    let claiming = new_root();
    let working = new_root();
    for (number, payee) in (1..).zip([&mistyped, &mistyped, &claiming, &working]) {
        forge
            .submit(&forge.root, payment(number, payee.did(), 100))
            .unwrap();
    }
    wait(&forge, CLAIM_TIME - MINUTE);
    assert_eq!(forge.balance(mistyped.did()), 200);
    forge.submit(&claiming, Action::Claim).unwrap();
    assert_eq!(
        forge.submit(&claiming, Action::Claim),
        Err(MoneyError::NothingToClaim.into())
    );
    forge
        .submit(
            &working,
            Action::PutTerms(vec![Terms {
                root_did: working.did(),
                ..forge.terms.clone()
            }]),
        )
        .unwrap();
    forge
        .submit(&forge.root, payment(9, working.did(), 1))
        .unwrap();
    wait(&forge, 2 * CLAIM_TIME);
    assert_eq!(
        [&mistyped, &claiming, &working, &forge.root].map(|root| forge.balance(root.did())),
        [0, 100, 101, 1_000_000 - 201]
    );
    assert_eq!(
        forge
            .get(keys::SubjectPayment {
                subject: mistyped.did(),
                index: 1
            })
            .payee,
        forge.root.did()
    );
    assert_eq!(forge.store.latest_state().next_due(), Ok(None));
}

#[test]
fn a_revoked_roots_balance_and_refunds_go_to_its_heir() {
    for names_its_own in [true, false] {
        let forge = free_of_fees();
        let root = new_root();
        let heir = forge.root.did();
        forge
            .submit(&forge.root, payment(1, root.did(), 1000))
            .unwrap();
        open(&forge, &root, MINUTE);
        assert!(
            forge
                .propose(
                    Change::Heir {
                        root: root.did(),
                        heir
                    },
                    None
                )
                .is_err()
        );
        let unknown = new_root().did();
        assert_eq!(
            forge.submit(&root, Action::RevokeRootFor(unknown)),
            Err(MoneyError::UnknownHeir(unknown).into())
        );
        assert!(
            forge
                .submit(&root, Action::RevokeRootFor(root.did()))
                .is_err()
        );
        if names_its_own {
            forge.submit(&root, Action::RevokeRootFor(heir)).unwrap();
        } else {
            forge.submit(&root, Action::RevokeRoot).unwrap();
            forge.decide(Change::Heir {
                root: root.did(),
                heir,
            });
        }
        assert_eq!(forge.balance(heir), 1_000_000 - 90);
        wait(&forge, 10 * MINUTE);
        assert_eq!(
            (forge.balance(root.did()), forge.balance(heir)),
            (0, 1_000_000)
        );
    }
}

#[test]
fn an_agent_costs_its_root_no_more_than_its_limit_with_its_fees() {
    let mut forge = Forge::new();
    let_spend(&mut forge);
    let before = forge.balance(forge.root.did());
    let payee = new_root().did();
    let refusal = (0..99).find_map(|number| as_agent(&forge, payment(number, payee, 1)).err());
    assert_has(refusal.unwrap(), "fees count");
    assert!(before - forge.balance(forge.root.did()) <= 250);
}

#[test]
fn escrows_from_before_protocol_version_2_return_once_it_is_decided() {
    let forge = Forge::with(|genesis| genesis.rules.protocol_version = 1);
    let escrow_id = open(&forge, &forge.root, MINUTE);
    wait(&forge, 10 * MINUTE);
    assert_eq!(
        forge.get(keys::Escrow { escrow_id }).status,
        EscrowStatus::Open
    );
    forge.decide(Change::Set(Setting::ProtocolVersion(2)));
    forge.make_block(&[]);
    assert!(matches!(
        forge.get(keys::Escrow { escrow_id }).status,
        EscrowStatus::Refunded { .. }
    ));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_escrow_returns_in_the_first_block_after_its_time(minutes in prop::collection::vec(1..60_u32, 20)) {
        let forge = free_of_fees();
        let escrows: Vec<Digest> = minutes.iter().map(|count| open(&forge, &forge.root, MINUTE * *count)).collect();
        for _ in 0..13 {
            wait(&forge, 5 * MINUTE);
            for escrow in escrows.iter().map(|id| forge.get(keys::Escrow { escrow_id: *id })) {
                prop_assert_eq!(escrow.status == EscrowStatus::Open, forge.store.tip().time <= escrow.claim_by);
            }
        }
        prop_assert_eq!(forge.balance(forge.root.did()), 1_000_000);
    }
}

#[tokio::test]
async fn an_idle_node_refunds_an_escrow_by_itself_and_tells_of_a_stranger() {
    let mut node = Node::dev();
    let id = node.json("duty post --amount 70 --reading --expires-in 1m")["escrow_id"].take();
    let id = id.as_str().unwrap();
    let stranger = node.json("account --data-dir other")["root_did"].take();
    let paid = node.run(&format!(
        "pay --to {} --amount 1",
        stranger.as_str().unwrap()
    ));
    assert_has(
        String::from_utf8(paid.stderr).unwrap(),
        "the money comes back",
    );
    assert_eq!(node.json("account --data-dir other")["unclaimed"], true);
    assert_eq!(
        node.json("account --claim --data-dir other")["unclaimed"],
        false
    );
    node.seconds_ahead = 300;
    node.restart();
    until("it is refunded", async || {
        node.json(&format!("escrow show {id}"))["status"] != json!("open")
    })
    .await;
    assert!(node.json(&format!("escrow refund {id}"))["status"]["refunded"].is_object());
}
