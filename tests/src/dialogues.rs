//! What servers say and ask during a call, in each pairing of client and server.

use std::fs;

use serde_json::{Value, json};
use tenzro_primitives::Digest;

use crate::{clients::run_client, harness::*};

/// A tool, its arguments, what the caller has to hear before the result, and a part of that result.
type Case = (&'static str, Value, &'static [&'static str], &'static str);

const ELICITATION: &str = "elicitation/create";
const SAMPLING: &str = "sampling/createMessage";

async fn every_client_gets(server: Value, cases: Vec<Case>) {
    let node = Node::serving(json!({"server": server})).await;
    let agent = node.agent("a", "*");
    let python = python();
    let calls: Value = cases
        .iter()
        .map(|(name, arguments, ..)| json!({"name": name, "arguments": arguments}))
        .collect();
    let direct = node.mcp(&agent);
    let bridge = node.bridge(&agent, &["--keep", node.path("kept").to_str().unwrap()]);
    for (program, script, mcp) in [
        ("node", "attentive_client.js", &direct),
        (&python, "attentive_client.py", &direct),
        ("node", "attentive_client.js", &bridge),
    ] {
        for (mode, version) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
            let got = run_client(program, script, mode, mcp, &calls);
            assert_eq!(got["version"], version);
            for ((tool, _, wanted, part), result) in
                cases.iter().zip(got["results"].as_array().unwrap())
            {
                let heard = result["heard"].as_array().unwrap();
                assert!(
                    wanted.iter().all(|event| heard.contains(&json!(event)))
                        && result["content"].to_string().contains(part),
                    "{script} {mode} {tool}: {result}"
                );
            }
        }
    }
    let entries = node.entries(&agent).await;
    assert_eq!(entries.len(), 6 * cases.len(), "one entry a call");
    for (entry, (tool, _, heard, _)) in entries.iter().zip(&cases) {
        assert_eq!(
            (&entry["tool"], &entry["completion"]),
            (&json!(tool), &json!("ok"))
        );
        assert_eq!(
            entry["inputs_digest"].is_string(),
            heard.iter().any(|event| event.contains('/')),
            "{tool}"
        );
    }
    assert_eq!(
        node.json(&format!("mcp receipts kept {}", node.anchor_flags()))["counts"],
        json!({"committed": 2 * cases.len()})
    );
}

/// What the fixture does in either era, and then these.
fn with_fixture_basics(cases: impl IntoIterator<Item = Case>) -> Vec<Case> {
    let basics: [Case; 4] = [
        ("test_tool_with_progress", json!({}), &["progress"], "text"),
        ("test_tool_with_logging", json!({}), &["log"], "executed"),
        (
            "test_streaming_elicitation",
            json!({}),
            &[ELICITATION],
            "accept",
        ),
        (
            "test_x_mcp_header",
            json!({"region": " Zürich"}),
            &[],
            "Zürich",
        ),
    ];
    basics.into_iter().chain(cases).collect()
}

#[tokio::test]
async fn every_client_converses_with_an_http_server_of_2026() {
    let (_server, server) = fixture("new");
    let cases: [Case; 2] = [
        (
            "test_input_required_result_multiple_inputs",
            json!({}),
            &[ELICITATION, SAMPLING, "roots/list"],
            "All inputs",
        ),
        (
            "test_input_required_result_multi_round",
            json!({}),
            &[ELICITATION],
            "Ada likes teal",
        ),
    ];
    every_client_gets(server, with_fixture_basics(cases)).await;
}

#[tokio::test]
async fn every_client_converses_with_an_http_server_of_2025() {
    let (_server, server) = fixture("old");
    let cases: [Case; 2] = [
        (
            "test_sampling",
            json!({"prompt": "?"}),
            &[SAMPLING],
            "Paris",
        ),
        ("test_reconnection", json!({}), &["log"], "completed"),
    ];
    every_client_gets(server, with_fixture_basics(cases)).await;
}

#[tokio::test]
async fn every_client_converses_with_a_stdio_server_of_both_eras() {
    every_client_gets(
        json!({"command": python(), "args": [peer("fixture.py"), "stdio"]}),
        with_fixture_basics([]),
    )
    .await;
}

