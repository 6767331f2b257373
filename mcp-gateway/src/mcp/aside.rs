//! What an agent sends to a server beside its calls: completions, subscriptions and roots.
//!
//! Each is decided and recorded as a call is, under a tool's name of its own.

use std::{pin::Pin, sync::Arc, time::Duration};

use axum::http::StatusCode;
use tenzro_access::{Call, Caller, Cause, Definition, Mandate};
use tenzro_audit::{Completion, Ending, MAX_NAME_BYTES, Surface};
use tenzro_primitives::{Canonical, Digest, Json, arguments_digest, result_digest};

use crate::{
    call::{Invocation, Pipeline, Recorded, stamp::Stamp},
    wire::{
        error::{ErrorReply, REFUSED, UpstreamError},
        message::canonical_answer,
        object::Object,
    },
};

const TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Aside {
    pub(crate) caller: Caller,
    pub(crate) surface: Surface,
    pub(crate) upstream: String,
    pub(crate) tool: String,
    /// All that the server gets. The entry has its digest.
    pub(crate) sent: Json,
    /// What the policy sees as the arguments.
    pub(crate) arguments: Json,
}

/// What came of an aside: the server's result or its error, and whatever else the sender keeps.
pub(crate) type Sent<T> = Result<(Result<Object, Json>, T), UpstreamError>;

struct Sending<F> {
    aside: Aside,
    digest: Digest,
    send: Pin<Box<F>>,
}

/// `send` runs only once the intent is on disk. The entry is written also if the caller hangs up.
pub(crate) async fn send_aside<T: Send + Sync + 'static>(
    pipeline: &Arc<Pipeline>,
    aside: Aside,
    send: impl Future<Output = Sent<T>> + Send + 'static,
) -> Result<(Object, T), ErrorReply> {
    if aside.tool.len() > MAX_NAME_BYTES {
        return Err(ErrorReply::invalid_params(
            "the name is too long to be recorded",
        ));
    }
    let digest = arguments_digest(Some(&aside.sent)).map_err(|error| {
        ErrorReply::invalid_params(format!("the request cannot be recorded: {error}"))
    })?;
    let place = pipeline
        .in_flight
        .enter(&aside.caller, None)?
        .holding(aside.sent.get().len())?;
    let pipeline = pipeline.clone();
    let caller = aside.caller.clone();
    let mut sending = Sending {
        aside,
        digest,
        send: Box::pin(send),
    };
    let task = tokio::spawn(async move { pipeline.carry_out(&caller, &place, &mut sending).await });
    match task
        .await
        .map_err(|_| ErrorReply::internal("the node is stopping"))??
    {
        Recorded::Stopped { entry, advice, .. } => Err(ErrorReply::with_data(
            StatusCode::OK,
            REFUSED,
            advice,
            Some(Stamp::new(entry, false, None)),
        )),
        Recorded::Ran((_, outcome), entry) => {
            let stamp = Stamp::new(entry?, false, None);
            outcome.map(|(result, kept)| (stamp.put_in(result, "_meta"), kept))
        }
    }
}

impl<T: Send + Sync, F: Future<Output = Sent<T>> + Send> Invocation for Sending<F> {
    type Outcome = (Ending, Result<(Object, T), ErrorReply>);

    fn describe(&mut self, _: &Mandate, definition: Definition) -> Call<'_> {
        Call {
            cause: Cause::NONE,
            upstream: Some(&self.aside.upstream),
            tool: &self.aside.tool,
            surface: self.aside.surface,
            arguments: Some(&self.aside.arguments),
            arguments_digest: self.digest,
            digested: Some(&self.aside.sent),
            envelope: None,
            approval: None,
            definition,
        }
    }

    async fn run(&mut self, _: Option<Json>) -> Self::Outcome {
        match tokio::time::timeout(TIMEOUT, &mut self.send).await {
            Ok(Ok((Ok(result), kept))) => (
                Ending::new(Completion::Ok, result_digest(&Json::of(&result)).ok()),
                Ok((result, kept)),
            ),
            Ok(Ok((Err(object), _))) => (
                Ending::new(Completion::Error, result_digest(&object).ok()),
                Err(ErrorReply {
                    status: StatusCode::OK,
                    object,
                }),
            ),
            Ok(Err(error)) => self.cut_short(Completion::Interrupted, &error.to_string()),
            Err(_) => self.cut_short(Completion::Interrupted, "it did not answer in time"),
        }
    }

    fn cut_short(&self, completion: Completion, cause: &str) -> Self::Outcome {
        (
            Ending::new(completion, None),
            Err(ErrorReply::internal(format!(
                "{}: {cause}",
                self.aside.upstream
            ))),
        )
    }

    fn ending(&self, (ending, _): &Self::Outcome) -> Ending {
        *ending
    }

    fn result((_, answer): &Self::Outcome) -> Option<Canonical> {
        canonical_answer(answer.as_ref().map(|(result, _)| result))
    }
}
