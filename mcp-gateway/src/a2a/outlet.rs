//! The way from an upstream agent's answers to the caller. What waits in it counts against the caller.

use futures::{StreamExt, stream, stream::BoxStream};
use tokio::sync::mpsc;

use crate::wire::{
    allowance::{Allowance, Held},
    error::ErrorReply,
    message::Answer,
};

/// Each is a JSON-RPC response of its own. A request that does not stream has one.
pub(super) type Answers = BoxStream<'static, Answer>;

pub(super) struct Outlet {
    /// An answer without room ends the stream.
    queue: mpsc::UnboundedSender<Option<(Answer, Held)>>,
    allowance: Allowance,
}

pub(super) fn outlet(allowance: Allowance) -> (Outlet, Answers) {
    let (queue, receiver) = mpsc::unbounded_channel();
    let answers = stream::unfold(Some(receiver), async |receiver| {
        let mut receiver = receiver?;
        Some(match receiver.recv().await? {
            Some((answer, _held)) => (answer, Some(receiver)),
            None => (
                Err(ErrorReply::internal(
                    "too much of the agent's replies is unread, so this one ends here; its task goes on",
                )),
                None,
            ),
        })
    });
    (Outlet { queue, allowance }, answers.boxed())
}

impl Outlet {
    /// A caller that has gone changes nothing about what is recorded.
    pub(super) fn send(&self, answer: Answer) {
        let bytes = answer
            .as_ref()
            .map_or_else(|error| error.object.get().len(), |result| result.bytes());
        _ = self
            .queue
            .send(self.allowance.queue(bytes).map(|held| (answer, held)));
    }

    pub(super) async fn closed(&self) {
        self.queue.closed().await;
    }
}
