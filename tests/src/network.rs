//! Several validators and gateways, as real processes.

use std::{fs, sync::Arc, time::SystemTime};

use parity_scale_codec::Encode;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};
use tenzro_audit::tree::MemoryTree;
use tenzro_consensus::Ledger;
use tenzro_forge::Ticks;
use tenzro_identity::{MachineSigner, SoftwareKey, load_signing_key};
use tenzro_primitives::*;
use tenzro_runtime::{Action, Block, Payment};
use tenzro_store::Store;

use crate::harness::*;

pub fn gateway(first: &Node, peer: &str, options: &str) -> Node {
    let genesis = first.path("data/genesis.json");
    Node::init(&format!(
        "--join --genesis {} --p2p-listen 127.0.0.1:{} --peer {peer}{options}",
        genesis.display(),
        free_ports(1)
    ))
}

#[tokio::test]
async fn a_dev_network_outlives_a_member_and_that_member_catches_up() {
    let mut client = Node::new();
    let arguments = format!(
        "devnet --validators 4 --base-port {} --mcp-config mcp.json --json",
        free_ports(8)
    );
    let (devnet, line) = Process::start(client.command(&[]).args(arguments.split(' ')));
    let members = serde_json::from_str::<Value>(&line).unwrap()["nodes"]
        .as_array()
        .unwrap()
        .clone();
    let pids: Vec<Pid> = members
        .iter()
        .map(|member| Pid::from_raw(member["pid"].as_i64().unwrap() as i32).unwrap())
        .collect();
    client.url = members[0]["rpc"].as_str().unwrap().into();
    let agent = client.agent("a", "*");
    kill_process(pids[3], Signal::KILL).unwrap();
    // Enough blocks for the dead member's turn to come.
    for count in 1..=5 {
        client.mcp(&agent).call("echo", json!({})).await;
        assert_eq!(client.verified(&agent)["tool_calls"], count);
    }
    assert_has(
        &client.verified(&agent)["checks"],
        "certified by 3 of 4 validators",
    );

    let mut revived = Node::new();
    let directory = members[3]["data_dir"].as_str().unwrap();
    revived.arguments = [
        "--config",
        &format!("{directory}/node.toml"),
        "--data-dir",
        directory,
    ]
    .map(String::from)
    .into();
    revived.start();
    revived.until_level_with(&client).await;
    kill_process(pids[2], Signal::KILL).unwrap();
    let checked = client.json(&format!(
        "agent audit evidence check --file pack.json --rpc {}",
        revived.url
    ));
    assert_eq!(
        (&checked["verified"], &client.verified(&agent)["tool_calls"]),
        (&json!(7), &json!(5))
    );
    assert!(devnet.terminate().success());
    assert!(pids.iter().all(|pid| test_kill_process(*pid).is_err()));
}

