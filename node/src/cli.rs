//! The command line's top level, and what every command shares.

use std::{
    fmt::Display,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, Parser, Subcommand};
use serde::Serialize;
use tenzro_rpc::Client;

use crate::{
    access, account, agent, approval, data_dir::DataDir, db, demo, device, devnet, doctor, escrow,
    genesis, governance, identity, init, mcp, node, policy, root, upstream,
};

const DEFAULT_RPC: &str = "http://127.0.0.1:8545";

/// Records the tool calls of AI agents as evidence that anyone can check.
#[derive(Parser)]
#[command(name = "tenzro", version)]
pub struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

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

#[derive(Subcommand)]
enum Command {
    /// Tell the whole story on a real node, in a temporary directory
    Demo(demo::Options),
    /// Set up a node for real use: on a chain of its own, or to join others
    Init(init::Options),
    /// Run a node
    Node(node::Options),
    /// Run a dev network on this machine
    Devnet(devnet::Options),
    /// Say what is wrong with a node's set-up, and how to mend it
    Doctor(doctor::Options),
    /// Check, back up, restore and prune a node's database
    #[command(subcommand)]
    Db(db::Command),
    /// Create agents, give them tokens, and get their evidence
    #[command(subcommand)]
    Agent(agent::Command),
    /// Grant or deny the calls that wait for a person
    #[command(subcommand)]
    Approval(approval::Command),
    /// Make and keep a root that a person's passkeys control
    #[command(subcommand)]
    Root(root::Command),
    /// Get keys for the forensics API, and a way into the console
    #[command(subcommand)]
    Access(access::Command),
    /// Check the operator's access policy, and explain a decision
    #[command(subcommand)]
    Policy(policy::Command),
    /// Connect a desktop MCP client, and check its receipts
    #[command(subcommand)]
    Mcp(mcp::Command),
    /// Sign the node in to the servers behind it
    #[command(subcommand)]
    Upstream(upstream::Command),
    /// Work with a chain's genesis
    #[command(subcommand)]
    Genesis(genesis::Command),
    /// Propose and vote on changes to the chain, and see what was decided
    #[command(subcommand)]
    Governance(governance::Command),
    /// See and change a node's identity and session keys
    #[command(subcommand)]
    Identity(identity::Command),
    /// Print the root's DID and balance. It makes a root key if there is none
    Account {
        /// Keep what a new root has been paid. Anything else that it signs does so too
        #[arg(long)]
        claim: bool,
    },
    /// Pay from the root's account
    Pay(account::Pay),
    /// Lock money until evidence shows that a named payee has earned it
    #[command(subcommand)]
    Escrow(escrow::EscrowCommand),
    /// Post, take and deliver paid work
    #[command(subcommand)]
    Task(escrow::TaskCommand),
    /// Offer money to whoever first brings the evidence
    #[command(subcommand)]
    Duty(escrow::DutyCommand),
    /// Register a device, and sign its readings
    #[command(subcommand)]
    Device(device::Command),
    /// Print a shell's completions for this program
    Completions { shell: clap_complete::Shell },
    /// The MCP server that the demo stands in front of
    #[command(hide = true)]
    DemoServer { directory: PathBuf },
}

impl Cli {
    pub async fn run(self) -> Result<ExitCode> {
        let globals = &self.globals;
        match self.command {
            Command::Agent(command) => return command.run(globals).await,
            Command::Governance(command) => return command.run(globals).await,
            Command::Doctor(options) => return options.run(globals).await,
            Command::Db(command) => return command.run(globals).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "tenzro", &mut script);
                let script = String::from_utf8(script)?;
                globals.print(&script, &script)?
            }
            Command::Init(options) => options.run(globals)?,
            Command::Devnet(options) => options.run(globals).await?,
            Command::Identity(command) => command.run(globals).await?,
            Command::Approval(command) => command.run(globals).await?,
            Command::Root(command) => command.run(globals).await?,
            Command::Access(command) => command.run(globals).await?,
            Command::Policy(command) => command.run(globals).await?,
            Command::Mcp(command) => return command.run(globals).await,
            Command::Upstream(command) => command.run(globals).await?,
            Command::Account { claim } => account::show(globals, claim).await?,
            Command::Pay(pay) => pay.run(globals).await?,
            Command::Escrow(command) => command.run(globals).await?,
            Command::Task(command) => command.run(globals).await?,
            Command::Duty(command) => command.run(globals).await?,
            Command::Device(command) => command.run(globals).await?,
            Command::Demo(options) => options.run(globals).await?,
            Command::Node(options) => options.run(globals).await?,
            Command::Genesis(command) => command.run(globals).await?,
            Command::DemoServer { directory } => demo::serve_notes(&directory)?,
        }
        Ok(ExitCode::SUCCESS)
    }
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
        Ok(Client::new(self.rpc.as_deref().unwrap_or(DEFAULT_RPC))?)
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
