//! What a server sends on a channel that all requests share: its output, or an event stream that no request has opened.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use parking_lot::Mutex;
use regex::bytes::Regex;
use tenzro_primitives::Json;
use tokio::sync::{mpsc, oneshot};

use super::switchboard::Switchboard;
use crate::{
    protocol::backchannel::Backchannel,
    wire::{
        error::UpstreamError,
        message::{Message, Note, Reply},
        quoting,
    },
};

const MAX_QUEUED_MESSAGES: usize = 2048;
/// A server may print a reply into its log, which is its output too, just before it sends it.
const WAIT_FOR_PROPER_REPLY: Duration = Duration::from_millis(500);

type Waiting = oneshot::Sender<Result<Reply, UpstreamError>>;

pub(super) struct Inbox {
    pub(super) board: Arc<Switchboard>,
    /// To the server.
    pub(super) outbox: mpsc::Sender<String>,
    /// The requests that wait for a reply, or why none can come.
    pending: Mutex<Result<HashMap<u64, Waiting>, String>>,
}

/// A request's place in the inbox, until it is dropped.
pub(super) struct Expected<'a> {
    inbox: &'a Inbox,
    id: u64,
    reply: oneshot::Receiver<Result<Reply, UpstreamError>>,
}

impl Inbox {
    /// With the other end of its outbox.
    pub(super) fn new(board: Arc<Switchboard>) -> (Arc<Self>, mpsc::Receiver<String>) {
        let (outbox, queue) = mpsc::channel(MAX_QUEUED_MESSAGES);
        let pending = Mutex::new(Ok(HashMap::new()));
        (
            Arc::new(Self {
                board,
                outbox,
                pending,
            }),
            queue,
        )
    }

    pub(super) fn expect(&self, id: u64) -> Result<Expected<'_>, UpstreamError> {
        let (sender, reply) = oneshot::channel();
        let mut pending = self.pending.lock();
        let pending = pending
            .as_mut()
            .map_err(|reason| UpstreamError::NotSent(reason.clone()))?;
        pending.insert(id, sender);
        Ok(Expected {
            inbox: self,
            id,
            reply,
        })
    }

    /// Sends a message that gets no reply.
    pub(super) fn tell(&self, text: String) {
        _ = self.outbox.try_send(text);
    }

    /// Servers do print stray lines, and those are passed over.
    pub(super) fn receive(self: &Arc<Self>, bytes: &[u8]) {
        match Message::of_server(bytes) {
            Ok(message) => self.route(message, None),
            Err(error) => {
                if let Some(id) = garbled_reply_number(bytes).filter(|id| self.is_pending(*id)) {
                    let inbox = self.clone();
                    tokio::spawn(async move {
                        tokio::time::sleep(WAIT_FOR_PROPER_REPLY).await;
                        inbox.settle(id, Err(unreadable(&error.object)));
                    });
                }
            }
        }
    }

    /// `backchannel` is that of the call on whose own stream the message came.
    pub(super) fn route(&self, message: Message, backchannel: Option<&Arc<Backchannel>>) {
        match message {
            Message::Response { id, reply } => {
                if let Some(id) = request_number(id.as_ref()) {
                    self.settle(id, Ok(reply));
                }
            }
            Message::Request { id, method, params } => {
                self.board
                    .ask(id, Note { method, params }, backchannel, &self.outbox)
            }
            Message::Notification { method, params } => {
                self.board.hear(Note { method, params }, backchannel)
            }
        }
    }

    /// No more replies come. The first reason stands.
    pub(super) fn close(&self, reason: String) {
        let mut pending = self.pending.lock();
        if pending.is_ok() {
            *pending = Err(reason);
        }
    }

    pub(super) fn closed_because(&self) -> Option<String> {
        self.pending.lock().as_ref().err().cloned()
    }

    fn is_pending(&self, id: u64) -> bool {
        self.pending
            .lock()
            .as_ref()
            .is_ok_and(|pending| pending.contains_key(&id))
    }

    fn settle(&self, id: u64, outcome: Result<Reply, UpstreamError>) {
        if let Some(waiting) = self.withdraw(id) {
            _ = waiting.send(outcome);
        }
    }

    fn withdraw(&self, id: u64) -> Option<Waiting> {
        self.pending.lock().as_mut().ok()?.remove(&id)
    }
}

impl Expected<'_> {
    pub(super) async fn reply(&mut self) -> Result<Reply, UpstreamError> {
        let closed = |_| {
            Err(UpstreamError::Lost(
                self.inbox.closed_because().unwrap_or_default(),
            ))
        };
        (&mut self.reply).await.unwrap_or_else(closed)
    }
}

impl Drop for Expected<'_> {
    fn drop(&mut self) {
        self.inbox.withdraw(self.id);
    }
}

/// The gateway numbers its own requests. Some servers give the number back as a text, or as `7.0`.
pub(super) fn request_number(id: Option<&Json>) -> Option<u64> {
    let written = id?.get().trim_matches('"');
    written.strip_suffix(".0").unwrap_or(written).parse().ok()
}

/// `error` is why [`Message::of_server`] refused the reply.
pub(super) fn unreadable(error: &Json) -> UpstreamError {
    let cause = quoting::message_in(error.get().as_bytes()).unwrap_or_default();
    UpstreamError::Lost(format!("its reply cannot be read: {cause}"))
}

/// The request that a text which is no JSON-RPC was meant to answer. Only an id at either end of it counts, and none inside the result.
pub(super) fn garbled_reply_number(text: &[u8]) -> Option<u64> {
    const VERSION: &str = r#""jsonrpc"\s*:\s*"[^"]*""#;
    const ID: &str = r#""id"\s*:\s*"?([0-9]+)"?"#;
    const OUTCOME: &str = r#""(?:result|error)"\s*:"#;
    static ENVELOPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let opening = format!(r"^[^{{]*\{{\s*(?:{VERSION}\s*,\s*)?");
        let id_first = format!(r"{ID}\s*,\s*(?:{VERSION}\s*,\s*)?{OUTCOME}");
        let id_last = format!(r"{OUTCOME}.*,\s*{ID}\s*(?:,\s*{VERSION}\s*)?\}}\s*$");
        Regex::new(&format!("(?s-u){opening}(?:{id_first}|{id_last})")).ok()
    });
    let found = ENVELOPE.as_ref()?.captures(text)?;
    str::from_utf8(found.get(1).or(found.get(2))?.as_bytes())
        .ok()?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_garbled_reply_is_traced_to_its_request() {
        for text in [
            r#"{"jsonrpc": "2.0", "id": 7, "result": {"id": 8, "mean": NaN}}"#,
            r#"{"result":{"id":8,"mean":NaN},"jsonrpc":"2.0","id":7}"#,
            r#"Working...{"id":"7","jsonrpc":"2.0","error":{}}"#,
            r#"{"id":7,"result":{"text":"cut at a line end"#,
        ] {
            assert_eq!(garbled_reply_number(text.as_bytes()), Some(7), "{text}");
        }
    }

    #[test]
    fn a_line_of_a_log_answers_no_request() {
        for text in [
            r#"Received {"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"error":1}}"#,
            r#"{"method":"tools/call","params":{"result":1},"jsonrpc":"2.0","id":7}!"#,
            r#"saved {"name": "x", "id": 7}"#,
        ] {
            assert_eq!(garbled_reply_number(text.as_bytes()), None, "{text}");
        }
    }
}
