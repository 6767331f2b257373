//! What every command shares.

use std::{
    fmt::Display,
    io,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;
use tenzro_rpc::Client;

use crate::data_dir::DataDir;

const DEFAULT_RPC: &str = "http://127.0.0.1:8545";

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The node to ask [default: http://127.0.0.1:8545]
    #[arg(
        long,
        global = true,
        env = "TENZRO_RPC",
        value_name = "URL",
        hide_env_values = true
    )]
    pub rpc: Option<String>,
    /// Sign nothing unless the node asked has this DID. Without it, a node could pass your signature on to another
    #[arg(long, global = true, env = "TENZRO_EXPECT_NODE", value_name = "DID")]
    pub expect_node: Option<tenzro_primitives::Did>,
    /// Where the keys, the genesis and the database are [default: ~/.tenzro]
    #[arg(long, global = true, env = "TENZRO_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Print one JSON value on standard output, and nothing else
    #[arg(long, global = true)]
    pub json: bool,
}

impl Globals {
    pub fn data_dir(&self) -> Result<DataDir> {
        let given = self.data_dir.clone().map(DataDir::new);
        given
            .or_else(DataDir::in_home)
            .context("there is no home directory; pass --data-dir")
    }

    /// The directory of a node's settings is its data directory, unless another is given.
    pub fn data_dir_beside(&self, settings: Option<&Path>) -> Result<DataDir> {
        let settings = settings
            .filter(|_| self.data_dir.is_none())
            .map(std::path::absolute)
            .transpose()?;
        settings.as_deref().and_then(Path::parent).map_or_else(
            || self.data_dir(),
            |directory| Ok(DataDir::new(directory.into())),
        )
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(self.url())?)
    }

    pub fn url(&self) -> &str {
        self.rpc.as_deref().unwrap_or(DEFAULT_RPC)
    }

    /// Prints a command's result: `value` for programs, or `text` for people.
    pub fn print(&self, value: &impl Serialize, text: impl Display) -> Result<()> {
        let line = if self.json {
            serde_json::to_string(value)?
        } else {
            text.to_string()
        };
        Ok(writeln!(io::stdout(), "{line}")?)
    }
}
