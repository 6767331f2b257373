//! Getting, listing, cancelling and subscribing to tasks: an agent's own, and no other.

use std::{collections::HashSet, sync::Arc, time::Duration};

use axum::http::StatusCode;
use tenzro_audit::Surface;
use tenzro_runtime::A2A_MESSAGE;
use tokio::sync::mpsc;

use super::{
    Answers, Errand, Peer,
    ledger::Handle,
    viewer::{Reached, Viewer, channel},
    wire::{Fault, Item, Kind, Method, by_id},
};
use crate::{
    MAX_MESSAGE_BYTES,
    message::{Answer, Reply, RpcError},
    object::Object,
};

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;
/// Of the upstream's list, which has every agent's tasks.
const MAX_PAGES: usize = 100;
const MAX_FILTER_BYTES: usize = 4096;
const RECHECK: Duration = Duration::from_secs(1);

impl Errand {
    pub(super) async fn get_or_cancel(
        &self,
        peer: &Peer,
        method: Method,
        params: &Object,
    ) -> Answer {
        let (viewer, _place) = (
            self.own_task(params)?,
            self.gateway.in_flight.enter(self.caller, None)?,
        );
        let mut request = by_id(viewer.task.as_deref().unwrap_or_default());
        if let Some(length) = params
            .read::<u32>("historyLength")
            .filter(|_| method == Method::Get)
        {
            request.set("historyLength", &length);
        }
        let task = viewer.task_in(self.ask(peer, method, request).await?)?;
        Ok(viewer.reveal_one(task).await?.body)
    }

    pub(super) fn subscribe(self, peer: Arc<Peer>, params: &Object) -> Result<Answers, RpcError> {
        let (mut viewer, place, (out, answers)) = (
            self.own_task(params)?,
            self.gateway.streams.enter(self.caller, None)?,
            channel(),
        );
        tokio::spawn(async move {
            let outcome = tokio::select! {
                outcome = self.watch(&peer, &mut viewer, &out) => outcome,
                error = self.withdrawn() => Err(error),
                () = self.gateway.draining.cancelled() => Ok(()),
                () = out.closed() => Ok(()),
            };
            if let Err(error) = outcome {
                _ = out.send(Err(error)).await;
            }
            drop(place);
        });
        Ok(answers)
    }

    /// The page's token counts the caller's own tasks, so it tells nothing of others'.
    pub(super) async fn list(&self, peer: &Peer, mut params: Object) -> Answer {
        let _place = (
            self.check_allowed()?,
            self.gateway.in_flight.enter(self.caller, None)?,
        );
        let size = params
            .read("pageSize")
            .filter(|size| *size > 0)
            .unwrap_or(DEFAULT_PAGE_SIZE)
            .min(MAX_PAGE_SIZE);
        let first = params
            .read::<String>("pageToken")
            .filter(|token| !token.is_empty())
            .map_or(Ok(0), |token| token.parse::<usize>());
        let first = first
            .map_err(|_| RpcError::invalid_params("\"pageToken\" is not one of this node's"))?;
        let has_artifacts = params.read("includeArtifacts") == Some(true);
        params.retain(|member, value| {
            [
                "contextId",
                "status",
                "historyLength",
                "statusTimestampAfter",
            ]
            .contains(&member.as_str())
                && value.get().len() <= MAX_FILTER_BYTES
        });
        // Whole tasks have the digests that are recorded already.
        params = params
            .with("pageSize", &MAX_PAGE_SIZE)
            .with("includeArtifacts", &true);
        let (mut shown, mut total, mut bytes, mut tokens) = (Vec::new(), 0, 0, HashSet::new());
        while tokens.len() < MAX_PAGES {
            let page = self
                .ask(peer, Method::List, params.clone())
                .await?
                .map_err(|object| RpcError {
                    status: StatusCode::OK,
                    object,
                })?;
            let page = Object::parse(&page).ok_or(Fault::InvalidResponse)?;
            for task in page
                .read::<Vec<Object>>("tasks")
                .into_iter()
                .flatten()
                .map(|task| Item::new(Kind::Task, task))
            {
                let id = task.task_id().unwrap_or_default();
                if self.owns(Handle::Task(&id))? != Some(true) {
                    continue;
                }
                if total >= first && shown.len() < size && bytes < MAX_MESSAGE_BYTES {
                    let mut task = Viewer::of(self, &id).reveal_one(task).await?.body;
                    task.retain(|member, _| has_artifacts || member != "artifacts");
                    bytes += task.bytes();
                    shown.push(task);
                }
                total += 1;
            }
            match page
                .read::<String>("nextPageToken")
                .filter(|token| !token.is_empty() && tokens.insert(token.clone()))
            {
                Some(token) => params.set("pageToken", &token),
                None => break,
            }
        }
        let next = Some(first.saturating_add(shown.len())).filter(|next| *next < total);
        Ok(page(shown, size, total, next))
    }

