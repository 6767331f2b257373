//! A node with a replica in a real S3 server.

use std::{fs, net::TcpListener, process::Command};

use serde_json::json;

use crate::harness::*;

fn replicated(store: &Minio, more: &str) -> Node {
    let node = Node::init("--epoch 200ms");
    node.configure(&(store.settings() + more));
    node
}

fn lose_disk(node: &mut Node) {
    node.kill();
    fs::remove_dir_all(node.path("data")).unwrap();
}

fn objects_under(store: &Minio, folder: &str) -> Vec<String> {
    let found = Command::new("find")
        .arg(store.objects())
        .args(["-name", "xl.meta", "-path", &format!("*/{folder}/*")])
        .output()
        .unwrap();
    String::from_utf8(found.stdout)
        .unwrap()
        .lines()
        .map(String::from)
        .collect()
}

#[tokio::test]
async fn a_lost_disk_loses_no_committed_entry_and_no_order_and_makes_no_fork() {
    let store = Minio::start().await;
    let mut node = replicated(&store, "").started();
    let [kept, stopped, revoked] = ["kept", "stopped", "revoked"].map(|name| node.agent(name, "*"));
    let limited = node.applied("limited", "allow = ['*']\ncalls_per_hour = 1");
    node.mcp(&limited).call("echo", json!({})).await;
    let api = node.api();
    for text in ["erased", "plain-to-see"] {
        node.mcp(&kept).call("echo", json!({"text": text})).await;
    }
    let (package, bytes) = api.package(json!({})).await;
    let before = objects_under(&store, "journal");
    node.json(&format!("db erase --agent {} --seq 1 --yes", kept.did));
    assert!(
        !before.is_empty()
            && objects_under(&store, "journal")
                .iter()
                .all(|object| !before.contains(object)),
        "what was erased has left the store"
    );
    fs::rename(node.export(&kept), node.path("earlier.json")).unwrap();
    node.json(&format!("db hold {} --reason dispute", kept.did));
    node.json(&format!("agent revoke-tokens {}", revoked.did));
    node.json(&format!("agent stop {}", stopped.did));

    lose_disk(&mut node);
    let found = Command::new("grep")
        .args(["-rqE", "genesis|secret\"|echo"])
        .arg(store.objects())
        .status()
        .unwrap();
    assert_eq!(found.code(), Some(1), "all of it is encrypted");
    node.json(&store.restore());
    node.start();

    assert_eq!(node.mcp(&kept).outcome("echo", &json!({})).await, "allowed");
    assert_eq!(
        node.mcp(&stopped).outcome("echo", &json!({})).await,
        "refused halt stopped"
    );
    assert_eq!(node.mcp(&revoked).status_of("echo", json!({})).await, 401);
    assert_eq!(
        node.mcp(&limited).outcome("echo", &json!({})).await,
        "refused terms calls_per_hour"
    );
    assert_has(node.json("db holds"), "dispute");
    assert_eq!(
        Api {
            url: node.url.clone(),
            ..api
        }
        .download(&package)
        .await,
        (200, bytes)
    );
    let log = node.json(&format!("agent audit log {}", kept.did));
    assert_eq!(
        [1, 2].map(|seq| log["entries"][seq]["arguments_digest"].is_string()),
        [false, true]
    );

    let earlier = node.path("earlier.json");
    let (code, report) = node.verify(
        &node.export(&kept),
        &["--checkpoint", earlier.to_str().unwrap()],
    );
    assert_eq!(
        (code, &report["tool_calls"], &report["findings"][0]["kind"]),
        (0, &json!(3), &json!("session_break")),
        "{report}"
    );
    node.json("db check");
}

