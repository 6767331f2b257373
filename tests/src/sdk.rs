//! The npm package, from its tarball, outside the checkout.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};
use tenzro_forge::{
    ask_second,
    tampering::{changes, pointers},
};
use tenzro_runtime::{
    Action, HaltKind,
    check::{Item, TermsItem},
};

use crate::harness::*;

/// The specification's example, but for the endpoint and the ids.
const EXAMPLE: &str = r#"
import { TenzroClient } from "tenzro-sdk";
const tz = new TenzroClient({ endpoint: "ENDPOINT" });
const { items } = await tz.duty().verifyEvidence([
  { settlement: { payment_id: "0xPAYMENT" } },
  { terms: { agent_did: "AGENT" } },
]);
for (const item of items) console.log(item.kind, item.verified_on_chain);
"#;

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn install(directory: &Path) {
    outside(
        directory,
        &format!(
            "npm pack --ignore-scripts {}",
            checkout().join("sdk").display()
        ),
    );
    outside(
        directory,
        "npm install --prefer-offline --no-audit --no-fund --no-save --ignore-scripts ./tenzro-sdk-0.1.0.tgz",
    );
}

fn run_script(directory: &Path, line: &str) -> String {
    let path = format!(
        "{}:{}",
        binary("tenzro").parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let output = Command::new("node")
        .args(line.split(' '))
        .current_dir(directory)
        .env("PATH", path)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn the_package_pays_proves_and_claims_in_node_and_in_a_browser() {
    let port = free_ports(2);
    let node = Node::init(&format!(
        "--epoch 100ms --allow-origin HTTP://127.0.0.1:{port}/"
    ))
    .started();
    let home = node.path("");
    let agent = node.applied(
        "a",
        "allow = ['*']\nspending = {per_payment = 100, per_day = 10000}",
    );
    fs::write(node.path("package.json"), r#"{"type": "module"}"#).unwrap();
    install(&home);

    let payment = node.json(&format!("pay --to {} --amount 5", agent.did));
    let example = EXAMPLE
        .replace("ENDPOINT", &node.url)
        .replace("PAYMENT", payment["payment_id"].as_str().unwrap())
        .replace("AGENT", &agent.did);
    fs::write(node.path("example.ts"), &example).unwrap();
    outside(
        &home,
        &format!(
            "{} --strict --module nodenext --target es2023 example.ts",
            checkout().join("sdk/node_modules/.bin/tsc").display()
        ),
    );
    assert_eq!(
        run_script(&home, "example.js"),
        "settlement true\nterms true\n"
    );

    let args =
        json!({"b": [1.5, null, 1e21], "é": "\u{1}€😀", "10": {}, "9": true, "id": i64::MAX});
    let calls =
        json!([{"result": node.mcp(&agent).call("echo", args.clone()).await, "args": args}]);
    crate::devices::registered(&node, "meter", "--hybrid");
    let reading: Value = node.json("device sign mcp.json --data-dir meter");
    fs::write(node.path("given.json"), json!({"anchor": node.json("genesis anchor"), "node": node.did(), "agent_did": agent.did, "reading": reading, "calls": calls}).to_string()).unwrap();
    fs::copy(peer("sdk_user.js"), node.path("user.js")).unwrap();
    run_script(&home, &format!("user.js {}", node.url));

    let pages = run_script(
        &home,
        &format!("{} {} {port} {}", peer("sdk_page.js"), node.url, port + 1),
    );
    assert!(
        pages.starts_with("true 3\n") && pages.contains("no answer from the node"),
        "{pages}"
    );
}

#[test]
fn the_escrow_example_pays_for_the_real_call_alone() {
    let directory = tempfile::TempDir::new().unwrap();
    for name in [
        "package.json",
        "party.js",
        "payer.js",
        "run.js",
        "worker.js",
    ] {
        fs::copy(
            checkout().join("examples/escrow").join(name),
            directory.path().join(name),
        )
        .unwrap();
    }
    install(directory.path());
    let story = run_script(directory.path(), "run.js");
    for part in [
        "a forged entry: the evidence is not what",
        "another call: the evidence is not what",
        "PAID     50000 to did:tenzro:agent:",
        "REFUSED  the payer's look",
        "All 14 invoices",
    ] {
        assert_has(&story, part);
    }
}

#[test]
fn no_change_to_a_nodes_reply_makes_the_sdk_believe_something_else() {
    let mut forge = tenzro_forge::Forge::new();
    forge.epoch(1);
    forge.pack();
    let agent = forge.terms.agent_did();
    let terms = |agent_did| Item::Terms(TermsItem { agent_did });
    let statuses = [
        (HaltKind::Quarantine, "quarantined"),
        (HaltKind::LiftQuarantine, "in_force"),
        (HaltKind::Revoke, "revoked"),
    ];
    for (number, (kind, status)) in (0..).zip(statuses) {
        forge
            .submit(
                &forge.root,
                Action::Halt {
                    agent,
                    number,
                    kind,
                },
            )
            .unwrap();
        assert_eq!(json!(forge.check(terms(agent)))["facts"]["status"], status);
    }
    let items = [
        Item::Audit(Box::new(tenzro_forge::items::item(&forge, 0))),
        terms(agent),
    ];
    let reply = json!(forge.reply(&items));
    let mut all = Vec::new();
    let ask = |reply: &Value| {
        ask_second(&json!({"items": items, "anchor": forge.store.anchor(), "reply": reply}))
    };
    let truth = ask(&reply);
    assert_eq!(truth["items"][0], reply["items"][0]);
    pointers(&reply, String::new(), &mut all);
    for pointer in all
        .iter()
        .filter(|pointer| !pointer.is_empty() && !pointer.starts_with("/proof/items/"))
    {
        for change in changes(reply.pointer(pointer).unwrap()) {
            let mut changed = reply.clone();
            *changed.pointer_mut(pointer).unwrap() = change;
            let answer = ask(&changed);
            assert!(
                answer["verdict"] == "error"
                    || (answer == truth && !pointer.starts_with("/proof/state/")),
                "{pointer}: {answer}"
            );
        }
    }

    forge.terms.expires_at = Some(tenzro_forge::START);
    forge.switch_to_new_agent("b");
    let lapsed = terms(forge.terms.agent_did());
    assert_eq!(
        json!(forge.check(lapsed.clone()))["facts"]["status"],
        "expired"
    );
    assert_has(
        &ask_second(&json!({"items": [lapsed], "anchor": forge.store.anchor(), "reply": reply}))["summary"],
        "has no witness",
    );
    forge.submit(&forge.root, Action::RevokeRoot).unwrap();
    assert_eq!(json!(forge.check(lapsed))["facts"]["status"], "revoked");
}
