//! `tenzro agent audit proof` and `payload`: what there is of one entry.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, ValueEnum};
use serde_json::{json, value::to_raw_value};
use tenzro_audit::SessionId;
use tenzro_evidence::{SingleProof, files};
use tenzro_primitives::{Did, printable};
use tenzro_rpc::methods::{GetAuditProof, GetKeptPayloads, PrepareExport, VerifyEvidence};
use tenzro_runtime::check::Item;

use crate::{globals::Globals, remote::Remote};

#[derive(Args)]
struct Place {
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
        client.call(&PrepareExport::new(self.place.did)).await?;
        let mut params = GetAuditProof::new(self.place.did, self.place.seq);
        params.session = self.place.session;
        let item = client.call(&params).await?;
        let Some(out) = self.out else {
            return globals.print(&item, serde_json::to_string(&item)?);
        };
        let item = if self.with_digests {
            item
        } else {
            item.without_openings()
        };
        let mut question = VerifyEvidence::new(vec![to_raw_value(&item)?]);
        question.strict = Some(true);
        question.proof = Some(true);
        let (Some(proof), Item::Audit(audit)) = (client.call(&question).await?.proof, item) else {
            bail!("the node answers with no proof of an entry");
        };
        if audit.entry.entry.context.is_none() {
            eprintln!("warning: the entry is of format 1, so its digests cannot be hidden");
        }
        write(
            globals,
            &out,
            &serde_json::to_vec(&SingleProof::new(proof.chain, proof.state, *audit))?,
        )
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

fn write(globals: &Globals, out: &Path, bytes: &[u8]) -> Result<()> {
    let name = out.display().to_string();
    let written = files::stage(out).and_then(|mut file| {
        file.write_all(bytes)
            .and_then(|()| files::publish(file, out))
    });
    written.with_context(|| format!("cannot write {name}"))?;
    globals.print(
        &json!({"file": name}),
        format!("Wrote {}.", printable(&name)),
    )
}
