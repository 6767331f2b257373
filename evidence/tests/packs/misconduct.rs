//! A node that ignores Terms, halts and approvals, as the offline verifier sees it.

use std::time::Duration;

use tenzro_audit::*;
use tenzro_evidence::{FindingKind, Verdict};
use tenzro_forge::{Forge, START, assert_has};
use tenzro_identity::MachineSigner;
use tenzro_primitives::{Clock, Digest};
use tenzro_runtime::{Action, HaltKind, Terms, TransactionError, state::SignerError};

/// How the node strays from: hold, a ruling by the root, a grant, the call.
#[derive(Clone, Copy, PartialEq)]
enum Lie {
    None,
    NoReference,
    OtherArguments,
    NoRuling,
    NoGrant,
    Denied,
    SignedByTheNode,
    NotAnApprover,
    Late,
    Twice,
}

fn details(forge: &Forge, kind: FindingKind) -> Vec<String> {
    forge.commit_log();
    let report = forge.verify(&forge.pack());
    assert!(
        report.verdict == Verdict::Verified
            && report.findings.iter().all(|finding| finding.kind == kind),
        "{report}"
    );
    report
        .findings
        .into_iter()
        .map(|finding| finding.detail)
        .collect()
}

fn after(lie: Lie) -> Vec<String> {
    let mut forge = Forge::new();
    for (version, approvers) in [(2, vec![forge.other_node.did()]), (3, Vec::new())] {
        let terms = Terms {
            version,
            approvers,
            needs_approval: vec!["read_*".into()],
            ..forge.terms.clone()
        };
        forge
            .submit(&forge.root, Action::PutTerms(vec![terms]))
            .unwrap();
    }
    forge.record(|_, call| {
        (call.outcome, call.completion, call.result_digest) = (Outcome::HELD, None, None)
    });
    let held = forge.log[0].hash;
    let approver = if lie == Lie::NotAnApprover {
        &forge.other_node
    } else {
        &forge.root
    };
    let ruling = Ruling {
        held,
        approver: approver.did(),
        granted: lie != Lie::Denied,
        expires_at: forge.clock.now().plus_millis(60_000),
    };
    let signature = if lie == Lie::SignedByTheNode {
        &forge.node
    } else {
        approver
    }
    .sign_as_root(&forge.store.chain().statement(&ruling))
    .unwrap();
    if lie != Lie::NoRuling {
        forge.record_event(Event::Approval(Box::new(Approval { ruling, signature })));
    }
    forge.pass_time(Duration::from_secs(if lie == Lie::Late { 61 } else { 1 }));
    for _ in 0..if lie == Lie::Twice { 2 } else { 1 } {
        if lie != Lie::NoGrant {
            forge.record_event(Event::Grant(Grant { held }));
        }
        forge.record(|_, call| {
            call.approval = (lie != Lie::NoReference).then(|| held.to_string());
            if lie == Lie::OtherArguments {
                call.arguments_digest = Digest::ZERO;
            }
        });
    }
    details(&forge, FindingKind::AllowedWithoutApproval)
}

#[test]
fn the_verifier_tells_a_valid_approval_from_each_way_round_one() {
    assert_eq!(after(Lie::None), [""; 0]);
    for (lie, expected) in [
        (Lie::NoReference, "names no held call"),
        (Lie::OtherArguments, "other arguments"),
        (Lie::NoRuling, "no approver had signed"),
        (Lie::NoGrant, "whose use was not noted"),
        (Lie::Denied, "was denied"),
        (Lie::SignedByTheNode, "no approver had signed"),
        (Lie::NotAnApprover, "someone who may not approve"),
        (Lie::Late, "had expired"),
        (Lie::Twice, "used already"),
    ] {
        let [detail] = &after(lie)[..] else {
            panic!("one finding for {expected}")
        };
        assert_has(detail, expected);
    }
}

