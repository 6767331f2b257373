//! A damaged file stops the node, and nothing is destroyed. `tests/faults/test_damage.py` tries every file.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::json;

use crate::{golden, harness::*};

/// A node that was killed with 40 committed calls in its write-ahead log, and as many in its tables.
async fn killed_node() -> (Node, Agent) {
    let mut node = Node::init("--epoch 100ms").started();
    let agent = node.agent("a", "*");
    for is_last in [false, true] {
        for _ in 0..40 {
            node.mcp(&agent).call("echo", json!({})).await;
        }
        node.verified(&agent);
        node.kill();
        if !is_last {
            node.start();
        }
    }
    (node, agent)
}

fn files_of_database(node: &Node) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(node.path("data/db"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

fn largest(node: &Node, part_of_name: &str) -> PathBuf {
    let files = files_of_database(node)
        .into_iter()
        .filter(|(path, _)| name_of(path).contains(part_of_name));
    files.max_by_key(|(_, bytes)| bytes.len()).unwrap().0
}

fn name_of(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// Returns what the file held.
fn spoil(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let whole = fs::read(path).unwrap();
    let mut bytes = whole.clone();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
    whole
}

fn flip_a_third_in(bytes: &mut Vec<u8>) {
    let place = bytes.len() / 3;
    *bytes = [&bytes[..place], &[bytes[place] ^ 1], &bytes[place + 1..]].concat();
}

/// It stays a well-formed key file.
fn change_secret(bytes: &mut [u8], digit: usize) {
    let start = String::from_utf8_lossy(bytes).find("secret\":\"").unwrap() + 9;
    bytes[start + digit] = if bytes[start + digit] == b'0' {
        b'1'
    } else {
        b'0'
    };
}

#[tokio::test]
async fn a_log_or_a_manifest_that_has_lost_writes_is_refused_and_left_as_it_is() {
    let (mut node, agent) = killed_node().await;
    type Edit = fn(&mut Vec<u8>);
    let edits: [(&str, Edit); 4] = [
        (".log", flip_a_third_in),
        (".log", |bytes| bytes.truncate(bytes.len() / 2)),
        (".log", |bytes| bytes.truncate(bytes.len() - 1)),
        ("MANIFEST", |bytes| {
            bytes.truncate(bytes.len().saturating_sub(4096))
        }),
    ];
    for (kind, edit) in edits {
        let path = largest(&node, kind);
        let whole = spoil(&path, edit);
        let before = files_of_database(&node);
        for refusal in [
            node.refusal(),
            node.error("db check"),
            node.error("db backup --out backup"),
        ] {
            assert_has(&refusal, name_of(&path));
            assert_has(&refusal, "db restore");
        }
        assert_has(
            String::from_utf8(node.run("doctor").stdout).unwrap(),
            name_of(&path),
        );
        assert!(before == files_of_database(&node));
        fs::write(path, whole).unwrap();
    }
    node.start();
    assert_eq!(node.verified(&agent)["tool_calls"], 80);
}

#[tokio::test]
async fn going_on_from_a_damaged_log_keeps_a_copy_and_signs_no_seq_again() {
    let (mut node, agent) = killed_node().await;
    let log = largest(&node, ".log");
    spoil(&log, flip_a_third_in);
    let damaged = fs::read(&log).unwrap();
    node.json("db restore --in-place");
    let kept = fs::read_dir(node.path("data"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| name_of(path).starts_with("damaged-db"));
    assert!(fs::read(kept.unwrap().join(name_of(&log))).unwrap() == damaged);
    node.start();
    let agent = node.with_token(agent.did);
    let result = node.mcp(&agent).call("echo", json!({})).await;
    assert!(entry_of(&result)["seq"].as_u64() < Some(3));
    assert_has(
        node.verify(&node.export(&agent), &[]).1["findings"].take(),
        "session_break",
    );
}

#[tokio::test]
async fn a_directory_of_format_1_is_checked_too() {
    let node = golden::restored(golden::files_of(1));
    let log = largest(&node, ".log");
    spoil(&log, flip_a_third_in);
    assert_has(node.refusal(), name_of(&log));
    fs::remove_dir_all(node.path("data/db")).unwrap();
    assert_has(node.refusal(), "consensus.wal");
}

#[tokio::test]
async fn a_changed_table_is_neither_served_nor_backed_up_nor_restored() {
    let (mut node, _) = killed_node().await;
    node.json("db backup --out whole");
    let table = largest(&node, ".sst");
    spoil(&table, flip_a_third_in);
    assert_has(node.error("db backup --out backup"), name_of(&table));
    assert!(!node.path("backup").exists());
    assert_has(node.refusal(), name_of(&table));
    assert_has(node.error("db restore --in-place"), name_of(&table));

    // A backup of format 1 could take the damage in under its checksums.
    let name = format!("db/{}", name_of(&table));
    fs::copy(&table, node.path("whole").join(&name)).unwrap();
    let mut manifest = read_json(&node.path("whole/backup.json"));
    manifest["files"][&name] = json!(tenzro_primitives::Digest::of(&fs::read(&table).unwrap()));
    fs::write(node.path("whole/backup.json"), manifest.to_string()).unwrap();
    node.kill();
    assert_has(
        node.error("db restore --from whole --data-dir new"),
        name_of(&table),
    );
}

#[tokio::test]
async fn a_changed_or_missing_key_is_named_and_only_given_up_on_purpose() {
    let mut node = Node::init("").started();
    node.terminate();
    // The validator's key has a seed, a public half and a secret half.
    for (name, digit) in [
        ("validator.key", 3),
        ("validator.key", 200),
        ("validator.key", 4400),
        ("package.key", 3),
        ("token.key", 3),
        ("identity.key", 90),
    ] {
        let path = node.path("data/keys").join(name);
        let whole = spoil(&path, |bytes| change_secret(bytes, digit));
        let refusal = node.refusal();
        assert_has(&refusal, name);
        assert_has(&refusal, "from a backup");
        fs::write(path, whole).unwrap();
    }
    for name in ["identity.key", "package.key"] {
        fs::remove_file(node.path("data/keys").join(name)).unwrap();
        assert_has(node.refusal(), &format!("--accept-loss {name}"));
        node = node.with(&format!("--accept-loss {name}")).started();
        node.terminate();
        node.arguments.truncate(2);
    }
    node.start();
    assert_eq!(
        node.api().get("/pubkeys").await["keys"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test]
async fn a_validator_whose_log_has_lost_its_votes_does_not_vote_again() {
    let (mut nodes, _) = network(2, "").await;
    nodes[1].kill();
    let node = &mut nodes[0];
    let log = "data/consensus.wal";
    // Alone it votes on the next block, which cannot be decided.
    node.restart();
    let open = node.height().await + 1;
    until("it has sent a vote", async || {
        node.kill();
        let has_voted = node
            .store()
            .votes
            .latest()
            .unwrap()
            .is_some_and(|vote| vote.height.0 == open);
        if !has_voted {
            node.start();
            tokio::time::sleep(std::time::Duration::from_secs(7)).await;
        }
        has_voted
    })
    .await;
    let edits: [fn(&mut Vec<u8>); 3] = [flip_a_third_in, Vec::clear, |bytes| bytes.truncate(12)];
    for edit in edits {
        let whole = spoil(&node.path(log), edit);
        for _ in 0..2 {
            assert_has(node.refusal(), "consensus.wal is damaged");
        }
        fs::write(node.path(log), whole).unwrap();
    }
    nodes.iter_mut().for_each(Node::start);
    nodes[0].until_recording().await;
    nodes[0].agent("a", "*");
}

#[tokio::test]
async fn a_member_whose_clock_is_off_refuses_calls_until_it_is_set() {
    let (mut nodes, _) = network(4, "--epoch 100ms").await;
    let node = &mut nodes[0];
    let agent = node.agent("a", "*");
    node.seconds_ahead = 300;
    node.restart();
    until("it knows", async || {
        assert_eq!(node.mcp(&agent).status_of("echo", json!({})).await, 503);
        let (status, health) = node.health().await;
        status == 503
            && health["problem"]
                .as_str()
                .unwrap()
                .contains("s ahead of the chain")
    })
    .await;
    node.seconds_ahead = 0;
    node.restart();
    node.until_recording().await;
    node.mcp(&agent).call("echo", json!({})).await;
    assert_eq!(node.verified(&agent)["tool_calls"], 1);
}
