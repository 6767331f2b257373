//! Session keys: rotation, retirement, compromise, and the switch to hybrid records.

use std::{fs, io::Cursor, time::Duration};

use futures::future::join_all;
use serde_json::{Value, json};
use tenzro_audit::KeyNumber;
use tenzro_evidence::{FindingKind, Request, Verdict};
use tenzro_forge::{
    Forge,
    items::{item, live_reason},
};
use tenzro_identity::MachineSigner;
use tenzro_primitives::{Height, IdentityLevel, Scheme, SignatureError};
use tenzro_runtime::{Action, Change, TransactionError, state::keys};

use crate::harness::*;

const DAY: Duration = Duration::from_secs(24 * 3600 + 1);

fn end_key(
    forge: &Forge,
    number: u32,
    compromised_since: Option<Height>,
) -> Result<Height, TransactionError> {
    forge
        .submit(
            &forge.node,
            Action::EndKey {
                number: KeyNumber(number),
                compromised_since,
            },
        )
        .map(|applied| applied.height)
}

fn findings(forge: &Forge) -> Vec<(u64, FindingKind)> {
    let report = forge.verify(&forge.pack());
    assert_eq!(report.verdict, Verdict::Verified);
    report
        .findings
        .iter()
        .filter_map(|finding| Some((finding.seq?, finding.kind)))
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_rotate_and_records_turn_hybrid_under_load_without_losing_a_call() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    fs::rename(node.export(&agent), node.path("before.json")).unwrap();
    let (stop, stopping) = tokio::sync::watch::channel(false);
    let callers = (0..4).map(|_| {
        let mcp = node.mcp(&agent);
        let stopping = stopping.clone();
        tokio::spawn(async move {
            let mut answered = 0;
            while !*stopping.borrow() && answered < 1000 {
                assert!(entry_of(&mcp.call("echo", json!({})).await)["seq"].is_u64());
                answered += 1;
            }
            answered
        })
    });
    let callers: Vec<_> = callers.collect();
    for command in [
        "identity rotate-key",
        "governance propose require-hybrid",
        "identity rotate-key",
    ] {
        node.json(command);
        node.mcp(&agent).call("echo", json!({})).await;
    }
    stop.send_replace(true);
    let answered: u64 = join_all(callers)
        .await
        .into_iter()
        .map(Result::unwrap)
        .sum();

    let report = node.verified(&agent);
    assert_eq!(
        (&report["tool_calls"], &report["findings"]),
        (&json!(answered + 4), &json!([]))
    );
    let mut kinds: Vec<Value> = node
        .entries(&agent)
        .await
        .iter()
        .map(|entry| json!([entry["key"], entry["signature"]["ml_dsa_65"].is_string()]))
        .collect();
    kinds.dedup();
    assert_eq!(
        json!(kinds),
        json!([[0, false], [1, false], [1, true], [2, true]])
    );
    assert_eq!(
        (
            node.verify(&node.path("before.json"), &[]).0,
            node.verify(&node.path("pack.json"), &["--require-hybrid"])
                .0
        ),
        (0, 1)
    );
    let secrets = fs::read_dir(node.path("data/keys")).unwrap().filter(|key| {
        key.as_ref()
            .unwrap()
            .file_name()
            .to_str()
            .unwrap()
            .starts_with("session")
    });
    assert_eq!(secrets.count(), 1);
}

#[tokio::test]
async fn keys_rotate_on_their_schedule() {
    let mut node = Node::init("--epoch 100ms");
    node.configure("rotate_keys_every = '1s'");
    node.start();
    let agent = node.agent("a", "*");
    let params = json!({"name": "echo", "_meta": {"tenzro/receipt": true}});
    until("the third key signs", async || node.mcp(&agent).result("tools/call", params.clone()).await["_meta"]["tenzro/receipt"]["key"] == 2).await;
    node.verified(&agent);
}

