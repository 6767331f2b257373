//! Proposals, votes, hand-overs, fees and quotas, in the runtime.

use std::{sync::Arc, time::Duration};

use parity_scale_codec::Encode;
use serde_json::{Value, json};
use tenzro_forge::{Forge, assert_has, tampering::assert_no_change_verifies};
use tenzro_genesis::{Committee, Member, Quotas};
use tenzro_identity::MachineSigner;
use tenzro_primitives::*;
use tenzro_runtime::{
    state::{ProposalStatus, keys},
    *,
};

const SLOWER: Change = Change::Set(Setting::EpochMs(120_000));

/// The last member makes way for a new one.
fn replace_a_member(forge: &mut Forge) {
    let newcomer = SecretKey::generate([forge.validators.len() as u8 + 20; 32]);
    let leaver = forge
        .committee()
        .members
        .last()
        .unwrap()
        .key
        .validator_did();
    let add = vec![Member {
        key: newcomer.public().clone(),
        power: 1,
    }];
    forge.validators.push(newcomer);
    forge.decide(Change::Committee {
        remove: vec![leaver],
        add,
    });
}

fn after_three_handovers() -> (Forge, Vec<Committee>, Value) {
    let mut forge = Forge::new();
    let mut committees = Vec::new();
    for _ in 0..3 {
        committees.push(forge.committee());
        forge.epoch(1);
        replace_a_member(&mut forge);
    }
    forge.epoch(1);
    let pack = forge.pack();
    (forge, committees, pack)
}

#[test]
fn a_change_takes_more_than_two_thirds_and_applies_at_its_stated_height() {
    let forge = Forge::new();
    let at = forge.store.tip().height.plus(6);
    let number = forge.propose(SLOWER, Some(at)).unwrap();
    forge.vote(1, number, true).unwrap();
    assert_eq!(
        forge.vote(1, number, true),
        Err(TransactionError::VotedAlready(number))
    );
    forge.vote(2, number, true).unwrap();
    while forge.store.tip().height < at {
        assert_eq!(
            (forge.status(number), forge.get(keys::Rules {}).epoch_ms),
            (ProposalStatus::Open, 60_000)
        );
        forge.make_block(&[]);
    }
    assert_eq!(
        (forge.status(number), forge.get(keys::Rules {}).epoch_ms),
        (ProposalStatus::Applied(at), 120_000)
    );
    assert_eq!(
        forge.vote(3, number, true),
        Err(TransactionError::NotOpen(number))
    );
}

#[test]
fn a_change_without_its_majority_is_rejected_or_lapses() {
    let forge = Forge::new();
    let timed = forge.propose(SLOWER, Some(forge.store.tip().height.plus(6)));
    let opposed = forge.propose(SLOWER, None);
    let ignored = forge.propose(SLOWER, None);
    let [timed, opposed, ignored] = [timed, opposed, ignored].map(Result::unwrap);
    for (index, proposal, approve) in [(1, timed, true), (1, opposed, false), (2, opposed, false)] {
        assert_eq!(forge.status(proposal), ProposalStatus::Open);
        forge.vote(index, proposal, approve).unwrap();
    }
    let height = forge.store.tip().height;
    assert_eq!(
        [timed, opposed, ignored].map(|number| forge.status(number)),
        [
            ProposalStatus::Lapsed(height),
            ProposalStatus::Rejected(height),
            ProposalStatus::Open
        ]
    );
    forge.pass_time(Duration::from_secs(15 * 24 * 3600));
    assert_eq!(
        forge.vote(1, ignored, true),
        Err(TransactionError::NotOpen(ignored))
    );
    forge.make_block(&[]);
    assert_eq!(
        (forge.status(ignored), forge.get(keys::Rules {}).epoch_ms),
        (ProposalStatus::Lapsed(height.next()), 60_000)
    );
}

#[test]
fn only_those_in_office_count_and_a_change_that_no_longer_fits_is_void() {
    let mut forge = Forge::new();
    let number = forge.propose(SLOWER, None).unwrap();
    forge.vote(3, number, true).unwrap();
    let mut borrowed = forge.validator_transaction(
        3,
        Action::Vote {
            proposal: number,
            approve: true,
        },
    );
    borrowed.body.sender = forge.validators[2].public().validator_did();
    assert_eq!(
        forge.apply(borrowed),
        Err(TransactionError::Signature(SignatureError::Ed25519))
    );
    assert_eq!(
        forge.submit(
            &forge.root,
            Action::Vote {
                proposal: number,
                approve: true
            }
        ),
        Err(TransactionError::WrongKindOfKey)
    );

    replace_a_member(&mut forge);
    forge.vote(1, number, true).unwrap();
    assert_eq!(forge.status(number), ProposalStatus::Open);
    forge.decide(SLOWER);
    assert!(matches!(
        forge.vote(3, number, true),
        Err(TransactionError::NotInCommittee(_))
    ));
    let last = forge.vote(2, number, true).unwrap();
    assert_eq!(forge.status(number), ProposalStatus::Void(last.height));
}

