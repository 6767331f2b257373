//! Makes blocks, and checks other people's, against the store's tip.

use std::sync::Arc;

use tenzro_genesis::PROTOCOL_VERSION;
use tenzro_primitives::{Clock, Height, Timestamp};
use tenzro_runtime::{
    Applied, Block, Effects, Execution, Header, Transaction, TransactionError,
    state::{State, StateError, keys},
};
use tenzro_store::Store;

/// What a block leaves for the store, and what came of each of its transactions.
pub type Executed = (Effects, Vec<Applied>);

#[derive(Clone)]
pub struct Ledger {
    store: Arc<Store>,
    clock: Arc<dyn Clock>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlockError {
    #[error("its time is not later than its parent's")]
    TimeGoesBack,
    #[error("its time is {seconds} s from this node's clock")]
    OffTheClock { seconds: u64 },
    #[error("its transaction {index} is invalid: {cause}")]
    Transaction {
        index: usize,
        cause: TransactionError,
    },
    #[error("its header is not the one that executing it gives")]
    Header,
    #[error(transparent)]
    State(#[from] StateError),
}

impl Ledger {
    pub fn new(store: Arc<Store>, clock: Arc<dyn Clock>) -> Self {
        Self { store, clock }
    }

    /// The next block, with those of the candidates that apply and fit.
    pub fn propose(&self, candidates: &[Arc<Transaction>]) -> Result<Block, StateError> {
        Ok(self.make(candidates)?.0)
    }

    /// The same, with what executing it gives.
    pub(crate) fn make(
        &self,
        candidates: &[Arc<Transaction>],
    ) -> Result<(Block, Executed), StateError> {
        metrics::counter!("tenzro_block_executions_total").increment(1);
        let parent = self.store.tip();
        let state = self.store.states.at(parent.height);
        let mut execution = Execution::new(
            self.store.chain(),
            &state,
            &parent,
            self.time_after(&parent),
        )?;
        let mut applied = Vec::new();
        for candidate in candidates {
            match execution.apply(candidate) {
                Err(TransactionError::State(error)) => return Err(error),
                outcome => applied.extend(outcome),
            }
        }
        let (block, effects) = execution.finish(|changes| state.root_after(changes))?;
        Ok((block, (effects, applied)))
    }

    /// Executes a block that claims to be the next. It writes nothing.
    pub fn execute(&self, block: &Block) -> Result<Executed, BlockError> {
        metrics::counter!("tenzro_block_executions_total").increment(1);
        let parent = self.store.tip();
        if block.header.time <= parent.time {
            return Err(BlockError::TimeGoesBack);
        }
        let state = self.store.states.at(parent.height);
        let mut execution = Execution::new(self.store.chain(), &state, &parent, block.header.time)?;
        let mut applied = Vec::new();
        for (index, transaction) in block.transactions.iter().enumerate() {
            applied.push(execution.apply(transaction).map_err(|cause| match cause {
                TransactionError::State(error) => BlockError::State(error),
                cause => BlockError::Transaction { index, cause },
            })?);
        }
        let (expected, effects) = execution.finish(|changes| state.root_after(changes))?;
        if expected.header != block.header {
            return Err(BlockError::Header);
        }
        Ok((effects, applied))
    }

    /// Whether the transaction would apply if it came first in the next block.
    pub fn try_out(&self, transaction: &Transaction) -> Result<Applied, TransactionError> {
        let parent = self.store.tip();
        let state = self.store.states.at(parent.height);
        let execution = || {
            Execution::new(
                self.store.chain(),
                &state,
                &parent,
                self.time_after(&parent),
            )
        };
        if state.known_rules()?.protocol_version < PROTOCOL_VERSION {
            execution()?.under_newest_rules().apply(transaction)?;
        }
        execution()?.apply(transaction)
    }

    pub(crate) fn committee(&self) -> Result<tenzro_genesis::Committee, StateError> {
        self.store.latest_state().require(keys::Committee {})
    }

    /// Whether an approved proposal waits for a block that is no later than `height`.
    pub(crate) fn applies_by(&self, height: Height) -> Result<bool, StateError> {
        let state = self.store.latest_state();
        for number in state.require(keys::Governance {})?.open {
            let record = state.require(keys::Proposal { number })?;
            if record.proposal.at <= Some(height) && record.is_approved(&self.committee()?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn next_height(&self) -> Height {
        self.store.tip().height.next()
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn time_after(&self, parent: &Header) -> Timestamp {
        self.clock.now().max(parent.time.plus_millis(1))
    }
}
