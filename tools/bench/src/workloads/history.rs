//! The same work on two archives, of which one has ten times the entries and agents of the other.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Workload, archive::Archive};
use crate::{
    bench::CONNECTIONS,
    load::Load,
    node::client_of,
    pack::{self, Pack},
    report::{CALLS_A_SECOND, Goal::AtMost, RATIO},
    samples::{Samples, interleave, milliseconds},
};

const PROOFS_A_ROUND: usize = 500;

pub async fn run<'a>(large: &mut Archive<'a>) -> Result<()> {
    let bench = large.node.bench;
    let mut small = Archive::fill(bench, 100_000).await?;
    bench.progress("history");
    let report = bench.report.section(Workload::History);
    let compare = |name: &str, unit, [small, large]: [Samples; 2]| {
        report.show(&format!("{name}, short history"), unit, &small);
        report.show(&format!("{name}, long history"), unit, &large);
        let slowdown = match unit {
            CALLS_A_SECOND => small.over(&large),
            _ => large.over(&small),
        };
        report.judge(
            &format!("{name}, slower by"),
            RATIO,
            &slowdown,
            AtMost(if name == "Proof" { 1.15 } else { 1.25 }),
        );
    };

    // A first start replays a write-ahead log, whose length is chance. It also leaves both with cold caches.
    restart_ms(&mut small).await?;
    restart_ms(large).await?;
    let times = interleave([&mut small, large], async |archive| {
        restart_ms(archive).await
    })
    .await?;
    compare("Restart", "ms", times);

    let mut numbers = 0..;
    let times = interleave([&small, large], async |archive| {
        proof_ms(archive, numbers.by_ref().take(PROOFS_A_ROUND)).await
    });
    compare("Proof", "ms", times.await?);

    let times = interleave([&small, large], async |archive| export_ms(archive).await).await?;
    compare("Export of a period", "ms", times);

    // Last, since it lengthens both histories.
    let loads = [
        Load::open(small.node.calls(), CONNECTIONS).await?,
        Load::open(large.node.calls(), CONNECTIONS).await?,
    ];
    let rates = interleave(loads, async |load| load.rate(bench.round()).await).await?;
    compare("Calls of all agents", CALLS_A_SECOND, rates);
    pack::audit(&small.node).await
}

/// From the start of the process to its first recorded call.
async fn restart_ms(archive: &mut Archive<'_>) -> Result<f64> {
    let node = &mut archive.node;
    node.stop().await?;
    milliseconds(async {
        node.start().await?;
        Load::open(node.calls_by_first(1), 1).await
    })
    .await
}

async fn proof_ms(archive: &Archive<'_>, numbers: impl Iterator<Item = u64>) -> Result<f64> {
    let agent = &archive.node.agents[0];
    // A token is cheaper to check than a root's pass, which would hide the proof's own time.
    let client = client_of(archive.node.address)?.with_bearer(agent.token.clone());
    let mut times = Samples::default();
    for number in numbers {
        times.push(milliseconds(archive.proof(&client, number)).await?);
    }
    Ok(times.median())
}

async fn export_ms(archive: &Archive<'_>) -> Result<f64> {
    let period = &archive.period;
    let scope = vec![
        format!("--agent={}", archive.busy_agent()),
        format!("--from={}", period.from),
        format!("--to={}", period.to),
    ];
    // A node spaces the commits that exports ask for by a second, and that wait is not the export's work.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let pack = Pack::export(&archive.node, Pack::PLAIN, scope).await?;
    let calls = pack.verify().await?.tool_calls;
    ensure!(
        calls == period.calls,
        "the period's pack has {calls} calls, not {}",
        period.calls
    );
    Ok(pack.export.seconds * 1e3)
}
