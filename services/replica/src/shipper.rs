//! Writes a node's bases and its journal, and deletes what a new base has made useless.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    sync::Arc,
};

use bytes::Bytes;
use parity_scale_codec::Encode;
use tenzro_primitives::Digest;
use tenzro_store::Journal;
use tokio::{sync::watch, task::block_in_place, time::Instant};

use crate::{
    Bucket, ReplicaError, Setup,
    files::{Upload, version_of},
    layout::{
        BASES, Base, DATABASE, Files, JOURNAL, PARTS, SHELVES, Segment, StoredFile, Term, numbered,
    },
    replica::Progress,
};

/// A restore replays at most this much, or a quarter of what a base has.
const MIN_JOURNAL_BYTES: u64 = 512 << 20;
const MAX_SEGMENTS: u64 = 20_000;

pub(crate) struct Shipper {
    setup: Arc<Setup>,
    folder: Bucket,
    term: Term,
    journal: Arc<Journal>,
    progress: watch::Sender<Progress>,
    /// The files beside the database, as the store has them.
    files: Files,
    /// The tables that are in the store, by their versions.
    tables: HashMap<Digest, StoredFile>,
    next_segment: u64,
    next_base: u64,
    /// Until it is stored, it is tried again unchanged. An attempt that was given up on may still land.
    unsent: Option<Unsent>,
    /// Writes from the journal that are in no segment yet.
    taken: Vec<tenzro_store::Write>,
    /// Whether the store has a base of this term, and every write between that and the journal's queue.
    is_continuous: bool,
    /// Since the latest base.
    journal_bytes: u64,
    segments: u64,
    base_bytes: u64,
}

struct Unsent {
    name: String,
    sealed: Bytes,
}

impl Shipper {
    pub(crate) async fn new(
        setup: Arc<Setup>,
        term: Term,
        journal: Arc<Journal>,
        progress: watch::Sender<Progress>,
    ) -> Result<Self, ReplicaError> {
        let folder = setup.holder.folder_in(&setup.bucket);
        let known = Base::latest(&folder)
            .await?
            .map(|base| base.files)
            .unwrap_or_default();
        let (tables, files): (Files, Files) = known
            .into_iter()
            .partition(|(name, _)| is_in_database(name));
        Ok(Self {
            setup,
            folder,
            term,
            journal,
            progress,
            files,
            tables: by_version(tables),
            next_segment: 0,
            next_base: 0,
            unsent: None,
            taken: Vec::new(),
            is_continuous: false,
            journal_bytes: 0,
            segments: 0,
            base_bytes: 0,
        })
    }

    /// Brings the store up to date.
    pub(crate) async fn ship(&mut self) -> Result<(), ReplicaError> {
        let purges = self.journal.position().purges;
        self.ship_journal().await?;
        let is_long = self.journal_bytes > MIN_JOURNAL_BYTES.max(self.base_bytes / 4)
            || self.segments > MAX_SEGMENTS;
        if !self.is_continuous || is_long || purges > self.progress.borrow().purges {
            self.ship_base().await?;
            self.progress
                .send_modify(|progress| progress.purges = purges);
        }
        Ok(())
    }

    async fn ship_journal(&mut self) -> Result<(), ReplicaError> {
        self.send_unsent().await?;
        if !self.is_continuous {
            return Ok(());
        }
        // While the store is down, the writes wait in the journal, which bounds them.
        if !self.taken.is_empty() {
            self.term.check(&self.folder).await?;
        }
        let began = Instant::now();
        let Some((writes, position)) = block_in_place(|| self.journal.take()) else {
            self.is_continuous = false;
            return Ok(());
        };
        self.taken.extend(writes);
        // The files come second, so that none is missing that a write knows of.
        let (files, changes) = self.ship_files().await?;
        self.files = files;
        let writes = std::mem::take(&mut self.taken);
        if writes.is_empty() && changes.is_empty() {
            self.term.check(&self.folder).await?;
        } else {
            let name = numbered(self.term.number, self.next_segment);
            let segment = Segment {
                syncs: position.syncs,
                files: changes,
                writes,
            };
            let sealed =
                block_in_place(|| self.folder.within(JOURNAL).seal(&name, segment.encode()))
                    .inspect_err(|_| self.is_continuous = false)?;
            self.next_segment += 1;
            self.unsent = Some(Unsent { name, sealed });
            self.send_unsent().await?;
        }
        self.progress
            .send_modify(|progress| progress.whole_at = began);
        Ok(())
    }

    async fn send_unsent(&mut self) -> Result<(), ReplicaError> {
        let Some(Unsent { name, sealed }) = &self.unsent else {
            return Ok(());
        };
        self.folder
            .within(JOURNAL)
            .put_sealed(name, sealed.clone())
            .await?;
        self.term.check(&self.folder).await?;

        self.journal_bytes += sealed.len() as u64;
        self.segments += 1;
        self.unsent = None;
        Ok(())
    }

