//! A call of a model, as the pipeline carries it out. Its reply, or the last event of that, leaves once its entry is on disk.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::Body,
    http::{self, HeaderValue, StatusCode},
    response::Response,
};
use bytes::Bytes;
use tenzro_access::{Call, Caller, Definition, Expected, Mandate, ModelReply, Seat};
use tenzro_audit::{Completion, Ending, Outcome, SignedEntry, Surface};
use tenzro_primitives::{Canonical, Digest, Json};
use tokio::sync::{mpsc, oneshot};

use super::{
    api::{Api, Dialect, Failure},
    provider::{self, Provider},
    reading::{self, Reading},
    request::ModelRequest,
    stream::RawEvents,
    transcript::{self, Transcript},
};
use crate::{
    call::{Invocation, Recorded, in_flight::Place},
    shared::Shared,
    wire::{
        allowance::{Allowance, Held},
        error::UpstreamError,
        web,
    },
};

/// A slow caller holds the provider back, and fills no memory.
const MAX_UNSENT_EVENTS: usize = 4;
const FAILURE_PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);

pub(super) struct ModelCall {
    shared: Shared,
    seat: Seat,
    allowance: Allowance,
    name: String,
    provider: Arc<Provider>,
    request: ModelRequest,
    request_bytes: usize,
    dialect: Dialect,
    outlet: Outlet,
    reading: Reading,
    transcript: Transcript,
    /// Of a reply that came in one piece.
    reply_bytes: usize,
    /// Whether the provider may have done work that it is paid for.
    may_cost: bool,
    expected: Vec<Expected>,
}

enum Outlet {
    Unanswered(oneshot::Sender<Response>),
    Streaming(mpsc::Sender<Bytes>),
}

pub(super) struct Ended {
    completion: Completion,
    digest: Option<Digest>,
    result: Option<Canonical>,
    rest: Rest,
}

/// What the caller has yet to get.
enum Rest {
    Reply(http::Response<Vec<u8>>, Held),
    LastEvent(Bytes),
    Failure(Failure),
}

impl ModelCall {
    pub(super) fn new(
        shared: &Shared,
        caller: &Caller,
        name: String,
        provider: Arc<Provider>,
        request: ModelRequest,
        responder: oneshot::Sender<Response>,
    ) -> Self {
        Self {
            shared: shared.clone(),
            seat: caller.seat(),
            allowance: Allowance::of(&shared.access, caller.seat()),
            name,
            provider,
            request_bytes: request.body.get().len(),
            dialect: request
                .outbound
                .as_ref()
                .map_or(Dialect::OpenAi, |outbound| outbound.dialect),
            request,
            outlet: Outlet::Unanswered(responder),
            reading: Reading::default(),
            transcript: Transcript::default(),
            reply_bytes: 0,
            may_cost: false,
            expected: Vec::new(),
        }
    }

    pub(super) async fn carry_out(mut self, caller: Caller, place: Place) {
        let pipeline = self.shared.pipeline.clone();
        let (rest, entry) = match pipeline.carry_out(&caller, &place, &mut self).await {
            Ok(Recorded::Ran(ended, Ok(entry))) => (ended.rest, entry),
            Ok(Recorded::Stopped {
                entry,
                outcome,
                advice,
                ..
            }) => (
                Rest::Failure(Failure::new(status_of(&outcome), advice)),
                entry,
            ),
            Ok(Recorded::Ran(_, Err(error))) | Err(error) => (Rest::Failure(error.into()), None),
        };
        drop((place, self.expected));
        match (self.outlet, rest) {
            (Outlet::Unanswered(responder), Rest::Reply(reply, held)) => {
                _ = responder.send(stamped(
                    reply.map(|body| Bytes::from_owner(Unread(body, held)).into()),
                    entry,
                ))
            }
            (Outlet::Unanswered(responder), Rest::Failure(failure)) => {
                _ = responder.send(stamped(self.dialect.respond(&failure), entry))
            }
            (Outlet::Streaming(events), Rest::LastEvent(event)) => _ = events.send(event).await,
            (Outlet::Streaming(events), Rest::Failure(failure)) => {
                _ = events.send(self.dialect.event(&failure).into()).await
            }
            (Outlet::Unanswered(_), Rest::LastEvent(_))
            | (Outlet::Streaming(_), Rest::Reply(..)) => {}
        }
    }

