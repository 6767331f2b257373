//! Turns calls into signed entries, and entries into commits.
//!
//! The promise: once [`Recorder::record`] or [`Recorder::finish`] returns, the entry is on disk; and
//! once [`Recorder::begin`] returns, the call will have exactly one entry, even after a crash.

mod committer;
mod error;
mod keyring;
mod tail;
mod writer;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock, mpsc},
    time::Duration,
};

use async_trait::async_trait;
use tenzro_audit::{Completion, Event, Session, SignedEntry, ToolCall};
use tenzro_identity::MachineSigner;
use tenzro_primitives::{Clock, Did, Digest};
use tenzro_runtime::{Applied, Transaction};
use tenzro_store::{IntentId, Store};
use tokio::sync::{Notify, oneshot};

use committer::Committer;
pub use error::RecorderError;
use keyring::Keyring;
use writer::{Command, Writer};

/// How long the recorder's own transactions stay good.
const TRANSACTION_LIFE: Duration = Duration::from_secs(120);

/// The way to the chain.
#[async_trait]
pub trait Submitter: Send + Sync {
    /// Returns once the transaction is in a block of the store, or with the reason why it is not.
    async fn submit(&self, transaction: Transaction) -> Result<Applied, String>;
}

pub struct Setup {
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub submitter: Arc<dyn Submitter>,
    pub identity: Arc<dyn MachineSigner>,
    /// Where the session keys are kept.
    pub key_directory: PathBuf,
}

pub struct Recorder {
    shared: Arc<Shared>,
    commands: Commands,
    flushes: tokio::sync::mpsc::Sender<oneshot::Sender<()>>,
}

/// A call whose intent is on disk. Hand it to [`Recorder::finish`].
#[must_use]
pub struct OpenCall {
    intent: IntentId,
    session: Session,
    call: ToolCall,
}

/// What the writer, the committer and the keyring have in common.
struct Shared {
    setup: Setup,
    node: Did,
    keyring: Keyring,
    /// Wakes the committer.
    grew: Notify,
    /// Why nothing more is recorded until a restart.
    failure: OnceLock<RecorderError>,
}

#[derive(Clone)]
struct Commands(mpsc::Sender<Command>);

impl Recorder {
    /// Gets a session key certified if there is none, and gives each call that a crash cut short
    /// its entry.
    pub async fn start(setup: Setup) -> Result<Self, RecorderError> {
        let shared = Arc::new(Shared {
            node: setup.identity.did(),
            setup,
            keyring: Keyring::default(),
            grew: Notify::new(),
            failure: OnceLock::new(),
        });
        keyring::start(&shared).await?;
        let commands = Commands(Writer::spawn(shared.clone())?);
        let (flushes, requests) = tokio::sync::mpsc::channel(256);
        tokio::spawn(Committer::new(shared.clone(), commands.clone()).run(requests));
        Ok(Self {
            shared,
            commands,
            flushes,
        })
    }

    /// The session that `subject`'s entries go into.
    pub fn session(&self, subject: Did) -> Session {
        Session {
            subject,
            node: self.shared.node,
            generation: 0,
        }
    }

    /// Records something that has no effect outside the node, such as a refusal.
    pub async fn record(&self, subject: Did, event: Event) -> Result<SignedEntry, RecorderError> {
        let session = self.session(subject);
        self.commands
            .ask(|reply| Command::Append {
                session,
                event,
                intent: None,
                reply,
            })
            .await
    }

    /// Notes on disk that a call is about to go upstream.
    pub async fn begin(&self, subject: Did, call: ToolCall) -> Result<OpenCall, RecorderError> {
        let session = self.session(subject);
        let intent = self
            .commands
            .ask(|reply| Command::Intend {
                session,
                call: call.clone(),
                reply,
            })
            .await?;
        Ok(OpenCall {
            intent,
            session,
            call,
        })
    }

    pub async fn finish(
        &self,
        open: OpenCall,
        completion: Completion,
        result_digest: Option<Digest>,
    ) -> Result<SignedEntry, RecorderError> {
        let OpenCall {
            intent,
            session,
            call,
        } = open;
        let event = Event::ToolCall(call.ended(completion, result_digest));
        self.commands
            .ask(|reply| Command::Append {
                session,
                event,
                intent: Some(intent),
                reply,
            })
            .await
    }

    /// Returns once the chain holds every entry that was written before this call, and the node's
    /// closed-through time has reached it. While the chain is halted it does not return.
    pub async fn commit_now(&self) -> Result<(), RecorderError> {
        let (reply, done) = oneshot::channel();
        self.flushes
            .send(reply)
            .await
            .map_err(|_| self.shared.stopped())?;
        done.await.map_err(|_| self.shared.stopped())
    }

    /// Whether a call could be recorded now.
    pub fn health(&self) -> Result<(), RecorderError> {
        self.shared.check()?;
        self.shared
            .keyring
            .key_at(self.shared.setup.store.tip().height)
            .map(drop)
    }
}

impl Shared {
    fn check(&self) -> Result<(), RecorderError> {
        self.failure
            .get()
            .map_or(Ok(()), |failure| Err(failure.clone()))
    }

    fn fail(&self, error: RecorderError) {
        if self.failure.set(error.clone()).is_ok() {
            tracing::error!(%error, "recording has stopped, and every call is refused");
        }
    }

    fn stopped(&self) -> RecorderError {
        self.failure
            .get()
            .cloned()
            .unwrap_or(RecorderError::Stopped)
    }
}

impl Commands {
    async fn ask<T>(
        &self,
        command: impl FnOnce(writer::Reply<T>) -> Command,
    ) -> Result<T, RecorderError> {
        let (reply, answer) = oneshot::channel();
        self.0
            .send(command(reply))
            .map_err(|_| RecorderError::Stopped)?;
        answer.await.map_err(|_| RecorderError::Stopped)?
    }
}
