//! A call under way, as the request that follows it sees it.

use std::sync::Arc;

use tenzro_access::Seat;
use tenzro_audit::Completion;
use tenzro_primitives::Digest;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    call::in_flight::Place,
    protocol::backchannel::{Backchannel, Event, Events},
    wire::{error::ErrorReply, message::Answer},
};

/// A call under way. Dropping this cancels it; it still gets its entry.
pub(crate) struct Running {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) cancel: CancellationToken,
    /// Once a call that ran is done.
    pub(crate) completion: Option<Completion>,
    /// That of the request that took the call up again, whose id can cancel it too.
    pub(super) round: Option<Place>,
    pub(super) events: Events,
    /// It holds the room of the result.
    pub(super) _backchannel: Arc<Backchannel>,
    pub(super) task: JoinHandle<Result<(Option<Completion>, Answer), ErrorReply>>,
    pub(super) _cancel_on_drop: DropGuard,
}

/// Who called what.
#[derive(PartialEq)]
pub(crate) struct Fingerprint {
    pub(super) seat: Seat,
    pub(super) upstream: Option<String>,
    pub(super) tool: String,
    pub(super) arguments: Digest,
}

pub(crate) enum Step {
    Event(Event),
    Done(Answer),
}

impl Running {
    /// Its request has been answered, and the client may use that id again.
    pub(crate) fn detached(mut self) -> Self {
        self.round = None;
        self
    }

    /// Do not ask again after [`Step::Done`].
    pub(crate) async fn next(&mut self) -> Step {
        let done = tokio::select! {
            biased;
            Some(event) = self.events.recv() => return Step::Event(event),
            done = &mut self.task => done,
            Some(()) = futures::future::OptionFuture::from(self.round.as_ref().map(|round| round.cancelled.cancelled())) => {
                self.cancel.cancel();
                (&mut self.task).await
            }
        };
        let done = done.unwrap_or_else(|_| {
            Err(ErrorReply::internal(
                "the node is stopping; the call may have run",
            ))
        });
        Step::Done(done.and_then(|(completion, answer)| {
            self.completion = completion;
            answer
        }))
    }
}