#[tokio::test]
async fn revoking_the_key_in_use_replaces_it_and_the_report_names_what_it_touched() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    node.export(&agent);
    let since = node.height().await + 1;
    for _ in 0..2 {
        node.mcp(&agent).call("echo", json!({})).await;
    }
    node.json(&format!(
        "identity revoke-key 0 --compromised-since {since}"
    ));
    node.mcp(&agent).call("echo", json!({})).await;
    let (code, report) = node.verify(&node.export(&agent), &[]);
    let ranges: Vec<Value> = report["disowned"]
        .as_array()
        .unwrap()
        .iter()
        .map(|range| json!([range["key"], range["first_seq"], range["last_seq"]]))
        .collect();
    assert_eq!((code, json!(ranges)), (1, json!([[0, 2, 3]])));
    assert_eq!(
        node.json("identity show")["session_keys"][0]["compromise"]["since"],
        since
    );
}

#[test]
fn a_retired_key_keeps_its_entries_and_signs_no_later_one() {
    let mut forge = Forge::new();
    forge.record(|_, _| {});
    let mut by_old_key = forge.signed_commit(forge.node.did(), |_| {});
    forge
        .submit(&forge.node, Action::CertifyKey(forge.key_certificate(1)))
        .unwrap();
    end_key(&forge, 0, None).unwrap();
    assert_eq!(
        end_key(&forge, 0, None),
        Err(TransactionError::NoKeyToEnd(KeyNumber(0)))
    );
    by_old_key.body.valid_until = tenzro_primitives::Timestamp::MAX;
    assert!(matches!(
        forge.apply(by_old_key),
        Err(TransactionError::KeyNotInForce { .. })
    ));
    forge.epoch(1);
    assert_eq!(findings(&forge), []);
    forge.record(|entry, _| entry.key = KeyNumber(0));
    forge.record(|_, _| {});
    forge.commit_log();
    assert_has(
        forge.judge(&forge.pack()),
        "session key 0 is not certified for height",
    );
}

#[test]
fn a_compromise_goes_by_the_commit_whatever_height_the_entry_names() {
    for by_governance in [false, true] {
        let mut forge = Forge::new();
        forge.epoch(1);
        let old = forge.log[0].entry.height;
        let since = forge.store.tip().height.next();
        forge.record(|entry, call| (entry.height, call.decided_height) = (old, old));
        forge.commit_log();
        if by_governance {
            forge.decide(Change::RetireNode {
                node: forge.node.did(),
                compromised_since: Some(since),
            });
        } else {
            assert_eq!(
                end_key(&forge, 0, Some(Height(900))),
                Err(TransactionError::FutureCompromise)
            );
            end_key(&forge, 0, Some(since)).unwrap();
            assert!(
                end_key(&forge, 0, Some(since.next())).is_err(),
                "a compromise cannot be narrowed"
            );
        }
        let report = forge.verify(&forge.pack());
        assert_eq!(
            (
                report.verdict,
                report.disowned.len(),
                report.disowned[0].first_seq
            ),
            (Verdict::Failed, 1, 1)
        );
        let mut part = forge.pack();
        part["log"].as_array_mut().unwrap().remove(1);
        assert_has(forge.verify(&part).summary, "and maybe more");
        assert_eq!(live_reason(&forge, item(&forge, 0)), None);
        assert_has(
            live_reason(&forge, item(&forge, 1)).unwrap(),
            "declared compromised",
        );
        assert!(forge.commit(forge.node.did(), |_| {}).is_err());
    }
}

#[test]
fn a_retired_node_commits_nothing_and_holds_back_no_pack() {
    let mut forge = Forge::new();
    forge.epoch(1);
    forge.submit(&forge.node, Action::RetireNode).unwrap();
    assert_eq!(
        forge.submit(&forge.node, Action::RetireNode),
        Err(TransactionError::Retired)
    );
    assert_eq!(
        forge.commit(forge.node.did(), |_| {}),
        Err(TransactionError::Retired)
    );
    assert_eq!(
        forge.submit(&forge.node, Action::CertifyKey(forge.key_certificate(1))),
        Err(TransactionError::Retired)
    );
    assert_eq!(
        end_key(&forge, 0, Some(Height(1))),
        Err(TransactionError::Retired)
    );
    assert_has(
        forge.verify(&forge.pack()).summary,
        &format!("through {}", forge.store.tip().time),
    );

    let forge = Forge::new();
    forge.decide(Change::RetireNode {
        node: forge.node.did(),
        compromised_since: None,
    });
    assert_has(
        forge.verify(&forge.pack()).summary,
        &format!("recorded after {} may be lost", tenzro_forge::START),
    );
}

