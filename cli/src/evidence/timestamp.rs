//! `tenzro agent audit evidence timestamp`.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use tenzro_evidence::files;
use tenzro_primitives::printable;

use crate::{globals::Globals, url::web_url};

#[derive(Args)]
pub struct Options {
    /// The pack or the package. The token is for its bytes, so keep the file as it is
    #[arg(long, value_name = "FILE")]
    file: PathBuf,
    /// An RFC 3161 authority. It sees only the file's SHA-256
    #[arg(
        long,
        value_name = "URL",
        env = "TENZRO_TIMESTAMP_URL",
        hide_env_values = true
    )]
    timestamp_url: String,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let target = files::timestamp_beside(&self.file);
        ensure!(
            !target.exists(),
            "{} exists already, and an earlier token is worth more; move it away first",
            target.display()
        );
        let written = stamp(
            &self.file,
            &web_url(&self.timestamp_url, "--timestamp-url")?,
        )
        .await?
        .display()
        .to_string();
        globals.print(
            &json!({"timestamp": written}),
            format!("Wrote {}.", printable(&written)),
        )
    }
}

/// Returns the file beside it that has the token.
pub async fn stamp(path: &Path, authority: &reqwest::Url) -> Result<PathBuf> {
    let digest = File::open(path)
        .and_then(|mut file| files::digest(&mut file))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let (_, reply) = tenzro_rpc::request_timestamp(authority, digest).await?;
    let target = files::timestamp_beside(path);
    let write = || {
        let mut file = files::stage(&target)?;
        file.write_all(&reply)?;
        files::publish(file, &target)
    };
    write().with_context(|| format!("cannot write {}", target.display()))?;
    Ok(target)
}
