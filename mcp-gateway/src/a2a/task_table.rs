//! What the node knows of upstream agents' tasks: whose each is, and what of it is recorded.
//!
//! Ownership is on disk. The rest is in memory, and losing it costs only one more entry.

use std::{collections::VecDeque, sync::Arc};

use indexmap::IndexMap;
use parking_lot::Mutex;
use tenzro_audit::{Completion, SignedEntry};
use tenzro_primitives::{Canonical, Digest};
use tokio::sync::oneshot;

use crate::wire::error::ErrorReply;

const MAX_TASKS: usize = 4096;
const MAX_RECORDED_PER_TASK: usize = 3;

pub(super) type Written = Result<Option<SignedEntry>, ErrorReply>;
pub(super) type SharedEntries = Arc<tokio::sync::Mutex<TaskEntries>>;

#[derive(Default)]
pub(crate) struct TaskTable(Mutex<IndexMap<Digest, SharedEntries>>);

/// That of one task.
#[derive(Default)]
pub(super) struct TaskEntries {
    /// The messages that wait for the task to settle, to get their entries.
    pub(super) open: Vec<oneshot::Sender<Settlement>>,
    recorded: VecDeque<(Digest, Option<SignedEntry>)>,
}

pub(super) struct Settlement {
    pub(super) completion: Completion,
    pub(super) result: Option<Canonical>,
    pub(super) recorded: oneshot::Sender<Written>,
}

#[derive(Clone, Copy)]
pub(super) enum Handle<'a> {
    Task(&'a str),
    Context(&'a str),
}

impl TaskTable {
    pub(super) fn task_entries(&self, key: Digest) -> SharedEntries {
        let mut tasks = self.0.lock();
        let task_entries = tasks.entry(key).or_default().clone();
        if tasks.len() > MAX_TASKS
            && let Some(idle) = tasks
                .values()
                .position(|task_entries| Arc::strong_count(task_entries) == 1)
        {
            tasks.shift_remove_index(idle);
        }
        task_entries
    }
}

impl TaskEntries {
    /// Ends the messages that are open. `None` if there were none.
    pub(super) async fn settle(
        &mut self,
        completion: Completion,
        result: Option<Canonical>,
    ) -> Option<Written> {
        let mut last = None;
        for open in std::mem::take(&mut self.open) {
            let (recorded, entry) = oneshot::channel();
            _ = open.send(Settlement {
                completion,
                result: result.clone(),
                recorded,
            });
            last = entry.await.ok().or(last);
        }
        last
    }

    pub(super) fn entry_of(&self, digest: Digest) -> Option<Option<SignedEntry>> {
        self.recorded
            .iter()
            .rfind(|(known, _)| *known == digest)
            .map(|(_, entry)| entry.clone())
    }

    pub(super) fn note(&mut self, digest: Digest, entry: Option<SignedEntry>) {
        self.recorded.retain(|(known, _)| *known != digest);
        self.recorded.push_back((digest, entry));
        if self.recorded.len() > MAX_RECORDED_PER_TASK {
            self.recorded.pop_front();
        }
    }
}
