//! What a caller gets for one request: any number of messages, and then the answer.
//!
//! A server's requests reach a client of the handshake era on that stream. For a stateless client they
//! end it as `input_required`, and the call waits here for the next request.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream, stream::BoxStream};
use parking_lot::Mutex;
use tenzro_access::Seat;
use tenzro_primitives::{Digest, Json};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::running::{Fingerprint, Running};
use crate::{
    protocol::{
        backchannel::{Ask, Event},
        visit::Visit,
    },
    wire::{
        error::ErrorReply,
        message::{Answer, Reply, random_id},
        object::Object,
    },
};

const PATIENCE: Duration = Duration::from_secs(600);

pub(crate) type Dialogue = BoxStream<'static, Turn>;

pub(crate) enum Turn {
    Message(String),
    End(Answer),
}

/// What waits for a caller's next request.
#[derive(Default)]
pub(crate) struct Waiting {
    asks: Mutex<HashMap<(Seat, u64), oneshot::Sender<Reply>>>,
    /// By their `requestState`.
    calls: Mutex<HashMap<Digest, Parked>>,
}

struct Parked {
    call: Running,
    asks: Vec<Ask>,
    _timer: AbortOnDropHandle<()>,
}

pub(crate) fn ending_with(visit: &Visit, answer: Answer) -> Dialogue {
    stream::iter([Turn::End(visit.era.dress(answer))]).boxed()
}

impl Waiting {
    pub(crate) fn park(self: &Arc<Self>, call: Running, asks: Vec<Ask>) -> Answer {
        let state = random_id()?;
        let waiting = self.clone();
        let result = Object::default()
            .with("resultType", &"input_required")
            .with("inputRequests", &input_requests(&asks))
            .with("requestState", &state);
        let timer = tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            waiting.calls.lock().remove(&state);
        });
        self.calls.lock().insert(
            state,
            Parked {
                call,
                asks,
                _timer: AbortOnDropHandle::new(timer),
            },
        );
        Ok(result)
    }

    /// The messages for an event, on a stream that can carry requests.
    pub(crate) fn relay(&self, visit: &Visit, event: Event) -> Vec<Turn> {
        match (event, &visit.caller) {
            (Event::Note(note), _) => visit
                .pass(note)
                .map(|note| Turn::Message(note.text(None)))
                .into_iter()
                .collect(),
            (Event::Asks(asks), Some(caller)) => {
                let mut open = self.asks.lock();
                open.retain(|_, answer| !answer.is_closed());
                let put = |mut ask: Ask| {
                    if !visit.takes_stream
                        || !visit.capabilities.contains_key(ask.request.capability())
                    {
                        _ = ask.answer.send(Err(visit.era.method_not_found().object));
                        return None;
                    }
                    if ask.request.params.read::<String>("mode").as_deref() == Some("url")
                        && !ask.request.params.contains_key("elicitationId")
                    {
                        ask.request.params.set("elicitationId", &ask.id.to_string());
                    }
                    open.insert((caller.seat(), ask.id), ask.answer);
                    Some(Turn::Message(ask.request.text(Some(ask.id))))
                };
                asks.into_iter().filter_map(put).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn answer(&self, seat: Seat, id: Option<&Json>, reply: Reply) {
        let id = id.and_then(|id| id.get().parse().ok());
        if let Some(answer) = id.and_then(|id| self.asks.lock().remove(&(seat, id))) {
            _ = answer.send(reply);
        }
    }

    /// A state serves once, and only the agent and the call that it was given for.
    pub(crate) fn resume(
        &self,
        state: &Json,
        fingerprint: Fingerprint,
        mut responses: Object,
    ) -> Result<Running, ErrorReply> {
        let mut calls = self.calls.lock();
        let state = serde_json::from_str(state.get()).ok().filter(|state| {
            calls
                .get(state)
                .is_some_and(|parked| parked.call.fingerprint == fingerprint)
        });
        let parked = state.and_then(|state| calls.remove(&state));
        let parked = parked.ok_or_else(|| ErrorReply::invalid_params("\"requestState\" is not that of this call, was used, or is over ten minutes old; call again without it"))?;
        for ask in parked.asks {
            if let Some(response) = responses.take(&ask.key) {
                _ = ask.answer.send(Ok(response));
            }
        }
        Ok(parked.call)
    }
}

pub(crate) fn input_requests(asks: &[Ask]) -> Object {
    asks.iter().fold(Object::default(), |requests, ask| {
        requests.with(&ask.key, &ask.request)
    })
}
