//! Packs of a period and of a root, from an operator who would rather show less.

use serde_json::{Value, json};
use tenzro_evidence::{Period, Scope, Target, Verdict};
use tenzro_forge::{Forge, assert_has, tampering::edited};
use tenzro_identity::MachineSigner;
use tenzro_primitives::{Clock, Timestamp};
use tenzro_runtime::{
    Action, Change, Terms,
    state::{Key, SessionHead, keys},
};

/// Five lines of two entries. From entry 3 through entry 6, the log reads: edge, line, 2, 3, line, 4, 5, line, 6, 7, edge.
fn honest() -> (Forge, Value) {
    let mut forge = Forge::new();
    (0..5).for_each(|_| forge.epoch(2));
    let pack = forge.pack_between(Some(forge.time_of(3)), Some(forge.time_of(6)));
    (forge, pack)
}

fn gaps(forge: &Forge, pack: &Value) -> (Verdict, Vec<(u64, u64)>) {
    let report = forge.verify(pack);
    (
        report.verdict,
        report
            .missing
            .iter()
            .map(|missing| (missing.first_seq, missing.last_seq))
            .collect(),
    )
}

fn as_edge(record: &Value) -> Value {
    let mut line = record["line"].as_object().unwrap().clone();
    line.retain(|member, _| member != "frontier" && member != "receipt");
    json!({"edge": line})
}

#[test]
fn every_period_verifies_with_exactly_its_entries() {
    let (forge, pack) = honest();
    assert_eq!(pack["log"].as_array().unwrap().len(), 11);
    let near = |seq: usize| {
        [
            forge
                .time_of(seq)
                .minus(std::time::Duration::from_millis(1)),
            forge.time_of(seq),
            forge.time_of(seq).plus_millis(1),
        ]
    };
    let bounds: Vec<Option<Timestamp>> = [0, 3, 4, 9]
        .into_iter()
        .flat_map(near)
        .map(Some)
        .chain([None])
        .collect();
    for (from, to) in bounds
        .iter()
        .flat_map(|from| bounds.iter().map(move |to| (*from, *to)))
        .filter(|(from, to)| to.is_none() || from <= to)
    {
        let report = forge.verify(&forge.pack_between(from, to));
        let period = Period { from, to };
        let inside = forge
            .log
            .iter()
            .filter(|signed| {
                from.is_none_or(|from| from <= signed.entry.time)
                    && to.is_none_or(|to| signed.entry.time <= to)
            })
            .count();
        assert_eq!(
            (report.verdict, report.entries),
            (Verdict::Verified, inside as u64),
            "{period:?}"
        );
    }
}

#[test]
fn a_period_proves_both_of_its_edges() {
    let (forge, pack) = honest();
    for (cut, gap) in [
        (0..1, (0, 1)),
        (10..11, (8, 9)),
        (1..4, (2, 3)),
        (0..4, (0, 3)),
        (7..10, (6, 7)),
        (7..11, (6, 9)),
        (3..4, (3, 3)),
        (1..10, (2, 7)),
        (0..11, (0, 9)),
    ] {
        assert_eq!(
            gaps(&forge, &edited(&pack, "/log", |log| drop(log.drain(cut)))),
            (Verdict::Incomplete, vec![gap])
        );
    }
}

#[test]
fn a_line_of_the_period_cannot_pass_for_an_edge() {
    let (forge, pack) = honest();
    let whole = forge.pack();
    let log = &pack["log"];
    let first_hidden = edited(&pack, "/log", |records| {
        drop(records.splice(0..4, [as_edge(&log[1])]))
    });
    let last_hidden = edited(&pack, "/log", |records| {
        drop(records.splice(7..11, [as_edge(&log[7])]))
    });
    for (forged, cause) in [
        (first_hidden, "a line of the period"),
        (last_hidden, "a line of the period"),
        (
            edited(&pack, "/log", |records| {
                records[0] = whole["log"][0].clone()
            }),
            "outside the period",
        ),
        (
            edited(&pack, "/log", |records| {
                records[10] = whole["log"][12].clone()
            }),
            "outside the period",
        ),
        (
            edited(&pack, "/log", |records| records.push(log[10].clone())),
            "repeated or out of order",
        ),
        (
            edited(&pack, "/log", |records| {
                records.push(whole["log"][13].clone())
            }),
            "no line comes before it",
        ),
    ] {
        assert_has(forge.judge(&forged), cause);
    }
    let late = forge.pack_between(Some(forge.time_of(4)), None);
    let after_all = forge.pack_between(Some(forge.time_of(9).plus_millis(1)), None);
    assert_has(
        forge.judge(&edited(&late, "/log", |records| {
            records.insert(0, log[0].clone())
        })),
        "not needed",
    );
    assert_has(
        forge.judge(&edited(&after_all, "/log", |records| {
            records.push(log[10].clone())
        })),
        "not needed",
    );
}

