//! Why the database cannot be read or written.

use std::path::{Path, PathBuf};

use tenzro_primitives::Digest;
use tenzro_runtime::state::StateError;

/// What an operator can do about a damaged data directory.
pub const WAY_BACK: &str = "Keep a copy of the data directory. Then restore a backup with `tenzro db restore --from BACKUP`, or see \"A damaged file\" in docs/guides/runbook.md";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Database(rocksdb::Error),
    #[error("the database is damaged: {0}. {WAY_BACK}")]
    Corrupt(rocksdb::Error),
    #[error("the database failed: {0}")]
    Io(#[from] std::io::Error),
    #[error("{} is damaged: {cause}. {WAY_BACK}", database.display())]
    Spoilt { database: PathBuf, cause: String },
    #[error("the database is damaged: {0} is missing or unreadable")]
    Damaged(String),
    #[error(
        "the database belongs to the chain with genesis hash {found}, not {expected}; put that chain's genesis.json back from a backup, or use another data directory"
    )]
    AnotherGenesis { found: Digest, expected: Digest },
    #[error("the database has format {0}, which this program does not read; upgrade it")]
    Format(u32),
    #[error("{0}")]
    Elsewhere(String),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Tree(#[from] tenzro_audit::tree::TreeError),
}

pub(crate) fn spoilt(path: &Path, cause: impl Into<String>) -> StoreError {
    StoreError::Spoilt {
        database: path.into(),
        cause: cause.into(),
    }
}

impl From<rocksdb::Error> for StoreError {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            rocksdb::ErrorKind::Corruption => Self::Corrupt(error),
            _ => Self::Database(error),
        }
    }
}
