//! The right to write a node's replica. One process has it at a time.

use tenzro_primitives::Digest;
use tenzro_store::{Store, StoreError};

use crate::{
    Bucket, Holder, ReplicaError,
    layout::{Base, JOURNAL, NODES, Segment, TERMS, Term, term_name},
};

/// The database knows the nonce of the term that it has had, and of the one that it has asked for. A crash can come between.
const HELD: &str = "replica/held";
const ASKED: &str = "replica/asked";

/// A database that has been put back from a backup has no claim to the replica.
pub fn forget_term(store: &Store) -> Result<(), StoreError> {
    [HELD, ASKED]
        .into_iter()
        .try_for_each(|name| store.fingerprints.forget(name))
}

impl Term {
    pub(crate) async fn latest(folder: &Bucket) -> Result<Option<Self>, ReplicaError> {
        let terms = folder.within(TERMS);
        match terms.names().await?.pop() {
            Some(name) => terms.require(&name).await.map(Some),
            None => Ok(None),
        }
    }

    /// That of each node in the store.
    pub(crate) async fn latest_of_all(bucket: &Bucket) -> Result<Vec<Self>, ReplicaError> {
        let nodes = bucket.within(NODES);
        let mut terms = Vec::new();
        for name in nodes.folders().await? {
            terms.extend(Self::latest(&nodes.within(&name)).await?);
        }
        Ok(terms)
    }

    /// For a node that starts. With `overrules`, also if the replica has what the database lacks.
    pub(crate) async fn resume(
        bucket: &Bucket,
        holder: Holder,
        store: &Store,
        overrules: bool,
    ) -> Result<Self, ReplicaError> {
        let folder = holder.folder_in(bucket);
        let latest = Self::latest(&folder).await?;
        match latest {
            Some(latest) if overrules || latest.is_known_to(&folder, store).await? => {
                latest.note_in(store)?
            }
            Some(_) => return Err(ReplicaError::Ahead),
            None if Self::latest_of_all(bucket)
                .await?
                .iter()
                .any(|other| other.holder.genesis_hash != holder.genesis_hash) =>
            {
                return Err(ReplicaError::AnotherChain);
            }
            None => {}
        }
        let term = Self::after(latest, holder)?;
        store.fingerprints.put(ASKED, term.nonce)?;
        term.take(&folder).await.map(|()| term)
    }

    pub(crate) fn after(latest: Option<Self>, holder: Holder) -> Result<Self, ReplicaError> {
        Ok(Self {
            number: latest.map_or(0, |latest| latest.number + 1),
            holder,
            nonce: Digest::from_bytes(tenzro_identity::random_bytes()?),
        })
    }

    pub(crate) async fn take(&self, folder: &Bucket) -> Result<(), ReplicaError> {
        let terms = folder.within(TERMS);
        let name = term_name(self.number);
        if !terms.create(&name, self).await? && terms.require::<Self>(&name).await? != *self {
            return Err(ReplicaError::Fenced);
        }
        if terms.create(&name, self).await? {
            Err(ReplicaError::Unconditional)
        } else {
            Ok(())
        }
    }

    /// Whoever takes the next term reads the replica afterwards. So what was stored before this check is not lost on them.
    pub(crate) async fn check(&self, folder: &Bucket) -> Result<(), ReplicaError> {
        match folder
            .within(TERMS)
            .get_bytes(&term_name(self.number + 1))
            .await?
        {
            Some(_) => Err(ReplicaError::Fenced),
            None => Ok(()),
        }
    }

    pub(crate) fn note_in(&self, store: &Store) -> Result<(), StoreError> {
        store.fingerprints.put(HELD, self.nonce)
    }

    /// Whether this database has had the term, and has all that was stored in it.
    async fn is_known_to(&self, folder: &Bucket, store: &Store) -> Result<bool, ReplicaError> {
        if ![
            store.fingerprints.get(HELD)?,
            store.fingerprints.get(ASKED)?,
        ]
        .contains(&Some(self.nonce))
        {
            return Ok(false);
        }
        let Some(base) = Base::latest(folder)
            .await?
            .filter(|base| base.term == self.number)
        else {
            return Ok(true);
        };
        let stored = match base.segments(folder).await?.pop() {
            Some(name) => {
                folder
                    .within(JOURNAL)
                    .require::<Segment>(&name)
                    .await?
                    .syncs
            }
            None => base.syncs,
        };
        Ok(stored.max(base.syncs) <= store.syncs()?)
    }
}
