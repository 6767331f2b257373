//! Someone who can write to the database, and in one case read the keys, changes the log.

use parity_scale_codec::{Decode, Encode};
use serde_json::{Value, json};
use tenzro_audit::{Event, SessionId, SignedEntry, tree::MemoryTree};
use tenzro_primitives::{Height, Scheme};
use tenzro_runtime::state::{SessionHead, StateKey, StateValue, keys};

use crate::harness::*;

/// A stopped node whose one agent has entries 0 to 5, in two lines of three, and a package from before any edit.
struct Scene {
    node: Node,
    api: Api,
    session: SessionId,
    log: Vec<SignedEntry>,
    earlier: (Value, Vec<u8>),
}

impl Scene {
    async fn new() -> Self {
        let mut node = Node::init("--epoch 1h").with("--verify-every 1s").started();
        let agent = node.agent("a", "*");
        let api = node.api();
        for calls in [2, 3] {
            for _ in 0..calls {
                node.mcp(&agent).call("echo", json!({})).await;
            }
            node.export(&agent);
        }
        api.pin(&node).await;
        let log: Vec<SignedEntry> =
            serde_json::from_str(&json!(node.log_of(&agent).await).to_string()).unwrap();
        let earlier = api.package(json!({})).await;
        node.export(&agent);
        node.terminate();
        Self {
            session: log[0].entry.session.id(),
            node,
            api,
            log,
            earlier,
        }
    }

    fn key(&self, seq: u64) -> Vec<u8> {
        (self.session, seq.to_be_bytes()).encode()
    }

    fn change(&self, seq: u64, edit: impl FnOnce(&mut SignedEntry)) {
        let mut signed = self.log[seq as usize].clone();
        edit(&mut signed);
        self.node
            .write_row("entries", &self.key(seq), Some(&signed.encode()));
    }

    fn remove(&self, seqs: std::ops::Range<u64>) {
        for seq in seqs {
            self.node.write_row("entries", &self.key(seq), None);
            self.node.write_row("chain_hashes", &self.key(seq), None);
        }
    }

    /// Entry 4 names another tool. Everything after it is linked and signed anew, with the node's own key.
    fn rewrite(&self, relink: bool) -> Vec<SignedEntry> {
        let store = self.node.store();
        let mut log = self.log.clone();
        let path = format!(
            "data/keys/session-{:.16}-0.key",
            log[0].entry.session.node.digest().to_string()
        );
        let key = tenzro_identity::load_signing_key(&self.node.path(&path)).unwrap();
        if let Event::ToolCall(call) = &mut log[4].entry.event {
            call.tool = "harmless".into();
        }
        for seq in 4..6 {
            if relink {
                log[seq].entry.previous = log[seq - 1].hash;
            }
            log[seq] = log[seq]
                .entry
                .clone()
                .sign(&store.chain(), &key, Scheme::Classical);
        }
        store_log(&store, &log);
        log
    }

    /// The first break as "SEQ: REASON", and the checks that a new package fails.
    async fn outcome(&mut self) -> (String, Vec<String>) {
        self.node.start();
        self.api.url = self.node.url.clone();
        let check = self.api.get("/v1/forensics/verify").await;
        let (answer, package) = self.api.package(json!({})).await;
        assert_eq!(
            json!([check["chain_intact"], answer["chain_intact"]]),
            json!([false, false]),
            "{check}"
        );
        assert_eq!(
            self.api.download(&self.earlier.0).await,
            (200, self.earlier.1.clone())
        );
        let found = &check["first_break"];
        (
            format!("{}: {}", found["seq"], found["reason"].as_str().unwrap()),
            self.node.failures(package),
        )
    }
}

async fn assert_caught(edit: impl FnOnce(&Scene), found: &str, failed: &[&str]) -> Scene {
    let mut scene = Scene::new().await;
    edit(&scene);
    let outcome = scene.outcome().await;
    assert_has(outcome.0, found);
    assert_eq!(outcome.1, [failed, &["chain-intact"]].concat());
    scene
}

#[tokio::test]
async fn an_edit_to_a_field_that_no_record_shows_fails_record_hashes_and_the_metric_falls() {
    let scene = assert_caught(
        |scene| scene.change(2, |signed| signed.entry.height = Height(1)),
        "2: the entry's hash is not",
        &["record-hashes"],
    )
    .await;
    let metrics = async || String::from_utf8(scene.api.bytes("/metrics").await.1).unwrap();
    until("the schedule has run", async || {
        metrics()
            .await
            .contains("\ntenzro_integrity_checked_timestamp_seconds ")
    })
    .await;
    assert_has(metrics().await, "tenzro_chain_intact{log=\"forensics\"} 0");
    assert_has(metrics().await, "tenzro_chain_intact{log=\"audit\"} 1");
    let after = scene
        .api
        .package(json!({"from": scene.log[4].entry.time}))
        .await;
    assert_eq!(
        json!([after.0["chain_intact"], after.0["record_count"]]),
        json!([true, 2])
    );
}

#[tokio::test]
async fn a_swapped_signature_is_a_break() {
    assert_caught(
        |scene| {
            scene.change(1, |signed| {
                signed.signature = scene.log[2].signature.clone()
            })
        },
        "1: the ",
        &[],
    )
    .await;
}

