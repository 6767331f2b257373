//! What users have stored keeps opening. `tests/golden/1` is a node's directory in format 1, with its
//! database as text, and the files that it handed out. Its keys guard nothing else.

use std::{
    fmt::Write,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parity_scale_codec::Encode;
use rocksdb::{DB, IteratorMode, Options};
use serde_json::json;
use tenzro_consensus::Ledger;
use tenzro_identity::{Location, load_signing_key, validator_transaction};
use tenzro_primitives::*;
use tenzro_runtime::{Action, Change, Proposal, Setting};
use tenzro_store::Store;

use crate::{forge::Ticks, harness::*};

const HANDED_OUT: [&str; 12] = [
    "package.json",
    "node.pub",
    "api-key.json",
    "data/device.json",
    "reading.json",
    "profile.json",
    "checkpoint.json",
    "receipt.json",
    "passkey-root.json",
    "pack.json",
    "decision.json",
    "item.json",
];
const KEPT: [&str; 4] = [
    "data/genesis.json",
    "data/member.json",
    "data/node.toml",
    "data/consensus.wal",
];

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("golden/1")
        .join(name)
}

fn copy_files(from: impl Fn(&str) -> PathBuf, to: impl Fn(&str) -> PathBuf) {
    let inside = |directory: String| {
        fs::read_dir(from(&directory))
            .unwrap()
            .map(move |file| format!("{directory}/{}", file.unwrap().file_name().display()))
    };
    let found = inside("data/keys".into()).chain(inside("data/packages".into()).flat_map(inside));
    for name in found.chain(KEPT.into_iter().chain(HANDED_OUT).map(String::from)) {
        fs::create_dir_all(to(&name).parent().unwrap()).unwrap();
        fs::copy(from(&name), to(&name)).unwrap();
        fs::set_permissions(to(&name), PermissionsExt::from_mode(0o600)).unwrap();
    }
}

/// The golden node, not started yet.
fn restored() -> Node {
    let mut node = Node::new();
    copy_files(golden, |name| node.path(name));
    let mut options = Options::default();
    options.create_if_missing(true);
    let mut database = DB::open(&options, node.path("data/db")).unwrap();
    for row in fs::read_to_string(golden("database.txt")).unwrap().lines() {
        let [column, key, value] = row.split(' ').collect::<Vec<_>>()[..] else {
            panic!("a row")
        };
        if database.cf_handle(column).is_none() {
            database.create_cf(column, &options).unwrap();
        }
        database
            .put_cf(
                database.cf_handle(column).unwrap(),
                const_hex::decode(key).unwrap(),
                const_hex::decode(value).unwrap(),
            )
            .unwrap();
    }
    node.arguments = "--config data/node.toml --mcp-config mcp.json"
        .split(' ')
        .map(String::from)
        .collect();
    node
}

#[test]
fn the_files_that_were_handed_out_still_verify() {
    let node = restored();
    assert_eq!(
        node.json("genesis anchor"),
        read_json(&golden("pack.json"))["anchor"]
    );
    let (code, report) = node.verify(&golden("pack.json"), &[]);
    assert_eq!(
        (code, &report["tool_calls"], &report["findings"]),
        (0, &json!(7), &json!([])),
        "{report}"
    );
    let anchor = node.anchor_flags();
    node.json(&format!("agent audit evidence verify --file pack.json --profile profile.json --checkpoint checkpoint.json {anchor}"));
    let pack = read_json(&golden("pack.json"));
    let case = Case {
        pack: &pack,
        anchor: &pack["anchor"],
        asked: &json!({}),
        checkpoint: None,
    };
    case.offer_as_vector(&case.verify());
    assert_eq!(
        node.json(&format!(
            "mcp receipts receipt.json --pack pack.json {anchor}"
        ))["counts"],
        json!({"committed": 1})
    );
    assert!(
        node.json(&format!(
            "governance verify decision.json {}",
            anchor
        ))["record"]["proposal"]["change"]["enrol"]
            .is_object()
    );
    node.json("genesis build data/member.json --out other.json");
    assert_eq!(
        node.failures(fs::read(golden("package.json")).unwrap()),
        [""; 0]
    );
}

