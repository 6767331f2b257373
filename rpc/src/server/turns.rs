//! Lets each sender have one large piece of work done at a time. Its others wait, and nobody else does.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tenzro_access::Sender;
use tokio::sync::OwnedMutexGuard;

type Queue = tokio::sync::Mutex<()>;

#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<Sender, Weak<Queue>>>);

impl Turns {
    pub(super) async fn take(&self, sender: Sender) -> OwnedMutexGuard<()> {
        self.queue_of(sender).lock_owned().await
    }

    fn queue_of(&self, sender: Sender) -> Arc<Queue> {
        let mut queues = self.0.lock();
        queues
            .get(&sender)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let queue = Arc::default();
                queues.retain(|_, queue| queue.strong_count() > 0);
                queues.insert(sender, Arc::downgrade(&queue));
                queue
            })
    }
}