    /// A task that has ended, before or while the stream was lost, comes as one last event.
    async fn watch(
        &self,
        peer: &Peer,
        viewer: &mut Viewer,
        out: &mpsc::Sender<Answer>,
    ) -> Result<(), RpcError> {
        let request = by_id(viewer.task.as_deref().unwrap_or_default());
        let reached = match peer
            .exchange(self, Method::Subscribe, request.clone())
            .await
        {
            Ok(replies) => viewer.relay(replies, out, Item::is_terminal).await,
            Err(error) => Err(RpcError::internal(format!("{}: {error}", peer.name))),
        };
        if reached
            .as_ref()
            .is_ok_and(|reached| *reached == Reached::Rest)
        {
            return Ok(());
        }
        match viewer.task_in(self.ask(peer, Method::Get, request).await?)? {
            task if task.is_terminal() => {
                _ = out
                    .send(Ok(viewer.reveal_one(task).await?.wrapped(self.version)))
                    .await
            }
            _ => _ = reached?,
        }
        Ok(())
    }

    async fn withdrawn(&self) -> RpcError {
        loop {
            tokio::time::sleep(RECHECK).await;
            if let Err(error) = self.gateway.setup.access.standing(&self.caller) {
                return RpcError::forbidden(error);
            }
        }
    }

    async fn ask(&self, peer: &Peer, method: Method, params: Object) -> Result<Reply, RpcError> {
        let reply = self
            .gateway
            .stopping
            .run_until_cancelled(peer.ask(self, method, params))
            .await;
        reply
            .ok_or_else(|| RpcError::internal("the node is stopping"))?
            .map_err(|error| RpcError::internal(format!("{}: {error}", peer.name)))
    }

    fn own_task(&self, params: &Object) -> Result<Viewer, RpcError> {
        let id: String = params
            .read("id")
            .ok_or_else(|| RpcError::invalid_params("\"id\" must be a string"))?;
        self.owns(Handle::Task(&id))?
            .filter(|is_own| *is_own)
            .ok_or(Fault::TaskNotFound)?;
        self.check_allowed().map(|()| Viewer::of(self, &id))
    }

    fn check_allowed(&self) -> Result<(), RpcError> {
        let mandate = self
            .gateway
            .setup
            .access
            .mandate(&self.caller)
            .map_err(RpcError::internal)?;
        let refusal = || {
            RpcError::forbidden(
                "the agent is halted, or may not send to this upstream, and so cannot see tasks there",
            )
        };
        mandate
            .may_call(self.upstream(), A2A_MESSAGE, Surface::A2a)
            .then_some(())
            .ok_or_else(refusal)
    }
}

pub(super) fn page(tasks: Vec<Object>, size: usize, total: usize, next: Option<usize>) -> Object {
    let page = Object::default()
        .with("tasks", &tasks)
        .with("pageSize", &size)
        .with("totalSize", &total);
    page.with(
        "nextPageToken",
        &next.map(|next| next.to_string()).unwrap_or_default(),
    )
}
