//! `tenzro-verify`: the offline verifier by itself.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use tenzro_evidence::command::{
    EXIT_CODES, MATCH_EXIT_CODES, MatchOptions, ReportOptions, VerifyOptions,
};

/// Checks an evidence pack or the proof of one entry with nothing but the chain's genesis anchor, or a signed package with its signer's key.
#[derive(Parser)]
#[command(name = "tenzro-verify", version, after_help = EXIT_CODES, subcommand_negates_reqs = true, disable_help_subcommand = true)]
struct Arguments {
    /// The evidence pack, the proof or the signed package
    #[arg(required = true)]
    file: Option<PathBuf>,
    #[command(flatten)]
    options: VerifyOptions,
    /// Print the report as one JSON value
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    view: Option<View>,
}

#[derive(clap::Subcommand)]
enum View {
    /// Verify a pack, and find the entries that some arguments or a result belong to
    #[command(after_help = MATCH_EXIT_CODES)]
    Match(MatchOptions),
    /// Verify a pack, and write a report for people or a table of its entries
    #[command(after_help = EXIT_CODES)]
    Report(ReportOptions),
}

fn main() -> ExitCode {
    let Arguments {
        file,
        options,
        json,
        view,
    } = Arguments::parse();
    match view {
        Some(View::Match(options)) => options.run(json, &mut |_| Default::default()),
        Some(View::Report(options)) => options.run(json),
        None => options.run(&file.unwrap_or_default(), json),
    }
}
