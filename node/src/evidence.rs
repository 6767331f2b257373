//! `tenzro agent audit evidence`.

mod check;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use serde_json::json;
use tempfile::NamedTempFile;
use tenzro_evidence::command::{EXIT_CODES, VerifyOptions};
use tenzro_primitives::Did;
use tenzro_rpc::{Client, methods::ExportEvidencePack};

use crate::{cli::Globals, remote::Remote};

#[derive(Subcommand)]
pub enum Command {
    /// Write an agent's evidence pack, once all of its entries are committed
    Export(Export),
    /// Ask a node whether each item holds. It does not show that a pack is whole; `verify` does
    Check(check::Options),
    /// Check a pack offline, with nothing but the genesis anchor
    #[command(after_help = EXIT_CODES)]
    Verify {
        /// The evidence pack
        #[arg(long, value_name = "PACK")]
        file: PathBuf,
        #[command(flatten)]
        options: VerifyOptions,
    },
}

#[derive(Args)]
pub struct Export {
    /// Why, for the admin log
    #[arg(long)]
    purpose: Option<String>,
    /// The agent whose whole record the pack holds; or a root or a node, for its admin log
    #[arg(long, value_name = "DID")]
    agent: Did,
    /// The file to write. It appears only once the pack is whole
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<ExitCode> {
        match self {
            Self::Export(export) => export.run(globals).await.map(|()| ExitCode::SUCCESS),
            Self::Check(options) => options.run(globals).await,
            Self::Verify { file, options } => Ok(options.run(&file, globals.json)),
        }
    }
}

impl Export {
    async fn run(self, globals: &Globals) -> Result<()> {
        let client = Remote::connect(globals).await?.as_reader().await?;
        let mut params = ExportEvidencePack::of_agent(self.agent);
        params.purpose = self.purpose;
        let cannot_write = || format!("cannot write {}", self.out.display());
        let mut file = staging_file(&self.out).with_context(cannot_write)?;
        let bytes = download(&client, &params, &mut file).await?;
        file.as_file().sync_all().with_context(cannot_write)?;
        file.persist(&self.out)
            .map_err(|error| error.error)
            .with_context(cannot_write)?;
        let name = self.out.display().to_string();
        globals.print(
            &json!({"file": name, "bytes": bytes, "agent_did": self.agent}),
            format!(
                "Wrote {} ({}).",
                tenzro_primitives::printable(&name),
                HumanBytes(bytes)
            ),
        )
    }
}

/// A file beside `target`, to be renamed to it.
fn staging_file(target: &Path) -> Result<NamedTempFile> {
    anyhow::ensure!(
        !target.exists() || target.is_file(),
        "it is not a regular file"
    );
    let target = std::path::absolute(target)?;
    Ok(NamedTempFile::new_in(target.parent().unwrap_or(&target))?)
}

pub async fn download(
    client: &Client,
    params: &ExportEvidencePack,
    file: &mut impl Write,
) -> Result<u64> {
    let progress = ProgressBar::no_length().with_style(ProgressStyle::with_template(
        "{spinner} Exporting: {bytes}",
    )?);
    progress.enable_steady_tick(Duration::from_millis(200));
    let mut pack = client.stream_pack(params).await?;
    while let Some(chunk) = pack
        .next_chunk()
        .await
        .context("the pack broke off, and nothing was written")?
    {
        file.write_all(chunk.as_ref())
            .context("cannot write the pack")?;
        progress.inc(chunk.as_ref().len() as u64);
    }
    progress.finish_and_clear();
    Ok(progress.position())
}
