//! Offline verification of a whole log, and the memory that it and its export take.
//!
//! A pack takes too long to verify in each round. Its one run lies between rounds of bare signatures, and the ratio's spread is theirs.

use anyhow::Result;
use tenzro_primitives::Scheme;

use super::{Workload, archive};
use crate::{
    bench::Bench,
    node::Node,
    pack::{Pack, Verified},
    peers::obsigna,
    report::{
        Goal::{AtLeast, Under},
        RATIO, count,
    },
    samples::{Samples, interleave},
    signatures,
};

/// A pack cannot hold all 10,000 agents, so the first calls on until it has a million entries alone.
pub async fn classical(node: &Node<'_>) -> Result<()> {
    let bench = node.bench;
    bench.progress("lengthening the first agent's log");
    let lacking = bench
        .scaled(1_000_000)
        .saturating_sub(node.first_agents_calls.get() + 1);
    archive::fill(bench, node.calls_by_first(1), lacking.max(1)).await?;
    bench.progress("exporting and verifying it");
    let pack = Pack::of_first_agent(node, Pack::PLAIN).await?;
    let verified = if bench.wants(Workload::Verify) {
        let verified = measure(bench, Workload::Verify, &pack, Scheme::Classical).await?;
        let [theirs] = interleave([()], async |()| {
            obsigna::verify_rate(bench, bench.round() / 3).await
        })
        .await?;
        bench
            .report
            .section(Workload::Verify)
            .show("obsigna", "entries/s", &theirs);
        verified
    } else {
        pack.audit().await?
    };
    if bench.wants(Workload::Memory) {
        let report = bench.report.section(Workload::Memory);
        for (name, peak, bound) in [
            (
                "The node, over its whole life",
                node.peak_megabytes(),
                256.0,
            ),
            ("Export", pack.export.peak_megabytes, 256.0),
            ("Verification", verified.run.peak_megabytes, 256.0),
        ] {
            report.judge(name, "MB", &peak.into(), Under(bound));
        }
    }
    Ok(())
}

/// The entries are one agent's own reports, which fill a node soonest. The pack is compressed, which halves it.
pub async fn hybrid(bench: &Bench) -> Result<()> {
    let entries = bench.scaled(bench.options.hybrid_entries).max(1);
    bench.progress(format!("filling a hybrid node: {} entries", count(entries)));
    let node = Node::new(bench, 1, &["--hybrid"]).await?;
    archive::fill(bench, node.appends(), entries).await?;
    bench.progress("exporting and verifying the hybrid log");
    let pack = Pack::whole(&node, Pack::COMPRESSED).await?;
    let verified = measure(bench, Workload::VerifyHybrid, &pack, Scheme::Hybrid).await?;
    let report = bench.report.section(Workload::VerifyHybrid);
    report.judge(
        "Export's memory",
        "MB",
        &pack.export.peak_megabytes.into(),
        Under(256.0),
    );
    report.judge(
        "Verification's memory",
        "MB",
        &verified.run.peak_megabytes.into(),
        Under(256.0),
    );
    Ok(())
}

async fn measure(
    bench: &Bench,
    workload: Workload,
    pack: &Pack<'_>,
    scheme: Scheme,
) -> Result<Verified> {
    let bare_rate = || signatures::bare_rate(scheme, bench.round() / 3);
    let before = [bare_rate()?, bare_rate()?];
    let verified = pack.audit().await?;
    let bare: Samples = before
        .into_iter()
        .chain([bare_rate()?, bare_rate()?])
        .collect();
    let rate = verified.entries as f64 / verified.run.seconds;

    let report = bench.report.section(workload);
    let name = format!("A pack of {} entries", count(verified.entries));
    report.show(&name, "MB", &pack.megabytes()?.into());
    report.show("Its export", "s", &pack.export.seconds.into());
    report.show("Its verification", "s", &verified.run.seconds.into());
    report.show("tenzro-verify", "entries/s", &rate.into());
    report.show("Bare signatures", "signatures/s", &bare);
    let ratio = bare.map(|bare| rate / bare);
    let bound = match scheme {
        Scheme::Classical => 1.2,
        Scheme::Hybrid => 0.9,
    };
    report.judge("Entries, to bare signatures", RATIO, &ratio, AtLeast(bound));
    Ok(verified)
}
