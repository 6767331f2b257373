//! Latency at half of the top rate, with arrivals on a fixed schedule and a commit each second.

use std::{cell::Cell, time::Duration};

use anyhow::Result;

use super::Workload;
use crate::{
    bench::{Bench, CONNECTIONS, ROUNDS},
    load::Load,
    node::Node,
    pack::{self, Pack},
    report::{CALLS_A_SECOND, Goal::AtMost, RATIO},
    samples::{Samples, interleave},
};

pub async fn run(bench: &Bench) -> Result<()> {
    bench.progress("tail");
    let node = Node::new(bench, 1, &["--epoch", "1s"]).await?;
    let mut load = Load::open(node.calls(), CONNECTIONS).await?;
    let [top] = interleave([&mut load], async |load| load.rate(bench.round()).await).await?;
    let rate = top.median() / 2.0;
    let duration = bench.round();
    let mut alone = Vec::new();
    let mut exporting = Vec::new();
    for _ in 0..ROUNDS {
        alone.push(load.latencies_at(rate, duration).await?);
        exporting.push(beside_exports(&node, &mut load, rate, duration).await?);
    }
    pack::audit(&node).await?;

    let report = bench.report.section(Workload::Tail);
    report.show("Top rate", CALLS_A_SECOND, &top);
    let at = |rounds: &[Samples], share| -> Samples {
        rounds.iter().map(|round| round.quantile(share)).collect()
    };
    // An export can meet the ratio by raising the median, so the calls alone are judged too.
    for (name, rounds) in [
        ("At half of it", alone),
        ("With an export running", exporting),
    ] {
        let median = at(&rounds, 0.5);
        let slow = at(&rounds, 0.99);
        report.show(&format!("{name}, p50"), "µs", &median);
        report.show(&format!("{name}, p99"), "µs", &slow);
        report.judge(
            &format!("{name}, p99 to p50"),
            RATIO,
            &slow.over(&median),
            AtMost(4.0),
        );
    }
    Ok(())
}

/// One export of the whole log follows another for as long as the calls go on.
async fn beside_exports(
    node: &Node<'_>,
    load: &mut Load,
    rate: f64,
    duration: Duration,
) -> Result<Samples> {
    let is_over = Cell::new(false);
    let calls = async {
        let latencies = load.latencies_at(rate, duration).await;
        is_over.set(true);
        latencies
    };
    let exports = async {
        while !is_over.get() {
            // Each pack is kept, since freeing a large file can stop all syncs of its disk, and is no part of an export.
            Pack::whole(node, Pack::PLAIN).await?.set_aside()?;
        }
        Ok(())
    };
    Ok(tokio::try_join!(calls, exports)?.0)
}
