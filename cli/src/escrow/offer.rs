//! An offer, from the command line.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use serde_json::{json, value::RawValue};
use tenzro_evidence::Period;
use tenzro_primitives::{Did, Digest, IdentityLevel, Timestamp, arguments_digest};
use tenzro_runtime::{
    Action, CallCondition, Condition, Offer, Payee, ReadingCondition, state::keys,
};

use super::describe;
use crate::{account::Money, globals::Globals, remote::Remote, text_file};

#[derive(Args)]
#[command(group(ArgGroup::new("condition").required(true).args(["tool", "reading", "journal_digest"])))]
pub struct OfferOptions {
    #[command(flatten)]
    money: Money,
    /// How long there is to do the work
    #[arg(long, value_name = "DURATION", default_value = "1d", value_parser = humantime::parse_duration)]
    expires_in: Duration,
    /// What is wanted, for people. It is public
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    description: String,

    /// Pay for a call of this tool that begins after now and completes without error
    #[arg(
        long,
        value_name = "[UPSTREAM/]TOOL",
        requires = "node",
        help_heading = "A call"
    )]
    tool: Option<String>,
    /// A node whose word you take. Repeat it for more
    #[arg(long, value_name = "DID", conflicts_with_all = ["reading", "journal_digest"], help_heading = "A call")]
    node: Vec<Did>,
    /// The agent that makes it [default: the payee, or for a task or a duty any]
    #[arg(long, value_name = "PAYEE", conflicts_with_all = ["reading", "journal_digest"], help_heading = "A call")]
    agent: Option<Did>,
    /// Its arguments, in a JSON file. Only their digest is public [default: any]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["reading", "journal_digest", "arguments_digest"], help_heading = "A call")]
    arguments: Option<PathBuf>,
    #[arg(long, value_name = "HEX", conflicts_with_all = ["reading", "journal_digest"], help_heading = "A call")]
    arguments_digest: Option<Digest>,
    #[arg(long, value_name = "HEX", conflicts_with_all = ["reading", "journal_digest"], help_heading = "A call")]
    result_digest: Option<Digest>,

    /// Pay for a device's reading
    #[arg(long, help_heading = "A reading")]
    reading: bool,
    /// [default: the payee, or for a task or a duty any]
    #[arg(long, value_name = "DID", conflicts_with_all = ["tool", "journal_digest"], help_heading = "A reading")]
    device: Option<Did>,
    /// The lowest level of the device's identity that counts [default: software]
    #[arg(long, value_name = "LEVEL", conflicts_with_all = ["tool", "journal_digest"], help_heading = "A reading")]
    identity: Option<IdentityLevel>,
    /// The earliest time of the reading [default: now]
    #[arg(long, value_name = "T", value_parser = Period::parse_from, conflicts_with_all = ["tool", "journal_digest"], help_heading = "A reading")]
    from: Option<Timestamp>,
    /// The latest [default: the expiry]
    #[arg(long, value_name = "T", value_parser = Period::parse_to, conflicts_with_all = ["tool", "journal_digest"], help_heading = "A reading")]
    to: Option<Timestamp>,
    #[arg(long, value_name = "HEX", conflicts_with_all = ["tool", "journal_digest"], help_heading = "A reading")]
    payload_digest: Option<Digest>,

    /// Pay for a proof that the program which is governed now wrote a journal with this SHA-256
    #[arg(long, value_name = "HEX", help_heading = "A finality proof")]
    journal_digest: Option<Digest>,
}

impl OfferOptions {
    pub(super) async fn open(self, globals: &Globals, remote: &Remote, payee: Payee) -> Result<()> {
        let payer = self.money.sender.load(remote).await?;
        let expires_at = remote.now().plus(self.expires_in);
        let offer = Offer {
            number: self.money.number()?,
            condition: self.condition(remote, payee, expires_at).await?,
            amount: self.money.amount,
            reference: self.money.reference,
            description: self.description,
            payee,
            expires_at,
        };
        let escrow_id = offer.id(&remote.anchor()?.chain(), payer.did());
        let number = offer.number;
        let what = format!("Lock this money.\n\n{}", describe::offer(&offer));
        let applied = remote
            .submit(&payer, Action::OpenEscrow(Box::new(offer)), &what)
            .await
            .with_context(|| format!("escrow number {number}"))?;
        globals.print(
            &json!({"escrow_id": escrow_id, "number": number, "height": applied.height}),
            escrow_id,
        )
    }

    async fn condition(
        &self,
        remote: &Remote,
        payee: Payee,
        expires_at: Timestamp,
    ) -> Result<Condition> {
        let named = if let Payee::Named(did) = payee {
            Some(did)
        } else {
            None
        };
        Ok(if let Some(name) = &self.tool {
            let (upstream, tool) = name
                .split_once('/')
                .map_or((None, name.as_str()), |(upstream, tool)| {
                    (Some(upstream.into()), tool)
                });
            for &node in &self.node {
                ensure!(
                    remote.get(keys::Node { node }).await?.is_some(),
                    "{node} is not an enrolled node; `tenzro identity show` prints a node's DID"
                );
            }
            if tool.contains(['*', '?']) || (upstream.is_none() && tool.contains("__")) {
                eprintln!(
                    "warning: only a tool whose own name is exactly {tool:?} releases this; write UPSTREAM/TOOL, without a glob"
                );
            }
            let arguments = self
                .arguments
                .as_deref()
                .map(|path| digest_of_arguments(path).with_context(|| path.display().to_string()))
                .transpose()?;
            anyhow::ensure!(
                !self.node.iter().any(Did::is_pool),
                "a condition names nodes, not pools; pass --node for each member whose word you take"
            );
            Condition::ToolCall(CallCondition {
                agent: self.agent.or(named),
                nodes: self.node.clone(),
                upstream,
                tool: tool.into(),
                arguments_digest: arguments.or(self.arguments_digest),
                result_digest: self.result_digest,
            })
        } else if let Some(journal_digest) = self.journal_digest {
            let program = remote
                .require(keys::FinalityProgram {})
                .await?
                .context("no finality program is governed")?;
            Condition::FinalityProof {
                image_id: program.image_id(),
                journal_digest,
            }
        } else {
            Condition::Reading(ReadingCondition {
                device: self.device.or(named),
                identity: self.identity.unwrap_or(IdentityLevel::Software),
                from: self.from.unwrap_or(remote.now()),
                to: self.to.unwrap_or(expires_at),
                payload_digest: self.payload_digest,
            })
        })
    }
}

fn digest_of_arguments(path: &Path) -> Result<Digest> {
    let arguments: Box<RawValue> = serde_json::from_str(&text_file::read(path)?)?;
    Ok(arguments_digest(Some(&arguments))?)
}