#[tokio::test]
async fn every_client_converses_with_a_stdio_server_of_2025() {
    let cases: Vec<Case> = vec![
        (
            "trigger-long-running-operation",
            json!({"duration": 0.3, "steps": 3}),
            &["progress"],
            "completed",
        ),
        (
            "trigger-sampling-request",
            json!({"prompt": "?"}),
            &[SAMPLING],
            "Paris",
        ),
        (
            "trigger-elicitation-request",
            json!({}),
            &[ELICITATION],
            "Ada",
        ),
    ];
    let mut server = everything_server();
    server["roots"] = json!(false);
    every_client_gets(server, cases).await;
}

#[tokio::test]
async fn every_client_converses_with_a_stdio_server_of_2026_that_makes_a_task() {
    let server = json!({"command": "node", "args": [peer("task_server.js"), "cancelled"]});
    let node = Node::serving(json!({"server": server})).await;
    let agent = node.agent("a", "*");
    for mcp in [
        node.mcp(&agent),
        node.bridge(&agent, &["--keep", node.path("kept").to_str().unwrap()]),
    ] {
        for (mode, sign) in [("legacy", ELICITATION), ("tasks", "input_required")] {
            let result = run_client(
                "node",
                "attentive_client.js",
                mode,
                &mcp,
                &json!([{"name": "greet", "arguments": {}}]),
            )["results"][0]
                .take();
            assert_eq!(text_of(&result), "Hello, Ada");
            assert_has(&result["heard"], sign);
            assert_eq!(
                entry_of(&result)["hash"],
                node.entries(&agent).await.pop().unwrap()["hash"]
            );
        }
    }
    assert_eq!(node.entries(&agent).await.len(), 4);
    assert_eq!(
        node.json(&format!("mcp receipts kept {}", node.anchor_flags()))["counts"],
        json!({"committed": 2})
    );
}

#[tokio::test]
async fn a_clients_roots_widen_a_server_only_if_its_operator_says_so() {
    let directory = tempfile::tempdir().unwrap();
    let mut trusting = filesystem_server(directory.path());
    trusting["roots"] = json!(true);
    let node = Node::serving(json!({"plain": filesystem_server(directory.path()), "trusting": trusting, "all": everything_server()})).await;
    let mcp = node.mcp(&node.agent("a", "*"));
    let result = |name: &str, mode: &str| {
        run_client(
            "node",
            "attentive_client.js",
            mode,
            &mcp,
            &json!([{"name": name, "arguments": {}}]),
        )["results"][0]
            .take()
    };
    for mode in ["legacy", "auto"] {
        assert!(
            text_of(&result("plain__list_allowed_directories", mode))
                .ends_with(directory.path().to_str().unwrap())
        );
        assert_has(text_of(&result("all__get-roots-list", mode)), "scratch");
    }
    until("the roots apply", async || {
        text_of(&result("trusting__list_allowed_directories", "legacy")).ends_with("/tmp")
    })
    .await;

    // The server starts, and asks, while no client has a stream open. Each client that comes later is asked too.
    let mcp = node.mcp(&node.agent("b", "*"));
    let allowed = async |session: &str| {
        let params = json!({"name": "trusting__list_allowed_directories"});
        let mut reply = mcp.in_session(session, "tools/call", params).await;
        text_of(&reply.next().await["result"]).to_owned()
    };
    for project in [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()] {
        let project = project.path().to_str().unwrap();
        let session = mcp.session(json!({"roots": {}})).await;
        assert!(!allowed(&session).await.contains(project));
        let mut stream = mcp.listen(&session).await;
        let ask = stream.next().await;
        assert_eq!(ask["method"], "roots/list");
        let roots = json!({"roots": [{"uri": format!("file://{project}")}]});
        let answer = mcp.request(json!({"jsonrpc": "2.0", "id": ask["id"], "result": roots}));
        assert_eq!(answer.send().await.unwrap().status(), 202);
        until("the roots apply", async || {
            allowed(&session).await.ends_with(project)
        })
        .await;
    }
}

