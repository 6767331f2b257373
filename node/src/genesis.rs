//! `tenzro genesis`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Subcommand;
use tenzro_genesis::Anchor;
use tenzro_rpc::methods::GetNodeInfo;

use crate::{cli::Globals, data_dir::read_genesis};

#[derive(Subcommand)]
pub enum Command {
    /// Print the three values that a verifier needs
    ///
    /// They come from the genesis in the data directory, or from the node if only --rpc is given.
    Anchor {
        /// Read this genesis instead
        #[arg(long, value_name = "FILE")]
        file: Option<PathBuf>,
    },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Anchor { file } => {
                let anchor = anchor(globals, file).await?;
                globals.print(&anchor, anchor_flags(&anchor))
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

async fn anchor(globals: &Globals, file: Option<PathBuf>) -> Result<Anchor> {
    if let Some(file) = file {
        return Ok(read_genesis(&file)?.anchor());
    }
    if globals.rpc.is_some() && globals.data_dir.is_none() {
        return Ok(globals.client()?.call(&GetNodeInfo {}).await?.anchor);
    }
    let data_dir = globals.data_dir()?;
    let genesis = data_dir.genesis()?;
    Ok(genesis
        .with_context(|| {
            format!(
                "{data_dir} has no genesis; start a node there, or pass --data-dir, --file or --rpc"
            )
        })?
        .anchor())
}
