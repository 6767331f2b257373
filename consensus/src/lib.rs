//! Runs the chain on Malachite, and holds the transactions that wait for it.

mod codec;
mod context;
mod engine;
mod host;
mod ledger;
mod lone_network;
mod mempool;
mod signing;

use std::{path::PathBuf, sync::Arc, time::Duration};

use tenzro_primitives::{Clock, Height, SecretKey};
use tenzro_runtime::{Applied, Transaction, TransactionError, state::StateError};
use tenzro_store::{Store, StoreError};
use tokio::task::JoinHandle;

pub use ledger::{BlockError, Ledger};
use mempool::Mempool;

/// How long a caller waits for a block, and how long the chain may owe one before it counts as halted.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Setup {
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub validator_key: SecretKey,
    /// Malachite's write-ahead log, which keeps a restarted validator from voting twice.
    pub wal_path: PathBuf,
}

/// A handle on the running chain.
pub struct Chain {
    store: Arc<Store>,
    mempool: Arc<Mempool>,
}

/// The chain cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum ConsensusError {
    #[error("the consensus engine did not start: {0}")]
    Start(String),
    #[error("the consensus engine has stopped; the log above says why")]
    Stopped,
    #[error("block {0} was decided, and this node does not have it")]
    MissingBlock(Height),
    #[error("block {height} cannot be made or applied here: {cause}")]
    Block { height: Height, cause: BlockError },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    State(#[from] StateError),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SubmitError {
    #[error(transparent)]
    Refused(#[from] TransactionError),
    #[error("too many transactions are waiting; try again shortly")]
    Full,
    #[error("the chain made no block for it within {} s; it may still do so", PATIENCE.as_secs())]
    NotYet,
}

impl Chain {
    /// The task ends only when the chain cannot go on, with the reason.
    pub async fn start(setup: Setup) -> Result<(Self, JoinHandle<ConsensusError>), ConsensusError> {
        let ledger = Ledger::new(setup.store.clone(), setup.clock.clone());
        let mempool = Arc::new(Mempool::new(ledger.clone()));
        let channels = engine::start(&setup).await?;
        let host = host::Host::new(&setup, ledger, mempool.clone());
        Ok((
            Self {
                store: setup.store,
                mempool,
            },
            tokio::spawn(host.run(channels)),
        ))
    }

    /// Returns once the transaction is in a block of this node's store.
    pub async fn submit(&self, transaction: Transaction) -> Result<Applied, SubmitError> {
        let outcome = tokio::task::block_in_place(|| self.mempool.admit(transaction))?;
        let outcome = tokio::time::timeout(PATIENCE, outcome)
            .await
            .ok()
            .and_then(Result::ok);
        Ok(outcome.ok_or(SubmitError::NotYet)??)
    }

    /// Returns once there is a new block, so that the chain's time is the present.
    pub async fn fresh_block(&self) -> Result<(), SubmitError> {
        let mut tip = self.store.watch_tip();
        self.mempool.want_block();
        tokio::time::timeout(PATIENCE, tip.changed())
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or(SubmitError::NotYet)
    }

    /// Whether a block is overdue. A damaged write-ahead log hangs the engine without ending it, and
    /// this is how that shows.
    pub fn is_halted(&self) -> bool {
        self.mempool.owed_for() > PATIENCE
    }
}
