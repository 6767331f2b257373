//! `tenzro`: the node, and the commands that talk to one.

mod cli;
mod daemon;
mod db;
mod devnet;
mod doctor;
mod init;
mod settings;
mod upstream;
use std::{io::Write, process::ExitCode};

use clap::Parser;
use tenzro_primitives::printable;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The verdicts of the verifier take 0, 1 and 3, so that a script cannot mistake an error for one.
const ERROR: u8 = 2;

fn main() {
    let code = tenzro_sandbox::run_helper_if_asked().unwrap_or_else(run_command);
    let status = (0..=u8::MAX).find(|status| ExitCode::from(*status) == code);
    _ = std::io::stdout().flush();
    // An ordinary exit runs RocksDB's destructors under its threads, which can abort the process.
    signal_hook::low_level::exit(status.unwrap_or(ERROR).into())
}

#[tokio::main]
async fn run_command() -> ExitCode {
    cli::Cli::parse().run().await.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&format!("{error:#}")));
        ExitCode::from(ERROR)
    })
}
