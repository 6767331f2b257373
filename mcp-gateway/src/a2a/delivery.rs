//! Sends a message upstream, and follows its task until that comes to rest.

use std::time::Duration;

use futures::{StreamExt, stream};
use tenzro_access::Sender;
use tenzro_audit::Completion;
use tenzro_primitives::Json;
use tokio::sync::oneshot;

use super::{
    outlet::Outlet,
    own,
    relay::{Reached, Replies, TaskRelay},
    send_params::Outbound,
    task_table::Handle,
};
use crate::{
    upstream::agent::protocol::{Fault, Item, Method, by_id},
    wire::{
        error::{ErrorReply, UpstreamError},
        message::is_internal_error,
    },
};

const FIRST_POLL: Duration = Duration::from_millis(250);

const MAX_POLL: Duration = Duration::from_secs(5);

/// How long a message's stream may go on once the message has its entry.
const LAST_WORDS: Duration = Duration::from_secs(60);

impl TaskRelay {
    pub(super) async fn deliver(
        mut self,
        method: Method,
        outbound: Outbound,
        mut out: Option<Outlet>,
        cut_short: oneshot::Receiver<(Completion, ErrorReply)>,
    ) {
        let named = outbound.task.clone();
        let end = async {
            if let Ok(cause) = cut_short.await {
                return Some(cause);
            }
            tokio::time::sleep(LAST_WORDS).await;
            None
        };
        let outcome = tokio::select! {
            biased;
            end = end => {
                let Some((completion, error)) = end else { return };
                // Only a halt ends the task too. After an hour, or a restart, it can still be asked for its result.
                if let (Completion::Cancelled, Some(peer), Some(task)) = (completion, self.a2a_request.peer.clone(), self.task.clone().or(named)) {
                    let a2a_request = self.a2a_request.clone();
                    tokio::spawn(async move { peer.ask(&a2a_request.behalf, Method::Cancel, by_id(&task)).await });
                }
                Err(error)
            }
            outcome = self.see_through(method, outbound, &mut out) => outcome,
        };
        match (outcome, out) {
            (Err(error), Some(out)) => out.send(Err(error)),
            (Ok(Some(replies)), Some(out)) => self.await_authorization(replies, &out).await,
            _ => {}
        }
    }

    /// From here the stream is as good as a subscription.
    async fn await_authorization(&mut self, mut replies: Replies, out: &Outlet) {
        let a2a_request = self.a2a_request.clone();
        let relaying = async {
            let _place = a2a_request
                .shared
                .streams
                .enter(&a2a_request.caller, None)?;
            let is_last = |item: &Item| item.settled().is_some() && !item.awaits_authorization();
            self.relay(&mut replies, out, is_last).await.map(drop)
        };
        a2a_request.while_wanted(out, relaying).await;
    }

    /// It takes `out` once the caller has all that this request gives, and returns a stream that goes on after the entry.
    async fn see_through(
        &mut self,
        method: Method,
        outbound: Outbound,
        out: &mut Option<Outlet>,
    ) -> Result<Option<Replies>, ErrorReply> {
        let a2a_request = self.a2a_request.clone();
        let replies = match &a2a_request.peer {
            None => Ok(stream::iter([own::answer(
                &a2a_request.shared.checker,
                Sender::Known(a2a_request.caller.agent()),
                a2a_request.behalf.version,
                &outbound.message,
            )
            .await
            .map(|item| Json::of(&item.wrapped(a2a_request.behalf.version)))
            .map_err(|error| error.object)])
            .boxed()),
            Some(peer) => match outbound
                .context
                .as_deref()
                .map_or(Ok(true), |id| a2a_request.claim(&[Handle::Context(id)]))
            {
                Ok(true) => {
                    peer.exchange(&a2a_request.behalf, method, outbound.params)
                        .await
                }
                claimed => {
                    return Err(self
                        .fail(claimed.err().unwrap_or_else(|| Fault::TaskNotFound.into()))
                        .await);
                }
            },
        };
        let reached = match (replies, out.as_ref()) {
            (Ok(mut replies), Some(out)) => match self
                .relay(&mut replies, out, |item| item.settled().is_some())
                .await
            {
                Ok(Reached::Authorization) if method.streams() => return Ok(Some(replies)),
                reached => reached,
            },
            (Err(UpstreamError::NotSent(cause)), _) => Err(ErrorReply::internal(format!(
                "The message was not sent, because {} is unavailable: {cause}",
                a2a_request.upstream()
            ))),
            (lost, _) => {
                return Err(self
                    .interrupt(
                        &lost
                            .err()
                            .map(|error| error.to_string())
                            .unwrap_or_default(),
                    )
                    .await);
            }
        };
        match reached {
            Err(error) => Err(self.fail(error).await),
            Ok(Reached::Rest | Reached::Authorization) => Ok(None),
            Ok(Reached::Silence) if self.task.is_none() => {
                Err(self.interrupt("its stream ended without an event").await)
            }
            Ok(Reached::Silence) => {
                out.take();
                self.poll().await.map(|()| None)
            }
        }
    }

    /// Until the task settles, which the caller's own polling or subscription may see first.
    async fn poll(&self) -> Result<(), ErrorReply> {
        let (Some(peer), Some(task), mut pause) = (&self.a2a_request.peer, &self.task, FIRST_POLL)
        else {
            return Ok(());
        };
        while self
            .task_entries
            .lock()
            .await
            .open
            .iter()
            .any(|open| !open.is_closed())
        {
            tokio::time::sleep(pause).await;
            pause = MAX_POLL.min(pause * 2);
            // An agent that cannot be reached, or fails for a moment, may come back with its task.
            let reply = match peer
                .ask(&self.a2a_request.behalf, Method::Get, by_id(task))
                .await
            {
                Ok(Err(error)) if is_internal_error(&error) => continue,
                Ok(reply) => reply,
                Err(_) => continue,
            };
            let is_open = !self.task_entries.lock().await.open.is_empty();
            match self.task_in(reply) {
                Ok(item) if is_open && item.settled().is_some() => {
                    if self.reveal_one(item).await.is_err() {
                        return Err(self.interrupt("its result cannot be recorded").await);
                    }
                }
                Ok(_) => {}
                Err(_) => return Err(self.interrupt("it no longer knows the task").await),
            }
        }
        Ok(())
    }

    async fn interrupt(&self, cause: &str) -> ErrorReply {
        match self
            .task_entries
            .lock()
            .await
            .settle(Completion::Interrupted, None)
            .await
            .transpose()
        {
            Ok(entry) => self.a2a_request.without_result(
                &format!(
                    "The agent {} gave no result: {cause}",
                    self.a2a_request.upstream()
                ),
                entry.flatten(),
            ),
            Err(unrecorded) => unrecorded,
        }
    }
}
