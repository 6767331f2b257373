//! Typed access to RocksDB. Values are SCALE; numbers in keys are big-endian, so that they sort.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parity_scale_codec::{Decode, DecodeAll, Encode};
use rocksdb::{
    ColumnFamily, DB, DBRecoveryMode, Direction, IteratorMode, ReadOptions, WriteBatch,
    WriteOptions,
};

use crate::{
    StoreError,
    batch::Batch,
    column::Column,
    error::spoilt,
    facts::Sharing,
    fellows,
    fellows::Fellows,
    journal::Journal,
    reached::Follower,
    scan::{Rows, Scan},
    stockroom::Stockroom,
    tuning::{columns, options},
};

#[derive(Clone)]
pub(crate) struct Database {
    rocks: Arc<DB>,
    path: PathBuf,
    /// A database that is only read has none.
    follower: Option<Arc<Follower>>,
    pub(crate) journal: Arc<OnceLock<Arc<Journal>>>,
    pub(crate) stockroom: Arc<Stockroom>,
    pub(crate) sharing: Arc<Sharing>,
    /// With them, this handle reads the rows of a whole pool.
    pub(crate) fellows: Option<Arc<dyn Fellows>>,
}

pub(crate) type Row<T> = Result<(Box<[u8]>, T), StoreError>;

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self, StoreError> {
        let options = options();
        let rocks = DB::open_cf_with_opts(
            &options,
            path,
            columns(&options, Column::ALL.iter().map(|column| column.name()))?,
        )?;
        let mut database = Self::around(rocks, path);
        // What was replayed may have been written and never synced.
        database.flush()?;
        database.follower = Some(Follower::start(path, database.syncs()?)?.into());
        let has_shelves = database
            .on_disk(&Scan::all(Column::Shelves))?
            .next()
            .is_some();
        database.stockroom.set_used(has_shelves);
        Ok(database)
    }

    pub(crate) fn open_read_only(
        path: &Path,
        recovery: DBRecoveryMode,
    ) -> Result<Self, rocksdb::Error> {
        let mut options = options();
        options.create_if_missing(false);
        options.set_wal_recovery_mode(recovery);
        let names = DB::list_cf(&options, path)?;
        let columns = columns(&options, names.iter().map(String::as_str))?;
        let rocks = DB::open_cf_with_opts_for_read_only(&options, path, columns, false)?;
        Ok(Self::around(rocks, path))
    }

    fn around(rocks: DB, path: &Path) -> Self {
        Self {
            rocks: rocks.into(),
            path: path.into(),
            follower: None,
            journal: Arc::default(),
            stockroom: Arc::default(),
            sharing: Arc::default(),
            fellows: None,
        }
    }

    pub(crate) fn has(&self, column: Column) -> bool {
        self.family(column).is_ok()
    }

    pub(crate) fn syncs(&self) -> Result<u64, StoreError> {
        let count = self
            .has(Column::Syncs)
            .then(|| self.get(Column::Syncs, &[]));
        Ok(count.transpose()?.flatten().unwrap_or(0))
    }

    /// Reads every row, so that RocksDB holds each block of each table against its checksum.
    pub(crate) fn scrub(&self) -> Result<(), StoreError> {
        for &column in Column::ALL {
            let mut options = ReadOptions::default();
            options.fill_cache(false);
            let mut rows = self
                .rocks
                .raw_iterator_cf_opt(self.family(column)?, options);
            rows.seek_to_first();
            while rows.valid() {
                rows.next();
            }
            rows.status()
                .map_err(|error| spoilt(&self.path, error.to_string()))?;
        }
        Ok(())
    }

    pub(crate) fn get<T: Decode>(
        &self,
        column: Column,
        key: &[u8],
    ) -> Result<Option<T>, StoreError> {
        if let Some(bytes) = self.rocks.get_pinned_cf(self.family(column)?, key)? {
            return decode(column, &bytes).map(Some);
        }
        if let Some(bytes) = self.stockroom.get(self, column, key)? {
            return decode(column, &bytes).map(Some);
        }
        if !column.is_spread() {
            return Ok(None);
        }
        self.of_fellows(column, key).next().transpose()
    }

    /// The row as each other member of the pool has it, if this handle reads theirs.
    pub(crate) fn of_fellows<T: Decode>(
        &self,
        column: Column,
        key: &[u8],
    ) -> impl Iterator<Item = Result<T, StoreError>> {
        let members = self.fellows.iter();
        let scans = members
            .flat_map(move |fellows| fellows::scan_each(fellows, Scan::from(column, key, key)));
        let found = scans.filter_map(|mut rows| rows.next());
        found
            .filter(move |row| row.as_ref().map_or(true, |(its, _)| **its == *key))
            .map(move |row| decode(column, &row?.1))
    }

    pub(crate) fn raw_on_disk(
        &self,
        column: Column,
        key: &[u8],
    ) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.rocks.get_cf(self.family(column)?, key)?)
    }

    /// The rows whose keys start with `prefix`, from `start` upwards.
    pub(crate) fn scan<'a, T: Decode>(
        &'a self,
        column: Column,
        prefix: &[u8],
        start: &[u8],
    ) -> Result<impl Iterator<Item = Row<T>> + use<'a, T>, StoreError> {
        self.rows(Scan::from(column, prefix, start))
    }

    /// The rows whose keys start with `prefix`, from `end` downwards.
    pub(crate) fn scan_backwards<'a, T: Decode>(
        &'a self,
        column: Column,
        prefix: &[u8],
        end: &[u8],
    ) -> Result<impl Iterator<Item = Row<T>> + use<'a, T>, StoreError> {
        self.rows(Scan::from(column, prefix, end).backwards())
    }

    /// The highest number under `prefix`, whatever its row holds.
    pub(crate) fn last_number(
        &self,
        column: Column,
        prefix: &[u8],
    ) -> Result<Option<u64>, StoreError> {
        let scan = Scan::from(column, prefix, &numbered(prefix, u64::MAX)).backwards();
        let last = self.everywhere(scan)?.next().transpose()?;
        Ok(last
            .and_then(|(key, _)| key.strip_prefix(prefix)?.try_into().ok())
            .map(u64::from_be_bytes))
    }

    /// The last row under `prefix` whose number is at most `number`.
    pub(crate) fn at_or_before<T: Decode>(
        &self,
        column: Column,
        prefix: &[u8],
        number: u64,
    ) -> Result<Option<T>, StoreError> {
        let mut rows = self.scan_backwards(column, prefix, &numbered(prefix, number))?;
        Ok(rows.next().transpose()?.map(|(_, value)| value))
    }

    /// The distinct values that the keys on this disk begin with, where each key is such a value and a number.
    pub(crate) fn prefixes<T: Decode + Encode>(
        &self,
        column: Column,
    ) -> Result<Vec<T>, StoreError> {
        let mut rows = self.rocks.raw_iterator_cf(self.family(column)?);
        let mut found = Vec::new();
        rows.seek_to_first();
        while let Some(mut key) = rows.key() {
            let prefix = T::decode(&mut key)
                .map_err(|_| StoreError::Damaged(format!("a key of {column:?}")))?;
            let past = [&prefix.encode()[..], &vec![u8::MAX; key.len().max(8) + 1]].concat();
            rows.seek(past);
            found.push(prefix);
        }
        Ok(rows.status().map(|()| found)?)
    }

    pub(crate) fn raw_rows(
        &self,
        column: Column,
    ) -> Result<impl Iterator<Item = Row<Box<[u8]>>>, StoreError> {
        self.own(Scan::all(column))
    }

    /// The rows of this node, with those that have left its disk.
    pub(crate) fn own(&self, scan: Scan) -> Result<Rows<'_>, StoreError> {
        let on_disk = self.on_disk(&scan)?;
        Ok(self.stockroom.beneath(self, scan, on_disk))
    }

    pub(crate) fn on_disk(&self, scan: &Scan) -> Result<Rows<'_>, StoreError> {
        let mut options = ReadOptions::default();
        options.set_iterate_range(rocksdb::PrefixRange(scan.prefix.as_slice()));
        let direction = if scan.is_backwards {
            Direction::Reverse
        } else {
            Direction::Forward
        };
        let rows = self.rocks.iterator_cf_opt(
            self.family(scan.column)?,
            options,
            IteratorMode::From(&scan.from, direction),
        );
        Ok(Box::new(rows.map(|row| Ok(row?))))
    }

    fn everywhere(&self, scan: Scan) -> Result<Rows<'_>, StoreError> {
        let Some(fellows) = self.fellows.as_ref().filter(|_| scan.column.is_spread()) else {
            return self.own(scan);
        };
        let sources = fellows::scan_each(fellows, scan.clone()).chain([self.own(scan.clone())?]);
        Ok(scan.merge(sources.collect()))
    }

    pub(crate) fn write(&self, writes: WriteBatch, is_synced: bool) -> Result<(), StoreError> {
        let mut options = WriteOptions::default();
        options.set_sync(is_synced);
        match self.journal.get() {
            None => self.rocks.write_opt(writes, &options)?,
            Some(journal) => journal.follow(writes.data().into(), is_synced, || {
                self.rocks.write_opt(writes, &options)?;
                Ok(self.sequence())
            })?,
        }
        self.follower
            .iter()
            .filter(|_| is_synced)
            .for_each(|follower| follower.count_sync());
        Ok(())
    }

    /// RocksDB's number of the latest write.
    pub(crate) fn sequence(&self) -> u64 {
        self.rocks.latest_sequence_number()
    }

    pub(crate) fn snapshot(&self, directory: &Path) -> Result<(), StoreError> {
        Ok(rocksdb::checkpoint::Checkpoint::new(&self.rocks)?.create_checkpoint(directory)?)
    }

    /// Frees the room of the deleted rows between these keys.
    pub(crate) fn compact(&self, column: Column, from: &[u8], to: &[u8]) -> Result<(), StoreError> {
        self.rocks
            .compact_range_cf(self.family(column)?, Some(from), Some(to));
        Ok(())
    }

    /// Rewrites the tables that have held rows between these keys, and ends the write-ahead logs, so that no file has a deleted row.
    pub(crate) fn purge(
        &self,
        columns: &[Column],
        from: Option<&[u8]>,
        to: Option<&[u8]>,
    ) -> Result<(), StoreError> {
        let all: Vec<_> = Column::ALL
            .iter()
            .map(|column| self.family(*column))
            .collect::<Result<_, _>>()?;
        self.rocks
            .flush_cfs_opt(&all, &rocksdb::FlushOptions::default())?;
        let mut options = rocksdb::CompactOptions::default();
        options.set_bottommost_level_compaction(rocksdb::BottommostLevelCompaction::Force);
        for column in columns {
            self.rocks
                .compact_range_cf_opt(self.family(*column)?, from, to, &options);
        }
        // A compaction reports no failure, but after one the database takes no more writes.
        self.put_durably(Column::Meta, b"purged", &())?;
        self.journal
            .get()
            .into_iter()
            .for_each(|journal| journal.count_purge());
        Ok(())
    }

    /// Returns once all that was written is on disk.
    pub(crate) fn flush(&self) -> Result<(), StoreError> {
        Ok(self.rocks.flush_wal(true)?)
    }

    pub(crate) fn put_durably(
        &self,
        column: Column,
        key: &[u8],
        value: &impl Encode,
    ) -> Result<(), StoreError> {
        let mut batch = self.batch();
        batch.put(column, key, value)?;
        batch.sync()
    }

    /// For a row that holds on every member of a pool.
    pub(crate) fn put_common(
        &self,
        column: Column,
        key: &[u8],
        value: &impl Encode,
    ) -> Result<(), StoreError> {
        let mut batch = self.batch();
        batch.put_common(column, key, value)?;
        batch.sync()
    }

    pub(crate) fn batch(&self) -> Batch<'_> {
        Batch::new(self)
    }

    fn rows<T: Decode>(
        &self,
        scan: Scan,
    ) -> Result<impl Iterator<Item = Row<T>> + use<'_, T>, StoreError> {
        let column = scan.column;
        Ok(self.everywhere(scan)?.map(move |row| {
            let (key, value) = row?;
            Ok((key, decode(column, &value)?))
        }))
    }

    pub(crate) fn family(&self, column: Column) -> Result<&ColumnFamily, StoreError> {
        let name = column.name();
        self.rocks
            .cf_handle(name)
            .ok_or_else(|| StoreError::Damaged(format!("the column {name}")))
    }
}

pub(crate) fn numbered(prefix: &[u8], number: u64) -> Vec<u8> {
    [prefix, &number.to_be_bytes()].concat()
}

pub(crate) fn values<T>(
    rows: impl Iterator<Item = Row<T>>,
) -> impl Iterator<Item = Result<T, StoreError>> {
    rows.map(|row| row.map(|(_, value)| value))
}

pub(crate) fn decode<T: Decode>(column: Column, mut bytes: &[u8]) -> Result<T, StoreError> {
    T::decode_all(&mut bytes).map_err(|_| StoreError::Damaged(format!("a row of {column:?}")))
}
