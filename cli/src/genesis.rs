//! `tenzro genesis`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Subcommand;
use tenzro_genesis::{Anchor, Genesis};

use crate::{
    data_dir::{read_genesis, write_genesis},
    globals::Globals,
    member::MemberFile,
    new_chain,
    new_chain::ChainOptions,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print the three values that a verifier needs, or write them into a file with the witness policy
    ///
    /// They come from the genesis in the data directory, or from the node if only --rpc is given.
    Anchor(crate::anchor::Options),
    /// Build one genesis from the member.json files that `tenzro init --join` wrote
    Build {
        #[arg(required = true, value_name = "MEMBER_FILE")]
        members: Vec<PathBuf>,
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// [default: a random one]
        #[arg(long, value_name = "N")]
        chain_id: Option<u32>,
        #[command(flatten)]
        chain: ChainOptions,
    },
    /// Print what a genesis says, to check it before you take it
    Show { file: PathBuf },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Anchor(options) => options.run(globals).await,
            Self::Build {
                members,
                out,
                chain_id,
                chain,
            } => {
                ensure!(
                    members.len() <= tenzro_genesis::MAX_MEMBERS,
                    "a committee has at most {} members",
                    tenzro_genesis::MAX_MEMBERS
                );
                let members = members
                    .iter()
                    .map(|path| MemberFile::read(path))
                    .collect::<Result<Vec<_>>>()?;
                let genesis = chain.genesis(new_chain::real_chain_id(chain_id)?, &members)?;
                write_genesis(&out, &genesis)?;
                globals.print(&genesis.anchor(), describe(&genesis))
            }
            Self::Show { file } => {
                let genesis = read_genesis(&file)?;
                globals.print(&genesis, describe(&genesis))
            }
        }
    }
}

/// The anchor as the verifier takes it.
pub fn anchor_flags(anchor: &Anchor) -> String {
    let Anchor {
        chain_id,
        genesis_hash,
        genesis_committee_root,
    } = anchor;
    format!(
        "--chain-id {chain_id} --genesis-hash {genesis_hash} --genesis-committee-root {genesis_committee_root}"
    )
}

fn describe(genesis: &Genesis) -> String {
    let mut lines = vec![format!("Anchor      {}", anchor_flags(&genesis.anchor()))];
    lines.extend(crate::governance::describe_rules(
        &genesis.committee,
        &genesis.rules,
        &genesis.recording_levels,
        &genesis.tpm_roots,
    ));
    lines.extend(
        genesis
            .nodes
            .iter()
            .map(|node| format!("Node        {} ({})", node.key.did(), node.identity)),
    );
    lines.extend(genesis.allocations.iter().map(|allocation| {
        format!(
            "Balance     {} has {}",
            allocation.owner, allocation.balance
        )
    }));
    lines.join("\n")
}