#[test]
fn after_the_switch_an_entry_or_a_commit_with_one_leg_does_not_hold() {
    let mut forge = Forge::new();
    forge.record(|_, _| {});
    let classical_commit = forge.signed_commit(forge.node.did(), |_| {});
    forge.decide(Change::RequireHybrid {});
    assert_eq!(
        forge.apply(classical_commit),
        Err(TransactionError::Signature(SignatureError::MissingLeg))
    );
    forge.epoch(1);
    assert_eq!(
        (
            findings(&forge),
            live_reason(&forge, item(&forge, 0)),
            live_reason(&forge, item(&forge, 1))
        ),
        (vec![], None, None)
    );

    let mut stripped_vote = forge.pack();
    stripped_vote["chain"]["certificate"]["signers"][0]["signature"]
        .as_object_mut()
        .unwrap()
        .remove("ml_dsa_65");
    assert_has(forge.judge(&stripped_vote), "Failed: certificate");
    forge.log[1] = forge.log[1].entry.clone().sign(
        &forge.store.chain(),
        &forge.session_key,
        Scheme::Classical,
    );
    assert_has(forge.judge(&forge.pack()), "the ML-DSA-65 leg is missing");
    assert_has(
        live_reason(&forge, item(&forge, 1)).unwrap(),
        "the ML-DSA-65 leg is missing",
    );
}

#[test]
fn an_entry_that_claims_the_old_rules_long_after_they_ended_is_a_finding_and_releases_no_payment() {
    for (change, finding) in [
        (Change::RequireHybrid {}, FindingKind::LateClassicalEntry),
        (
            Change::RecordingLevels(vec![IdentityLevel::Attested]),
            FindingKind::BarredIdentity,
        ),
    ] {
        let mut forge = Forge::new();
        let old = forge.store.tip().height;
        forge.decide(change);
        for _ in 0..2 {
            forge.record(|entry, call| (entry.height, call.decided_height) = (old, old));
            forge.commit_log();
            forge.pass_time(DAY);
        }
        assert_eq!(findings(&forge), [(1, finding)]);
        assert_eq!(
            [0, 1].map(|seq| live_reason(&forge, item(&forge, seq)).is_some()),
            [false, true]
        );
    }
}

#[test]
fn a_barred_identity_gets_no_key_and_its_new_entries_are_findings() {
    let mut forge = Forge::new();
    forge.decide(Change::RecordingLevels(vec![IdentityLevel::Attested]));
    assert_eq!(
        forge.submit(&forge.node, Action::CertifyKey(forge.key_certificate(1))),
        Err(TransactionError::Barred(IdentityLevel::Software))
    );
    forge.epoch(1);
    assert_eq!(findings(&forge), [(0, FindingKind::BarredIdentity)]);
    assert_eq!(
        forge
            .get(keys::Eras {})
            .at(forge.store.tip().height)
            .decision,
        Some(0)
    );
}

#[test]
fn an_auditor_can_insist_on_both_legs_of_the_certificate_and_of_every_entry() {
    let insist = |forge: &Forge| {
        let mut request = Request::new(forge.store.anchor());
        request.require_hybrid = true;
        tenzro_evidence::verify(Cursor::new(forge.pack().to_string()), &request)
            .unwrap()
            .to_string()
    };
    let mut switched_late = Forge::new();
    let mut switched_early = Forge::new();
    assert_has(
        insist(&switched_late),
        "FAIL  hybrid         there is no ML-DSA-65 leg on the block's certificate",
    );
    switched_late.epoch(2);
    for forge in [&mut switched_late, &mut switched_early] {
        forge.decide(Change::RequireHybrid {});
        forge.epoch(1);
    }
    assert_has(
        insist(&switched_late),
        "there is no ML-DSA-65 leg on 2 entries",
    );
    let report = insist(&switched_early);
    assert!(
        report.contains("\nVERIFIED") && report.contains("1 handed over with Ed25519 alone"),
        "{report}"
    );
}
