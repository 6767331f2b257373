//! The objects of one node. Each is SCALE, and its name sorts by its numbers.

use std::collections::BTreeMap;

use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::{Did, Digest};
use tenzro_store::Write;

use crate::{Bucket, ReplicaError};

pub(crate) const NODES: &str = "nodes";
pub(crate) const TERMS: &str = "terms";
pub(crate) const BASES: &str = "bases";
pub(crate) const JOURNAL: &str = "journal";
pub(crate) const PARTS: &str = "parts";
pub(crate) const SHELVES: &str = "shelves";
/// Where the database is in a data directory.
pub(crate) const DATABASE: &str = "db";

/// Whose a replica is.
#[derive(Clone, Copy, PartialEq, Encode, Decode)]
pub struct Holder {
    /// It names the node's folder, since it outlasts a change of identity.
    pub validator: Did,
    pub node: Did,
    pub genesis_hash: Digest,
    pub has_peers: bool,
    /// Of the name that its operator gave it.
    pub label: Option<Digest>,
}

/// `terms/TERM`. None is ever deleted.
#[derive(Clone, Copy, PartialEq, Encode, Decode)]
pub(crate) struct Term {
    pub(crate) number: u64,
    pub(crate) holder: Holder,
    pub(crate) nonce: Digest,
}

/// A file's content, as the objects under `parts/`.
#[derive(Clone, Encode, Decode)]
pub(crate) struct StoredFile {
    /// It changes when the content does.
    pub(crate) version: Digest,
    pub(crate) parts: Vec<Digest>,
}

/// By their paths in the data directory.
pub(crate) type Files = BTreeMap<String, StoredFile>;

/// `bases/TERM/NUMBER`.
#[derive(Encode, Decode)]
pub(crate) struct Base {
    pub(crate) term: u64,
    pub(crate) first_segment: u64,
    pub(crate) syncs: u64,
    pub(crate) files: Files,
}

/// `journal/TERM/NUMBER`.
#[derive(Encode, Decode)]
pub(crate) struct Segment {
    /// How many batches the database had synced at its end.
    pub(crate) syncs: u64,
    /// The files beside the database that have changed, or are gone.
    pub(crate) files: Vec<(String, Option<StoredFile>)>,
    pub(crate) writes: Vec<Write>,
}

impl Holder {
    pub(crate) fn folder_in(&self, bucket: &Bucket) -> Bucket {
        folder_of(bucket, self.validator)
    }
}

pub(crate) fn folder_of(bucket: &Bucket, validator: Did) -> Bucket {
    bucket.within(NODES).within(&validator.digest().to_string())
}

pub(crate) fn term_name(term: u64) -> String {
    format!("{term:012}")
}

pub(crate) fn numbered(term: u64, number: u64) -> String {
    format!("{term:012}/{number:012}")
}

impl Base {
    pub(crate) async fn latest(folder: &Bucket) -> Result<Option<Self>, ReplicaError> {
        let bases = folder.within(BASES);
        match bases.names().await?.pop() {
            Some(name) => bases.require(&name).await.map(Some),
            None => Ok(None),
        }
    }

    /// The names of the segments that follow it.
    pub(crate) async fn segments(&self, folder: &Bucket) -> Result<Vec<String>, ReplicaError> {
        let mut names = folder.within(JOURNAL).names().await?;
        let wanted = numbered(self.term, self.first_segment)..numbered(self.term + 1, 0);
        names.retain(|name| wanted.contains(name));
        let expected = (self.first_segment..).map(|number| numbered(self.term, number));
        match expected
            .zip(&names)
            .find(|(expected, found)| expected != *found)
        {
            Some((missing, _)) => Err(ReplicaError::Missing(format!("{JOURNAL}/{missing}"))),
            None => Ok(names),
        }
    }
}
