//! The demo's last step: an operator who holds every key rewrites history, and a witness does not go along.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{
    script::Script,
    stage::Stage,
    story,
    story::{Agent, EVIDENCE},
};

#[derive(Deserialize)]
struct Witness {
    url: String,
    key: String,
}

pub async fn tell(stage: &mut Stage, script: &Script) -> Result<()> {
    stage.step("11. Start a new chain, and an outside witness for it. The auditor keeps an anchor that names the witness.");
    fs::remove_dir_all(stage.data_dir())?;
    stage.start_node().await?;
    let agent = story::create_agent(stage, &script.allow).await?;
    stage
        .run_unseen(&["db", "backup", "--out", "last-week"], 0)
        .await?;
    stage.stop_node().await;
    start_witness(stage).await?;
    stage.start_node().await?;
    story::call(stage, &agent, &script.refused).await?;
    let report = verify_export(stage, &agent, 0).await?;
    let vouching = report
        .lines()
        .find(|line| line.starts_with("These witnesses"));
    stage.say(vouching.context("no witness vouches for the pack")?);

    stage.step("12. The operator, who holds every key, goes back to a backup from before the refused call.");
    stage.stop_node().await;
    fs::remove_dir_all(stage.data_dir())?;
    stage
        .run(&["db", "restore", "--from", "last-week"], 0)
        .await?;
    stage.start_node().await?;
    let report = verify_export(stage, &agent, 1).await?;
    ensure!(
        report.contains("FAIL  witnesses"),
        "the rewritten pack fails for another reason"
    );
    Ok(())
}

async fn start_witness(stage: &mut Stage) -> Result<()> {
    let log_key = stage.run(&["genesis", "anchor", "--log-key"], 0).await?;
    let Witness { url, key } = serde_json::from_str(&stage.start_witness(&log_key).await?)?;
    fs::write(
        stage.directory.join("policy.txt"),
        format!("witness auditor {key}\nquorum auditor\n"),
    )?;
    stage.node_options = vec!["--witness".into(), url, key];
    let arguments = [
        "genesis",
        "anchor",
        "--witness-policy",
        "policy.txt",
        "--out",
        "anchor.json",
    ];
    stage.run(&arguments, 0).await.map(drop)
}

async fn verify_export(stage: &Stage, agent: &Agent, exit_code: i32) -> Result<String> {
    story::export(stage, agent).await?;
    let options = ["verify", "--file", "pack.json", "--anchor", "anchor.json"];
    let report = stage
        .run(&[&EVIDENCE[..], &options].concat(), exit_code)
        .await?;
    story::say_verdict(stage, &report);
    Ok(report)
}
