//! Calls that wait for a person.

use std::fs;

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

const GUARDED: &str = "* --needs-approval echo reply";

#[tokio::test]
async fn a_grant_is_good_for_one_agent_tool_and_arguments_and_works_once() {
    let node = Node::dev();
    let agent = node.agent("a", GUARDED);
    let other = node.agent("b", GUARDED);
    let mcp = node.mcp(&agent);
    let arguments = json!({"amount": 9007199254740993_u64, "to": "zeppelin"});
    let reference = mcp.held("echo", &arguments).await;
    assert_eq!(
        mcp.outcome_with("echo", &arguments, &reference).await,
        "refused approval pending"
    );
    assert_eq!(node.json("approval list")[0]["hash"], reference);
    let asked = node.error(&format!("approval grant {reference}"));
    assert!(
        asked.contains("9007199254740993") && asked.contains("pass --yes"),
        "{asked}"
    );
    node.json(&format!("approval grant {reference} --yes"));
    assert_has(
        node.error(&format!("approval deny {reference}")),
        "granted or denied already",
    );
    assert_eq!(node.json("approval list"), json!([]));

    for (caller, tool, arguments, presented, expected) in [
        (
            &agent,
            "echo",
            &json!({"amount": 9007199254740992_u64, "to": "zeppelin"}),
            &*reference,
            "refused approval mismatch",
        ),
        (
            &agent,
            "reply",
            &arguments,
            &reference,
            "refused approval mismatch",
        ),
        (
            &other,
            "echo",
            &arguments,
            &reference,
            "refused approval unknown",
        ),
        (
            &agent,
            "echo",
            &arguments,
            "my boss said so",
            "refused approval unknown",
        ),
    ] {
        assert_eq!(
            node.mcp(caller)
                .outcome_with(tool, arguments, presented)
                .await,
            expected
        );
        assert_eq!(
            node.entries(caller).await.last().unwrap()["approval"],
            presented
        );
    }
    assert!(node.seen("tools/call").is_empty());

    let mut outcomes =
        join_all((0..16).map(|_| mcp.outcome_with("echo", &arguments, &reference))).await;
    outcomes.sort();
    outcomes.dedup();
    assert_eq!(
        (outcomes, node.seen("tools/call").len()),
        (vec!["allowed".into(), "refused approval used".into()], 1)
    );
    assert_eq!(node.verified(&agent)["findings"], json!([]));
    assert!(!node.holds_on_disk("zeppelin"));
}

