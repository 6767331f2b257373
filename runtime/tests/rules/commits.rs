//! What every validator refuses.

use std::sync::Arc;

use tenzro_audit::*;
use tenzro_consensus::BlockError;
use tenzro_forge::{Forge, START};
use tenzro_identity::MachineSigner;
use tenzro_primitives::*;
use tenzro_runtime::{
    state::{SignerError, State, keys},
    *,
};

fn refusals(forge: &Forge, node: Did, lines: Vec<CommitLine>) -> Vec<LineRefusal> {
    let keeps_time = forge
        .store
        .latest_state()
        .require(keys::Node { node })
        .unwrap()
        .closed_through;
    let applied = forge.commit(node, |commit| {
        (commit.lines, commit.closed_through) = (lines, keeps_time)
    });
    applied
        .unwrap()
        .refused_lines
        .into_iter()
        .map(|(_, refusal)| refusal)
        .collect()
}

#[test]
fn a_line_that_does_not_go_on_from_the_head_is_refused_and_the_others_are_taken() {
    let mut forge = Forge::new();
    forge.epoch(3);
    (0..2).for_each(|_| forge.record(|_, _| {}));
    let good = forge.next_line();
    let closed_through = forge.log[2].entry.time.plus_millis(1);
    let edited = |edit: &dyn Fn(&mut CommitLine)| {
        let mut line = good.clone();
        edit(&mut line);
        line
    };
    let fresh = |session| {
        edited(&|bad| {
            (bad.line.session, bad.line.first, bad.consistency) = (session, 0, Vec::new())
        })
    };
    let (mut lines, expected): (Vec<_>, Vec<_>) = [
        (
            edited(&|bad| bad.line.root = Digest::ZERO),
            LineRefusal::DoesNotExtend,
        ),
        (
            edited(&|bad| bad.consistency.clear()),
            LineRefusal::DoesNotExtend,
        ),
        (
            edited(&|bad| (bad.line.first, bad.line.count) = (4, 1)),
            LineRefusal::NotNext,
        ),
        (
            edited(&|bad| (bad.line.first, bad.line.count) = (2, 3)),
            LineRefusal::NotNext,
        ),
        (edited(&|bad| bad.line.count = 0), LineRefusal::Empty),
        (
            edited(&|bad| bad.line.first_time = closed_through),
            LineRefusal::BackDated,
        ),
        (
            edited(&|bad| bad.line.last_time = START),
            LineRefusal::TimeGoesBack,
        ),
        (
            fresh(Session {
                node: forge.other_node.did(),
                ..forge.session()
            }),
            LineRefusal::AnotherNode,
        ),
        (
            fresh(Session {
                subject: Did::new(DidKind::Agent, Digest::ZERO),
                ..forge.session()
            }),
            LineRefusal::NotNamed,
        ),
    ]
    .into_iter()
    .unzip();
    lines.push(good.clone());
    assert_eq!(refusals(&forge, forge.node.did(), lines), expected);
    assert_eq!(forge.verify(&forge.pack()).entries, 5);

    let stranger = forge.other_node.did();
    assert_eq!(
        refusals(
            &forge,
            stranger,
            vec![fresh(Session {
                node: stranger,
                ..forge.session()
            })]
        ),
        [LineRefusal::NotNamed]
    );
}

#[test]
fn a_node_that_is_named_late_cannot_date_entries_before_that_nor_open_sessions_without_end() {
    let mut forge = Forge::new();
    forge.epoch(1);
    let late = forge.other_node.did();
    let early = forge.log[0].entry.time;
    forge
        .submit(
            &forge.root,
            Action::PutTerms(vec![Terms {
                version: 2,
                nodes: vec![late],
                ..forge.terms.clone()
            }]),
        )
        .unwrap();
    let opening = |generation, time| {
        let session = Session {
            node: late,
            generation,
            ..forge.session()
        };
        CommitLine {
            line: Line {
                session,
                first: 0,
                count: 1,
                root: Digest::ZERO,
                first_time: time,
                last_time: time,
            },
            consistency: Vec::new(),
        }
    };
    assert_eq!(
        refusals(&forge, late, vec![opening(0, early)]),
        [LineRefusal::BeforeNamed]
    );
    assert_eq!(
        refusals(
            &forge,
            late,
            (0..65)
                .map(|generation| opening(generation, forge.clock.now()))
                .collect()
        ),
        [LineRefusal::TooManyGenerations]
    );
}

#[test]
fn a_node_cannot_commit_a_rewritten_history() {
    let mut forge = Forge::new();
    forge.epoch(3);
    forge.log.truncate(1);
    (0..3).for_each(|_| forge.record(|_, _| {}));
    assert_eq!(
        refusals(&forge, forge.node.did(), vec![forge.next_line()]),
        [LineRefusal::DoesNotExtend]
    );
}

#[test]
fn a_commit_takes_its_turn_and_only_raises_the_closed_through_time() {
    let mut forge = Forge::new();
    forge.epoch(1);
    forge.record(|_, _| {});
    let node = forge.node.did();
    let later = START.plus_millis(3_600_000);
    assert_eq!(
        forge.commit(node, |commit| commit.number = 0),
        Err(TransactionError::CommitNumber {
            expected: 1,
            found: 0
        })
    );
    assert_eq!(
        forge.commit(node, |commit| commit.closed_through = START),
        Err(TransactionError::Reopens)
    );
    assert_eq!(
        forge.commit(node, |commit| commit.closed_through = later),
        Err(TransactionError::AheadOfTheChain)
    );
    let mut line = forge.next_line();
    assert_eq!(
        forge.commit(node, |commit| commit.lines =
            vec![line.clone(); MAX_COMMIT_LINES + 1]),
        Err(TransactionError::TooManyLines)
    );
    line.line.last_time = later;
    assert_eq!(
        forge.commit(node, |commit| commit.lines.push(line)),
        Err(TransactionError::AheadOfTheChain)
    );
}

