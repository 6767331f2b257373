//! The one way that a call takes, on every surface: decide, note the intent, run, record, and only then reply.
//!
//! A surface describes its call as an [`Invocation`], and hands it to [`Pipeline::carry_out`].

pub(crate) mod in_flight;
mod observer;
pub(crate) mod stamp;

use std::{sync::Arc, time::Duration};

use axum::http::StatusCode;
use in_flight::{InFlight, Place};
use tenzro_access::{
    Access, AccessError, Call, Caller, Decision, Definition, Link, Mandate, ModelReply, Repeat,
};
use tenzro_audit::{Completion, Ending, MAX_CALL_TIME, SignedEntry};
use tenzro_primitives::{Canonical, Digest, Json, arguments_digest};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::wire::{error::ErrorReply, object::Object};

use observer::{Observed, Observer};

const WAITING_NOTE_EVERY: Duration = Duration::from_secs(2);

pub(crate) trait Invocation: Send {
    /// What the surface makes its reply of.
    type Outcome: Send + Sync;

    /// Asks the upstream for its definition of the tool, if the decision needs that.
    fn definition(&self, _: &Mandate) -> impl Future<Output = Option<Definition>> + Send {
        async { None }
    }

    /// The call, for the decision and the entry.
    fn describe(&mut self, mandate: &Mandate, definition: Definition) -> Call<'_>;

    /// Whether its caller has asked to hear of progress, and so can wait for an approver.
    fn can_wait(&self) -> bool {
        false
    }

    /// Tells that caller that it waits. `count` is how often it has been told.
    fn note_waiting(&self, _count: u32, _message: &str) {}

    /// It runs at most once, when the intent is on disk. `approved` are the arguments as an approver saw them.
    fn run(&mut self, approved: Option<Json>) -> impl Future<Output = Self::Outcome> + Send;

    /// The outcome of a run that the pipeline has ended. `cause` is a sentence for the caller.
    fn cut_short(&self, completion: Completion, cause: &str) -> Self::Outcome;

    /// What the entry says of an outcome.
    fn ending(&self, outcome: &Self::Outcome) -> Ending;

    /// Whether it asks a model for embeddings, which only its span says.
    fn is_embedding(&self) -> bool {
        false
    }

    /// What the entry of a model call says beside that.
    fn model_reply(&self) -> Option<ModelReply> {
        None
    }

    /// What the digest of its result is of. It is asked only where the Terms have payloads kept.
    fn result(outcome: &Self::Outcome) -> Option<Canonical>;
}

pub(crate) enum Recorded<Outcome> {
    /// It was refused or held, and did not run.
    Stopped {
        entry: Option<SignedEntry>,
        outcome: tenzro_audit::Outcome,
        /// For the model that made the call.
        advice: String,
        /// What to present once a person has approved.
        reference: Option<Digest>,
    },
    /// Without its entry, the outcome must not reach the caller.
    Ran(Outcome, Result<Option<SignedEntry>, ErrorReply>),
}

pub(crate) struct Pipeline {
    access: Arc<Access>,
    approval_wait: Duration,
    observer: Observer,
    pub(crate) in_flight: InFlight,
    pub(crate) stopping: CancellationToken,
}

impl Pipeline {
    pub(crate) fn new(
        access: Arc<Access>,
        approval_wait: Duration,
        spans: Option<tenzro_telemetry::Spans>,
    ) -> Arc<Self> {
        Arc::new(Self {
            observer: Observer::new(access.clone(), spans),
            access,
            approval_wait,
            in_flight: InFlight::for_calls(),
            stopping: CancellationToken::new(),
        })
    }

    /// It must run to its end, so give it a task of its own. To end the call early, cancel its place.
    pub(crate) async fn carry_out<I: Invocation>(
        &self,
        caller: &Caller,
        place: &Place,
        invocation: &mut I,
    ) -> Result<Recorded<I::Outcome>, ErrorReply> {
        let mut observed = Observed::now(invocation.is_embedding());
        let mut decision = self.decide(caller, invocation, None, &mut observed).await;
        if let Ok(Decision::Stopped {
            reference: Some(reference),
            is_pending: true,
            ..
        }) = decision
            && invocation.can_wait()
            && Box::pin(self.is_ruled_in_time(caller, place, invocation, reference)).await
        {
            // By that reference alone. If an equal call has used the grant meanwhile, this one asks for no other.
            decision = Box::pin(self.decide(
                caller,
                invocation,
                Some(&reference.to_string()),
                &mut observed,
            ))
            .await;
        }
        let (open, approved) = match decision.map_err(unrecorded("did not run"))? {
            Decision::Allowed { open, approved } => (open, approved),
            Decision::Stopped {
                entry,
                outcome,
                advice,
                reference,
                ..
            } => {
                if let Some(entry) = &entry {
                    self.observer.note(caller, observed, entry);
                }
                return Ok(Recorded::Stopped {
                    entry: entry.map(|entry| *entry),
                    outcome,
                    advice,
                    reference,
                });
            }
        };
        // Passed by value, the future would be copied and take its room twice.
        let ran = self
            .bounded(caller, place, Box::pin(invocation.run(approved)))
            .await;
        let outcome =
            ran.unwrap_or_else(|(completion, cause)| invocation.cut_short(completion, &cause));
        let entry = self
            .access
            .decider
            .finish(
                *open,
                invocation.ending(&outcome),
                invocation.model_reply(),
                || I::result(&outcome),
            )
            .await;
        if let Ok(Some(entry)) = &entry {
            self.observer.note(caller, observed, entry);
        }
        Ok(Recorded::Ran(
            outcome,
            entry.map_err(unrecorded("may have run, and its result is withheld")),
        ))
    }

