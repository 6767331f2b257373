//! One RocksDB database for the chain and the node's log.
//!
//! Every write of a block or the log is one batch that is synced before it returns, and that no reader sees earlier. State
//! is versioned by height and the log only grows, so a reader needs no snapshot to see one moment. Pruning takes only what is long past.

mod blocks;
mod database;
mod files;
mod inspection;
mod lineage;
mod log;
mod memo;
mod oversight;
mod pruning;
mod reached;
mod rebuild;
mod state;
mod state_cache;
mod tenants;
mod timeline;
mod unrecorded;

use std::path::{Path, PathBuf};

use tenzro_genesis::{Anchor, Committee, Genesis};
use tenzro_primitives::{ChainIdentity, Did, Digest, Height};
use tenzro_runtime::{Header, state::StateError};
use tokio::sync::watch;

pub use blocks::{DecidedBlock, SentVote, StoredLine};
use database::Database;
pub use lineage::Restore;
pub use log::{Intent, IntentId, LogBatch, SessionTree};
pub use memo::Memo;
pub use oversight::{LocalAgent, Mark};
pub use state::StateAt;
pub use tenants::{ApiKey, ListedPackage, PackageKey};
pub use timeline::{Class, Place, Tally};

/// What an operator can do about a damaged data directory.
pub const WAY_BACK: &str = "Keep a copy of the data directory. Then restore a backup with `tenzro db restore --from BACKUP`, or see \"A damaged file\" in docs/guides/runbook.md";
const MAX_ROWS_REMEMBERED: usize = 65_536;

pub struct Store {
    database: Database,
    anchor: Anchor,
    genesis_committee: Committee,
    tip: watch::Sender<Header>,
    state_cache: state_cache::StateCache,
    local_agents: Memo<Did, Option<LocalAgent>>,
    revocations: Memo<(Did, Digest), bool>,
    generation: u32,
    /// Held while a row is read, changed and written back.
    editing: parking_lot::Mutex<()>,
}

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
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Tree(#[from] tenzro_audit::tree::TreeError),
}

impl From<rocksdb::Error> for StoreError {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            rocksdb::ErrorKind::Corruption => Self::Corrupt(error),
            _ => Self::Database(error),
        }
    }
}

impl Store {
    /// Opens the database, or makes one that holds the genesis state. One that has lost anything is refused, and left as it is.
    pub fn open(path: &Path, genesis: &Genesis) -> Result<Self, StoreError> {
        Self::open_if(path, genesis, |_| Ok(()))
    }

    /// The same, if `accept` takes its latest block, or that there is no database yet.
    pub fn open_if<E: From<StoreError>>(
        path: &Path,
        genesis: &Genesis,
        accept: impl FnOnce(Option<Height>) -> Result<(), E>,
    ) -> Result<Self, E> {
        accept(inspection::inspect(path)?)?;
        Ok(Self::open_as_it_is(path, genesis)?)
    }

    /// Whether the database has all that it ever had, as far as its logs and its manifest show. It changes nothing.
    pub fn inspect(path: &Path) -> Result<(), StoreError> {
        inspection::inspect(path).map(drop)
    }

    /// Reads all of every table, and fails on one that has changed.
    pub fn scrub(&self) -> Result<(), StoreError> {
        self.database.scrub()
    }

    /// Goes on from whatever RocksDB can still read, and deletes the rest. Only a restore may do that.
    pub fn open_as_it_is(path: &Path, genesis: &Genesis) -> Result<Self, StoreError> {
        let database = Database::open(path)?;
        let tip = blocks::resume(&database, genesis)?;
        let state_cache = state_cache::StateCache::default();
        state_cache.advance(tip.height, &Default::default());
        Ok(Self {
            state_cache,
            local_agents: Memo::new(MAX_ROWS_REMEMBERED),
            revocations: Memo::new(MAX_ROWS_REMEMBERED),
            generation: lineage::generation(&database)?,
            database,
            anchor: genesis.anchor(),
            genesis_committee: genesis.committee.clone(),
            tip: watch::Sender::new(tip),
            editing: parking_lot::Mutex::default(),
        })
    }

    pub fn anchor(&self) -> Anchor {
        self.anchor
    }

    pub fn chain(&self) -> ChainIdentity {
        self.anchor.chain()
    }

    /// The latest block's header.
    pub fn tip(&self) -> Header {
        self.tip.borrow().clone()
    }

    pub fn watch_tip(&self) -> watch::Receiver<Header> {
        self.tip.subscribe()
    }
}