#[test]
fn a_transaction_is_its_senders_is_bound_to_this_chain_and_applies_once() {
    let forge = Forge::new();
    let other_chain = Forge::new();
    let terms = Terms {
        version: 2,
        ..forge.terms.clone()
    };
    let action = Action::PutTerms(vec![terms.clone()]);
    let good = forge.signed(&forge.root, action.clone());

    let mut altered = good.clone();
    altered.body.action = Action::PutTerms(vec![Terms {
        allow: vec!["*".into()],
        ..terms.clone()
    }]);
    assert_eq!(
        forge.apply(altered),
        Err(SignerError::Signature(RootSignatureError::Signature).into())
    );
    assert_eq!(
        forge.apply(other_chain.signed(&forge.root, action.clone())),
        Err(SignerError::Signature(RootSignatureError::Signature).into())
    );
    let mut borrowed = forge.signed(&forge.node, action.clone());
    borrowed.body.sender = forge.root.did();
    assert_eq!(
        forge.apply(borrowed),
        Err(SignerError::NotItsKey(forge.root.did()).into())
    );
    assert_eq!(
        forge.apply(
            forge
                .root
                .transaction(&forge.store.chain(), action, START)
                .unwrap()
        ),
        Err(TransactionError::Expired)
    );
    assert_eq!(
        forge.submit(
            &forge.root,
            Action::PutTerms(vec![Terms {
                root_did: forge.node.did(),
                ..terms
            }])
        ),
        Err(TransactionError::NotTheRoot)
    );
    let mut commit = forge.signed_commit(forge.node.did(), |_| {});
    commit.body.sender = forge.other_node.did();
    assert_eq!(
        forge.apply(commit),
        Err(TransactionError::Signature(SignatureError::Ed25519))
    );

    forge.apply(good.clone()).unwrap();
    assert!(matches!(
        forge.apply(good),
        Err(TransactionError::TermsVersion {
            expected: 3,
            found: 2,
            ..
        })
    ));
}

#[test]
fn terms_cost_a_fee_that_is_moved_and_not_made() {
    let forge = Forge::new();
    let state = forge.store.latest_state();
    let balance = state
        .require(keys::Account {
            owner: forge.root.did(),
        })
        .unwrap()
        .balance;
    let fees = state.require(keys::Fees {}).unwrap();
    assert!(fees > Amount(0) && balance.checked_add(fees) == Some(Amount(1_000_000)));
    let penniless = Action::PutTerms(vec![Terms {
        root_did: forge.node.did(),
        ..forge.terms.clone()
    }]);
    assert!(matches!(
        forge.submit(&forge.node, penniless),
        Err(TransactionError::Fee {
            balance: Amount(0),
            ..
        })
    ));
}

#[test]
fn a_session_key_is_certified_in_turn_and_for_a_bounded_range() {
    let forge = Forge::new();
    let certify = |certificate| forge.submit(&forge.node, Action::CertifyKey(certificate));
    assert!(matches!(
        certify(forge.key_certificate(0)),
        Err(TransactionError::KeyNumber { .. })
    ));
    for (from, until) in [(0, 5_000_000), (0, 1), (9, 8), (5_000_000, 5_000_001)] {
        let certificate = KeyCertificate {
            from: Height(from),
            until: Height(until),
            ..forge.key_certificate(1)
        };
        assert!(matches!(
            certify(certificate),
            Err(TransactionError::KeyRange { .. })
        ));
    }
    assert!(matches!(
        forge.submit(&forge.root, Action::CertifyKey(forge.key_certificate(0))),
        Err(TransactionError::UnknownNode(_))
    ));
}

#[test]
fn a_block_is_valid_only_if_executing_it_gives_its_header() {
    let forge = Forge::new();
    let transaction = forge.signed(
        &forge.root,
        Action::PutTerms(vec![Terms {
            version: 2,
            ..forge.terms.clone()
        }]),
    );
    let good = forge.ledger().propose(&[Arc::new(transaction)]).unwrap();
    let judge = |edit: fn(&mut Block)| {
        let mut block = good.clone();
        edit(&mut block);
        forge.ledger().execute(&block).err()
    };
    assert_eq!(judge(|_| {}), None);
    assert_eq!(
        judge(|block| block.header.state_root = Digest::ZERO),
        Some(BlockError::Header)
    );
    assert_eq!(
        judge(|block| block.header.parent = Digest::ZERO),
        Some(BlockError::Header)
    );
    assert_eq!(
        judge(|block| block.header.next_committee_root = Digest::ZERO),
        Some(BlockError::Header)
    );
    assert_eq!(
        judge(|block| block.header.time = START),
        Some(BlockError::TimeGoesBack)
    );
    assert!(matches!(
        judge(|block| block.transactions.extend(block.transactions.clone())),
        Some(BlockError::Transaction { index: 1, .. })
    ));
}
