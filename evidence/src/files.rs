//! The files that the commands read and write.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;
use tenzro_primitives::Digest;

pub const MAX_BYTES: u64 = 64 << 20;

/// Reads a file as an editor saved it.
pub fn read_text(path: &Path) -> io::Result<String> {
    decode(&read_bytes(path)?)
}

pub(crate) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    read_bounded(File::open(path)?)
}

pub(crate) fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it has more than {} MiB",
            MAX_BYTES >> 20
        )));
    }
    Ok(bytes)
}

pub fn decode(bytes: &[u8]) -> io::Result<String> {
    io::read_to_string(
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes),
    )
}

/// What a timestamp beside a file is of.
pub fn digest(file: &mut impl Read) -> io::Result<Digest> {
    let mut hasher = Sha256::new();
    io::copy(file, &mut hasher)?;
    Ok(Digest::from_bytes(hasher.finalize().into()))
}

pub fn timestamp_beside(file: &Path) -> PathBuf {
    file.with_added_extension("tsr")
}

/// A file beside `target`, for [`publish`].
pub fn stage(target: &Path) -> io::Result<NamedTempFile> {
    if target.exists() && !target.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let target = std::path::absolute(target)?;
    NamedTempFile::new_in(target.parent().unwrap_or(&target))
}

/// The target appears whole, or not at all.
pub fn publish(file: NamedTempFile, target: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(target)?;
    match std::path::absolute(target)?.parent() {
        Some(directory) if cfg!(unix) => File::open(directory)?.sync_all(),
        _ => Ok(()),
    }
}
