//! The tree over the hashes of all blocks, which witnesses cosign. It derives from the blocks.

use std::sync::Arc;

use tenzro_audit::tree::{HashSource, TreeError};
use tenzro_primitives::{ChainIdentity, Digest};
use tenzro_runtime::{
    Header,
    state::{Changes, StateValue, keys},
};

use crate::{
    StoreError,
    batch::Batch,
    column::Column,
    database::{Database, numbered},
};

const HASHES: &[u8] = b"h";
const LEAVES: &[u8] = b"l";

#[derive(Clone)]
pub struct BlockLog {
    pub(crate) database: Arc<Database>,
}

impl BlockLog {
    /// The hash of the block in that leaf. A store that began at a snapshot lacks those before it.
    pub fn leaf(&self, position: u64) -> Result<Option<Digest>, StoreError> {
        self.database
            .get(Column::BlockLog, &numbered(LEAVES, position))
    }
}

impl HashSource for BlockLog {
    fn hash(&self, index: u64) -> Result<Digest, TreeError> {
        let stored = self
            .database
            .get(Column::BlockLog, &numbered(HASHES, index));
        stored
            .map_err(|error| TreeError(error.to_string()))?
            .ok_or_else(|| {
                TreeError("this node began at a snapshot, and lacks the older blocks".into())
            })
    }
}

pub(crate) fn stage(
    database: &Database,
    batch: &mut Batch<'_>,
    chain: &ChainIdentity,
    header: &Header,
    changes: &Changes,
) -> Result<(), StoreError> {
    let Some(StateValue::History(history)) = changes.get(&keys::History {}.into()) else {
        return Ok(());
    };
    let frontier = history.frontier_before(header.height);
    let mut frontier = frontier.ok_or_else(|| StoreError::Damaged("the log of blocks".into()))?;
    let mut hashes = Vec::new();

    // The log begins here, or this store's part of it does.
    let parent = numbered(LEAVES, frontier.size() - 1);
    if database.get::<Digest>(Column::BlockLog, &parent)?.is_none() {
        batch.put(Column::BlockLog, &parent, &header.parent)?;
        hashes.extend(frontier.stored_peaks());
    }

    let leaf = header.hash(chain);
    batch.put(Column::BlockLog, &numbered(LEAVES, frontier.size()), &leaf)?;
    hashes.extend(frontier.push(&leaf));
    hashes
        .iter()
        .try_for_each(|(index, hash)| batch.put(Column::BlockLog, &numbered(HASHES, *index), hash))
}
