//! Makes a data directory from a replica.

use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use tenzro_primitives::Did;
use tenzro_store::{Store, StoreError};
use tokio::task::block_in_place;

use crate::{
    Bucket, Holder, ReplicaError, archive_of,
    files::download,
    layout::{Base, DATABASE, JOURNAL, Segment, TERMS, Term},
};

const DOWNLOADS_AT_ONCE: usize = 8;

/// Once there is one, the node that wrote the replica can commit nothing more.
pub struct Restoration {
    bucket: Bucket,
    folder: Bucket,
    term: Term,
}

impl Restoration {
    /// Exactly one node in the store has to be the one that is meant.
    pub async fn begin(
        bucket: &Bucket,
        is_meant: impl Fn(&Holder) -> bool,
    ) -> Result<Self, ReplicaError> {
        let mut found = Vec::new();
        for term in Term::latest_of_all(bucket).await? {
            if is_meant(&term.holder)
                && Base::latest(&term.holder.folder_in(bucket))
                    .await?
                    .is_some()
            {
                found.push(term);
            }
        }
        let latest = match found[..] {
            [] => return Err(ReplicaError::NoNode),
            [only] => only,
            _ => {
                return Err(ReplicaError::SeveralNodes(
                    found.iter().map(|term| term.holder.node).collect(),
                ));
            }
        };
        let folder = latest.holder.folder_in(bucket);
        let term = Term::after(Some(latest), latest.holder)?;
        term.take(&folder).await?;
        Ok(Self {
            bucket: bucket.clone(),
            folder,
            term,
        })
    }

    pub fn holder(&self) -> Holder {
        self.term.holder
    }

    /// Fills an empty directory. `progress` hears how many steps are done, of how many.
    pub async fn download(
        &self,
        directory: &Path,
        progress: impl Fn(u64, u64) + Sync,
    ) -> Result<(), ReplicaError> {
        let base = Base::latest(&self.folder)
            .await?
            .ok_or(ReplicaError::NoNode)?;
        let segments = base.segments(&self.folder).await?;
        let steps = (base.files.len() + segments.len()) as u64;
        let mut done = 0;
        let mut step = || {
            done += 1;
            progress(done, steps)
        };

        let (tables, mut files): (crate::layout::Files, _) = base
            .files
            .into_iter()
            .partition(|(name, _)| Path::new(name).starts_with(DATABASE));
        self.download_all(directory, tables, &mut step).await?;
        let journal = self.folder.within(JOURNAL);
        let mut failure = None;
        let fetched = segments.iter().map_while(|name| {
            journal
                .block_on(journal.require::<Segment>(name))
                .map_err(|error| failure = Some(error))
                .ok()
        });
        let writes = fetched.flat_map(|segment| {
            step();
            for (name, change) in segment.files {
                match change {
                    Some(stored) => files.insert(name, stored),
                    None => files.remove(&name),
                };
            }
            segment.writes
        });
        block_in_place(|| Store::replay(&directory.join(DATABASE), writes))?;
        failure.map_or(Ok(()), Err)?;
        self.download_all(directory, files, &mut step).await
    }

    /// Lets the restored database read its shelves, and go on with the replica.
    pub fn hand_over_to(&self, store: &Store) -> Result<(), StoreError> {
        store
            .shelves
            .keep_in(archive_of(&self.bucket, self.term.holder.validator));
        self.term.note_in(store)
    }

    /// Deletes all of a node's replica but its terms, which keep it from starting again.
    pub async fn discard(bucket: &Bucket, node: Did) -> Result<(), ReplicaError> {
        for term in Term::latest_of_all(bucket)
            .await?
            .iter()
            .filter(|term| term.holder.node == node)
        {
            let folder = term.holder.folder_in(bucket);
            let mut names = folder.names().await?;
            names.retain(|name| !name.starts_with(TERMS));
            folder.delete(names).await?;
        }
        Ok(())
    }

    async fn download_all(
        &self,
        directory: &Path,
        files: crate::layout::Files,
        step: &mut (impl FnMut() + Send),
    ) -> Result<(), ReplicaError> {
        let fetch = |(name, stored): (String, _)| async move {
            download(&self.folder, directory, &name, &stored).await
        };
        let mut downloads = stream::iter(files)
            .map(fetch)
            .buffer_unordered(DOWNLOADS_AT_ONCE);
        while downloads.try_next().await?.is_some() {
            step();
        }
        Ok(())
    }
}
