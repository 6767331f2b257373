//! `tenzro db prune`, and legal holds.

use std::{
    fs::File,
    io::Seek,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use tenzro_audit::{AdminAction, SignedEntry};
use tenzro_cli::{
    evidence::{compressing, download},
    globals::Globals,
    paced::Paced,
    remote::Remote,
};
use tenzro_evidence::{Period, Request, Verdict, files, verify};
use tenzro_primitives::{Did, Digest, Timestamp, printable};
use tenzro_requests::Right;
use tenzro_rpc::methods::{
    ExportEvidencePack, GetLegalHolds, OldEntries, PlanPruning, Prune, SetLegalHold,
};

/// A report lists no more missing ranges than this.
const MAX_LISTED: usize = 1000;

#[derive(Args)]
pub struct Options {
    /// Prune what is older than this date or time, which is at least 183 days ago
    #[arg(long, value_name = "T", value_parser = Period::parse_from)]
    before: Timestamp,
    /// Where the packs go, one for each session
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    archive: Option<PathBuf>,
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let plan = Remote::connect(globals)
            .await?
            .as_operator_of_node(Right::Read)
            .await?
            .call(&PlanPruning {
                before: self.before,
            })
            .await?;
        let (held, free): (Vec<OldEntries>, Vec<_>) =
            plan.into_iter().partition(|old| old.held_for.is_some());
        let directory = self.archive.filter(|_| !self.dry_run);
        let mut archives = Vec::new();
        for old in &free {
            eprintln!(
                "{}: entries {} to {}, from {} to {}",
                old.session.subject,
                old.first,
                old.first + old.count - 1,
                old.from,
                old.to
            );
            if let Some(directory) = &directory {
                archives.push(
                    archive_and_prune(globals, old, directory)
                        .await
                        .context("the rest is not pruned")?,
                );
            }
        }
        let [pruned, kept] = [free, held].map(|plan| plan.iter().map(|old| old.count).sum::<u64>());
        globals.print(
            &json!({"entries": pruned, "held": kept, "archives": archives, "dry_run": self.dry_run}),
            format!("Entries {}: {pruned}. Kept by a legal hold: {kept}.", if self.dry_run { "that would be pruned" } else { "archived and pruned" }),
        )
    }
}

/// Nothing is deleted until the file, read back from disk, has verified with every one of the entries in it.
async fn archive_and_prune(
    globals: &Globals,
    old: &OldEntries,
    directory: &Path,
) -> Result<PathBuf> {
    let agent = old.session.subject;
    let session = old.session.id();
    let path = directory.join(format!(
        "{:.16}-{:.16}-{}-{}.json.zst",
        agent.digest().to_string(),
        session.to_string(),
        old.first,
        old.first + old.count - 1
    ));
    let cannot_write = || format!("cannot write {}", path.display());
    let file = tenzro_identity::create_directory_durably(directory)
        .and_then(|()| files::stage(&path))
        .with_context(cannot_write)?;
    let remote = Remote::connect(globals).await?;
    let mut params = ExportEvidencePack::of_agent(agent);
    (params.from, params.to) = (Some(old.from.to_string()), Some(old.to.to_string()));
    (params.height, params.purpose) = (
        Some(remote.info.height),
        Some("an archive, before pruning".into()),
    );
    let mut packer = compressing(Paced::new(file.as_file()))?;
    download(
        &remote.as_operator_of_node(Right::Read).await?,
        &params,
        &mut packer,
    )
    .await?;
    packer.finish().with_context(cannot_write)?;
    files::publish(file, &path)
        .and_then(|()| File::open(directory)?.sync_all())
        .with_context(cannot_write)?;
    let archive = check_archive(&path, &remote, old).with_context(|| path.display().to_string())?;
    // The first pass may have run out by now.
    let operator = Remote::connect(globals)
        .await?
        .as_operator_of_node(Right::Operate)
        .await?;
    operator
        .call(&Prune {
            session: old.session,
            before: old.to.plus_millis(1),
            archive,
        })
        .await?;
    Ok(path)
}

/// What other sessions of the agent have in that period may be elsewhere, or pruned already.
fn check_archive(path: &Path, remote: &Remote, old: &OldEntries) -> Result<Digest> {
    let mut file = File::open(path)?;
    let mut request = Request::new(remote.anchor()?);
    (request.agent, request.period) = (
        Some(old.session.subject),
        Period {
            from: Some(old.from),
            to: Some(old.to),
        },
    );
    let report = verify(&mut file, &request)?;
    let has_all = report.missing.len() < MAX_LISTED
        && report
            .missing
            .iter()
            .all(|missing| missing.session != old.session.id());
    ensure!(
        report.verdict != Verdict::Failed && has_all,
        "{}: {}",
        report.verdict,
        report.summary
    );
    file.rewind()?;
    Ok(files::digest(&mut file)?)
}

pub async fn set_hold(globals: &Globals, subject: Did, reason: Option<String>) -> Result<()> {
    let text = format!(
        "{subject} is {} a legal hold on this node.",
        if reason.is_some() {
            "under"
        } else {
            "released from"
        }
    );
    let operator = Remote::connect(globals)
        .await?
        .as_operator(Right::Operate)
        .await?;
    globals.print(
        &operator.call(&SetLegalHold { subject, reason }).await?,
        text,
    )
}

pub async fn list_holds(globals: &Globals) -> Result<()> {
    let holds = Remote::connect(globals)
        .await?
        .as_operator(Right::Read)
        .await?
        .call(&GetLegalHolds {})
        .await?;
    let line = |SignedEntry { entry, .. }: &SignedEntry| match entry.admin_action()? {
        AdminAction::LegalHold {
            subject, reason, ..
        } => Some(format!(
            "{subject}  {}  {}",
            entry.time,
            printable(reason.as_deref()?)
        )),
        _ => None,
    };
    let lines: Vec<String> = holds.iter().filter_map(line).collect();
    globals.print(
        &holds,
        if lines.is_empty() {
            "There is no legal hold.".into()
        } else {
            lines.join("\n")
        },
    )
}