#[test]
fn a_change_that_could_not_apply_is_not_put_to_the_vote() {
    let forge = Forge::new();
    let members = forge.committee().members;
    let everyone = members
        .iter()
        .map(|member| member.key.validator_did())
        .collect();
    for (change, expected) in [
        (
            Change::Committee {
                remove: everyone,
                add: Vec::new(),
            },
            "1 to 100 members",
        ),
        (
            Change::Committee {
                remove: Vec::new(),
                add: members[..1].into(),
            },
            "the key of an earlier member",
        ),
        (
            Change::Committee {
                remove: vec![forge.root.did()],
                add: Vec::new(),
            },
            "is not in the committee",
        ),
        (Change::Set(Setting::EpochMs(1)), "an epoch lasts"),
        (
            Change::Set(Setting::EpochMs(60_000)),
            "would change nothing",
        ),
        (Change::Set(Setting::ProtocolVersion(0)), "only rises"),
        (
            Change::Set(Setting::FreePerMinute(Quotas::default())),
            "could stop the evidence",
        ),
        (
            Change::RecordingLevels(vec![IdentityLevel::Software; 70_000]),
            "at most 65536 bytes",
        ),
        (Change::RecordingLevels(Vec::new()), "at least one level"),
        (
            Change::TrustTpmRoot(tenzro_genesis::TpmRoot {
                certificate: vec![1],
                emulated: true,
            }),
            "X.509",
        ),
        (
            Change::Enrol(Box::new(
                forge.node.enrolment(&forge.store.chain(), false).unwrap(),
            )),
            "enrolled already",
        ),
        (
            Change::Enrol(Box::new(
                forge
                    .root
                    .enrolment(&Forge::new().store.chain(), false)
                    .unwrap(),
            )),
            "not signed by the node's key for this chain",
        ),
        (
            Change::RetireNode {
                node: forge.root.did(),
                compromised_since: None,
            },
            "not a registered node",
        ),
    ] {
        assert_has(forge.propose(change, None).unwrap_err(), expected);
    }
    assert!(matches!(
        forge.propose(SLOWER, Some(Height(1))),
        Err(TransactionError::PastHeight(_))
    ));
    forge.decide(Change::RecordingLevels(vec![IdentityLevel::Attested]));
    assert_has(
        forge
            .propose(
                Change::Enrol(Box::new(
                    forge.root.enrolment(&forge.store.chain(), false).unwrap(),
                )),
                None,
            )
            .unwrap_err(),
        "may not record",
    );
    (0..8).for_each(|_| _ = forge.propose(SLOWER, None).unwrap());
    assert_eq!(
        forge.propose(SLOWER, None),
        Err(TransactionError::TooManyProposals(8))
    );
}

#[test]
fn two_changes_of_the_committee_in_one_block_make_one_handover() {
    let mut forge = Forge::new();
    let leaver = forge.validators[3].public().validator_did();
    let at = Some(forge.store.tip().height.plus(6));
    for change in [
        Change::RequireHybrid {},
        Change::Committee {
            remove: vec![leaver],
            add: Vec::new(),
        },
    ] {
        let number = forge.propose(change, at).unwrap();
        (1..3).for_each(|index| _ = forge.vote(index, number, true).unwrap());
    }
    forge.epoch(1);
    assert_has(
        &forge.verify(&forge.pack()).checks[2].detail,
        "3 of 3 validators, after 1 committee change",
    );
}

