//! The official conformance suite, through the gateway, to its own fixture.

use std::process::Command;

use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn the_suite_scores_through_the_gateway_what_its_fixture_scores_directly() {
    let (_server, fixture) = fixture("both");
    let mut node = Node::serving(json!({"fixture": fixture})).await;
    let agent = node.agent("a", "*");
    for (revision, count) in [("2026-07-28", 37), ("2025-11-25", 30)] {
        let mut suite = Command::new(peer(".venv/node-22"));
        let output = suite
            .args([
                &peer("conformance.js"),
                &node.mcp(&agent).url,
                &agent.token,
                revision,
            ])
            .current_dir(node.path(""))
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        let summary = text
            .split_once("=== SUMMARY ===")
            .and_then(|(_, rest)| rest.split_once("Total:"))
            .expect("a summary")
            .0;
        // It lists the scenarios that count first.
        let passed = summary
            .trim()
            .lines()
            .take(count)
            .filter(|line| line.starts_with('✓'))
            .count();
        assert!(
            output.status.success() && passed == count,
            "{revision}: {summary}"
        );
        assert!(
            summary
                .lines()
                .all(|line| !line.starts_with('✗') || line.contains("tasks-")),
            "the fixture lacks only tasks: {summary}"
        );
    }
    // The suite leaves round trips unanswered, and they get their entries as the node stops.
    assert!(node.terminate().success());
    node.start();
    assert!(node.verified(&agent)["tool_calls"].as_u64().unwrap() > 60);
}
