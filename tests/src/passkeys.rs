//! A person's root, in Chromium with virtual authenticators.

use std::fs;

use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn a_person_sets_terms_approves_replaces_a_lost_passkey_and_halts_with_passkeys_alone() {
    let node = Node::dev();
    let on = |devices: &[&str], line: &str| {
        node.signed_on(devices, &format!("{line} --data-dir person"))
    };
    let root = on(&["phone"], "root create").result["root_did"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(root.starts_with("did:tenzro:human:"));
    node.json(&format!("pay --to {root} --amount 1000000"));

    fs::create_dir(node.path("agents")).unwrap();
    for number in 0..200 {
        fs::write(
            node.path(&format!("agents/a{number}.toml")),
            "allow = ['echo', '<img src=x>']\nneeds_approval = ['echo']",
        )
        .unwrap();
    }
    assert_has(
        on(&["nobody"], "agent apply agents").errors,
        "declined in the browser",
    );
    let applied = on(&["phone"], "agent apply agents");
    assert_has(&applied.pages[0], "+ allow \"<img src=x>\"");
    assert_has(&applied.pages[0], "Agents: 200 new");
    let did = applied.result["agents"]["a7"].as_str().unwrap().to_owned();
    let agent = Agent {
        token: on(&["phone"], &format!("agent token {did}")).result["access_token"]
            .as_str()
            .unwrap()
            .into(),
        did,
    };

    let mcp = node.mcp(&agent);
    let arguments = json!({"to": "Ada"});
    let first = mcp.held("echo", &arguments).await;
    assert_has(
        &on(&["phone", "phone"], &format!("approval grant {first}")).pages[1],
        r#"Arguments  {"to":"Ada"}"#,
    );
    assert_eq!(
        mcp.outcome_with("echo", &arguments, &first).await,
        "allowed"
    );
    let second = mcp.held("echo", &arguments).await;
    on(&["phone", "phone"], &format!("approval grant {second}"));

    let passkeys = on(&["key", "phone"], "root add-passkey").result["passkeys"].clone();
    let agent = Agent {
        token: on(&["key"], &format!("agent token {}", agent.did)).result["access_token"]
            .as_str()
            .unwrap()
            .into(),
        ..agent
    };
    let by_the_lost_one = mcp;
    let mcp = node.mcp(&agent);
    let lost = passkeys[0].as_str().unwrap();
    assert_eq!(
        on(&["key"], &format!("root drop-passkey {lost}")).result["passkeys"],
        json!([passkeys[1]])
    );
    assert_has(
        on(
            &["key"],
            &format!("root drop-passkey {}", passkeys[1].as_str().unwrap()),
        )
        .errors,
        "it is its last",
    );
    assert_eq!(
        mcp.outcome_with("echo", &arguments, &second).await,
        "refused approval approver"
    );
    assert_eq!(by_the_lost_one.status_of("echo", json!({})).await, 401);
    assert!(
        on(&["phone"], &format!("agent quarantine {}", agent.did))
            .result
            .is_null()
    );

    // Another machine needs only the root's DID.
    node.json(&format!("root use {root} --data-dir laptop"));
    assert!(
        node.signed_on(
            &["key"],
            &format!("agent quarantine {} --data-dir laptop", agent.did)
        )
        .result["height"]
            .is_u64()
    );
    assert_eq!(
        mcp.outcome("echo", &arguments).await,
        "refused halt quarantine"
    );

    let report = node.verified(&agent);
    assert_eq!(
        (&report["findings"], node.seen("tools/call").len()),
        (&json!([]), 1)
    );
    assert_eq!(node.entries(&agent).await[0]["principal"]["root_did"], root);
    tenzro_forge::tampering::assert_no_change_verifies(&read_json(&node.path("pack.json")));
}
