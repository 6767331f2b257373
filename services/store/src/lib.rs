//! One RocksDB database for the chain and the node's log.
//!
//! Every write of a block or the log is one batch that is synced before it returns, and that no reader sees earlier. State
//! is versioned by height and the log only grows, so a reader needs no snapshot to see one moment. Pruning takes only what is long past.

mod adoption;
mod agents;
mod api_keys;
mod batch;
mod block_log;
mod blocks;
mod checked;
mod column;
mod contents;
mod database;
mod definitions;
mod deliveries;
mod error;
mod facts;
mod fellows;
mod fingerprints;
mod inspection;
mod journal;
mod lineage;
mod log;
mod marks;
mod memo;
mod packages;
mod passkeys;
mod people;
mod pruning;
mod reached;
mod rebuild;
mod roster;
mod scan;
mod shelves;
mod snapshot;
mod state;
mod state_cache;
mod stockroom;
mod task_owners;
mod timeline;
mod tuning;
mod votes;

use std::{path::Path, sync::Arc};

pub use agents::{Agents, LocalAgent};
pub use api_keys::{ApiKey, ApiKeys};
pub use block_log::BlockLog;
pub use blocks::{Blocks, DecidedBlock, StoredLine};
pub use checked::{Bookmark, Bookmarks};
pub use contents::{Contents, StoredOpenings};
pub use definitions::Definitions;
pub use deliveries::{Deliveries, Post};
pub use error::{StoreError, WAY_BACK};
pub use facts::{Fact, Facts};
pub use fellows::{Fellows, Page, PageWanted};
pub use fingerprints::Fingerprints;
pub use journal::{Journal, Position, Write};
pub use lineage::{Lineage, Restore, RestoreSource};
pub use log::{Intent, IntentId, Log, LogBatch, SessionTree};
pub use marks::Mark;
pub use memo::Memo;
pub use packages::{ListedPackage, PackageKey, Packages};
pub use passkeys::Passkeys;
pub use people::{People, PersonId, SignInRow, Vouched};
pub use pruning::Prunings;
pub use roster::{Budget, Roster};
pub use shelves::Shelves;
pub use snapshot::{SnapshotHead, SnapshotPage};
pub use state::{StateAt, States};
pub use stockroom::Archive;
pub use task_owners::TaskOwners;
use tenzro_genesis::{Anchor, Genesis};
use tenzro_primitives::Did;
use tenzro_primitives::{ChainIdentity, Height};
use tenzro_runtime::Header;
pub use timeline::{Class, Place, Tally, Timeline};
use tokio::sync::watch;
pub use votes::{SentVote, Votes};

use crate::{database::Database, state_cache::StateCache};

const MAX_ROWS_REMEMBERED: usize = 65_536;
const MAX_PEOPLE_REMEMBERED: usize = 8192;

