//! Getting, listing, cancelling and subscribing to tasks: an agent's own, and no other.

use std::{collections::HashSet, sync::Arc};

use axum::http::StatusCode;
use tenzro_audit::Surface;
use tenzro_runtime::A2A_MESSAGE;

use super::{
    A2aRequest, Answers, Peer,
    outlet::{Outlet, outlet},
    relay::{Reached, TaskRelay},
    task_table::Handle,
};
use crate::{
    upstream::agent::protocol::{Fault, Item, Kind, Method, by_id},
    wire::{
        error::ErrorReply,
        message::{Answer, MAX_MESSAGE_BYTES, Reply},
        object::Object,
    },
};

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;
/// Of the upstream's list, which has every agent's tasks.
const MAX_PAGES: usize = 100;
const STATES: [&str; 9] = [
    "UNSPECIFIED",
    "SUBMITTED",
    "WORKING",
    "COMPLETED",
    "FAILED",
    "CANCELED",
    "INPUT_REQUIRED",
    "REJECTED",
    "AUTH_REQUIRED",
];

impl A2aRequest {
    pub(super) async fn get_or_cancel(
        &self,
        peer: &Peer,
        method: Method,
        params: &Object,
    ) -> Answer {
        let relay = self.own_task(params)?;
        let _place = self.shared.pipeline.in_flight.enter(&self.caller, None)?;
        let mut request = by_id(relay.task.as_deref().unwrap_or_default());
        if let Some(length) = params
            .read::<u32>("historyLength")
            .filter(|_| method == Method::Get)
        {
            request.set("historyLength", &length);
        }
        let task = relay.task_in(self.ask(peer, method, request).await?)?;
        Ok(relay.reveal_one(task).await?.body)
    }

    pub(super) fn subscribe(self, peer: Arc<Peer>, params: &Object) -> Result<Answers, ErrorReply> {
        let mut relay = self.own_task(params)?;
        let place = self.shared.streams.enter(&self.caller, None)?;
        let (out, answers) = outlet(self.behalf.allowance.clone());
        tokio::spawn(async move {
            self.while_wanted(&out, self.watch(&peer, &mut relay, &out))
                .await;
            drop(place);
        });
        Ok(answers)
    }

    /// The page's token counts the caller's own tasks, so it tells nothing of others'.
    pub(super) async fn list(&self, peer: &Peer, params: Object) -> Answer {
        let _place = (
            self.check_allowed()?,
            self.shared.pipeline.in_flight.enter(&self.caller, None)?,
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
            .map_err(|_| ErrorReply::invalid_params("\"pageToken\" is not one of this node's"))?;
        let has_artifacts = params.read("includeArtifacts") == Some(true);
        let Some(mut params) = self.filters(&params)? else {
            return Ok(page(Vec::new(), size, 0, None));
        };
        // Whole tasks have the digests that are recorded already.
        params = params
            .with("pageSize", &MAX_PAGE_SIZE)
            .with("includeArtifacts", &true);
        let mut shown = Vec::new();
        let mut total = 0;
        let mut bytes = 0;
        let mut tokens = HashSet::new();
        while tokens.len() < MAX_PAGES {
            let page = self
                .ask(peer, Method::List, params.clone())
                .await?
                .map_err(|object| ErrorReply {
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
                    let mut task = TaskRelay::of(self, &id).reveal_one(task).await?.body;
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

    /// A list leaves no entry, so its filters are written anew, with no room for a text. `None` if no task of the caller's can match.
    fn filters(&self, given: &Object) -> Result<Option<Object>, ErrorReply> {
        let malformed = |name: &str| ErrorReply::invalid_params(format!("{name:?} is not valid"));
        let text = |name: &str| given.read::<String>(name).filter(|text| !text.is_empty());
        let mut filters = Object::default();
        if let Some(context) = text("contextId") {
            if self.owns(Handle::Context(&context))? != Some(true) {
                return Ok(None);
            }
            filters.set("contextId", &context);
        }
        if let Some(status) = text("status") {
            let state = status
                .strip_prefix("TASK_STATE_")
                .filter(|state| STATES.contains(state));
            filters.set(
                "status",
                &state.map(|_| &status).ok_or_else(|| malformed("status"))?,
            );
        } else if let Some(number) = given.read::<u8>("status") {
            filters.set("status", &number);
        }
        if let Some(time) = text("statusTimestampAfter") {
            let time: jiff::Timestamp = time
                .parse()
                .map_err(|_| malformed("statusTimestampAfter"))?;
            filters.set("statusTimestampAfter", &time.to_string());
        }
        if let Some(length) = given.read::<i32>("historyLength") {
            filters.set("historyLength", &length);
        }
        Ok(Some(filters))
    }

    /// A task that has ended, before or while the stream was lost, comes as one last event.
    async fn watch(
        &self,
        peer: &Peer,
        relay: &mut TaskRelay,
        out: &Outlet,
    ) -> Result<(), ErrorReply> {
        let request = by_id(relay.task.as_deref().unwrap_or_default());
        let reached = match peer
            .exchange(&self.behalf, Method::Subscribe, request.clone())
            .await
        {
            Ok(mut replies) => relay.relay(&mut replies, out, Item::is_terminal).await,
            Err(error) => Err(ErrorReply::internal(format!("{}: {error}", peer.name))),
        };
        if reached
            .as_ref()
            .is_ok_and(|reached| *reached == Reached::Rest)
        {
            return Ok(());
        }
        match relay.task_in(self.ask(peer, Method::Get, request).await?)? {
            task if task.is_terminal() => out.send(Ok(relay
                .reveal_one(task)
                .await?
                .wrapped(self.behalf.version))),
            _ => _ = reached?,
        }
        Ok(())
    }

    async fn ask(&self, peer: &Peer, method: Method, params: Object) -> Result<Reply, ErrorReply> {
        let reply = self
            .shared
            .pipeline
            .stopping
            .run_until_cancelled(peer.ask(&self.behalf, method, params))
            .await;
        reply
            .ok_or_else(|| ErrorReply::internal("the node is stopping"))?
            .map_err(|error| ErrorReply::internal(format!("{}: {error}", peer.name)))
    }

    fn own_task(&self, params: &Object) -> Result<TaskRelay, ErrorReply> {
        let id: String = params
            .read("id")
            .ok_or_else(|| ErrorReply::invalid_params("\"id\" must be a string"))?;
        self.owns(Handle::Task(&id))?
            .filter(|is_own| *is_own)
            .ok_or(Fault::TaskNotFound)?;
        self.check_allowed().map(|()| TaskRelay::of(self, &id))
    }

    fn check_allowed(&self) -> Result<(), ErrorReply> {
        let mandate = self
            .shared
            .access
            .mandates
            .of(&self.caller)
            .map_err(ErrorReply::internal)?;
        let refusal = || {
            ErrorReply::forbidden(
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
