//! `tenzro`: the node, and the commands that talk to one.

mod agent;
mod cli;
mod data_dir;
mod demo;
mod evidence;
mod genesis;
mod node;
mod remote;
mod text_file;

use std::process::ExitCode;

use clap::Parser;
use tenzro_primitives::printable;

/// The verdicts of the verifier take 0, 1 and 3, so that a script cannot mistake an error for one.
const ERROR: u8 = 2;

#[tokio::main]
async fn main() -> ExitCode {
    cli::Cli::parse().run().await.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&format!("{error:#}")));
        ExitCode::from(ERROR)
    })
}
