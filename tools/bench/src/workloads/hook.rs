//! A coding agent's hook, from the start of its process to the end, beside a process that does nothing.

use std::{fs, process::Stdio};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;
use tenzro_primitives::Did;
use tokio::process::Command;

use super::Workload;
use crate::{
    bench::Bench,
    node::Node,
    process,
    report::{Goal::AtMost, RATIO},
    samples::{Samples, milliseconds},
};

#[derive(Deserialize)]
struct Installed {
    agent_did: Did,
}

pub async fn run(bench: &Bench) -> Result<()> {
    bench.progress("hook");
    let mut node = Node::new(bench, 1, &[]).await?;
    node.stop().await?;
    fs::write(
        node.path("policy.cedar"),
        "permit (principal, action, resource);",
    )?;
    node.start().await?;
    let install = [
        "hooks",
        "install",
        "claude-code",
        "--settings",
        "settings.json",
    ];
    let Installed { agent_did } = process::run(&mut node.command(&install)).await?.json()?;
    let agent = agent_did.to_string();
    let hook = |moment| node.command(&["hooks", "run", "claude-code", moment, "--agent", &agent]);

    let [mut before, mut after, mut bare] = <[Samples; 3]>::default();
    for number in 0..bench.scaled(200) {
        let event = json!({"session_id": "s", "tool_name": "Read", "tool_input": {"path": "a"}, "tool_use_id": number.to_string(), "tool_response": "b"});
        fs::write(node.path("event.json"), event.to_string())?;
        before.push(time(hook("before"), &node).await?);
        after.push(time(hook("after"), &node).await?);
        bare.push(time(Command::new("true"), &node).await?);
    }
    let report = bench.report.section(Workload::Hook);
    report.judge("Before a tool", "ms", &before, AtMost(20.0));
    report.judge("After it", "ms", &after, AtMost(20.0));
    report.show("Before a tool, to `true`", RATIO, &before.over(&bare));
    Ok(())
}

async fn time(mut command: Command, node: &Node<'_>) -> Result<f64> {
    command
        .stdin(fs::File::open(node.path("event.json"))?)
        .stdout(Stdio::null());
    milliseconds(async {
        ensure!(command.status().await?.success(), "a hook has failed");
        Ok(())
    })
    .await
}
