//! `tenzro escrow`, `task` and `duty`: three ways to say who is paid from one mechanism.

mod describe;
mod offer;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};
use offer::OfferOptions;
use tenzro_primitives::{Did, Digest};
use tenzro_rpc::methods::GetEscrows;
use tenzro_runtime::{
    Action, Payee,
    state::{EscrowRecord, EscrowStatus, keys},
};

use crate::{account::Sender, evidence::parse_list, globals::Globals, remote::Remote, text_file};

#[derive(Subcommand)]
pub enum EscrowCommand {
    /// Lock money against a condition
    Open {
        #[arg(long, value_name = "PAYEE")]
        payee: Did,
        #[command(flatten)]
        offer: Box<OfferOptions>,
    },
    /// Print an escrow, a task or a duty, as the chain proves it
    Show { id: Digest },
    /// List the escrows with a named payee
    List(List),
    /// Bring the evidence. Anyone may, and it is the payee who is paid
    Claim(Claim),
    /// Return the money of an expired escrow, task or duty to its payer
    Refund {
        id: Digest,
        #[command(flatten)]
        sender: Sender,
    },
}

#[derive(Subcommand)]
pub enum TaskCommand {
    /// Lock money for whoever takes the task and delivers
    Post {
        /// How long a worker has the task alone, before another may take it
        #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
        hold: Duration,
        #[command(flatten)]
        offer: Box<OfferOptions>,
    },
    List(List),
    /// Take a task for one of your agents or devices
    Take {
        id: Digest,
        /// [default: the sender]
        #[arg(long, value_name = "PAYEE")]
        worker: Option<Did>,
        #[command(flatten)]
        sender: Sender,
    },
    /// Bring the worker's evidence. The delivery is recorded, and paid, only if that checks
    Deliver(Claim),
}

#[derive(Subcommand)]
pub enum DutyCommand {
    /// Lock money for the agent or device that the first valid evidence names
    Post(Box<OfferOptions>),
    List(List),
    /// Bring the evidence. Anyone may, and it is the agent or device that it names who is paid
    Claim(Claim),
}

/// List them, on the node's word
#[derive(Args)]
pub struct List {
    /// Also those that are closed or have expired
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub struct Claim {
    id: Digest,
    /// A JSON file with one item, as `tenzro agent audit proof` or `tenzro device sign` prints it. It becomes public, but for the digests that the condition does not name
    #[arg(long, value_name = "FILE")]
    evidence: PathBuf,
    #[command(flatten)]
    sender: Sender,
}

impl EscrowCommand {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        match self {
            Self::Open { payee, offer } => offer.open(globals, &remote, Payee::Named(payee)).await,
            Self::Show { id } => show(globals, &remote, id).await,
            Self::List(list) => {
                list.run(globals, &remote, |payee| matches!(payee, Payee::Named(_)))
                    .await
            }
            Self::Claim(claim) => claim.run(globals, &remote).await,
            Self::Refund { id, sender } => {
                let action = Action::RefundEscrow { escrow_id: id };
                let what = format!("Refund escrow {id} to its payer.");
                let is_refunded = async || {
                    let escrow = remote.get(keys::Escrow { escrow_id: id }).await;
                    escrow.is_ok_and(|escrow| {
                        escrow.is_some_and(|escrow| {
                            matches!(escrow.status, EscrowStatus::Refunded { .. })
                        })
                    })
                };
                // The chain refunds by itself, and may come first at any moment.
                if !is_refunded().await
                    && let Err(error) = remote
                        .submit(&sender.load(&remote).await?, action, &what)
                        .await
                    && !is_refunded().await
                {
                    return Err(error);
                }
                show(globals, &remote, id).await
            }
        }
    }
}

impl TaskCommand {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        match self {
            Self::Post { hold, offer } => {
                offer
                    .open(
                        globals,
                        &remote,
                        Payee::Taker {
                            hold_ms: hold.as_millis().try_into()?,
                        },
                    )
                    .await
            }
            Self::List(list) => {
                list.run(globals, &remote, |payee| {
                    matches!(payee, Payee::Taker { .. })
                })
                .await
            }
            Self::Deliver(claim) => claim.run(globals, &remote).await,
            Self::Take { id, worker, sender } => {
                let sender = sender.load(&remote).await?;
                let count = record(&remote, id)
                    .await?
                    .taken
                    .map_or(0, |taking| taking.count);
                let worker = worker.unwrap_or(sender.did());
                remote
                    .submit(
                        &sender,
                        Action::TakeTask {
                            escrow_id: id,
                            worker,
                            count,
                        },
                        &format!("Take task {id} for {worker}."),
                    )
                    .await?;
                show(globals, &remote, id).await
            }
        }
    }
}

impl DutyCommand {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals).await?;
        match self {
            Self::Post(offer) => offer.open(globals, &remote, Payee::Prover).await,
            Self::List(list) => {
                list.run(globals, &remote, |payee| payee == Payee::Prover)
                    .await
            }
            Self::Claim(claim) => claim.run(globals, &remote).await,
        }
    }
}

impl List {
    async fn run(
        self,
        globals: &Globals,
        remote: &Remote,
        is_wanted: fn(Payee) -> bool,
    ) -> Result<()> {
        let mut params = GetEscrows::default();
        let mut escrows = Vec::new();
        (params.from, params.open) = (Some(0), Some(!self.all));
        while params.from.is_some() {
            let page = remote.client.call(&params).await?;
            escrows.extend(
                page.escrows
                    .into_iter()
                    .filter(|escrow| is_wanted(escrow.offer.payee)),
            );
            params.from = page.next.filter(|next| Some(*next) > params.from);
        }
        let texts: Vec<String> = escrows.iter().map(describe::escrow).collect();
        globals.print(
            &escrows,
            if texts.is_empty() {
                "There are none.".into()
            } else {
                texts.join("\n\n")
            },
        )
    }
}

impl Claim {
    async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        let items = parse_list(&text_file::read(&self.evidence)?)
            .with_context(|| self.evidence.display().to_string())?;
        let [evidence] = items
            .try_into()
            .map_err(|_| anyhow!("a claim takes one item, and the file has several"))?;
        let condition = record(remote, self.id).await?.offer.condition;
        let action = Action::claim(self.id, &condition, evidence)
            .context("the evidence does not meet the condition")?;
        remote
            .submit(
                &self.sender.load(remote).await?,
                action,
                &format!("Claim escrow {}, and so publish the evidence.", self.id),
            )
            .await?;
        show(globals, remote, self.id).await
    }
}

async fn record(remote: &Remote, escrow_id: Digest) -> Result<EscrowRecord> {
    remote
        .get(keys::Escrow { escrow_id })
        .await?
        .context("the chain has no such escrow")
}

async fn show(globals: &Globals, remote: &Remote, id: Digest) -> Result<()> {
    let escrow = record(remote, id).await?;
    globals.print(&escrow, describe::escrow(&escrow))
}
