//! No agent meets what another has left in a server.

use serde_json::{Value, json};

use crate::harness::*;

async fn node_with(settings: Value, agents: usize) -> (Node, Vec<Mcp>) {
    let node = Node::new();
    let mut server = faulty_server(&node.path("seen"));
    server
        .as_object_mut()
        .unwrap()
        .extend(settings.as_object().unwrap().clone());
    node.serve(json!({"mock": server}));
    let node = node.started();
    let agents = (0..agents)
        .map(|number| node.mcp(&node.agent(&format!("agent{number}"), "*")))
        .collect();
    (node, agents)
}

/// All notes that the agent's process has.
async fn note(agent: &Mcp, text: usize) -> String {
    text_of(&agent.call("note", json!({"text": text})).await).into()
}

#[tokio::test]
async fn each_of_many_agents_has_a_process_of_its_own() {
    let (_node, agents) = node_with(json!({}), 20).await;
    for (number, agent) in agents.iter().enumerate() {
        assert_eq!(note(agent, number).await, format!("[{number}]"));
    }
    assert_eq!(note(&agents[0], 7).await, "[0, 7]");
}

#[tokio::test]
async fn agents_share_a_process_where_the_operator_says_so() {
    let (_node, agents) = node_with(json!({"shared": true}), 2).await;
    note(&agents[0], 0).await;
    assert_eq!(note(&agents[1], 1).await, "[0, 1]");
}

#[tokio::test]
async fn at_the_limit_an_agent_is_refused_and_does_not_share() {
    let (_node, agents) = node_with(json!({"maxProcesses": 1}), 2).await;
    note(&agents[0], 0).await;
    let refusal = note(&agents[1], 1).await;
    assert_has(&refusal, "maxProcesses");
    assert_has(&refusal, "did not run");
}

#[tokio::test]
async fn an_idle_process_ends_and_makes_room() {
    let (_node, agents) = node_with(json!({"maxProcesses": 1, "endIdleAfter": "1s"}), 2).await;
    note(&agents[0], 0).await;
    until("the other agent has a new process", async || {
        note(&agents[1], 1).await == "[1]"
    })
    .await;
}
