//! Durable appends to one agent's log through `tenzro_recordAuditEntry`, one a request.

use anyhow::Result;

use super::Workload;
use crate::{
    bench::{Bench, CONNECTIONS},
    load::Load,
    node::Node,
    pack,
    peers::obsigna,
    report::{Goal::AtLeast, RATIO},
    samples::interleave,
};

enum Log {
    Ours(Load),
    Obsigna,
}

pub async fn run(bench: &Bench) -> Result<()> {
    bench.progress("appends");
    let node = Node::new(bench, 1, &[]).await?;
    let load = Load::open(node.appends(), CONNECTIONS).await?;
    let [ours, theirs] = interleave([Log::Ours(load), Log::Obsigna], async |log| match log {
        Log::Ours(load) => load.rate(bench.round()).await,
        Log::Obsigna => obsigna::append_rate(bench, bench.round()).await,
    })
    .await?;
    pack::audit(&node).await?;

    let report = bench.report.section(Workload::Appends);
    report.show("Tenzro", "entries/s", &ours);
    report.show("obsigna", "entries/s", &theirs);
    report.judge(
        "Tenzro, to obsigna",
        RATIO,
        &ours.over(&theirs),
        AtLeast(25.0),
    );
    Ok(())
}
