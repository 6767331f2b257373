//! How RocksDB is set.

use rocksdb::{BlockBasedOptions, Cache, DBCompressionType, LogLevel, Options};

use crate::column::Column;

/// With what the allocator holds back, the process grows by about twice the sum of these two.
const CACHE_BYTES: usize = 16 << 20;

/// Bounds both the memory for unflushed writes and what a restart has to replay.
const WRITE_BUFFER_BYTES: usize = 32 << 20;

pub(crate) fn options() -> Options {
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

pub(crate) fn columns<'a>(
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
