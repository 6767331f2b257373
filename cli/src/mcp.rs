//! `tenzro mcp`.

pub(crate) mod client_file;
mod receipts;
mod wrap;
mod wrapping;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Subcommand;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_mcp_gateway::Bridge;
use tenzro_primitives::Did;

use crate::globals::Globals;

#[derive(Subcommand)]
pub enum Command {
    /// Serve MCP on standard input and output as an agent, for a desktop client
    Connect {
        #[arg(value_name = "AGENT")]
        did: Did,
        /// Serve only this server's tools, under their own names; `compact` serves `search` and `call`
        #[arg(long, value_name = "NAME")]
        upstream: Option<String>,
        /// One of the keys in the agent's Terms [default: the one that creating the agent left in the data directory]
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
        /// Keep each call's receipt and payloads in this directory
        #[arg(long, value_name = "DIR")]
        keep: Option<PathBuf>,
    },
    /// Put the node in front of the servers in a desktop client's configuration
    Wrap(wrap::Options),
    /// Give a desktop client its servers back
    Unwrap { config: PathBuf },
    /// Show for each receipt that it was committed, or that the node left it out or replaced it
    #[command(after_help = receipts::EXIT_CODES)]
    Receipts(receipts::Options),
    /// Make a key for an agent on this machine if need be, and print it for `keys` in the agent's Terms
    Key { did: Did },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let data_dir = globals.data_dir()?;
        match self {
            Self::Wrap(options) => options.run(globals).await?,
            Self::Unwrap { config } => wrapping::Wrapping::of(&config, &data_dir)?.undo(globals)?,
            Self::Receipts(options) => return options.run(globals).await,
            Self::Connect {
                did,
                upstream,
                key,
                keep,
            } => {
                let client = globals.client()?;
                let path = key.unwrap_or_else(|| data_dir.agent_key(did));
                let key = crate::data_dir::load_agent_key(&path)?;
                let (http, url) =
                    client.route(&upstream.map_or("/mcp".into(), |name| format!("/mcp/{name}")))?;
                let sign_in = crate::sign_in::SignIn {
                    client,
                    agent_did: did,
                    key,
                    expect_node: globals.expect_node,
                };
                Bridge::run(http, url, Box::new(sign_in), keep).await?;
            }
            Self::Key { did } => {
                data_dir.create()?;
                let tenzro_primitives::MachineKey::P256(point) =
                    SoftwareKey::load_or_create(&data_dir.agent_key(did))?.key();
                globals.print(
                    &serde_json::json!({"key": const_hex::encode(point)}),
                    const_hex::encode(point),
                )?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
