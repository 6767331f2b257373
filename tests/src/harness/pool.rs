//! A validator, and three members of a pool behind a real balancer that knows nothing of them.

use std::{fs, process::Command};

use serde_json::Value;

use super::{Agent, Mcp, Minio, Node, Process, decide, free_ports, http, until};

pub struct Pool {
    pub members: Vec<Node>,
    /// It runs no node. Its commands go to the balancer, with the root's key.
    pub client: Node,
    pub validator: Node,
    pub store: Minio,
    peer: String,
    _balancer: Process,
}

impl Pool {
    /// `prepare` sets each member up further, before it starts.
    pub async fn start(prepare: impl AsyncFnOnce(&str, &mut [Node])) -> Self {
        let peer = format!("127.0.0.1:{}", free_ports(1));
        let validator = Node::init(&format!("--epoch 500ms --p2p-listen {peer}")).started();
        let store = Minio::start().await;
        let first_port = free_ports(4);
        let mut client = Node::new();
        client.url = format!("http://127.0.0.1:{}", first_port + 3);
        fs::create_dir_all(client.path("data/keys")).unwrap();
        for file in ["data/keys/root.key", "data/genesis.json"] {
            fs::copy(validator.path(file), client.path(file)).unwrap();
        }

        let mut pool = Self {
            members: Vec::new(),
            _balancer: balance(&client, first_port),
            client,
            validator,
            store,
            peer,
        };
        pool.members = (first_port..first_port + 3)
            .map(|port| pool.new_member(port))
            .collect();
        prepare(&pool.client.url, &mut pool.members).await;
        for member in &mut pool.members {
            member.start();
            decide(
                &[&pool.validator],
                &format!("enrol {} --node-rpc {}", member.did(), member.url),
            );
        }
        pool.until_whole().await;
        pool
    }

    /// It begins with the validator's state.
    pub fn new_member(&self, port: u16) -> Node {
        let root = self.validator.json("account")["root_did"]
            .as_str()
            .unwrap()
            .to_owned();
        let member = Node::init(&format!(
            "--join --genesis {} --p2p-listen 127.0.0.1:{} --peer {} --state-from {} --root {root}",
            self.validator.path("data/genesis.json").display(),
            free_ports(1),
            self.peer,
            self.validator.url
        ));
        member.configure(&format!("{}listen = '127.0.0.1:{port}'\npublic_url = {:?}\npool = {{name = 'main', url = 'http://127.0.0.1:{port}'}}", self.store.settings(), self.client.url));
        member
    }

    /// Returns once each member sees all as ready, and the balancer uses them all.
    pub async fn until_whole(&self) {
        for member in &self.members {
            until("the pool is whole", async || {
                let states = member.health().await.1["pool"]["members"].clone();
                let states = states.as_object().unwrap();
                states.len() == self.members.len() && states.values().all(|state| state == "ready")
            })
            .await;
        }
        let mut seen = std::collections::HashSet::new();
        until("the balancer uses every member", async || {
            let request = http().post(&self.client.url).json(
                &serde_json::json!({"jsonrpc": "2.0", "id": 1, "method": "tenzro_getNodeInfo"}),
            );
            if let Ok(reply) = request.send().await
                && let Ok(reply) = reply.json::<Value>().await
            {
                seen.insert(reply["result"]["node"].to_string());
            }
            seen.len() >= self.members.len()
        })
        .await;
    }

    /// Runs a command against one member.
    #[track_caller]
    pub fn json_on(&self, member: usize, line: &str) -> Value {
        self.client
            .json(&format!("{line} --rpc {}", self.members[member].url))
    }

    pub fn mcp_on(&self, member: usize, agent: &Agent) -> Mcp {
        self.members[member].mcp(agent)
    }

    /// Of all members' servers.
    pub fn calls_seen(&self) -> Vec<String> {
        self.members
            .iter()
            .flat_map(|member| member.seen("tools/call"))
            .collect()
    }

    /// The place of the member that has this DID.
    pub fn place_of(&self, did: &Value) -> usize {
        self.members
            .iter()
            .position(|member| member.did() == did)
            .unwrap()
    }
}

/// Round robin for each request. It repeats one only if it could not connect.
fn balance(client: &Node, first_port: u16) -> Process {
    let servers: String = (first_port..first_port + 3)
        .map(|port| format!("  server m{port} 127.0.0.1:{port} check inter 300ms fall 1 rise 1\n"))
        .collect();
    let settings = format!(
        "defaults\n  mode http\n  timeout connect 1s\n  timeout client 2m\n  timeout server 2m\n  timeout check 10s\n  retries 3\n  option redispatch 1\nlisten pool\n  bind 127.0.0.1:{}\n  balance roundrobin\n  option httpchk GET /health\n{servers}",
        first_port + 3
    );
    fs::write(client.path("haproxy.cfg"), settings).unwrap();
    Process::spawn(
        Command::new("/usr/sbin/haproxy")
            .args(["-db", "-n", "256", "-f"])
            .arg(client.path("haproxy.cfg")),
    )
}