#[tokio::test]
async fn a_gateway_syncs_from_genesis_across_changes_of_the_rules_and_records_once_it_is_enrolled()
{
    let (nodes, peer) = network(4, "--epoch 200ms").await;
    let voters = [&nodes[0], &nodes[1], &nodes[2]];
    let early = nodes[0].agent("early", "*");
    nodes[0].mcp(&early).call("echo", json!({})).await;
    for change in ["fee-per-byte 7", "require-hybrid", "epoch 300ms"] {
        assert!(decide(&voters, change)["status"]["applied"].is_u64());
    }
    nodes[0].mcp(&early).call("echo", json!({})).await;
    assert_has(
        &nodes[0].verified(&early)["rests_on"],
        "4 validators, signing with Ed25519 and ML-DSA-65",
    );

    let tpm = Swtpm::start().await;
    decide(
        &voters,
        &format!("trust-tpm-root {} --emulated", tpm.root().display()),
    );
    let gateway = gateway(&nodes[0], &peer, &format!(" {}", tpm.options())).started();
    until("it says why it does not record", async || {
        gateway.health().await.1["problem"]
            .to_string()
            .contains("not enrolled")
    })
    .await;

    let proposed = nodes[0].json(&format!(
        "governance propose enrol {} --node-rpc {}",
        gateway.did(),
        gateway.url
    ));
    gateway.until_level_with(&nodes[0]).await;
    let vote = format!(
        "governance vote {} --rpc {}",
        proposed["proposal"]["number"], nodes[0].url
    );
    assert_has(nodes[1].error(&vote), "pass --node-rpc");
    assert_has(
        nodes[1].error(&format!("{vote} --node-rpc {}", nodes[3].url)),
        "did not answer the challenge",
    );
    assert_has(
        gateway.error(&format!("{vote} --reject")),
        "is not in the committee",
    );
    for voter in &voters[1..] {
        voter.json(&format!("{vote} --node-rpc {}", gateway.url));
    }
    gateway.until_recording().await;

    // Its transactions reach the validators through its one peer.
    assert_has(
        gateway.error("agent create a --allow *"),
        "the sender has 0",
    );
    nodes[1].json(&format!(
        "pay --to {} --amount 100000",
        gateway.json("account")["root_did"].as_str().unwrap()
    ));
    gateway.until_level_with(&nodes[1]).await;
    let agent = gateway.agent("a", "*");
    gateway.mcp(&agent).call("echo", json!({})).await;
    let (code, report) = gateway.verify(&gateway.export(&agent), &["--require-hybrid"]);
    assert_eq!((code, &report["tool_calls"]), (0, &json!(1)), "{report}");
    assert_has(
        &report["rests_on"],
        "in an emulated TPM, which is software; 3 validators vouched for it",
    );
}

#[tokio::test]
async fn a_validator_that_waits_for_its_first_peer_logs_no_error() {
    let (nodes, _) = network(1, "").await;
    let agent = nodes[0].agent("a", "*");
    nodes[0].mcp(&agent).call("echo", json!({})).await;
    nodes[0].verified(&agent);
    let log = nodes[0].log();
    assert!(log.contains("INFO") && !log.contains("ERROR"), "{log}");
}

#[tokio::test]
async fn every_node_stops_at_a_protocol_version_that_it_does_not_know() {
    let (mut nodes, _) = network(2, "").await;
    assert_has(
        nodes[0].error("governance propose protocol-version 3"),
        "--force",
    );
    let at = nodes[0].height().await + 6;
    assert_eq!(
        decide(
            &[&nodes[0], &nodes[1]],
            &format!("protocol-version 3 --force --at {at}")
        )["status"],
        "open"
    );
    for node in &mut nodes {
        assert_eq!(node.ending().await, Some(2));
        assert_has(node.log(), "the chain has moved to protocol version 3");
        assert_has(node.error("node --config data/node.toml"), "upgrade it");
        assert_eq!(node.store().tip().height, Height(at));
    }
}

/// A proposer offers again whatever it has stored for its height and round, so this makes one dishonest.
fn plant_block(node: &Node, spoil: fn(&mut Block, &Node, &Store)) -> (Height, Digest) {
    let store = node.store();
    let mut block = Ledger::new(store.clone(), Arc::new(Ticks(0.into())))
        .propose(&[])
        .unwrap();
    block.header.time = SystemTime::now().into();
    spoil(&mut block, node, &store);
    let height = block.header.height;
    let hash = block.header.hash(&store.chain());
    let address = load_signing_key(&node.path("data/keys/validator.key"))
        .unwrap()
        .public()
        .chainless_digest();
    let proposal = (height, Some(0_u32), hash, None::<u32>, address);
    store
        .votes
        .write_proposal(height, &proposal, &(proposal, block))
        .unwrap();
    (height, hash)
}

fn add_forged_payment(block: &mut Block, node: &Node, store: &Store) {
    let root = SoftwareKey::load(&node.path("data/keys/root.key")).unwrap();
    let payment = |amount| {
        Action::Pay(Payment {
            number: 0,
            to: root.did(),
            amount: Amount(amount),
            reference: String::new(),
        })
    };
    let mut transaction = root
        .transaction(&store.chain(), payment(1), Timestamp::MAX)
        .unwrap();
    transaction.body.action = payment(1000);
    block.header.transactions_root = MemoryTree::from_iter([Digest::of(&transaction.encode())])
        .head()
        .root;
    block.transactions.push(transaction);
}

