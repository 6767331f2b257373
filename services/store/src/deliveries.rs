//! What the node still owes its webhook and its SIEM.
//!
//! These writes outlive the process at once, and a power cut from the next sync on. Losing a step of progress only has something sent twice.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::Timestamp;

use crate::{
    StoreError,
    column::Column,
    database::{Database, numbered, values},
};

const FEED_KEY: &[u8] = b"siem_cursor";

#[derive(Clone, Encode, Decode)]
pub struct Post {
    pub number: u64,
    pub id: String,
    pub time: Timestamp,
    pub body: String,
}

#[derive(Clone)]
pub struct Deliveries {
    pub(crate) database: Arc<Database>,
}

impl Deliveries {
    pub fn add_post(&self, post: &Post) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.put(Column::Posts, &numbered(&[], post.number), post)?;
        batch.write_unsynced()
    }

    /// The oldest from this number on.
    pub fn next_post(&self, number: u64) -> Result<Option<Post>, StoreError> {
        values(
            self.database
                .scan(Column::Posts, &[], &numbered(&[], number))?,
        )
        .next()
        .transpose()
    }

    pub fn last_post_number(&self) -> Result<Option<u64>, StoreError> {
        self.database.last_number(Column::Posts, &[])
    }

    pub fn remove_post(&self, number: u64) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.delete(Column::Posts, &numbered(&[], number))?;
        batch.write_unsynced()
    }

    /// The SIEM has taken every entry from before this time.
    pub fn feed_cursor(&self) -> Result<Timestamp, StoreError> {
        Ok(self
            .database
            .get(Column::Meta, FEED_KEY)?
            .unwrap_or_default())
    }

    pub fn put_feed_cursor(&self, time: Timestamp) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.put(Column::Meta, FEED_KEY, &time)?;
        batch.write_unsynced()
    }
}
