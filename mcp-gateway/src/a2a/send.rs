//! A message: decide, note the intent, send, and write its one entry when its task comes to rest.
//!
//! In A2A a task does not hang on a connection, so the node follows it even if the caller leaves.

use serde_json::json;
use tenzro_access::{Call, Cause, Definition, Mandate};
use tenzro_audit::{Completion, Ending, Surface};
use tenzro_primitives::{Canonical, Digest, Json};
use tenzro_runtime::A2A_MESSAGE;
use tokio::sync::oneshot;

use super::{
    A2aRequest, Answers,
    outlet::{Outlet, outlet},
    relay::TaskRelay,
    send_params::{OWN_ID_PREFIX, SendParams},
    task_table::{Handle, Settlement, SharedEntries, TaskEntries, Written},
};
use crate::{
    call::{
        Invocation, Recorded, envelope_digest,
        in_flight::Place,
        stamp::{APPROVAL_KEY, Stamp},
    },
    open_tool,
    upstream::agent::protocol::{Fault, Item, Kind, Method, by_id},
    wire::{
        error::ErrorReply,
        message::{Answer, random_id},
        object::Object,
        trace,
    },
};

impl A2aRequest {
    pub(super) async fn send(
        mut self,
        method: Method,
        params: Object,
    ) -> Result<Answers, ErrorReply> {
        let send_params = SendParams::parse(params)?;
        self.wants_receipt = send_params.wants_receipt;
        let is_foreign = |owned: Option<bool>| owned == Some(false);
        if send_params
            .context
            .as_deref()
            .map(|id| self.owns(Handle::Context(id)))
            .transpose()?
            .is_some_and(is_foreign)
        {
            return Err(Fault::TaskNotFound.into());
        }
        for task in send_params.task.iter().chain(&send_params.references) {
            self.owns(Handle::Task(task))?
                .filter(|is_own| *is_own)
                .ok_or(Fault::TaskNotFound)?;
        }
        if self.shared.pipeline.is_pooled() {
            let repeat = tenzro_access::Repeat {
                upstream: self.upstream(),
                tool: A2A_MESSAGE,
                arguments_digest: send_params.arguments_digest,
                presented: send_params.approval.as_deref(),
            };
            self.shared
                .pipeline
                .check_holder(&self.caller, repeat)
                .await?;
        }
        let place = self
            .shared
            .pipeline
            .in_flight
            .enter(&self.caller, None)?
            .holding(send_params.params.bytes())?;
        let envelope = envelope_digest(&send_params.envelope(&self.behalf.headers))?;
        let (out, answers) = outlet(self.behalf.allowance.clone());
        let sending = Sending {
            cause: trace::cause(
                &send_params.params.object("metadata").unwrap_or_default(),
                &self.behalf.headers,
            ),
            a2a_request: self,
            method,
            send_params,
            envelope,
            out: Some(out),
            cut_short: None,
        };
        tokio::spawn(sending.carry_out(place));
        Ok(answers)
    }

    /// A task that never was, since A2A has no other way to say "rejected" or "needs an approval".
    fn stopped(
        &self,
        send_params: &SendParams,
        advice: &str,
        reference: Option<Digest>,
        stamp: &Stamp,
    ) -> Answer {
        let version = self.behalf.version;
        let id = format!("{OWN_ID_PREFIX}{}", random_id()?);
        let state = reference.map_or(version.pick("TASK_STATE_REJECTED", "rejected"), |_| {
            version.pick("TASK_STATE_AUTH_REQUIRED", "auth-required")
        });
        let message = version.message(
            advice,
            reference.map(|reference| Json::of(&json!({APPROVAL_KEY: reference}))),
        )?;
        let task = by_id(&id)
            .with("contextId", send_params.context.as_ref().unwrap_or(&id))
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
}

struct Sending {
    a2a_request: A2aRequest,
    method: Method,
    send_params: SendParams,
    envelope: Option<Digest>,
    cause: Cause,
    /// The delivery takes it, and has the word from then on.
    out: Option<Outlet>,
    /// Tells the delivery that the message's entry has no result.
    cut_short: Option<oneshot::Sender<(Completion, ErrorReply)>>,
}

enum Outcome {
    Settled(Settlement),
    /// The delivery has ended without a word.
    Abandoned,
    CutShort(Completion, String),
}

impl Sending {
    async fn carry_out(mut self, place: Place) {
        let a2a_request = self.a2a_request.clone();
        let answer = match a2a_request
            .shared
            .pipeline
            .carry_out(&a2a_request.caller, &place, &mut self)
            .await
        {
            Ok(Recorded::Ran(outcome, entry)) => return self.pass_on(outcome, entry),
            Ok(Recorded::Stopped {
                entry,
                advice,
                reference,
                ..
            }) => a2a_request.stopped(
                &self.send_params,
                &advice,
                reference,
                &Stamp::new(entry, a2a_request.wants_receipt, reference),
            ),
            Err(error) => Err(error),
        };
        if let Some(out) = self.out {
            out.send(answer);
        }
    }

