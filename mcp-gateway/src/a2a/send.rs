//! A message: decide, note the intent, send, and write its one entry when its task comes to rest.
//!
//! In A2A a task does not hang on a connection, so the node follows it even if the caller leaves.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::json;
use tenzro_access::{AccessError, Call, Decision, Definition, Sender};
use tenzro_audit::{Completion, Ending, Surface};
use tenzro_primitives::Digest;
use tenzro_runtime::A2A_MESSAGE;
use tokio::sync::oneshot;

use super::{
    Answers, Errand,
    ledger::{Account, Handle, Page, Settlement},
    letter::{Letter, OWN_ID_PREFIX},
    outlet::{Outlet, outlet},
    own,
    viewer::{Reached, Replies, Viewer},
    wire::{Fault, Item, Kind, Method, by_id},
};
use crate::{
    in_flight::Place,
    message::{Answer, RpcError, is_internal_error},
    object::{Object, raw},
    open_tool,
    record::{APPROVAL_KEY, Stamp, unrecorded},
    upstream::UpstreamError,
};

const FIRST_POLL: Duration = Duration::from_millis(250);
const MAX_POLL: Duration = Duration::from_secs(5);
/// How long a message's stream may go on once the message has its entry.
const LAST_WORDS: Duration = Duration::from_secs(60);

impl Errand {
    pub(super) async fn send(
        mut self,
        method: Method,
        params: Object,
    ) -> Result<Answers, RpcError> {
        let letter = Letter::parse(params)?;
        self.wants_receipt = letter.wants_receipt;
        let is_foreign = |owned: Option<bool>| owned == Some(false);
        if letter
            .context
            .as_deref()
            .map(|id| self.owns(Handle::Context(id)))
            .transpose()?
            .is_some_and(is_foreign)
        {
            return Err(Fault::TaskNotFound.into());
        }
        for task in letter.task.iter().chain(&letter.references) {
            self.owns(Handle::Task(task))?
                .filter(|is_own| *is_own)
                .ok_or(Fault::TaskNotFound)?;
        }
        let place = self
            .gateway
            .in_flight
            .enter(self.caller, None)?
            .holding(letter.params.bytes())?;
        let (out, answers) = outlet(self.allowance());
        tokio::spawn(async move {
            let mut out = Some(out);
            if let (Err(error), Some(out)) =
                (self.carry_out(method, letter, place, &mut out).await, out)
            {
                out.send(Err(error));
            }
        });
        Ok(answers)
    }

    /// It takes `out` once another has the word.
    async fn carry_out(
        &self,
        method: Method,
        letter: Letter,
        place: Place,
        out: &mut Option<Outlet>,
    ) -> Result<(), RpcError> {
        let gateway = &self.gateway;
        let open = match self
            .decide(&letter)
            .await
            .map_err(unrecorded("did not run"))?
        {
            Decision::Allowed { open, .. } => open,
            Decision::Stopped {
                entry,
                advice,
                reference,
            } => {
                let stamp = Stamp::new(entry.map(|entry| *entry), self.wants_receipt, reference);
                let stopped = self.stopped(&letter, &advice, reference, &stamp);
                if let Some(out) = out {
                    out.send(stopped);
                }
                return Ok(());
            }
        };
        let (settle, settlement) = oneshot::channel();
        let (cut_short, cause) = oneshot::channel();
        let mut account = Account::default();
        account.open.push(settle);
        let viewer = Viewer {
            errand: self.clone(),
            page: Page::new(account.into()),
            task: None,
            may_begin_stale: method.streams() && letter.task.is_some(),
        };
        tokio::spawn(viewer.deliver(method, letter, out.take(), cause));
        match gateway.bounded(&self.caller, &place, settlement).await {
            Ok(Ok(Settlement {
                completion,
                digest,
                recorded,
            })) => _ = recorded.send(gateway.finish(*open, Ending::new(completion, digest)).await),
            Ok(Err(_)) => {
                _ = gateway
                    .finish(*open, Ending::new(Completion::Interrupted, None))
                    .await?
            }
            Err((completion, cause)) => {
                let error = gateway
                    .finish(*open, Ending::new(completion, None))
                    .await
                    .map_or_else(|error| error, |entry| self.without_result(&cause, entry));
                _ = cut_short.send((completion, error));
            }
        }
        Ok(())
    }

    async fn decide(&self, letter: &Letter) -> Result<Decision, AccessError> {
        let access = &self.gateway.setup.access;
        let mut definition = Definition::Unknown;
        if let Some(peer) = &self.peer
            && access.mandate(&self.caller)?.limits_skills(&peer.name)
        {
            definition = peer.definition().await;
        }
        let call = Call {
            upstream: Some(self.upstream()),
            tool: self.peer.as_ref().map_or(open_tool::NAME, |_| A2A_MESSAGE),
            surface: Surface::A2a,
            arguments: Some(&letter.arguments),
            arguments_digest: letter.arguments_digest,
            approval: letter.approval.as_deref(),
            definition,
        };
        access.decide(&access.mandate(&self.caller)?, &call).await
    }