#[test]
fn a_hidden_call_spends_only_the_approval_of_its_own_arguments_and_person() {
    let (own, other, zero) = (
        Some(Salt([1; 16])),
        Some(Salt([2; 16])),
        Some(Salt::default()),
    );
    for (held_in_format_1, held_for, person, salt, findings) in [
        (false, Some("alice"), Some("alice"), own, 0),
        (false, Some("alice"), Some("bob"), own, 1),
        (false, Some("alice"), None, own, 1),
        (false, None, Some("alice"), own, 1),
        (false, None, None, other, 1),
        (true, None, None, zero, 0),
        (true, None, None, own, 1),
        (true, None, Some("alice"), zero, 1),
    ] {
        let mut forge = Forge::new();
        let terms = Terms {
            version: 2,
            needs_approval: vec!["read_*".into()],
            ..forge.terms.clone()
        };
        forge
            .submit(&forge.root, Action::PutTerms(vec![terms]))
            .unwrap();
        let hold = |_: &mut Entry, call: &mut ToolCall| {
            (call.outcome, call.completion, call.result_digest) = (Outcome::HELD, None, None)
        };
        if held_in_format_1 {
            forge.record(hold)
        } else {
            forge.record_for(held_for, own, hold)
        }
        let held = forge.log[0].hash;
        let ruling = Ruling {
            held,
            approver: forge.root.did(),
            granted: true,
            expires_at: forge.clock.now().plus_millis(60_000),
        };
        let signature = forge
            .root
            .sign_as_root(&forge.store.chain().statement(&ruling))
            .unwrap();
        forge.record_event(Event::Approval(Box::new(Approval { ruling, signature })));
        forge.record_event(Event::Grant(Grant { held }));
        forge.record_for(person, salt, |_, call| {
            call.approval = Some(held.to_string())
        });
        assert_eq!(
            details(&forge, FindingKind::AllowedWithoutApproval).len(),
            findings,
            "{held_for:?} {person:?} {salt:?}"
        );
    }
}

#[test]
fn a_call_after_a_halt_is_a_finding_also_if_it_names_an_earlier_block() {
    let mut forge = Forge::new();
    let agent = forge.terms.agent_did();
    let before = forge.store.tip().height;
    let halt = |forge: &Forge, number, kind| {
        forge.submit(
            &forge.root,
            Action::Halt {
                agent,
                number,
                kind,
            },
        )
    };
    halt(&forge, 0, HaltKind::Quarantine).unwrap();
    forge.record(|_, call| call.decided_height = before);
    forge.record(|_, _| {});
    forge.pass_time(Duration::from_secs(61));
    forge.record(|_, call| call.decided_height = before);
    halt(&forge, 1, HaltKind::LiftQuarantine).unwrap();
    assert!(matches!(
        halt(&forge, 0, HaltKind::Quarantine),
        Err(TransactionError::HaltNumber { .. })
    ));
    forge.record(|_, _| {});
    forge.submit(&forge.root, Action::RevokeRoot).unwrap();
    assert_eq!(
        forge.submit(&forge.root, Action::RevokeRoot),
        Err(SignerError::Revoked(forge.root.did()).into())
    );
    forge.record(|_, _| {});
    let ends: Vec<String> = details(&forge, FindingKind::AllowedAfterHalt)
        .iter()
        .map(|detail| detail.rsplit(" though ").next().unwrap().into())
        .collect();
    assert_eq!(
        ends,
        [
            "the agent's root has quarantined it",
            "the agent's root has quarantined it",
            "the agent's root is revoked"
        ]
    );
}

#[test]
fn a_root_without_money_can_still_halt_and_a_revoked_agent_stays_so() {
    let forge = Forge::new();
    forge.decide(tenzro_runtime::Change::Set(
        tenzro_runtime::Setting::FeePerByte(tenzro_primitives::Amount(u128::MAX)),
    ));
    let halt = |number, kind| {
        forge.submit(
            &forge.root,
            Action::Halt {
                agent: forge.terms.agent_did(),
                number,
                kind,
            },
        )
    };
    assert!(halt(0, HaltKind::Quarantine).unwrap().free);
    assert!(matches!(
        halt(1, HaltKind::LiftQuarantine),
        Err(TransactionError::Fee { .. })
    ));
    assert!(halt(1, HaltKind::Revoke).unwrap().free);
    assert_eq!(
        halt(2, HaltKind::LiftQuarantine),
        Err(TransactionError::HaltWithoutEffect)
    );
    assert!(matches!(
        forge.submit(
            &forge.root,
            Action::PutTerms(vec![Terms {
                version: 2,
                ..forge.terms.clone()
            }])
        ),
        Err(TransactionError::AgentRevoked(_))
    ));
    assert!(forge.submit(&forge.root, Action::RevokeRoot).unwrap().free);
    assert!(matches!(
        forge.submit(&forge.other_node, Action::RevokeRoot),
        Err(TransactionError::Fee { .. })
    ));
}

