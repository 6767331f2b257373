//! The look at a database before it is opened for writing. That would delete the tables which a damaged manifest no
//! longer lists, and the rest of a damaged write-ahead log.

use std::path::Path;

use rocksdb::DBRecoveryMode;
use tenzro_primitives::Height;

use crate::{StoreError, blocks, database::Database, error::spoilt, reached, reached::Reached};

/// The latest block of a database that has all it ever had, or `None` if there is no database. It changes nothing.
pub(crate) fn inspect(path: &Path) -> Result<Option<Height>, StoreError> {
    let reached = Reached::read(path);
    let Ok(manifest) = reached::current_manifest(path) else {
        if reached.is_none() && files_ending_in(path, ".sst").is_empty() {
            return Ok(None);
        }
        return Err(spoilt(path, "CURRENT is missing or unreadable"));
    };
    if let Some(name) = reached
        .as_ref()
        .and_then(|reached| reached.spoilt_manifest(path))
    {
        return Err(spoilt(
            path,
            format!("{name} is missing, cut short or changed"),
        ));
    }
    // Without the count, a log that is spoilt in the middle cannot be told from one that a power cut tore.
    let recovery = match reached {
        Some(_) => DBRecoveryMode::PointInTime,
        None => DBRecoveryMode::TolerateCorruptedTailRecords,
    };
    let suspects = || suspects(path, &manifest);
    let database = Database::open_read_only(path, recovery).map_err(|error| {
        spoilt(
            path,
            format!(
                "RocksDB says \"{error}\"; if that names no table, it is CURRENT, {}",
                suspects()
            ),
        )
    })?;
    let lost = reached
        .map_or(0, |reached| reached.syncs)
        .saturating_sub(database.syncs()?);
    if lost > 0 {
        return Err(spoilt(
            path,
            format!(
                "{lost} writes that were on disk are gone from {}",
                suspects()
            ),
        ));
    }
    blocks::latest_height(&database)
}

fn suspects(path: &Path, manifest: &str) -> String {
    let logs = files_ending_in(path, ".log");
    let logs = if logs.is_empty() {
        "its .log file is missing".into()
    } else {
        logs.join(", ")
    };
    format!(
        "the write-ahead log ({logs}) or {}",
        tenzro_primitives::printable(manifest)
    )
}

fn files_ending_in(directory: &Path, suffix: &str) -> Vec<String> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name().display().to_string());
    names.filter(|name| name.ends_with(suffix)).collect()
}
