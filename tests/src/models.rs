//! Model calls through `/llm`, and the link from a reply to the calls that it asks for.

use std::fs;

use serde_json::{Value, json};
use tenzro_primitives::{Json, arguments_digest, json_digest};

use crate::harness::*;

fn scene() -> (Node, Model) {
    let node = Node::init("--epoch 200ms");
    let model = Model::start(&node, "echo", json!({"text": "from the model"}));
    node.stand_before(&model.url);
    (node.started(), model)
}

fn chat(model: &str, stream: bool) -> Value {
    json!({"model": model, "stream": stream, "messages": [{"role": "user", "content": "the secret prompt"}], "tools": [{"function": {"name": "mcp__node__echo"}}]})
}

#[tokio::test]
async fn the_official_clients_work_on_every_route_and_get_refusals_as_their_own_errors() {
    let (node, _model) = scene();
    let agent = node.applied(
        "a",
        "models = ['scripted', 'broken']\nneeds_approval = ['*']",
    );
    let counts = node.through_clients(&agent, "scripted");
    assert_eq!(
        json!(counts),
        json!([
            [10, 5],
            [10, 5],
            [10, 5],
            [10, 5],
            [10, 5],
            [10, 5],
            [10, null]
        ])
    );
    let entries = node.calls(&agent).await;
    for (entry, counts) in entries.iter().zip(&counts) {
        assert_eq!(
            json!([
                entry["kind"],
                entry["surface"],
                entry["self_reported"],
                entry["model_id"],
                entry["completion"],
                [entry["input_tokens"], entry["output_tokens"]]
            ]),
            json!(["model_call", "llm", false, "scripted", "ok", counts])
        );
    }
    assert_eq!(
        column(&entries, "/finish_reason"),
        json!([
            "stop",
            "stop",
            "completed",
            "completed",
            "end_turn",
            "end_turn",
            null
        ])
    );
    for seen in node.model_saw() {
        let key = if seen["path"] == "/v1/messages" {
            "x-api-key"
        } else {
            "authorization"
        };
        assert_has(&seen["headers"][key], PROVIDER_KEY);
        assert!(!seen.to_string().contains(&agent.token));
    }

    for error in node.through_clients(&agent, "dear") {
        assert_has(&error, "PermissionDeniedError");
        assert_has(&error, "do not allow this model");
    }
    let stranger = Agent {
        token: "none".into(),
        ..agent.clone()
    };
    for error in node.through_clients(&stranger, "scripted") {
        assert_has(&error, "AuthenticationError");
    }
    assert_eq!(node.model_saw().len(), 7);
    let broken = node.through_clients(&agent, "broken");
    for streamed in [1, 3, 5] {
        assert_has(&broken[streamed], "ends before its closing event");
    }
    assert_eq!(
        node.verified(&agent)["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["kind"] != "interrupted_call")
            .count(),
        0
    );
}

#[tokio::test]
async fn a_stream_passes_byte_for_byte_and_its_entry_is_there_before_its_last_event() {
    let (node, model) = scene();
    let agent = node.agent("a", "*");
    let body = r#"{ "stream":true, "model":"scripted", "seed": 12345678901234567890, "messages":[{"role":"user","content":"the secret prompt"}], "new": 1.0 }"#;
    let send = async |url: String| {
        http()
            .post(url)
            .bearer_auth(&agent.token)
            .header("tenzro-run", "r-1")
            .header("openai-organization", "other")
            .body(body)
            .send()
            .await
            .unwrap()
    };
    let mut reply = send(format!(
        "{}/llm/openai/chat/completions?beta=true",
        node.url
    ))
    .await;
    let mut text = String::new();
    while !text.contains("[DONE]") {
        text += str::from_utf8(&reply.chunk().await.unwrap().unwrap()).unwrap();
    }
    let entry = node.calls(&agent).await.pop().unwrap();
    assert_eq!(
        text,
        send(format!("{}/v1/chat/completions", model.url))
            .await
            .text()
            .await
            .unwrap()
    );
    let seen = &node.model_saw()[0];
    assert_eq!(
        json!([
            seen["path"],
            seen["body"],
            seen["headers"]["openai-organization"]
        ]),
        json!(["/v1/chat/completions?beta=true", body, null])
    );

    let events: Vec<Value> = text
        .lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .map(|data| serde_json::from_str(data).unwrap_or(data.into()))
        .collect();
    let digests = json!([
        arguments_digest(Some(&Json::from_string(body.into()).unwrap())).unwrap(),
        json_digest(&Json::of(&events)).unwrap(),
        "r-1"
    ]);
    assert_eq!(
        json!([
            entry["arguments_digest"],
            entry["result_digest"],
            entry["run"]
        ]),
        digests
    );
    assert!(!node.holds_on_disk("the secret prompt"));
}

#[tokio::test]
async fn each_failure_leaves_one_true_entry_and_no_request_is_repeated() {
    let (node, model) = scene();
    let agent = node.agent("a", "*");
    for status in [429, 500] {
        let reply = node
            .ask_model(&agent, "chat/completions", &chat(&status.to_string(), true))
            .await;
        assert_eq!(
            (
                reply.status().as_u16(),
                reply.headers()["retry-after"].as_bytes(),
                reply.headers().get("openai-organization")
            ),
            (status, &b"7"[..], None)
        );
        assert_has(reply.text().await.unwrap(), "no luck with Bearer …");
    }
    assert_has(
        node.ask_model(&agent, "chat/completions", &chat("broken", true))
            .await
            .text()
            .await
            .unwrap(),
        "event: error",
    );
    node.ask_model(&agent, "chat/completions", &chat("stalled", true))
        .await
        .chunk()
        .await
        .unwrap();
    until("the hang-up is recorded", async || {
        node.calls(&agent).await.len() == 4
    })
    .await;
    let stalled = node
        .ask_model(&agent, "chat/completions", &chat("stalled", true))
        .await;
    node.json(&format!("agent stop {}", agent.did));
    assert_has(
        stalled.text().await.unwrap(),
        "the operator has stopped the agent",
    );
    node.json(&format!("agent resume {}", agent.did));
    drop(model);
    assert_eq!(
        node.ask_model(&agent, "chat/completions", &chat("scripted", false))
            .await
            .status(),
        502
    );
    assert_eq!(
        column(&node.calls(&agent).await, "/completion"),
        json!([
            "error",
            "error",
            "interrupted",
            "cancelled",
            "cancelled",
            "error"
        ])
    );
    assert_eq!(node.model_saw().len(), 5);
}

#[tokio::test]
async fn a_failed_response_arrives_whole_and_no_status_invites_a_repeat() {
    let (node, _model) = scene();
    let agent = node.agent("a", "*");
    let unpaid = json!({"model": "unpaid", "stream": true, "input": []});
    let stream = node
        .ask_model(&agent, "responses", &unpaid)
        .await
        .text()
        .await
        .unwrap();
    assert_has(&stream, "insufficient_quota");
    assert_has(&stream, "event: response.failed");
    let entry = node.calls(&agent).await.remove(0);
    assert_eq!(
        json!([entry["completion"], entry["finish_reason"]]),
        json!(["error", "failed"])
    );
    assert_eq!(
        node.ask_model(&agent, "chat/completions", &chat("421", false))
            .await
            .status(),
        502
    );
}

#[tokio::test]
async fn the_list_of_models_carries_no_message_to_the_provider() {
    let (node, _model) = scene();
    let agent = node.agent("a", "*");
    for (query, is_refused) in [("limit=5", false), ("note=hello", true)] {
        let request = http().get(format!("{}/llm/openai/models?{query}", node.url));
        let reply = request.bearer_auth(&agent.token).send().await.unwrap();
        assert_eq!(reply.status() == 400, is_refused);
    }
}

#[tokio::test]
async fn no_other_route_member_or_spelling_gets_past_the_terms() {
    let (node, _model) = scene();
    let agent = node.applied("a", "models = ['scripted']");
    for (route, body, status) in [
        (
            "chat/completions?%6Dodel=dear",
            chat("scripted", false),
            400,
        ),
        ("batches", json!({"model": "scripted"}), 404),
        (
            "deployments/dear/chat/completions",
            json!({"model": "scripted"}),
            404,
        ),
        (
            "chat/completions",
            json!({"model": "scripted", "Model": "dear"}),
            400,
        ),
        (
            "chat/completions",
            json!({"model": "scripted", "models": ["dear"]}),
            400,
        ),
        ("chat/completions", json!({"messages": []}), 400),
        (
            "responses",
            json!({"model": "scripted", "background": true}),
            400,
        ),
    ] {
        assert_eq!(
            node.ask_model(&agent, route, &body).await.status(),
            status,
            "{route} {body}"
        );
    }
    assert_eq!(node.model_saw().len(), 0);
    let list = |token: &str| {
        http()
            .get(format!("{}/llm/openai/models", node.url))
            .bearer_auth(token)
            .send()
    };
    assert_eq!(
        [
            list(&agent.token).await.unwrap().status(),
            list("none").await.unwrap().status()
        ],
        [200, 401]
    );
}

#[tokio::test]
async fn the_budget_counts_streams_that_ask_for_no_count_and_hang_ups_and_outlasts_a_restart() {
    let (mut node, _model) = scene();
    let [counted, hasty] = [("counted", 30), ("hasty", 15)]
        .map(|(name, most)| node.applied(name, &format!("tokens_per_day = {most}")));
    for _ in 0..2 {
        let text = node
            .ask_model(&counted, "chat/completions", &chat("scripted", true))
            .await
            .text()
            .await
            .unwrap();
        assert!(text.contains("[DONE]") && !text.contains("usage"), "{text}");
    }
    node.ask_model(&hasty, "chat/completions", &chat("stalled", true))
        .await
        .chunk()
        .await
        .unwrap();
    until("the hang-up is recorded", async || {
        node.calls(&hasty).await.len() == 1
    })
    .await;
    node.restart();
    for agent in [&counted, &hasty] {
        let refusal = node
            .ask_model(agent, "chat/completions", &chat("scripted", false))
            .await;
        assert_eq!(refusal.status(), 429);
        assert_has(refusal.text().await.unwrap(), "tokens a day");
    }
    assert_eq!(
        column(&node.calls(&counted).await, "/output_tokens"),
        json!([5, 5, null])
    );
}

#[tokio::test]
async fn a_call_shares_its_commitment_with_the_reply_that_asked_for_it_once() {
    let (mut node, _model) = scene();
    let [agent, other] = ["a", "b"].map(|name| node.agent(name, "*"));
    let asked = json!({"text": "from the model"});
    node.ask_model(&agent, "chat/completions", &chat("scripted", true))
        .await
        .text()
        .await
        .unwrap();
    node.restart();
    node.mcp(&other).call("echo", asked.clone()).await;
    for arguments in [
        json!({"text": "its own idea"}),
        asked.clone(),
        asked.clone(),
    ] {
        node.mcp(&agent).call("echo", arguments).await;
    }
    let calls = node.calls(&agent).await;
    assert_eq!(
        column(&calls, "/asked_by"),
        json!([null, null, calls[0]["hash"], null])
    );
    assert_eq!(
        calls[0]["asks"],
        json!([{"tool": "mcp__node__echo", "arguments": calls[2]["commitments"]["arguments"]}])
    );
    assert_ne!(
        calls[2]["commitments"]["arguments"],
        calls[3]["commitments"]["arguments"]
    );
    assert_eq!(node.calls(&other).await[0]["asked_by"], Value::Null);

    // A client may start the tool before the reply has ended.
    let mut reply = node
        .ask_model(&agent, "chat/completions", &chat("pausing", true))
        .await;
    reply.chunk().await.unwrap();
    let ending = async {
        for _ in 0..10 {
            reply.chunk().await.unwrap();
        }
        fs::write(node.path("go"), "").unwrap();
    };
    let mcp = node.mcp(&agent);
    tokio::join!(mcp.call("echo", asked), ending);
    let calls = node.calls(&agent).await;
    assert_eq!(calls[5]["asked_by"], calls[4]["hash"]);
    assert_eq!(node.verified(&agent)["findings"], json!([]));
}

#[tokio::test]
async fn an_approved_call_keeps_the_cause_of_the_call_that_was_held() {
    let (node, _model) = scene();
    let agent = node.agent("a", "* --needs-approval echo");
    let asked = json!({"text": "from the model"});
    node.ask_model(&agent, "chat/completions", &chat("scripted", false))
        .await;
    let reference = node.mcp(&agent).held("echo", &asked).await;
    node.json(&format!("approval grant {reference} --yes"));
    node.ask_model(&agent, "chat/completions", &chat("scripted", false))
        .await;
    assert_eq!(node.mcp(&agent).outcome("echo", &asked).await, "allowed");
    let calls = node.calls(&agent).await;
    assert_eq!(
        json!([calls[3]["asked_by"], calls[3]["commitments"]["arguments"]]),
        json!([calls[0]["hash"], calls[0]["asks"][0]["arguments"]])
    );
    assert_eq!(node.verified(&agent)["findings"], json!([]));
}

#[tokio::test]
async fn the_examples_for_the_agents_sdk_and_langgraph_tell_one_story_each() {
    let (node, _model) = scene();
    node.script("refund", json!({"order": "A-17", "amount": 40}));
    for name in ["with_openai_agents", "with_langgraph"] {
        let example = format!(
            "{}/../examples/agents/{name}.py",
            env!("CARGO_MANIFEST_DIR")
        );
        let agent = node.agent(name, "client/refund");
        assert_has(
            node.run_as(&agent, &python(), &[&example, "scripted"]),
            "Refunded 40 for A-17",
        );
        let calls = node.calls(&agent).await;
        assert_eq!(
            column(&calls, "/asked_by"),
            json!([null, calls[0]["hash"], null])
        );
        assert!(
            calls
                .iter()
                .all(|call| call["run"].is_string() && call["run"] == calls[0]["run"])
        );
        let refused = node.agent(&format!("{name}-refused"), "echo");
        assert_has(
            node.run_as(&refused, &python(), &[&example, "scripted"]),
            "was refused and did not run",
        );
    }
}
