//! Files that people read and write.

use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Reads a file as an editor saved it.
pub fn read(path: &Path) -> Result<String> {
    tenzro_evidence::files::read_text(path)
        .with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_toml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read(path)?;
    // The library's own message quotes the line, which may hold a secret.
    toml::from_str(&text).map_err(|error| {
        let line = text
            .bytes()
            .take(error.span().map_or(0, |span| span.start))
            .filter(|byte| *byte == b'\n')
            .count()
            + 1;
        anyhow::anyhow!(
            "{}, line {line}: {}",
            path.display(),
            error.message().trim()
        )
    })
}

pub fn check_version(path: &Path, found: u32, known: u32) -> Result<()> {
    ensure!(
        found == known,
        "{} has format {found}, and this program reads format {known}",
        path.display()
    );
    Ok(())
}

/// Makes a file that a crash leaves whole or absent. It never replaces one.
pub fn create(path: &Path, text: &str) -> Result<()> {
    ensure!(!path.exists(), "{} exists already", path.display());
    tenzro_identity::write_durably(path, text.as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}
