//! The way from a server back to the caller, while a call or a stream lasts.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicU64, Ordering},
};

use futures::future::join_all;
use parking_lot::Mutex;
use tenzro_primitives::{Digest, Json, Timestamp, answer_digest};
use tokio::sync::{mpsc, oneshot};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::wire::{
    allowance::{Allowance, Held},
    error::UpstreamError,
    message::{Note, Reply},
    object::Object,
};

/// Past this many that the caller has not read, events are dropped. A slow caller must not hold up a server.
const MAX_QUEUED_EVENTS: usize = 1024;
/// So is a note whose size, times the number of unread events, is over this. That keeps them under 21 MiB together.
const MAX_QUEUED_BYTES: usize = 4 << 20;
pub(crate) const MAX_OPEN_ASKS: usize = 256;

pub(crate) enum Event {
    Note(Note),
    Asks(Vec<Ask>),
    /// The server goes on in a task, and has this to say of it.
    Deferred(Option<String>),
}

/// A server's request to the caller.
pub(crate) struct Ask {
    pub(crate) id: u64,
    /// Its name in `inputRequests`.
    pub(crate) key: String,
    /// The server that asks.
    pub(crate) upstream: String,
    pub(crate) request: Note,
    pub(crate) answer: oneshot::Sender<Reply>,
}

/// The caller's end of a backchannel.
pub(crate) struct Events(mpsc::Receiver<(Event, Held)>);

pub(crate) struct Backchannel {
    events: mpsc::Sender<(Event, Held)>,
    allowance: Allowance,
    /// The room of the call's result, until the caller has taken that.
    result: Mutex<Held>,
    /// The digest of the answers so far.
    inputs: Mutex<Option<Digest>>,
    closed: CancellationToken,
    /// The asks that may belong to another call of the agent, and so must outlast this one's result.
    pub(crate) guessed: TaskTracker,
}

/// Tells the caller that an answer is no longer wanted.
struct Withdraw<'a>(&'a Backchannel, Vec<u64>);

impl Backchannel {
    pub(crate) fn open(allowance: Allowance) -> (Arc<Self>, Events) {
        let (events, receiver) = mpsc::channel(MAX_QUEUED_EVENTS);
        (
            Arc::new(Self {
                events,
                result: allowance.begin().into(),
                allowance,
                inputs: Mutex::default(),
                closed: CancellationToken::new(),
                guessed: TaskTracker::new(),
            }),
            Events(receiver),
        )
    }

    pub(crate) fn allowance(&self) -> &Allowance {
        &self.allowance
    }

    /// What finds no room is dropped. An ask then gets no answer.
    pub(crate) fn tell(&self, event: Event) {
        let unread = MAX_QUEUED_EVENTS - self.events.capacity();
        if matches!(&event, Event::Note(note) if note.params.bytes() * unread > MAX_QUEUED_BYTES) {
            return;
        }
        if let Some(held) = self.allowance.queue(event.bytes()) {
            _ = self.events.try_send((event, held));
        }
    }

    pub(crate) fn hold(&self, reply: Reply) -> Result<Reply, UpstreamError> {
        let (Ok(payload) | Err(payload)) = &reply;
        self.result
            .lock()
            .resize(payload.get().len())
            .map(|()| reply)
    }

    /// The asks are on their way when this returns. The future gives the answers that came, by their keys.
    pub(crate) fn ask(
        self: &Arc<Self>,
        upstream: &str,
        requests: Vec<(Option<String>, Note)>,
    ) -> impl Future<Output = Vec<(String, Reply)>> + use<> {
        let mut asks = Vec::new();
        let mut ids = Vec::new();
        let mut answers = Vec::new();
        for (key, request) in requests {
            let id = next_id();
            let (answer, answered) = oneshot::channel();
            let key = key.unwrap_or_else(|| id.to_string());
            asks.push(Ask {
                id,
                key: key.clone(),
                upstream: upstream.into(),
                request,
                answer,
            });
            ids.push(id);
            answers.push(async move { Some((key, answered.await.ok()?)) });
        }
        self.tell(Event::Asks(asks));
        let backchannel = self.clone();
        async move {
            let mut withdraw = Withdraw(&backchannel, ids);
            let Some(answers) = backchannel
                .closed
                .run_until_cancelled(join_all(answers))
                .await
            else {
                return Vec::new();
            };
            withdraw.1.clear();
            answers
                .into_iter()
                .flatten()
                .filter(|(_, Ok(payload) | Err(payload))| backchannel.admit(payload))
                .collect()
        }
    }

    /// Brings an answer under the entry's digest. One that it cannot cover must not reach the server.
    pub(crate) fn admit(&self, answer: &Json) -> bool {
        let (Ok(digest), mut inputs) = (answer_digest(answer), self.inputs.lock()) else {
            return false;
        };
        let chained =
            |before: Digest| Digest::of(&[*before.as_bytes(), *digest.as_bytes()].concat());
        *inputs = Some(inputs.map_or(digest, chained));
        !self.closed.is_cancelled()
    }

    /// Takes no more answers, and gives the digest of those that it took.
    pub(crate) fn close(&self) -> Option<Digest> {
        let inputs = self.inputs.lock();
        self.closed.cancel();
        *inputs
    }
}

impl Events {
    pub(crate) async fn recv(&mut self) -> Option<Event> {
        Some(self.0.recv().await?.0)
    }
}

impl Event {
    fn bytes(&self) -> usize {
        let of = |note: &Note| note.method.len() + note.params.bytes();
        match self {
            Self::Note(note) => of(note),
            Self::Asks(asks) => asks.iter().map(|ask| of(&ask.request)).sum(),
            Self::Deferred(status) => status.as_ref().map_or(0, String::len),
        }
    }
}

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        for id in &self.1 {
            self.0.tell(Event::Note(Note::new(
                Note::CANCELLED,
                Object::default().with("requestId", id),
            )));
        }
    }
}

/// It starts from the time, so that an answer from before a restart fits nothing.
fn next_id() -> u64 {
    static NEXT: LazyLock<AtomicU64> =
        LazyLock::new(|| (Timestamp::from(std::time::SystemTime::now()).as_millis() * 1000).into());
    NEXT.fetch_add(1, Ordering::Relaxed)
}
