//! The command line in daily work: names, searches, statuses and new keys.

use std::{fs, process::Stdio};

use serde_json::{Value, json};

use crate::harness::{Api, Mcp, Node, assert_has, entry_of, outside, until};

/// The tools of the calls that `audit log` prints with these options.
#[track_caller]
fn found(node: &Node, options: &str) -> Value {
    let entries = node.json(&format!("agent audit log {options}"))["entries"].take();
    entries
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|entry| entry.get("tool").cloned())
        .collect()
}

async fn checked(caller: &Mcp, item: &Value) -> Value {
    caller
        .try_call("verify_evidence", json!({"items": [item]}))
        .await
        .unwrap()
        .1["result"]
        .take()
}

#[test]
fn an_agent_goes_by_its_name_or_the_start_of_its_did_and_a_payee_only_if_it_is_ones_own() {
    let node = Node::dev();
    let (ours, theirs) = (node.agent("clerk", "echo"), node.other_tenant());
    for text in ["clerk", &ours.did[..25], &ours.did[17..25].to_uppercase()] {
        assert_eq!(node.json(&format!("agent show {text}"))["name"], "clerk");
    }
    assert_eq!(node.json("agent stop theirs")["agent_did"], theirs.did);
    assert_has(
        node.error("agent show nobody"),
        "no agent here has that name",
    );
    assert_has(
        node.error("pay --to theirs --amount 1"),
        "nor one of your root's agents",
    );
    node.json("pay --to clerk --amount 1");

    node.json("agent create clerk --allow * --data-dir other");
    assert_eq!(node.json("agent stop clerk")["agent_did"], ours.did);
    assert_has(
        node.error("db erase --agent clerk --yes"),
        "give more of the DID",
    );
    assert_has(
        node.error("agent show clerk --data-dir nobody"),
        "give more of the DID",
    );
}

#[test]
fn list_and_show_say_how_an_agent_stands_and_what_its_earlier_terms_were() {
    let node = Node::dev();
    node.applied("desk", "allow = ['echo']");
    node.applied("desk", "allow = ['exit']");
    for (order, status) in [
        ("stop", "stopped"),
        ("quarantine", "quarantined"),
        ("lift-quarantine", "stopped"),
        ("resume", "active"),
    ] {
        node.json(&format!("agent {order} desk"));
        assert_eq!(
            json!([
                node.json("agent list")[0]["status"],
                node.json("agent show desk")["status"]
            ]),
            json!([status, status])
        );
    }
    assert_has(
        String::from_utf8(node.run("agent show desk").stdout).unwrap(),
        "- allow \"echo\"",
    );
    assert_eq!(
        node.json("agent show desk --version 1")["allow"],
        json!(["echo"])
    );
    assert_has(node.error("agent show desk --version 3"), "versions 1 to 2");

    node.agent("sales/desk", "echo");
    fs::write(
        node.path("any.toml"),
        "name = 'sales/desk'\nallow = ['exit']",
    )
    .unwrap();
    node.json("agent apply any.toml --yes");
    assert_eq!(node.json("agent show sales/desk")["version"], 2);
}

#[tokio::test]
async fn the_log_is_searched_across_agents_by_time_tool_outcome_and_run_and_followed() {
    let node = Node::dev();
    let [first, second] = ["first", "second"].map(|name| node.agent(name, "echo environment"));
    let stranger = node.other_tenant();
    node.mcp(&first).call("echo", json!({})).await;
    node.mcp(&stranger).call("echo", json!({})).await;
    node.mcp(&second)
        .result(
            "tools/call",
            json!({"name": "environment", "_meta": {"tenzro/run": "night"}}),
        )
        .await;
    node.mcp(&first).call("exit", json!({})).await;
    let time = node.entries(&second).await[0]["time"]
        .as_str()
        .unwrap()
        .to_owned();
    for (options, tools) in [
        ("--all", json!(["echo", "environment", "exit"])),
        ("first --since 1h", json!(["echo", "exit"])),
        ("--tool MOCK/ECHO", json!(["echo"])),
        ("--tool ec*", json!(["echo"])),
        ("--outcome Refused", json!(["exit"])),
        ("--run night", json!(["environment"])),
        (
            &format!("--from {time} --to {time} --outcome allowed"),
            json!(["environment"]),
        ),
        ("--to 2020-01-01", json!([])),
        ("--tool e --limit 2", json!(["echo", "environment"])),
    ] {
        assert_eq!(found(&node, options), tools, "{options}");
    }

    let mut follow = node.command(&[]);
    follow
        .args("agent audit log --follow --since 1h --outcome refused".split(' '))
        .stdout(fs::File::create(node.path("followed")).unwrap());
    let mut following = follow.stdin(Stdio::null()).spawn().unwrap();
    let printed = || fs::read_to_string(node.path("followed")).unwrap();
    until("the old refusal is printed", async || {
        printed().contains("mock/exit")
    })
    .await;
    node.mcp(&second).call("hang", json!({})).await;
    until("the new one is", async || printed().contains("mock/hang")).await;
    following.kill().unwrap();
    following.wait().unwrap();
    assert_eq!(printed().lines().count(), 2);
}

