//! Where the two revisions of MCP meet, and programs that misbehave in ordinary ways.

use serde_json::{Value, json};
use tenzro_primitives::result_digest;

use crate::{clients::run_client, harness::*};

fn modern() -> (Process, Node, Agent) {
    let node = Node::new();
    let (process, origin) = web_peer("modern_server.py", &[&node.path("seen")]);
    node.serve(json!({"modern": {"url": origin}}));
    let node = node.started();
    let agent = node.agent("a", "*");
    (process, node, agent)
}

#[tokio::test]
async fn an_array_as_output_is_wrapped_for_an_older_client_and_digested_as_it_got_it() {
    let (_server, node, agent) = modern();
    let calls = json!([{"name": "numbers", "arguments": {}}]);
    for (program, script) in [("node", "client.js"), (&python(), "client.py")] {
        let got = |mode| {
            run_client(program, script, mode, &node.mcp(&agent), &calls)["results"][0].take()
        };
        assert_eq!(
            got("legacy")["structuredContent"],
            json!({"result": [1, 2]})
        );
        assert_eq!(got("auto")["structuredContent"], json!([1, 2]));
    }
    let result = node.mcp(&agent).call("numbers", json!({})).await;
    let digest = result_digest(&serde_json::value::to_raw_value(&result).unwrap()).unwrap();
    assert_eq!(text_of(&result), "[1, 2]");
    assert_has(
        node.entries(&agent).await.pop().unwrap(),
        &digest.to_string(),
    );
}

#[tokio::test]
async fn a_tool_with_parameter_headers_works_through_search_and_call() {
    let (_server, node, agent) = modern();
    let calls = json!([
        {"name": "search", "arguments": {"query": "regional"}},
        {"name": "call", "arguments": {"name": "regional", "arguments": {"region": "eu", "count": 2}}},
    ]);
    let got = run_client(
        "node",
        "client.js",
        "auto",
        &node.mcp(&agent).at("compact"),
        &calls,
    );
    assert_eq!(text_of(&got["results"][1]), "eu 2");
}

#[tokio::test]
async fn a_header_and_its_argument_are_compared_as_numbers() {
    let (_server, node, agent) = modern();
    let call = async |count: Value, header: &str| {
        let params = json!({"name": "regional", "arguments": {"count": count}});
        let request = node.mcp(&agent).stateless("tools/call", params, json!({}));
        Events::of(request.header("mcp-param-count", header))
            .await
            .next()
            .await
    };
    assert_eq!(text_of(&call(json!(42.0), "42").await["result"]), "None 42");
    assert_eq!(text_of(&call(json!(42), "42.0").await["result"]), "None 42");
    assert_has(call(json!(42), "43").await, "mcp-param-count");
    assert_has(call(json!("42"), "42.0").await, "mcp-param-count");
}

#[tokio::test]
async fn a_task_outlasts_failures_of_asking_about_it() {
    let (_server, node, agent) = modern();
    assert_eq!(
        text_of(&node.mcp(&agent).call("long", json!({})).await),
        "done"
    );
    let counts = ["tools/call", "tasks/get", "tasks/cancel"].map(|method| node.seen(method).len());
    assert_eq!(counts, [1, 3, 0]);
}

#[tokio::test]
async fn a_programs_reply_that_is_not_quite_json_gives_an_answer_or_an_error() {
    let node = Node::dev();
    let mcp = node.mcp(&node.agent("a", "*"));
    let reply = |text: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","id":ID,"result":{{"content":[{{"type":"text","text":{text}}}]}}}}"#
        )
    };
    let told =
        async |line: String| text_of(&mcp.call("raw", json!({"line": line})).await).to_owned();
    assert_eq!(told(reply("\"café\"")).await, "caf\u{fffd}");
    assert_has(told(reply("NaN")).await, "its reply cannot be read");
    assert_eq!(
        told(format!("Sending {0}\n{0}", reply("\"logged\""))).await,
        "logged"
    );
}

#[tokio::test]
async fn a_program_that_outlives_its_input_gets_sigterm_and_then_no_choice() {
    for is_confined in [true, false] {
        let mut node = Node::new();
        let mut server = faulty_server(&node.path("seen"));
        server["sandbox"] = json!(is_confined);
        node.serve(json!({"mock": server}));
        node.start();
        node.mcp(&node.agent("a", "*"))
            .call("linger", json!({}))
            .await;
        assert!(node.terminate().success());
        assert_eq!(node.seen("SIGTERM").len(), 1);
        let left = std::process::Command::new("pgrep")
            .arg("-f")
            .arg(node.path("seen"))
            .output()
            .unwrap();
        assert!(left.stdout.is_empty());
    }
}
