//! The median time of a call that has the gateway to itself.

use std::{
    fs::File,
    io::Write,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::Workload;
use crate::{
    bench::Bench,
    exchange::{Revision, Target},
    load::Load,
    node::Node,
    pack,
    peers::floor,
    peers::{Gateway, mcp_proxy},
    report::{Goal::AtMost, RATIO},
    samples::{Samples, interleave},
    upstream::Upstream,
};

enum Subject {
    Calls(Option<Load>),
    Syncs(File),
}

pub async fn run(bench: &Bench) -> Result<()> {
    bench.progress("latency");
    let node = Node::new(bench, 1, &[]).await?;
    let proxy = mcp_proxy::start(bench, Upstream::Plain).await?;
    let floor = floor::start(bench).await?;
    let direct = Target::open(bench.echo, "/mcp", "echo", Revision::Stateless);
    let subjects = [
        Subject::Calls(Some(Load::open(direct, 1).await?)),
        Subject::Calls(Gateway::load(&proxy, 1).await?),
        Subject::Calls(Some(Load::open(node.calls(), 1).await?)),
        Subject::Calls(Gateway::load(&floor, 1).await?),
        Subject::Syncs(File::create(node.path("probe"))?),
    ];
    let duration = bench.round() / 3;
    let [direct, proxy, ours, floor, sync] = interleave(subjects, async |subject| match subject {
        Subject::Calls(Some(load)) => Ok(load.latencies(duration).await?.median()),
        Subject::Calls(None) => Ok(f64::NAN),
        Subject::Syncs(file) => Ok(syncs(file, duration)?.median()),
    })
    .await?;
    pack::audit(&node).await?;

    let report = bench.report.section(Workload::Latency);
    report.show("Straight to the upstream, p50", "µs", &direct);
    report.show("Through mcp-proxy, p50", "µs", &proxy);
    report.show("Through Tenzro, p50", "µs", &ours);
    report.show("A bare fdatasync, p50", "µs", &sync);
    let added = |through: &Samples| through.with(&direct, |through, direct| through - direct);
    let allowed = added(&proxy).with(&sync, |added, sync| added + 2.0 * sync);
    let name = "What Tenzro adds, to what mcp-proxy adds plus two syncs";
    report.judge(name, RATIO, &added(&ours).over(&allowed), AtMost(1.0));
    report.show(
        "The same for the floor",
        RATIO,
        &added(&floor).over(&allowed),
    );
    Ok(())
}

/// In microseconds, each for an append of about an entry's size.
fn syncs(file: &mut File, duration: Duration) -> Result<Samples> {
    let start = Instant::now();
    let mut times = Samples::default();
    while start.elapsed() < duration {
        file.write_all(&[1; 512])?;
        let written = Instant::now();
        file.sync_data()?;
        times.push(written.elapsed().as_secs_f64() * 1e6);
    }
    Ok(times)
}
