//! Several nodes, set up as `docs/guides/network.md` says.

use std::{
    fs,
    net::TcpListener,
    sync::atomic::{AtomicU16, Ordering},
};

use serde_json::Value;

use super::Node;

/// The first of `count` ports in a row. They are below the range that the system hands out.
pub fn free_ports(count: u16) -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    loop {
        let first = 20_000
            + (std::process::id() % 20) as u16 * 500
            + TAKEN.fetch_add(count, Ordering::Relaxed);
        if (first..first + count).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok()) {
            return first;
        }
    }
}

/// Members that listen for each other at these addresses, with their genesis. None is started yet.
pub fn found(addresses: &[String], chain_options: &str) -> Vec<Node> {
    let nodes: Vec<Node> = addresses
        .iter()
        .map(|own| {
            let peers: String = addresses
                .iter()
                .filter(|other| *other != own)
                .map(|other| format!(" --peer {other}"))
                .collect();
            Node::init(&format!("--join --p2p-listen {own}{peers}"))
        })
        .collect();
    let members: Vec<String> = nodes
        .iter()
        .map(|node| node.path("data/member.json").display().to_string())
        .collect();
    nodes[0].json(
        format!(
            "genesis build {} --out genesis.json {chain_options}",
            members.join(" ")
        )
        .trim(),
    );
    for node in &nodes {
        fs::copy(
            nodes[0].path("genesis.json"),
            node.path("data/genesis.json"),
        )
        .unwrap();
    }
    nodes
}

/// Validators on loopback that all record, with the first one's address for peers.
pub async fn network(validators: u16, chain_options: &str) -> (Vec<Node>, String) {
    let first = free_ports(validators);
    let addresses: Vec<String> = (first..first + validators)
        .map(|port| format!("127.0.0.1:{port}"))
        .collect();
    let nodes: Vec<Node> = found(&addresses, chain_options)
        .into_iter()
        .map(Node::started)
        .collect();
    for node in &nodes {
        node.until_recording().await;
    }
    (nodes, addresses[0].clone())
}

/// The first proposes, the others approve, and the record is returned. All ask the first one's node.
pub fn decide(voters: &[&Node], change: &str) -> Value {
    let mut record = voters[0].json(&format!("governance propose {change}"));
    let challenge = change
        .find(" --node-rpc")
        .map_or("", |start| &change[start..]);
    for voter in &voters[1..] {
        record = voter.json(&format!(
            "governance vote {} --rpc {}{challenge}",
            record["proposal"]["number"], voters[0].url
        ));
    }
    record
}
