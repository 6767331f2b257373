//! Typed access to RocksDB. Values are SCALE; numbers in keys are big-endian, so that they sort.

use std::path::{Path, PathBuf};

use parity_scale_codec::{Decode, DecodeAll, Encode};
use rocksdb::{
    BlockBasedOptions, Cache, ColumnFamily, DB, DBCompressionType, DBRecoveryMode, Direction,
    IteratorMode, LogLevel, Options, ReadOptions, WriteBatch, WriteOptions,
};

use crate::{StoreError, error::spoilt, reached::Follower};

/// With what the allocator holds back, the process grows by about twice the sum of these two.
const CACHE_BYTES: usize = 16 << 20;
/// Bounds both the memory for unflushed writes and what a restart has to replay.
const WRITE_BUFFER_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Column {
    /// A name → one of the few single values.
    Meta,
    /// Height → decided block.
    Blocks,
    /// Height → the hand-over in that block.
    Handovers,
    /// Height, then a key of the engine's choosing → an undecided proposal.
    Proposals,
    /// Node key → node of the state tree, both in Borsh.
    TreeNodes,
    /// Key hash, height → state value.
    Values,
    /// Session, first `seq` → committed line.
    Lines,
    /// Session, `seq` → signed entry.
    Entries,
    /// Session, index → hash of the session's tree.
    Hashes,
    /// Number → a call that may have reached a tool and has no entry yet.
    Intents,
    /// Session id → a session with entries that may not be committed.
    Pending,
    /// Mark → the session and `seq` of the entry that it marks.
    Marks,
    /// Time, entry hash → the agent and hash of a held call.
    Held,
    /// Agent → what holds for it on this node.
    Agents,
    /// Agent, token id → nothing.
    Revoked,
    /// Digest → a tool's definition.
    Definitions,
    /// The digest of an upstream agent's task or context → the agent whose it is.
    Owners,
    /// Session, size → the node's signature of the line that ends there.
    Receipts,
    /// Session, `seq` → the chain hash of the entry's record in packages.
    ChainHashes,
    /// Tenant, time, session, `seq` → the entry's class.
    Timeline,
    /// Tenant, the start of a minute → its calls.
    Tallies,
    /// A key's SHA-256 → an API key.
    ApiKeys,
    /// Tenant, package id → what the list says of a package.
    Packages,
    /// Number → a public key that has signed packages.
    PackageKeys,
    /// Passkey id or digest of an RSA passkey's credential id, root → that root.
    Passkeys,
    /// Height → the rows of the state that this block replaced.
    Stale,
    /// Session, `seq` → the entry's time and its openings.
    Openings,
    /// Session, `seq` → the call's payloads, encrypted.
    Payloads,
    /// Kind of row, person → what the node knows of someone who signs in.
    People,
    /// One row: how many batches have been synced.
    Syncs,
}

