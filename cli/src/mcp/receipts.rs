//! `tenzro mcp receipts`.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Seek,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressIterator};
use serde_json::json;
use tenzro_evidence::{
    Claim, Receipt, ReceiptStatus, Request, Standing, check_receipts, command::AnchorOptions,
};
use tenzro_primitives::{Did, printable};
use tenzro_rpc::methods::ExportEvidencePack;

use crate::{evidence::download, globals::Globals, remote::Remote, text_file};

pub const EXIT_CODES: &str = "Exit codes: 0 all are committed, 1 one is at fault, 2 wrong usage or an unreadable file, 3 one is pending or undecided.";
const MAX_RECEIPTS: usize = 1_000_000;

#[derive(Args)]
pub struct Options {
    /// Receipts, or directories that `tenzro mcp connect --keep` has filled
    #[arg(required = true, value_name = "PATH")]
    receipts: Vec<PathBuf>,
    /// The agent's evidence pack [default: one from the node asked, which is trusted no further]
    #[arg(long, value_name = "FILE")]
    pack: Option<PathBuf>,
    #[command(flatten)]
    anchor: AnchorOptions,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let kept = self.anchor.read().map_err(anyhow::Error::msg)?;
        let mut request = Request::new(kept.anchor());
        request.witness_policy = kept.policy().map_err(anyhow::Error::msg)?;
        let mut by_agent: BTreeMap<Option<Did>, (Vec<PathBuf>, Vec<Claim>)> = BTreeMap::new();
        for path in self.files()?.into_iter().progress() {
            let claim = Claim::from(
                Receipt::parse(&text_file::read(&path)?)
                    .with_context(|| path.display().to_string())?,
            );
            let (paths, claims) = by_agent
                .entry(claim.entry().map(|signed| signed.entry.session.subject))
                .or_default();
            paths.push(path);
            claims.push(claim);
        }
        let mut standings = BTreeMap::new();
        for (agent, (paths, claims)) in by_agent {
            standings.extend(
                paths
                    .into_iter()
                    .zip(self.check(globals, &request, agent, &claims).await?),
            );
        }
        report(globals, &standings)
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in &self.receipts {
            if !path.is_dir() {
                files.push(path.clone());
                continue;
            }
            for entry in path
                .read_dir()
                .with_context(|| format!("cannot read {}", path.display()))?
            {
                files.extend(Some(entry?.path()).filter(|file| {
                    file.extension()
                        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
                }));
                ensure!(
                    files.len() <= MAX_RECEIPTS,
                    "there are more than {MAX_RECEIPTS} receipts; check them in parts"
                );
            }
        }
        ensure!(!files.is_empty(), "there is no receipt to check");
        files.sort();
        Ok(files)
    }

    async fn check(
        &self,
        globals: &Globals,
        request: &Request,
        agent: Option<Did>,
        claims: &[Claim],
    ) -> Result<Vec<Standing>> {
        let Some(agent) = agent else {
            return Ok(claims.iter().map(|_| Standing::unsigned()).collect());
        };
        let pack = match &self.pack {
            Some(path) => {
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?
            }
            None => fetch(globals, agent).await?,
        };
        let progress = ProgressBar::new(pack.metadata()?.len());
        let standings = check_receipts(progress.wrap_read(pack), request, claims);
        progress.finish_and_clear();
        standings.context("the pack")
    }
}

async fn fetch(globals: &Globals, agent: Did) -> Result<File> {
    let client = Remote::connect(globals).await?.as_reader().await?;
    let mut file = tempfile::tempfile()?;
    let mut params = ExportEvidencePack::of_agent(agent);
    params.purpose = Some("checking receipts".into());
    download(&client, &params, &mut file)
        .await
        .with_context(|| format!("the node gives no pack of {agent}"))?;
    file.rewind()?;
    Ok(file)
}

fn report(globals: &Globals, standings: &BTreeMap<PathBuf, Standing>) -> Result<ExitCode> {
    let mut counts: BTreeMap<ReceiptStatus, u64> = BTreeMap::new();
    let mut lines = Vec::new();
    let mut receipts = Vec::new();
    for (path, Standing { status, detail }) in standings {
        let file = Path::display(path).to_string();
        *counts.entry(*status).or_default() += 1;
        lines.push(printable(&format!("{status:<13}  {file}: {detail}")));
        receipts.push(json!({"file": file, "status": status, "detail": detail}));
    }
    let summary: Vec<String> = counts
        .iter()
        .map(|(status, count)| format!("{count} {status}"))
        .collect();
    globals.print(
        &json!({"receipts": receipts, "counts": counts}),
        format!("{}\n\n{}", lines.join("\n"), summary.join(", ")),
    )?;
    Ok(ExitCode::from(
        if counts.keys().any(|status| status.is_fault()) {
            1
        } else if counts
            .keys()
            .all(|status| *status == ReceiptStatus::Committed)
        {
            0
        } else {
            3
        },
    ))
}