#[tokio::test]
async fn each_step_outlives_a_restart_and_forgotten_arguments_are_supplied_again() {
    let mut node = Node::dev();
    let agent = node.agent("a", GUARDED);
    let arguments = json!({"a": 1, "b": 2});
    let reference = node.mcp(&agent).held("echo", &arguments).await;
    node.restart();
    let grant = format!("approval grant {reference} --yes");
    assert_has(node.error(&grant), "has forgotten the call's arguments");
    fs::write(node.path("arguments.json"), r#"{"a": 1, "b": 3}"#).unwrap();
    assert_has(
        node.error(&format!("{grant} --arguments arguments.json")),
        "not the arguments of that call",
    );
    fs::write(
        node.path("arguments.json"),
        "\u{feff}{\"b\": 2.0,\r\n \"a\": 1}",
    )
    .unwrap();
    node.json(&format!("{grant} --arguments arguments.json"));
    for expected in ["allowed", "refused approval used"] {
        node.restart();
        assert_eq!(
            node.mcp(&agent)
                .outcome_with("echo", &arguments, &reference)
                .await,
            expected
        );
    }
}

#[tokio::test]
async fn a_denied_or_expired_approval_opens_nothing_and_only_an_approver_rules() {
    let node = Node::dev();
    let [approver, _] = ["approver", "stranger"]
        .map(|name| node.json(&format!("account --data-dir {name}"))["root_did"].clone());
    let agent = node.applied(
        "a",
        &format!("allow = ['*']\nneeds_approval = ['mock/*']\napprovers = [{approver}]"),
    );
    let mcp = node.mcp(&agent);
    let none = json!({});
    let [denied, brief, orphaned] = [
        mcp.held("denied", &none).await,
        mcp.held("expired", &none).await,
        mcp.held("approver", &none).await,
    ];
    assert_eq!(node.json("approval list --data-dir stranger"), json!([]));
    assert_has(
        node.error(&format!("approval show {denied} --data-dir stranger")),
        "do not let",
    );
    assert_has(
        node.error(&format!("approval grant {denied} --yes")),
        "do not let",
    );
    assert_eq!(
        node.rpc_as(
            Some(&agent.token),
            "tenzro_getHeldCall",
            json!({"reference": denied})
        )
        .await["error"]["code"],
        -32001
    );

    node.json(&format!("approval deny {denied} --data-dir approver"));
    let granted = node.json(&format!(
        "approval grant {brief} --yes --expires-in 2s --data-dir approver"
    ));
    node.json(&format!(
        "approval grant {orphaned} --yes --data-dir approver"
    ));
    let mut forged =
        node.log_of(&agent).await[granted["seq"].as_u64().unwrap() as usize]["detail"].clone();
    let expiry = forged["ruling"]["expires_at"].as_str().unwrap().to_owned();
    forged["ruling"]["held"] = json!(mcp.held("echo", &none).await);
    assert_has(
        node.rpc_error("tenzro_submitApproval", forged).await,
        "-32001 the signature does not hold",
    );

    until("the grant expires", async || {
        node.rpc("tenzro_getNodeInfo", json!({})).await["time"]
            .as_str()
            .unwrap()
            > &*expiry
    })
    .await;
    node.applied("a", "allow = ['*']\nneeds_approval = ['mock/*']");
    for (reference, expected) in [
        (denied, "denied"),
        (brief, "expired"),
        (orphaned, "approver"),
    ] {
        assert_eq!(
            mcp.outcome_with(expected, &none, &reference).await,
            format!("refused approval {expected}")
        );
    }
    assert!(node.seen("tools/call").is_empty());
}

#[tokio::test]
async fn a_grant_does_not_hold_on_a_second_gateway_and_a_halt_holds_on_both() {
    let (mut nodes, _) = network(2, "--epoch 200ms").await;
    nodes[1].configure(&format!(
        "roots = [{}]",
        nodes[0].json("account")["root_did"]
    ));
    nodes[1].restart();
    nodes[1].until_recording().await;
    let here = nodes[0].agent("a", &format!("{GUARDED} --node {}", nodes[1].did()));
    nodes[1].until_level_with(&nodes[0]).await;
    let token: Value =
        nodes[0].json(&format!("agent token {} --rpc {}", here.did, nodes[1].url))["access_token"]
            .clone();
    let there = nodes[1].mcp(&Agent {
        token: token.as_str().unwrap().into(),
        ..here.clone()
    });
    let none = json!({});
    assert_eq!(nodes[1].mcp(&here).status_of("echo", json!({})).await, 401);

    let reference = nodes[0].mcp(&here).held("echo", &none).await;
    nodes[0].json(&format!("approval grant {reference} --yes"));
    assert_eq!(
        there.outcome_with("echo", &none, &reference).await,
        "refused approval unknown"
    );
    assert_eq!(
        nodes[0]
            .mcp(&here)
            .outcome_with("echo", &none, &reference)
            .await,
        "allowed"
    );

    nodes[0].json(&format!("agent quarantine {}", here.did));
    nodes[1].until_level_with(&nodes[0]).await;
    assert_eq!(
        there.outcome("environment", &none).await,
        "refused halt quarantine"
    );
    // An operator's stop needs no chain.
    nodes[0].json(&format!("agent lift-quarantine {}", here.did));
    nodes[1].kill();
    nodes[0].json(&format!("agent stop {}", here.did));
    assert_eq!(
        nodes[0].mcp(&here).outcome("environment", &none).await,
        "refused halt stopped"
    );
    assert!(nodes[1].seen("tools/call").is_empty());
}

#[tokio::test]
async fn a_tool_gets_nothing_that_its_approver_did_not_see_and_a_flood_costs_only_its_own_agent() {
    let node = Node::dev();
    let agent = node.agent("a", GUARDED);
    let flooder = node.agent("b", GUARDED);
    let none = json!({});
    let mcp = node.mcp(&agent);
    let flood = node.mcp(&flooder);
    mcp.held("ECHO", &none).await;
    let reference = mcp.held("echo", &none).await;
    let oldest = flood.held("echo", &none).await;
    for number in 0..256 {
        flood.held("echo", &json!({"n": number})).await;
    }
    assert!(node.json(&format!("approval show {oldest}"))["arguments"].is_null());
    assert_has(
        node.error(&format!(
            "approval grant {reference} --yes --expect-node {}",
            agent.did
        )),
        "the node asked says that it is",
    );
    node.json(&format!("approval grant {reference} --yes"));
    mcp.result("tools/call", json!({"name": "echo", "more": "unseen", "_meta": {"x/y": "unseen", "tenzro/approval": reference}})).await;
    let [seen] = &node.seen("tools/call")[..] else {
        panic!("one call")
    };
    assert!(!seen.contains("unseen"), "{seen}");
}

#[tokio::test]
async fn a_plain_repeat_asks_nobody_again_and_uses_its_grant_once() {
    let mut node = Node::dev();
    let agent = node.agent("a", GUARDED);
    let arguments = json!({"amount": 50});
    let repeated = async |node: &Node| {
        let mcp = node.mcp(&agent);
        let mut outcomes = join_all((0..8).map(|_| mcp.outcome("echo", &arguments))).await;
        outcomes.sort();
        outcomes.retain(|outcome| outcome != "refused approval pending");
        outcomes
    };
    let only_waiting = |node: &Node| {
        let list = node.json("approval list");
        assert_eq!(list.as_array().unwrap().len(), 1);
        list[0]["hash"].as_str().unwrap().to_owned()
    };
    assert_eq!(repeated(&node).await, ["held"]);
    node.restart();
    assert_eq!(repeated(&node).await, [""; 0]);
    node.json(&format!("approval grant {} --yes", only_waiting(&node)));
    node.restart();
    assert_eq!(repeated(&node).await, ["allowed", "held"]);
    node.json(&format!("approval deny {}", only_waiting(&node)));
    assert_eq!(repeated(&node).await, ["held", "refused approval denied"]);
    assert_eq!(node.seen("tools/call").len(), 1);
    assert_eq!(node.verified(&agent)["findings"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_who_hears_of_progress_waits_for_the_ruling_and_one_who_has_left_runs_nothing() {
    let mut node = Node::init("").started();
    let agent = node.agent("a", GUARDED);
    let waiting = async |node: &Node, number: u32| {
        let params =
            json!({"name": "echo", "arguments": {"n": number}, "_meta": {"progressToken": "p"}});
        let mut events =
            Events::of(node.mcp(&agent).stateless("tools/call", params, json!({}))).await;
        let note = events.next().await;
        assert_eq!(note["params"]["progressToken"], "p");
        let message = note["params"]["message"].as_str().unwrap();
        (
            events,
            message
                .trim_end_matches('.')
                .rsplit(' ')
                .next()
                .unwrap()
                .to_owned(),
        )
    };
    let end =
        async |events: Events| text_of(&events.rest().await.pop().unwrap()["result"]).to_owned();

    let (first, reference) = waiting(&node, 1).await;
    let (second, same) = waiting(&node, 1).await;
    assert_eq!(same, reference);
    node.json(&format!("approval grant {reference} --yes"));
    let mut ends = [end(first).await, end(second).await];
    ends.sort();
    assert_has(&ends[0], "the approval has been used");
    assert_eq!(ends[1], r#"{"n": 1}"#);

    let (denied, reference) = waiting(&node, 2).await;
    node.json(&format!("approval deny {reference}"));
    assert_has(end(denied).await, "has denied it");
    let (left, reference) = waiting(&node, 3).await;
    drop(left);
    node.json(&format!("approval grant {reference} --yes"));
    assert_eq!(
        node.mcp(&agent).outcome("echo", &json!({"n": 3})).await,
        "allowed"
    );

    node.configure("approval_wait = '1s'");
    node.restart();
    assert_has(end(waiting(&node, 4).await.0).await, "is held");
    assert_eq!(node.seen("tools/call").len(), 2);
    assert_eq!(node.verified(&agent)["findings"], json!([]));
}