    /// Stores those that are new. Returns all, and the changes.
    async fn ship_files(&self) -> Result<(Files, Vec<(String, Option<StoredFile>)>), ReplicaError> {
        let mut files = Files::new();
        let mut changes = Vec::new();
        for (name, path) in block_in_place(&self.setup.listing)? {
            let known = self.files.get(&name);
            let opened = version_of(&path).and_then(|version| {
                match known.filter(|known| known.version == version) {
                    Some(_) => Ok(None),
                    None => Upload::of(&path, version).map(Some),
                }
            });
            match opened {
                // The node has erased a retired key, or renamed a file that it was writing.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error.into()),
                Ok(None) => files.extend(known.map(|known| (name, known.clone()))),
                Ok(Some(mut upload)) => {
                    while upload.store_next_part(&self.folder).await? {}
                    let stored = upload.into_stored();
                    changes.push((name.clone(), Some(stored.clone())));
                    files.insert(name, stored);
                }
            }
        }
        changes.extend(
            self.files
                .keys()
                .filter(|name| !files.contains_key(*name))
                .map(|name| (name.clone(), None)),
        );
        Ok((files, changes))
    }

    async fn ship_base(&mut self) -> Result<(), ReplicaError> {
        let began = Instant::now();
        let mends_a_gap = !self.is_continuous;
        let old_objects = self.folder.names().await?;
        let shelves = block_in_place(|| self.setup.store.shelves.names())?;
        if mends_a_gap {
            self.journal.take();
            self.taken.clear();
        }

        let position = self.journal.position();
        let scratch = tempfile::tempdir_in(self.setup.scratch()?)?;
        let copy = scratch.path().join(DATABASE);
        block_in_place(|| self.setup.store.snapshot(&copy))?;
        if mends_a_gap {
            self.files = self.ship_files().await?.0;
        }
        let mut base = Base {
            term: self.term.number,
            first_segment: self.next_segment,
            syncs: position.syncs,
            files: self.files.clone(),
        };
        (self.journal_bytes, self.segments) = (0, 0);
        let tables = self.ship_database(&copy).await?;
        base.files.extend(tables.clone());

        let name = numbered(self.term.number, self.next_base);
        self.next_base += 1;
        self.folder.within(BASES).put(&name, &base).await?;
        self.term.check(&self.folder).await?;
        self.is_continuous |= mends_a_gap;
        self.tables = by_version(tables);
        self.progress.send_modify(|progress| {
            progress.whole_at = progress.whole_at.max(began);
        });
        self.folder
            .delete(useless(old_objects, &base, &shelves))
            .await
    }

    /// The journal goes on between the parts, unless it has a gap.
    async fn ship_database(&mut self, copy: &std::path::Path) -> Result<Files, ReplicaError> {
        let mut files = Files::new();
        self.base_bytes = 0;
        for entry in copy.read_dir()? {
            let entry = entry?;
            let version = version_of(&entry.path())?;
            if !self.tables.contains_key(&version) {
                let mut upload = Upload::of(&entry.path(), version)?;
                while upload.store_next_part(&self.folder).await? {
                    self.ship_journal().await?;
                }
                self.tables.insert(version, upload.into_stored());
            }
            self.base_bytes += entry.metadata()?.len();
            files.extend(self.tables.get(&version).map(|stored| {
                (
                    format!("{DATABASE}/{}", entry.file_name().display()),
                    stored.clone(),
                )
            }));
        }
        Ok(files)
    }
}

fn is_in_database(name: &str) -> bool {
    name.strip_prefix(DATABASE)
        .is_some_and(|rest| rest.starts_with('/'))
}

fn by_version(files: Files) -> HashMap<Digest, StoredFile> {
    files
        .into_values()
        .map(|stored| (stored.version, stored))
        .collect()
}

/// Those of the objects from before a base that it does not need.
fn useless(mut objects: Vec<String>, base: &Base, shelves: &BTreeSet<Digest>) -> Vec<String> {
    let parts: BTreeSet<Digest> = base
        .files
        .values()
        .flat_map(|stored| stored.parts.iter().copied())
        .collect();
    let first_segment = numbered(base.term, base.first_segment);
    objects.retain(|object| match object.split_once('/') {
        Some((BASES, _)) => true,
        Some((JOURNAL, name)) => *name < *first_segment,
        Some((PARTS, name)) => name.parse().is_ok_and(|name| !parts.contains(&name)),
        Some((SHELVES, name)) => name.parse().is_ok_and(|name| !shelves.contains(&name)),
        _ => false,
    });
    objects
}
