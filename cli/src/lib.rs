//! The commands that are clients of a node, one file a command. Each talks to it through the typed RPC client.

mod access;
mod account;
mod agent;
mod anchor;
mod approval;
pub mod banner;
pub mod certificates;
pub mod challenge;
pub mod consent;
pub mod data_dir;
mod demo;
mod device;
mod escrow;
pub mod evidence;
pub mod genesis;
pub mod globals;
mod governance;
pub mod health;
mod hooks;
mod identity;
mod mcp;
pub mod mcp_config;
pub mod member;
pub mod names;
pub mod new_chain;
mod next_key;
mod output;
pub mod paced;
mod people;
pub mod policy;
mod pool;
pub mod remote;
mod root;
mod sign_in;
pub mod signals;
pub mod text_file;
pub mod url;

use std::{path::PathBuf, process::ExitCode};

pub use access::console_url;
use anyhow::Result;
use clap::Subcommand;

use crate::globals::Globals;

#[derive(Subcommand)]
pub enum Command {
    /// Tell the whole story on a real node, in a temporary directory
    Demo(demo::Options),
    /// Create agents, give them tokens, and get their evidence
    #[command(subcommand)]
    Agent(agent::Command),
    /// Grant or deny the calls that wait for a person
    #[command(subcommand)]
    Approval(approval::Command),
    /// See and stop the people who sign in with the company's identity provider
    #[command(subcommand)]
    People(people::Command),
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
    /// Have the node decide and record what a coding agent does with its own tools
    #[command(subcommand)]
    Hooks(hooks::Command),
    /// See the members of a pool, and close one out
    #[command(subcommand)]
    Pool(pool::Command),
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
    /// The MCP server that the demo stands in front of
    #[command(hide = true)]
    DemoServer { directory: PathBuf },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        match self {
            Self::Agent(command) => return command.run(globals).await,
            Self::Governance(command) => return command.run(globals).await,
            Self::Identity(command) => command.run(globals).await?,
            Self::Approval(command) => command.run(globals).await?,
            Self::People(command) => command.run(globals).await?,
            Self::Pool(command) => command.run(globals).await?,
            Self::Root(command) => command.run(globals).await?,
            Self::Access(command) => command.run(globals).await?,
            Self::Policy(command) => command.run(globals).await?,
            Self::Mcp(command) => return command.run(globals).await,
            Self::Hooks(command) => return command.run(globals).await,
            Self::Account { claim } => account::show(globals, claim).await?,
            Self::Pay(pay) => pay.run(globals).await?,
            Self::Escrow(command) => command.run(globals).await?,
            Self::Task(command) => command.run(globals).await?,
            Self::Duty(command) => command.run(globals).await?,
            Self::Device(command) => command.run(globals).await?,
            Self::Demo(options) => options.run(globals).await?,
            Self::Genesis(command) => command.run(globals).await?,
            Self::DemoServer { directory } => demo::serve_notes(&directory)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