    /// `None` if the caller has hung up.
    async fn converse(&mut self) -> Option<Result<Ended, UpstreamError>> {
        self.request.body = Json::NULL;
        self.may_cost = self.request.api != Api::Count;
        let sending = self.provider.send(self.request.outbound.take()?);
        let (reply, key) = match self.outlet.unless_closed(sending).await? {
            Ok(sent) => sent,
            Err(error) => return Some(Err(error)),
        };
        self.may_cost &= reply.status().is_success();
        if reply.status().is_success() && web::is_stream(&reply) {
            return self.relay(reply).await;
        }
        let whole = self
            .outlet
            .unless_closed(provider::read_whole(reply, &key, &self.allowance))
            .await?;
        Some(whole.and_then(|reply| self.read_whole(reply)))
    }

    fn read_whole(&mut self, reply: http::Response<Vec<u8>>) -> Result<Ended, UpstreamError> {
        let mut held = self.allowance.begin();
        held.resize(reply.body().len())?;
        let (result, object) = transcript::read(&String::from_utf8_lossy(reply.body()));
        self.reading.read_whole(self.request.api, &object);
        self.reply_bytes = reply.body().len();
        let is_ok = reply.status().is_success() && !self.reading.has_failed;
        Ok(Ended {
            completion: if is_ok {
                Completion::Ok
            } else {
                Completion::Error
            },
            digest: result.as_ref().map(Canonical::digest),
            result,
            rest: Rest::Reply(reply, held),
        })
    }

    async fn relay(&mut self, reply: web::Response) -> Option<Result<Ended, UpstreamError>> {
        let (head, body) = reply.into_parts();
        let mut events = RawEvents::new(body, &self.allowance);
        let out = self.outlet.begin_stream(head)?;
        loop {
            let event = match self.outlet.unless_closed(events.next()).await? {
                Ok(Some(event)) => event,
                Ok(None) => {
                    return Some(Err(UpstreamError::Lost(
                        "its stream ends before its closing event".into(),
                    )));
                }
                Err(error) => return Some(Err(error)),
            };
            let room = out.reserve().await.ok()?;
            let is_shown = event.data.is_none_or(|data| self.read_event(&data));
            if self.reading.is_closed {
                let failure = self
                    .failure_after_error(&mut events)
                    .await
                    .unwrap_or_default();
                let completion = if self.reading.has_failed {
                    Completion::Error
                } else {
                    Completion::Ok
                };
                return Some(Ok(self.ended(
                    completion,
                    Rest::LastEvent([event.bytes, failure, events.finish()].concat().into()),
                )));
            }
            if is_shown {
                room.send(event.bytes);
            }
        }
    }

    /// In a stream of Responses, `response.failed` follows an `error`. Some clients act only on that.
    async fn failure_after_error(&mut self, events: &mut RawEvents) -> Option<Bytes> {
        let reading = &self.reading;
        if self.request.api != Api::Responses
            || !reading.has_failed
            || reading.finish_reason.is_some()
        {
            return None;
        }
        let event = tokio::time::timeout(FAILURE_PATIENCE, events.next())
            .await
            .ok()?
            .ok()??;
        self.read_event(&event.data?);
        Some(event.bytes)
    }

    /// Says whether the caller gets it.
    fn read_event(&mut self, data: &str) -> bool {
        let (canonical, event) = transcript::read(data);
        self.reading.read_event(self.request.api, data, &event);
        let asks = &self.shared.access.decider.asks;
        self.expected.extend(
            self.reading
                .new_tools
                .drain(..)
                .map(|tool| asks.expect(self.seat, &tool)),
        );
        let is_shown = !(self.request.hides_usage && reading::is_only_usage(&event));
        canonical
            .iter()
            .filter(|_| is_shown)
            .for_each(|data| self.transcript.push(data));
        is_shown
    }

    fn ended(&self, completion: Completion, rest: Rest) -> Ended {
        Ended {
            completion,
            digest: self.transcript.digest(),
            result: self.transcript.kept(),
            rest,
        }
    }
}

