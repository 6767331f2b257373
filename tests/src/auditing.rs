//! An auditor's commands on the packs of real nodes.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::harness::*;

const EVIDENCE: &str = "agent audit evidence";
const HOSTILE: &str = "=1+1;@x<script>alert(1)</script>\u{202e}";

/// Two agents, with something for every clause. `pack.json` is the pack of their root.
async fn eventful() -> Node {
    let node = Node::dev();
    let clerk = node.agent(
        "clerk",
        "echo exit environment --needs-approval environment",
    );
    let intern = node.agent("intern", "echo");
    let mcp = node.mcp(&clerk);
    let none = json!({});
    mcp.call("echo", json!({"cents": 1200, "to": "Zoë"})).await;
    mcp.call(HOSTILE, json!({})).await;
    let reference = mcp.held("environment", &none).await;
    node.json(&format!("approval grant {reference} --yes"));
    mcp.outcome_with("environment", &none, &reference).await;
    mcp.call("exit", json!({})).await;
    let prompt = tenzro_primitives::Digest::of(b"a prompt\n");
    node.rpc_as(Some(&clerk.token), "tenzro_recordAuditEntry", json!({"kind": "model_call", "action": "plan", "input_hash": prompt, "output_hash": prompt, "model_id": "m1", "confidence": 0.00001})).await;
    node.json(&format!("governance propose quarantine {}", clerk.did));
    node.json(&format!("agent revoke {}", intern.did));
    node.json(&format!(
        "{EVIDENCE} export --root {} --out pack.json",
        node.json("account")["root_did"].as_str().unwrap()
    ));
    node
}

fn count(profile: &Value, kind: &str) -> u64 {
    let mut items = profile["clauses"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|clause| clause["items"].as_array().unwrap());
    items.find(|item| item["kind"] == kind).unwrap()["count"]
        .as_u64()
        .unwrap()
}

#[tokio::test]
async fn a_profile_says_what_its_pack_does_and_no_other_verifies() {
    let node = eventful().await;
    node.json(&format!(
        "{EVIDENCE} profile --file pack.json --out profile.json"
    ));
    let path = node.path("profile.json");
    let pack = node.path("pack.json");
    let profile = read_json(&node.path("profile.json"));
    let clauses: Vec<_> = profile["clauses"]
        .as_array()
        .unwrap()
        .iter()
        .map(|clause| format!("{} {}", clause["clause"], clause["measure"]).replace('"', ""))
        .collect();
    assert_eq!(
        clauses,
        [
            "Art. 12(1) Recording",
            "Art. 12(2) Monitoring",
            "Art. 14(3) Mandate",
            "Art. 14(4)(d) Approval",
            "Art. 14(4)(d) Revocation",
            "Art. 14(4)(e) Halt"
        ]
    );
    for kind in [
        "refused_calls",
        "held_calls",
        "approvals",
        "grants",
        "calls_with_an_approval",
        "model_calls",
        "models",
        "revocations",
        "quarantines_in_force",
        "governance_decisions",
        "nodes",
    ] {
        assert_eq!(count(&profile, kind), 1, "{kind}");
    }
    assert_eq!(
        (
            count(&profile, "entries"),
            count(&profile, "terms"),
            &profile["clauses"][0]["findings"]
        ),
        (10, 2, &json!({"interrupted_call": 1}))
    );

    let verify = |profile: &Value| {
        fs::write(&path, format!("\u{feff}{profile:#}").replace('\n', "\r\n")).unwrap();
        node.verify(&pack, &["--profile", path.to_str().unwrap()])
    };
    assert_eq!(verify(&profile).0, 0);
    for (place, value) in [
        ("/clauses/1/items/0/count", json!(0)),
        ("/clauses/0/findings", json!({})),
        ("/clauses/0/does_not_establish", json!([])),
        ("/clauses/2/establishes/0", json!("The system complies.")),
        (
            "/clauses",
            json!(
                [
                    profile["clauses"].as_array().unwrap().as_slice(),
                    &[json!({"clause": "Art. 9"})]
                ]
                .concat()
            ),
        ),
        ("/block/height", json!(1)),
    ] {
        let mut forged = profile.clone();
        *forged.pointer_mut(place).unwrap() = value;
        let (code, report) = verify(&forged);
        assert!(
            code == 1
                && report["checks"].as_array().unwrap().last().unwrap()["detail"]
                    .as_str()
                    .unwrap()
                    .contains(place),
            "{place}: {report}"
        );
    }
    assert_eq!(
        verify(&json!({"format": profile["format"], "version": 2})).0,
        2
    );

    let mut cut = read_json(&pack);
    cut["log"].as_array_mut().unwrap().pop();
    fs::write(&pack, cut.to_string()).unwrap();
    assert_eq!(
        verify(&profile).0,
        1,
        "the profile of the whole pack claims more than this one has"
    );
    assert_eq!(
        node.json(&format!(
            "{EVIDENCE} profile --file pack.json --out profile.json"
        ))["complete"],
        false
    );
    assert_eq!(verify(&read_json(&path)).0, 3);
    fs::write(&pack, cut.to_string().replace("\"echo\"", "\"other\"")).unwrap();
    assert_eq!(
        node.run(&format!(
            "{EVIDENCE} profile --file pack.json --out failed.json"
        ))
        .status
        .code(),
        Some(1)
    );
    assert!(!node.path("failed.json").exists());
}