#[test]
fn the_blocks_replay_to_the_same_headers_and_give_the_same_pack() {
    let node = restored();
    let (stored, replayed) = (
        node.store(),
        Arc::new(Store::open(&node.path("replayed"), &node.genesis()).unwrap()),
    );
    for height in (1..=stored.tip().height.0).map(Height) {
        let decided = stored.block(height).unwrap().unwrap();
        stored
            .chain_proof(height)
            .unwrap()
            .verify(&stored.anchor())
            .unwrap();
        let (effects, _) = Ledger::new(replayed.clone(), Arc::new(Ticks(0.into())))
            .execute(&decided.block)
            .unwrap();
        replayed.write_block(&decided, &effects).unwrap();
    }
    let (expected, mut text) = (fs::read(golden("pack.json")).unwrap(), Vec::new());
    let agent =
        serde_json::from_value(read_json(&golden("pack.json"))["scope"]["agent_did"].clone())
            .unwrap();
    tenzro_export::Export::prepare(
        &stored,
        tenzro_evidence::Scope::of_agent(agent),
        stored.tip().height,
        true,
    )
    .unwrap()
    .write(&stored, &mut text)
    .unwrap();
    assert!(text == expected);
}

#[tokio::test]
async fn the_node_starts_on_its_directory_and_the_session_goes_on() {
    let node = restored().started();
    let did = read_json(&golden("pack.json"))["scope"]["agent_did"]
        .as_str()
        .unwrap()
        .to_owned();
    let agent = Agent {
        token: node.json(&format!("agent token {did}"))["access_token"]
            .as_str()
            .unwrap()
            .into(),
        did,
    };
    node.mcp(&agent).call("echo", json!({})).await;
    let completions: Vec<_> = node
        .entries(&agent)
        .await
        .iter()
        .map(|entry| entry["completion"].clone())
        .collect();
    assert_eq!(
        json!(completions),
        json!([
            "ok",
            null,
            "ok",
            null,
            "ok",
            null,
            null,
            "ok",
            "interrupted",
            "ok"
        ])
    );
    assert_eq!(node.verified(&agent)["tool_calls"], 10);
    let api = Api {
        url: node.url.clone(),
        key: read_json(&golden("api-key.json")).as_str().unwrap().into(),
    };
    let listed = api.get("/v1/forensics/packages").await["packages"][0].take();
    assert_eq!(
        api.download(&listed).await.1,
        fs::read(golden("package.json")).unwrap()
    );
    for log in ["forensics", "audit"] {
        assert_eq!(
            api.get(&format!("/v1/{log}/verify")).await["chain_intact"],
            true
        );
    }
    assert_eq!(
        node.json("agent audit evidence check --items item.json")["verified"],
        1
    );
    node.json("agent audit evidence check --items reading.json");
    fs::write(
        node.path("reading.json"),
        node.run("device sign mcp.json").stdout,
    )
    .unwrap();
    node.json("agent audit evidence check --items reading.json");
    assert_eq!(node.json("task list --all")[0]["offer"]["description"], "d");
    assert_eq!(
        node.json("root show --data-dir .")["passkeys"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        node.rpc("tenzro_getNodeInfo", json!({})).await["unrecorded"],
        1
    );
}

#[test]
fn the_actions_that_the_golden_chain_lacks_keep_their_bytes() {
    let (did, zeros) = (Did::new(DidKind::Validator, Digest::ZERO), "00".repeat(32));
    let quotas = tenzro_genesis::Quotas {
        commits: 1,
        keys: 2,
        votes: 3,
        halts: 4,
    };
    for (bytes, expected) in [
        (Action::RetireNode.encode(), "04".to_owned()),
        (
            Action::Vote {
                proposal: 2,
                approve: true,
            }
            .encode(),
            "070200000001".into(),
        ),
        (
            Change::Committee {
                remove: vec![did],
                add: Vec::new(),
            }
            .encode(),
            format!("000402{zeros}00"),
        ),
        (
            Change::Set(Setting::ProtocolVersion(2)).encode(),
            "020002000000".into(),
        ),
        (
            Change::Set(Setting::IdleBlockMs(1)).encode(),
            "02020100000000000000".into(),
        ),
        (
            Change::Set(Setting::FeePerByte(Amount(1))).encode(),
            format!("020301{}", &zeros[..30]),
        ),
        (
            Change::Set(Setting::FreePerMinute(quotas)).encode(),
            "020401000000020000000300000004000000".into(),
        ),
        (
            Change::DistrustTpmRoot(Digest::ZERO).encode(),
            format!("05{zeros}"),
        ),
        (Change::FinalityProgram(None).encode(), "0600".into()),
        (
            Action::RefundEscrow {
                escrow_id: Digest::ZERO,
            }
            .encode(),
            format!("0f{zeros}"),
        ),
        (Action::RevokeDevice(did).encode(), format!("1102{zeros}")),
        (
            tenzro_runtime::Condition::FinalityProof {
                image_id: Digest::ZERO,
                journal_digest: Digest::ZERO,
            }
            .encode(),
            format!("02{zeros}{zeros}"),
        ),
        (
            tenzro_runtime::check::Item::FinalityProof(tenzro_runtime::check::FinalityProof {
                journal: vec![1],
                seal: vec![2],
            })
            .encode(),
            "0404010402".into(),
        ),
    ] {
        assert_eq!(const_hex::encode(bytes), expected);
    }
}

/// Only for a format that no release has written yet.
#[tokio::test]
#[ignore = "it replaces the golden files"]
async fn write_the_golden_files() {
    let tpm = Swtpm::start().await;
    let mut node = Node::init(&format!(
        "--epoch 1h --emulated-tpm-root {}",
        tpm.root().display()
    ))
    .with("--identity none")
    .started();
    let agent = node.applied("clerk", "allow = ['echo', 'mock/hang', 'environment']\nmodels = ['m*']\ncalls_per_hour = 99\nskills = ['s']\nneeds_approval = ['environment']\nspending = {per_payment = 1, per_day = 2}");
    node.mcp(&agent).call("echo", json!({})).await;
    node.kill();
    node.arguments.truncate(2);
    node.start();
    node.mcp(&agent)
        .result(
            "tools/call",
            json!({"name": "echo", "_meta": {"tenzro/approval": "ticket 9"}}),
        )
        .await;
    node.mcp(&agent).call("exit", json!({})).await;
    node.export(&agent);

    let (chain, home) = (node.genesis().anchor().chain(), node.path(""));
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
        format!("pay --to {} --amount 5", guest.did()),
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
    let scope = tenzro_evidence::Scope::new(
        None,
        read_json(&node.path("data/genesis.json"))["allocations"][0]["owner"]
            .as_str()
            .map(|did| did.parse().unwrap()),
        Default::default(),
    );
    fs::write(
        node.path("checkpoint.json"),
        tenzro_export::checkpoint(&node.store(), scope.unwrap(), Height(6)).unwrap(),
    )
    .unwrap();
    _ = fs::remove_dir_all(golden(""));
    copy_files(|name| node.path(name), golden);
    fs::write(golden("database.txt"), rows(&node.path("data/db"))).unwrap();
}

/// Leaves a device, an agent's payment, and an escrow of each kind.
fn trade(node: &Node, agent: &Agent) {
    let device =
        crate::devices::registered(node, "data", "--identity ed25519 --hybrid")["device_did"]
            .take();
    let (device, agent) = (device.as_str().unwrap(), &agent.did);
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
    let (mcp, did, none) = (node.mcp(agent), &agent.did, json!({}));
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
    on(&["key"], &format!("root revoke {person}"));
    fs::copy(
        node.path("person/passkey-root.json"),
        node.path("passkey-root.json"),
    )
    .unwrap();
}

fn rows(path: &Path) -> String {
    let columns = DB::list_cf(&Options::default(), path).unwrap();
    let (database, mut text) = (
        DB::open_cf(&Options::default(), path, &columns).unwrap(),
        String::new(),
    );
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
