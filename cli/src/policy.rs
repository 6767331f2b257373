//! `tenzro policy`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use serde_json::json;
use tenzro_access::{Doubt, Policy};
use tenzro_audit::Outcome;
use tenzro_primitives::{Did, printable};
use tenzro_requests::Right;
use tenzro_rpc::methods::ExplainDecision;

use crate::{globals::Globals, remote::Remote, text_file};

#[derive(Subcommand)]
pub enum Command {
    /// Check a policy, and its names against what the node serves. Print the digest that entries will name
    Check { file: PathBuf },
    /// Say what the node would do with a call, and why. Nothing is called or recorded
    Explain {
        #[arg(long, value_name = "AGENT")]
        agent: Did,
        #[arg(long, value_name = "UPSTREAM/TOOL")]
        tool: String,
        #[arg(long, value_name = "JSON")]
        arguments: Option<String>,
        /// As this person, by their e-mail address or their subject. They must have signed in before
        #[arg(long, value_name = "ID")]
        person: Option<String>,
        /// Try this policy in place of the one in force
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Check { file } => {
                let policy = read(&file)?;
                check_names(&policy, globals)
                    .await
                    .with_context(|| file.display().to_string())?;
                let digest = policy.digest();
                globals.print(&json!({"policy": digest}), digest)
            }
            Self::Explain {
                agent,
                tool,
                arguments,
                policy,
                person,
            } => {
                let (upstream, tool) = tool
                    .split_once('/')
                    .context("write --tool as UPSTREAM/TOOL")?;
                let params = ExplainDecision {
                    agent_did: agent,
                    person,
                    upstream: upstream.into(),
                    tool: tool.into(),
                    arguments: arguments
                        .as_deref()
                        .map(serde_json::from_str)
                        .transpose()
                        .context("--arguments is not JSON")?,
                    policy: policy.as_deref().map(text_file::read).transpose()?,
                };
                let answer = Remote::connect(globals)
                    .await?
                    .as_operator(Right::Read)
                    .await?
                    .call(&params)
                    .await?;
                let word = match answer.outcome {
                    Outcome::Allowed {} => "Allowed",
                    Outcome::Held {} => "Held",
                    Outcome::Refused { .. } => "Refused",
                };
                globals.print(
                    &answer,
                    format!("{word}: {}.", printable(&answer.explanation)),
                )
            }
        }
    }
}

pub fn read(path: &Path) -> Result<Policy> {
    Policy::parse(&text_file::read(path)?).with_context(|| path.display().to_string())
}

/// The names in the policy that lead nowhere on a running node.
pub async fn doubts(policy: &Policy, remote: &Remote) -> Result<Vec<String>> {
    let inventory = Remote::inventory(&remote.as_operator(Right::Read).await?).await?;
    for (name, cause) in inventory.silent() {
        eprintln!(
            "warning: {}",
            printable(&format!("the tools of {name} are not checked: {cause}"))
        );
    }
    let mut doubts: Vec<String> = policy.review(&inventory).iter().map(describe).collect();
    for (rule, agent) in policy.agents() {
        if remote.terms(&[agent]).await? == [None] {
            doubts.push(format!("rule {rule:?}: the chain knows no agent {agent}"));
        }
    }
    Ok(doubts)
}

pub fn describe(doubt: &Doubt) -> String {
    let effect = if doubt.refuses_calls() {
        ", whose calls a node with this rule refuses"
    } else {
        ""
    };
    format!("{doubt}{effect}")
}

async fn check_names(policy: &Policy, globals: &Globals) -> Result<()> {
    if !policy.has_names() {
        return Ok(());
    }
    let remote = match Remote::connect(globals).await {
        Ok(remote) => remote,
        Err(error) if globals.rpc.is_some() => return Err(error),
        Err(_) => {
            eprintln!(
                "warning: no node answers, so the names of servers, tools and agents are not checked; start it, or pass --rpc"
            );
            return Ok(());
        }
    };
    let doubts = doubts(policy, &remote).await?;
    ensure!(
        doubts.is_empty(),
        "{}. Correct that, or put @elsewhere before a rule that is for another node or for later",
        doubts.join("; ")
    );
    Ok(())
}
