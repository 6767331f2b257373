//! Entries of format 2: what a pack hides, what a disclosure shows, and the proof of one entry.

use serde_json::{Value, json};
use tenzro_audit::*;
use tenzro_evidence::{DisclosedCall, Disclosure, SingleProof, Verdict};
use tenzro_forge::{
    Forge, assert_has,
    items::item,
    tampering::{changes, edited},
};
use tenzro_primitives::*;
use tenzro_runtime::check::Item;

/// One line of five entries, so the log reads: line, 0, 1, 2, 3, 4. The first is of format 1.
fn upgraded() -> Forge {
    let mut forge = Forge::new();
    forge.record(|_, _| {});
    (0..4).for_each(|_| forge.record_hidden(None, |_, _| {}));
    forge.commit_log();
    forge
}

fn pack_of_one(forge: &Forge, seq: usize) -> Value {
    forge.pack_between(Some(forge.time_of(seq)), Some(forge.time_of(seq)))
}

fn disclosure(signed: &SignedEntry) -> Value {
    let mut call = DisclosedCall::of(signed);
    call.parts.get_mut(&Part::Arguments).unwrap().text = Some("{}".into());
    json!(Disclosure::new(vec![call]))
}

fn verdict_with(forge: &Forge, pack: &Value, disclosure: &Value) -> Verdict {
    forge
        .ask(pack, &json!({"disclosures": [disclosure]}), None)
        .verdict
}

fn single_proof(forge: &Forge, seq: u64) -> Value {
    forge.pack();
    let audit = item(forge, seq);
    let proof = forge
        .reply(&[Item::Audit(Box::new(audit.clone()))])
        .proof
        .unwrap();
    json!(SingleProof::new(
        proof.chain,
        proof.state,
        audit,
        Vec::new()
    ))
}

#[test]
fn one_pack_spans_both_formats_and_shows_no_digest_of_the_second() {
    let forge = upgraded();
    let pack = forge.pack();
    assert_eq!(forge.verify(&pack).entries, 5);
    assert_eq!(
        pack.to_string()
            .matches(&Digest::of(b"{}").to_string())
            .count(),
        2
    );
}

#[test]
fn no_member_of_a_hidden_an_opened_or_an_outlined_entry_goes_unchecked() {
    let forge = upgraded();
    let mut pack = forge.pack_between(Some(forge.time_of(2)), Some(forge.time_of(3)));
    pack["log"][4]["entry"] = json!(forge.log[3]);
    assert_has(forge.judge(&pack), "Verified");
    for place in 2..=5 {
        for changed in changes(&pack["log"][place]) {
            let pack = edited(&pack, "/log", |log| log[place] = changed.clone());
            assert_ne!(forge.verify(&pack).verdict, Verdict::Verified, "{changed}");
        }
    }
}

#[test]
fn the_neighbours_of_a_period_appear_only_as_outlines() {
    let forge = upgraded();
    let pack = pack_of_one(&forge, 2);
    let report = forge.verify(&pack);
    assert_eq!(
        (
            report.verdict,
            report.entries,
            report.earlier_entries,
            report.later_entries
        ),
        (Verdict::Verified, 1, 2, 2)
    );
    let kinds = pack["log"]
        .as_array()
        .unwrap()
        .iter()
        .map(|record| record.as_object().unwrap().keys().next().unwrap().as_str());
    assert!(kinds.eq(["line", "entry", "outline", "entry", "outline", "outline"]));
}

#[test]
fn an_entry_of_the_period_cannot_be_hidden_as_an_outline() {
    let forge = upgraded();
    let outline = json!({"outline": forge.log[2].entry.outline()});
    let pack = edited(&forge.pack(), "/log", |log| log[3] = outline);
    assert_has(
        forge.judge(&pack),
        "Failed: commitments: at log[3], entry 2: it is in the period",
    );
}

