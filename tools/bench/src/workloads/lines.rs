//! How many session lines a second four validators commit, all on this machine.
//!
//! A node's next commit has to wait for its last, so it takes many gateways to fill the blocks. The benchmark plays them.

mod gateway;
mod network;

use std::{collections::BTreeSet, time::Instant};

use anyhow::Result;
use futures::future::try_join_all;
use tenzro_audit::MAX_COMMIT_LINES;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_runtime::Applied;

use self::{gateway::Gateway, network::Network};
use super::Workload;
use crate::{
    bench::{Bench, ROUNDS},
    samples::Samples,
};

/// Their commits together are more than a block holds.
const GATEWAYS: usize = 16;

pub async fn run(bench: &Bench) -> Result<()> {
    bench.progress("lines");
    let directory = bench.scratch()?;
    let keys = (0..GATEWAYS)
        .map(|number| SoftwareKey::load_or_create(&directory.path().join(format!("{number}.key"))))
        .collect::<Result<Vec<_>, _>>()?;
    let network = Network::found(bench, directory.path(), &keys).await?;
    let dids: Vec<_> = keys.iter().map(SoftwareKey::did).collect();
    let agents = network
        .root
        .put_terms(MAX_COMMIT_LINES as u64, &dids)
        .await?;
    let joining = keys.iter().zip(network.clients.iter().cycle());
    let mut gateways =
        try_join_all(joining.map(|(key, client)| Gateway::join(key, client, &agents))).await?;

    let [mut rates, mut block_lines, mut free_shares] = <[Samples; 3]>::default();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let commits = gateways.iter_mut().map(async |gateway| {
            let mut applied = Vec::new();
            while start.elapsed() < bench.round() {
                applied.push(gateway.commit().await?);
            }
            anyhow::Ok(applied)
        });
        let applied = try_join_all(commits).await?.concat();
        let lines = (applied.len() * MAX_COMMIT_LINES) as f64;
        rates.push(lines / start.elapsed().as_secs_f64());
        block_lines.push(lines / blocks_of(&applied) as f64);
        let free = applied.iter().filter(|applied| applied.free).count();
        free_shares.push(100.0 * free as f64 / applied.len() as f64);
    }

    let report = bench.report.section(Workload::Lines);
    report.show("Committed by four validators", "lines/s", &rates);
    report.show("A block holds", "lines", &block_lines);
    report.show(
        "A line with its proof",
        "B",
        &gateways.iter().map(Gateway::line_bytes).collect(),
    );
    report.show("Commits within the free quota", "%", &free_shares);
    Ok(())
}

fn blocks_of(applied: &[Applied]) -> usize {
    let heights = applied.iter().map(|applied| applied.height);
    heights.collect::<BTreeSet<_>>().len()
}