    /// Whether [`Self::check_holder`] has anything to check.
    pub(crate) fn is_pooled(&self) -> bool {
        self.access.setup.pool.is_some()
    }

    /// Turns a call away, before anything of it has happened, if another member of the pool holds its approval.
    /// The listener then passes it to that member.
    pub(crate) async fn check_holder(
        &self,
        caller: &Caller,
        repeat: Repeat<'_>,
    ) -> Result<(), ErrorReply> {
        let holder = async {
            self.access
                .approvals
                .holder_of(&self.access.mandates.of(caller)?, repeat)
                .await
        };
        match holder.await.map_err(unrecorded("did not run"))? {
            Some(member) => Err(ErrorReply::with_data(
                StatusCode::MISDIRECTED_REQUEST,
                -32000,
                "another member of the pool holds this call",
                Some(serde_json::json!({"member": member})),
            )),
            None => Ok(()),
        }
    }

    async fn decide(
        &self,
        caller: &Caller,
        invocation: &mut impl Invocation,
        reference: Option<&str>,
        observed: &mut Observed,
    ) -> Result<Decision, AccessError> {
        let mut mandate = self.access.mandates.of(caller)?;
        let definition = invocation.definition(&mandate).await;
        let asks = &self.access.decider.asks;
        let mut link = Link::default();
        if asks.are_possible() {
            link = Box::pin(asks.link(
                &mandate,
                &invocation.describe(&mandate, Definition::Unknown),
            ))
            .await?;
        }
        if definition.is_some() || asks.are_possible() {
            // Asking took time.
            mandate = self.access.mandates.of(caller)?;
        }
        let call = invocation.describe(&mandate, definition.unwrap_or(Definition::Unknown));
        let call = Call {
            approval: reference.or(call.approval),
            ..call
        };
        observed.parent.clone_from(&call.cause.parent);
        self.access.decider.decide(&mandate, &call, &link).await
    }

    /// False too if the caller has left or lost its standing meanwhile. Its grant then stays for a repeat.
    async fn is_ruled_in_time(
        &self,
        caller: &Caller,
        place: &Place,
        invocation: &mut impl Invocation,
        reference: Digest,
    ) -> bool {
        let waiting = async move {
            let wait = humantime::format_duration(self.approval_wait);
            let message = format!(
                "The call waits up to {wait} for a person's approval. Its reference is {reference}."
            );
            for count in 1.. {
                invocation.note_waiting(count, &message);
                if timeout(WAITING_NOTE_EVERY, self.access.approvals.ruled(reference))
                    .await
                    .is_ok()
                {
                    break;
                }
            }
        };
        let outcome = self
            .bounded(caller, place, timeout(self.approval_wait, waiting))
            .await;
        matches!(outcome, Ok(Ok(()))) && self.access.authenticator.standing(caller).is_ok()
    }

    /// The error says how the call was cut short.
    async fn bounded<T>(
        &self,
        caller: &Caller,
        place: &Place,
        call: impl Future<Output = T>,
    ) -> Result<T, (Completion, String)> {
        tokio::select! {
            biased;
            () = place.cancelled.cancelled() => Err((Completion::Cancelled, "The call was cancelled".into())),
            cause = self.access.mandates.halted(caller) => Err((Completion::Cancelled, format!("The call was cancelled, since {cause}"))),
            cause = self.access.sign_ins.lapsed(caller) => Err((Completion::Cancelled, format!("The call was cancelled, since {cause}"))),
            outcome = call => Ok(outcome),
            () = self.stopping.cancelled() => Err((Completion::Interrupted, "The node is stopping".into())),
            () = tokio::time::sleep(MAX_CALL_TIME) => Err((Completion::Interrupted, "No result came within an hour".into())),
        }
    }
}

pub(crate) fn unrecorded(fate: &'static str) -> impl Fn(AccessError) -> ErrorReply {
    move |error| {
        if matches!(error, AccessError::DiskShareUsed) {
            return ErrorReply::new(
                StatusCode::SERVICE_UNAVAILABLE,
                -32005,
                format!("{error}; the call {fate}"),
            );
        }
        tracing::warn!(%error, "a call cannot be recorded");
        metrics::counter!("tenzro_calls_failed_to_record_total").increment(1);
        ErrorReply::new(
            StatusCode::SERVICE_UNAVAILABLE,
            -32000,
            format!("the node cannot record, so the call {fate}; tell its operator"),
        )
    }
}

/// Of what goes to a server beside a call's arguments. `None` if nothing does.
pub(crate) fn envelope_digest(envelope: &Object) -> Result<Option<Digest>, ErrorReply> {
    let digest = (!envelope.is_empty()).then(|| arguments_digest(Some(&envelope.to_json())));
    digest.transpose().map_err(|error| {
        ErrorReply::invalid_params(format!("the request cannot be recorded: {error}"))
    })
}