#[test]
fn an_outline_whose_time_goes_back_is_refused() {
    let mut forge = Forge::new();
    (0..3).for_each(|_| forge.record_hidden(None, |_, _| {}));
    let early = forge.time_of(1);
    forge.record_hidden(None, |entry, call| {
        (entry.time, call.decided_at) = (early, early)
    });
    forge.record_hidden(None, |_, _| {});
    forge.commit_log();
    assert_has(
        forge.judge(&pack_of_one(&forge, 4)),
        "its time or height goes back",
    );
}

#[test]
fn a_disclosure_holds_only_unchanged_and_for_its_own_entry() {
    let forge = upgraded();
    let pack = forge.pack();
    for seq in [0, 2] {
        let honest = disclosure(&forge.log[seq]);
        assert_eq!(verdict_with(&forge, &pack, &honest), Verdict::Verified);
        let parts = &honest["calls"][0]["parts"];
        for (place, value) in [
            ("/seq", json!(3)),
            ("/hash", json!(forge.log[3].hash)),
            ("/session", json!(Digest::ZERO)),
            ("/parts", json!({})),
            ("/parts", json!({"notice": parts["arguments"]})),
            (
                "/parts/arguments",
                json!([
                    parts["arguments"]["salt"],
                    parts["arguments"]["digest"],
                    null
                ]),
            ),
            ("/parts/arguments/text", json!("{} ")),
            ("/parts/arguments/salt", json!(Salt([9; 16]))),
            ("/parts/result/digest", json!(Digest::ZERO)),
            (
                "/parts/result",
                json!({"salt": null, "digest": forge.log[2].entry.field(Part::Result), "text": null}),
            ),
        ] {
            let mut changed = honest.clone();
            *changed["calls"][0].pointer_mut(place).unwrap() = value;
            assert_eq!(
                verdict_with(&forge, &pack, &changed),
                Verdict::Failed,
                "{seq} {place}"
            );
        }
    }
    let of_another = disclosure(&forge.log[3]);
    assert_eq!(
        verdict_with(&forge, &pack_of_one(&forge, 2), &of_another),
        Verdict::Failed
    );
    let unproven = edited(&pack, "/log", |log| drop(log.remove(2)));
    assert_eq!(
        verdict_with(&forge, &unproven, &of_another),
        Verdict::Failed
    );
    let twice = edited(&of_another, "/calls", |calls| calls.push(calls[0].clone()));
    assert_eq!(verdict_with(&forge, &pack, &twice), Verdict::Failed);
}

#[test]
fn the_proof_of_one_entry_verifies_and_answers_no_wider_question() {
    let forge = upgraded();
    let proof = single_proof(&forge, 2);
    let verdict = |asked: Value| forge.ask(&proof, &asked, None).verdict;
    assert_eq!(
        verdict(json!({"agent": forge.terms.agent_did()})),
        Verdict::Verified
    );
    assert_eq!(
        verdict(json!({"disclosures": [disclosure(&forge.log[2])]})),
        Verdict::Verified
    );
    assert_eq!(
        verdict(json!({"disclosures": [disclosure(&forge.log[3])]})),
        Verdict::Failed
    );
    assert_eq!(
        verdict(json!({"agent": forge.terms.root_did})),
        Verdict::Failed
    );
    assert_eq!(verdict(json!({"require_hybrid": true})), Verdict::Failed);
    assert_eq!(
        verdict(json!({"root": forge.terms.root_did})),
        Verdict::Incomplete
    );
    assert_eq!(
        verdict(json!({"from": forge.time_of(2)})),
        Verdict::Incomplete
    );
}

#[test]
fn no_member_of_the_proof_of_one_entry_goes_unchecked() {
    let forge = upgraded();
    let proof = single_proof(&forge, 2);
    for member in ["audit", "state"] {
        for changed in changes(&proof[member]) {
            let mut proof = proof.clone();
            proof[member] = changed;
            assert_eq!(
                forge.verify(&proof).verdict,
                Verdict::Failed,
                "{}",
                proof[member]
            );
        }
    }
    let spare = edited(&proof, "/state", |state| {
        state.push(forge.pack()["state"][0].clone())
    });
    assert_eq!(forge.verify(&spare).verdict, Verdict::Failed);
}
