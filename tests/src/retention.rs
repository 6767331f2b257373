//! Pruning, legal holds, and the check and the rebuilding of the database.

use std::fs;

use parity_scale_codec::Encode;
use serde_json::{Value, json};
use tenzro_audit::{SessionId, SignedEntry};
use tenzro_primitives::{Digest, Height, Timestamp};

use crate::harness::*;

fn days_ago(days: u64) -> Timestamp {
    Timestamp::from(std::time::SystemTime::now())
        .minus(std::time::Duration::from_secs(days * 24 * 3600))
}

/// Each agent has a token and two calls from 300 days ago, and as many from 200 days ago.
pub async fn old_node(names: &[&str]) -> (Node, Vec<String>) {
    let mut node = Node::new();
    node.days_ago = 300;
    node.json("init --listen 127.0.0.1:0 --mcp-config mcp.json --epoch 1h");
    node.arguments = vec!["--config".into(), "data/node.toml".into()];
    node.start();
    let dids: Vec<String> = names
        .iter()
        .map(|name| {
            node.json(&format!(
                "agent create {name} --allow * --needs-approval environment --force"
            ))["agent_did"]
                .as_str()
                .unwrap()
                .into()
        })
        .collect();
    for next in [200, 0] {
        for did in &dids {
            let agent = node.with_token(did.clone());
            node.mcp(&agent).call("echo", json!({})).await;
            node.mcp(&agent).held("environment", &json!({})).await;
            node.export(&agent);
        }
        node.terminate();
        node.days_ago = next;
        node.start();
    }
    (node, dids)
}

pub fn prune(node: &Node, days: u64) -> Value {
    node.json(&format!(
        "db prune --before {} --archive archive",
        days_ago(days)
    ))
}

#[tokio::test]
async fn entries_that_the_siem_has_not_taken_are_not_pruned() {
    let (mut node, _) = old_node(&["busy"]).await;
    let siem = Receiver::start().await;
    siem.set_down(true);
    node.configure(&format!("siem = '{}'", siem.url));
    node.restart();
    let command = format!("db prune --before {} --archive archive", days_ago(183));
    assert_has(node.error(&command), "the SIEM has not taken these entries");
    assert_eq!(node.json(&format!("{command} --dry-run"))["entries"], 6);
}

