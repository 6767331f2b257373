//! What a call was about: hidden by default, kept and disclosed by choice, and erased for good.

use std::{collections::HashSet, fs, path::Path, process::Command};

use serde_json::{Value, json};
use tenzro_primitives::Digest;

use crate::harness::*;

const PIN: &str = "4711";

fn digest_of_pin(pin: &str) -> Digest {
    Digest::of(json!({"pin": pin}).to_string().as_bytes())
}

fn bytes_of(hex: &Value) -> Vec<u8> {
    const_hex::decode(hex.as_str().unwrap()).unwrap()
}

/// Whether any file has these bytes. Random bytes come through compression as they are.
fn is_under(path: &Path, wanted: &[u8]) -> bool {
    match fs::read_dir(path) {
        Ok(files) => files.flatten().any(|file| is_under(&file.path(), wanted)),
        Err(_) => {
            fs::read(path).is_ok_and(|bytes| bytes.windows(wanted.len()).any(|part| part == wanted))
        }
    }
}

fn age(node: &Node, program: &str, line: &str) -> String {
    let output = Command::new(program)
        .args(line.split(' '))
        .current_dir(node.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn keeping_agent(node: &Node) -> Agent {
    age(node, "age-keygen", "-o age.key");
    let recipient = age(node, "age-keygen", "-y age.key");
    node.applied(
        "a",
        &format!("allow = ['*']\nkeep_payloads = ['echo']\npayload_recipients = ['{recipient}']"),
    )
}

fn verifier(node: &Node, line: &str) -> (i32, Value) {
    let line = format!("{line} --json {}", node.anchor_flags());
    let output = Command::new(binary("tenzro-verify"))
        .args(line.split(' '))
        .current_dir(node.path(""))
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        serde_json::from_slice(&output.stdout).unwrap_or_default(),
    )
}

#[tokio::test]
async fn no_pin_can_be_found_in_anything_that_an_auditor_or_a_stranger_gets() {
    let mut node = Node::init("").started();
    let agent = node.agent("a", "* --needs-approval echo");
    let mcp = node.mcp(&agent);
    let escrow = node.json(&format!(
        "escrow open --payee {} --amount 5 --tool mock/echo --node {}",
        agent.did,
        node.rpc("tenzro_getNodeInfo", json!({})).await["node"]
            .as_str()
            .unwrap()
    ));
    let pin = json!({"pin": PIN});
    let reference = mcp.held("echo", &pin).await;
    node.json(&format!("approval grant {reference} --yes"));
    assert_eq!(mcp.outcome_with("echo", &pin, &reference).await, "allowed");
    mcp.held("echo", &pin).await;
    let report = json!({"kind": "decision", "action": "unlock", "input_hash": digest_of_pin(PIN), "output_hash": digest_of_pin(PIN)});
    node.rpc_as(Some(&agent.token), "tenzro_recordAuditEntry", report)
        .await;
    let records = node.log_of(&agent).await;
    let calls: Vec<_> = records
        .iter()
        .filter(|entry| entry["kind"] == "tool_call")
        .collect();
    assert_eq!(calls[1]["arguments_digest"], json!(digest_of_pin(PIN)));
    assert_ne!(
        calls[0]["commitments"]["arguments"],
        calls[2]["commitments"]["arguments"]
    );

    let seq = &calls[1]["seq"];
    fs::write(
        node.path("item.json"),
        node.json(&format!("agent audit proof {} {seq}", agent.did))
            .to_string(),
    )
    .unwrap();
    node.json(&format!(
        "escrow claim {} --evidence item.json",
        escrow["escrow_id"].as_str().unwrap()
    ));
    node.json(&format!(
        "agent audit proof {} {seq} --out proof.json",
        agent.did
    ));
    assert_eq!(node.verified(&agent)["findings"], json!([]));
    assert_eq!(node.verify(&node.path("proof.json"), &[]).0, 0);
    let mut public = Vec::new();
    for kind in ["html", "csv", "jsonl"] {
        assert_eq!(
            verifier(
                &node,
                &format!("report --file pack.json --out report.{kind}")
            )
            .0,
            0
        );
        public.push(fs::read_to_string(node.path(&format!("report.{kind}"))).unwrap());
    }
    public.extend(
        ["pack.json", "proof.json"].map(|name| fs::read_to_string(node.path(name)).unwrap()),
    );
    public.push(String::from_utf8(node.api().package(json!({})).await.1).unwrap());
    let entry = read_json(&node.path("proof.json"))["audit"]["entry"].take();
    public.push(
        node.rpc(
            "tenzro_verifyEvidence",
            json!({"items": [{"audit": {"entry": entry}}], "proof": true}),
        )
        .await
        .to_string(),
    );
    for (method, params) in [
        (
            "tenzro_getOpenings",
            json!({"agent_did": agent.did, "from_seq": 0}),
        ),
        (
            "tenzro_getKeptPayloads",
            json!({"agent_did": agent.did, "seq": 1}),
        ),
    ] {
        assert_eq!(
            node.rpc_as(None, method, params).await["error"]["code"],
            -32001
        );
    }
    node.terminate();
    let store = node.store();
    let blocks = (1..=store.tip().height.0).map(|height| {
        store
            .blocks
            .get(tenzro_primitives::Height(height))
            .unwrap()
            .unwrap()
    });
    public.extend(
        blocks.map(|decided| const_hex::encode(parity_scale_codec::Encode::encode(&decided))),
    );

    let public = public.concat();
    let runs: HashSet<&[u8]> = public.as_bytes().windows(32).collect();
    let is_public = |hex: &str| runs.contains(&hex.as_bytes()[..32]);
    assert!(is_public(
        calls[1]["commitments"]["arguments"].as_str().unwrap()
    ));
    assert!(!(0..10_000).any(|pin| is_public(&digest_of_pin(&format!("{pin:04}")).to_string())));
    let salts = records
        .iter()
        .flat_map(|entry| entry["salts"].as_object())
        .flat_map(|salts| salts.values());
    assert!(
        !salts
            .chain([&calls[1]["result_digest"]])
            .any(|secret| is_public(secret.as_str().unwrap()))
    );
}

#[tokio::test]
async fn an_entry_covers_all_that_is_forwarded_and_names_its_token() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let other_token = node.with_token(agent.did.clone());
    node.mcp(&agent)
        .result(
            "tools/call",
            json!({"name": "echo", "_meta": {"x/y": 1}, "more": true}),
        )
        .await;
    node.mcp(&other_token).call("echo", json!({})).await;
    let log = node.log_of(&agent).await;
    assert_eq!(
        log[2]["envelope_digest"],
        json!(Digest::of(br#"{"_meta":{"x/y":1},"more":true}"#))
    );
    assert!(log[3]["commitments"]["envelope"].is_null());
    for (issued, call) in [(0, 2), (1, 3)] {
        assert_eq!(
            log[call]["token"],
            log[issued]["detail"]["issued"]["token_id"]
        );
    }
}

#[tokio::test]
async fn a_kept_payload_opens_with_age_and_is_disclosed_alone() {
    let node = Node::dev();
    let agent = keeping_agent(&node);
    for pin in [PIN, "<b>other</b>"] {
        node.mcp(&agent).call("echo", json!({"pin": pin})).await;
    }
    node.mcp(&agent)
        .call("echo", json!({"large": "x".repeat(4 << 20)}))
        .await;
    let entries = node.entries(&agent).await;
    assert_eq!(
        entries[0]["kept"],
        json!({"arguments": "encrypted", "result": "encrypted"})
    );
    assert_eq!(entries[2]["kept"]["arguments"], "too_large");
    assert!(!node.holds_on_disk("<b>other"));
    node.json(&format!(
        "agent audit payload {} 1 arguments --out arguments.age",
        agent.did
    ));
    assert_eq!(
        age(&node, "age", "-d -i age.key arguments.age"),
        r#"{"pin":"4711"}"#
    );

    node.export(&agent);
    let disclose = "agent audit evidence disclose --file pack.json --seq 2 --out shown.json";
    age(&node, "age-keygen", "-o wrong.key");
    assert_has(
        node.error(&format!("{disclose} --identity wrong.key")),
        "not that of a recipient",
    );
    assert_eq!(
        node.json(&format!("{disclose} --identity age.key"))["payloads"],
        2
    );
    let shown = fs::read_to_string(node.path("shown.json")).unwrap();
    assert!(!shown.contains(PIN));
    assert_eq!(
        verifier(&node, "pack.json --disclosure shown.json").1["disclosed"][0]["parts"]["arguments"]
            ["text"],
        r#"{"pin":"<b>other</b>"}"#
    );
    assert_eq!(
        verifier(
            &node,
            "report --file pack.json --disclosure shown.json --out report.html"
        )
        .0,
        0
    );
    assert_has(
        fs::read_to_string(node.path("report.html")).unwrap(),
        "&lt;b&gt;other",
    );
    fs::write(node.path("shown.json"), shown.replacen("other", "otter", 1)).unwrap();
    assert_eq!(verifier(&node, "pack.json --disclosure shown.json").0, 1);
}

#[tokio::test]
async fn the_exporter_matches_through_the_node_and_an_auditor_only_what_is_disclosed() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({"pin": PIN})).await;
    node.export(&agent);
    fs::write(
        node.path("arguments.json"),
        "\u{feff}{ \"pin\": \"4711\" }\r\n",
    )
    .unwrap();
    fs::write(node.path("wrong.json"), "{}").unwrap();
    let matching = "match --file pack.json --arguments arguments.json";
    assert_eq!(
        node.json(&format!(
            "agent audit evidence {matching} {}",
            node.anchor_flags()
        ))["total"],
        1
    );
    let (code, found) = verifier(&node, matching);
    assert_eq!(
        (code, &found["total"], &found["hidden"]),
        (3, &json!(0), &json!(1))
    );
    let disclose =
        "agent audit evidence disclose --file pack.json --seq 1 --out shown.json --arguments";
    assert_has(
        node.error(&format!("{disclose} wrong.json")),
        "is not its arguments",
    );
    node.json(&format!("{disclose} arguments.json"));
    assert_eq!(
        verifier(&node, &format!("{matching} --disclosure shown.json")).0,
        0
    );
    node.json(&format!(
        "agent audit evidence export --agent {} --with-digests --out pack.json",
        agent.did
    ));
    assert_eq!(node.verify(&node.path("pack.json"), &[]).0, 0);
    assert_eq!(verifier(&node, matching).0, 0);
}

