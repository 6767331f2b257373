//! Calls that go on without their request. The tasks are the gateway's own, whatever the server makes of
//! the call, so an agent can name no other's, and a result is recorded before a task shows it.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::http::StatusCode;
use futures::{StreamExt, stream};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::json;
use tenzro_access::Seat;
use tenzro_audit::{Completion, MAX_CALL_TIME};
use tenzro_primitives::{Digest, Json, Timestamp};
use tokio::sync::{broadcast, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{
    dialogue::{Dialogue, Turn, Waiting, input_requests},
    running::{Running, Step},
};
use crate::{
    call::in_flight::InFlight,
    protocol::{
        backchannel::{Ask, Event},
        revision::{Era, MISSING_CAPABILITY, RELATED_TASK_KEY, TASKS_EXTENSION},
        visit::Visit,
    },
    wire::{
        error::ErrorReply,
        message::{Answer, Note, Reply, random_id},
        object::Object,
    },
};

/// From a task's start, so that the longest call's result stays for an hour.
const TTL: Duration = MAX_CALL_TIME.saturating_mul(2);
const POLL_INTERVAL_MS: u64 = 500;
const MAX_ENDED_PER_SEAT: usize = 256;
const MAX_KEPT_BYTES: usize = 256 << 20;
/// One agent's results cannot push out all the others'.
const MAX_KEPT_BYTES_PER_SEAT: usize = 64 << 20;
/// What a task is taken to weigh beside its result.
const TASK_BYTES: usize = 16 << 10;
const MAX_QUEUED_NOTES: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Tasks(Arc<Mutex<IndexMap<Digest, Arc<Task>>>>);

struct Task {
    id: Digest,
    seat: Seat,
    created: Timestamp,
    progress_token: Option<Json>,
    cancel: CancellationToken,
    state: watch::Sender<State>,
    notes: broadcast::Sender<Note>,
}

#[derive(Default)]
struct State {
    updated: Option<Timestamp>,
    message: Option<String>,
    /// Those without an answer.
    asks: Vec<Ask>,
    end: Option<(Option<Completion>, Answer)>,
}

impl Tasks {
    /// The result that hands the caller its task.
    pub(crate) fn adopt(&self, visit: &Visit, call: Running, message: Option<String>) -> Answer {
        let task = Arc::new(Task {
            id: random_id()?,
            seat: visit.caller()?.seat(),
            created: now(),
            progress_token: visit.progress_token.clone(),
            cancel: call.cancel.clone(),
            state: watch::Sender::new(State {
                message,
                ..State::default()
            }),
            notes: broadcast::Sender::new(MAX_QUEUED_NOTES),
        });
        let view = task.view(visit.era);
        self.0.lock().insert(task.id, task.clone());
        let tasks = self.clone();
        tokio::spawn(async move {
            task.drive(call).await;
            tasks.prune(task.seat);
        });
        Ok(match visit.era {
            Era::Handshake => Object::default().with("task", &view),
            Era::Stateless => view.with("resultType", &"task"),
        })
    }

    pub(crate) async fn manage(&self, visit: &Visit, method: &str, params: &Object) -> Answer {
        let caller = visit.caller()?;
        if visit.era == Era::Stateless && !visit.declares_tasks() {
            let data = json!({"requiredCapabilities": {"extensions": {TASKS_EXTENSION: {}}}});
            return Err(ErrorReply::with_data(
                StatusCode::BAD_REQUEST,
                MISSING_CAPABILITY,
                "Missing required client capability",
                Some(data),
            ));
        }
        if method == "tasks/list" {
            let tasks: Vec<_> = self
                .0
                .lock()
                .values()
                .filter(|task| task.is_open_to(caller.seat()))
                .map(|task| task.view(visit.era))
                .collect();
            return Ok(Object::default().with("tasks", &tasks));
        }
        let task = self.find(visit, params)?;
        match (method, visit.era) {
            ("tasks/update", _) => {
                let mut responses: Object = params.object("inputResponses").unwrap_or_default();
                task.answer(|ask| responses.take(&ask.key).map(Ok));
            }
            ("tasks/cancel", Era::Handshake) if task.state.borrow().end.is_some() => {
                return Err(ErrorReply::invalid_params("the task has ended"));
            }
            ("tasks/cancel", _) => {
                task.cancel.cancel();
                _ = task
                    .state
                    .subscribe()
                    .wait_for(|state| state.end.is_some())
                    .await;
            }
            _ => return Ok(task.view(visit.era)),
        }
        Ok(if visit.era == Era::Handshake {
            task.view(visit.era)
        } else {
            Object::default()
        })
    }

    /// Hanging up on this leaves the task running.
    pub(crate) fn result(
        &self,
        waiting: &Arc<Waiting>,
        streams: &InFlight,
        visit: Visit,
        params: &Object,
    ) -> Result<Dialogue, ErrorReply> {
        let task = self.find(&visit, params)?;
        let place = streams.enter(&visit.caller()?, None)?;
        let mut changes = task.state.subscribe();
        let notes = task.notes.subscribe();
        changes.mark_changed();
        let visit = Visit {
            progress_token: task.progress_token.clone(),
            ..visit
        };
        let put = HashSet::new();
        let turns = stream::unfold(
            Some((waiting.clone(), visit, task, changes, notes, put, place)),
            async |state| {
                let (waiting, visit, task, mut changes, mut notes, mut put, place) = state?;
                let event = tokio::select! {
                    biased;
                    Ok(note) = notes.recv() => Event::Note(note),
                    _ = changes.changed() => Event::Asks(task.copy_asks(&mut put)),
                };
                let end = task
                    .state
                    .borrow()
                    .end
                    .clone()
                    .filter(|_| matches!(event, Event::Asks(_)));
                Some(match end {
                    Some((_, answer)) => (
                        vec![Turn::End(
                            visit.era.dress(answer).map(|result| task.related(result)),
                        )],
                        None,
                    ),
                    None => (
                        waiting.relay(&visit, event),
                        Some((waiting, visit, task, changes, notes, put, place)),
                    ),
                })
            },
        );
        Ok(turns.flat_map(stream::iter).boxed())
    }

    fn find(&self, visit: &Visit, params: &Object) -> Result<Arc<Task>, ErrorReply> {
        let seat = visit.caller()?.seat();
        let task = params
            .read::<Digest>("taskId")
            .and_then(|id| self.0.lock().get(&id).cloned());
        task.filter(|task| task.is_open_to(seat)).ok_or_else(|| {
            ErrorReply::invalid_params(
                "this agent has no such task; it may have expired, or the node restarted",
            )
        })
    }

    /// Drops the ended tasks that are too old or too many, the oldest first.
    fn prune(&self, seat: Seat) {
        let mut tasks = self.0.lock();
        let mut count = 0;
        let mut own_bytes = 0;
        let mut bytes = 0;
        tasks.reverse();
        tasks.retain(|_, task| {
            let Some((_, answer)) = &task.state.borrow().end else {
                return true;
            };
            let weight = TASK_BYTES
                + answer
                    .as_ref()
                    .map_or_else(|error| error.object.get().len(), Object::bytes);
            if task.seat == seat {
                (count, own_bytes) = (count + 1, own_bytes + weight);
                if count > MAX_ENDED_PER_SEAT || own_bytes > MAX_KEPT_BYTES_PER_SEAT {
                    return false;
                }
            }
            bytes += weight;
            task.is_open_to(task.seat) && bytes <= MAX_KEPT_BYTES
        });
        tasks.reverse();
    }
}

impl Task {
    async fn drive(&self, mut call: Running) {
        while self.state.borrow().end.is_none() {
            let step = call.next().await;
            self.state.send_modify(|state| {
                state.updated = Some(now());
                match step {
                    Step::Done(answer) => {
                        (state.end, state.asks, state.message) =
                            (Some((call.completion, answer)), Vec::new(), None)
                    }
                    Step::Event(Event::Asks(asks)) => state.asks.extend(asks),
                    Step::Event(Event::Deferred(message)) => state.message = message,
                    Step::Event(Event::Note(note)) => _ = self.notes.send(note),
                }
                state.asks.retain(|ask| !ask.answer.is_closed());
            });
        }
    }

    fn is_open_to(&self, seat: Seat) -> bool {
        self.seat == seat && now().since(self.created) < TTL
    }

    fn answer(&self, mut reply_to: impl FnMut(&Ask) -> Option<Reply>) {
        self.state.send_modify(|state| {
            for ask in std::mem::take(&mut state.asks) {
                match reply_to(&ask) {
                    Some(reply) => _ = ask.answer.send(reply),
                    None => state.asks.push(ask),
                }
            }
        });
    }

    /// Each stream gets each open ask once, so one that is opened again repeats the question. `put` has a stream's so far.
    fn copy_asks(self: &Arc<Self>, put: &mut HashSet<u64>) -> Vec<Ask> {
        let state = self.state.borrow();
        put.retain(|id| state.asks.iter().any(|ask| ask.id == *id));
        let copy = |ask: &Ask| {
            let id = ask.id;
            let task = self.clone();
            let (answer, answered) = oneshot::channel::<Reply>();
            tokio::spawn(async move {
                let mut changes = task.state.subscribe();
                tokio::select! {
                    reply = answered => task.answer(|ask| reply.clone().ok().filter(|_| ask.id == id)),
                    () = async { _ = changes.wait_for(|state| state.asks.iter().all(|ask| ask.id != id)).await } => {}
                }
            });
            Ask {
                id,
                key: ask.key.clone(),
                upstream: ask.upstream.clone(),
                request: Note::new(
                    &ask.request.method,
                    self.related(ask.request.params.clone()),
                ),
                answer,
            }
        };
        state
            .asks
            .iter()
            .filter(|ask| put.insert(ask.id))
            .map(copy)
            .collect()
    }

    fn related(&self, mut payload: Object) -> Object {
        payload.set_meta(RELATED_TASK_KEY, Some(json!({"taskId": self.id})));
        payload
    }

    fn view(&self, era: Era) -> Object {
        let state = self.state.borrow();
        let (status, detail) = match &state.end {
            None if state.asks.is_empty() => ("working", None),
            None => (
                "input_required",
                Some(("inputRequests", Json::of(&input_requests(&state.asks)))),
            ),
            Some((Some(Completion::Cancelled), _)) => ("cancelled", None),
            Some((_, Err(error))) => ("failed", Some(("error", error.object.clone()))),
            Some((completion, Ok(_)))
                if era == Era::Handshake && *completion != Some(Completion::Ok) =>
            {
                ("failed", None)
            }
            Some((_, Ok(result))) => (
                "completed",
                (era == Era::Stateless).then(|| {
                    (
                        "result",
                        Json::of(&result.clone().with("resultType", &"complete")),
                    )
                }),
            ),
        };
        let mut view = Object::default()
            .with("taskId", &self.id)
            .with("status", &status)
            .with("createdAt", &self.created);
        view.set("lastUpdatedAt", &state.updated.unwrap_or(self.created));
        view.extend(
            state
                .message
                .as_ref()
                .map(|message| ("statusMessage".into(), Json::of(message))),
        );
        match era {
            Era::Handshake => view
                .with("ttl", &TTL.as_millis())
                .with("pollInterval", &POLL_INTERVAL_MS),
            Era::Stateless => {
                view.extend(detail.map(|(member, value)| (member.into(), value)));
                view.with("ttlMs", &TTL.as_millis())
                    .with("pollIntervalMs", &POLL_INTERVAL_MS)
            }
        }
    }
}

fn now() -> Timestamp {
    SystemTime::now().into()
}
