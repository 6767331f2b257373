//! The whole database after a clean stop: entries, indexes, write-ahead logs, and the chain with every agent's Terms.

use anyhow::Result;
use walkdir::WalkDir;

use super::Workload;
use crate::{node::Node, report::Goal::Under};

pub async fn run(node: &mut Node<'_>) -> Result<()> {
    node.bench.progress("disk");
    node.stop().await?;
    let bytes = WalkDir::new(node.path("data/db"))
        .into_iter()
        .map(|file| Ok(file?.metadata()?.len()))
        .sum::<Result<u64>>()?;
    node.start().await?;
    let entries = node.answered_calls.get() + node.agents.len() as u64;
    let size = bytes as f64 / entries as f64;
    let report = node.bench.report.section(Workload::Disk);
    report.judge(
        "The database, for each entry",
        "B",
        &size.into(),
        Under(600.0),
    );
    Ok(())
}
