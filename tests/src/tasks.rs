//! Calls that run as tasks.

use serde_json::{Value, json};

use crate::{clients::run_client, harness::*};

fn research() -> Value {
    json!({"name": "simulate-research-query", "arguments": {"topic": "python", "ambiguous": true}})
}

#[tokio::test]
async fn a_task_of_2025_asks_its_question_and_is_recorded_before_its_result_shows() {
    let node = Node::serving(json!({"all": everything_server()})).await;
    let agent = node.agent("a", "*");
    let other = node.mcp(&node.agent("b", "*"));
    let mcp = node.mcp(&agent);
    let mut params = research();
    let session = mcp.session(json!({"elicitation": {}})).await;
    params["task"] = json!({"ttl": 60_000});
    let task = json!({"taskId": mcp.in_session(&session, "tools/call", params).await.next().await["result"]["task"]["taskId"]});
    until("it needs input", async || {
        mcp.result("tasks/get", task.clone()).await["status"] == "input_required"
    })
    .await;
    for method in ["tasks/get", "tasks/result", "tasks/cancel"] {
        assert_eq!(
            other.try_send(method, task.clone()).await.unwrap().1["error"]["code"],
            -32602
        );
    }
    assert_eq!(
        other.result("tasks/list", json!({})).await["tasks"],
        json!([])
    );
    assert_eq!(
        mcp.result("tasks/list", json!({})).await["tasks"][0]["taskId"],
        task["taskId"]
    );

    // The first stream drops before its question is answered.
    mcp.in_session(&session, "tasks/result", task.clone())
        .await
        .next()
        .await;
    let mut stream = mcp.in_session(&session, "tasks/result", task.clone()).await;
    let ask = stream.next().await;
    assert_eq!(
        ask["params"]["_meta"]["io.modelcontextprotocol/related-task"],
        task
    );
    mcp.request(json!({"jsonrpc": "2.0", "id": ask["id"], "result": {"action": "accept", "content": {"interpretation": "snake"}}})).send().await.unwrap();
    drop(stream);
    until("it completes", async || {
        mcp.result("tasks/get", task.clone()).await["status"] == "completed"
    })
    .await;
    let entries = node.entries(&agent).await;
    let result = mcp.result("tasks/result", task.clone()).await;
    assert_has(text_of(&result), "python (snake)");
    assert_eq!(
        (entries.len(), &entries[0]["hash"]),
        (1, &entry_of(&result)["hash"])
    );
    assert_eq!(
        result["_meta"]["io.modelcontextprotocol/related-task"],
        task
    );
}

#[tokio::test]
async fn a_client_of_2026_gets_the_task_of_an_older_server_as_a_task_or_as_a_plain_call() {
    let node = Node::serving(json!({"all": everything_server()})).await;
    let agent = node.agent("a", "*");
    for mode in ["tasks", "auto"] {
        assert_has(
            text_of(
                &run_client(
                    "node",
                    "attentive_client.js",
                    mode,
                    &node.mcp(&agent),
                    &json!([research()]),
                )["results"][0],
            ),
            "python (snake)",
        );
    }
    assert_eq!(node.entries(&agent).await.len(), 2);
}

#[tokio::test]
async fn cancelling_a_task_tells_its_server_and_leaves_one_entry() {
    let node = Node::serving(
        json!({"server": {"command": "node", "args": [peer("task_server.js"), "cancelled"]}}),
    )
    .await;
    let agent = node.agent("a", "*");
    let mcp = node.mcp(&agent);
    let capabilities =
        json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}});
    let send = async |method: &str, params: &Value| {
        Events::of(mcp.stateless(method, params.clone(), capabilities.clone()))
            .await
            .next()
            .await["result"]
            .take()
    };
    let task = json!({"taskId": send("tools/call", &json!({"name": "greet"})).await["taskId"]});
    assert_eq!(
        mcp.stateless("tasks/get", task.clone(), json!({}))
            .send()
            .await
            .unwrap()
            .status(),
        400
    );
    send("tasks/cancel", &task).await;
    assert_eq!(send("tasks/get", &task).await["status"], "cancelled");
    assert_eq!(
        node.entries(&agent)
            .await
            .iter()
            .map(|entry| &entry["completion"])
            .collect::<Vec<_>>(),
        ["cancelled"]
    );
    until("the server is told", async || {
        node.path("cancelled").exists()
    })
    .await;
}

#[tokio::test]
async fn a_refused_task_fails_with_the_refusal() {
    let node = Node::dev();
    let mcp = node.mcp(&node.agent("a", "echo"));
    let task = json!({"taskId": mcp.result("tools/call", json!({"name": "exit", "task": {}})).await["task"]["taskId"]});
    assert_has(
        text_of(&mcp.result("tasks/result", task.clone()).await),
        "was refused",
    );
    assert_eq!(mcp.result("tasks/get", task).await["status"], "failed");
    assert!(node.seen("tools/call").is_empty());
}
