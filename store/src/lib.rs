//! One RocksDB database for the chain and the node's log.
//!
//! Every write of a block or the log is one batch that is synced before it returns, and that no reader sees earlier. State
//! is versioned by height and the log only grows, so a reader needs no snapshot to see one moment. Pruning takes only what is long past.

mod blocks;
mod database;
mod lineage;
mod log;
mod memo;
mod oversight;
mod pruning;
mod rebuild;
mod state;
mod state_cache;
mod tenants;
mod timeline;
mod unrecorded;

use std::path::Path;

use tenzro_genesis::{Anchor, Committee, Genesis};
use tenzro_primitives::{ChainIdentity, Did, Digest};
use tenzro_runtime::{Header, state::StateError};
use tokio::sync::watch;

pub use blocks::{DecidedBlock, StoredLine};
use database::Database;
pub use lineage::Restore;
pub use log::{Intent, IntentId, LogBatch, SessionTree};
pub use memo::Memo;
pub use oversight::{LocalAgent, Mark};
pub use state::StateAt;
pub use tenants::{ApiKey, ListedPackage, PackageKey};
pub use timeline::{Class, Place, Tally};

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
    Database(#[from] rocksdb::Error),
    #[error("the database is damaged: {0} is missing or unreadable")]
    Damaged(String),
    #[error(
        "the database belongs to the chain with genesis hash {found}, not {expected}; restore that chain's genesis.json, or use another data directory"
    )]
    AnotherGenesis { found: Digest, expected: Digest },
    #[error("the database has format {0}, which this program does not read; upgrade it")]
    Format(u32),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Tree(#[from] tenzro_audit::tree::TreeError),
}

impl Store {
    /// Opens the database, or makes one that holds the genesis state.
    pub fn open(path: &Path, genesis: &Genesis) -> Result<Self, StoreError> {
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
