//! How many calls a node served while it had no identity.

use parity_scale_codec::Encode;
use tenzro_primitives::Did;

use crate::{Store, StoreError, database::Column};

const KEY: &[u8] = b"unrecorded";

impl Store {
    /// The count outlives the process. It is not synced, so a power cut can lose its last steps.
    pub fn count_unrecorded(&self, agent: Did) -> Result<(), StoreError> {
        let _editing = self.editing.lock();
        let mut batch = self.database.batch();
        for whose in [None, Some(agent)] {
            batch.put(Column::Meta, &key(whose), &(self.unrecorded(whose)? + 1))?;
        }
        batch.write_unsynced()
    }

    /// Of one agent, or of all.
    pub fn unrecorded(&self, agent: Option<Did>) -> Result<u64, StoreError> {
        Ok(self.database.get(Column::Meta, &key(agent))?.unwrap_or(0))
    }
}

fn key(agent: Option<Did>) -> Vec<u8> {
    [KEY, &agent.encode()].concat()
}
