//! `tenzro pool`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;
use tenzro_primitives::{Did, printable};
use tenzro_requests::Right;
use tenzro_rpc::{
    CLOSE_OUT_ROUTE,
    methods::{CloseOut, CloseOutStep},
};

use crate::{
    consent::Consent,
    globals::Globals,
    health::{Health, MemberState},
    remote::Remote,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print the pool's members, as the one asked sees them
    Status,
    /// End a member that is gone for good. Another commits its last entries from the replica, and keeps all that it had
    CloseOut {
        member: Did,
        #[command(flatten)]
        consent: Consent,
    },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::Status => status(globals).await,
            Self::CloseOut { member, consent } => {
                consent.confirm(
                    "The member can never run again. Close it out?",
                    "it stays a member",
                )?;
                close_out(globals, member).await
            }
        }
    }
}

async fn status(globals: &Globals) -> Result<()> {
    let pool = Health::of(&globals.client()?)
        .await?
        .pool
        .context("the node asked is in no pool")?;
    let line = |(member, state): (&Did, &MemberState)| {
        let state = match state {
            MemberState::Ready => "ready",
            MemberState::Unready => "takes no calls",
            MemberState::Absent => "does not answer",
        };
        format!("\n{member}  {state}")
    };
    globals.print(
        &pool,
        pool.name.to_string() + &pool.members.iter().map(line).collect::<String>(),
    )
}

async fn close_out(globals: &Globals, member: Did) -> Result<()> {
    let operator = Remote::connect(globals)
        .await?
        .as_operator(Right::Operate)
        .await?;
    let mut steps = operator
        .post_to(CLOSE_OUT_ROUTE, &CloseOut { member })
        .await?;
    let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    progress.enable_steady_tick(Duration::from_millis(200));

    let mut unread = Vec::new();
    while let Some(chunk) = steps.chunk().await.map_err(reqwest::Error::without_url)? {
        unread.extend(chunk);
        while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
            match serde_json::from_slice(unread.drain(..=end).as_slice())? {
                CloseOutStep::Working(step) => progress.set_message(printable(&step)),
                CloseOutStep::Failed(cause) => bail!("{cause}"),
                CloseOutStep::Done => {
                    return progress.suspend(|| {
                        globals.print(
                            &json!({"closed_out": member}),
                            format!("{member} is closed out, and another member has its entries."),
                        )
                    });
                }
            }
        }
    }
    bail!("the node has stopped before the end; run the command again")
}
