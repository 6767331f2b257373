//! Lets each sender have only so many large pieces of work done at a time. Its others wait, and nobody else does.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Turns<K> {
    at_once: usize,
    queues: Mutex<HashMap<K, Weak<Semaphore>>>,
}

impl<K: Eq + Hash> Turns<K> {
    pub fn new(at_once: usize) -> Self {
        Self {
            at_once,
            queues: Mutex::default(),
        }
    }

    /// The turn lasts until what this returns is dropped.
    pub async fn take(&self, sender: K) -> Option<OwnedSemaphorePermit> {
        self.queue_of(sender).acquire_owned().await.ok()
    }

    fn queue_of(&self, sender: K) -> Arc<Semaphore> {
        let mut queues = self.queues.lock();
        queues
            .get(&sender)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let queue = Arc::new(Semaphore::new(self.at_once));
                queues.retain(|_, queue| queue.strong_count() > 0);
                queues.insert(sender, Arc::downgrade(&queue));
                queue
            })
    }
}