#[tokio::test]
async fn an_erasure_leaves_no_opening_in_any_file_and_no_restore_brings_one_back() {
    let mut node = Node::dev();
    let agent = keeping_agent(&node);
    for pin in [PIN, "0815"] {
        node.mcp(&agent).call("echo", json!({"pin": pin})).await;
    }
    let entries = node.entries(&agent).await;
    node.json(&format!(
        "agent audit payload {} 1 arguments --out arguments.age",
        agent.did
    ));
    let encrypted = fs::read(node.path("arguments.age")).unwrap();
    let traces = [
        bytes_of(&entries[0]["salts"]["arguments"]),
        bytes_of(&entries[0]["arguments_digest"]),
        encrypted[encrypted.len() - 24..].to_vec(),
    ];
    let found = |node: &Node| {
        traces
            .each_ref()
            .map(|trace| is_under(&node.path("data"), trace))
    };
    assert_eq!(found(&node), [true; 3]);
    fs::rename(node.export(&agent), node.path("before.json")).unwrap();
    node.json("db backup --out backup");

    let erase = format!("db erase --agent {} --seq 1", agent.did);
    assert_has(node.error(&erase), "pass --yes");
    node.json(&format!("db hold {} --reason lawsuit", agent.did));
    assert_has(node.error(&format!("{erase} --yes")), "legal hold");
    node.json(&format!("db release {}", agent.did));
    assert_eq!(node.json(&format!("{erase} --yes"))["entries"], 1);
    assert_eq!(found(&node), [false; 3]);
    let root = entries[0]["principal"]["root_did"].as_str();
    assert!(
        node.admin_log(root)
            .iter()
            .any(|entry| entry["erased"]["entries"] == 1)
    );
    assert_has(
        node.error("agent audit evidence disclose --file before.json --seq 1 --out shown.json"),
        "erased",
    );
    assert_eq!(node.verify(&node.path("before.json"), &[]).0, 0);
    assert_eq!(node.verified(&agent)["tool_calls"], 2);

    node.terminate();
    fs::remove_dir_all(node.path("data")).unwrap();
    node.json("db restore --from backup");
    assert_eq!(found(&node), [false; 3]);
    node.start();
    let log = node.json(&format!("agent audit log {}", agent.did))["entries"].take();
    assert_eq!(
        [&log[1]["arguments_digest"], &log[2]["arguments_digest"]],
        [&Value::Null, &entries[1]["arguments_digest"]]
    );
}

#[tokio::test]
async fn an_approved_call_is_erased_with_its_held_one_and_a_damaged_list_erases_nothing() {
    let mut node = Node::dev();
    let agent = node.agent("a", "* --needs-approval echo");
    let (mcp, arguments) = (node.mcp(&agent), json!({"pin": PIN}));
    let held = mcp.held("echo", &arguments).await;
    node.json(&format!("approval grant {held} --yes"));
    mcp.call("echo", arguments).await;
    let ran = node.calls(&agent).await.pop().unwrap();
    let erased = node.json(&format!(
        "db erase --agent {} --seq {} --yes",
        agent.did, ran["seq"]
    ));
    assert_eq!(erased["entries"], 2);
    assert!(!is_under(
        &node.path("data"),
        &bytes_of(&ran["salts"]["arguments"])
    ));

    node.terminate();
    let list = fs::read_to_string(node.path("data/erasures.json")).unwrap();
    fs::write(
        node.path("data/erasures.json"),
        list.replace("[1,2]", "[1,3]"),
    )
    .unwrap();
    assert_has(node.refusal(), "its checksum does not fit");
}
