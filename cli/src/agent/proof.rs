//! `tenzro agent audit proof` and `payload`: what there is of one entry.

use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, ValueEnum};
use tenzro_audit::SessionId;
use tenzro_evidence::SingleProof;
use tenzro_primitives::{Did, printable};
use tenzro_rpc::methods::{GetAuditProof, GetKeptPayloads, GetSingleProof, PrepareExport};

use crate::{globals::Globals, output::write, remote::Remote};

#[derive(Args)]
struct Place {
    #[arg(value_name = "AGENT")]
    did: Did,
    /// As `log` prints it
    seq: u64,
    /// After a restore, where several sessions have this seq [default: the current one]
    #[arg(long, value_name = "ID")]
    session: Option<SessionId>,
}

#[derive(Args)]
pub struct ProofOptions {
    #[command(flatten)]
    place: Place,
    /// Write a proof that an auditor verifies offline, in place of the item. It hides the digests
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Leave the digests in that file
    #[arg(long, requires = "out")]
    with_digests: bool,
}

#[derive(Args)]
pub struct PayloadOptions {
    #[command(flatten)]
    place: Place,
    payload: Payload,
    /// The file to write, for `age --decrypt`
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Payload {
    Arguments,
    Result,
}

impl ProofOptions {
    pub async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        let client = remote.as_reader().await?;
        let Place { did, seq, session } = self.place;
        if let Some(out) = self.out {
            let proof = client
                .call(&GetSingleProof {
                    agent_did: did,
                    seq,
                    session,
                    digests: Some(self.with_digests),
                })
                .await?;
            warn_about(&serde_json::from_str(proof.get())?, remote).await;
            return write(globals, &out, proof.get().as_bytes());
        }
        client.call(&PrepareExport::new(did)).await?;
        let mut params = GetAuditProof::new(did, seq);
        params.session = session;
        let item = client.call(&params).await?;
        globals.print(&item, serde_json::to_string(&item)?)
    }
}

async fn warn_about(proof: &SingleProof, remote: &Remote) {
    if proof.audit.entry.entry.context.is_none() {
        eprintln!("warning: the entry is of format 1, so its digests cannot be hidden");
    }
    let witnesses = crate::health::Health::of(&remote.client)
        .await
        .map(|health| health.witnesses);
    for witness in witnesses.unwrap_or_default() {
        if !proof
            .cosigned
            .iter()
            .any(|cosigned| cosigned.head.contains(&format!(" {} ", witness.name)))
        {
            eprintln!(
                "warning: the proof lacks the cosignature of {}; `tenzro doctor` says why",
                printable(&witness.name)
            );
        }
    }
}

impl PayloadOptions {
    pub async fn run(self, globals: &Globals, remote: &Remote) -> Result<()> {
        let Place { did, seq, session } = self.place;
        let kept = remote
            .as_reader()
            .await?
            .call(&GetKeptPayloads {
                agent_did: did,
                session,
                seq,
            })
            .await?;
        let file = match self.payload {
            Payload::Arguments => kept.arguments,
            Payload::Result => kept.result,
        };
        let file = file.context("the node has no such payload: the Terms did not ask for it, or it was too large, or it is erased")?;
        write(globals, &self.out, &BASE64_STANDARD.decode(file)?)
    }
}
