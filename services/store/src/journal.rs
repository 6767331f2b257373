//! Every write, in the database's own order, until a replica has taken it.

use parity_scale_codec::{Decode, Encode};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::StoreError;

/// With this much waiting, the replica is woken early.
const WORTH_SHIPPING_BYTES: usize = 2 << 20;
/// Past this the writes are dropped, and the replica has to copy the database anew.
const MAX_WAITING_BYTES: usize = 48 << 20;

pub struct Journal {
    /// Held across a write, so that the queue has the database's order.
    writing: Mutex<()>,
    queue: Mutex<Queue>,
    /// Wakes whoever ships the journal.
    pub urged: Notify,
}

/// One of RocksDB's write batches.
#[derive(Encode, Decode)]
pub struct Write {
    /// RocksDB's number of its last change.
    pub(crate) sequence: u64,
    pub(crate) bytes: Vec<u8>,
}

/// How far the journal has got since it was opened.
#[derive(Clone, Copy, Default)]
pub struct Position {
    /// How many batches the database has ever synced.
    pub syncs: u64,
    /// How often rows were erased for good. Every older copy has to go then.
    pub purges: u64,
}

#[derive(Default)]
struct Queue {
    writes: Vec<Write>,
    bytes: usize,
    position: Position,
    has_gap: bool,
}

impl Journal {
    pub(crate) fn new(syncs: u64) -> Self {
        let position = Position {
            syncs,
            ..Position::default()
        };
        Self {
            writing: Mutex::default(),
            queue: Mutex::new(Queue {
                position,
                ..Queue::default()
            }),
            urged: Notify::new(),
        }
    }

    pub fn position(&self) -> Position {
        self.queue.lock().position
    }

    /// What has been written since the last call, or `None` if some of that was dropped.
    pub fn take(&self) -> Option<(Vec<Write>, Position)> {
        // A reader can see a write before it is in the queue.
        let _writing = self.writing.lock();
        let mut queue = self.queue.lock();
        queue.bytes = 0;
        let writes = std::mem::take(&mut queue.writes);
        (!std::mem::take(&mut queue.has_gap)).then_some((writes, queue.position))
    }

    /// `write` returns the sequence number that it has reached.
    pub(crate) fn follow(
        &self,
        bytes: Vec<u8>,
        is_synced: bool,
        write: impl FnOnce() -> Result<u64, StoreError>,
    ) -> Result<(), StoreError> {
        let _writing = self.writing.lock();
        let sequence = write()?;
        let mut queue = self.queue.lock();

        queue.position.syncs += u64::from(is_synced);
        queue.bytes += bytes.len();
        queue.has_gap |= queue.bytes > MAX_WAITING_BYTES;
        if queue.has_gap {
            queue.writes.clear();
        } else {
            queue.writes.push(Write { sequence, bytes });
        }
        if queue.bytes > WORTH_SHIPPING_BYTES {
            self.urged.notify_one();
        }
        Ok(())
    }

    pub(crate) fn count_purge(&self) {
        self.queue.lock().position.purges += 1;
        self.urged.notify_one();
    }
}