#[test]
fn a_narrow_pack_cannot_be_labelled_as_a_wider_one() {
    let (forge, pack) = honest();
    for (bound, time) in [
        ("from", json!(null)),
        ("from", json!(forge.time_of(1))),
        ("to", json!(null)),
        ("to", json!(forge.time_of(8))),
        ("to", json!(forge.time_of(0))),
    ] {
        let mut forged = pack.clone();
        forged["scope"][bound] = time;
        assert_eq!(forge.verify(&forged).verdict, Verdict::Failed);
    }
}

#[test]
fn a_period_is_incomplete_until_its_node_has_closed_it_and_then_takes_no_entry() {
    let (mut forge, _) = honest();
    forge.record(|_, _| {});
    let end = forge.time_of(10);
    for (from, to) in [(None, Some(end)), (Some(end), None)] {
        assert_has(
            forge.judge(&forge.pack_between(from, to)),
            "Incomplete: completeness: the period reaches past",
        );
    }
    forge.commit(forge.node.did(), |_| {}).unwrap();
    assert_has(
        forge.judge(&forge.pack_between(None, Some(end))),
        "Verified",
    );
    assert_eq!(
        forge
            .commit(forge.node.did(), |commit| commit
                .lines
                .push(forge.next_line()))
            .unwrap()
            .refused_lines
            .len(),
        1
    );
}

#[test]
fn a_pack_that_covers_less_than_was_asked_for_is_incomplete() {
    let (forge, pack) = honest();
    let agent = forge.terms.agent_did();
    let root = forge.root.did();
    for (asked, verdict) in [
        (
            json!({"agent": agent, "from": forge.time_of(3), "to": forge.time_of(6)}),
            Verdict::Verified,
        ),
        (
            json!({"from": forge.time_of(4), "to": forge.time_of(5)}),
            Verdict::Verified,
        ),
        (
            json!({"from": forge.time_of(2), "to": forge.time_of(6)}),
            Verdict::Incomplete,
        ),
        (
            json!({"from": forge.time_of(3), "to": forge.time_of(7)}),
            Verdict::Incomplete,
        ),
        (json!({"from": forge.time_of(3)}), Verdict::Incomplete),
        (json!({"to": forge.time_of(6)}), Verdict::Incomplete),
        (json!({"agent": root}), Verdict::Failed),
        (json!({"root": root}), Verdict::Incomplete),
        (json!({"require_hybrid": true}), Verdict::Failed),
    ] {
        assert_eq!(forge.ask(&pack, &asked, None).verdict, verdict, "{asked}");
    }
    for bound in ["from", "to"] {
        for (time, verdict) in [
            (forge.time_of(6), Verdict::Verified),
            (forge.clock.now(), Verdict::Incomplete),
        ] {
            assert_eq!(
                forge
                    .ask(&forge.pack(), &json!({bound: time}), None)
                    .verdict,
                verdict,
                "{bound}"
            );
        }
    }

    // An early end is no way round the greatest age, unless the auditor asked for that end.
    let mut request = tenzro_evidence::Request::new(forge.store.anchor());
    request.period.from = Some(forge.time_of(3));
    for (to, oldest, verdict) in [
        (None, forge.time_of(5), Verdict::Verified),
        (None, forge.time_of(9), Verdict::Incomplete),
        (Some(forge.time_of(6)), forge.time_of(9), Verdict::Verified),
        (
            Some(forge.time_of(6)),
            forge.clock.now(),
            Verdict::Incomplete,
        ),
    ] {
        (request.period.to, request.whole_through) = (to, Some(oldest));
        assert_eq!(
            tenzro_evidence::verify(std::io::Cursor::new(pack.to_string()), &request)
                .unwrap()
                .verdict,
            verdict
        );
    }
}