    /// A task that never was, since A2A has no other way to say "rejected" or "needs an approval".
    fn stopped(
        &self,
        letter: &Letter,
        advice: &str,
        reference: Option<Digest>,
        stamp: &Stamp,
    ) -> Answer {
        let version = self.version;
        let id = format!("{OWN_ID_PREFIX}{}", crate::random_id()?);
        let state = reference.map_or(version.pick("TASK_STATE_REJECTED", "rejected"), |_| {
            version.pick("TASK_STATE_AUTH_REQUIRED", "auth-required")
        });
        let message = version.message(
            advice,
            reference.map(|reference| raw(&json!({APPROVAL_KEY: reference}))),
        )?;
        let task = by_id(&id)
            .with("contextId", letter.context.as_ref().unwrap_or(&id))
            .with(
                "status",
                &Object::default()
                    .with("state", &state)
                    .with("message", &message),
            );
        Ok(Item {
            kind: Kind::Task,
            body: stamp.put_in(version.kinded("task", task), "metadata"),
        }
        .wrapped(version))
    }

    fn without_result(&self, cause: &str, entry: Option<tenzro_audit::SignedEntry>) -> RpcError {
        let error = RpcError::internal(format!(
            "{cause}. The agent may have acted, so check before you send it again."
        ));
        Stamp::new(entry, self.wants_receipt, None).on_error(error)
    }
}

impl Viewer {
    async fn deliver(
        mut self,
        method: Method,
        letter: Letter,
        mut out: Option<Outlet>,
        cut_short: oneshot::Receiver<(Completion, RpcError)>,
    ) {
        let named = letter.task.clone();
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
                if let (Completion::Cancelled, Some(peer), Some(task)) = (completion, self.errand.peer.clone(), self.task.clone().or(named)) {
                    let errand = self.errand.clone();
                    tokio::spawn(async move { peer.ask(&errand, Method::Cancel, by_id(&task)).await });
                }
                Err(error)
            }
            outcome = self.see_through(method, letter, &mut out) => outcome,
        };
        match (outcome, out) {
            (Err(error), Some(out)) => out.send(Err(error)),
            (Ok(Some(replies)), Some(out)) => self.await_authorization(replies, &out).await,
            _ => {}
        }
    }

    /// From here the stream is as good as a subscription.
    async fn await_authorization(&mut self, mut replies: Replies, out: &Outlet) {
        let errand = self.errand.clone();
        let relaying = async {
            let _place = errand.gateway.streams.enter(errand.caller, None)?;
            let is_last = |item: &Item| item.settled().is_some() && !item.awaits_authorization();
            self.relay(&mut replies, out, is_last).await.map(drop)
        };
        errand.while_wanted(out, relaying).await;
    }

    /// It takes `out` once the caller has all that this request gives, and returns a stream that goes on after the entry.
    async fn see_through(
        &mut self,
        method: Method,
        letter: Letter,
        out: &mut Option<Outlet>,
    ) -> Result<Option<Replies>, RpcError> {
        let errand = self.errand.clone();
        let replies = match &errand.peer {
            None => Ok(stream::iter([own::answer(
                &errand.gateway,
                Sender::Known(errand.caller.agent()),
                errand.version,
                &letter.message,
            )
            .await
            .map(|item| raw(&item.wrapped(errand.version)))
            .map_err(|error| error.object)])
            .boxed()),
            Some(peer) => match letter
                .context
                .as_deref()
                .map_or(Ok(true), |id| errand.claim(&[Handle::Context(id)]))
            {
                Ok(true) => peer.exchange(&errand, method, letter.params).await,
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
            (Err(UpstreamError::NotSent(cause)), _) => Err(RpcError::internal(format!(
                "The message was not sent, because {} is unavailable: {cause}",
                errand.upstream()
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
    async fn poll(&self) -> Result<(), RpcError> {
        let (Some(peer), Some(task), mut pause) = (&self.errand.peer, &self.task, FIRST_POLL)
        else {
            return Ok(());
        };
        while self
            .page
            .lock()
            .await
            .open
            .iter()
            .any(|open| !open.is_closed())
        {
            tokio::time::sleep(pause).await;
            pause = MAX_POLL.min(pause * 2);
            // An agent that cannot be reached, or fails for a moment, may come back with its task.
            let reply = match peer.ask(&self.errand, Method::Get, by_id(task)).await {
                Ok(Err(error)) if is_internal_error(&error) => continue,
                Ok(reply) => reply,
                Err(_) => continue,
            };
            let is_open = !self.page.lock().await.open.is_empty();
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

    async fn interrupt(&self, cause: &str) -> RpcError {
        match self
            .page
            .lock()
            .await
            .settle(Completion::Interrupted, None)
            .await
            .transpose()
        {
            Ok(entry) => self.errand.without_result(
                &format!(
                    "The agent {} gave no result: {cause}",
                    self.errand.upstream()
                ),
                entry.flatten(),
            ),
            Err(unrecorded) => unrecorded,
        }
    }
}
