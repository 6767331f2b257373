//! The operator's access policy.

use std::fs;

use serde_json::json;

use crate::harness::*;

const POLICY: &str = r#"
permit (principal, action, resource in Upstream::"mock") when { context.surface == "mcp" && principal.name != "intern" };
permit (principal, action, resource == Tool::"mock/echo") when { context.arguments.team == "interns" };
@id("no-exit")
forbid (principal in Root::"ROOT", action, resource) when { resource.name == "exit" };
@id("small-amounts")
forbid (principal, action, resource) when { context.arguments has amount && context.arguments.amount > 100 };
"#;

async fn under_policy() -> Node {
    let mut node = Node::dev();
    fs::write(
        node.path("policy.cedar"),
        POLICY.replace("ROOT", node.json("account")["root_did"].as_str().unwrap()),
    )
    .unwrap();
    node.kill();
    node.with("--policy policy.cedar").started()
}

#[tokio::test]
async fn the_policy_reads_agent_root_tool_surface_and_arguments_and_the_dry_run_agrees() {
    let node = under_policy().await;
    let clerk = node.agent("clerk", "*");
    let intern = node.agent("intern", "*");
    assert_eq!(
        node.mcp(&clerk).tool_names().await,
        ["echo", "hang", "verify_evidence"]
    );
    assert_eq!(
        node.mcp(&intern).tool_names().await,
        ["echo", "verify_evidence"]
    );
    for (agent, tool, arguments, expected) in [
        (
            &clerk,
            "echo",
            json!({"amount": 100.0, "note": null}),
            "allowed",
        ),
        (&clerk, "exit", json!({}), "refused policy no-exit"),
        (
            &clerk,
            "echo",
            json!({"amount": 101}),
            "refused policy small-amounts",
        ),
        // Cedar by itself would pass over the rule that these make fail.
        (
            &clerk,
            "echo",
            json!({"amount": 100.5}),
            "refused policy small-amounts",
        ),
        (
            &clerk,
            "echo",
            json!({"amount": "zeppelin"}),
            "refused policy small-amounts",
        ),
        (&intern, "echo", json!({"team": "interns"}), "allowed"),
        (
            &intern,
            "echo",
            json!({"team": "interns", "TEAM": "board"}),
            "refused policy arguments",
        ),
        (
            &intern,
            "echo",
            json!({"team": {"__entity": {"type": "Agent", "id": "zeppelin"}}}),
            "refused policy default",
        ),
    ] {
        let explained = node.json(&format!(
            "policy explain --agent {} --tool mock/{tool} --arguments {arguments}",
            agent.did
        ));
        assert_eq!(
            (
                outcome_of(&explained),
                node.mcp(agent).outcome(tool, &arguments).await
            ),
            (expected.into(), expected.into())
        );
        assert!(!explained.to_string().contains("zeppelin"));
    }
    assert_eq!(
        (
            node.seen("tools/call").len(),
            node.entries(&clerk).await.len()
        ),
        (2, 5)
    );
    assert_eq!(
        node.entries(&clerk).await[1]["policy"],
        node.json("policy check policy.cedar")["policy"]
    );
    assert!(!node.holds_on_disk("zeppelin"));

    fs::write(
        node.path("draft.cedar"),
        "permit (principal, action, resource);",
    )
    .unwrap();
    assert_eq!(
        outcome_of(&node.json(&format!(
            "policy explain --agent {} --tool mock/exit --policy draft.cedar",
            clerk.did
        ))),
        "allowed"
    );
    let params = json!({"agent_did": clerk.did, "upstream": "mock", "tool": "exit"});
    assert_eq!(
        node.rpc_as(Some(&clerk.token), "tenzro_explainDecision", params)
            .await["error"]["code"],
        -32001
    );
}

#[tokio::test]
async fn the_policy_reloads_and_a_broken_file_leaves_the_old_one_and_says_why() {
    let mut node = under_policy().await;
    let agent = node.agent("clerk", "*");
    let none = json!({});
    let mcp = node.mcp(&agent);
    let first = node.health().await.1["policy"]["digest"].take();
    let logged = |node: &Node| {
        node.admin_log(None)
            .iter()
            .filter_map(|detail| detail.get("policy_in_force"))
            .map(|in_force| in_force["policy"].clone())
            .collect::<Vec<_>>()
    };
    until("the first is in the admin log", async || {
        logged(&node) == [first.clone()]
    })
    .await;
    for (text, expected) in [
        ("\npermit (principal, action", "policy.cedar: line 2"),
        (&*"(".repeat(100_000), "levels of brackets"),
    ] {
        fs::write(node.path("policy.cedar"), text).unwrap();
        until("the node says why", async || {
            node.health().await.1["policy"]["problem"]
                .to_string()
                .contains(expected)
        })
        .await;
        assert_eq!(
            (mcp.outcome("echo", &none).await, node.health().await.0),
            ("allowed".into(), 200)
        );
    }
    assert_has(
        node.error("node --dev --listen 127.0.0.1:0 --policy policy.cedar --data-dir other"),
        "levels of brackets",
    );

    fs::write(
        node.path("policy.cedar"),
        "\u{feff}// Nothing is permitted.\r\n",
    )
    .unwrap();
    until("it holds", async || {
        mcp.outcome("echo", &none).await == "refused policy default"
    })
    .await;
    let policy = node.health().await.1["policy"].take();
    assert!(policy["problem"].is_null());
    until("the second is in the admin log", async || {
        logged(&node) == [first.clone(), policy["digest"].clone()]
    })
    .await;
    node.arguments.truncate(node.arguments.len() - 2);
    node.restart();
    until("so is its end", async || {
        logged(&node) == [first.clone(), policy["digest"].clone(), json!(null)]
    })
    .await;
}
