//! `REACHED`: how far the database has got, kept outside RocksDB's own files.
//!
//! RocksDB takes a write-ahead log or a manifest that has lost its end for one that a crash cut short, and goes on from
//! what is left. So each synced batch adds 1 to a count in the database, and this file follows that count. A database
//! with a lower count than the file has lost writes that somebody was told of.
//!
//! The file is written after the sync and is not synced itself, so it can lag and never lead. It holds the SCALE of
//! [`Reached`], and then the SHA-256 of that.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use parity_scale_codec::{Decode, DecodeAll, Encode};
use parking_lot::Mutex;
use tenzro_primitives::Digest;

#[derive(Encode, Decode)]
pub(crate) struct Reached {
    pub(crate) syncs: u64,
    manifest: ManifestStart,
}

/// What RocksDB's manifest held when the database was opened. It only grows from there.
#[derive(Encode, Decode)]
struct ManifestStart {
    name: String,
    bytes: u64,
    digest: Digest,
}

/// Keeps the file up with an open database.
pub(crate) struct Follower {
    file: File,
    reached: Mutex<Reached>,
}

impl Reached {
    /// `None` if the file is missing or damaged itself, which loses nothing.
    pub(crate) fn read(database: &Path) -> Option<Self> {
        let bytes = fs::read(path_in(database)).ok()?;
        let (mut content, digest) = bytes.split_last_chunk::<32>()?;
        (Digest::of(content).as_bytes() == digest).then(|| Self::decode_all(&mut content).ok())?
    }

    /// The manifest's name, if it is still the current one and no longer begins as it did.
    pub(crate) fn spoilt_manifest(&self, database: &Path) -> Option<&str> {
        let ManifestStart {
            name,
            bytes,
            digest,
        } = &self.manifest;
        if current_manifest(database).ok()? != *name {
            return None;
        }
        let content = fs::read(database.join(name)).unwrap_or_default();
        let start = content.get(..usize::try_from(*bytes).ok()?);
        (start.map(Digest::of) != Some(*digest)).then_some(name)
    }

    fn to_bytes(&self) -> Vec<u8> {
        let content = self.encode();
        [&content[..], Digest::of(&content).as_bytes()].concat()
    }
}

impl Follower {
    pub(crate) fn start(database: &Path, syncs: u64) -> io::Result<Self> {
        let name = current_manifest(database)?;
        let mut manifest = File::open(database.join(&name))?;
        let mut content = Vec::new();
        io::copy(&mut manifest, &mut content)?;
        // A compaction may just have added to it, and a power cut must not take that back.
        manifest.sync_data()?;
        let manifest = ManifestStart {
            name,
            bytes: content.len() as u64,
            digest: Digest::of(&content),
        };
        let reached = Reached { syncs, manifest };
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(path_in(database))?;
        let bytes = reached.to_bytes();
        file.write_all_at(&bytes, 0)?;
        file.set_len(bytes.len() as u64)?;
        Ok(Self {
            file,
            reached: Mutex::new(reached),
        })
    }

    /// The batch is on disk whatever becomes of this, so a failure only leaves the file behind until the next.
    pub(crate) fn count_sync(&self) {
        let mut reached = self.reached.lock();
        reached.syncs += 1;
        _ = self.file.write_all_at(&reached.to_bytes(), 0);
    }
}

pub(crate) fn path_in(database: &Path) -> PathBuf {
    database.join("REACHED")
}

pub(crate) fn current_manifest(database: &Path) -> io::Result<String> {
    Ok(fs::read_to_string(database.join("CURRENT"))?
        .trim_end()
        .into())
}
