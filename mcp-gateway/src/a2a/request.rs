//! One request of an agent to an A2A endpoint.

use std::{sync::Arc, time::Duration};

use tenzro_access::{AccessError, Caller};
use tenzro_primitives::{Digest, Json};
use tenzro_runtime::NODE_UPSTREAM;

use super::{
    outlet::Outlet,
    task_table::{Handle, SharedEntries, TaskTable},
};
use crate::{
    call::{stamp::Stamp, unrecorded},
    shared::Shared,
    upstream::agent::peer::{Behalf, Peer},
    wire::error::ErrorReply,
};

const RECHECK: Duration = Duration::from_secs(1);

/// One request of an agent.
#[derive(Clone)]
pub(super) struct A2aRequest {
    pub(super) shared: Shared,
    pub(super) task_table: Arc<TaskTable>,
    pub(super) caller: Caller,
    /// `None` for the node's own agent.
    pub(super) peer: Option<Arc<Peer>>,
    pub(super) behalf: Behalf,
    pub(super) wants_receipt: bool,
}

impl A2aRequest {
    /// What Terms and entries call the other agent.
    pub(super) fn upstream(&self) -> &str {
        self.peer.as_ref().map_or(NODE_UPSTREAM, |peer| &peer.name)
    }

    pub(super) fn task_entries(&self, task: &str) -> SharedEntries {
        self.task_table.task_entries(self.key(Handle::Task(task)))
    }

    /// `None` if it is nobody's.
    pub(super) fn owns(&self, handle: Handle<'_>) -> Result<Option<bool>, ErrorReply> {
        let owner = self
            .shared
            .access
            .setup
            .store
            .task_owners
            .get(self.key(handle))
            .map_err(AccessError::from)
            .map_err(unrecorded("did not run"))?;
        Ok(owner.map(|owner| owner == self.caller.seat().did()))
    }

    /// Takes those that are nobody's yet, and says whether the first is the caller's.
    pub(super) fn claim(&self, handles: &[Handle<'_>]) -> Result<bool, ErrorReply> {
        let keys: Vec<_> = handles.iter().map(|handle| self.key(*handle)).collect();
        let owners = &self.shared.access.setup.store.task_owners;
        tokio::task::block_in_place(|| owners.claim(self.caller.seat().did(), &keys))
            .map_err(AccessError::from)
            .map_err(unrecorded("may have run, and its result is withheld"))?;
        handles
            .first()
            .map_or(Ok(true), |first| Ok(self.owns(*first)? == Some(true)))
    }

    pub(super) fn without_result(
        &self,
        cause: &str,
        entry: Option<tenzro_audit::SignedEntry>,
    ) -> ErrorReply {
        let error = ErrorReply::internal(format!(
            "{cause}. The agent may have acted, so check before you send it again."
        ));
        Stamp::new(entry, self.wants_receipt, None).on_error(error)
    }

    /// Relays a stream that no entry waits on, while the caller listens and has its standing.
    pub(super) async fn while_wanted(
        &self,
        out: &Outlet,
        relaying: impl Future<Output = Result<(), ErrorReply>>,
    ) {
        let outcome = tokio::select! {
            outcome = relaying => outcome,
            error = self.withdrawn() => Err(error),
            () = self.shared.draining.cancelled() => Ok(()),
            () = out.closed() => Ok(()),
        };
        if let Err(error) = outcome {
            out.send(Err(error));
        }
    }

    async fn withdrawn(&self) -> ErrorReply {
        loop {
            tokio::time::sleep(RECHECK).await;
            if let Err(error) = self.shared.access.authenticator.standing(&self.caller) {
                return ErrorReply::forbidden(error);
            }
        }
    }

    /// It is stored, so it must not change.
    fn key(&self, handle: Handle<'_>) -> Digest {
        let (kind, id) = match handle {
            Handle::Task(id) => ("task", id),
            Handle::Context(id) => ("context", id),
        };
        Digest::of(Json::of(&[self.upstream(), kind, id]).get().as_bytes())
    }
}