/// A handle on the database, with a small type for each of its tables.
#[derive(Clone)]
pub struct Store {
    pub blocks: Blocks,
    pub block_log: BlockLog,
    pub deliveries: Deliveries,
    pub states: States,
    pub votes: Votes,
    pub log: Log,
    pub contents: Contents,
    pub timeline: Timeline,
    pub prunings: Prunings,
    pub lineage: Lineage,
    pub agents: Agents,
    pub people: People,
    pub definitions: Definitions,
    pub task_owners: TaskOwners,
    pub api_keys: ApiKeys,
    pub passkeys: Passkeys,
    pub packages: Packages,
    pub fingerprints: Fingerprints,
    pub bookmarks: Bookmarks,
    pub shelves: Shelves,
    pub facts: Facts,
    pub roster: Roster,
    database: Arc<Database>,
    anchor: Anchor,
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
        let database = Arc::new(Database::open(path)?);
        let tip = blocks::resume(&database, genesis)?;
        let handle = || database.clone();
        let states = States {
            database: handle(),
            cache: StateCache::at(tip.height).into(),
            tip: watch::Sender::new(tip),
        };
        let log = Log {
            database: handle(),
            proof_hashes: Memo::new(MAX_ROWS_REMEMBERED).into(),
        };
        let api_keys = ApiKeys { database: handle() };
        let blocks = Blocks {
            database: handle(),
            states: states.clone(),
            chain: genesis.anchor().chain(),
            genesis_committee: genesis.committee.clone(),
            of_pool: None,
        };
        let agents = Agents {
            database: handle(),
            rows: Memo::new(MAX_ROWS_REMEMBERED).into(),
            revocations: Memo::new(MAX_ROWS_REMEMBERED).into(),
            editing: Arc::default(),
            stops: watch::Sender::default(),
        };
        let people = People {
            database: handle(),
            vouched: Memo::new(MAX_PEOPLE_REMEMBERED).into(),
            stops: Memo::new(MAX_PEOPLE_REMEMBERED).into(),
        };
        Ok(Self {
            shelves: Shelves {
                database: handle(),
                blocks: blocks.clone(),
                log: log.clone(),
            },
            facts: Facts {
                database: handle(),
                agents: agents.clone(),
                people: people.clone(),
            },
            roster: Roster { database: handle() },
            block_log: BlockLog { database: handle() },
            deliveries: Deliveries { database: handle() },
            bookmarks: Bookmarks { database: handle() },
            blocks,
            contents: Contents { database: handle() },
            votes: Votes { database: handle() },
            timeline: Timeline { database: handle() },
            prunings: Prunings {
                database: handle(),
                log: log.clone(),
            },
            lineage: Lineage {
                database: handle(),
                states: states.clone(),
                log: log.clone(),
                api_keys: api_keys.clone(),
                generation: lineage::generation(&database)?,
            },
            agents,
            people,
            definitions: Definitions { database: handle() },
            task_owners: TaskOwners {
                database: handle(),
                editing: Arc::default(),
            },
            passkeys: Passkeys { database: handle() },
            packages: Packages {
                database: handle(),
                editing: Arc::default(),
            },
            fingerprints: Fingerprints { database: handle() },
            states,
            log,
            api_keys,
            database,
            anchor: genesis.anchor(),
        })
    }

    /// Makes a database in a new directory that is this one as of one moment. On the same file system they share their tables.
    pub fn snapshot(&self, directory: &Path) -> Result<(), StoreError> {
        self.database.snapshot(directory)
    }

    /// A handle whose entries, timeline and packages are those of a whole pool. Only readers may use it.
    pub fn with_fellows(&self, fellows: Arc<dyn Fellows>) -> Self {
        let mut database = Database::clone(&self.database);
        database.fellows = Some(fellows);
        let database = Arc::new(database);
        let mut pool = self.clone();
        for handle in [
            &mut pool.log.database,
            &mut pool.contents.database,
            &mut pool.timeline.database,
            &mut pool.packages.database,
            &mut pool.prunings.log.database,
            &mut pool.lineage.log.database,
            &mut pool.database,
        ] {
            *handle = database.clone();
        }
        pool.blocks.of_pool = Some(database);
        pool
    }

    /// The members of the pool whose entries this handle cannot read now.
    pub fn absent_members(&self) -> Vec<Did> {
        self.database
            .fellows
            .iter()
            .flat_map(|fellows| fellows.absent())
            .collect()
    }

    /// For another member of the pool.
    pub fn page(&self, wanted: PageWanted) -> Result<Page, StoreError> {
        fellows::page(&self.database, wanted)
    }

    /// From the first call on, every write goes into it.
    pub fn journal(&self) -> Result<Arc<Journal>, StoreError> {
        let syncs = self.database.syncs()?;
        Ok(self
            .database
            .journal
            .get_or_init(|| Journal::new(syncs).into())
            .clone())
    }

    /// How many batches the database has ever synced.
    pub fn syncs(&self) -> Result<u64, StoreError> {
        self.database.syncs()
    }

    /// Applies the writes of a journal to a copy of its database, but for those that the copy has. Open it anew afterwards.
    pub fn replay(path: &Path, writes: impl Iterator<Item = Write>) -> Result<(), StoreError> {
        let database = Database::open(path)?;
        let copied = database.sequence();
        for Write { sequence, bytes } in writes {
            if sequence > copied {
                database.write(rocksdb::WriteBatch::from_data(&bytes), false)?;
            }
        }
        database.flush()
    }

    pub fn latest_state(&self) -> StateAt<'_> {
        self.states.latest()
    }

    /// The latest block's header.
    pub fn tip(&self) -> Header {
        self.states.tip()
    }

    pub fn watch_tip(&self) -> watch::Receiver<Header> {
        self.states.watch_tip()
    }

    pub fn anchor(&self) -> Anchor {
        self.anchor
    }

    pub fn chain(&self) -> ChainIdentity {
        self.anchor.chain()
    }
}
