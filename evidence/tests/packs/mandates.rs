//! What a pack shows of who allowed a call: the policy's text, and a root that has replaced its key.

use serde_json::json;
use tenzro_audit::{Approval, Event, Grant, Outcome, Ruling};
use tenzro_evidence::{FindingKind, Verdict};
use tenzro_forge::{Forge, assert_has, tampering::edited};
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::Digest;
use tenzro_runtime::{Action, Terms};

const POLICY: &str = "permit (principal, action, resource);";

#[test]
fn a_policys_text_holds_only_once_after_the_entries_and_if_a_call_names_it() {
    let mut forge = Forge::new();
    forge.record(|_, call| call.policy = Some(Digest::of(POLICY.as_bytes())));
    forge.commit_log();
    let record = json!({"policy": POLICY});
    let pack = edited(&forge.pack(), "/log", |log| log.push(record.clone()));
    assert_has(forge.judge(&pack), "Verified");
    for wrong in [
        edited(&pack, "/log", |log| log.push(record.clone())),
        edited(&pack, "/log", |log| log.swap(1, 2)),
        edited(&pack, "/log", |log| {
            log[2] = json!({"policy": format!("{POLICY} ")})
        }),
    ] {
        assert_has(forge.judge(&wrong), "Failed");
    }
}

fn needing_approval() -> Forge {
    let forge = Forge::new();
    let terms = Terms {
        version: 2,
        needs_approval: vec!["read_*".into()],
        ..forge.terms.clone()
    };
    forge
        .submit(&forge.root, Action::PutTerms(vec![terms]))
        .unwrap();
    forge
}

fn record_granted_call(forge: &mut Forge, approver: &SoftwareKey) {
    forge.record(|_, call| {
        (call.outcome, call.completion, call.result_digest) = (Outcome::HELD, None, None)
    });
    let held = forge.log.last().unwrap().hash;
    let ruling = Ruling {
        held,
        approver: approver.did(),
        granted: true,
        expires_at: forge.time_of(forge.log.len() - 1).plus_millis(60_000),
    };
    let signature = approver
        .sign_as_root(&forge.store.chain().statement(&ruling))
        .unwrap();
    forge.record_event(Event::Approval(Box::new(Approval { ruling, signature })));
    forge.record_event(Event::Grant(Grant { held }));
    forge.record(|_, call| call.approval = Some(held.to_string()));
}

#[test]
fn an_approval_counts_only_by_the_key_that_the_root_had_at_the_time() {
    let mut forge = needing_approval();
    let [second, third] = ["second", "third"].map(|name| forge.next_root_key(name));
    forge
        .submit(&forge.root, Action::RotateKey(second.key()))
        .unwrap();
    record_granted_call(&mut forge, &second);
    record_granted_call(&mut forge, &third);
    forge
        .submit(&second, Action::RotateKey(third.key()))
        .unwrap();
    // An approval holds in the block that replaces its key too.
    forge.make_block(&[]);
    record_granted_call(&mut forge, &second);
    record_granted_call(&mut forge, &third);
    let first = std::mem::replace(&mut forge.root, third);
    record_granted_call(&mut forge, &first);
    forge.commit_log();

    let report = forge.verify(&forge.pack());
    let findings: Vec<_> = report
        .findings
        .iter()
        .map(|finding| (finding.seq.unwrap(), finding.kind))
        .collect();
    assert_eq!(report.verdict, Verdict::Verified);
    assert_eq!(
        findings,
        [7, 11, 19].map(|seq| (seq, FindingKind::AllowedWithoutApproval))
    );
}

#[test]
fn naming_an_old_block_brings_no_replaced_key_back() {
    for (seconds, findings) in [(30, 0), (61, 1)] {
        let mut forge = needing_approval();
        let before = forge.store.tip().height;
        let next = forge.next_root_key("next");
        forge
            .submit(&forge.root, Action::RotateKey(next.key()))
            .unwrap();
        forge.pass_time(std::time::Duration::from_secs(seconds));
        let stolen = std::mem::replace(&mut forge.root, next);
        record_granted_call(&mut forge, &stolen);
        // It is the height of the replacement itself that the entries name, where the old key still counts.
        assert_eq!(forge.log[0].entry.height, before.plus(1));
        forge.commit_log();
        assert_eq!(forge.verify(&forge.pack()).findings.len(), findings);
    }
}
