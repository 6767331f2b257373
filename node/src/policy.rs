//! `tenzro policy`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;
use tenzro_access::Policy;
use tenzro_audit::Outcome;
use tenzro_primitives::{Did, printable};
use tenzro_requests::Right;
use tenzro_rpc::methods::ExplainDecision;

use crate::{cli::Globals, remote::Remote, text_file};

#[derive(Subcommand)]
pub enum Command {
    /// Check a policy's syntax, and print the digest that entries will name
    Check { file: PathBuf },
    /// Say what the node would do with a call, and why. Nothing is called or recorded
    Explain {
        #[arg(long, value_name = "DID")]
        agent: Did,
        #[arg(long, value_name = "UPSTREAM/TOOL")]
        tool: String,
        #[arg(long, value_name = "JSON")]
        arguments: Option<String>,
        /// Try this policy in place of the one in force
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Check { file } => {
                let digest = read(&file)?.digest();
                globals.print(&json!({"policy": digest}), digest)
            }
            Self::Explain {
                agent,
                tool,
                arguments,
                policy,
            } => {
                let (upstream, tool) = tool
                    .split_once('/')
                    .context("write --tool as UPSTREAM/TOOL")?;
                let params = ExplainDecision {
                    agent_did: agent,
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
