//! Measures the release binaries beside it, and their peers. `tools/scripts/bench` installs those and runs this.
//!
//! A wrong reply or a pack that lacks a call fails the run. A missed target does not.

mod bench;
mod chart;
mod echo;
mod exchange;
mod http;
mod load;
mod node;
mod pack;
mod peers;
mod process;
mod report;
mod root;
mod samples;
mod signatures;
mod upstream;
mod workloads;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::{bench::Bench, workloads::Workload};

/// Measures Tenzro Evidence beside its peers, on loopback
#[derive(Parser)]
struct Options {
    /// Run only these workloads. `calls` alone has rounds of two seconds, not three
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    only: Vec<Workload>,
    /// Short runs and a hundredth of the entries, to try it out. Its numbers mean little
    #[arg(long)]
    quick: bool,
    /// How many entries the hybrid pack has. Each takes some 8 kB of disk
    #[arg(long, value_name = "N", default_value = "1000000")]
    hybrid_entries: u64,
    /// Where tools/scripts/bench has installed the peers [default: tenzro-evidence/peers in the user's cache]
    #[arg(long, value_name = "DIR")]
    peers: Option<PathBuf>,
    /// Leave out the peers, and the targets that rest on them
    #[arg(long)]
    no_peers: bool,
    /// Write results.json, results.md and calls.svg there
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What the benchmark starts itself as: `echo`, or `floor LISTEN UPSTREAM`
    #[arg(long, hide = true, num_args = 1..)]
    play: Vec<String>,
}

// One thread makes the load, since it shares the cores with what it measures.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    match &options.play[..] {
        [] => {}
        [_, listen, upstream] => {
            return peers::floor::serve(listen.parse()?, upstream.parse()?).await;
        }
        _ => return echo::serve_stdio(),
    }
    let bench = Bench::new(options)?;
    let outcome = tokio::select! {
        outcome = workloads::run(&bench) => outcome,
        signal = stop_signal() => signal.and(Err(anyhow!("interrupted"))),
    };
    // What was measured before a failure took minutes, and still holds.
    print!("{}", bench.report.markdown());
    if let Some(directory) = &bench.options.out {
        bench.report.write(directory, bench.options.quick)?;
    }
    bench.progress("done");
    outcome
}

/// Dying of one would leave the nodes running and their files behind.
async fn stop_signal() -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    }
}