#[tokio::test]
async fn the_report_and_the_tables_show_the_record_and_keep_its_text_as_text() {
    let node = eventful().await;
    let report = |out: &str| {
        node.run(&format!(
            "{EVIDENCE} report --file pack.json --out {out} {}",
            node.anchor_flags()
        ))
        .status
        .code()
        .unwrap()
    };
    assert_eq!(
        [
            "report.html",
            "entries.CSV",
            "entries.jsonl",
            "report.pdf",
            "pack.json"
        ]
        .map(report),
        [0, 0, 0, 2, 2]
    );
    let shown = Command::new("node")
        .arg(peer("read_page.js"))
        .arg(node.path("report.html"))
        .output()
        .unwrap();
    let shown: Value =
        serde_json::from_slice(&shown.stdout).unwrap_or_else(|_| panic!("{shown:?}"));
    assert_eq!(
        (
            &shown["requests"],
            &shown["scripts"],
            shown["bars"].as_u64() >= Some(4)
        ),
        (&json!(1), &json!(0), true)
    );
    for part in [
        "VERIFIED",
        "1 finding",
        "was interrupted",
        "<script>alert(1)</script>\\u{202e} was refused",
        "recorded as approved",
        "Revoked for good",
        "decision 0",
        "Art. 14(4)(e)",
        "software key",
        "second history",
    ] {
        assert_has(shown["text"].as_str().unwrap(), part);
    }

    let rows: Vec<csv::StringRecord> = csv::Reader::from_path(node.path("entries.CSV"))
        .unwrap()
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        (rows.len(), &rows[2][0], &rows[2][4]),
        (10, "clerk", "'=1+1;'@x<script>alert(1)</script>\\u{202e}")
    );
    let lines = fs::read_to_string(node.path("entries.jsonl")).unwrap();
    let in_pack = read_json(&node.path("pack.json"))["log"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|record| record.get("entry").cloned())
        .collect::<Vec<_>>();
    assert_eq!(
        lines
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .collect::<Vec<_>>(),
        in_pack
    );

    fs::write(
        node.path("pack.json"),
        fs::read_to_string(node.path("pack.json"))
            .unwrap()
            .replace("\"m1\"", "\"m2\""),
    )
    .unwrap();
    assert_eq!(["report.html", "failed.csv"].map(report), [1, 1]);
    let page = fs::read_to_string(node.path("report.html")).unwrap();
    assert!(
        page.contains("FAILED") && !page.contains("clerk") && !node.path("failed.csv").exists()
    );
}

