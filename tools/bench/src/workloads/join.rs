//! How long a new node takes to have the state of a chain, and of one with ten times the blocks and entries.

use std::time::Duration;

use anyhow::Result;
use tenzro_primitives::Height;
use tenzro_rpc::methods::GetNodeInfo;

use super::Workload;
use crate::{
    bench::Bench,
    load::Load,
    node::{Node, client_of},
    process::{self, Process},
    report::{Goal::AtMost, RATIO},
    samples::{interleave, milliseconds},
};

const AGENTS: u64 = 100;

pub async fn run(bench: &Bench) -> Result<()> {
    bench.progress("join");
    let blocks = bench.scaled(1000);
    let (short, long) = tokio::try_join!(chain_of(bench, blocks / 10), chain_of(bench, blocks))?;
    let [short, long] = interleave([short, long], async |source| join_ms(source).await).await?;
    let report = bench.report.section(Workload::Join);
    report.show(&format!("At {} blocks", blocks / 10), "ms", &short);
    report.show(&format!("At {blocks} blocks"), "ms", &long);
    report.judge("Slower by", RATIO, &long.over(&short), AtMost(1.5));
    Ok(())
}

/// Each block commits new entries of every agent.
async fn chain_of(bench: &Bench, blocks: u64) -> Result<Node<'_>> {
    let node = Node::new(bench, AGENTS, &["--epoch", "100ms"]).await?;
    let mut load = Load::open(node.calls(), 1).await?;
    while height_of(&node).await? < Height(blocks) {
        load.send(AGENTS).await?;
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    node.commit().await?;
    Ok(node)
}

async fn height_of(node: &Node<'_>) -> Result<Height> {
    Ok(client_of(node.address)?.call(&GetNodeInfo {}).await?.height)
}

/// From the start of the process until it answers at the source's height.
async fn join_ms(source: &Node<'_>) -> Result<f64> {
    let directory = source.bench.scratch()?;
    let (address, peer_address) = (process::free_address()?, process::free_address()?);
    let tenzro = || {
        let mut command = source.bench.command("tenzro");
        command.current_dir(&directory).args(["--data-dir", "data"]);
        command
    };
    let mut init = tenzro();
    init.args(["init", "--join", "--genesis"])
        .arg(source.path("data/genesis.json"));
    init.args([
        "--listen",
        &address.to_string(),
        "--p2p-listen",
        &peer_address.to_string(),
        "--state-from",
        &format!("http://{}", source.address),
    ]);
    process::run(&mut init).await?;

    let (height, client) = (height_of(source).await?, client_of(address)?);
    let mut node = Process::start(tenzro().args(["node", "--config", "data/node.toml"]))?;
    milliseconds(node.until(async || {
        client
            .call(&GetNodeInfo {})
            .await
            .is_ok_and(|info| info.height >= height)
    }))
    .await
}
