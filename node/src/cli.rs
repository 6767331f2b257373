//! The command line's top level. The commands here run a node or work on its files; `tenzro-cli` has its clients.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tenzro_cli::globals::Globals;

use crate::{daemon, db, devnet, doctor, init, upstream};

/// Records the tool calls of AI agents as evidence that anyone can check.
#[derive(Parser)]
#[command(name = "tenzro", version)]
pub struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Set up a node for real use: on a chain of its own, or to join others
    Init(init::Options),
    /// Run a node
    Node(daemon::Options),
    /// Run a dev network on this machine
    Devnet(devnet::Options),
    /// Say what is wrong with a node's set-up, and how to mend it
    Doctor(doctor::Options),
    /// Check, back up, restore and prune a node's database
    #[command(subcommand)]
    Db(db::Command),
    /// Cosign the logs of other nodes, so that they cannot rewrite their history
    Witness(crate::witness::Options),
    /// Sign the node in to the servers behind it
    #[command(subcommand)]
    Upstream(upstream::Command),
    #[command(flatten)]
    Client(tenzro_cli::Command),
    /// Print a shell's completions for this program
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    /// Parses the command line, in which an agent may go by its name.
    pub async fn read() -> Result<Self> {
        tenzro_cli::names::parse(|cli: &Self| &cli.globals).await
    }

    pub async fn run(self) -> Result<ExitCode> {
        let globals = &self.globals;
        match self.command {
            Command::Client(command) => return command.run(globals).await,
            Command::Doctor(options) => return options.run(globals).await,
            Command::Db(command) => return command.run(globals).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "tenzro", &mut script);
                let script = String::from_utf8(script)?;
                globals.print(&script, &script)?
            }
            Command::Witness(options) => options.run(globals).await?,
            Command::Init(options) => options.run(globals)?,
            Command::Devnet(options) => options.run(globals).await?,
            Command::Upstream(command) => command.run(globals).await?,
            Command::Node(options) => options.run(globals).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
