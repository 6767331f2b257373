//! `tenzro db`.

pub mod backup;
mod erase;
pub mod outside;
pub mod rebuild;
mod restore;
mod retention;
mod snapshot;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Subcommand;
use tenzro_cli::globals::Globals;
use tenzro_primitives::Did;

#[derive(Subcommand)]
pub enum Command {
    /// Work everything out again from the blocks and the entries, and hold it against the chain. The node may be running
    #[command(
        after_help = "It needs as much free space as the database takes. Exit codes: 0 all holds, 1 something does not, 2 an error."
    )]
    Check,
    /// Replace the state and every index by what the blocks and the entries give. Stop the node first
    Rebuild,
    /// Copy the data directory, with its keys, as of one moment. The node may be running
    Backup {
        /// A directory that does not exist yet
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Make a data directory from a backup or a replica, for a node that will never run from its old one again
    Restore(restore::Options),
    /// Make the key under which a replica is encrypted. Keep a copy off the node's machine
    Keygen {
        /// A file that does not exist yet
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Write old entries to packs, verify those, and delete the entries from the running node
    Prune(retention::Options),
    /// Remove the openings and the kept payloads of some calls from the running node. Every pack still verifies
    Erase(erase::Options),
    /// Keep an agent's entries from being pruned or erased, or those of all under a root
    Hold {
        #[arg(value_name = "ANY_AGENT")]
        did: Did,
        /// For the admin log
        #[arg(long)]
        reason: String,
    },
    /// End a legal hold
    Release { did: Did },
    /// Print the legal holds
    Holds,
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        match self {
            Self::Check => return rebuild::check(globals).await,
            Self::Rebuild => return rebuild::replace(globals),
            Self::Backup { out } => backup::write(globals, &out).await?,
            Self::Restore(options) => options.run(globals).await?,
            Self::Keygen { out } => restore::make_key(globals, &out)?,
            Self::Erase(options) => options.run(globals).await?,
            Self::Prune(options) => options.run(globals).await?,
            Self::Hold { did, reason } => retention::set_hold(globals, did, Some(reason)).await?,
            Self::Release { did } => retention::set_hold(globals, did, None).await?,
            Self::Holds => retention::list_holds(globals).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
