//! The commands that share one sync, and their replies, which wait for it.

use tenzro_audit::SignedEntry;
use tenzro_store::LogBatch;
use tokio::sync::oneshot;

use crate::{
    RecorderError,
    linked::{Linked, sign_into},
};

pub(crate) type Reply<T> = oneshot::Sender<Result<T, RecorderError>>;
pub(crate) type Written = Result<(), RecorderError>;
type Deferred = Box<dyn FnOnce(&Written) + Send>;

pub(crate) struct Group<'a> {
    pub(crate) batch: LogBatch<'a>,
    unsigned: Vec<(Linked, Reply<SignedEntry>)>,
    pub(crate) replies: Replies,
}

#[derive(Default)]
pub(crate) struct Replies(Vec<Deferred>);

impl<'a> Group<'a> {
    pub(crate) fn new(batch: LogBatch<'a>) -> Self {
        Self {
            batch,
            unsigned: Vec::new(),
            replies: Replies::default(),
        }
    }

    /// A caller that has gone away changes nothing about what is written.
    pub(crate) fn answer<T: Send + 'static>(
        &mut self,
        reply: Reply<T>,
        staged: Result<T, RecorderError>,
    ) {
        self.replies.0.push(Box::new(move |written| {
            drop(reply.send(written.clone().and(staged)))
        }));
    }

    pub(crate) fn answer_with_entry(&mut self, reply: Reply<SignedEntry>, linked: Linked) {
        self.unsigned.push((linked, reply));
    }

    /// If it fails, the callers of the entries hear that the recorder has stopped.
    pub(crate) fn sign(&mut self) -> Written {
        let (entries, replies): (Vec<_>, Vec<_>) = self.unsigned.drain(..).unzip();
        let signed = sign_into(&mut self.batch, entries)?;
        for (reply, entry) in replies.into_iter().zip(signed) {
            self.answer(reply, Ok(entry));
        }
        Ok(())
    }
}

impl Replies {
    pub(crate) fn send(self, written: &Written) {
        self.0.into_iter().for_each(|reply| reply(written));
    }
}
