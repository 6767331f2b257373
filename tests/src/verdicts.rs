//! A verdict, and whatever is made of a pack, says exactly what was shown.

use std::{fs, io::Write};

use serde_json::{Value, json};
use tenzro_audit::{Outcome, RefusalReason};
use tenzro_evidence::{FindingKind, Period, Scope, Target, Verdict};
use tenzro_forge::{Forge, ask_second};
use tenzro_identity::MachineSigner;
use tenzro_primitives::{Did, DidKind, Digest};
use tenzro_runtime::{Action, Change};

use crate::{clients::run_client, harness::*};

/// The exit code of `report`, and the file that it wrote.
fn report(forge: &Forge, pack: &Value, out: &str) -> (Option<i32>, String) {
    let node = Node::new();
    let anchor = forge.store.anchor();
    fs::write(node.path("pack.json"), pack.to_string()).unwrap();
    let flags = format!(
        "--chain-id {} --genesis-hash {} --genesis-committee-root {}",
        anchor.chain_id, anchor.genesis_hash, anchor.genesis_committee_root
    );
    let output = node.run(&format!(
        "agent audit evidence report --file pack.json --out {out} {flags}"
    ));
    (
        output.status.code(),
        fs::read_to_string(node.path(out)).unwrap(),
    )
}

#[test]
fn only_a_pack_with_nothing_outside_it_is_the_whole_record() {
    let mut forge = Forge::new();
    (0..3).for_each(|_| forge.epoch(3));
    for (from, to, outside) in [
        (None, None, (0, 0)),
        (None, Some(1), (0, 7)),
        (Some(4), Some(4), (4, 4)),
        (Some(6), None, (6, 0)),
    ] {
        let report = forge.verify(&forge.pack_between(
            from.map(|seq| forge.time_of(seq)),
            to.map(|seq| forge.time_of(seq)),
        ));
        assert_eq!(
            (
                report.verdict,
                (report.earlier_entries, report.later_entries)
            ),
            (Verdict::Verified, outside)
        );
        assert_eq!(
            report.summary.contains("the whole record"),
            outside == (0, 0)
        );
        assert_eq!(
            report
                .summary
                .contains(&format!("{} later entries", outside.1)),
            outside.1 > 0
        );
    }
    let after_all = forge.verify(&forge.pack_between(Some(forge.time_of(8).plus_millis(1)), None));
    assert_eq!((after_all.entries, after_all.earlier_entries), (0, 9));
}

#[test]
fn a_roots_own_pack_is_called_its_admin_log() {
    let forge = Forge::new();
    let pack = forge.pack_of(Scope::of_agent(forge.root.did()));
    assert_has(forge.verify(&pack).summary, "An admin log has no calls");
    assert_eq!(
        forge
            .ask(&pack, &json!({"root": forge.root.did()}), None)
            .verdict,
        Verdict::Failed
    );
}

#[test]
fn a_node_that_cannot_record_or_was_retired_by_force_is_a_finding() {
    let mut forge = Forge::new();
    forge.epoch(1);
    forge.terms.version = 2;
    forge
        .terms
        .nodes
        .push(Did::new(DidKind::Machine, Digest::ZERO));
    forge
        .submit(&forge.root, Action::PutTerms(vec![forge.terms.clone()]))
        .unwrap();
    forge.decide(Change::RetireNode {
        node: forge.node.did(),
        compromised_since: None,
    });
    let kinds: Vec<_> = forge
        .verify(&forge.pack())
        .findings
        .iter()
        .map(|finding| finding.kind)
        .collect();
    assert_eq!(
        kinds,
        [FindingKind::ForcedRetirement, FindingKind::NodeCannotRecord]
    );
}

#[test]
fn the_page_gives_each_agent_its_true_total_and_a_fair_share_of_a_cut_list() {
    let mut forge = Forge::new();
    for (name, refusals) in [("first", 180), ("second", 449), ("third", 5)] {
        forge.switch_to_new_agent(name);
        for _ in 0..refusals {
            forge.record(|_, call| {
                call.outcome = Outcome::Refused {
                    reason: RefusalReason::Terms,
                    rule: "allow".into(),
                };
                (call.completion, call.result_digest) = (None, None);
            });
        }
        forge.commit_log();
        crate::harness::store_log(&forge.store, &forge.log);
    }
    let pack = forge.pack_of(Scope {
        target: Target::Root(forge.root.did()),
        period: Period::default(),
    });
    let (_, page) = report(&forge, &pack, "report.html");
    let number = |count: u32| format!("<td class=\"number\">{count}</td>");
    for (name, total, listed) in [
        ("first", 180, 97..=98),
        ("second", 449, 97..=98),
        ("third", 5, 5..=5),
    ] {
        assert_has(
            &page,
            &format!(
                "<td>“{name}”</td>{}",
                [total, 0, 0, total].map(number).concat()
            ),
        );
        assert!(
            listed.contains(
                &page
                    .matches(&format!("<td>“{name}”</td><td>files/read_file was refused"))
                    .count()
            )
        );
    }
    assert!(page.find("it has 200 of 634").unwrap() < page.find("was refused").unwrap());
}