#[test]
fn no_agent_of_a_root_can_be_left_out() {
    let mut forge = Forge::new();
    forge.epoch(2);
    let first = forge.terms.agent_did();
    let scope = Scope {
        target: Target::Root(forge.root.did()),
        period: Period::default(),
    };
    forge.pack();
    forge.switch_to_new_agent("b");
    forge.epoch(1);
    forge
        .submit(
            &forge.root,
            Action::PutTerms(vec![Terms {
                name: "idle".into(),
                ..forge.terms.clone()
            }]),
        )
        .unwrap();
    let pack = forge.pack_of(scope);
    let second = forge.terms.agent_did().to_string();
    let report = forge.ask(
        &pack,
        &json!({"root": forge.root.did(), "agent": first}),
        None,
    );
    assert_eq!((report.verdict, report.entries), (Verdict::Verified, 3));
    assert_has(report.summary, "3 agents");

    assert_eq!(
        gaps(&forge, &edited(&pack, "/log", |log| log.truncate(3))),
        (Verdict::Incomplete, vec![(0, 0)])
    );
    let mut without = edited(&pack, "/state", |state| {
        state.retain(|witness| !witness.to_string().contains(&second))
    });
    assert_has(
        forge.judge(&without),
        "Failed: subject: there is no proof for RootAgent",
    );
    without["state"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .find_map(|witness| witness["value"].get_mut("account"))
        .unwrap()["agents"] = json!(1);
    assert_has(forge.judge(&without), "Failed: state-proofs");
    assert_has(
        forge.judge(&edited(&pack, "/log", |log| log.rotate_left(3))),
        "out of order",
    );
}

#[test]
fn no_decision_that_touches_the_subject_can_be_left_out() {
    let mut forge = Forge::new();
    forge.epoch(1);
    forge.decide(Change::Quarantine {
        agent: forge.terms.agent_did(),
        quarantined: true,
    });
    forge.decide(Change::Set(tenzro_runtime::Setting::EpochMs(5000)));
    forge.decide(Change::RequireHybrid {});
    forge.submit(&forge.node, Action::RetireNode).unwrap();
    forge.decide(Change::RetireNode {
        node: forge.node.did(),
        compromised_since: Some(forge.store.tip().height),
    });
    let pack = forge.pack();
    assert_has(forge.judge(&pack), "Verified");
    let numbers: Vec<_> = pack["state"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|witness| witness["key"]["proposal"]["number"].as_u64())
        .collect();
    assert_eq!(numbers, [0, 2, 3]);
    for number in numbers {
        assert_has(
            forge.judge(&edited(&pack, "/state", |state| {
                state.retain(|witness| witness["key"]["proposal"]["number"] != number)
            })),
            "no proof for Proposal",
        );
    }
}

#[test]
fn a_session_receipt_holds_only_for_its_own_line() {
    let (forge, mut pack) = honest();
    pack["log"][1]["line"]["receipt"] = pack["log"][4]["line"]["receipt"].clone();
    assert_has(
        forge.judge(&pack),
        "Failed: signatures: at log[1], the session receipt",
    );
}

#[test]
fn not_even_the_validators_can_join_lines_that_do_not_fit() {
    let mut forge = Forge::new();
    forge.epoch(2);
    let key = keys::Head {
        session: forge.session().id(),
    };
    let from = forge.clock.now();
    let honest = forge.get(key);
    let last = forge.log.pop().unwrap().entry;
    forge.log.push(forge.sign(tenzro_audit::Entry {
        severity: tenzro_audit::Severity::Warning,
        ..last.clone()
    }));
    for head in [
        SessionHead { size: 1, ..honest },
        SessionHead {
            last_time: from,
            ..honest
        },
        SessionHead {
            root: forge.next_line_from(0).line.root,
            ..honest
        },
    ] {
        forge.overrule([key.entry(head)]);
        if head.size == 2 {
            assert_has(
                forge.judge(&forge.pack()),
                "does not fit its session's head",
            );
        }
    }
    forge.epoch(1);
    assert_has(
        forge.judge(&forge.pack_between(Some(from), None)),
        "does not go on from the one before it",
    );
}
