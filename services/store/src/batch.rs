//! Writes that reach the database together.

use parity_scale_codec::Encode;
use rocksdb::WriteBatch;

use crate::{StoreError, column::Column, database::Database, facts::Topic};

pub(crate) struct Batch<'a> {
    database: &'a Database,
    writes: WriteBatch,
    /// What it changes of that which a pool has in common. A number settles which of two facts is the later one.
    topics: Vec<(Topic, Option<u64>)>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(database: &'a Database) -> Self {
        Self {
            database,
            writes: WriteBatch::default(),
            topics: Vec::new(),
        }
    }

    /// For a row that holds on every member of a pool.
    pub(crate) fn put_common(
        &mut self,
        column: Column,
        key: &[u8],
        value: &impl Encode,
    ) -> Result<(), StoreError> {
        self.share(Topic::Row(column, key.into()), None);
        self.put(column, key, value)
    }

    pub(crate) fn delete_common(&mut self, column: Column, key: &[u8]) -> Result<(), StoreError> {
        self.share(Topic::Row(column, key.into()), None);
        self.delete(column, key)
    }

    /// Without a `rank`, the time decides between facts.
    pub(crate) fn share(&mut self, topic: Topic, rank: Option<u64>) {
        self.topics.push((topic, rank));
    }

    pub(crate) fn put(
        &mut self,
        column: Column,
        key: &[u8],
        value: &impl Encode,
    ) -> Result<(), StoreError> {
        self.put_raw(column, key, &value.encode())
    }

    pub(crate) fn put_raw(
        &mut self,
        column: Column,
        key: &[u8],
        value: &[u8],
    ) -> Result<(), StoreError> {
        self.writes
            .put_cf(self.database.family(column)?, key, value);
        Ok(())
    }

    /// For a row that was put once. The two then cancel out, and leave no tombstone for a later scan to step over.
    pub(crate) fn take_back(&mut self, column: Column, key: &[u8]) -> Result<(), StoreError> {
        self.writes
            .single_delete_cf(self.database.family(column)?, key);
        Ok(())
    }

    pub(crate) fn delete_range(
        &mut self,
        column: Column,
        from: &[u8],
        before: &[u8],
    ) -> Result<(), StoreError> {
        self.writes
            .delete_range_cf(self.database.family(column)?, from, before);
        Ok(())
    }

    pub(crate) fn delete(&mut self, column: Column, key: &[u8]) -> Result<(), StoreError> {
        self.writes.delete_cf(self.database.family(column)?, key);
        Ok(())
    }

    pub(crate) fn write_unsynced(self) -> Result<(), StoreError> {
        self.database.write(self.writes, false)
    }

    /// Returns once the batch is on disk.
    pub(crate) fn sync(mut self) -> Result<(), StoreError> {
        let database = self.database;
        let topics = std::mem::take(&mut self.topics);
        let stamping = database.sharing.stamp(database, &mut self, topics)?;
        if self.writes.is_empty() {
            return Ok(());
        }
        self.writes
            .merge_cf(database.family(Column::Syncs)?, [], 1_u64.encode());
        database.write(self.writes, true)?;
        stamping
            .into_iter()
            .for_each(crate::facts::Stamping::written);
        Ok(())
    }
}
