//! A2A with an upstream agent that is slow, stops half way, or misbehaves.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tenzro_primitives::Digest;

use crate::harness::*;

struct Stage {
    _process: Process,
    node: Node,
    agent: Agent,
}

impl Stage {
    fn new() -> Self {
        Self::with_card("", None)
    }

    /// The agent's URL has this path, and its card is only at `card`.
    fn with_card(path: &str, card: Option<&str>) -> Self {
        let node = Node::new();
        let (process, port) = Process::start(
            Command::new(python())
                .arg(peer("faulty_agent.py"))
                .arg(node.path("seen"))
                .args(card)
                .current_dir(node.path("")),
        );
        let agents = json!({"mock": {"url": format!("http://127.0.0.1:{port}{path}"), "headers": {"Authorization": "Bearer ${NODE_SECRET}"}}});
        fs::write(
            node.path("mcp.json"),
            json!({"a2aAgents": agents}).to_string(),
        )
        .unwrap();
        let node = node.started();
        Self {
            _process: process,
            agent: node.agent("a", "*"),
            node,
        }
    }

    fn a2a(&self) -> Mcp {
        self.node.a2a(&self.agent, "mock")
    }

    fn set_task(&self, task: &Value) {
        fs::write(self.node.path("next"), task.to_string()).unwrap();
        fs::rename(self.node.path("next"), self.node.path("seen.task")).unwrap();
    }

    async fn entries(&self) -> Vec<String> {
        let entries = self.node.entries(&self.agent).await;
        entries
            .iter()
            .map(|entry| {
                format!(
                    "{} {}",
                    entry["tool"].as_str().unwrap(),
                    entry["completion"].as_str().unwrap()
                )
            })
            .collect()
    }
}

fn script(steps: Value) -> Value {
    json!({"message": {"messageId": "m", "parts": []}, "metadata": {"script": steps}})
}

fn task(state: &str) -> Value {
    json!({"id": "t", "status": {"state": format!("TASK_STATE_{state}")}})
}

#[tokio::test]
async fn each_part_of_a_result_is_recorded_before_the_caller_sees_it() {
    let stage = Stage::new();
    let part =
        json!({"artifact": {"artifactId": "a", "parts": [{"text": "zeppelin"}]}, "taskId": "t"});
    let done = json!({"taskId": "t", "status": {"state": "TASK_STATE_COMPLETED"}, "metadata": {"tenzro/entry": "forged"}});
    let mut stream = stage.a2a().stream("SendStreamingMessage", script(json!([{"task": task("WORKING")}, {"artifactUpdate": part}, "go", {"statusUpdate": done}]))).await;
    stream.next().await;
    assert_has(stream.next().await, "zeppelin");
    assert_eq!(stage.entries().await, ["a2a:result unfinished"]);
    assert_eq!(
        stage.node.entries(&stage.agent).await[0]["result_digest"],
        json!(Digest::of(part.to_string().as_bytes()))
    );
    fs::write(stage.node.path("go"), "").unwrap();
    assert_eq!(
        stream.next().await["result"]["statusUpdate"]["metadata"]["tenzro/entry"]["seq"],
        2
    );
    assert_eq!(
        stage.entries().await,
        ["a2a:result unfinished", "a2a:message ok"]
    );
    assert!(
        stage.node.seen("SendStreamingMessage")[0].ends_with("Bearer s3cret")
            && !stage.node.holds_on_disk("zeppelin")
    );
}

#[tokio::test]
async fn only_a_completed_task_or_a_message_counts_as_ok() {
    let stage = Stage::new();
    for result in [
        json!({"task": task("INPUT_REQUIRED")}),
        json!({"task": task("FAILED")}),
        json!({"task": task("CANCELED")}),
        json!(null),
        json!({"what": 1}),
        json!({"message": {"parts": []}}),
    ] {
        stage
            .a2a()
            .ask("SendMessage", script(json!([result])))
            .await;
    }
    assert_eq!(
        stage.entries().await.join(",").replace("a2a:message ", ""),
        "unfinished,error,cancelled,error,error,ok"
    );
}

#[tokio::test]
async fn when_the_upstreams_stream_breaks_the_node_polls_for_the_result() {
    let stage = Stage::new();
    stage.set_task(&task("WORKING"));
    assert_eq!(
        stage
            .a2a()
            .stream(
                "SendStreamingMessage",
                script(json!([{"task": task("WORKING")}]))
            )
            .await
            .rest()
            .await
            .len(),
        1
    );
    assert!(stage.entries().await.is_empty());
    stage.set_task(&task("COMPLETED"));
    until("it is recorded", async || {
        stage.entries().await == ["a2a:message ok"]
    })
    .await;
    assert_has(
        stage
            .a2a()
            .stream("SubscribeToTask", json!({"id": "t"}))
            .await
            .next()
            .await,
        "COMPLETED",
    );
}

#[tokio::test]
async fn a_result_that_comes_after_a_crash_is_recorded_before_it_is_shown() {
    let mut stage = Stage::new();
    stage.set_task(&task("WORKING"));
    stage
        .a2a()
        .ask("SendMessage", script(json!([{"task": task("WORKING")}])))
        .await;
    stage.node.restart();
    stage.set_task(&task("COMPLETED"));
    for _ in 0..2 {
        assert_has(
            stage.a2a().ask("GetTask", json!({"id": "t"})).await,
            "COMPLETED",
        );
        assert_eq!(
            stage.entries().await,
            ["a2a:message interrupted", "a2a:result ok"]
        );
    }
}

