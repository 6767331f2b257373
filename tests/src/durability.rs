//! Every answered call is in the log, and every call that reached a tool leaves a trace.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use futures::future::join_all;
use serde_json::{Value, json};
use tenzro_primitives::Digest;

use crate::harness::*;

/// No epoch ends during a test, so the syncs are those of the calls. A failed write of the chain would end the node.
fn under_strace(injection: &str) -> Node {
    let mut node = Node::init("--epoch 1h");
    let strace = format!(
        "strace -f --seccomp-bpf -o syncs -e trace=fdatasync -e inject=fdatasync:{injection}"
    );
    node.wrapper = strace.split(' ').map(String::from).collect();
    node.started()
}

#[tokio::test]
async fn concurrent_calls_form_one_chain_and_share_their_syncs() {
    // A slow disk makes the calls overlap on any machine.
    let node = under_strace("delay_exit=50000");
    let agent = node.agent("a", "*");
    let mcp = node.mcp(&agent);
    mcp.tool_names().await;
    let syncs = || {
        fs::read_to_string(node.path("syncs"))
            .unwrap()
            .matches("fdatasync(")
            .count()
    };
    let before = syncs();
    let results = join_all((0..64).map(|number| mcp.call("echo", json!({"n": number})))).await;
    assert!(
        (2..64).contains(&(syncs() - before)),
        "64 intents and 64 entries took {} syncs",
        syncs() - before
    );
    let mut seqs: Vec<u64> = results
        .iter()
        .map(|result| entry_of(result)["seq"].as_u64().unwrap())
        .collect();
    seqs.sort();
    assert_eq!(seqs, (1..=64).collect::<Vec<_>>());
    assert_eq!(node.verified(&agent)["tool_calls"], 64);
}

#[tokio::test]
async fn once_a_sync_fails_no_reply_claims_success_and_health_turns_red() {
    let mut node = under_strace("error=EIO:when=150+");
    let agent = node.agent("a", "*");
    let mcp = node.mcp(&agent);
    let mut answered = 0;
    while mcp.status_of("echo", json!({})).await == 200 {
        answered += 1;
        assert!(
            answered < 75,
            "each call takes two syncs, and the 150th has failed"
        );
    }
    let reached = node.seen("tools/call").len();
    assert_has(
        &mcp.try_call("echo", json!({})).await.unwrap().1["error"],
        "did not run",
    );
    assert_eq!(
        (node.seen("tools/call").len(), node.health().await.0),
        (reached, 503)
    );

    node.kill();
    until("the directory is free", async || {
        fs::File::open(node.path("data/lock"))
            .unwrap()
            .try_lock()
            .is_ok()
    })
    .await;
    node.wrapper.clear();
    node.start();
    assert!(node.verified(&agent)["tool_calls"].as_u64().unwrap() >= reached as u64);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_kill_under_load_every_call_is_in_the_log_and_the_session_goes_on() {
    let mut node = Node::dev();
    let agent = node.agent("a", "*");
    let receipts = Arc::new(Mutex::new(Vec::<Value>::new()));
    for round in 1..=4 {
        let callers = (0..16).map(|caller| {
            let mcp = node.mcp(&agent);
            let receipts = receipts.clone();
            tokio::spawn(async move {
                for number in 0..60 {
                    let Some((_, reply)) = mcp
                        .try_call("echo", json!({"n": format!("{round}.{caller}.{number}")}))
                        .await
                    else {
                        return;
                    };
                    receipts
                        .lock()
                        .unwrap()
                        .push(entry_of(&reply["result"]).clone());
                }
            })
        });
        let callers: Vec<_> = callers.collect();
        let before = receipts.lock().unwrap().len();
        until("calls are answered", async || {
            receipts.lock().unwrap().len() >= before + 37 * round
        })
        .await;
        node.kill();
        join_all(callers).await;
        node.start();
    }
    let entries = node.entries(&agent).await;
    for receipt in receipts.lock().unwrap().iter() {
        let entry = entries
            .iter()
            .find(|entry| entry["seq"] == receipt["seq"])
            .unwrap();
        assert_eq!(
            (&entry["hash"], &entry["session"]),
            (&receipt["hash"], &receipt["session"])
        );
    }
    for seen in node.seen("tools/call") {
        let arguments =
            serde_json::from_str::<Value>(&seen).unwrap()["params"]["arguments"].to_string();
        let digest = json!(Digest::of(arguments.as_bytes()));
        assert_eq!(
            entries
                .iter()
                .filter(|entry| entry["arguments_digest"] == digest)
                .count(),
            1,
            "{arguments}"
        );
    }
    assert_eq!(node.verified(&agent)["tool_calls"], entries.len());
}

#[tokio::test]
async fn a_call_that_a_kill_cuts_short_becomes_an_interrupted_entry() {
    let mut node = Node::dev();
    let agent = node.agent("a", "*");
    let mcp = node.mcp(&agent);
    let call = tokio::spawn(async move { mcp.try_call("hang", json!({})).await });
    until("the call arrives", async || {
        !node.seen("tools/call").is_empty()
    })
    .await;
    node.kill();
    assert_eq!(call.await.unwrap(), None);
    for _ in 0..2 {
        node.start();
        let entries = node.entries(&agent).await;
        assert_eq!(
            (
                entries.len(),
                &entries[0]["completion"],
                &entries[0]["result_digest"]
            ),
            (1, &json!("interrupted"), &Value::Null)
        );
        node.kill();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_pack_that_is_exported_during_calls_verifies() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    let mcp = node.mcp(&agent);
    mcp.call("echo", json!({})).await;
    let calls = tokio::spawn(async move {
        for _ in 0..2000 {
            mcp.call("echo", json!({})).await;
        }
    });
    let counts: Vec<u64> = (0..4)
        .map(|_| node.verified(&agent)["tool_calls"].as_u64().unwrap())
        .collect();
    calls.abort();
    assert!(counts.is_sorted() && counts[0] < counts[3], "{counts:?}");
}

#[test]
fn a_directory_serves_one_node_and_one_chain() {
    let mut node = Node::dev();
    let other = Node::dev();
    assert_has(
        node.error("node --dev --listen 127.0.0.1:0"),
        "another node is running",
    );
    node.kill();
    fs::copy(
        other.path("data/genesis.json"),
        node.path("data/genesis.json"),
    )
    .unwrap();
    assert_has(
        node.error("node --dev --listen 127.0.0.1:0"),
        "the database belongs to the chain",
    );
    fs::remove_file(node.path("data/genesis.json")).unwrap();
    assert_has(
        node.error("node --dev --listen 127.0.0.1:0"),
        "no genesis.json",
    );
}