    fn pass_on(self, outcome: Outcome, entry: Written) {
        match outcome {
            Outcome::Settled(settlement) => _ = settlement.recorded.send(entry),
            Outcome::Abandoned => {}
            Outcome::CutShort(completion, cause) => {
                let error = entry.map_or_else(
                    |error| error,
                    |entry| self.a2a_request.without_result(&cause, entry),
                );
                match (self.cut_short, self.out) {
                    (Some(delivery), _) => _ = delivery.send((completion, error)),
                    (_, Some(out)) => out.send(Err(error)),
                    _ => {}
                }
            }
        }
    }
}

impl Invocation for Sending {
    type Outcome = Outcome;

    async fn definition(&self, mandate: &Mandate) -> Option<Definition> {
        let peer = self
            .a2a_request
            .peer
            .as_ref()
            .filter(|peer| mandate.limits_skills(&peer.name))?;
        Some(peer.definition().await)
    }

    fn describe(&mut self, _: &Mandate, definition: Definition) -> Call<'_> {
        Call {
            upstream: Some(self.a2a_request.upstream()),
            tool: self
                .a2a_request
                .peer
                .as_ref()
                .map_or(open_tool::NAME, |_| A2A_MESSAGE),
            surface: Surface::A2a,
            arguments: Some(&self.send_params.arguments),
            arguments_digest: self.send_params.arguments_digest,
            digested: Some(&self.send_params.arguments),
            envelope: self.envelope,
            approval: self.send_params.approval.as_deref(),
            definition,
            cause: &self.cause,
        }
    }

    async fn run(&mut self, _: Option<Json>) -> Outcome {
        let (settle, settlement) = oneshot::channel();
        let (cut_short, cause) = oneshot::channel();
        self.cut_short = Some(cut_short);
        let mut entries = TaskEntries::default();
        entries.open.push(settle);
        let relay = TaskRelay {
            a2a_request: self.a2a_request.clone(),
            task_entries: SharedEntries::new(entries.into()),
            task: None,
            may_begin_stale: self.method.streams() && self.send_params.task.is_some(),
        };
        tokio::spawn(relay.deliver(
            self.method,
            self.send_params.take_outbound(),
            self.out.take(),
            cause,
        ));
        settlement
            .await
            .map_or(Outcome::Abandoned, Outcome::Settled)
    }

    fn cut_short(&self, completion: Completion, cause: &str) -> Outcome {
        Outcome::CutShort(completion, cause.into())
    }

    fn ending(&self, outcome: &Outcome) -> Ending {
        match outcome {
            Outcome::Settled(settlement) => Ending::new(
                settlement.completion,
                settlement.result.as_ref().map(Canonical::digest),
            ),
            Outcome::Abandoned => Ending::new(Completion::Interrupted, None),
            Outcome::CutShort(completion, _) => Ending::new(*completion, None),
        }
    }

    fn result(outcome: &Outcome) -> Option<Canonical> {
        match outcome {
            Outcome::Settled(settlement) => settlement.result.clone(),
            _ => None,
        }
    }
}
