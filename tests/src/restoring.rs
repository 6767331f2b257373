//! Backups, restores, and copies of a node that should not be running.

use std::{collections::HashSet, fs};

use serde_json::{Value, json};

use crate::harness::*;

/// The (session, seq) that the node signs for one call.
async fn call(node: &Node, agent: &Agent) -> String {
    let result = node.mcp(agent).call("echo", json!({})).await;
    format!(
        "{} {}",
        entry_of(&result)["session"],
        entry_of(&result)["seq"]
    )
}

pub fn lose_disk_and_restore(node: &mut Node) {
    node.kill();
    fs::remove_dir_all(node.path("data")).unwrap();
    node.json("db restore --from backup");
}

fn admin_actions(node: &Node, subject: &str, action: &str) -> Vec<Value> {
    node.admin_log(Some(subject))
        .iter()
        .map(|detail| detail[action].clone())
        .filter(Value::is_object)
        .collect()
}

/// A restore is logged after everything that it lost.
async fn until_restore_is_logged(node: &Node) {
    until("the restore is logged", async || {
        !admin_actions(node, node.did(), "restored").is_empty()
    })
    .await;
}

pub fn kinds_of_findings(report: &Value) -> Vec<&str> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["kind"].as_str().unwrap())
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lone_node_is_backed_up_under_load_and_no_restore_signs_a_seq_again() {
    let mut node = Node::init("--epoch 100ms").started();
    let agent = node.agent("a", "* --needs-approval environment");
    let api = node.api();
    let mut signed = HashSet::new();
    let (answer, package) = api.package(json!({})).await;
    let reference = node.mcp(&agent).held("environment", &json!({})).await;
    node.json(&format!("approval grant {reference} --yes"));
    let mcp = node.mcp(&agent);
    let load =
        tokio::spawn(async move { while mcp.try_call("echo", json!({})).await.is_some() {} });
    signed.insert(call(&node, &agent).await);
    node.json("db backup --out backup");
    assert_has(node.error("db backup --out backup"), "exists already");
    assert_has(node.error("db restore --from backup"), "is not empty");
    assert_has(
        node.error("node --config backup/node.toml --data-dir backup"),
        "is a backup",
    );
    assert_eq!(
        node.mcp(&agent)
            .outcome_with("environment", &json!({}), &reference)
            .await,
        "allowed"
    );
    signed.insert(call(&node, &agent).await);
    signed.insert(call(&node, &node.agent("later", "*")).await);
    load.abort();

    for _ in 0..2 {
        lose_disk_and_restore(&mut node);
        node.start();
        assert_eq!(node.mcp(&agent).status_of("echo", json!({})).await, 401);
        assert_eq!(
            Api {
                url: node.url.clone(),
                key: api.key.clone()
            }
            .download(&answer)
            .await
            .0,
            401
        );
        let again = node.with_token(agent.did.clone());
        let later = node.agent("later", "*");
        assert!(
            signed.insert(call(&node, &again).await) && signed.insert(call(&node, &later).await)
        );
        assert_eq!(
            node.mcp(&again)
                .outcome_with("environment", &json!({}), &reference)
                .await,
            "refused approval unknown"
        );
        until_restore_is_logged(&node).await;
        assert!(kinds_of_findings(&node.verified(&again)).contains(&"session_break"));
        assert_eq!(node.verified(&later)["findings"], json!([]));
        assert_eq!(node.api().download(&answer).await, (200, package.clone()));
        assert_eq!(node.json("db check")["wrong_rows"], json!({}));
    }
}

#[tokio::test]
async fn a_commit_that_was_signed_before_a_restore_is_the_nodes_own_when_it_lands_after_it() {
    let mut node = Node::init("").started();
    let did = node.did().parse().unwrap();
    node.kill();
    let store = node.store();
    let signed = store.lineage.commits_signed(did).unwrap() + 1;
    let mut batch = store.log.batch();
    batch.put_commits_signed(did, signed).unwrap();
    batch.sync().unwrap();
    drop(store);

    node.json("db restore --in-place");
    let store = node.store();
    let restore = store.lineage.restore().unwrap().unwrap();
    store.lineage.restore_has_synced(restore, did).unwrap();
    assert_eq!(store.lineage.commits_signed(did).unwrap(), signed);
}

