//! Files on their way to the store and back, in parts.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Component, Path},
};

use parity_scale_codec::Encode;
use tenzro_primitives::Digest;
use tokio::task::block_in_place;

use crate::{
    Bucket, ReplicaError,
    layout::{PARTS, StoredFile},
};

const PART_BYTES: u64 = 4 << 20;
/// A table's end has the id of the database session that wrote it.
const TABLE_END_BYTES: u64 = 64 << 10;

/// A file whose parts are being stored.
pub(crate) struct Upload {
    file: File,
    stored: StoredFile,
}

/// A table never changes, and keeps its version in a restored copy. Any other file goes by its metadata.
pub(crate) fn version_of(path: &Path) -> io::Result<Digest> {
    let metadata = fs::metadata(path)?;
    let length = metadata.len();
    if path.extension().is_none_or(|extension| extension != "sst") {
        return Ok(Digest::of(
            &(
                length,
                metadata.ino(),
                metadata.ctime(),
                metadata.ctime_nsec(),
            )
                .encode(),
        ));
    }
    let mut end = vec![0; length.min(TABLE_END_BYTES) as usize];
    File::open(path)?.read_exact_at(&mut end, length.saturating_sub(TABLE_END_BYTES))?;
    Ok(Digest::of(&(length, end).encode()))
}

impl Upload {
    pub(crate) fn of(path: &Path, version: Digest) -> io::Result<Self> {
        Ok(Self {
            file: File::open(path)?,
            stored: StoredFile {
                version,
                parts: Vec::new(),
            },
        })
    }

    /// False once there is none left.
    pub(crate) async fn store_next_part(&mut self, folder: &Bucket) -> Result<bool, ReplicaError> {
        let mut bytes = Vec::new();
        if block_in_place(|| (&self.file).take(PART_BYTES).read_to_end(&mut bytes))? == 0 {
            return Ok(false);
        }
        let name = Digest::from_bytes(tenzro_identity::random_bytes()?);
        let parts = folder.within(PARTS);
        parts
            .put_sealed(&name.to_string(), parts.seal(&name.to_string(), bytes)?)
            .await?;
        self.stored.parts.push(name);
        Ok(true)
    }

    pub(crate) fn into_stored(self) -> StoredFile {
        self.stored
    }
}

/// The new file has mode 0600, and is on disk.
pub(crate) async fn download(
    folder: &Bucket,
    directory: &Path,
    name: &str,
    stored: &StoredFile,
) -> Result<(), ReplicaError> {
    if !Path::new(name)
        .components()
        .all(|part| matches!(part, Component::Normal(_)))
    {
        return Err(ReplicaError::Unreadable(format!("the path {name:?}")));
    }
    let path = directory.join(name);
    let parent = path.parent().unwrap_or(directory);
    tenzro_identity::create_directory_durably(parent)?;
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)?;
    for part in &stored.parts {
        let bytes = folder.within(PARTS).get_bytes(&part.to_string()).await?;
        file.write_all(&bytes.ok_or_else(|| ReplicaError::Missing(format!("a part of {name}")))?)?;
    }
    file.sync_all()?;
    Ok(File::open(parent)?.sync_all()?)
}
