//! The command line, as a user meets it.

use std::{fs, os::unix::fs::PermissionsExt};

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn check_asks_the_node_about_every_entry_of_a_pack_or_item_of_a_list() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let mcp = node.mcp(&agent);
    join_all((0..20).map(|_| mcp.call("echo", json!({})))).await;
    let mut pack = read_json(&node.export(&agent));
    let outcome = node.json("agent audit evidence check --file pack.json");
    assert_eq!(
        (&outcome["checked"], &outcome["verified"]),
        (&json!(22), &json!(22))
    );

    let item = json!({"audit": pack["log"][1]});
    for list in [item.clone(), json!([item]), json!({"items": [item]})] {
        fs::write(node.path("items.json"), list.to_string()).unwrap();
        assert_eq!(
            node.json("agent audit evidence check --items items.json")["verified"],
            1
        );
    }
    pack["log"][1]["entry"]["severity"] = json!("warning");
    fs::write(node.path("pack.json"), pack.to_string()).unwrap();
    let output = node.run("agent audit evidence check --file pack.json");
    assert_eq!(output.status.code(), Some(1));
    assert_has(
        String::from_utf8(output.stdout).unwrap(),
        "FAIL  item 0 (audit)",
    );
}

#[tokio::test]
async fn a_pack_verifies_however_it_was_saved_and_only_for_what_was_asked() {
    let node = Node::dev();
    let stranger = Node::dev();
    let agent = node.agent("a\"\u{202e}", "*");
    let other = node.agent("b", "*");
    node.mcp(&agent).call("\u{1b}[2J", json!({})).await;
    let path = node.export(&agent);
    let mut pack = read_json(&path);
    let windows = format!("\u{feff}{pack:#}\n").replace('\n', "\r\n");
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_eq!(node.verify(&path, &[]).0, 0);
    }
    let anchor = String::from_utf8(node.run("genesis anchor").stdout).unwrap();
    let report = String::from_utf8(
        node.run(&format!(
            "agent audit evidence verify --file pack.json {}",
            anchor.trim()
        ))
        .stdout,
    )
    .unwrap();
    assert_has(
        &report,
        &format!(
            "\nVERIFIED: 2 entries, the whole record of {}, from",
            agent.did
        ),
    );
    assert_has(&report, r#"calls it "a\"\u{202e}""#);
    assert_eq!(report.matches("  PASS  ").count(), 10);

    let failed = |(code, report): (i32, Value)| {
        (
            code,
            report["checks"].as_array().unwrap().last().unwrap()["name"].clone(),
        )
    };
    assert_eq!(failed(stranger.verify(&path, &[])), (1, json!("anchor")));
    assert_eq!(
        failed(node.verify(&path, &["--agent", &other.did])),
        (1, json!("subject"))
    );
    let (code, report) = node.verify(&path, &["--max-age", "1ms"]);
    assert_eq!((code, failed_checks(&report)), (3, vec!["age".to_owned()]));
    pack["version"] = json!(3);
    fs::write(&path, pack.to_string()).unwrap();
    assert_has(
        node.error(&format!(
            "agent audit evidence verify --file pack.json {}",
            anchor.trim()
        )),
        "unsupported",
    );
}

#[test]
fn each_mistake_is_named() {
    let mut node = Node::dev();
    let other = Node::dev();
    let agent = node.agent("a", "*");
    assert_has(
        node.error("agent create a --allow *"),
        &format!("already: {}", agent.did),
    );
    assert_has(
        node.error(&format!("agent token {} --expires-in 8d", agent.did)),
        "seven days",
    );
    assert_has(
        node.error(&format!("agent create b --allow * --rpc {}", other.url)),
        "another chain",
    );
    assert_has(
        node.error("agent create b --allow * --data-dir nowhere"),
        "has no root key",
    );
    assert_has(
        other.error(&format!(
            "agent audit evidence export --agent {} --out pack.json",
            agent.did
        )),
        "knows no agent",
    );
    assert!(!other.path("pack.json").exists());
    node.kill();
    assert_has(node.error("agent create b --allow *"), "Is it running");
    fs::write(node.path("mcp.json"), "[".repeat(1_000_000)).unwrap();
    assert_has(
        node.error("node --dev --mcp-config mcp.json"),
        "mcp.json: it is not an MCP configuration",
    );
}

#[test]
fn secrets_are_for_their_owner_alone() {
    let mut node = Node::dev();
    let keys: Vec<_> = fs::read_dir(node.path("data/keys"))
        .unwrap()
        .map(|key| key.unwrap().path())
        .collect();
    assert!(keys.len() >= 5, "{keys:?}");
    assert!(
        keys.iter()
            .all(|key| fs::metadata(key).unwrap().permissions().mode() & 0o777 == 0o600)
    );
    node.kill();
    fs::set_permissions(
        node.path("data/keys/validator.key"),
        PermissionsExt::from_mode(0o644),
    )
    .unwrap();
    assert_has(node.error("node --dev --listen 127.0.0.1:0"), "chmod 600");
}
