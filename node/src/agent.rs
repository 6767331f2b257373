//! `tenzro agent`.

use std::{process::ExitCode, time::Duration};

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use serde_json::json;
use tenzro_access::{SignedTokenRequest, TokenRequest};
use tenzro_identity::{MachineSigner, random_bytes};
use tenzro_primitives::{Did, Digest};
use tenzro_runtime::{Action, Terms, state::keys};

use crate::{cli::Globals, evidence, remote::Remote};

#[derive(Subcommand)]
pub enum Command {
    /// Put a new agent's Terms on chain, and print its DID
    Create(Create),
    /// Print an access token for an agent
    Token(Token),
    /// Have the node asked serve each of the root's agents that another node served
    Move {
        /// The node that is to serve them no longer
        #[arg(long, value_name = "DID")]
        from: Did,
    },
    /// Work with an agent's audit log
    #[command(subcommand)]
    Audit(Audit),
}

#[derive(Subcommand)]
pub enum Audit {
    /// Export and check evidence packs
    #[command(subcommand)]
    Evidence(evidence::Command),
}

#[derive(Args)]
pub struct Create {
    /// A name that no other agent of this root has
    name: String,
    /// The tools that it may call, as `read_*` or `files/read_*`. Quote them against the shell
    #[arg(long, required = true, num_args = 1.., value_name = "GLOB")]
    allow: Vec<String>,
    /// Another node that may serve it, beside the node asked
    #[arg(long, value_name = "DID")]
    node: Vec<Did>,
    /// When its Terms end, such as 30d [default: never]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    expires_in: Option<Duration>,
}

#[derive(Args)]
pub struct Token {
    did: Did,
    /// How long the token lives, up to 7d
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    expires_in: Duration,
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        match self {
            Self::Create(create) => create.run(globals).await?,
            Self::Token(token) => token.run(globals).await?,
            Self::Move { from } => move_agents(globals, from).await?,
            Self::Audit(Audit::Evidence(command)) => return command.run(globals).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Create {
    async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        let root = remote.root()?;
        let terms = Terms {
            root_did: root.did(),
            name: self.name,
            version: 1,
            allow: self.allow,
            nodes: with_node(self.node, remote.info.node),
            expires_at: self.expires_in.map(|life| remote.info.time.plus(life)),
        };
        let agent_did = terms.agent_did();
        if remote
            .get(keys::Agent { agent: agent_did })
            .await?
            .is_some()
        {
            bail!(
                "this root has an agent \"{}\" already: {agent_did}",
                terms.name
            );
        }
        for &node in &terms.nodes {
            if remote.get(keys::Node { node }).await?.is_none() {
                eprintln!("warning: {node} is not enrolled, so it records nothing");
            }
        }
        let applied = remote.submit(&root, Action::PutTerms(terms)).await?;
        globals.print(
            &json!({"agent_did": agent_did, "root_did": root.did(), "height": applied.height}),
            agent_did,
        )
    }
}

impl Token {
    async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        let root = remote.root()?;
        let request = TokenRequest {
            agent_did: self.did,
            node: remote.info.node,
            expires_in: self.expires_in.as_secs(),
            time: remote.info.time,
            nonce: Digest::from_bytes(random_bytes()?),
        };
        let signature = root.sign(&remote.info.anchor.chain().statement(&request))?;
        let token = remote
            .client
            .call(&SignedTokenRequest {
                request,
                key: root.key(),
                signature,
            })
            .await?;
        globals.print(&token, tenzro_primitives::printable(&token.access_token))
    }
}

/// Each agent gets the next version of its Terms. Running it again takes up what a failure left.
async fn move_agents(globals: &Globals, from: Did) -> Result<()> {
    let remote = Remote::connect(globals).await?;
    let (root, to, mut moved) = (remote.root()?, remote.info.node, Vec::new());
    anyhow::ensure!(
        from != to,
        "{from} is the node asked; ask the node that is to serve the agents"
    );
    let count = remote
        .get(keys::Account { owner: root.did() })
        .await?
        .unwrap_or_default()
        .agents;
    let progress = indicatif::ProgressBar::new(count.into());
    for index in progress.wrap_iter(0..count) {
        let agent = remote
            .require(keys::RootAgent {
                root: root.did(),
                index,
            })
            .await?;
        let version = remote.require(keys::Agent { agent }).await?.terms_versions;
        let mut terms = remote.require(keys::Terms { agent, version }).await?.terms;
        if terms.nodes.contains(&from) {
            terms.nodes.retain(|node| *node != from);
            remote
                .submit(
                    &root,
                    Action::PutTerms(Terms {
                        version: version + 1,
                        nodes: with_node(terms.nodes, to),
                        ..terms
                    }),
                )
                .await?;
            moved.push(agent);
        }
    }
    progress.finish_and_clear();
    globals.print(
        &json!({"moved": moved, "node": to}),
        format!(
            "Moved {} of {count} agents to {to}. Each needs a new token.",
            moved.len()
        ),
    )
}

fn with_node(mut nodes: Vec<Did>, node: Did) -> Vec<Did> {
    nodes.push(node);
    nodes.sort();
    nodes.dedup();
    nodes
}
