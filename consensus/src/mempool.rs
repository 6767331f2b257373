//! The transactions that wait for a block, and the callers that wait for them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use indexmap::IndexMap;
use parity_scale_codec::Encode;
use parking_lot::Mutex;
use tenzro_runtime::{Applied, Transaction, TransactionError, TransactionId};
use tokio::sync::{Notify, oneshot};

use crate::{Ledger, SubmitError};

const MAX_TRANSACTIONS: usize = 1024;
const MAX_BYTES: usize = 32 << 20;

type Outcome = Result<Applied, TransactionError>;

pub(crate) struct Mempool {
    ledger: Ledger,
    pool: Mutex<Pool>,
    work: Notify,
}

#[derive(Default)]
struct Pool {
    /// Oldest first.
    waiting: IndexMap<TransactionId, Waiting>,
    /// Since when a block has been wanted without one being made.
    owed_since: Option<Instant>,
}

struct Waiting {
    transaction: Arc<Transaction>,
    bytes: usize,
    callers: Vec<oneshot::Sender<Outcome>>,
}

impl Mempool {
    pub(crate) fn new(ledger: Ledger) -> Self {
        Self {
            ledger,
            pool: Mutex::default(),
            work: Notify::new(),
        }
    }

    /// Takes a transaction that would apply now.
    pub(crate) fn admit(
        &self,
        transaction: Transaction,
    ) -> Result<oneshot::Receiver<Outcome>, SubmitError> {
        let id = self.ledger.try_out(&transaction)?.transaction_id;
        let bytes = transaction.encoded_size();
        let mut pool = self.pool.lock();
        if !pool.waiting.contains_key(&id) && !pool.has_room(bytes) {
            return Err(SubmitError::Full);
        }
        let (caller, outcome) = oneshot::channel();
        let waiting = pool.waiting.entry(id).or_insert_with(|| Waiting {
            transaction: Arc::new(transaction),
            bytes,
            callers: Vec::new(),
        });
        waiting.callers.retain(|caller| !caller.is_closed());
        waiting.callers.push(caller);
        drop(pool);
        self.want_block();
        Ok(outcome)
    }

    pub(crate) fn want_block(&self) {
        self.pool.lock().owed_since.get_or_insert_with(Instant::now);
        self.work.notify_one();
    }

    /// Returns once there is a reason to make a block.
    pub(crate) async fn block_wanted(&self) {
        while self.pool.lock().owed_since.is_none() {
            self.work.notified().await;
        }
    }

    pub(crate) fn owed_for(&self) -> Duration {
        self.pool
            .lock()
            .owed_since
            .map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub(crate) fn candidates(&self) -> Vec<Arc<Transaction>> {
        self.pool
            .lock()
            .waiting
            .values()
            .map(|waiting| waiting.transaction.clone())
            .collect()
    }

    /// Runs `write`, which stores a block, and then answers those whom the block has served or has
    /// made hopeless. The lock spans both, so that a block wanted after the write is still owed.
    pub(crate) fn settle<E>(
        &self,
        applied: Vec<Applied>,
        write: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let mut pool = self.pool.lock();
        write()?;
        for applied in applied {
            if let Some(mut waiting) = pool.waiting.shift_remove(&applied.transaction_id) {
                waiting.answer(&Ok(applied));
            }
        }
        pool.waiting.retain(|_, waiting| {
            self.ledger
                .try_out(&waiting.transaction)
                .map_err(|error| waiting.answer(&Err(error)))
                .is_ok()
        });
        pool.owed_since = (!pool.waiting.is_empty()).then(Instant::now);
        Ok(())
    }
}

impl Pool {
    fn has_room(&self, bytes: usize) -> bool {
        let used: usize = self.waiting.values().map(|waiting| waiting.bytes).sum();
        self.waiting.len() < MAX_TRANSACTIONS && used + bytes <= MAX_BYTES
    }
}

impl Waiting {
    fn answer(&mut self, outcome: &Outcome) {
        self.callers
            .drain(..)
            .for_each(|caller| drop(caller.send(outcome.clone())));
    }
}