#[test]
fn a_pack_after_three_handovers_verifies_and_no_former_committee_can_certify_one() {
    let (forge, former, pack) = after_three_handovers();
    assert_has(
        &forge.verify(&pack).checks[2].detail,
        "after 3 committee changes",
    );
    let proof: ChainProof = serde_json::from_value(pack["chain"].clone()).unwrap();
    let judge = |edit: &dyn Fn(&mut ChainProof)| {
        let mut proof = proof.clone();
        let mut pack = pack.clone();
        edit(&mut proof);
        pack["chain"] = json!(proof);
        forge.judge(&pack)
    };
    let by_former =
        |proof: &mut ChainProof| proof.certificate = forge.certify(&proof.header, &former[2]);
    assert_has(
        judge(&by_former),
        "signer 3: the Ed25519 signature does not hold",
    );
    assert_has(
        judge(&|proof| {
            proof.header.committee_number = 2;
            by_former(proof);
        }),
        "certified by committee 2, but committee 3 is in office",
    );
    assert_has(
        judge(&|proof| drop(proof.handovers.remove(1))),
        "but committee 1 is in office",
    );
    assert_has(
        judge(&|proof| proof.handovers[1].certificate.signers.truncate(2)),
        "has 2 of 4 votes",
    );
    assert_has(
        judge(&|proof| proof.handovers[2].next_committee.members.truncate(3)),
        "does not hand over to the committee",
    );
    assert_has(
        judge(&|proof| {
            proof.header.height = proof.handovers[2].header.height;
            proof.certificate = forge.certify(&proof.header, &forge.committee());
        }),
        "no later than the hand-over before it",
    );
    assert_has(
        judge(&|proof| {
            let last = &mut proof.handovers[2];
            last.next_committee.number = 7;
            last.header.next_committee_root = last.next_committee.root();
            last.certificate = forge.certify(&last.header, &former[2]);
        }),
        "does not hand over to the committee",
    );
}

#[test]
fn no_part_of_a_pack_with_handovers_and_retirements_goes_unchecked() {
    let mut forge = Forge::new();
    forge.epoch(1);
    replace_a_member(&mut forge);
    forge.decide(Change::Enrol(Box::new(
        forge.root.enrolment(&forge.store.chain(), false).unwrap(),
    )));
    let nodes = vec![forge.root.did(), Did::new(DidKind::Machine, Digest::ZERO)];
    forge
        .submit(
            &forge.root,
            Action::PutTerms(vec![Terms {
                version: 2,
                nodes,
                ..forge.terms.clone()
            }]),
        )
        .unwrap();
    forge.decide(Change::RequireHybrid {});
    forge.decide(Change::RetireNode {
        node: forge.node.did(),
        compromised_since: Some(forge.store.tip().height),
    });
    let mut pack = forge.pack();
    // A spare signer is the one thing that a pack can do without.
    for certificate in [
        "/chain/certificate",
        "/chain/handovers/0/certificate",
        "/chain/handovers/1/certificate",
    ] {
        pack.pointer_mut(certificate).unwrap()["signers"]
            .as_array_mut()
            .unwrap()
            .pop();
    }
    assert!(assert_no_change_verifies(&pack) > 1000);
}

#[test]
fn commits_are_free_within_their_quota_and_paid_for_past_it() {
    let mut forge = Forge::with(|genesis| genesis.rules.free_per_minute.commits = 2);
    let node = forge.node.did();
    let commit = || forge.commit(node, |_| {}).map(|applied| applied.free);
    assert_eq!((commit(), commit()), (Ok(true), Ok(true)));
    assert!(matches!(commit(), Err(TransactionError::OverQuota(_))));
    assert!(forge.commit(forge.other_node.did(), |_| {}).unwrap().free);
    let funded = state::Account {
        balance: Amount(1000),
        agents: 0,
    };
    forge.overrule([state::Key::entry(keys::Account { owner: node }, funded)]);
    assert_eq!(commit(), Ok(false));
    forge.pass_time(Duration::from_secs(60));
    assert_eq!(commit(), Ok(true));

    forge.pass_time(Duration::from_secs(60));
    forge.record(|_, _| {});
    let padded = tenzro_audit::CommitLine {
        consistency: vec![Digest::ZERO; 3000],
        ..forge.next_line()
    };
    assert!(
        forge
            .commit(node, |commit| commit.lines.push(padded))
            .unwrap()
            .free
    );
    assert!(!forge.commit(node, |_| {}).unwrap().free);
}

#[test]
fn paid_transactions_leave_half_of_a_block_for_the_free_ones() {
    let forge = Forge::with(|genesis| genesis.rules.fee_per_byte = Amount(0));
    let large = |name: u32| Terms {
        name: name.to_string(),
        allow: vec!["x".repeat(500); 1000],
        ..forge.terms.clone()
    };
    let mut waiting: Vec<_> = (0..5)
        .map(|name| Arc::new(forge.signed(&forge.root, Action::PutTerms(vec![large(name)]))))
        .collect();
    waiting.push(Arc::new(forge.signed_commit(forge.node.did(), |_| {})));
    let block = forge.ledger().propose(&waiting).unwrap();
    assert_eq!(
        block.transactions,
        [&waiting[0], &waiting[1], &waiting[5]].map(|transaction| (**transaction).clone())
    );
    assert!(block.transactions.encoded_size() < MAX_BLOCK_BYTES / 2);
}
