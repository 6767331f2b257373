//! What users have stored keeps opening. `tests/golden/N` is a node's directory in format N, with its
//! database as text, and the files that it handed out. Its keys guard nothing else.

mod writing;

use std::{
    fmt::Write,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parity_scale_codec::Encode;
use rocksdb::{DB, IteratorMode, Options};
use serde_json::{Value, json};
use tenzro_consensus::Ledger;
use tenzro_forge::Ticks;
use tenzro_identity::{Location, load_signing_key, validator_transaction};
use tenzro_primitives::*;
use tenzro_runtime::{Action, Change, Proposal, Setting};
use tenzro_store::Store;

use crate::harness::*;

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

const NEWEST: u32 = 2;

/// Where a format's files are.
pub fn files_of(format: u32) -> impl Fn(&str) -> PathBuf + Copy {
    move |name| Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("golden/{format}/{name}"))
}

macro_rules! in_each_format {
    ($($test:ident),*) => {$(
        mod $test {
            #[tokio::test]
            async fn in_format_1() {
                super::$test(super::files_of(1)).await;
            }

            #[tokio::test]
            async fn in_format_2() {
                super::$test(super::files_of(2)).await;
            }
        }
    )*};
}

in_each_format!(
    the_files_that_were_handed_out_still_verify,
    the_blocks_replay_to_the_same_headers_and_give_the_same_pack,
    the_node_starts_on_its_directory_and_the_session_goes_on,
    a_backup_of_the_directory_is_restored_with_its_legal_hold
);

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
pub fn restored(golden: impl Fn(&str) -> PathBuf + Copy) -> Node {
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
            database.create_cf(column, &options_of(column)).unwrap();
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

async fn the_files_that_were_handed_out_still_verify(golden: impl Fn(&str) -> PathBuf + Copy) {
    let node = restored(golden);
    let mut anchor = node.json("genesis anchor");
    anchor.as_object_mut().unwrap().remove("log_key").unwrap();
    assert_eq!(anchor, read_json(&golden("pack.json"))["anchor"]);
    let (code, report) = node.verify(&golden("pack.json"), &[]);
    let findings = match read_json(&golden("pack.json"))["version"].as_u64() {
        Some(1) => json!({}),
        _ => json!({"unrecorded_calls": 1}),
    };
    assert_eq!(
        (code, &report["tool_calls"], &report["finding_counts"]),
        (0, &json!(7), &findings),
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

async fn the_blocks_replay_to_the_same_headers_and_give_the_same_pack(
    golden: impl Fn(&str) -> PathBuf + Copy,
) {
    let node = restored(golden);
    let stored = node.store();
    let replayed = Arc::new(Store::open(&node.path("replayed"), &node.genesis()).unwrap());
    for height in (1..=stored.tip().height.0).map(Height) {
        let decided = stored.blocks.get(height).unwrap().unwrap();
        stored
            .blocks
            .chain_proof(height)
            .unwrap()
            .verify(&stored.anchor())
            .unwrap();
        let (effects, _) = Ledger::new(replayed.clone(), Arc::new(Ticks(0.into())))
            .execute(&decided.block)
            .unwrap();
        replayed.blocks.write(&decided, &effects).unwrap();
    }
    let expected = fs::read(golden("pack.json")).unwrap();
    let mut text = Vec::new();
    let agent =
        serde_json::from_value(read_json(&golden("pack.json"))["scope"]["agent_did"].clone())
            .unwrap();
    tenzro_export::Export::prepare(
        &stored,
        tenzro_evidence::Scope::of_agent(agent),
        stored.tip().height,
        tenzro_export::Shown::Entries,
    )
    .unwrap()
    .with_policies(read_json(&golden("pack.json"))["version"] != 1)
    .write(&stored, &mut text)
    .unwrap();
    let mut expected: Value = serde_json::from_slice(&expected).unwrap();
    expected["version"] = NEWEST.into();
    assert!(serde_json::from_slice::<Value>(&text).unwrap() == expected);
}

async fn the_node_starts_on_its_directory_and_the_session_goes_on(
    golden: impl Fn(&str) -> PathBuf + Copy,
) {
    let node = restored(golden).started();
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

/// RocksDB's files are its own affair, so the manifest is written here, as format 1 spells it.
async fn a_backup_of_the_directory_is_restored_with_its_legal_hold(
    golden: impl Fn(&str) -> PathBuf + Copy,
) {
    let mut node = restored(golden);
    outside(&node.path("data"), "find . -type f -fprintf ../names %P\\n");
    let digest = |name| json!(Digest::of(&fs::read(node.path("data").join(name)).unwrap()));
    let names = fs::read_to_string(node.path("names")).unwrap();
    let files: serde_json::Map<_, _> = names
        .lines()
        .map(|name| (name.into(), digest(name)))
        .collect();
    let manifest =
        json!({"version": 1, "time": "2026-01-01T00:00:00.000Z", "height": 1, "files": files});
    fs::write(node.path("data/backup.json"), manifest.to_string()).unwrap();
    fs::rename(node.path("data"), node.path("backup")).unwrap();
    node.json("db restore --from backup");
    node.json("db check");
    node.start();
    assert_has(node.json("db holds"), "lawsuit");
}

#[test]
fn the_actions_that_the_golden_chain_lacks_keep_their_bytes() {
    let did = Did::new(DidKind::Validator, Digest::ZERO);
    let zeros = "00".repeat(32);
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
