//! `tenzro agent audit evidence disclose`.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use serde_json::json;
use tenzro_audit::{Keeping, Part, SessionId, SignedEntry};
use tenzro_evidence::{
    DisclosedCall, Disclosure, ReadError, Record, SingleProof, files, read_head, read_log,
};
use tenzro_primitives::{Canonical, Did, Digest, Json, printable};
use tenzro_rpc::methods::GetKeptPayloads;

use super::openings::NodeOpenings;
use crate::{globals::Globals, text_file};

#[derive(Args)]
pub struct Options {
    /// The evidence pack, or the proof of one entry
    #[arg(long, value_name = "PACK")]
    file: PathBuf,
    /// The entries to show, as `tenzro agent audit log` numbers them
    #[arg(long, required = true, num_args = 1.., value_name = "N")]
    seq: Vec<u64>,
    /// Whose they are, in a pack of several agents
    #[arg(long, value_name = "AGENT")]
    agent: Option<Did>,
    /// The same, in a pack with several sessions of one agent
    #[arg(long, value_name = "ID")]
    session: Option<SessionId>,
    /// An `age` identity file, to decrypt the payloads that the node has kept
    #[arg(long, value_name = "KEY")]
    identity: Option<PathBuf>,
    /// The arguments of the one call, as JSON, if you have them from elsewhere
    #[arg(long, value_name = "FILE")]
    arguments: Option<PathBuf>,
    /// Its result, in the same way
    #[arg(long, value_name = "FILE")]
    result: Option<PathBuf>,
    /// Show only these parts: arguments, result, inputs, notice, envelope, person, client [default: all]
    #[arg(long, num_args = 1.., value_name = "PART")]
    only: Vec<Part>,
    /// The file to write. It is not encrypted
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

type Identities = Vec<Box<dyn age::Identity + Send + Sync>>;

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        ensure!(
            self.seq.len() == 1 || (self.arguments.is_none() && self.result.is_none()),
            "--arguments and --result go with one --seq"
        );
        ensure!(
            self.out.canonicalize().ok()
                != Some(
                    self.file
                        .canonicalize()
                        .with_context(|| format!("cannot read {}", self.file.display()))?
                ),
            "--out is the pack itself"
        );
        let identities = self.identity.as_deref().map(read_identities).transpose()?;
        let mut node = NodeOpenings::new(globals);
        let mut calls = Vec::new();
        for signed in self.chosen()? {
            let seq = signed.entry.seq;
            calls.push(
                self.show(signed, &mut node, identities.as_ref())
                    .await
                    .with_context(|| format!("entry {seq}"))?,
            );
        }
        let payloads = calls
            .iter()
            .flat_map(|call| [Part::Arguments, Part::Result].map(|part| call.parts.get(&part)));
        let payloads = payloads
            .flatten()
            .filter(|shown| shown.text.is_some())
            .count();
        let entries = calls.len();
        let text = serde_json::to_string_pretty(&Disclosure::new(calls))?;
        ensure!(
            text.len() as u64 <= files::MAX_BYTES,
            "a disclosure has at most {} MiB; make several",
            files::MAX_BYTES >> 20
        );
        let name = self.out.display().to_string();
        let written = files::stage(&self.out).and_then(|mut file| {
            writeln!(file, "{text}").and_then(|()| files::publish(file, &self.out))
        });
        written.with_context(|| format!("cannot write {name}"))?;
        globals.print(
            &json!({"file": name, "entries": entries, "payloads": payloads}),
            format!("Wrote {}. Entries shown: {entries}. Payloads among them: {payloads}. No erasure reaches this file.", printable(&name)),
        )
    }

    fn chosen(&self) -> Result<Vec<SignedEntry>> {
        let mut found: BTreeMap<u64, Vec<SignedEntry>> =
            self.seq.iter().map(|seq| (*seq, Vec::new())).collect();
        let mut take = |signed: SignedEntry| {
            let session = signed.entry.session;
            if self.agent.is_none_or(|agent| agent == session.subject)
                && self.session.is_none_or(|id| id == session.id())
            {
                found
                    .entry(signed.entry.seq)
                    .and_modify(|entries| entries.push(signed));
            }
        };
        each_entry(&self.file, &mut take).with_context(|| self.file.display().to_string())?;
        let only_one = |(seq, entries): (u64, Vec<SignedEntry>)| match <[_; 1]>::try_from(entries) {
            Ok([signed]) => Ok(signed),
            Err(entries) if entries.is_empty() => bail!("the pack shows no entry {seq}"),
            Err(_) => {
                bail!("several sessions of the pack have an entry {seq}; pass --agent or --session")
            }
        };
        found.into_iter().map(only_one).collect()
    }

    async fn show(
        &self,
        mut signed: SignedEntry,
        node: &mut NodeOpenings<'_>,
        identities: Option<&Identities>,
    ) -> Result<DisclosedCall> {
        ensure!(
            Part::ALL
                .iter()
                .any(|part| signed.entry.field(*part).is_some()),
            "it hides nothing"
        );
        if Part::ALL.iter().any(|part| signed.hides(*part)) {
            signed.openings = node.of(&signed).await?;
            ensure!(!signed.openings.is_empty(), "its contents are erased");
        }
        let mut call = DisclosedCall::of(&signed);
        call.parts
            .retain(|part, _| self.only.is_empty() || self.only.contains(part));
        ensure!(
            !call.parts.is_empty(),
            "it has none of the parts that --only names"
        );
        let kept = kept_payloads(&signed, node, identities).await?;
        for (part, kept, file) in [
            (Part::Arguments, kept.0, &self.arguments),
            (Part::Result, kept.1, &self.result),
        ] {
            match (call.parts.get_mut(&part), file) {
                (Some(shown), Some(file)) => {
                    shown.text = Some(
                        supplied(file, shown.digest)
                            .with_context(|| format!("{} is not its {part}", file.display()))?,
                    )
                }
                (Some(shown), None) => shown.text = kept,
                (None, Some(_)) => bail!("it has no {part} to show"),
                (None, None) => {}
            }
        }
        call.false_part(&signed.entry).map_or(Ok(call), |part| {
            Err(anyhow!(
                "what the node gives as its {part} is not what the entry commits to"
            ))
        })
    }
}

