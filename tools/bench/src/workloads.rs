//! The workloads, in the order in which they run.

mod appends;
mod archive;
mod calls;
mod disk;
mod evidence;
mod forensics;
mod history;
mod hook;
mod join;
mod latency;
mod lines;
mod models;
mod servers;
mod shipping;
mod tail;
mod verify;

use anyhow::Result;
use clap::ValueEnum;
use futures::future::LocalBoxFuture;
use serde::Serialize;

use self::archive::Archive;
use crate::bench::Bench;

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// Calls a second, beside the other gateways
    Calls,
    /// The same to a stdio server, with a large result, with a streamed reply, and over TLS
    Servers,
    /// What a gateway adds to a lone call
    Latency,
    /// The 99th percentile at half of the top rate
    Tail,
    /// What the node adds to a model's first token, and its memory with 1,000 streams
    Models,
    /// What a coding agent's hook takes
    Hook,
    /// Calls a second with a replica
    Shipping,
    /// The start of a new node from a snapshot
    Join,
    /// Durable appends a second
    Appends,
    /// Session lines a second that four validators commit
    Lines,
    /// Bytes an entry
    Disk,
    /// tenzro_verifyEvidence
    Evidence,
    /// The check of the log, a package, and the console, at a million entries
    Forensics,
    /// What ten times the history slows down
    History,
    /// The peaks of the node, an export and a verification
    Memory,
    /// Offline verification of a million entries
    Verify,
    /// The same with hybrid signatures
    VerifyHybrid,
}

/// One that fails does not cost the others their figures.
pub async fn run(bench: &Bench) -> Result<()> {
    use Workload::*;
    let steps: [(&[Workload], LocalBoxFuture<Result<()>>); _] = [
        (&[Calls], Box::pin(calls::run(bench))),
        (&[Servers], Box::pin(servers::run(bench))),
        (&[Latency], Box::pin(latency::run(bench))),
        (&[Tail], Box::pin(tail::run(bench))),
        (&[Models], Box::pin(models::run(bench))),
        (&[Hook], Box::pin(hook::run(bench))),
        (&[Shipping], Box::pin(shipping::run(bench))),
        (&[Join], Box::pin(join::run(bench))),
        (&[Appends], Box::pin(appends::run(bench))),
        (&[Lines], Box::pin(lines::run(bench))),
        (
            &[Disk, Evidence, Forensics, History, Memory, Verify],
            Box::pin(run_on_archive(bench)),
        ),
        (&[VerifyHybrid], Box::pin(verify::hybrid(bench))),
    ];
    let mut outcome = Ok(());
    for (workloads, step) in steps {
        if workloads.iter().any(|workload| bench.wants(*workload))
            && let Err(error) = step.await
        {
            bench.progress(format!("FAILED: {error:#}"));
            outcome = outcome.and(Err(error));
        }
    }
    outcome
}

/// These share one node, which takes minutes to fill.
async fn run_on_archive(bench: &Bench) -> Result<()> {
    let mut archive = Archive::fill(bench, 1_000_000).await?;
    if bench.wants(Workload::Disk) {
        disk::run(&mut archive.node).await?;
    }
    if bench.wants(Workload::Evidence) {
        evidence::run(&archive).await?;
    }
    if bench.wants(Workload::Forensics) {
        forensics::run(&archive).await?;
    }
    if bench.wants(Workload::History) {
        history::run(&mut archive).await?;
    }
    // Last and always, since it also shows that the node has every call that the others had the first agent make.
    verify::classical(&archive.node).await
}
