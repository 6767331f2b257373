//! What a node did not record, or no longer has, shows in the evidence.

use std::fs;

use serde_json::{Value, json};
use tenzro_evidence::{Period, Scope, Target, Verdict};
use tenzro_forge::{Forge, ask_second};
use tenzro_identity::MachineSigner;
use tenzro_primitives::{Amount, Digest, Timestamp};
use tenzro_runtime::{Action, Terms};

use crate::{
    harness::*,
    restoring::{kinds_of_findings, lose_disk_and_restore},
    retention::{old_node, prune},
};

fn now() -> Timestamp {
    std::time::SystemTime::now().into()
}

async fn sign_in_with_key(node: &Node, agent: &str) -> Value {
    let challenge = node
        .rpc("tenzro_getTokenChallenge", json!({"agent_did": agent}))
        .await;
    let request: tenzro_requests::TokenRequest =
        serde_json::from_value(challenge["request"].clone()).unwrap();
    let file = format!(
        "data/keys/agent-{:.16}.key",
        request.agent_did.digest().to_string()
    );
    let key = tenzro_identity::SoftwareKey::load(&node.path(&file)).unwrap();
    let signature = key
        .sign_as_root(&node.genesis().anchor().chain().statement(&request))
        .unwrap();
    node.rpc_as(
        None,
        "tenzro_issueAccessToken",
        json!({"request": request, "signature": signature}),
    )
    .await
}

fn noted(node: &Node, action: &str) -> Vec<Value> {
    node.json(&format!(
        "agent audit evidence export --agent {} --out admin.json",
        node.did()
    ));
    assert_eq!(node.verify(&node.path("admin.json"), &[]).0, 0);
    let log = read_json(&node.path("admin.json"))["log"].take();
    log.as_array()
        .unwrap()
        .iter()
        .map(|record| record["entry"]["detail"][action].clone())
        .filter(Value::is_object)
        .collect()
}