fn each_entry(path: &Path, take: &mut dyn FnMut(SignedEntry)) -> Result<(), ReadError> {
    let mut file = File::open(path)?;
    match read_head(&mut file) {
        Err(ReadError::NotAPack) => {
            return SingleProof::read(&mut file).map(|proof| take(proof.audit.entry));
        }
        head => _ = head?,
    }
    read_log(&mut file, &mut |record| {
        if let Ok(Record::Entry(signed)) = serde_json::from_str(record.get()) {
            take(*signed);
        }
        true
    })
}

/// The arguments and the result.
async fn kept_payloads(
    signed: &SignedEntry,
    node: &mut NodeOpenings<'_>,
    identities: Option<&Identities>,
) -> Result<(Option<String>, Option<String>)> {
    let entry = &signed.entry;
    let Some(kept) = entry.context.as_ref().and_then(|context| context.kept) else {
        return Ok((None, None));
    };
    if [Some(kept.arguments), kept.result].contains(&Some(Keeping::TooLarge)) {
        eprintln!(
            "warning: a payload of entry {} was too large to be kept",
            entry.seq
        );
    }
    let Some(identities) = identities else {
        eprintln!(
            "warning: the payloads of entry {} are kept; pass --identity to show them",
            entry.seq
        );
        return Ok((None, None));
    };
    let params = GetKeptPayloads {
        agent_did: entry.session.subject,
        session: Some(entry.session.id()),
        seq: entry.seq,
    };
    let files = node.client().await?.call(&params).await?;
    ensure!(
        files.arguments.is_some() || kept.arguments == Keeping::TooLarge,
        "its payloads are erased"
    );
    let open = |file: Option<String>| file.map(|file| decrypt(&file, identities)).transpose();
    Ok((open(files.arguments)?, open(files.result)?))
}

fn decrypt(file: &str, identities: &Identities) -> Result<String> {
    let bytes = BASE64_STANDARD.decode(file)?;
    let keys = identities
        .iter()
        .map(|identity| &**identity as &dyn age::Identity);
    let mut reader = age::Decryptor::new_buffered(&bytes[..])?
        .decrypt(keys)
        .context("--identity is not that of a recipient in the agent's Terms")?;
    let mut text = String::new();
    reader.read_to_string(&mut text)?;
    Ok(text)
}

/// No error quotes the file, which is a secret.
fn read_identities(path: &Path) -> Result<Identities> {
    let text = text_file::read(path)?;
    let file = age::IdentityFile::from_buffer(text.as_bytes()).ok();
    let identities = file
        .and_then(|file| file.into_identities().ok())
        .unwrap_or_default();
    ensure!(
        !identities.is_empty(),
        "{} is no identity file as `age-keygen` writes it",
        path.display()
    );
    Ok(identities)
}

/// The form of the file that has this digest. An agent's own report may be of the file's very bytes.
fn supplied(path: &Path, digest: Digest) -> Result<String> {
    let text = text_file::read(path)?;
    let json = Json::from_string(text.clone()).ok();
    let forms = json.iter().flat_map(|json| {
        [
            Canonical::arguments(Some(json)),
            Canonical::result(json),
            Canonical::whole(json),
        ]
    });
    let mut texts = forms
        .flatten()
        .map(|form| form.text().to_owned())
        .chain([text]);
    texts
        .find(|text| Digest::of(text.as_bytes()) == digest)
        .context("it has another digest")
}