#[tokio::test]
async fn match_finds_the_entries_of_a_disclosed_payload_however_it_is_written() {
    let node = eventful().await;
    let find = |files: &[(&str, &str)]| {
        let flags: String = files
            .iter()
            .map(|(kind, text)| {
                fs::write(node.path(kind), text)
                    .map(|()| format!(" --{kind} {kind}"))
                    .unwrap()
            })
            .collect();
        let output = node.run(&format!(
            "{EVIDENCE} match --json --file pack.json {}{flags}",
            node.anchor_flags()
        ));
        let found = serde_json::from_slice::<Value>(&output.stdout).unwrap_or_default();
        (
            output.status.code().unwrap(),
            found["matches"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|found| found["entry"]["seq"].as_u64().unwrap())
                .collect::<Vec<_>>(),
        )
    };
    let arguments = "\u{feff}{\r\n  \"to\": \"Zo\\u00eb\",\r\n  \"cents\": 1.2e3\r\n}";
    let result = json!({"jsonrpc": "2.0", "id": 1, "result": {"_meta": {"a": 1}, "content": [{"type": "text", "text": r#"{"cents": 1200, "to": "Zo\u00eb"}"#}]}}).to_string();
    assert_eq!(find(&[("arguments", arguments)]), (0, vec![1]));
    assert_eq!(
        find(&[
            (
                "arguments",
                r#"{"jsonrpc": "2.0", "params": {"name": "echo", "arguments": {"cents": 1200, "to": "Zoë"}}}"#
            ),
            ("result", &result)
        ]),
        (0, vec![1])
    );
    assert_eq!(find(&[("arguments", "a prompt\n")]), (0, vec![8]));
    assert_eq!(
        find(&[("arguments", "{}"), ("result", &result)]),
        (1, vec![])
    );
    assert_eq!(
        find(&[("arguments", r#"{"cents": 1200, "cents": 1}"#)]).0,
        2
    );

    let pack = fs::read_to_string(node.path("pack.json")).unwrap();
    fs::write(node.path("pack.json"), pack.replace("\"m1\"", "\"m2\"")).unwrap();
    assert_eq!(find(&[("arguments", arguments)]), (1, vec![]));
}

#[tokio::test]
async fn a_pack_verifies_compressed_and_after_jq() {
    let node = eventful().await;
    let root = node.json("account")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    node.json(&format!(
        "{EVIDENCE} export --root {root} --from 2020-01-01 --out small.json.zst"
    ));
    outside(&node.path(""), "zstd -q --test small.json.zst");
    outside(&node.path(""), "zstd -q -19 pack.json");
    fs::write(
        node.path("sorted.json"),
        Command::new("jq")
            .args(["-S", "."])
            .arg(node.path("pack.json"))
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap();
    for name in ["small.json.zst", "pack.json.zst", "sorted.json"] {
        let (code, report) = node.verify(&node.path(name), &[]);
        assert_eq!((code, &report["entries"]), (0, &json!(10)), "{name}");
    }
    let bytes = fs::read(node.path("small.json.zst")).unwrap();
    fs::write(node.path("small.json.zst"), &bytes[..bytes.len() / 2]).unwrap();
    assert_eq!(node.verify(&node.path("small.json.zst"), &[]).0, 2);
    assert_eq!(
        node.verify(
            &node.path("pack.json.zst"),
            &["--root", &root, "--from", "2020-01-01", "--max-age", "1h"]
        )
        .0,
        0
    );
    assert_has(
        node.error(&format!(
            "{EVIDENCE} export --root {root} --from 2021-01-01 --to 2020-01-01 --out x"
        )),
        "ends before it begins",
    );
    assert_has(
        node.error(&format!(
            "{EVIDENCE} export --root {root} --from 01/02/2026 --out x"
        )),
        "write a date such as",
    );
}

#[tokio::test]
async fn the_exporter_gathers_an_agent_from_each_of_its_nodes() {
    let (nodes, _) = network(3, "--epoch 1h").await;
    let root = nodes[0].json("account")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    let mut nodes = nodes;
    for node in &mut nodes[1..] {
        node.configure(&format!("roots = ['{root}']"));
        node.restart();
        node.until_recording().await;
    }
    let agent = nodes[0].applied(
        "a",
        &format!(
            "allow = ['*']\nnodes = {}",
            json!(nodes.iter().map(Node::did).collect::<Vec<_>>())
        ),
    );
    let mut times = Vec::new();
    for node in [&nodes[1], &nodes[0], &nodes[2], &nodes[1]] {
        node.until_level_with(&nodes[0]).await;
        let token =
            nodes[0].json(&format!("agent token {} --rpc {}", agent.did, node.url))["access_token"]
                .as_str()
                .unwrap()
                .into();
        let agent = Agent {
            token,
            ..agent.clone()
        };
        node.mcp(&agent).call("echo", json!({})).await;
        times.push(
            node.entries(&agent).await.pop().unwrap()["time"]
                .as_str()
                .unwrap()
                .to_owned(),
        );
    }
    let export = |options: String| {
        nodes[0].json(&format!(
            "{EVIDENCE} export --root {root} --out pack.json {options}"
        ));
        nodes[0].verify(&nodes[0].path("pack.json"), &[])
    };
    let all = format!(
        "--node {} --node {}={}",
        nodes[1].url,
        nodes[2].did(),
        nodes[2].url
    );
    for (options, calls) in [
        (all.clone(), 4),
        (format!("{all} --from {} --to {}", times[1], times[2]), 2),
    ] {
        let (code, report) = export(options);
        assert_eq!(
            (code, &report["tool_calls"]),
            (0, &json!(calls)),
            "{report}"
        );
    }
    let (code, report) = export(format!("--node {}", nodes[1].url));
    assert_eq!(
        (code, &report["missing"][0]["node"], &report["tool_calls"]),
        (3, &json!(nodes[2].did()), &json!(3))
    );
    assert_has(
        nodes[0].error(&format!(
            "{EVIDENCE} export --root {root} --out x --node {}={}",
            nodes[1].did(),
            nodes[2].url
        )),
        "says that it is",
    );
}
