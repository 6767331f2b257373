//! `tenzro-verify`: the offline verifier by itself.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use tenzro_evidence::command::{EXIT_CODES, VerifyOptions};

/// Checks an evidence pack with nothing but the chain's genesis anchor, or a signed package with its signer's key.
#[derive(Parser)]
#[command(name = "tenzro-verify", version, after_help = EXIT_CODES)]
struct Arguments {
    /// The evidence pack or the signed package
    file: PathBuf,
    #[command(flatten)]
    options: VerifyOptions,
    /// Print the report as one JSON value
    #[arg(long)]
    json: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    arguments.options.run(&arguments.file, arguments.json)
}
