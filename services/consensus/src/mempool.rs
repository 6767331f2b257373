//! The transactions that wait for a block, and the callers that wait for them.
//!
//! Free and paid transactions have half of the room each, so money cannot crowd out the evidence.

use std::sync::Arc;

use indexmap::IndexMap;
use parity_scale_codec::Encode;
use parking_lot::Mutex;
use tenzro_runtime::{Applied, Transaction, TransactionError, TransactionId};
use tokio::sync::oneshot;

use crate::{Ledger, SubmitError, pace::Pace};

/// For each of the two kinds.
const LANE: Room = Room {
    transactions: 1024,
    bytes: 32 << 20,
};
const FREE_PER_SENDER: Room = Room {
    transactions: 16,
    bytes: 4 << 20,
};
const PAID_PER_SENDER: Room = Room {
    transactions: 256,
    bytes: 4 << 20,
};

type Outcome = Result<Applied, TransactionError>;

pub(crate) struct Mempool {
    ledger: Ledger,
    pace: Arc<Pace>,
    /// Oldest first.
    waiting: Mutex<IndexMap<TransactionId, Waiting>>,
}

struct Waiting {
    transaction: Arc<Transaction>,
    bytes: usize,
    is_free: bool,
    callers: Vec<oneshot::Sender<Outcome>>,
}

struct Room {
    transactions: usize,
    bytes: usize,
}

impl Mempool {
    pub(crate) fn new(ledger: Ledger, pace: Arc<Pace>) -> Self {
        Self {
            ledger,
            pace,
            waiting: Mutex::default(),
        }
    }

    /// Takes a transaction that would apply now.
    pub(crate) fn admit(
        &self,
        transaction: Arc<Transaction>,
    ) -> Result<oneshot::Receiver<Outcome>, SubmitError> {
        if let Some(outcome) = self.rejoin(&transaction) {
            return Ok(outcome);
        }
        let Applied {
            transaction_id,
            free,
            height,
            ..
        } = self.ledger.try_out(&transaction)?;
        let mut pool = self.waiting.lock();
        if height != self.ledger.next_height() {
            // The block that came meanwhile may hold it.
            self.ledger.try_out(&transaction)?;
        }
        let new = Waiting {
            bytes: transaction.encoded_size(),
            transaction,
            is_free: free,
            callers: Vec::new(),
        };
        if !pool.contains_key(&transaction_id) && !new.fits_beside(pool.values()) {
            return Err(SubmitError::Full);
        }
        let outcome = pool.entry(transaction_id).or_insert(new).add_caller();
        self.pace.set_has_transactions(true);
        Ok(outcome)
    }

    /// Senders repeat what waits. Trying each copy anew would take the most time when the chain has the least.
    fn rejoin(&self, transaction: &Transaction) -> Option<oneshot::Receiver<Outcome>> {
        let mut pool = self.waiting.lock();
        let now = self.ledger.now();
        // While the chain is halted, nothing else clears these out.
        pool.retain(|_, waiting| waiting.transaction.body.valid_until >= now);
        pool.values_mut()
            .find_map(|waiting| waiting.add_caller_of(transaction))
    }

    pub(crate) fn candidates(&self) -> Vec<Arc<Transaction>> {
        self.waiting
            .lock()
            .values()
            .map(|waiting| waiting.transaction.clone())
            .collect()
    }

    /// Runs `show`, which makes a block the latest, and then answers those whom the block has served or has
    /// made hopeless. The lock spans both, so that nothing is admitted on the state before it.
    pub(crate) fn settle(&self, applied: Vec<Applied>, show: impl FnOnce()) {
        let mut pool = self.waiting.lock();
        show();
        for applied in applied {
            if let Some(mut waiting) = pool.shift_remove(&applied.transaction_id) {
                waiting.answer(&Ok(applied));
            }
        }
        // Blocks take the oldest first, so one that is hopeless comes to the front by itself.
        while let Some((_, oldest)) = pool.first_mut()
            && let Err(error) = self.ledger.try_out(&oldest.transaction)
        {
            oldest.answer(&Err(error));
            pool.shift_remove_index(0);
        }
        self.pace.set_has_transactions(!pool.is_empty());
    }
}

