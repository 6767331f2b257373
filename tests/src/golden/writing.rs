//! Writes the golden files.

use super::*;

/// Only for a format that no release has written yet.
#[tokio::test]
#[ignore = "it replaces the golden files"]
async fn write_the_golden_files() {
    let golden = files_of(NEWEST);
    let tpm = Swtpm::start().await;
    let mut node = Node::init(&format!(
        "--epoch 1h --emulated-tpm-root {}",
        tpm.root().display()
    ))
    .with("--identity none")
    .started();
    let agent = node.applied("clerk", "allow = ['echo', 'mock/hang', 'environment']\nmodels = ['m*']\ncalls_per_hour = 99\nskills = ['s']\nneeds_approval = ['environment']\nspending = {per_payment = 1, per_day = 2000}");
    node.mcp(&agent).call("echo", json!({})).await;
    node.kill();
    fs::write(
        node.path("policy.cedar"),
        "permit (principal, action, resource);",
    )
    .unwrap();
    node.arguments
        .splice(2.., ["--policy".into(), "policy.cedar".into()]);
    node.start();
    node.mcp(&agent)
        .result(
            "tools/call",
            json!({"name": "echo", "_meta": {"tenzro/approval": "ticket 9"}}),
        )
        .await;
    node.mcp(&agent).call("exit", json!({})).await;
    node.export(&agent);

    let chain = node.genesis().anchor().chain();
    let home = node.path("");
    outside(
        &home,
        &format!(
            "openssl x509 -in {} -outform der -out issuer.der",
            tpm.intermediate().display()
        ),
    );
    let guest = tpm
        .identity
        .parse::<Location>()
        .unwrap()
        .open(&home, vec![fs::read(node.path("issuer.der")).unwrap()])
        .unwrap();
    let proposal = Proposal {
        number: 0,
        change: Change::Enrol(Box::new(guest.enrolment(&chain, true).unwrap())),
        at: None,
    };
    let validator = load_signing_key(&node.path("data/keys/validator.key")).unwrap();
    node.submit(&validator_transaction(
        &validator,
        Scheme::Classical,
        &chain,
        Action::Propose(Box::new(proposal)),
        Timestamp::MAX,
    ))
    .await;
    for command in [
        "governance show 0 --out decision.json".into(),
        format!(
            "governance propose retire-node {} --compromised-since 1",
            guest.did()
        ),
        format!(
            "governance propose trust-tpm-root {}",
            tpm.intermediate().display()
        ),
        "governance propose recording-levels software,attested".into(),
        "governance propose epoch 59m".into(),
        format!(
            "pay --to {} --amount 5",
            Did::new(DidKind::Machine, Digest::ZERO)
        ),
        "identity rotate-key".into(),
        "governance propose require-hybrid".to_owned(),
    ] {
        node.json(&command);
    }
    let mcp = node.mcp(&agent);
    let bridge = node.bridge(&agent, &["--keep", node.path("kept").to_str().unwrap()]);
    crate::clients::run_client(
        "node",
        "client.js",
        "legacy",
        &bridge,
        &json!([{"name": "echo", "arguments": {}}]),
    );
    fs::rename(
        fs::read_dir(node.path("kept"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path(),
        node.path("receipt.json"),
    )
    .unwrap();
    trade(&node, &agent);
    oversee(&node, &agent).await;
    let api = node.api();
    api.pin(&node).await;
    fs::write(node.path("package.json"), api.package(json!({})).await.1).unwrap();
    fs::write(node.path("api-key.json"), json!(api.key).to_string()).unwrap();
    node.json(&format!(
        "access revoke-api-key {}",
        node.json("access api-key --name old")["key_id"]
            .as_str()
            .unwrap()
    ));
    node.json("access rotate-package-key");
    node.json(&format!("db hold {} --reason lawsuit", agent.did));
    node.export(&agent);
    node.json("agent audit evidence profile --file pack.json --out profile.json");
    let item = node
        .rpc_as(
            Some(&agent.token),
            "tenzro_getAuditProof",
            json!({"agent_did": agent.did, "seq": 1}),
        )
        .await;
    fs::write(node.path("item.json"), item["result"].to_string()).unwrap();

    // One entry that is not committed, and one call that has only its intent.
    mcp.call("echo", json!({})).await;
    tokio::spawn(async move { mcp.try_call("hang", json!({})).await });
    until("the call arrives", async || {
        node.seen("tools/call").len() == 6
    })
    .await;
    node.kill();
    node.configure("mcp_config = 'mcp.json'");
    let mut checkpoint = fs::File::create(node.path("checkpoint.json")).unwrap();
    let root = tenzro_evidence::Target::Root(node.genesis().allocations[0].owner);
    tenzro_export::checkpoint(&node.store(), root, Height(6), &mut checkpoint).unwrap();
    _ = fs::remove_dir_all(golden(""));
    copy_files(|name| node.path(name), golden);
    fs::write(golden("database.txt"), rows(&node.path("data/db"))).unwrap();
}

/// Leaves a device, an agent's payment, and an escrow of each kind.
fn trade(node: &Node, agent: &Agent) {
    let device =
        crate::devices::registered(node, "data", "--identity ed25519 --hybrid")["device_did"]
            .take();
    let device = device.as_str().unwrap();
    let agent = &agent.did;
    node.json(&format!(
        "pay --as {agent} --to {device} --amount 1 --reference r"
    ));
    node.json(&format!(
        "escrow open --payee {agent} --amount 2 --tool mock/echo --node {} --arguments mcp.json",
        node.did()
    ));
    node.json("duty post --amount 3 --reading");
    let task = node.json("task post --amount 4 --reading --description d")["escrow_id"]
        .as_str()
        .unwrap()
        .to_owned();
    node.json(&format!("task take {task} --worker {device}"));
    fs::write(
        node.path("reading.json"),
        node.run("device sign mcp.json").stdout,
    )
    .unwrap();
    node.json(&format!("task deliver {task} --evidence reading.json"));
}

/// Leaves an entry of every other kind, and a person's root with what it signs.
async fn oversee(node: &Node, agent: &Agent) {
    let mcp = node.mcp(agent);
    let did = &agent.did;
    let none = json!({});
    let reference = mcp.held("environment", &none).await;
    node.json(&format!("approval grant {reference} --yes"));
    mcp.outcome_with("environment", &none, &reference).await;
    node.json(&format!("agent pin {did} --yes"));
    fs::write(node.path("seen.echo"), "changed").unwrap();
    mcp.call("echo", json!({})).await;
    fs::remove_file(node.path("seen.echo")).unwrap();
    for (kind, model) in [
        ("model_call", "m1"),
        ("decision", "m1"),
        ("telemetry", "m1"),
        ("model_call", "x"),
    ] {
        let report = json!({"kind": kind, "action": "a", "input_hash": Digest::ZERO, "output_hash": Digest::ZERO, "model_id": model, "confidence": 0.25});
        node.rpc_as(Some(&agent.token), "tenzro_recordAuditEntry", report)
            .await;
    }
    let secret = node.json(&format!("agent client-secret {did}"))["token_id"]
        .as_str()
        .unwrap()
        .to_owned();
    for command in [
        format!("agent revoke-tokens --token-id {secret}"),
        "agent stop".into(),
        "agent resume".into(),
        "agent quarantine".into(),
    ] {
        node.json(&format!("{command} {did}"));
    }
    mcp.call("echo", json!({})).await;
    for command in [
        "agent lift-quarantine",
        "governance propose quarantine",
        "governance propose lift-quarantine",
    ] {
        node.json(&format!("{command} {did}"));
    }
    let on = |devices: &[&str], line: &str| {
        node.signed_on(devices, &format!("{line} --data-dir person"))
            .result
    };
    let person = on(&["phone"], "root create")["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    node.json(&format!("pay --to {person} --amount 9999"));
    let first = on(&["key", "phone"], "root add-passkey")["passkeys"][0]
        .as_str()
        .unwrap()
        .to_owned();
    on(&["key"], &format!("root drop-passkey {first}"));
    on(
        &["key"],
        &format!(
            "root revoke {person} --to {}",
            node.genesis().allocations[0].owner
        ),
    );
    fs::copy(
        node.path("person/passkey-root.json"),
        node.path("passkey-root.json"),
    )
    .unwrap();
}

fn rows(path: &Path) -> String {
    let columns = DB::list_cf(&Options::default(), path).unwrap();
    let database = open_raw(path);
    let mut text = String::new();
    for column in columns {
        for (key, value) in database
            .iterator_cf(database.cf_handle(&column).unwrap(), IteratorMode::Start)
            .map(Result::unwrap)
        {
            writeln!(
                text,
                "{column} {} {}",
                const_hex::encode(key),
                const_hex::encode(value)
            )
            .unwrap();
        }
    }
    text
}
