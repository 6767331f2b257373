//! One company's node, from `tenzro init` on.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn a_node_moves_to_a_tpm_and_takes_in_outside_validators_under_the_same_anchor() {
    let mut node = Node::init("--epoch 200ms");
    let anchor = node.banner["anchor"].clone();
    let old_did = node.did().to_owned();
    assert_eq!(node.banner["identity"], "software");
    node.start();
    let mut agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;

    let tpm = Swtpm::start().await;
    node.json(&format!(
        "governance propose trust-tpm-root {} --emulated",
        tpm.root().display()
    ));
    node.mcp(&agent).call("echo", json!({})).await;
    node.json(&format!("identity retire {old_did}"));
    assert_eq!(node.mcp(&agent).status_of("echo", json!({})).await, 503);
    node.terminate();
    node.configure(&format!(
        "identity = '{}'\ntpm_intermediates = [{:?}]",
        tpm.identity,
        tpm.intermediate()
    ));
    node.start();
    assert_eq!(node.banner["identity"], "emulated");
    assert_eq!(
        node.json(&format!("agent move --from {old_did}"))["moved"],
        json!([agent.did])
    );
    agent = node.with_token(agent.did);
    node.mcp(&agent).call("echo", json!({})).await;
    node.json("governance propose recording-levels emulated,attested");

    let port = free_ports(4);
    let genesis = node.path("data/genesis.json").display().to_string();
    let join = |index: u16| {
        let peers: String = (port..port + index)
            .map(|port| format!(" --peer localhost:{port}"))
            .collect();
        Node::init(&format!(
            "--join --genesis {genesis} --identity none --p2p-listen 127.0.0.1:{}{peers}",
            port + index
        ))
    };
    let outsiders: Vec<Node> = (1..=3).map(|index| join(index).started()).collect();
    let add = |outsider: &Node| {
        format!(
            "add-validator {}",
            outsider.path("data/member.json").display()
        )
    };
    assert_has(
        node.error(&format!("governance propose {}", add(&outsiders[0]))),
        "the chain would halt",
    );
    node.terminate();
    let peers = [1, 2, 3].map(|index| format!("127.0.0.1:{}", port + index));
    node.configure(&format!(
        "[network]\nlisten = '127.0.0.1:{port}'\npeers = {peers:?}"
    ));
    node.start();
    let mut voters = vec![&node];
    for outsider in &outsiders {
        outsider.until_level_with(&node).await;
        until("the node has a peer", async || {
            node.health().await.1["peers"] != 0
        })
        .await;
        assert!(decide(&voters, &add(outsider))["status"]["applied"].is_u64());
        voters.push(outsider);
    }
    node.mcp(&agent).call("echo", json!({})).await;

    let report = node.verified(&agent);
    assert_eq!(
        (
            &node.banner["anchor"],
            &report["tool_calls"],
            &report["findings"]
        ),
        (&anchor, &json!(4), &json!([]))
    );
    assert_has(
        &report["checks"],
        "of 4 validators, after 3 committee changes",
    );
    assert_has(
        &report["rests_on"],
        "a software key, which whoever reads its disk can copy; the genesis lists it; it retired in block",
    );
    assert_has(&report["rests_on"], "in an emulated TPM");

    node.terminate();
    let settings = fs::read_to_string(node.path("data/node.toml")).unwrap();
    fs::write(
        node.path("data/node.toml"),
        settings.split("[network]").next().unwrap(),
    )
    .unwrap();
    assert_has(
        node.error("node --config data/node.toml"),
        "cannot make blocks alone",
    );
}

