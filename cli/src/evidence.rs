//! `tenzro agent audit evidence`.

mod check;
mod disclose;
mod export;
mod openings;
mod timestamp;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
pub use check::parse_list;
use clap::Subcommand;
pub use export::{compressing, download};
use tenzro_evidence::command::{
    EXIT_CODES, MATCH_EXIT_CODES, MatchOptions, ProfileOptions, ReportOptions, VerifyOptions,
};

use crate::globals::Globals;

#[derive(Subcommand)]
pub enum Command {
    /// Write the evidence pack of an agent, or of all under a root, once their entries are committed
    Export(export::Options),
    /// Write a checkpoint of a root now, for an auditor to keep
    Checkpoint {
        /// [default: your own]
        #[arg(long, value_name = "DID")]
        root: Option<tenzro_primitives::Did>,
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Ask a node whether each item holds. It does not show that a pack is whole; `verify` does
    Check(check::Options),
    /// Get an RFC 3161 token for a pack or a package, and keep it beside the file
    Timestamp(timestamp::Options),
    /// Check a pack offline with nothing but the genesis anchor, or a signed package with its signer's key
    #[command(after_help = EXIT_CODES)]
    Verify {
        /// The evidence pack or the signed package
        #[arg(long, value_name = "PACK")]
        file: PathBuf,
        #[command(flatten)]
        options: VerifyOptions,
    },
    /// Write a file that shows what some entries of a pack hide, and nothing of the others
    Disclose(disclose::Options),
    /// Map a pack to the record-keeping and oversight clauses of the EU AI Act
    Profile(ProfileOptions),
    /// Verify a pack, and write a report for people or a table of its entries
    #[command(after_help = EXIT_CODES)]
    Report(ReportOptions),
    /// Verify a pack, and find the entries that some arguments or a result belong to. The node opens what the pack hides
    #[command(after_help = MATCH_EXIT_CODES)]
    Match(MatchOptions),
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        match self {
            Self::Export(export) => export.run(globals).await.map(|()| ExitCode::SUCCESS),
            Self::Timestamp(options) => options.run(globals).await.map(|()| ExitCode::SUCCESS),
            Self::Checkpoint { root, out } => checkpoint(globals, root, &out)
                .await
                .map(|()| ExitCode::SUCCESS),
            Self::Check(options) => options.run(globals).await,
            Self::Verify { file, options } => Ok(options.run(&file, globals.json)),
            Self::Profile(options) => Ok(options.run(globals.json)),
            Self::Report(options) => Ok(options.run(globals.json)),
            Self::Match(options) => {
                let mut node = openings::NodeOpenings::new(globals);
                Ok(tokio::task::block_in_place(|| {
                    options.run(globals.json, &mut |signed| node.if_possible(signed))
                }))
            }
            Self::Disclose(options) => options.run(globals).await.map(|()| ExitCode::SUCCESS),
        }
    }
}

async fn checkpoint(
    globals: &Globals,
    root: Option<tenzro_primitives::Did>,
    out: &std::path::Path,
) -> Result<()> {
    let remote = crate::remote::Remote::connect(globals).await?;
    let root_did = match root {
        Some(root) => root,
        None => remote.root().await?.did(),
    };
    let checkpoint = remote
        .as_reader()
        .await?
        .call(&tenzro_rpc::methods::GetCheckpoint { root_did })
        .await?;
    crate::output::write(globals, out, checkpoint.get().as_bytes())
}