impl Invocation for ModelCall {
    type Outcome = Ended;

    fn describe(&mut self, mandate: &Mandate, definition: Definition) -> Call<'_> {
        if mandate.keeps_payloads_of(&self.name, &self.request.tool) {
            self.transcript.keep();
        }
        let ModelRequest {
            tool,
            body,
            digest,
            envelope,
            cause,
            ..
        } = &self.request;
        Call {
            upstream: Some(&self.name),
            tool,
            surface: Surface::Llm,
            arguments: Some(body),
            digested: Some(body),
            arguments_digest: *digest,
            envelope: *envelope,
            approval: None,
            definition,
            cause,
        }
    }

    async fn run(&mut self, _: Option<Json>) -> Ended {
        match self.converse().await {
            Some(Ok(ended)) => ended,
            Some(Err(error @ UpstreamError::NotSent(_))) => {
                self.may_cost = false;
                self.ended(Completion::Error, Rest::Failure(error.into()))
            }
            Some(Err(error)) => self.ended(Completion::Interrupted, Rest::Failure(error.into())),
            None => self.cut_short(Completion::Cancelled, "The caller hung up"),
        }
    }

    fn cut_short(&self, completion: Completion, cause: &str) -> Ended {
        let status = if completion == Completion::Cancelled {
            StatusCode::FORBIDDEN
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        };
        self.ended(completion, Rest::Failure(Failure::new(status, cause)))
    }

    fn ending(&self, ended: &Ended) -> Ending {
        Ending::new(ended.completion, ended.digest)
    }

    fn is_embedding(&self) -> bool {
        self.request.api == Api::Embeddings
    }

    fn model_reply(&self) -> Option<ModelReply> {
        let reading = &self.reading;
        Some(ModelReply {
            input_tokens: reading.all_input_tokens(),
            output_tokens: reading.output_tokens,
            finish_reason: reading.finish_reason.clone(),
            asks: reading.asks(),
            charged_tokens: if self.may_cost {
                reading.charge(self.request_bytes, self.reply_bytes)
            } else {
                0
            },
        })
    }

    fn result(ended: &Ended) -> Option<Canonical> {
        ended.result.clone()
    }
}

impl Outlet {
    async fn unless_closed<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let closed = async {
            match self {
                Self::Unanswered(responder) => responder.closed().await,
                Self::Streaming(events) => events.closed().await,
            }
        };
        tokio::select! { biased; () = closed => None, done = work => Some(done) }
    }

    fn begin_stream(&mut self, mut head: http::response::Parts) -> Option<mpsc::Sender<Bytes>> {
        let (out, mut events) = mpsc::channel(MAX_UNSENT_EVENTS);
        let Self::Unanswered(responder) = std::mem::replace(self, Self::Streaming(out.clone()))
        else {
            return None;
        };
        // Without it, nginx holds the events back.
        head.headers
            .insert("x-accel-buffering", HeaderValue::from_static("no"));
        let body = futures::stream::poll_fn(move |context| {
            events
                .poll_recv(context)
                .map(|event| event.map(Ok::<_, Infallible>))
        });
        responder
            .send(Response::from_parts(head, Body::from_stream(body)))
            .ok()
            .map(|()| out)
    }
}

/// A reply counts against its agent until it has been read.
struct Unread(
    Vec<u8>,
    #[expect(dead_code, reason = "it is held, not read")] Held,
);

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn status_of(outcome: &Outcome) -> StatusCode {
    match outcome {
        Outcome::Refused { rule, .. }
            if ["tokens_per_day", "calls_per_hour"].contains(&rule.as_str()) =>
        {
            StatusCode::TOO_MANY_REQUESTS
        }
        _ => StatusCode::FORBIDDEN,
    }
}

fn stamped(mut response: Response, entry: Option<SignedEntry>) -> Response {
    let reference =
        entry.and_then(|entry| HeaderValue::try_from(Json::of(&entry.reference()).get()).ok());
    response.headers_mut().remove("tenzro-entry");
    response.headers_mut().extend(
        reference.map(|reference| (http::HeaderName::from_static("tenzro-entry"), reference)),
    );
    response
}