#[tokio::test]
async fn private_records_are_for_the_agent_its_root_and_the_operator() {
    let mut node = Node::init("").started();
    let own = node.agent("own", "*");
    let [tenant, stranger] = ["tenant", "stranger"].map(|name| {
        node.json(&format!(
            "pay --amount 10000 --to {}",
            node.json(&format!("account --data-dir {name}"))["root_did"]
                .as_str()
                .unwrap()
        ));
        format!("--data-dir {name}")
    });
    let did = node.json(&format!("agent create a --allow * {tenant}"))["agent_did"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_has(
        node.error(&format!("agent token {did} {tenant}")),
        "does not serve the agents of",
    );
    assert_has(
        node.error(&format!("agent audit log {did} {tenant}")),
        "does not serve the agents of",
    );
    node.configure(&format!(
        "roots = [{}]",
        node.json(&format!("account {tenant}"))["root_did"]
    ));
    node.restart();
    let token = node.json(&format!("agent token {did} {tenant}"))["access_token"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_has(
        node.error(&format!("agent token {did}")),
        "not signed by the agent's root",
    );

    for method in [
        "tenzro_getToolCallRecords",
        "tenzro_getAuditProof",
        "tenzro_exportEvidencePack",
    ] {
        let params = if method == "tenzro_getAuditProof" {
            json!({"agent_did": did, "seq": 0})
        } else {
            json!({"agent_did": did})
        };
        for (bearer, is_refused) in [
            (None, true),
            (Some("pass_00"), true),
            (Some(&own.token), true),
            (Some(&token), false),
        ] {
            assert_eq!(
                node.rpc_as(bearer, method, params.clone()).await["error"]["code"] == -32001,
                is_refused,
                "{method}"
            );
        }
    }
    let export = format!("agent audit evidence export --agent {did} --out pack.json");
    node.json(&export);
    node.json(&format!("{export} {tenant}"));
    assert_has(
        node.error(&format!("{export} {stranger}")),
        "only for the agent, its root and the node's operators",
    );
    assert_has(
        node.error(&format!("{export} --data-dir nowhere")),
        "not open to all",
    );
    assert_has(
        node.error(&format!("identity rotate-key {tenant}")),
        "only for the node's operators",
    );
    assert_eq!(
        node.rpc_as(Some(&token), "tenzro_retireNode", json!({}))
            .await["error"]["code"],
        -32001
    );

    node.configure("roots = []");
    node.restart();
    assert_eq!(
        node.mcp(&Agent { did, token })
            .status_of("echo", json!({}))
            .await,
        401
    );
}

#[tokio::test]
async fn a_pass_holds_only_for_its_node_its_right_and_its_time() {
    use tenzro_identity::{MachineSigner, SoftwareKey};
    use tenzro_primitives::Timestamp;
    use tenzro_requests::{Pass, Right};

    let node = Node::dev();
    let root = SoftwareKey::load(&node.path("data/keys/root.key")).unwrap();
    let chain = node.genesis().anchor().chain();
    let now = Timestamp::from(std::time::SystemTime::now());
    let good = || Pass {
        holder: root.did(),
        node: node.did().parse().unwrap(),
        right: Right::Operate,
        expires_at: now.plus_millis(600_000),
    };
    let sign = |pass: &Pass| root.sign_as_root(&chain.statement(pass)).unwrap();
    let signed = |pass: Pass| pass.with_signature(&sign(&pass));
    for (bearer, code) in [
        (
            signed(Pass {
                right: Right::Read,
                ..good()
            }),
            json!(-32001),
        ),
        (
            signed(Pass {
                node: root.did(),
                ..good()
            }),
            json!(-32001),
        ),
        (
            signed(Pass {
                expires_at: now,
                ..good()
            }),
            json!(-32001),
        ),
        (
            signed(Pass {
                expires_at: Timestamp::MAX,
                ..good()
            }),
            json!(-32001),
        ),
        (
            good().with_signature(&sign(&Pass {
                right: Right::Read,
                ..good()
            })),
            json!(-32001),
        ),
        (signed(good()), Value::Null),
    ] {
        assert_eq!(
            node.rpc_as(Some(&bearer), "tenzro_rotateSessionKey", json!({}))
                .await["error"]["code"],
            code
        );
    }
}

#[tokio::test]
async fn without_an_identity_calls_are_served_and_counted_or_refused() {
    let mut node = Node::new().with("--identity none").started();
    let agent = node.agent("a", "echo");
    for round in 1..=2 {
        let result = node.mcp(&agent).call("echo", json!({})).await;
        assert_eq!(
            (text_of(&result), &result["_meta"]),
            ("{}", &json!({"tenzro/recording": false}))
        );
        assert_eq!(
            node.mcp(&agent).call("exit", json!({})).await["isError"],
            true
        );
        node.restart();
        let records = node
            .rpc("tenzro_getToolCallRecords", json!({"agent_did": agent.did}))
            .await;
        assert_eq!(
            json!([
                records["recording"],
                records["unrecorded"],
                records["entries"]
            ]),
            json!([false, 2 * round, []])
        );
    }
    assert_has(
        &node.verified(&agent)["summary"],
        "may serve it and cannot record",
    );
    node.kill();
    let node = node.with("--require-recording").started();
    assert_eq!(
        (
            node.mcp(&agent).status_of("echo", json!({})).await,
            node.seen("tools/call").len()
        ),
        (503, 2)
    );
}

#[tokio::test]
async fn a_node_whose_level_is_barred_refuses_calls_until_it_is_allowed_again() {
    let node = Node::dev();
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    node.json("governance propose recording-levels attested");
    assert_eq!(node.mcp(&agent).status_of("echo", json!({})).await, 503);
    assert_has(
        &node.health().await.1["problem"],
        "software identities may not record",
    );
    assert_eq!(node.verified(&agent)["findings"], json!([]));
    node.json("governance propose recording-levels Software");
    assert_eq!(
        entry_of(&node.mcp(&agent).call("echo", json!({})).await)["seq"],
        2
    );
    assert_has(
        Node::new().error("init --recording-levels attested"),
        "this node's identity is software",
    );
}

#[test]
fn a_decision_is_proven_offline() {
    let node = Node::dev();
    let other = Node::dev();
    node.json("governance propose epoch 2s");
    assert_eq!(node.json("governance status")["rules"]["epoch_ms"], 2000);
    assert_eq!(
        node.json("governance list")[0],
        node.json("governance show 0 --out decision.json")
    );
    let verify = |anchor_of: &Node| {
        let anchor = String::from_utf8(anchor_of.run("genesis anchor").stdout).unwrap();
        node.run(&format!(
            "governance verify decision.json --rpc nowhere {}",
            anchor.trim()
        ))
        .status
        .code()
    };
    assert_eq!((verify(&node), verify(&other)), (Some(0), Some(1)));
    let text = fs::read_to_string(node.path("decision.json")).unwrap();
    fs::write(
        node.path("decision.json"),
        text.replace("\"epoch_ms\":2000", "\"epoch_ms\":2001"),
    )
    .unwrap();
    assert_eq!(verify(&node), Some(1));
}

#[test]
fn each_mistake_in_the_settings_is_named() {
    let node = Node::init("--p2p-listen 127.0.0.1:0");
    assert_has(node.error("init"), "holds a node already");
    assert_has(
        node.error("node --dev --listen 127.0.0.1:0"),
        "would open its records to all",
    );
    for (settings, expected) in [
        (
            "\nlisten = 'everywhere'",
            "line 2: write an IP address and a port",
        ),
        (
            "require_recoding = true",
            "unknown field `require_recoding`",
        ),
        (
            "identity = 'pkcs11:token=a;object=b?pin-value=s3cret'",
            "put it in a file",
        ),
        (
            "[network]\npeers = ['http://a']",
            "a peer is a host and a port",
        ),
        (
            "listen = 'localhost:0'\nmax_state_age = '1s'",
            "at least 6s",
        ),
        ("version = 2", "has format 2"),
    ] {
        fs::write(node.path("data/node.toml"), settings).unwrap();
        let error = node.error("node --config data/node.toml");
        assert!(
            error.contains(expected) && !error.contains("s3cret"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_node_asks_an_idle_network_for_a_block_before_its_state_turns_stale() {
    let mut node = Node::init(&format!(
        "--idle-block 1h --p2p-listen 127.0.0.1:{}",
        free_ports(1)
    ));
    node.configure("max_state_age = '6s'");
    node.start();
    node.until_recording().await;
    let height = node.height().await;
    until("blocks come without work", async || {
        node.height().await >= height + 2
    })
    .await;
}

#[tokio::test]
async fn a_node_whose_chain_is_ahead_of_its_clock_goes_on_in_order() {
    let node = Node::init("--epoch 100ms");
    let mut genesis = node.genesis();
    genesis.time = genesis.time.plus_millis(3_600_000);
    fs::write(node.path("data/genesis.json"), json!(genesis).to_string()).unwrap();
    let node = node.started();
    let agent = node.agent("a", "*");
    for count in 1..=2 {
        node.mcp(&agent).call("echo", json!({})).await;
        assert_eq!(node.verified(&agent)["tool_calls"], count);
    }
    assert_has(node.log(), "stands still");
    assert_has(
        node.error("account --data-dir visitor"),
        "ahead of this machine's",
    );
}
