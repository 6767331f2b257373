//! For each check of the verifier, a pack that is sound but for that one thing.

use serde_json::{Value, json};
use tenzro_audit::*;
use tenzro_evidence::Verdict;
use tenzro_forge::{
    Forge, START, assert_has,
    items::{item, live_reason},
    tampering::edited,
};
use tenzro_identity::MachineSigner;
use tenzro_primitives::*;
use tenzro_runtime::{
    Action, Terms,
    state::{Prover, StateKey, keys},
};

/// Three lines of two entries each, so the log reads: line, 0, 1, line, 2, 3, line, 4, 5.
fn honest() -> (Forge, Value) {
    let mut forge = Forge::new();
    (0..3).for_each(|_| forge.epoch(2));
    let pack = forge.pack();
    assert_has(forge.judge(&pack), "Verified");
    (forge, pack)
}

fn witness(forge: &Forge, key: impl Into<StateKey>) -> Value {
    json!(forge.store.latest_state().prove(&key.into()).unwrap())
}

#[test]
fn whatever_is_cut_from_the_log_is_reported_as_one_gap() {
    let (forge, pack) = honest();
    for (cut, gap) in [
        (8..9, (5, 5)),
        (6..9, (4, 5)),
        (0..9, (0, 5)),
        (1..2, (0, 0)),
        (0..6, (0, 3)),
        (4..6, (2, 3)),
        (3..6, (2, 3)),
    ] {
        let report = forge.verify(&edited(&pack, "/log", |log| drop(log.drain(cut))));
        let gaps: Vec<_> = report
            .missing
            .iter()
            .map(|missing| (missing.first_seq, missing.last_seq))
            .collect();
        assert_eq!((report.verdict, gaps), (Verdict::Incomplete, vec![gap]));
    }
}

