//! How far the scheduled check has read each session.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::SessionId;

use crate::{StoreError, column::Column, database::Database};

const KEY: &[u8] = b"checked/";

#[derive(Clone, Copy, Default, PartialEq, Encode, Decode)]
pub struct Bookmark {
    /// The entries before this `seq` have held once.
    pub new_from: u64,
    /// Where the next look at older ones begins.
    pub old_from: u64,
}

#[derive(Clone)]
pub struct Bookmarks {
    pub(crate) database: Arc<Database>,
}

impl Bookmarks {
    pub fn get(&self, session: SessionId) -> Result<Bookmark, StoreError> {
        Ok(self
            .database
            .get(Column::Meta, &key(session))?
            .unwrap_or_default())
    }

    /// It is not synced, since losing it only has entries checked again.
    pub fn put(&self, session: SessionId, bookmark: Bookmark) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.put(Column::Meta, &key(session), &bookmark)?;
        batch.write_unsynced()
    }
}

fn key(session: SessionId) -> Vec<u8> {
    [KEY, &session.encode()].concat()
}