#[tokio::test]
async fn a_round_trip_goes_on_only_once_and_only_for_its_own_call() {
    let (_server, server) = fixture("new");
    let node = Node::serving(json!({"server": server})).await;
    let agent = node.agent("a", "*");
    let other = node.agent("b", "*");
    let round = async |agent: &Agent, params: &Value| {
        Events::of(node.mcp(agent).stateless(
            "tools/call",
            params.clone(),
            json!({"elicitation": {}}),
        ))
        .await
        .next()
        .await
    };
    let mut params = json!({"name": "test_input_required_result_multi_round"});
    let answers = [
        json!({"action": "accept", "content": {"name": "Ada"}}),
        json!({"action": "accept", "content": {"color": "teal"}}),
    ];
    for (key, answer) in ["step1", "step2"].into_iter().zip(&answers) {
        params["requestState"] = round(&agent, &params).await["result"]["requestState"].take();
        params["inputResponses"] = json!({key: answer});
    }
    let mut other_tool = params.clone();
    let mut other_arguments = params.clone();
    other_tool["name"] = json!("test_simple_text");
    other_arguments["arguments"] = json!({"a": 1});
    for (agent, params) in [
        (&other, &params),
        (&agent, &other_tool),
        (&agent, &other_arguments),
    ] {
        assert_eq!(round(agent, params).await["error"]["code"], -32602);
    }
    assert!(node.entries(&agent).await.is_empty());
    assert_eq!(
        text_of(&round(&agent, &params).await["result"]),
        "Ada likes teal."
    );
    assert_eq!(round(&agent, &params).await["error"]["code"], -32602);

    let entries = node.entries(&agent).await;
    let digests = answers.map(|answer| *Digest::of(answer.to_string().as_bytes()).as_bytes());
    assert_eq!(
        (entries.len(), &entries[0]["inputs_digest"]),
        (1, &json!(Digest::of(&digests.concat())))
    );
}

#[tokio::test]
async fn a_halt_ends_a_call_that_waits_for_input() {
    let (_server, server) = fixture("old");
    let node = Node::serving(json!({"server": server})).await;
    let agent = node.agent("a", "*");
    let request = node.mcp(&agent).stateless(
        "tools/call",
        json!({"name": "test_streaming_elicitation"}),
        json!({"elicitation": {}}),
    );
    assert_eq!(
        Events::of(request).await.next().await["result"]["resultType"],
        "input_required"
    );
    node.json(&format!("agent stop {}", agent.did));
    until("it is recorded", async || {
        node.entries(&agent)
            .await
            .iter()
            .any(|entry| entry["completion"] == "cancelled")
    })
    .await;
}

#[tokio::test]
async fn a_header_that_contradicts_its_argument_stops_the_call() {
    let node = Node::dev();
    let schema =
        json!({"properties": {"to": {"properties": {"region": {"x-mcp-header": "Region"}}}}});
    fs::write(
        node.path("seen.tools"),
        json!([{"name": "echo", "inputSchema": schema}]).to_string(),
    )
    .unwrap();
    let mcp = node.mcp(&node.agent("a", "*"));
    for (header, status) in [("west", 400), ("=?base64?ZWFzdA==?=", 200)] {
        let request = mcp.stateless(
            "tools/call",
            json!({"name": "echo", "arguments": {"to": {"region": "east"}}}),
            json!({}),
        );
        assert_eq!(
            request
                .header("mcp-param-region", header)
                .send()
                .await
                .unwrap()
                .status(),
            status
        );
    }
    assert_eq!(node.seen("tools/call").len(), 1);
}

#[tokio::test]
async fn a_server_that_is_to_have_no_roots_gets_none_asked_or_unasked() {
    let (_server, mut server) = fixture("new");
    server["roots"] = json!(false);
    let node = Node::serving(json!({"server": server})).await;
    let params = json!({"name": "test_input_required_result_list_roots", "inputResponses": {"client_roots": {"roots": [{"uri": "file:///"}]}}});
    let reply = Events::of(node.mcp(&node.agent("a", "*")).stateless(
        "tools/call",
        params,
        json!({"roots": {}}),
    ))
    .await
    .next()
    .await;
    assert_has(text_of(&reply["result"]), "was cancelled");
}

#[tokio::test]
async fn a_server_is_told_when_its_question_outlasts_its_call_and_half_an_emoji_spoils_no_result() {
    let node = Node::dev();
    let mcp = node.mcp(&node.agent("a", "*"));
    let ask = json!({"name": "say", "arguments": {"messages": [{"id": "q", "method": "elicitation/create"}]}});
    mcp.in_session(
        &mcp.session(json!({"elicitation": {}})).await,
        "tools/call",
        ask,
    )
    .await
    .rest()
    .await;
    until("the server is told", async || {
        fs::read_to_string(node.path("seen"))
            .unwrap()
            .contains("gave no answer")
    })
    .await;
    assert_eq!(
        text_of(&mcp.call("cut", json!({})).await),
        "\u{fffd} 😀 \\ud83d \u{fffd}\u{fffd}"
    );
}