#[test]
fn a_backup_that_has_changed_is_not_restored_and_leaves_nothing() {
    let mut node = Node::init("").started();
    node.terminate();
    node.json("db backup --out backup");
    assert_has(
        node.error("db backup --out data/inside"),
        "outside the data directory",
    );
    fs::write(node.path("backup/member.json"), "{}").unwrap();
    assert_has(
        node.error("db restore --from backup --data-dir new"),
        "\"member.json\" has changed",
    );
    assert_eq!(fs::read_dir(node.path("new")).unwrap().count(), 0);
    assert_has(
        node.error("db restore --from data --data-dir new"),
        "not a whole backup",
    );
}

#[tokio::test]
async fn a_restored_validator_follows_before_it_votes_and_its_packs_say_what_was_lost() {
    let (mut nodes, _) = network(4, "--epoch 1h").await;
    let node = &mut nodes[0];
    let agent = node.agent("a", "*");
    let mut signed = HashSet::from([call(node, &agent).await]);
    node.json("db backup --out backup");
    for _ in 0..2 {
        signed.insert(call(node, &agent).await);
    }
    node.json("identity rotate-key");
    node.verified(&agent);
    let validator = node.banner["validator"].as_str().unwrap().to_owned();
    let last = node.height().await;
    lose_disk_and_restore(node);
    node.start();
    let first_free = node.height().await;
    node.until_recording().await;
    assert_has(node.log(), "the restored node has caught up");
    let agent = node.with_token(agent.did);
    assert!(signed.insert(call(node, &agent).await));

    let root = node.json("account")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    until_restore_is_logged(node).await;
    let mut lost = admin_actions(node, &root, "lost");
    lost.sort_by_key(|loss| loss["first"].as_u64());
    let ranges: Vec<Value> = lost
        .iter()
        .map(|loss| json!([loss["first"], loss["count"]]))
        .collect();
    // The root's entry for the export, and the agent's two calls.
    assert_eq!(ranges, [json!([0, 1]), json!([2, 2])]);
    let (code, report) = node.verify(&node.export(&agent), &[]);
    assert_eq!(
        json!([
            code,
            report["entries"],
            report["missing"][0]["first_seq"],
            report["missing"][1]
        ]),
        json!([3, 4, 2, null]),
        "{report}"
    );
    assert_has(&report["missing"][0]["reasons"], "were not in the backup");
    let api = node.api();
    let since = node.log_of(&agent).await[0]["time"].clone();
    let check = api.get("/v1/forensics/verify").await;
    assert_eq!(
        json!([check["chain_intact"], check["records_lost"]]),
        json!([true, 2]),
        "{check}"
    );
    assert_eq!(
        json!([
            api.package(json!({})).await.0["chain_intact"],
            api.package(json!({"from": since})).await.0["chain_intact"]
        ]),
        json!([false, true])
    );
    node.json("db check");

    // With another validator gone, a block needs the restored one's vote.
    nodes[3].kill();
    nodes[0].agent("b", "*");
    let store = nodes[3].store();
    // The block after the last may have been under way when the disk was lost, and the first free one when the node answered.
    assert!(first_free > last + 2);
    let place = nodes[0]
        .genesis()
        .committee
        .members
        .iter()
        .position(|member| member.key.validator_did().to_string() == validator)
        .unwrap();
    for height in last + 2..first_free {
        let certificate = store
            .blocks
            .get(tenzro_primitives::Height(height))
            .unwrap()
            .unwrap()
            .certificate;
        assert!(
            certificate
                .signers
                .iter()
                .all(|signer| signer.member as usize != place),
            "it voted for block {height}"
        );
    }
}