impl Waiting {
    fn fits_beside<'a>(&'a self, others: impl Iterator<Item = &'a Self> + Clone) -> bool {
        let lane = others
            .filter(|other| other.is_free == self.is_free)
            .chain([self]);
        let own = lane
            .clone()
            .filter(|other| other.transaction.body.sender == self.transaction.body.sender);
        LANE.holds(lane)
            && if self.is_free {
                FREE_PER_SENDER
            } else {
                PAID_PER_SENDER
            }
            .holds(own)
    }

    /// The id would not do to tell a copy, since it does not cover the signature.
    fn add_caller_of(&mut self, copy: &Transaction) -> Option<oneshot::Receiver<Outcome>> {
        (*self.transaction == *copy).then(|| self.add_caller())
    }

    fn add_caller(&mut self) -> oneshot::Receiver<Outcome> {
        let (caller, outcome) = oneshot::channel();
        self.callers.retain(|caller| !caller.is_closed());
        self.callers.push(caller);
        outcome
    }

    fn answer(&mut self, outcome: &Outcome) {
        self.callers
            .drain(..)
            .for_each(|caller| drop(caller.send(outcome.clone())));
    }
}

impl Room {
    fn holds<'a>(&self, waiting: impl Iterator<Item = &'a Waiting> + Clone) -> bool {
        waiting.clone().count() <= self.transactions
            && waiting.map(|waiting| waiting.bytes).sum::<usize>() <= self.bytes
    }
}

#[cfg(test)]
mod tests {
    use tenzro_primitives::{
        Did, DidKind, Digest, MachineKey, MachineSignature, RootSignature, Timestamp,
    };
    use tenzro_runtime::{Action, Authorization, Body};

    use super::*;

    fn waiting(sender: usize, is_free: bool, bytes: usize) -> Waiting {
        let sender = Did::new(DidKind::Machine, Digest::of(&sender.to_le_bytes()));
        let transaction = Transaction {
            body: Body {
                sender,
                valid_until: Timestamp::MAX,
                action: Action::RetireNode,
            },
            authorization: Authorization::Root(RootSignature::Machine {
                key: MachineKey::P256([0; 65]),
                signature: MachineSignature([0; 64]),
            }),
        };
        Waiting {
            transaction: Arc::new(transaction),
            bytes,
            is_free,
            callers: Vec::new(),
        }
    }

    #[test]
    fn paid_transactions_fill_only_their_own_room() {
        for (count, bytes) in [(1024, 1), (32, 1 << 20)] {
            let pool: Vec<Waiting> = (0..count)
                .map(|sender| waiting(sender, false, bytes))
                .collect();
            assert!(waiting(0, false, 1).fits_beside(pool[1..].iter()));
            assert!(!waiting(0, false, 1).fits_beside(pool.iter()));
            assert!(waiting(0, true, 1).fits_beside(pool.iter()));
        }
    }

    #[test]
    fn only_an_exact_copy_shares_the_outcome_without_a_trial() {
        let mut first = waiting(0, true, 1);
        let mut copy = Transaction::clone(&first.transaction);
        let mut outcome = first.add_caller_of(&copy).unwrap();
        copy.authorization = Authorization::Root(RootSignature::Machine {
            key: MachineKey::P256([0; 65]),
            signature: MachineSignature([1; 64]),
        });
        assert!(first.add_caller_of(&copy).is_none());
        first.answer(&Err(TransactionError::Expired));
        assert_eq!(outcome.try_recv(), Ok(Err(TransactionError::Expired)));
    }

    #[test]
    fn one_sender_leaves_room_for_others() {
        let pool: Vec<Waiting> = (0..16).map(|_| waiting(0, true, 1)).collect();
        assert!(!waiting(0, true, 1).fits_beside(pool.iter()));
        assert!(waiting(1, true, 1).fits_beside(pool.iter()));
    }
}