impl Column {
    pub(crate) const ALL: &[Self] = strum::VariantArray::VARIANTS;

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

pub(crate) struct Database {
    rocks: DB,
    path: PathBuf,
    /// A database that is only read has none.
    follower: Option<Follower>,
}

pub(crate) struct Batch<'a> {
    database: &'a Database,
    writes: WriteBatch,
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
        let mut database = Self {
            rocks,
            path: path.into(),
            follower: None,
        };
        // What was replayed may have been written and never synced.
        database.flush()?;
        database.follower = Some(Follower::start(path, database.syncs()?)?);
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
        Ok(Self {
            rocks,
            path: path.into(),
            follower: None,
        })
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
        let bytes = self.rocks.get_pinned_cf(self.family(column)?, key)?;
        bytes.map(|bytes| decode(column, &bytes)).transpose()
    }

    /// The rows whose keys start with `prefix`, from `start` upwards.
    pub(crate) fn scan<'a, T: Decode>(
        &'a self,
        column: Column,
        prefix: &[u8],
        start: &[u8],
    ) -> Result<impl Iterator<Item = Row<T>> + use<'a, T>, StoreError> {
        self.rows(
            column,
            prefix,
            IteratorMode::From(start, Direction::Forward),
        )
    }

    /// The rows whose keys start with `prefix`, from `end` downwards.
    pub(crate) fn scan_backwards<'a, T: Decode>(
        &'a self,
        column: Column,
        prefix: &[u8],
        end: &[u8],
    ) -> Result<impl Iterator<Item = Row<T>> + use<'a, T>, StoreError> {
        self.rows(column, prefix, IteratorMode::From(end, Direction::Reverse))
    }

    /// The highest number under `prefix`, whatever its row holds.
    pub(crate) fn last_number(
        &self,
        column: Column,
        prefix: &[u8],
    ) -> Result<Option<u64>, StoreError> {
        let mut rows = self.rocks.raw_iterator_cf(self.family(column)?);
        rows.seek_for_prev(numbered(prefix, u64::MAX));
        rows.status()?;
        Ok(rows
            .key()
            .and_then(|key| key.strip_prefix(prefix)?.try_into().ok())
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

    /// The distinct values that the keys begin with, where each key is such a value and a number.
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
        Ok(self
            .rocks
            .iterator_cf(self.family(column)?, IteratorMode::Start)
            .map(|row| Ok(row?)))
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
        self.put_durably(Column::Meta, b"purged", &())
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

    pub(crate) fn batch(&self) -> Batch<'_> {
        Batch {
            database: self,
            writes: WriteBatch::default(),
        }
    }

    fn rows<'a, T: Decode>(
        &'a self,
        column: Column,
        prefix: &[u8],
        mode: IteratorMode<'_>,
    ) -> Result<impl Iterator<Item = Row<T>> + use<'a, T>, StoreError> {
        let mut options = ReadOptions::default();
        options.set_iterate_range(rocksdb::PrefixRange(prefix));
        Ok(self
            .rocks
            .iterator_cf_opt(self.family(column)?, options, mode)
            .map(move |row| {
                let (key, value) = row?;
                Ok((key, decode(column, &value)?))
            }))
    }

    fn family(&self, column: Column) -> Result<&ColumnFamily, StoreError> {
        let name = column.name();
        self.rocks
            .cf_handle(name)
            .ok_or_else(|| StoreError::Damaged(format!("the column {name}")))
    }
}

impl Batch<'_> {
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
        Ok(self.database.rocks.write(self.writes)?)
    }

    /// Returns once the batch is on disk.
    pub(crate) fn sync(mut self) -> Result<(), StoreError> {
        if self.writes.is_empty() {
            return Ok(());
        }
        self.writes
            .merge_cf(self.database.family(Column::Syncs)?, [], 1_u64.encode());
        let mut options = WriteOptions::default();
        options.set_sync(true);
        self.database.rocks.write_opt(self.writes, &options)?;
        self.database.follower.iter().for_each(Follower::count_sync);
        Ok(())
    }
}

fn options() -> Options {
    let mut tables = BlockBasedOptions::default();
    tables.set_block_cache(&Cache::new_lru_cache(CACHE_BYTES));
    let mut options = Options::default();
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    options.set_block_based_table_factory(&tables);
    // The default depends on how RocksDB was built, and every build has to read these files.
    options.set_compression_type(DBCompressionType::Lz4);
    options.set_db_write_buffer_size(WRITE_BUFFER_BYTES);
    options.set_max_total_wal_size(WRITE_BUFFER_BYTES as u64);
    // The count of syncs speaks for the other columns only if they reach their tables together.
    options.set_atomic_flush(true);
    options.set_max_open_files(256);
    // A table that reached the disk all at once would hold up every call's sync behind it.
    options.set_bytes_per_sync(1 << 20);
    // RocksDB's own statistics would be most of what an idle node writes.
    options.set_log_level(LogLevel::Warn);
    options.set_stats_dump_period_sec(0);
    options.set_stats_persist_period_sec(0);
    options.set_keep_log_file_num(2);
    options
}

fn columns<'a>(
    common: &Options,
    names: impl Iterator<Item = &'a str>,
) -> Result<Vec<(&'a str, Options)>, rocksdb::Error> {
    let adding = common
        .clone()
        .get_options_from_string("merge_operator=uint64add")?;
    let options_of = |name| {
        if name == Column::Syncs.name() {
            &adding
        } else {
            common
        }
    };
    Ok(names.map(|name| (name, options_of(name).clone())).collect())
}

pub(crate) fn numbered(prefix: &[u8], number: u64) -> Vec<u8> {
    [prefix, &number.to_be_bytes()].concat()
}

pub(crate) fn values<T>(
    rows: impl Iterator<Item = Row<T>>,
) -> impl Iterator<Item = Result<T, StoreError>> {
    rows.map(|row| row.map(|(_, value)| value))
}

fn decode<T: Decode>(column: Column, mut bytes: &[u8]) -> Result<T, StoreError> {
    T::decode_all(&mut bytes).map_err(|_| StoreError::Damaged(format!("a row of {column:?}")))
}