#[tokio::test]
async fn a_restore_shows_in_every_later_pack_and_a_revoked_agent_does_not_come_back_by_itself() {
    let mut node = Node::init("--epoch 100ms").started();
    let agent = node.applied(
        "a",
        "allow = ['*']\nspending = {per_payment = 5, per_day = 5000}",
    );
    node.mcp(&agent).call("echo", json!({})).await;
    node.verified(&agent);
    node.json("db backup --out backup");
    node.mcp(&agent).call("echo", json!({})).await;
    node.json(&format!("agent revoke {}", agent.did));
    let before_restore = now();
    lose_disk_and_restore(&mut node);
    node.start();

    let did = &agent.did;
    let report = node.verified(&agent);
    assert_eq!(kinds_of_findings(&report), ["session_break"]);
    assert!(!report["summary"].to_string().contains("whole record"));
    assert_has(&report["summary"], "restored from a backup");
    for period in [
        format!("--to {before_restore}"),
        format!("--from {}", now()),
    ] {
        node.json(&format!(
            "agent audit evidence export --agent {did} {period} --out part.json"
        ));
        assert_eq!(
            kinds_of_findings(&node.verify(&node.path("part.json"), &[]).1),
            ["session_break"]
        );
    }
    let api = node.api();
    api.pin(&node).await;
    assert_eq!(
        node.failures(api.package(json!({"to": before_restore})).await.1),
        ["scope"]
    );

    let kinds: Vec<Value> = node.json(&format!("agent audit log {did}"))["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["kind"].clone())
        .collect();
    assert_eq!(kinds, ["token_action", "tool_call", "admin_action"]);
    assert_eq!(
        node.json(&format!("agent audit proof {did} 1"))["audit"]["entry"]["tool"],
        "echo"
    );

    let pay = format!("pay --as {did} --to {did} --amount 1");
    assert_has(node.error(&pay), "tenzro agent resume");
    assert_has(sign_in_with_key(&node, did).await, "tenzro agent resume");
    node.json(&format!("agent resume {did}"));
    node.json(&pay);
    assert_has(sign_in_with_key(&node, did).await, "access_token");
}

#[tokio::test]
async fn a_node_that_has_recorded_serves_nothing_unrecorded_and_earlier_counts_are_a_finding() {
    let mut node = Node::init("--epoch 100ms")
        .with("--identity none")
        .started();
    let agent = node.agent("a", "*");
    node.mcp(&agent).call("echo", json!({})).await;
    let without = node.arguments.split_off(2);
    for _ in 0..2 {
        node.restart();
        let report = node.verified(&agent);
        assert_eq!(kinds_of_findings(&report), ["unrecorded_calls"]);
        assert!(!report["summary"].to_string().contains("whole record"));
    }
    node.arguments.extend(without);
    node.restart();
    assert_eq!(
        (
            node.mcp(&agent).status_of("echo", json!({})).await,
            node.seen("tools/call").len()
        ),
        (503, 1)
    );
    assert_has(&node.health().await.1["problem"], "has recorded before");
}

#[tokio::test]
async fn the_admin_log_says_what_each_name_and_policy_stood_for_without_secrets() {
    let mut node = Node::new().with("--policy policy.cedar");
    let policies = [
        "permit (principal, action, resource);".to_owned(),
        format!(
            "{}permit (principal, action, resource);",
            "// é\npermit (principal, action, resource);\n".repeat(900)
        ),
    ];
    fs::write(node.path("policy.cedar"), &policies[0]).unwrap();
    node.start();
    let mut other = faulty_server(&node.path("seen"));
    other["args"]
        .as_array_mut()
        .unwrap()
        .push("--key=hunter2".into());
    other["env"] = json!({"KEY": "${NODE_SECRET}"});
    node.serve(json!({"mock": other, "billing": {"url": "http://127.0.0.1:1/s/hunter2/mcp"}}));
    fs::write(node.path("policy.cedar"), &policies[1]).unwrap();
    until("both are taken", async || {
        noted(&node, "policy_in_force").len() == 2 && noted(&node, "upstream_in_force").len() == 3
    })
    .await;
    node.serve(json!({"mock": other}));
    node.restart();

    let changes = noted(&node, "upstream_in_force");
    let names: Vec<Value> = changes
        .iter()
        .map(|change| json!([change["name"], change["upstream"]["transport"]]))
        .collect();
    assert_eq!(
        json!(names),
        json!([
            ["mock", "stdio"],
            ["billing", "http"],
            ["mock", "stdio"],
            ["billing", null]
        ])
    );
    assert_has(&changes[2]["upstream"]["target"], "faulty_server.py");
    assert_ne!(
        changes[0]["upstream"]["digest"],
        changes[2]["upstream"]["digest"]
    );
    assert!(!["hunter2", "s3cret"].iter().any(|secret| {
        fs::read_to_string(node.path("admin.json"))
            .unwrap()
            .contains(secret)
    }));
    for policy in policies {
        let parts = noted(&node, "policy_text")
            .into_iter()
            .filter(|part| part["policy"] == json!(Digest::of(policy.as_bytes())));
        assert_eq!(
            parts
                .map(|part| part["text"].as_str().unwrap().to_owned())
                .collect::<String>(),
            policy
        );
    }
}

#[tokio::test]
async fn a_backup_has_the_policy_and_the_servers_and_says_what_it_leaves_out() {
    let mut node = Node::init("").with("--policy policy.cedar");
    fs::write(
        node.path("policy.cedar"),
        "permit (principal, action, resource);",
    )
    .unwrap();
    fs::write(node.path("key.txt"), "k").unwrap();
    node.serve(json!({"mock": {"command": "true", "env": {"KEY": "${file:key.txt}"}}}));
    node.start();
    assert_eq!(
        node.json("db backup --out backup")["left_out"],
        json!([node.path("key.txt")])
    );
    node.kill();
    let servers = fs::read(node.path("mcp.json")).unwrap();
    fs::remove_file(node.path("policy.cedar")).unwrap();
    assert_has(
        &node.json("db restore --from backup --data-dir new")["to_put_back"],
        "policy.cedar is missing",
    );
    assert_eq!(
        fs::read(node.path("new/outside/mcp.json")).unwrap(),
        servers
    );
    assert_has(
        fs::read_to_string(node.path("new/outside/policy.cedar")).unwrap(),
        "permit",
    );
}

#[tokio::test]
async fn a_pruned_period_does_not_pass_for_a_quiet_one() {
    let (node, dids) = old_node(&["a"]).await;
    prune(&node, 183);
    let api = node.api();
    api.pin(&node).await;
    let day = |ago: u64| now().minus(std::time::Duration::from_secs(ago * 86_400));
    let (answer, package) = api.package(json!({"from": day(310), "to": day(290)})).await;
    assert_eq!(
        (&answer["record_count"], node.failures(package)),
        (&json!(0), vec!["scope".to_owned()])
    );
    assert_eq!(
        api.get("/v1/forensics/packages").await["packages"][0]["complete"],
        false
    );
    assert_eq!(
        node.failures(api.package(json!({"from": day(100)})).await.1),
        [""; 0]
    );
    assert_has(
        &node.run_verifier("package.json --pubkey node.pub").1["summary"],
        &format!("from {:.10}", day(100).to_string()),
    );
    let export = node.run(&format!(
        "agent audit evidence export --agent {} --out pack.json",
        dids[0]
    ));
    assert_has(
        String::from_utf8(export.stderr).unwrap(),
        "INCOMPLETE: entries of its period are archived and pruned",
    );
}

#[test]
fn a_root_whose_proofs_pass_64_mib_has_a_pack_and_a_checkpoint() {
    let forge = Forge::with(|genesis| genesis.rules.fee_per_byte = Amount(0));
    let terms = |number: u32| Terms {
        name: format!("agent-{number}"),
        allow: (0..250).map(|tool| format!("{tool:0>250}")).collect(),
        ..forge.terms.clone()
    };
    for batch in Vec::from_iter(0..1120).chunks(14) {
        forge
            .submit(
                &forge.root,
                Action::PutTerms(batch.iter().copied().map(terms).collect()),
            )
            .unwrap();
    }
    let target = Target::Root(forge.root.did());
    let height = forge.store.tip().height;
    let directory = tempfile::tempdir().unwrap();
    let [pack, checkpoint] = ["pack", "checkpoint"].map(|name| directory.path().join(name));
    let create = |path| std::io::BufWriter::new(fs::File::create(path).unwrap());
    tenzro_export::checkpoint(&forge.store, target, height, &mut create(&checkpoint)).unwrap();
    let export = tenzro_export::Export::prepare(
        &forge.store,
        Scope {
            target,
            period: Period::default(),
        },
        height,
        tenzro_export::Shown::Entries,
    );
    export
        .unwrap()
        .write(&forge.store, &mut create(&pack))
        .unwrap();
    assert!(checkpoint.metadata().unwrap().len() > 64 << 20);

    let mut request = tenzro_evidence::Request::new(forge.store.anchor());
    request.checkpoints.push(
        tenzro_evidence::Checkpoint::read(fs::File::open(checkpoint).unwrap(), &request.anchor)
            .unwrap(),
    );
    let report = tenzro_evidence::verify(fs::File::open(&pack).unwrap(), &request).unwrap();
    assert_eq!(report.verdict, Verdict::Verified, "{report}");
    assert_eq!(
        ask_second(&json!({"path": pack, "options": {"anchor": request.anchor}}))["verdict"],
        "verified"
    );
}