#[tokio::test]
async fn the_reference_of_a_call_verifies_at_once_and_only_for_its_own_agent() {
    let node = Node::init("--epoch 1h").started();
    let [caller, other] = ["caller", "other"].map(|name| node.mcp(&node.agent(name, "*")));
    let reference = entry_of(&caller.call("echo", json!({})).await).clone();
    let answer = checked(&caller, &reference).await["structuredContent"]["items"][0].take();
    assert_eq!(
        json!([answer["verified_on_chain"], answer["facts"]["tool"]]),
        json!([true, "echo"]),
        "{answer}"
    );
    let mut wrong = reference.clone();
    wrong["seq"] = json!(0);
    for (asker, item) in [(&other, &reference), (&caller, &wrong)] {
        assert_has(
            checked(asker, item).await,
            "no such entry that you may read",
        );
    }
    assert_has(
        node.rpc_error(
            "tenzro_verifyEvidence",
            json!({"items": [{"audit": reference}]}),
        )
        .await,
        "no such entry",
    );
}

#[tokio::test]
async fn after_a_rotation_only_the_new_key_of_a_root_or_an_agent_signs() {
    let mut node = Node::init("").started();
    let agent = node.agent("clerk", "echo --needs-approval echo");
    outside(&node.path(""), "mkdir thief");
    outside(&node.path(""), "cp -a data/keys data/genesis.json thief");
    let (root, old) = (
        node.json("account")["root_did"].take(),
        node.json("agent show clerk")["keys"].take(),
    );
    node.json("agent audit evidence checkpoint --out checkpoint.json");

    let link = node.json("access console-link").to_string();
    let api = Api {
        url: node.url.clone(),
        key: String::new(),
    };
    let secret = link
        .split("#link=")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    let session = api
        .post("/console/api/session", json!({"link": secret}))
        .await
        .1;
    let console = Api {
        key: session["token"].as_str().unwrap().into(),
        ..api
    };
    console.get("/console/api/me").await;
    node.json("root rotate-key");
    assert_eq!(console.bytes("/console/api/me").await.0, 401);
    node.json("agent rotate-key clerk");
    node.restart();
    let keys = node.json("agent show clerk")["keys"].take();
    assert!(node.json("account")["root_did"] == root && keys != old && keys[1].is_null());
    assert_eq!(node.mcp(&agent).status_of("echo", json!({})).await, 401);
    let agent = node.with_token(agent.did);
    let held = node.mcp(&agent).held("echo", &json!({})).await;
    for line in [
        "agent create more --allow *".into(),
        "agent token clerk".into(),
        "agent stop clerk".into(),
        format!("approval grant {held} --yes"),
    ] {
        node.error(&format!("{line} --data-dir thief"));
    }
    node.json(&format!("approval grant {held} --yes"));
    assert_eq!(
        node.mcp(&agent).outcome("echo", &json!({})).await,
        "allowed"
    );
    assert_eq!(node.verified(&agent)["findings"], json!([]));
    assert_eq!(
        node.verify(
            &node.path("pack.json"),
            &[
                "--checkpoint",
                node.path("checkpoint.json").to_str().unwrap()
            ]
        )
        .0,
        0
    );
}

#[tokio::test]
async fn the_report_and_a_proof_say_how_a_call_ended_and_credit_a_grant_only_to_its_own_call() {
    let node = Node::dev();
    let agent = node.agent("clerk", "* --needs-approval echo");
    let (mcp, none) = (node.mcp(&agent), json!({}));
    let held = mcp.held("echo", &none).await;
    node.json(&format!("approval grant {held} --yes"));
    for tool in ["environment", "echo"] {
        assert_eq!(mcp.outcome_with(tool, &none, &held).await, "allowed");
    }
    node.export(&agent);
    node.json(&format!(
        "agent audit evidence report --file pack.json --out report.html {}",
        node.anchor_flags()
    ));
    let page = fs::read_to_string(node.path("report.html")).unwrap();
    let rows = page
        .split("Every call, and who allowed it")
        .nth(1)
        .unwrap()
        .split("</table>")
        .next()
        .unwrap();
    let credited: Vec<&str> = rows
        .split("<tr>")
        .filter(|row| row.contains("granted by its root"))
        .collect();
    assert!(
        matches!(credited[..], [row] if row.contains("echo: done")),
        "{rows}"
    );

    for (seq, words) in [
        (1, "a held call of mock/echo"),
        (5, "an allowed call of mock/echo"),
    ] {
        node.json(&format!("agent audit proof clerk {seq} --out proof.json"));
        assert_has(
            &node.verify(&node.path("proof.json"), &[]).1["summary"],
            words,
        );
    }
}
