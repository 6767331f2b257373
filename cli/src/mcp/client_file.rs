//! A desktop client's configuration on disk.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use tenzro_mcp_gateway::ClientFile;

use crate::text_file;

/// `path` is the client's file, or a copy of it.
pub fn read(path: &Path, clients_path: &Path) -> Result<ClientFile> {
    ClientFile::parse(text_file::read(path)?, clients_path)
        .with_context(|| path.display().to_string())
}

/// A crash leaves the old content or the new, and the file keeps its mode.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        file.as_file()
            .set_permissions(fs::metadata(path)?.permissions())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