#[tokio::test]
async fn old_entries_go_into_verified_packs_and_later_ones_still_verify() {
    let (mut node, dids) = old_node(&["busy", "dormant"]).await;
    let agent = node.with_token(dids[0].clone());
    node.mcp(&agent).call("echo", json!({})).await;
    assert_has(
        node.error(&format!(
            "db prune --before {} --archive archive",
            days_ago(182)
        )),
        "at least 183 days",
    );
    assert_eq!(
        node.json(&format!("db prune --before {} --dry-run", days_ago(183)))["entries"],
        12
    );
    assert_eq!(node.verified(&agent)["entries"], 8);
    for days in [250, 183] {
        let pruned = prune(&node, days);
        assert_eq!(pruned["entries"], 6);
        for archive in pruned["archives"].as_array().unwrap() {
            let (code, report) = node.verify(&node.path(archive.as_str().unwrap()), &[]);
            assert_eq!(json!([code, report["entries"]]), json!([0, 3]), "{report}");
        }
    }
    assert_eq!(prune(&node, 183)["entries"], 0);
    assert_eq!(node.log_of(&agent).await[0]["seq"], 6);

    let (code, report) = node.verify(&node.export(&agent), &[]);
    assert_eq!(
        json!([code, report["entries"], report["missing"][0]["last_seq"]]),
        json!([3, 2, 5]),
        "{report}"
    );
    let archive = fs::read_dir(node.path("archive"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let digests: Vec<String> = archive
        .map(|path| Digest::of(&fs::read(path).unwrap()).to_string())
        .collect();
    let reason = report["missing"][0]["reasons"][0].as_str().unwrap();
    assert!(
        reason.contains("archived and pruned")
            && digests.iter().any(|digest| reason.ends_with(digest)),
        "{reason}"
    );
    let whole = read_json(&node.path("pack.json"));

    node.restart();
    let dormant = node.with_token(dids[1].clone());
    for agent in [&agent, &dormant] {
        node.mcp(agent).call("echo", json!({})).await;
        node.json(&format!(
            "agent audit evidence export --agent {} --from {} --out later.json",
            agent.did,
            days_ago(100)
        ));
        assert_eq!(node.verify(&node.path("later.json"), &[]).0, 0);
        fs::write(
            node.path("item.json"),
            node.json(&format!("agent audit proof {} 7", agent.did))
                .to_string(),
        )
        .unwrap();
        node.json("agent audit evidence check --items item.json");
    }
    assert_has(
        node.error(&format!("agent audit proof {} 1", agent.did)),
        "archived and pruned",
    );
    let api = node.api();
    let check = api.get("/v1/forensics/verify").await;
    let answer = api.package(json!({"from": "2020-01-01"})).await.0;
    assert_eq!(
        json!([
            check["chain_intact"],
            check["records_pruned"],
            check["records_checked"],
            answer["chain_intact"]
        ]),
        json!([true, 12, 5, true])
    );
    assert_has(&answer["warning"], "pruned");
    assert_eq!(node.json("db check")["wrong_rows"], json!({}));

    // An account of a gap has to be signed, to be of a gap, and to have one to account for.
    let gap = whole["log"].as_array().unwrap().last().unwrap().clone();
    let mut later = read_json(&node.path("later.json"));
    let mut forged = whole.clone();
    let mut other = whole.clone();
    forged["log"].as_array_mut().unwrap().last_mut().unwrap()["gap"]["detail"]["pruned"]["entries"] =
        json!(8);
    *other["log"].as_array_mut().unwrap().last_mut().unwrap() =
        json!({"gap": node.log_of(&agent).await[0]});
    later["log"].as_array_mut().unwrap().push(gap);
    for (pack, check) in [
        (forged, "signatures"),
        (other, "format"),
        (later, "commitments"),
    ] {
        fs::write(node.path("edited.json"), pack.to_string()).unwrap();
        assert_eq!(
            failed_checks(&node.verify(&node.path("edited.json"), &[]).1),
            [check]
        );
    }
}

#[tokio::test]
async fn a_legal_hold_keeps_entries_across_a_restart_and_so_does_an_archive_that_cannot_be_written()
{
    let (mut node, dids) = old_node(&["a", "b"]).await;
    let root = node.json("account")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    for did in [&root, &dids[0]] {
        node.json(&format!("db hold {did} --reason lawsuit"));
    }
    node.restart();
    assert_eq!(node.json("db holds").as_array().unwrap().len(), 2);
    assert_eq!(
        json!([prune(&node, 183)["entries"], prune(&node, 183)["held"]]),
        json!([0, 12])
    );
    let first = node.json(&format!("agent audit log {}", dids[1]))["entries"][0].take();
    let order = json!({"session": {"subject": dids[1], "node": node.did(), "generation": 0}, "before": days_ago(183), "archive": first["hash"]});
    let pass = operators_pass(&node);
    assert_has(
        &node
            .rpc_as(Some(&pass), "tenzro_prune", order.clone())
            .await["error"],
        "legal hold",
    );
    assert_eq!(
        node.rpc_as(None, "tenzro_prune", order.clone()).await["error"]["code"],
        -32001
    );
    node.json(&format!("db release {root}"));
    let mut young = order;
    young["before"] = json!(days_ago(182));
    assert_has(
        &node.rpc_as(Some(&pass), "tenzro_prune", young).await["error"],
        "183 days",
    );
    assert_has(
        node.error(&format!("db release {}", dids[1])),
        "no legal hold",
    );
    assert_has(
        node.error(&format!(
            "db prune --before {} --archive mcp.json",
            days_ago(183)
        )),
        "cannot write",
    );
    assert_eq!(
        json!([prune(&node, 183)["entries"], prune(&node, 183)["held"]]),
        json!([6, 6])
    );
    assert_eq!(
        node.verified(&Agent {
            did: dids[0].clone(),
            token: String::new()
        })["entries"],
        6
    );
    node.verified(&Agent {
        did: root,
        token: String::new(),
    });
}

#[tokio::test]
async fn an_entry_that_does_not_verify_is_not_pruned_and_no_edit_passes_for_a_pruning() {
    let (mut node, dids) = old_node(&["a"]).await;
    prune(&node, 250);
    let agent = node.with_token(dids[0].clone());
    let api = node.api();
    let mut signed: SignedEntry =
        serde_json::from_str(&node.log_of(&agent).await[1].to_string()).unwrap();
    let session = signed.entry.session.id();
    node.terminate();
    signed.entry.height = Height(1);
    node.write_row("entries", &row_of(session, 4), Some(&signed.encode()));
    node.start();
    assert_has(
        node.error(&format!(
            "db prune --before {} --archive archive",
            days_ago(183)
        )),
        "FAILED",
    );
    node.terminate();

    let mut account = node
        .store()
        .log
        .marked(tenzro_store::Mark::Pruned(session))
        .unwrap()
        .unwrap();
    let tenzro_audit::Event::AdminAction(tenzro_audit::AdminAction::Pruned(pruning)) =
        &mut account.entry.event
    else {
        panic!()
    };
    pruning.entries = 6;
    node.write_row(
        "entries",
        &row_of(account.entry.session.id(), account.entry.seq),
        Some(&account.encode()),
    );
    node.start();
    assert_eq!(
        Api {
            url: node.url.clone(),
            ..api
        }
        .get("/v1/forensics/verify")
        .await["chain_intact"],
        false
    );
}

fn operators_pass(node: &Node) -> String {
    use tenzro_identity::{MachineSigner, SoftwareKey};
    use tenzro_requests::{Pass, Right};
    let root = SoftwareKey::load(&node.path("data/keys/root.key")).unwrap();
    let pass = Pass {
        holder: root.did(),
        node: node.did().parse().unwrap(),
        right: Right::Operate,
        expires_at: days_ago(0).plus_millis(600_000),
    };
    pass.with_signature(
        &root
            .sign_as_root(&node.genesis().anchor().chain().statement(&pass))
            .unwrap(),
    )
}

fn row_of(session: SessionId, number: u64) -> Vec<u8> {
    (session, number.to_be_bytes()).encode()
}

#[tokio::test]
async fn damaged_indexes_are_found_and_rebuilt_and_a_damaged_entry_or_block_is_only_found() {
    let mut node = Node::dev();
    let agent = node.agent("a", "* --needs-approval environment");
    let reference = node.mcp(&agent).held("environment", &json!({})).await;
    let entry = node.mcp(&agent).call("echo", json!({})).await;
    let session: SessionId = serde_json::from_value(entry_of(&entry)["session"].clone()).unwrap();
    node.verified(&agent);
    assert_eq!(node.json("db check")["logs"][0]["records_checked"], 5);
    assert_has(node.error("db rebuild"), "another node is running");
    node.terminate();
    node.write_row("hashes", &row_of(session, 2), Some(&[1; 32]));
    node.write_row("lines", &row_of(session, 0), None);
    node.write_row(
        "marks",
        &tenzro_store::Mark::Held(reference.parse().unwrap()).encode(),
        None,
    );
    node.write_row("values", &[7; 40], Some(&[0]));
    let outcome = |line: &str| {
        let output = node.run(&format!("db {line} --json"));
        (
            output.status.code().unwrap(),
            serde_json::from_slice::<Value>(&output.stdout).unwrap(),
        )
    };
    let (code, report) = outcome("check");
    assert_eq!(
        (code, &report["wrong_rows"]),
        (
            1,
            &json!({"hashes": 1, "lines": 1, "marks": 1, "values": 1})
        )
    );
    assert_eq!((outcome("rebuild").0, outcome("check").0), (0, 0));
    node.start();
    node.json(&format!("approval deny {reference}"));
    assert_eq!(node.verified(&agent)["entries"], 4);
    node.terminate();

    node.write_row("entries", &row_of(session, 1), Some(b"junk"));
    assert_has(
        String::from_utf8(node.run("db check").stdout).unwrap(),
        &format!("entry 1 of session {session}: the entry cannot be read"),
    );
    assert_eq!(node.run("db rebuild").status.code(), Some(1));
    let mut block = node.store().blocks.get(Height(2)).unwrap().unwrap();
    block.certificate = node
        .store()
        .blocks
        .get(Height(1))
        .unwrap()
        .unwrap()
        .certificate;
    node.write_row("blocks", &2_u64.to_be_bytes(), Some(&block.encode()));
    assert_has(
        String::from_utf8(node.run("db check").stdout).unwrap(),
        "STOPPED  block 2",
    );
}

#[tokio::test]
async fn old_versions_of_the_state_are_pruned_and_a_new_peer_still_syncs_from_genesis() {
    let (mut nodes, peer) = network(1, "--epoch 100ms --idle-block 1s").await;
    let node = &mut nodes[0];
    node.configure(&format!("keep_state_for = '5s'\nrecords = 'open'\nnetwork = {{listen = '{}', allow_strangers = true}}", peer.replace("localhost", "127.0.0.1")));
    node.restart();
    node.until_recording().await;
    let agent = node.agent("a", "*");
    node.json("governance propose require-hybrid");
    node.verified(&agent);
    let params = json!({"agent_did": agent.did, "height": node.height().await});
    until("that state is gone", async || {
        let reply = node
            .rpc_as(None, "tenzro_exportEvidencePack", params.clone())
            .await;
        reply["error"]
            .to_string()
            .contains("keeps the state of no block before")
    })
    .await;
    node.verified(&agent);
    assert_eq!(node.json("db check")["wrong_rows"], json!({}));
    crate::network::gateway(node, &peer, "")
        .started()
        .until_level_with(node)
        .await;
    node.terminate();
    assert!(
        tenzro_runtime::state::Prover::prove(
            &node.store().states.at(Height(1)),
            &tenzro_runtime::state::keys::Rules {}.into()
        )
        .is_err()
    );
}