#[tokio::test]
async fn only_one_copy_of_a_node_goes_on() {
    let store = Minio::start().await;
    let mut original = replicated(&store, "").started();
    let agent = original.agent("a", "*");
    original.json("db backup --out backup");
    outside(&original.path(""), "cp -a data old");
    original.mcp(&agent).call("echo", json!({})).await;
    original.verified(&agent);

    let mut copy = Node::new();
    copy.arguments = original.arguments.clone();
    outside(
        &copy.path(""),
        &format!("cp -a {} data", original.path("old").display()),
    );
    assert_has(
        copy.refusal(),
        "the replica is ahead of this data directory",
    );
    lose_disk(&mut copy);
    copy.json(&format!(
        "db restore --from {}",
        original.path("backup").display()
    ));
    assert_has(
        copy.refusal(),
        "the replica is ahead of this data directory",
    );
    assert_eq!(
        original.health().await.0,
        200,
        "a copy that is refused disturbs nothing"
    );

    lose_disk(&mut copy);
    copy.json(&store.restore());
    assert_eq!(original.ending().await, Some(2));
    assert_has(original.log(), "another copy of this node has taken over");
    assert_has(
        original.refusal(),
        "the replica is ahead of this data directory",
    );
    copy.start();
    assert_eq!(copy.verified(&agent)["tool_calls"], 1);
    assert_has(
        replicated(&store, "").refusal(),
        "the replica holds a node of another chain",
    );
}

#[tokio::test]
async fn while_the_store_is_down_calls_go_on_for_the_grace_and_nothing_is_committed() {
    let mut store = Minio::start().await;
    let mut node = replicated(&store, "replica_grace = '25s'").started();
    let [agent, other] = ["a", "b"].map(|name| node.agent(name, "*"));
    let mcp = node.mcp(&agent);
    node.verified(&agent);
    store.kill();
    let height = node.height().await;

    assert_eq!(mcp.outcome("echo", &json!({})).await, "allowed");
    assert_has(
        node.error(&format!("agent stop {}", other.did)),
        "would not outlast the loss of this machine",
    );
    assert_eq!(
        node.mcp(&other).outcome("echo", &json!({})).await,
        "refused halt stopped"
    );
    let mut creating = node
        .command(&[])
        .args("agent create late --allow * --force".split(' '))
        .spawn()
        .unwrap();
    until("health says so", async || {
        node.health().await.1["replica"]["problem"].is_string()
    })
    .await;
    until("calls are refused", async || node.health().await.0 == 503).await;
    assert_has(&node.health().await.1["problem"], "replica_grace is 25 s");
    assert_eq!(
        (
            mcp.status_of("echo", json!({})).await,
            node.seen("tools/call").len(),
            node.height().await
        ),
        (503, 1, height)
    );

    store.resume().await;
    node.until_recording().await;
    creating.wait().unwrap();
    assert_eq!(node.verified(&agent)["tool_calls"], 1);

    // A block that waits for the store does not keep the node from stopping.
    store.kill();
    let mut creating = node
        .command(&[])
        .args("agent create later --force --allow *".split(' '))
        .spawn()
        .unwrap();
    until("the store is missed", async || {
        node.health().await.1["replica"]["problem"].is_string()
    })
    .await;
    node.terminate();
    creating.wait().unwrap();
}

#[tokio::test]
async fn a_validator_without_its_peers_shows_no_block_and_confirms_no_revocation_that_the_store_lacks()
 {
    let mut store = Minio::start().await;
    let network = format!("network = {{listen = '127.0.0.1:{}'}}", free_ports(1));
    let node = replicated(&store, &network).started();
    let agent = node.agent("a", "*");
    node.verified(&agent);
    store.kill();
    let height = node.height().await;
    let mut creating = node
        .command(&[])
        .args("agent create late --allow * --force".split(' '))
        .spawn()
        .unwrap();
    for _attempt in 0..2 {
        let revoking = http()
            .post(format!("{}/oauth/revoke", node.url))
            .header("content-type", "application/x-www-form-urlencoded")
            .body(format!("token={}", agent.token));
        assert!(revoking.send().await.unwrap().status().is_server_error());
    }
    assert_eq!(node.height().await, height);
    store.resume().await;
    creating.wait().unwrap();
}

