//! The log of blocks and its witnesses: `tenzro witness`, and the witness and the client of `witness-log`.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tenzro_audit::tree::MemoryTree;
use tenzro_notes::SignedHead;
use tenzro_primitives::Digest;

use crate::{
    golden,
    harness::{
        Agent, Node, Process, Receiver, assert_has, free_ports, http, outside, peer, read_json,
        until,
    },
};

struct Witness {
    url: String,
    key: String,
    _process: Process,
}

fn log_key(node: &Node) -> String {
    node.json("genesis anchor")["log_key"]
        .as_str()
        .unwrap()
        .into()
}

/// What it prints. It has to succeed. The line is split at spaces.
#[track_caller]
fn witness_log(node: &Node, line: &str) -> String {
    let output = Command::new(peer(".venv/witness-log"))
        .args(line.split(' '))
        .current_dir(node.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

impl Witness {
    fn ours(node: &Node, log_key: &str) -> Self {
        let mut command = node.command(&[]);
        command.args(
            "witness --json --listen 127.0.0.1:0 --data-dir auditor --name ours --log".split(' '),
        );
        let (_process, line) =
            Process::start(command.arg(log_key).stderr(std::process::Stdio::null()));
        let said: Value = serde_json::from_str(&line).unwrap();
        let [url, key] = ["url", "key"].map(|member| said[member].as_str().unwrap().into());
        Self { url, key, _process }
    }

    async fn theirs(node: &Node) -> Self {
        let made: Value = serde_json::from_str(&witness_log(
            node,
            "witness init theirs --name theirs --json",
        ))
        .unwrap();
        let key = made["vkey"].as_str().unwrap().into();
        let log_key = log_key(node);
        witness_log(
            node,
            &format!(
                "witness add-log theirs {} {log_key}",
                log_key.split('+').next().unwrap()
            ),
        );
        let address = format!("127.0.0.1:{}", free_ports(1));
        let mut serve = Command::new(peer(".venv/witness-log"));
        let _process = Process::spawn(
            serve
                .args(["witness", "serve", "theirs", "--listen", &address])
                .current_dir(node.path("")),
        );
        until("it listens", async || {
            std::net::TcpStream::connect(&address).is_ok()
        })
        .await;
        Self {
            url: format!("http://{address}"),
            key,
            _process,
        }
    }
}

fn list(node: &Node, witnesses: &[&Witness]) {
    let tables: Vec<String> = witnesses
        .iter()
        .map(|Witness { url, key, .. }| format!("{{url = '{url}', key = '{key}'}}"))
        .collect();
    node.configure(&format!("witnesses = [{}]", tables.join(", ")));
}

/// The report on a file under `anchor.json`, on which both verifiers have to agree.
#[track_caller]
fn judged(node: &Node, file: &str) -> Value {
    let (_, report) = node.run_verifier(&format!("{file} --anchor anchor.json"));
    let mut anchor = read_json(&node.path("anchor.json"));
    let policy = anchor.as_object_mut().unwrap().remove("witness_policy");
    anchor.as_object_mut().unwrap().remove("log_key");
    tenzro_forge::assert_second_agrees(
        &json!({"path": node.path(file), "options": {"anchor": anchor, "witnessPolicy": policy}}),
        &report,
    );
    report
}

async fn fetch(node: &Node, path: &str) -> (u16, Vec<u8>) {
    let response = http()
        .get(format!("{}{path}", node.url))
        .send()
        .await
        .unwrap();
    (
        response.status().as_u16(),
        response.bytes().await.unwrap().into(),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_who_puts_back_an_old_directory_gets_no_pack_past_either_verifier() {
    let alarms = Receiver::start().await;
    let mut node = Node::init("");
    let (ours, theirs) = (
        Witness::ours(&node, &log_key(&node)),
        Witness::theirs(&node).await,
    );
    list(&node, &[&ours, &theirs]);
    node.configure(&format!("webhook = '{}'", alarms.url));
    node.json("genesis anchor --out anchor.json");
    node.start();
    let agent = node.agent("clerk", "echo");
    node.terminate();
    outside(&node.path(""), "cp -a data last-week");

    node.start();
    node.mcp(&agent).call("exit", json!({})).await;
    node.export(&agent);
    node.json("agent audit proof clerk 1 --out proof.json");
    for file in ["pack.json", "proof.json"] {
        let report = judged(&node, file);
        assert_eq!(
            json!([report["verdict"], report["vouching"]["witnesses"]]),
            json!(["verified", ["ours", "theirs"]]),
            "{report}"
        );
    }

    node.terminate();
    outside(&node.path(""), "rm -r data");
    outside(&node.path(""), "mv last-week data");
    node.start();
    // The new history is first shorter than the witnessed one, then as long, and then longer.
    for _ in 0..6 {
        node.mcp(&agent).call("echo", json!({})).await;
        assert_has(
            &node.verified(&agent)["vouching"]["text"],
            "The operator alone",
        );
        assert_has(&judged(&node, "pack.json")["summary"], "witnesses");
    }
    node.json("agent audit proof clerk 1 --out proof.json");
    assert_eq!(judged(&node, "proof.json")["verdict"], "failed");
    let request = json!({"name": "echo", "arguments": {}, "_meta": {"tenzro/receipt": true}});
    let reply = node.mcp(&agent).result("tools/call", request).await;
    fs::write(
        node.path("receipt.json"),
        reply["_meta"]["tenzro/receipt"].to_string(),
    )
    .unwrap();
    assert_eq!(
        node.json(&format!(
            "mcp receipts receipt.json {}",
            node.anchor_flags()
        ))["counts"],
        json!({"committed": 1})
    );
    assert_eq!(
        node.run("mcp receipts receipt.json --anchor anchor.json")
            .status
            .code(),
        Some(3)
    );
    node.json("governance propose epoch 2s");
    node.json("governance show 0 --out decision.json");
    assert_has(
        node.error("governance verify decision.json --anchor anchor.json"),
        "has no cosignatures",
    );
    let witnesses = node.health().await.1["witnesses"].take();
    assert_eq!(
        json!([witnesses[0]["disagrees"], witnesses[1]["disagrees"]]),
        json!([true, true]),
        "{witnesses}"
    );
    assert_has(
        String::from_utf8(fetch(&node, "/metrics").await.1).unwrap(),
        "tenzro_witness_disagrees{witness=\"theirs\"} 1",
    );
    until("the alarm has come", async || {
        alarms
            .lines()
            .iter()
            .any(|post| post["event"] == "witness_disagrees")
    })
    .await;
    assert_eq!(node.run("doctor").status.code(), Some(1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_witness_that_never_answers_holds_up_no_call_and_no_block() {
    let mut node = Node::init("");
    let witness = Witness::ours(&node, &log_key(&node));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    node.configure(&format!(
        "witnesses = [{{url = 'http://{}', key = '{}'}}]",
        silent.local_addr().unwrap(),
        witness.key
    ));
    node.json("genesis anchor --out anchor.json");
    node.start();
    let agent = node.agent("clerk", "echo");
    node.mcp(&agent).call("echo", json!({})).await;
    let export = node.run("agent audit evidence export --agent clerk --out pack.json");
    assert_has(String::from_utf8(export.stderr).unwrap(), "ours");
    assert_eq!(judged(&node, "pack.json")["verdict"], "failed");
    let (status, health) = node.health().await;
    let behind = |member: &str| health["witnesses"][0][member].as_u64().unwrap() > 0;
    assert!(
        status == 200 && behind("behind_s") && behind("behind_blocks"),
        "{health}"
    );

    list(&node, &[&witness]);
    node.restart();
    node.export(&agent);
    assert_eq!(judged(&node, "pack.json")["verdict"], "verified");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chain_of_format_1_comes_to_be_witnessed_under_its_old_anchor() {
    let mut node = golden::restored(golden::files_of(1));
    let witness = Witness::theirs(&node).await;
    list(&node, &[&witness]);
    node.json("genesis anchor --out anchor.json");
    node.start();
    let old = read_json(&golden::files_of(1)("pack.json"));
    node.export(&Agent {
        did: old["scope"]["agent_did"].as_str().unwrap().into(),
        token: String::new(),
    });
    let report = judged(&node, "pack.json");
    assert_eq!(
        json!([report["verdict"], report["vouching"]["by"]]),
        json!(["verified", "witnesses"]),
        "{report}"
    );
    assert_eq!(
        read_json(&node.path("anchor.json"))["genesis_hash"],
        old["anchor"]["genesis_hash"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_tiles_give_the_checkpoint_whose_signature_another_client_accepts() {
    let node = Node::dev();
    let agent = node.agent("clerk", "echo");
    node.export(&agent);
    let text = String::from_utf8(fetch(&node, "/tlog/checkpoint").await.1).unwrap();
    fs::write(node.path("note"), &text).unwrap();
    witness_log(
        &node,
        &format!("c2sp verify note --vkey {}", log_key(&node)),
    );

    let head = text.parse::<SignedHead>().unwrap().head;
    let entries = fetch(&node, &format!("/tlog/tile/entries/000.p/{}", head.size))
        .await
        .1;
    let blocks: Vec<Digest> = entries
        .chunks(34)
        .map(|entry| Digest::from_bytes(entry[2..].try_into().unwrap()))
        .collect();
    assert_eq!(
        blocks.iter().copied().collect::<MemoryTree>().head().root,
        head.root
    );
    let leaves = blocks
        .iter()
        .flat_map(|block| *Digest::of(&[[0].as_slice(), block.as_bytes()].concat()).as_bytes());
    assert_eq!(
        fetch(&node, &format!("/tlog/tile/0/000.p/{}", head.size))
            .await
            .1,
        leaves.collect::<Vec<u8>>()
    );
    assert_eq!(fetch(&node, "/tlog/tile/0/000").await.0, 404);
}

#[test]
fn our_witness_cosigns_another_programs_log_and_refuses_its_fork_after_a_restart() {
    let node = Node::new();
    witness_log(&node, "log init journal");
    let info: Value = serde_json::from_str(&witness_log(&node, "log info journal")).unwrap();
    let origin = info["origin"].as_str().unwrap();
    let public = const_hex::decode(origin.trim_start_matches("witness-log/")).unwrap();
    let log_key = tenzro_notes::NoteKey::new(origin, tenzro_notes::KeyKind::Log, &public)
        .unwrap()
        .to_string();
    outside(&node.path(""), "cp -a journal fork");
    let is_cosigned = |journal: &str, intents: &[&str]| {
        let witness = Witness::ours(&node, &log_key);
        _ = fs::remove_file(node.path("trusted.json"));
        witness_log(
            &node,
            &format!(
                "directory add trusted.json --vkey {} --org ours --url {}",
                witness.key, witness.url
            ),
        );
        intents.iter().for_each(|intent| {
            _ = witness_log(&node, &format!("log append {journal} --intent {intent}"))
        });
        let mut submit = Command::new(peer(".venv/witness-log"));
        submit
            .args([
                "submit",
                journal,
                "--directory",
                "trusted.json",
                "--min",
                "1",
            ])
            .current_dir(node.path(""));
        submit.output().unwrap().status.success()
    };
    assert!(is_cosigned("journal", &["a", "b"]));
    assert!(!is_cosigned("fork", &["a", "x"]));
    assert!(!is_cosigned("fork", &["y"]));
    assert!(is_cosigned("journal", &["c"]));
    assert_has(
        node.error(&format!(
            "witness --data-dir auditor --name other --log {log_key}"
        )),
        "another name would change its key",
    );
}

#[test]
fn an_anchor_file_stands_for_the_three_flags_and_a_faulty_policy_names_its_line() {
    let node = Node::dev();
    node.export(&node.agent("clerk", "echo"));
    node.json("genesis anchor --out anchor.json");
    assert_eq!(node.run_verifier("pack.json --anchor anchor.json").0, 0);
    fs::write(node.path("policy"), "# ours\r\nquorum nobody\r\n").unwrap();
    for (options, cause) in [
        (
            "--anchor anchor.json --witness-policy policy",
            "line 2 of the witness policy",
        ),
        (
            "--anchor pack.json",
            "is not what `tenzro genesis anchor --out` writes",
        ),
        ("--anchor anchor.json --chain-id 1", "cannot be used with"),
    ] {
        let (code, message) = node.run_verifier(&format!("pack.json {options}"));
        assert_eq!(code, 2);
        assert_has(message, cause);
    }
}