#[tokio::test]
async fn a_halt_cancels_the_task_and_ends_the_stream() {
    let stage = Stage::new();
    let mut stream = stage
        .a2a()
        .stream(
            "SendStreamingMessage",
            script(json!([{"task": task("WORKING")}, "never"])),
        )
        .await;
    stream.next().await;
    stage.node.json(&format!("agent stop {}", stage.agent.did));
    assert_has(&stream.next().await["error"], "cancelled");
    assert_eq!(stage.entries().await, ["a2a:message cancelled"]);
    until("the upstream is told", async || {
        !stage.node.seen("CancelTask").is_empty()
    })
    .await;
}

#[tokio::test]
async fn an_upstream_cannot_hand_one_agent_the_task_of_another() {
    let stage = Stage::new();
    let params = script(json!([{"task": task("COMPLETED")}]));
    assert!(stage.a2a().ask("SendMessage", params.clone()).await["result"].is_object());
    assert_eq!(
        stage
            .node
            .a2a(&stage.node.agent("b", "*"), "mock")
            .ask("SendMessage", params)
            .await["error"]["code"],
        -32006
    );
    stage.set_task(&json!({"id": "another", "status": {}}));
    assert_eq!(
        stage.a2a().ask("GetTask", json!({"id": "t"})).await["error"]["code"],
        -32006
    );
}

#[tokio::test]
async fn push_notifications_and_a_version_that_the_upstream_lacks_reach_no_upstream() {
    let stage = Stage::new();
    for member in [
        "taskPushNotificationConfig",
        "task_push_notification_config",
        "pushNotificationConfig",
    ] {
        let mut params = script(json!([]));
        params["configuration"] = json!({member: {"url": stage.node.url}});
        assert_eq!(
            stage.a2a().ask("SendMessage", params).await["error"]["code"],
            -32003
        );
    }
    assert_eq!(
        stage
            .a2a()
            .ask("CreateTaskPushNotificationConfig", json!({}))
            .await["error"]["code"],
        -32003
    );
    for method in [
        "tasks/pushNotificationConfig/set",
        "message/send",
        "SendMessage",
    ] {
        let code = stage
            .a2a()
            .try_send(method, script(json!([])))
            .await
            .unwrap()
            .1["error"]["code"]
            .take();
        assert_eq!(
            code,
            if method.starts_with("tasks") {
                -32003
            } else {
                -32009
            }
        );
    }
    assert!(!stage.node.path("seen").exists());
}

#[tokio::test]
async fn an_answer_to_a_task_does_not_end_on_the_question_that_its_stream_begins_with() {
    let stage = Stage::new();
    stage
        .a2a()
        .ask(
            "SendMessage",
            script(json!([{"task": task("INPUT_REQUIRED")}])),
        )
        .await;
    let mut params =
        script(json!([{"task": task("INPUT_REQUIRED")}, "go", {"task": task("COMPLETED")}]));
    params["message"]["taskId"] = json!("t");
    let mut stream = stage.a2a().stream("SendStreamingMessage", params).await;
    assert_has(stream.next().await, "INPUT_REQUIRED");
    fs::write(stage.node.path("go"), "").unwrap();
    assert_has(stream.next().await, "COMPLETED");
    assert_eq!(
        stage.entries().await,
        ["a2a:message unfinished", "a2a:message ok"]
    );
}

#[tokio::test]
async fn a_stream_goes_on_after_auth_required_and_its_end_is_recorded() {
    let stage = Stage::new();
    let steps = json!([{"task": task("AUTH_REQUIRED")}, "signed-in", {"task": task("COMPLETED")}]);
    let mut stream = stage
        .a2a()
        .stream("SendStreamingMessage", script(steps))
        .await;
    assert_has(stream.next().await, "AUTH_REQUIRED");
    fs::write(stage.node.path("signed-in"), "").unwrap();
    assert_has(stream.next().await, "COMPLETED");
    assert_eq!(
        stage.entries().await,
        ["a2a:message unfinished", "a2a:result ok"]
    );
}

#[tokio::test]
async fn an_internal_error_about_a_task_does_not_end_it() {
    let stage = Stage::new();
    stage.set_task(&json!({"code": -32603, "message": "Not now"}));
    stage
        .a2a()
        .ask("SendMessage", script(json!([{"task": task("WORKING")}])))
        .await;
    until("the node has asked twice", async || {
        stage.node.seen("GetTask").len() >= 2
    })
    .await;
    stage.set_task(&task("COMPLETED"));
    until("the task is recorded", async || {
        stage.entries().await == ["a2a:message ok"]
    })
    .await;
}

#[tokio::test]
async fn a_card_is_found_wherever_the_official_clients_find_it() {
    for (path, card) in [
        ("/team/agent", "/team/agent/.well-known/agent-card.json"),
        ("/team/agent", "/team/.well-known/agent-card.json"),
        ("/team/agent", "/.well-known/agent.json"),
        ("/cards/7", "/cards/7"),
        ("/moved", "/cards/7"),
    ] {
        let stage = Stage::with_card(path, Some(card));
        assert_has(
            stage
                .a2a()
                .ask("SendMessage", script(json!([{"task": task("COMPLETED")}])))
                .await,
            "COMPLETED",
        );
    }
}