#[tokio::test]
async fn old_entries_and_blocks_leave_the_disk_and_are_still_exported_erased_pruned_and_restored() {
    let store = Minio::start().await;
    let mut node = Node::new();
    node.days_ago = 200;
    node.json("init --listen 127.0.0.1:0 --mcp-config mcp.json --epoch 200ms");
    node.arguments = vec!["--config".into(), "data/node.toml".into()];
    node.start();
    let agent = node.agent("a", "*");
    for _ in 0..2 {
        node.fill(&agent, 400).await;
        node.export(&agent);
    }
    node.terminate();

    node.days_ago = 0;
    node.configure(&store.settings());
    node.start();
    let agent = node.with_token(agent.did);
    until("the entries are shelved", async || {
        objects_under(&store, "shelves").len() >= 5
    })
    .await;
    node.terminate();
    let session = node
        .store()
        .log
        .held_sessions()
        .unwrap()
        .into_iter()
        .find(|session| session.subject.to_string() == agent.did)
        .unwrap()
        .id();
    assert_has(
        node.store().log.entry(session, 7).unwrap_err(),
        "old rows are in the node's replica",
    );

    lose_disk(&mut node);
    node.json(&store.restore());
    node.start();
    assert_eq!(node.verified(&agent)["entries"], 803);
    assert_eq!(
        node.api().get("/v1/forensics/verify").await["chain_intact"],
        true
    );
    let input_of = |node: &Node| {
        node.json(&format!(
            "agent audit log {} --session {session} --from-seq 7 --limit 2",
            agent.did
        ))["entries"]
            .to_string()
            .matches("salt")
            .count()
    };
    let opened = input_of(&node);
    assert_eq!(
        node.json(&format!(
            "db erase --agent {} --session {session} --seq 7 --yes",
            agent.did
        ))["entries"],
        1
    );
    assert_eq!((opened > 0, input_of(&node)), (true, opened / 2));
    node.json("db check");
    node.json("db backup --out backup");

    let before = tenzro_primitives::Timestamp::from(std::time::SystemTime::now())
        .minus(std::time::Duration::from_secs(190 * 86_400));
    assert_eq!(
        node.json(&format!("db prune --before {before} --archive archive"))["entries"],
        801
    );
    node.json("db check");

    lose_disk(&mut node);
    node.json("db restore --from backup");
    assert!(
        node.store().log.entry(session, 7).unwrap().is_some(),
        "a backup needs no replica"
    );
}

#[tokio::test]
async fn a_directory_is_a_replica_too_and_another_key_opens_nothing() {
    let mut node = Node::new();
    for name in ["key", "other"] {
        node.json(&format!("db keygen --out {name}"));
    }
    assert_has(node.error("db keygen --out key"), "exists already");
    node = node.with("--replica copy --replica-key key").started();
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    node.terminate();

    lose_disk(&mut node);
    assert_has(
        node.error("db restore --from copy --key other"),
        "not the key that it was written with",
    );
    node.json("db restore --from copy --key key");
    node.start();
    assert_eq!(
        node.verified(&agent)["tool_calls"],
        1,
        "a node that stops leaves all in its replica"
    );
}

#[test]
fn without_credentials_the_node_asks_no_metadata_service() {
    let trap = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", trap.local_addr().unwrap());
    let mut node = Node::new();
    node.json("db keygen --out key");
    node = node.with(&format!(
        "--replica s3://bucket?endpoint={origin}&metadata_endpoint={origin} --replica-key key"
    ));
    let mut command = node.command(&[]);
    let output = command
        .env_remove("AWS_ACCESS_KEY_ID")
        .arg("node")
        .args(&node.arguments)
        .output()
        .unwrap();
    assert_has(
        String::from_utf8(output.stderr).unwrap(),
        "replica_machine_credentials = true",
    );
    trap.set_nonblocking(true).unwrap();
    assert!(trap.accept().is_err());
}