#[tokio::test]
async fn a_chain_that_needs_the_restored_validators_vote_goes_on_with_vote_now() {
    let (mut nodes, _) = network(2, "").await;
    let node = &mut nodes[0];
    node.json("db backup --out backup");
    node.agent("a", "*");
    lose_disk_and_restore(node);
    node.arguments.push("--vote-now".into());
    node.start();
    node.until_recording().await;
    let agent = node.agent("b", "*");
    call(node, &agent).await;
    node.verified(&agent);
}

#[tokio::test]
async fn of_two_running_copies_one_stops_and_no_committed_session_forks() {
    let (mut nodes, peer) = network(1, "--epoch 100ms").await;
    let mut settings: toml::Table = fs::read_to_string(nodes[0].path("data/node.toml"))
        .unwrap()
        .parse()
        .unwrap();
    settings["network"]
        .as_table_mut()
        .unwrap()
        .insert("allow_strangers".into(), true.into());
    nodes[0].configure(&settings.to_string());
    nodes[0].restart();
    let first = &nodes[0];
    let mut original = crate::network::gateway(first, &peer, "");
    original.configure(&format!("roots = [{}]", first.json("account")["root_did"]));
    original.start();
    decide(
        &[first],
        &format!("enrol {} --node-rpc {}", original.did(), original.url),
    );
    original.until_recording().await;
    let did = first.json(&format!(
        "agent create a --allow * --node {}",
        original.did()
    ))["agent_did"]
        .as_str()
        .unwrap()
        .to_owned();
    original.until_level_with(first).await;
    let agent = Agent {
        token: first.json(&format!("agent token {did} --rpc {}", original.url))["access_token"]
            .as_str()
            .unwrap()
            .into(),
        did,
    };
    call(&original, &agent).await;
    original.terminate();

    let mut copy = Node::new();
    outside(
        &copy.path(""),
        &format!("cp -a {} data", original.path("data").display()),
    );
    // Peers would take two nodes with one validator key for one.
    fs::copy(
        Node::init("--join").path("data/keys/validator.key"),
        copy.path("data/keys/validator.key"),
    )
    .unwrap();
    copy.configure(&format!(
        "network = {{listen = '127.0.0.1:{}', peers = ['{peer}']}}",
        free_ports(1)
    ));
    copy.arguments = original.arguments.clone();
    let mut copies = [original.started(), copy.started()];
    let stopped = eventually("one copy stops", async || {
        for (place, node) in copies.iter().enumerate() {
            node.mcp(&agent)
                .try_call("echo", json!({"from": place}))
                .await;
            if node.health().await.1["problem"]
                .as_str()
                .is_some_and(|problem| problem.contains("db restore --in-place"))
            {
                return Some(place);
            }
        }
        None
    })
    .await;
    assert_eq!(
        copies[stopped]
            .mcp(&agent)
            .status_of("echo", json!({}))
            .await,
        503
    );

    // Whatever the chain took, one of the two holds all of it.
    copies.iter_mut().for_each(Node::kill);
    let verdicts = copies
        .each_ref()
        .map(|node| node.run("db check").status.code());
    assert!(verdicts.contains(&Some(0)), "{verdicts:?}");
}

#[tokio::test]
async fn an_old_copy_that_is_started_as_it_is_records_nothing() {
    let (mut nodes, _) = network(4, "--epoch 100ms").await;
    let node = &mut nodes[0];
    let agent = node.agent("a", "*");
    node.terminate();
    outside(&node.path(""), "cp -a data old");
    node.start();
    node.until_recording().await;
    call(node, &agent).await;
    node.verified(&agent);
    node.terminate();
    fs::remove_dir_all(node.path("data")).unwrap();
    fs::rename(node.path("old"), node.path("data")).unwrap();
    node.start();
    until("it knows that it is old", async || {
        assert_eq!(node.mcp(&agent).status_of("echo", json!({})).await, 503);
        node.health().await.1["problem"]
            .as_str()
            .unwrap()
            .contains("db restore --in-place")
    })
    .await;
    node.terminate();
    node.json("db restore --in-place");
    node.arguments.push("--vote-now".into());
    node.start();
    node.until_recording().await;
    call(node, &node.with_token(agent.did)).await;
}