#[test]
fn an_operator_with_the_session_key_cannot_rebuild_the_pack_without_its_last_entry() {
    let (mut forge, pack) = honest();
    forge.log.pop();
    let shorter = forge.next_line_from(4);
    let mut rebuilt = edited(&pack, "/log", |log| drop(log.pop()));
    rebuilt["log"][6]["line"]["line"] = json!(shorter.line);
    assert_has(
        forge.judge(&rebuilt),
        "Failed: commitments: at log[6], the line does not reach",
    );

    // With the session's head in the state proofs made to fit as well.
    let head = rebuilt["state"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .find_map(|witness| witness["value"].get_mut("head"))
        .unwrap();
    (head["size"], head["root"], head["last_time"]) = (
        json!(5),
        json!(shorter.line.root),
        json!(shorter.line.last_time),
    );
    assert_has(forge.judge(&rebuilt), "Failed: state-proofs");

    // Nor does the chain take the shorter session.
    let applied = forge
        .commit(forge.node.did(), |commit| commit.lines.push(shorter))
        .unwrap();
    assert_eq!(applied.refused_lines.len(), 1);
}

#[test]
fn an_entry_that_is_signed_again_after_its_commit_misses_the_root() {
    let (mut forge, _) = honest();
    let last = forge.log.pop().unwrap().entry;
    forge.record(|entry, call| {
        (
            entry.time,
            entry.height,
            call.decided_at,
            call.decided_height,
        ) = (last.time, last.height, last.time, last.height);
        call.tool = "read_other".into();
    });
    assert_has(forge.judge(&forge.pack()), "Failed: session-roots");
    assert_has(
        live_reason(&forge, item(&forge, 5)).unwrap(),
        "does not reach its line's root",
    );
}

#[test]
fn a_committed_entry_that_lies_is_refused_offline_and_live() {
    type Lie = fn(&mut Entry, &mut ToolCall);
    let lies: [(Lie, &str); 7] = [
        (
            |entry, _| entry.identity = IdentityLevel::Attested,
            "its identity is attested",
        ),
        (
            |entry, _| entry.key = KeyNumber(5),
            "certified no session key 5",
        ),
        (
            |entry, _| entry.height = Height(2_000_000),
            "is not certified for height",
        ),
        (
            |entry, _| entry.height = Height(500),
            "a block that came after its commit",
        ),
        (
            |entry, call| (entry.time, call.decided_at) = (START, START),
            "time does not fit its line",
        ),
        (
            |entry, call| call.decided_at = entry.time.plus_millis(1),
            "before its decision",
        ),
        (
            |entry, call| call.decided_height = entry.height.next(),
            "before its decision",
        ),
    ];
    for (lie, expected) in lies {
        let mut forge = Forge::new();
        forge.record(|_, _| {});
        forge.record(lie);
        forge.epoch(1);
        let verdict = forge.judge(&forge.pack());
        assert!(
            verdict.starts_with("Failed") && verdict.contains(expected),
            "{verdict}"
        );
        assert_has(live_reason(&forge, item(&forge, 1)).unwrap(), expected);
        assert_eq!(live_reason(&forge, item(&forge, 0)), None);
    }
}

#[test]
fn a_committed_session_that_does_not_link_or_goes_back_fails() {
    type Lie = fn(&Entry, &mut Entry, &mut ToolCall);
    let lies: [(Lie, &str); 3] = [
        (
            |_, entry, _| entry.previous = Digest::of(b"other"),
            "does not link",
        ),
        (
            |_, entry, call| (entry.height, call.decided_height) = (Height(2), Height(2)),
            "goes back",
        ),
        (
            |first, entry, call| (entry.time, call.decided_at) = (first.time, first.time),
            "goes back",
        ),
    ];
    for (lie, expected) in lies {
        let mut forge = Forge::new();
        (0..2).for_each(|_| forge.record(|_, _| {}));
        let first = forge.log[0].entry.clone();
        forge.record(|entry, call| lie(&first, entry, call));
        forge.epoch(1);
        let verdict = forge.judge(&forge.pack());
        assert!(
            verdict.starts_with("Failed: chain-links") && verdict.contains(expected),
            "{verdict}"
        );
    }
}

#[test]
fn a_line_whose_times_are_not_those_of_its_edges_fails() {
    let widenings: [fn(&mut Line); 2] = [
        |line| line.first_time = line.first_time.minus(std::time::Duration::from_millis(1)),
        |line| line.last_time = line.last_time.plus_millis(1),
    ];
    for widen in widenings {
        let mut forge = Forge::new();
        (0..2).for_each(|_| forge.record(|_, _| {}));
        let mut line = forge.next_line();
        widen(&mut line.line);
        forge
            .commit(forge.node.did(), |commit| commit.lines.push(line))
            .unwrap();
        assert_has(forge.judge(&forge.pack()), "time does not fit its line");
    }
}

#[test]
fn a_signature_by_another_key_or_without_a_required_leg_fails() {
    let mut forge = Forge::with(|genesis| genesis.committee.scheme = Scheme::Hybrid);
    forge.epoch(1);
    let entry = forge.log[0].entry.clone();
    let chain = forge.store.chain();
    for (key, scheme, expected) in [
        (forge.validators[0].clone(), Scheme::Hybrid, "Ed25519"),
        (
            forge.session_key.clone(),
            Scheme::Classical,
            "leg is missing",
        ),
    ] {
        forge.log[0] = entry.clone().sign(&chain, &key, scheme);
        let verdict = forge.judge(&forge.pack());
        assert!(
            verdict.starts_with("Failed: signatures") && verdict.contains(expected),
            "{verdict}"
        );
        assert_has(live_reason(&forge, item(&forge, 0)).unwrap(), expected);
    }
}

#[test]
fn records_out_of_their_place_fail() {
    let (forge, pack) = honest();
    type Move = fn(&mut Vec<Value>);
    let moves: [(Move, &str); 6] = [
        (
            |log| log.swap(1, 2),
            "chain-links: at log[2], entry 0: it is repeated or out of order",
        ),
        (|log| log.swap(0, 1), "no line comes before it"),
        (|log| log.swap(2, 3), "does not belong to its line"),
        (
            |log| log.rotate_left(3),
            "the line is repeated or out of order",
        ),
        (
            |log| log.push(json!({"withheld": Digest::ZERO})),
            "a withheld entry belongs to no line",
        ),
        (
            |log| log[8] = json!({"withheld": Digest::ZERO}),
            "session-roots",
        ),
    ];
    for (edit, expected) in moves {
        let verdict = forge.judge(&edited(&pack, "/log", edit));
        assert!(
            verdict.starts_with("Failed") && verdict.contains(expected),
            "{verdict}"
        );
    }
}

#[test]
fn a_true_proof_about_something_else_stands_in_for_nothing() {
    let (mut forge, _) = honest();
    let own = forge.terms.clone();
    let own_log = forge.log.clone();
    forge.switch_to_new_agent("b");
    forge.epoch(1);
    let others_pack = forge.pack();
    let others_session = forge.session();
    (forge.terms, forge.log) = (own, own_log);
    let pack = forge.pack();

    let absence = witness(
        &forge,
        keys::Head {
            session: Session {
                generation: 9,
                ..others_session
            }
            .id(),
        },
    );
    let head = pack["state"]
        .as_array()
        .unwrap()
        .iter()
        .position(|witness| witness["key"].get("head").is_some())
        .unwrap();
    assert_has(
        forge.judge(&edited(&pack, "/state", |state| {
            state[head] = absence.clone()
        })),
        "Failed: subject: there is no proof",
    );
    let relabelled =
        json!({"key": pack["state"][head]["key"], "value": null, "proof": absence["proof"]});
    assert_has(
        forge.judge(&edited(&pack, "/state", |state| state[head] = relabelled)),
        "Failed: state-proofs",
    );
    assert_has(
        forge.judge(&edited(&pack, "/state", |state| state.push(absence))),
        "nothing to do with the agent",
    );
    let others_log = others_pack["log"].as_array().unwrap().clone();
    assert_has(
        forge.judge(&edited(&pack, "/log", |log| log.extend(others_log))),
        "session is not the agent's",
    );

    let mut of_nobody = edited(&pack, "/log", Vec::clear);
    let agent = Did::new(DidKind::Agent, Digest::ZERO);
    (of_nobody["scope"]["agent_did"], of_nobody["state"]) = (
        json!(agent),
        json!([witness(&forge, keys::Lists { subject: agent })]),
    );
    assert_has(
        forge.judge(&of_nobody),
        "Failed: subject: the chain has no record",
    );
}

#[test]
fn a_session_on_another_node_is_missed_by_name() {
    let (forge, _) = honest();
    let other = forge.other_node.did();
    forge
        .submit(
            &forge.root,
            Action::PutTerms(vec![Terms {
                version: 2,
                nodes: vec![other],
                ..forge.terms.clone()
            }]),
        )
        .unwrap();
    let session = Session {
        node: other,
        ..forge.session()
    };
    let time = forge.clock.now();
    let line = Line {
        session,
        first: 0,
        count: 3,
        root: Digest::ZERO,
        first_time: time,
        last_time: time,
    };
    forge
        .commit(other, |commit| {
            commit.lines.push(CommitLine {
                line,
                consistency: Vec::new(),
            })
        })
        .unwrap();
    let report = forge.verify(&forge.pack());
    assert_eq!(
        (
            report.verdict,
            report.missing[0].node,
            report.missing[0].last_seq
        ),
        (Verdict::Incomplete, other, 2)
    );
}

#[test]
fn a_certificate_needs_more_than_two_thirds_of_distinct_members() {
    let (forge, pack) = honest();
    type Edit = fn(&mut Vec<Value>);
    let edits: [(Edit, &str); 5] = [
        (|signers| signers.truncate(3), "Verified"),
        (|signers| signers.truncate(2), "has 2 of 4 votes"),
        (
            |signers| *signers = vec![signers[0].clone(), signers[1].clone(), signers[1].clone()],
            "signer 1 is repeated",
        ),
        (|signers| signers[3]["member"] = json!(4), "has no member 4"),
        (
            |signers| signers[3]["signature"] = signers[2]["signature"].clone(),
            "signer 3: the Ed25519 signature",
        ),
    ];
    for (edit, expected) in edits {
        assert_has(
            forge.judge(&edited(&pack, "/chain/certificate/signers", edit)),
            expected,
        );
    }
}

#[test]
fn a_pack_of_another_chain_fails_also_under_this_chains_anchor() {
    let (forge, pack) = honest();
    let (_, mut foreign) = honest();
    assert_has(forge.judge(&foreign), "Failed: anchor");
    foreign["anchor"] = pack["anchor"].clone();
    assert_has(
        forge.judge(&foreign),
        "Failed: certificate: the first committee is not the anchor's",
    );
}
