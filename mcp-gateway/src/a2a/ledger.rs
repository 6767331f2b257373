//! What the node knows of upstream agents' tasks: whose each is, and what of it is recorded.
//!
//! Ownership is on disk. The rest is in memory, and losing it costs only one more entry.

use std::{collections::VecDeque, sync::Arc};

use indexmap::IndexMap;
use parking_lot::Mutex;
use tenzro_audit::{Completion, SignedEntry};
use tenzro_primitives::Digest;
use tokio::sync::oneshot;

use super::Errand;
use crate::{message::RpcError, object::raw, record::unrecorded};

const MAX_TASKS: usize = 4096;
const MAX_RECORDED_PER_TASK: usize = 3;

pub(super) type Recorded = Result<Option<SignedEntry>, RpcError>;
pub(super) type Page = Arc<tokio::sync::Mutex<Account>>;

#[derive(Default)]
pub(crate) struct Ledger(Mutex<IndexMap<Digest, Page>>);

/// That of one task.
#[derive(Default)]
pub(super) struct Account {
    /// The messages that wait for the task to settle, to get their entries.
    pub(super) open: Vec<oneshot::Sender<Settlement>>,
    recorded: VecDeque<(Digest, Option<SignedEntry>)>,
}

pub(super) struct Settlement {
    pub(super) completion: Completion,
    pub(super) digest: Option<Digest>,
    pub(super) recorded: oneshot::Sender<Recorded>,
}

#[derive(Clone, Copy)]
pub(super) enum Handle<'a> {
    Task(&'a str),
    Context(&'a str),
}

impl Account {
    /// Ends the messages that are open. `None` if there were none.
    pub(super) async fn settle(
        &mut self,
        completion: Completion,
        digest: Option<Digest>,
    ) -> Option<Recorded> {
        let mut last = None;
        for open in std::mem::take(&mut self.open) {
            let (recorded, entry) = oneshot::channel();
            _ = open.send(Settlement {
                completion,
                digest,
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

impl Errand {
    pub(super) fn page(&self, task: &str) -> Page {
        let mut pages = self.gateway.ledger.0.lock();
        let page = pages
            .entry(self.key(Handle::Task(task)))
            .or_default()
            .clone();
        if pages.len() > MAX_TASKS
            && let Some(idle) = pages.values().position(|page| Arc::strong_count(page) == 1)
        {
            pages.shift_remove_index(idle);
        }
        page
    }

    /// `None` if it is nobody's.
    pub(super) fn owns(&self, handle: Handle<'_>) -> Result<Option<bool>, RpcError> {
        let owner = self
            .gateway
            .setup
            .access
            .owner(self.key(handle))
            .map_err(unrecorded("did not run"))?;
        Ok(owner.map(|owner| owner == self.caller.agent()))
    }

    /// Takes those that are nobody's yet, and says whether the first is the caller's.
    pub(super) fn claim(&self, handles: &[Handle<'_>]) -> Result<bool, RpcError> {
        let keys: Vec<_> = handles.iter().map(|handle| self.key(*handle)).collect();
        tokio::task::block_in_place(|| self.gateway.setup.access.claim(&self.caller, &keys))
            .map_err(unrecorded("may have run, and its result is withheld"))?;
        handles
            .first()
            .map_or(Ok(true), |first| Ok(self.owns(*first)? == Some(true)))
    }

    /// It is stored, so it must not change.
    fn key(&self, handle: Handle<'_>) -> Digest {
        let (kind, id) = match handle {
            Handle::Task(id) => ("task", id),
            Handle::Context(id) => ("context", id),
        };
        Digest::of(raw(&[self.upstream(), kind, id]).get().as_bytes())
    }
}
