//! How a node comes into a network: who may connect, and beginning with a snapshot.

use serde_json::json;
use tenzro_primitives::Height;
use tenzro_store::{Store, StoreError};

use crate::{harness::*, network::gateway};

#[tokio::test]
async fn a_new_node_begins_with_a_snapshot_and_may_connect_only_once_it_is_introduced() {
    let (validators, peer) = network(1, "--epoch 200ms").await;
    let validator = &validators[0];
    let agent = validator.agent("a", "*");
    validator.mcp(&agent).call("echo", json!({})).await;
    decide(&[validator], "require-hybrid");
    validator.verified(&agent);

    let mut newcomer = gateway(
        validator,
        &peer,
        &format!(" --state-from {}", validator.url),
    )
    .started();
    let began = newcomer.height().await;
    validator.agent("b", "*");
    until("it is turned away", async || {
        validator
            .log()
            .contains("Rejecting connection from non-persistent peer")
    })
    .await;
    assert_eq!((began > 3, newcomer.height().await), (true, began));

    decide(
        &[validator],
        &format!("enrol {} --node-rpc {}", newcomer.did(), newcomer.url),
    );
    newcomer.until_recording().await;
    let root = newcomer.json("account")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    validator.json(&format!("pay --to {root} --amount 1000000"));
    newcomer.until_level_with(validator).await;
    let own = newcomer.agent("own", "*");
    newcomer.mcp(&own).call("echo", json!({})).await;
    assert_eq!(newcomer.verified(&own)["tool_calls"], 1);
    newcomer.json("db check");
    newcomer.terminate();
    assert!(newcomer.store().blocks.get(Height(1)).unwrap().is_none());
}

#[tokio::test]
async fn a_snapshot_with_any_change_or_of_another_chain_is_refused() {
    let [mut node, other] = [(); 2].map(|()| Node::dev());
    node.agent("a", "*");
    node.terminate();
    let source = node.store();
    let height = source.tip().height;
    let whole = source.snapshot_page(height, None).unwrap();
    let install = |genesis, values: Vec<_>| {
        let directory = tempfile::tempdir().unwrap();
        // In pages of three, so that the tree grows in steps.
        let mut pages = values.chunks(3).map(<[_]>::to_vec);
        Store::open(directory.path(), &genesis)
            .unwrap()
            .install(source.snapshot_head(height).unwrap(), |_| {
                Ok::<_, StoreError>(pages.next().unwrap_or_default())
            })
    };

    install(node.genesis(), whole.clone()).unwrap();
    assert_has(
        install(other.genesis(), whole.clone()).unwrap_err(),
        "the snapshot is refused",
    );
    for place in 0..whole.len() {
        let mut changed = whole.clone();
        changed[place].1.push(0);
        assert_has(
            install(node.genesis(), changed).unwrap_err(),
            "not the one that the validators have certified",
        );
    }
    assert_has(
        install(node.genesis(), whole[..whole.len() / 2].into()).unwrap_err(),
        "not the one that the validators have certified",
    );
}

#[tokio::test]
async fn each_block_is_executed_once() {
    let node = Node::dev();
    node.agent("a", "*");
    until(
        "as many executions are counted as there are blocks",
        async || {
            let metrics = http()
                .get(format!("{}/metrics", node.url))
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap();
            metrics.contains(&format!(
                "tenzro_block_executions_total {}\n",
                node.height().await
            ))
        },
    )
    .await;
}