#[test]
fn misconduct_in_an_authentic_pack_is_a_finding() {
    let mut forge = Forge::new();
    forge.record(|_, call| call.tool = "write_file".into());
    forge.record(|_, call| call.principal.terms_version = 2);
    forge.epoch(1);
    let report = forge.verify(&forge.pack());
    let findings: Vec<_> = report
        .findings
        .iter()
        .filter_map(|finding| Some((finding.seq?, finding.kind)))
        .collect();
    assert_eq!(
        (report.verdict, findings),
        (
            Verdict::Verified,
            vec![
                (0, FindingKind::AllowedOutsideTerms),
                (1, FindingKind::WrongPrincipal)
            ]
        )
    );
}

#[test]
fn naming_an_old_decision_hides_neither_an_expiry_nor_newer_terms() {
    for (is_replaced, expected) in [
        (false, FindingKind::AllowedOutsideTerms),
        (true, FindingKind::StaleDecision),
    ] {
        let mut forge = Forge::new();
        let expires_at = (!is_replaced).then(|| START.plus_millis(60_000));
        forge
            .submit(
                &forge.root,
                Action::PutTerms(vec![Terms {
                    version: 2,
                    expires_at,
                    ..forge.terms.clone()
                }]),
            )
            .unwrap();
        forge.epoch(1);
        let old = forge.log[0].entry.event.call().unwrap().clone();
        if is_replaced {
            forge
                .submit(
                    &forge.root,
                    Action::PutTerms(vec![Terms {
                        version: 3,
                        allow: Vec::new(),
                        ..forge.terms.clone()
                    }]),
                )
                .unwrap();
        }
        forge.pass_time(Duration::from_secs(7200));
        forge.record(|_, call| *call = old);
        forge.commit_log();
        let findings = forge.verify(&forge.pack()).findings;
        assert_eq!(
            findings
                .iter()
                .filter_map(|finding| Some((finding.seq?, finding.kind)))
                .collect::<Vec<_>>(),
            [(1, expected)]
        );
    }
}

#[test]
fn a_commitment_that_comes_over_an_epoch_late_is_found_once() {
    for (minutes, count) in [(64, 0), (66, 1)] {
        let mut forge = Forge::new();
        (0..2).for_each(|_| forge.record(|_, _| {}));
        forge.pass_time(Duration::from_secs(minutes * 60));
        assert_eq!(details(&forge, FindingKind::LateCommitment).len(), count);
    }
}

#[test]
fn a_session_that_starts_anew_is_found() {
    let mut forge = Forge::new();
    forge.epoch(1);
    forge.pack();
    (forge.generation, forge.log) = (1, Vec::new());
    (0..2).for_each(|_| forge.record(|_, _| {}));
    assert_eq!(details(&forge, FindingKind::SessionBreak).len(), 1);
}

#[test]
fn a_period_does_not_hide_that_a_call_lacks_its_approval() {
    let mut forge = Forge::new();
    let terms = Terms {
        version: 2,
        needs_approval: vec!["read_*".into()],
        ..forge.terms.clone()
    };
    forge
        .submit(&forge.root, Action::PutTerms(vec![terms]))
        .unwrap();
    forge.epoch(1);
    let with_reference =
        |_: &mut Entry, call: &mut ToolCall| call.approval = Some(Digest::ZERO.to_string());
    forge.record(with_reference);
    forge.epoch(1);
    forge.pass_time(HOLD_TIME);
    forge.record(with_reference);
    forge.commit_log();
    let report = forge.verify(&forge.pack_between(Some(forge.time_of(1)), None));
    let found: Vec<_> = report
        .findings
        .iter()
        .filter_map(|finding| Some((finding.seq?, finding.kind)))
        .collect();
    assert_eq!(
        found,
        [
            (1, FindingKind::ApprovalNotShown),
            (2, FindingKind::AllowedWithoutApproval),
            (3, FindingKind::AllowedWithoutApproval)
        ]
    );
}