#[tokio::test]
async fn an_edited_chain_hash_is_a_break() {
    assert_caught(
        |scene| {
            scene
                .node
                .write_row("chain_hashes", &scene.key(3), Some(&[7; 32]))
        },
        "3: the record does not give",
        &["record-hashes"],
    )
    .await;
}

#[tokio::test]
async fn an_unreadable_entry_is_a_break_and_the_rest_is_exported() {
    assert_caught(
        |scene| {
            scene
                .node
                .write_row("entries", &scene.key(3), Some(b"junk"))
        },
        "3: the entry cannot be read",
        &["chain-links"],
    )
    .await;
}

#[tokio::test]
async fn a_removed_entry_is_a_break() {
    assert_caught(
        |scene| scene.remove(2..3),
        "2: the entry is missing",
        &["record-hashes", "chain-links"],
    )
    .await;
}

#[tokio::test]
async fn a_tail_that_is_cut_off_is_a_break() {
    assert_caught(
        |scene| scene.remove(4..6),
        "4: the entry is missing; the chain has fixed 6",
        &[],
    )
    .await;
}

#[tokio::test]
async fn a_session_that_is_gone_is_a_break() {
    assert_caught(|scene| scene.remove(0..6), "0: the entry is missing", &[]).await;
}

#[tokio::test]
async fn an_entry_that_is_dated_out_of_the_window_is_a_break() {
    assert_caught(
        |scene| {
            scene.change(5, |signed| {
                signed.entry.time = tenzro_primitives::Timestamp::MAX
            })
        },
        "5: the entry's hash",
        &[],
    )
    .await;
}

#[tokio::test]
async fn an_entry_that_is_signed_anew_breaks_the_next_link() {
    assert_caught(
        |scene| drop(scene.rewrite(false)),
        "5: the entry does not link",
        &[],
    )
    .await;
}

#[tokio::test]
async fn a_tail_that_is_rewritten_consistently_misses_the_chains_root() {
    let scene = assert_caught(
        |scene| drop(scene.rewrite(true)),
        "3: entries 3 to 5 fit each other",
        &[],
    )
    .await;
    // This window and its neighbour end inside the line, so only the proof from there to the head can tell.
    assert_eq!(
        scene
            .api
            .package(json!({"to": scene.log[3].entry.time}))
            .await
            .0["chain_intact"],
        false
    );
}

#[tokio::test]
async fn a_rewritten_tail_is_caught_also_with_its_line_rewritten() {
    let edit = |scene: &Scene| {
        let tree: MemoryTree = scene
            .rewrite(true)
            .iter()
            .map(|signed| signed.hash)
            .collect();
        let mut stored = scene
            .node
            .store()
            .blocks
            .line_holding(scene.session, 3)
            .unwrap()
            .unwrap();
        stored.line.root = tree.head().root;
        scene
            .node
            .write_row("lines", &scene.key(3), Some(&stored.encode()));
    };
    assert_caught(edit, "0: entries 0 to 5 fit each other", &[]).await;
}

#[tokio::test]
async fn a_cut_tail_is_caught_also_with_the_head_in_the_nodes_state_cut_to_fit() {
    let edit = |scene: &Scene| {
        scene.remove(3..6);
        let tree: MemoryTree = scene.log[..3].iter().map(|signed| signed.hash).collect();
        let height = scene.node.store().tip().height;
        let head = StateValue::Head(SessionHead {
            size: 3,
            root: tree.head().root,
            last_time: scene.log[2].entry.time,
        });
        let key = (
            StateKey::from(keys::Head {
                session: scene.session,
            })
            .hash()
            .0,
            height.0.to_be_bytes(),
        );
        scene
            .node
            .write_row("values", &key.encode(), Some(&Some(head.encode()).encode()));
    };
    assert_caught(
        edit,
        "null: the node's copy of the chain does not hold",
        &[],
    )
    .await;
}

#[tokio::test]
async fn an_edit_to_the_admin_log_breaks_that_alone() {
    let mut scene = Scene::new().await;
    let root = scene.log[1].entry.event.call().unwrap().principal.root_did;
    let session = tenzro_audit::Session {
        subject: root,
        ..scene.log[0].entry.session
    }
    .id();
    let mut row = scene
        .node
        .store()
        .log
        .entry(session, 1)
        .unwrap()
        .unwrap()
        .encode();
    row[100] ^= 1;
    assert!(SignedEntry::decode(&mut &row[..]).is_ok());
    scene.node.write_row(
        "entries",
        &(session, 1_u64.to_be_bytes()).encode(),
        Some(&row),
    );
    scene.node.start();
    scene.api.url = scene.node.url.clone();
    let agents = scene.api.get("/v1/forensics/verify").await;
    let admin = scene.api.get("/v1/audit/verify").await;
    assert_eq!(
        json!([
            agents["chain_intact"],
            admin["chain_intact"],
            admin["first_break"]["seq"],
            admin["first_break"]["agent_id"]
        ]),
        json!([true, false, 1, root])
    );
}
