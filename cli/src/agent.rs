//! `tenzro agent`.

mod file;
mod halts;
mod keys;
mod log;
mod pins;
mod proof;
mod revision;
mod search;
mod status;
mod terms;
mod tokens;
mod users;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use tenzro_primitives::Did;
use tenzro_runtime::HaltKind;
pub use terms::Create;

use crate::{consent::Consent, evidence, globals::Globals, remote::Remote};

#[derive(Subcommand)]
pub enum Command {
    /// Put a new agent's Terms on chain, and print its DID
    Create(terms::Create),
    /// Make the Terms of some agents those in their TOML files, with one signature
    Apply(terms::Apply),
    /// Print the root's agents, and whether each is halted
    List,
    /// Print an agent's Terms, whether it is halted, and what each earlier version changed
    Show {
        #[arg(value_name = "AGENT")]
        did: Did,
        /// Print this version of its Terms instead
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
    /// Replace the agent's key in this data directory, and in its Terms
    RotateKey(keys::Rotate),
    /// Have the node asked serve each of the root's agents that another node served
    Move {
        /// The node that is to serve them no longer
        #[arg(long, value_name = "DID")]
        from: Did,
    },
    /// Pin the tools that some agents may call, as their servers describe them now
    Pin {
        #[arg(required = true, value_name = "AGENT")]
        dids: Vec<Did>,
        /// Only this server's
        #[arg(long, value_name = "NAME")]
        upstream: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Show what has changed in an agent's pinned tools. It exits with 1 if anything has
    Pins {
        #[arg(value_name = "AGENT")]
        did: Did,
    },
    /// Print an access token for an agent
    Token(tokens::Token),
    /// Print OAuth client credentials, with which an agent gets its own tokens
    ClientSecret(tokens::ClientSecret),
    /// Revoke an agent's tokens and client secrets on the node asked
    RevokeTokens(tokens::Revoke),
    /// Have every node refuse an agent's calls, until that is lifted
    Quarantine {
        #[arg(value_name = "AGENT")]
        did: Did,
    },
    LiftQuarantine {
        #[arg(value_name = "AGENT")]
        did: Did,
    },
    /// Have every node refuse an agent's calls, for good
    Revoke {
        #[arg(value_name = "AGENT")]
        did: Did,
    },
    /// As the operator, have the node asked refuse an agent's calls. It needs no chain
    Stop {
        #[arg(value_name = "AGENT")]
        did: Did,
    },
    /// End a stop
    Resume {
        #[arg(value_name = "AGENT")]
        did: Did,
    },
    /// Work with an agent's audit log
    #[command(subcommand)]
    Audit(Audit),
}

#[derive(Subcommand)]
pub enum Audit {
    /// Print or search the entries of an agent or of all your agents, or the admin log of a root or of the node
    Log(Box<log::Options>),
    /// Print an entry with its proof, as an item for an escrow or a check. It has the node commit first
    Proof(proof::ProofOptions),
    /// Write the arguments or the result that the node has kept of a call, still encrypted
    Payload(proof::PayloadOptions),
    /// Export and check evidence packs
    #[command(subcommand)]
    Evidence(Box<evidence::Command>),
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let remote = Remote::connect(globals);
        match self {
            Self::Create(create) => create.run(globals, &remote.await?).await?,
            Self::Apply(apply) => apply.run(globals, &remote.await?).await?,
            Self::List => status::list(globals, &remote.await?).await?,
            Self::Show { did, version } => {
                status::show(globals, &remote.await?, did, version).await?
            }
            Self::RotateKey(rotate) => rotate.run(globals, &remote.await?).await?,
            Self::Move { from } => terms::move_agents(globals, &remote.await?, from).await?,
            Self::Pin {
                dids,
                upstream,
                consent,
            } => pins::pin(globals, &remote.await?, &dids, upstream.as_deref(), consent).await?,
            Self::Pins { did } => return pins::compare(globals, &remote.await?, did).await,
            Self::Token(token) => token.run(globals, &remote.await?).await?,
            Self::ClientSecret(secret) => secret.run(globals, &remote.await?).await?,
            Self::RevokeTokens(revoke) => revoke.run(globals, &remote.await?).await?,
            Self::Quarantine { did } => {
                halts::halt(globals, &remote.await?, did, HaltKind::Quarantine).await?
            }
            Self::LiftQuarantine { did } => {
                halts::halt(globals, &remote.await?, did, HaltKind::LiftQuarantine).await?
            }
            Self::Revoke { did } => {
                halts::halt(globals, &remote.await?, did, HaltKind::Revoke).await?
            }
            Self::Stop { did } => halts::set_stopped(globals, &remote.await?, did, true).await?,
            Self::Resume { did } => halts::set_stopped(globals, &remote.await?, did, false).await?,
            Self::Audit(Audit::Log(options)) => options.run(globals, &remote.await?).await?,
            Self::Audit(Audit::Proof(options)) => options.run(globals, &remote.await?).await?,
            Self::Audit(Audit::Payload(options)) => options.run(globals, &remote.await?).await?,
            Self::Audit(Audit::Evidence(command)) => return command.run(globals).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}
