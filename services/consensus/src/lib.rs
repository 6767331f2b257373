//! Runs the chain on Malachite, and holds the transactions that wait for it.

mod codec;
mod context;
mod decision;
mod engine;
#[cfg(fuzzing)]
pub mod fuzzing;
mod gossip;
mod guest_list;
mod host;
mod ledger;
mod lone_network;
mod mempool;
mod offers;
mod pace;
mod peers;
mod signing;
mod vote_log;

use std::{path::PathBuf, sync::Arc, time::Duration};

use parity_scale_codec::Encode;
use tenzro_primitives::{Clock, Height, SecretKey};
use tenzro_runtime::{
    Applied, Transaction, TransactionError,
    state::{State, StateError},
};
use tenzro_store::{Store, StoreError};
use tokio::task::JoinHandle;

use gossip::{Gossip, Publisher};
pub use ledger::{BlockError, Ledger};
use mempool::Mempool;
use pace::Pace;
pub use peers::{Endpoint, EndpointError, Peers};
pub use vote_log::voting_height;

/// How long a caller waits for a block, and how long the chain may owe one before it counts as halted.
const PATIENCE: Duration = Duration::from_secs(30);
/// Peers may have been a block behind when a message came, or have missed it. So it is repeated, ever less often.
const FIRST_REPEAT: Duration = Duration::from_millis(50);
const SLOWEST_REPEAT: Duration = Duration::from_secs(2);
/// A large message waits longer, since blocks on offer queue behind its copies.
const REPEAT_PER_BYTE: Duration = Duration::from_micros(4);

pub struct Setup {
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    /// The node votes while this key is in the committee, and only follows otherwise.
    pub validator_key: SecretKey,
    /// Malachite's write-ahead log, which keeps a restarted validator from voting twice.
    pub wal_path: PathBuf,
    /// Without them the node opens no port, and has to be a quorum by itself.
    pub peers: Option<Peers>,
    /// It is called once a block is stored that no other node has, and the block is shown only when it has returned.
    pub before_showing: Option<WaitForCopy>,
}

/// It returns once a copy of the node's blocks is safe, or once its argument says that a peer has come.
pub type WaitForCopy = Box<dyn Fn(&dyn Fn() -> bool) + Send + Sync>;

/// A handle on the running chain.
pub struct Chain {
    store: Arc<Store>,
    mempool: Arc<Mempool>,
    pace: Arc<Pace>,
    publisher: Publisher,
    has_network: bool,
}

/// The chain cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum ConsensusError {
    #[error("the consensus engine did not start: {0}")]
    Start(String),
    #[error("the consensus engine has stopped; the log above says why")]
    Stopped,
    #[error(
        "this node cannot make blocks alone; give it a [network] section with its peers, and start it again"
    )]
    NeedsPeers,
    #[error("{} is damaged or missing: it lacks votes that this validator has sent for block {height}, so it could contradict them. Run `tenzro db restore --in-place`, after which it votes only on later blocks", path.display())]
    LostVotes { path: PathBuf, height: Height },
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
        setup.check_can_go_on()?;
        engine::start(Arc::new(setup)).await
    }

    /// Returns once the transaction is in a block of this node's store.
    pub async fn submit(&self, transaction: Transaction) -> Result<Applied, SubmitError> {
        let transaction = Arc::new(transaction);
        let outcome = tokio::task::block_in_place(|| self.mempool.admit(transaction.clone()))?;
        Ok(self
            .publish_until(Gossip::Transaction(transaction), outcome)
            .await??)
    }

    /// Returns once there is a new block, so that the chain's time is the present.
    pub async fn fresh_block(&self) -> Result<(), SubmitError> {
        let mut tip = self.store.watch_tip();
        let height = tip.borrow_and_update().height;
        self.pace.nudge(height);
        self.publish_until(Gossip::Nudge(height), tip.changed())
            .await
    }

    /// Returns once this node has the blocks that its peers have, or none is to be had.
    pub async fn caught_up(&self) {
        self.pace.caught_up().await;
    }

    /// Whether some peer has told its height, and none a higher one than this node's.
    pub fn is_level_with_a_peer(&self) -> bool {
        (Height::GENESIS.next()..=self.store.tip().height).contains(&self.pace.highest_peer())
    }

    /// Whether a block is overdue.
    pub fn is_halted(&self) -> bool {
        self.pace.owed_for() > PATIENCE
    }

    /// How many nodes this one hears from, or `None` if it has no network.
    pub fn peers(&self) -> Option<usize> {
        self.has_network.then(|| self.pace.peers())
    }

    async fn publish_until<T, E>(
        &self,
        message: Gossip,
        done: impl Future<Output = Result<T, E>>,
    ) -> Result<T, SubmitError> {
        let repeat = tokio::time::timeout(PATIENCE, async {
            for pause in pauses(message.encoded_size()) {
                self.publisher.publish(message.clone());
                tokio::time::sleep(pause).await;
            }
        });
        tokio::select! {
            outcome = done => outcome.map_err(|_| SubmitError::NotYet),
            _ = repeat => Err(SubmitError::NotYet),
        }
    }
}

fn pauses(bytes: usize) -> impl Iterator<Item = Duration> {
    let first = (REPEAT_PER_BYTE * bytes as u32).clamp(FIRST_REPEAT, SLOWEST_REPEAT);
    std::iter::successors(Some(first), |pause| Some(SLOWEST_REPEAT.min(*pause * 2)))
}

impl Setup {
    fn ledger(&self) -> Ledger {
        Ledger::new(self.store.clone(), self.clock.clone())
    }

    fn check_can_go_on(&self) -> Result<(), ConsensusError> {
        self.store.latest_state().known_rules()?;
        let has_quorum = self.peers.is_some()
            || self
                .ledger()
                .committee()?
                .is_ruled_by(self.validator_key.public().validator_did());
        has_quorum.then_some(()).ok_or(ConsensusError::NeedsPeers)
    }
}
