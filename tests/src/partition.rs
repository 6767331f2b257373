//! A network split two and two, in network namespaces of the test's own.

use std::{fs::File, os::fd::AsFd, path::Path, process::Command};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::json;

use crate::harness::*;

/// Two hosts with two links between them: one for peers, and one by which the test reaches the far host.
struct Hosts {
    near: String,
    far: String,
}

impl Hosts {
    fn new() -> Self {
        let [near, far] =
            ["near", "far"].map(|name| format!("tenzro-{}-{name}", std::process::id()));
        let hosts = Self { near, far };
        let Self { near, far } = &hosts;
        for host in [near, far] {
            ip(&format!("netns add {host}"));
            ip(&format!("-n {host} link set lo up"));
        }
        for (link, network) in [("peers", "192.0.2"), ("test", "198.51.100")] {
            ip(&format!(
                "link add {link} netns {near} type veth peer name {link} netns {far}"
            ));
            for (host, number) in [(near, 1), (far, 2)] {
                ip(&format!(
                    "-n {host} address add {network}.{number}/24 dev {link}"
                ));
                ip(&format!("-n {host} link set {link} up"));
            }
        }
        hosts
    }

    fn set_link(&self, state: &str) {
        ip(&format!("-n {} link set peers {state}", self.far));
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        for host in [&self.near, &self.far] {
            _ = Command::new("ip").args(["netns", "delete", host]).status();
        }
    }
}

fn ip(line: &str) {
    outside(Path::new("/"), &format!("ip {line}"));
}

#[test]
#[cfg_attr(not(has_namespaces), ignore = "making a network namespace takes root")]
fn split_two_and_two_the_chain_halts_the_gateways_record_up_to_their_limit_and_the_backlog_commits()
{
    let hosts = Hosts::new();
    let on_near_host = || {
        let namespace = File::open(format!("/run/netns/{}", hosts.near)).unwrap();
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(split_and_heal(&hosts));
    };
    std::thread::scope(|scope| scope.spawn(on_near_host).join().unwrap());
}

async fn split_and_heal(hosts: &Hosts) {
    let addresses = [
        "192.0.2.1:1001",
        "192.0.2.1:1002",
        "192.0.2.2:1001",
        "192.0.2.2:1002",
    ]
    .map(String::from);
    let mut nodes = found(&addresses, "--epoch 200ms --idle-block 1s");
    for node in &mut nodes[2..] {
        node.configure("listen = '198.51.100.2:0'");
        node.wrapper = ["ip", "netns", "exec", &hosts.far].map(String::from).into();
    }
    nodes[1].configure("max_state_age = '8s'");
    nodes.iter_mut().for_each(Node::start);
    let mut agents = Vec::new();
    let mut answered = [0; 3];
    for node in &nodes[..3] {
        node.until_recording().await;
        agents.push(node.agent("a", "*"));
    }

    hosts.set_link("down");
    // The node with the short limit shows how long the chain has stood still.
    until("a node refuses calls on stale state", async || {
        let mut all_served = true;
        for (index, agent) in agents.iter().enumerate() {
            let is_served = nodes[index].mcp(agent).status_of("echo", json!({})).await == 200;
            assert!(is_served || index == 1);
            answered[index] += usize::from(is_served);
            all_served &= is_served;
        }
        !all_served
    })
    .await;
    assert_has(
        &nodes[1].health().await.1["problem"],
        "max_state_age is 8 s",
    );
    assert!(answered[1] > 0 && nodes[1].seen("tools/call").len() == answered[1]);
    for index in [0, 2] {
        assert_eq!(nodes[index].health().await.0, 200);
        assert!(nodes[index].height().await <= nodes[1].height().await + 1);
        let last = json!({"agent_did": agents[index].did, "seq": answered[index]});
        assert_has(
            &nodes[index]
                .rpc_as(Some(&agents[index].token), "tenzro_getAuditProof", last)
                .await["error"],
            "not committed yet",
        );
    }

    hosts.set_link("up");
    nodes[1].until_recording().await;
    for (index, agent) in agents.iter().enumerate() {
        let last = json!({"agent_did": agent.did, "seq": answered[index]});
        until("the backlog commits", async || {
            nodes[index]
                .rpc_as(Some(&agent.token), "tenzro_getAuditProof", last.clone())
                .await["error"]
                .is_null()
        })
        .await;
        assert_eq!(nodes[index].verified(agent)["tool_calls"], answered[index]);
    }
}