#[test]
fn nothing_that_is_made_of_a_pack_with_a_hole_looks_whole() {
    let mut forge = Forge::new();
    forge.epoch(2);
    let mut pack = forge.pack();
    assert_has(
        report(&forge, &pack, "report.html").1,
        "found nothing amiss",
    );
    assert!(
        report(&forge, &pack, "rows.csv")
            .1
            .lines()
            .skip(1)
            .all(|row| row.ends_with(",VERIFIED"))
    );
    pack["log"] = json!([]);
    let (code, page) = report(&forge, &pack, "report.html");
    assert!(
        code == Some(3) && !page.contains("nothing amiss") && !page.contains("records show none")
    );
    for out in ["rows.csv", "rows.jsonl"] {
        let (code, rows) = report(&forge, &pack, out);
        assert_eq!(code, Some(3));
        assert_has(&rows, "incomplete");
        assert_has(&rows, "entries 0 to 1 of session");
    }
}

#[tokio::test]
async fn a_request_matches_only_an_entry_of_its_own_method_and_tool() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    node.export(&agent);
    for (method, params, code) in [
        ("tools/call", json!({"name": "echo"}), 0),
        (
            "tools/call",
            json!({"name": "mock__echo", "arguments": {}}),
            0,
        ),
        ("tools/call", json!({"name": "other__echo"}), 1),
        (
            "tools/call",
            json!({"name": "wire_money", "arguments": {}}),
            1,
        ),
        ("prompts/get", json!({"name": "echo"}), 1),
        ("resources/read", json!({"uri": "file:///etc/passwd"}), 1),
        ("ping", json!({}), 1),
    ] {
        fs::write(
            node.path("request.json"),
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string(),
        )
        .unwrap();
        let output = node.run(&format!(
            "agent audit evidence match --file pack.json --arguments request.json {}",
            node.anchor_flags()
        ));
        assert_eq!(output.status.code(), Some(code), "{method} {params}");
    }
    node.json(&format!("agent revoke {}", agent.did));
    assert_eq!(
        node.json("agent audit evidence check --file pack.json")["no_longer_in_force"][0]["facts"]
            ["status"],
        "revoked"
    );
}

#[tokio::test]
async fn a_receipt_whose_words_were_changed_is_mismatched() {
    let node = Node::dev();
    let agent = node.agent("a", "environment --allow exit --needs-approval environment");
    let bridge = node.bridge(&agent, &["--keep", node.path("kept").to_str().unwrap()]);
    let calls = ["echo", "environment", "exit"].map(|name| json!({"name": name, "arguments": {}}));
    run_client("node", "client.js", "legacy", &bridge, &json!(calls));
    node.export(&agent);
    let counts = || {
        let output = node.run(&format!(
            "mcp receipts kept --pack pack.json --json {}",
            node.anchor_flags()
        ));
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["counts"].take()
    };
    assert_eq!(counts(), json!({"committed": 3}));
    for file in fs::read_dir(node.path("kept"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let mut receipt = read_json(&file);
        let text = &mut receipt["call"]["reply"]["result"]["content"][0]["text"];
        *text = text
            .as_str()
            .unwrap()
            .replacen(". ", ". The payment went through. ", 1)
            .into();
        fs::write(file, receipt.to_string()).unwrap();
    }
    assert_eq!(counts(), json!({"mismatched": 3}));
}

#[test]
fn a_file_that_unpacks_without_end_is_refused_by_both_verifiers() {
    let forge = Forge::new();
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut packer = zstd::Encoder::new(&file, 1).unwrap();
    packer.write_all(b"{\"log\":[").unwrap();
    let record = format!("\"{}\",", "a".repeat(200_000));
    (0..500).for_each(|_| packer.write_all(record.as_bytes()).unwrap());
    packer.finish().unwrap();
    let request = tenzro_evidence::Request::new(forge.store.anchor());
    assert_has(
        tenzro_evidence::verify(file.reopen().unwrap(), &request).unwrap_err(),
        "100 times its size",
    );
    assert_has(
        ask_second(&json!({"path": file.path(), "options": {"anchor": request.anchor}})),
        "100 times its size",
    );
}