#[tokio::test]
async fn a_block_with_a_wrong_state_root_a_wrong_time_or_a_forged_transaction_gets_no_certificate()
{
    let (mut nodes, _) = network(4, "--idle-block 5m --epoch 1h").await;
    type Spoil = fn(&mut Block, &Node, &Store);
    let cases: [(Spoil, Option<&str>); 4] = [
        (
            |block, _, _| block.header.state_root = Digest::ZERO,
            Some("its header is not the one that executing it gives"),
        ),
        (
            |block, _, _| block.header.time = block.header.time.plus_millis(600_000),
            Some("from this node's clock"),
        ),
        (
            add_forged_payment,
            Some("its transaction 0 is invalid: the signature does not hold"),
        ),
        (|_, _, _| {}, None),
    ];
    let mut planted = Vec::new();
    for (spoil, refusal) in cases {
        // A payment flushes out whatever was still on its way.
        let tip = nodes[0].json(&format!(
            "pay --to {} --amount 1",
            nodes[0].genesis().allocations[0].owner
        ))["height"]
            .as_u64()
            .unwrap();
        for node in &nodes {
            node.until_level_with(&nodes[0]).await;
        }
        let cheat = (tip as usize + 1) % 4;
        let witness = (tip as usize + 2) % 4;
        nodes[cheat].terminate();
        let (height, hash) = plant_block(&nodes[cheat], spoil);
        assert_eq!(height, Height(tip + 1));
        nodes[cheat].start();
        until("the height is decided", async || {
            nodes[cheat].height().await > tip && nodes[0].height().await > tip
        })
        .await;
        refusal.inspect(|refusal| assert_has(nodes[witness].log(), refusal));
        planted.push((height, hash, refusal.is_none()));
    }
    nodes[0].terminate();
    let store = nodes[0].store();
    for (height, hash, is_sound) in planted {
        assert_eq!(
            store
                .blocks
                .get(height)
                .unwrap()
                .unwrap()
                .block
                .header
                .hash(&store.chain())
                == hash,
            is_sound
        );
    }
}

#[tokio::test]
async fn a_network_whose_validators_are_all_killed_under_load_goes_on_and_loses_no_call() {
    let (mut nodes, _) = network(4, "--epoch 100ms").await;
    let agent = nodes[0].agent("a", "*");
    let mut answered = 0;
    for round in 1..=3 {
        let height = nodes[0].height().await;
        while nodes[0].height().await < height + round {
            nodes[0].mcp(&agent).call("echo", json!({})).await;
            answered += 1;
        }
        nodes.iter_mut().for_each(Node::kill);
        nodes.iter_mut().for_each(Node::start);
        nodes[0].until_recording().await;
    }
    assert_eq!(nodes[0].verified(&agent)["tool_calls"], answered);
    assert!(
        nodes
            .iter()
            .all(|node| !node.log().contains("two different things"))
    );
}

#[test]
fn a_genesis_is_built_only_from_whole_and_distinct_member_files() {
    let node = Node::init("--join");
    assert_has(
        node.error("node --config data/node.toml"),
        "save the chain's genesis there",
    );
    let mut member = read_json(&node.path("data/member.json"));
    for key in fs::read_dir(node.path("data/keys")).unwrap() {
        assert!(
            !member
                .to_string()
                .contains(&read_json(&key.unwrap().path())["secret"].as_str().unwrap()[..64])
        );
    }
    assert_has(
        node.error("genesis build data/member.json data/member.json --out genesis.json"),
        "the key of an earlier member",
    );
    member["keys"]["root_did"] = json!(node.did());
    fs::write(node.path("edited.json"), member.to_string()).unwrap();
    assert_has(
        node.error("genesis build edited.json --out genesis.json"),
        "has been changed",
    );
    assert!(!node.path("genesis.json").exists());
}
