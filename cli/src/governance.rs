//! `tenzro governance`.

mod changes;
mod describe;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
pub use describe::describe_rules;
use serde_json::json;
use tenzro_evidence::command::AnchorOptions;
use tenzro_primitives::{Height, printable};
use tenzro_rpc::Client;
use tenzro_runtime::{
    Action, Change, Claim, Enrolment, Proposal,
    state::{CertifiedState, ProposalRecord, State, StateKey, keys},
};

use crate::{
    challenge::challenge,
    globals::Globals,
    remote::{Remote, proven},
    text_file,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print the committee and the rules in force
    Status,
    /// Print the open proposals and the latest others
    List,
    /// Propose a change, and approve it
    Propose {
        /// Apply it at the end of this block or never [default: as soon as it is approved]
        #[arg(long, global = true, value_name = "HEIGHT")]
        at: Option<u64>,
        #[command(subcommand)]
        change: changes::Command,
    },
    /// Approve a proposal, or reject it. Read it with `show` first
    Vote {
        number: u32,
        #[arg(long)]
        reject: bool,
        /// The node that asks to be enrolled, so that its TPM can be challenged
        #[arg(long, value_name = "URL")]
        node_rpc: Option<String>,
    },
    /// Print a proposal, its votes and what came of it
    Show {
        number: u32,
        /// Also write the proof of that, for `verify`
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Check what `show --out` wrote, offline. It exits with 1 if that does not hold
    Verify {
        file: PathBuf,
        #[command(flatten)]
        anchor: AnchorOptions,
    },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let remote = Remote::connect(globals);
        match self {
            Self::Verify { file, anchor } => {
                return verify(globals, &text_file::read(&file)?, &anchor);
            }
            Self::Status => status(globals, &remote.await?).await?,
            Self::List => list(globals, &remote.await?).await?,
            Self::Show { number, out } => show(globals, &remote.await?, number, out).await?,
            Self::Propose { at, change } => {
                let remote = remote.await?;
                let change = change.into_change(&remote).await?;
                let number = remote.require(keys::Governance {}).await?.proposals;
                remote
                    .submit_as_validator(Action::Propose(Box::new(Proposal {
                        number,
                        change,
                        at: at.map(Height),
                    })))
                    .await?;
                show(globals, &remote, number, None).await?;
            }
            Self::Vote {
                number,
                reject,
                node_rpc,
            } => {
                let remote = remote.await?;
                if let (Change::Enrol(enrolment), false) =
                    (record(&remote, number).await?.0.proposal.change, reject)
                {
                    vouch(&enrolment, node_rpc.as_deref()).await?;
                }
                remote
                    .submit_as_validator(Action::Vote {
                        proposal: number,
                        approve: !reject,
                    })
                    .await?;
                show(globals, &remote, number, None).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A validator approves a TPM only once it has answered that validator's own challenge.
async fn vouch(enrolment: &Enrolment, node_rpc: Option<&str>) -> Result<()> {
    let Claim::Tpm(evidence) = &enrolment.claim else {
        return Ok(());
    };
    let client = Client::new(node_rpc.context(
        "approving this vouches for a TPM; pass --node-rpc with that node's URL, to challenge it",
    )?)?;
    challenge(evidence, async |challenge| {
        Ok(client.call(challenge).await?)
    })
    .await
}

async fn record(remote: &Remote, number: u32) -> Result<(ProposalRecord, CertifiedState)> {
    let (state, proof) = remote.prove(vec![keys::Proposal { number }.into()]).await?;
    Ok((
        state
            .get(keys::Proposal { number })?
            .with_context(|| format!("there is no proposal {number}"))?,
        proof,
    ))
}

async fn show(globals: &Globals, remote: &Remote, number: u32, out: Option<PathBuf>) -> Result<()> {
    let (record, proof) = record(remote, number).await?;
    if let Some(path) = out {
        text_file::create(&path, &(serde_json::to_string(&proof)? + "\n"))?;
    }
    globals.print(&record, describe::proposal(&record))
}

async fn list(globals: &Globals, remote: &Remote) -> Result<()> {
    let governance = remote.require(keys::Governance {}).await?;
    let latest = governance.proposals.saturating_sub(32)..governance.proposals;
    let numbers: Vec<u32> = governance
        .open
        .into_iter()
        .filter(|open| !latest.contains(open))
        .chain(latest.clone())
        .collect();
    let records: Vec<_> = remote
        .get_all(numbers.into_iter().map(|number| keys::Proposal { number }))
        .await?
        .into_iter()
        .flatten()
        .collect();
    let lines: Vec<String> = records.iter().map(describe::headline).collect();
    globals.print(
        &records,
        if lines.is_empty() {
            "Nothing has been proposed.".into()
        } else {
            lines.join("\n")
        },
    )
}

async fn status(globals: &Globals, remote: &Remote) -> Result<()> {
    let wanted = vec![
        keys::Committee {}.into(),
        keys::Rules {}.into(),
        keys::Eras {}.into(),
        keys::TpmRoots {}.into(),
        keys::FinalityProgram {}.into(),
    ];
    let (state, proof) = remote.prove(wanted).await?;
    let committee = state.require(keys::Committee {})?;
    let rules = state.require(keys::Rules {})?;
    let height = proof.chain.header.height;
    let eras = state.require(keys::Eras {})?;
    let roots = state.require(keys::TpmRoots {})?;
    let program = state.require(keys::FinalityProgram {})?;
    let levels = &eras.at(height).levels;
    let mut lines = vec![format!("Block       {height}")];
    lines.extend(describe_rules(&committee, &rules, levels, &roots));
    lines.extend(
        program
            .as_ref()
            .map(|program| format!("Finality    program {}", program.image_id())),
    );
    globals.print(
        &json!({"height": height, "committee": committee, "rules": rules, "recording_levels": levels, "tpm_roots": roots, "finality_program": program}),
        lines.join("\n"),
    )
}

fn verify(globals: &Globals, text: &str, anchor: &AnchorOptions) -> Result<ExitCode> {
    let proof: CertifiedState =
        serde_json::from_str(text).context("this is not what `governance show --out` writes")?;
    let kept = anchor.read().map_err(anyhow::Error::msg)?;
    ensure!(
        kept.witness_policy.is_none(),
        "a decision's file has no cosignatures, so it cannot meet the witness policy in the anchor's file. To take the validators' word, give the anchor's three flags"
    );
    let checked = proven(&proof, &kept.anchor()).and_then(|state| {
        ensure!(
            proof.state.len() == 1,
            "it holds more than one record, or none"
        );
        match proof.state[0].key {
            StateKey::Proposal(key) => Ok(state.require(key)?),
            other => anyhow::bail!("it is about {other}"),
        }
    });
    let height = proof.chain.header.height;
    match checked {
        Ok(record) => {
            let text = format!(
                "{}\n\nVERIFIED as of block {height}",
                describe::proposal(&record)
            );
            globals
                .print(
                    &json!({"verdict": "verified", "height": height, "record": record}),
                    text,
                )
                .map(|()| ExitCode::SUCCESS)
        }
        Err(error) => {
            let reason = error.to_string();
            globals
                .print(
                    &json!({"verdict": "failed", "reason": reason}),
                    format!("FAILED: {}", printable(&reason)),
                )
                .map(|()| ExitCode::FAILURE)
        }
    }
}
