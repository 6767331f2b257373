//! Resources, prompts and completions, from the official example server.

use serde_json::{Value, json};
use tenzro_primitives::Digest;

use crate::harness::*;

async fn node() -> Node {
    Node::serving(json!({"all": everything_server(), "mock": faulty_server("seen".as_ref())})).await
}

async fn error(mcp: &Mcp, method: &str, params: Value) -> Value {
    mcp.try_send(method, params).await.unwrap().1["error"].take()
}

#[tokio::test]
async fn reading_a_resource_or_a_prompt_is_decided_and_recorded() {
    let node = node().await;
    let reader = node.agent("reader", "resources:read prompts:simple-*");
    let other = node.agent("other", "echo");
    let mcp = node.mcp(&reader);
    let stranger = node.mcp(&other);
    let listed = mcp.result("resources/list", json!({})).await["resources"][0]["uri"].take();
    for uri in [&listed, &json!("demo://resource/dynamic/text/7")] {
        assert_eq!(
            mcp.result("resources/read", json!({"uri": uri})).await["contents"][0]["uri"],
            *uri
        );
    }
    assert_eq!(
        mcp.result("prompts/list", json!({})).await["prompts"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert!(
        mcp.result("prompts/get", json!({"name": "all__simple-prompt"}))
            .await["messages"]
            .is_array()
    );
    let refusal = error(
        &mcp,
        "prompts/get",
        json!({"name": "all__args-prompt", "arguments": {"city": "Oslo"}}),
    )
    .await;
    assert_eq!(
        (&refusal["code"], &refusal["data"]["tenzro/entry"]["seq"]),
        (&json!(-32003), &json!(4))
    );

    let entries = node.entries(&reader).await;
    let seen: Vec<_> = entries
        .iter()
        .map(|entry| format!("{} {}", entry["tool"].as_str().unwrap(), outcome_of(entry)))
        .collect();
    assert_eq!(
        seen,
        [
            "resources:read allowed",
            "resources:read allowed",
            "prompts:simple-prompt allowed",
            "prompts:args-prompt refused terms allow"
        ]
    );
    assert_eq!(
        entries[0]["arguments_digest"],
        json!(Digest::of(json!({"uri": listed}).to_string().as_bytes()))
    );
    assert_eq!(node.verified(&reader)["findings"], json!([]));

    assert_eq!(
        stranger.result("resources/list", json!({})).await["resources"],
        json!([])
    );
    assert_eq!(
        error(&stranger, "resources/read", json!({"uri": listed})).await["code"],
        -32003
    );
    assert_eq!(
        node.anonymous()
            .try_send("resources/read", json!({"uri": listed}))
            .await
            .unwrap()
            .0,
        401
    );
}

#[tokio::test]
async fn a_tool_cannot_pass_for_a_resource() {
    let node = node().await;
    let mcp = node.mcp(&node.agent("a", "resources:read"));
    assert_eq!(
        mcp.outcome("mock__resources:read", &json!({})).await,
        "refused unknown_tool upstreams"
    );
    assert!(node.seen("tools/call").is_empty());
}

#[tokio::test]
async fn only_an_agent_that_may_use_a_prompt_gets_its_completions() {
    let node = node().await;
    let params = json!({"ref": {"type": "ref/prompt", "name": "all__completable-prompt"}, "argument": {"name": "department", "value": "Eng"}});
    let values = async |options: &str| {
        node.mcp(&node.agent(&options.len().to_string(), options))
            .result("completion/complete", params.clone())
            .await["completion"]["values"]
            .take()
    };
    assert_eq!(values("prompts:*").await, json!(["Engineering"]));
    assert_eq!(
        values("prompts:* --needs-approval prompts:*").await,
        json!([])
    );
    assert_eq!(
        error(
            &node.mcp(&node.agent("b", "echo")),
            "completion/complete",
            params.clone()
        )
        .await["code"],
        -32602
    );
}
