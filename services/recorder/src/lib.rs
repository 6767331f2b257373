//! Turns calls into signed entries, and entries into commits.
//!
//! The promise: once [`Recorder::record`] or [`Recorder::finish`] returns an entry, it is on disk; and
//! once [`Recorder::begin`] returns, the call will have exactly one entry, even after a crash. A node
//! without an identity makes no entries, and counts its calls instead.

mod committer;
mod error;
mod group;
mod keyring;
mod lifecycle;
mod linked;
mod pipeline;
mod salts;
mod standing;
mod tail;
mod writer;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock, atomic::AtomicBool},
    time::Duration,
};

use async_trait::async_trait;
pub use error::RecorderError;
use keyring::Keyring;
use metrics::counter;
use tenzro_audit::{
    Ending, Event, KeyNumber, Line, Outcome, Particulars, Session, SignedEntry, ToolCall,
};
use tenzro_identity::MachineSigner;
use tenzro_primitives::{Clock, Did, Height, Timestamp};
use tenzro_runtime::{
    Action, Applied, Transaction,
    state::{State, keys},
};
use tenzro_store::{Intent, IntentId, Store};
use tokio::sync::{Notify, oneshot, watch};
use writer::Command;

use crate::pipeline::Commands;

/// How long the recorder's own transactions stay good.
const TRANSACTION_LIFE: Duration = Duration::from_secs(120);

/// The way to the chain.
#[async_trait]
pub trait Submitter: Send + Sync {
    /// Returns once the transaction is in a block of the store, or with the reason why it is not.
    async fn submit(&self, transaction: Transaction) -> Result<Applied, String>;

    /// Returns once the store has the blocks that the peers have, or none is to be had.
    async fn caught_up(&self);

    /// By how many seconds the node's clock is ahead of the chain's, or behind it, if that is more than the chain allows.
    fn clock_error_s(&self) -> Option<i64>;

    /// What else keeps the node from taking on a call, such as a replica that has been out of reach for too long.
    fn hindrance(&self) -> Option<String>;
}

pub struct Setup {
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub submitter: Arc<dyn Submitter>,
    pub identity: Arc<dyn MachineSigner>,
    pub mode: Mode,
    /// Where the session keys are kept.
    pub key_directory: PathBuf,
    /// How long one session key signs.
    pub key_life: Duration,
    /// How old the latest block may be for a call to be decided on it. A lone validator's state is never stale.
    pub max_state_age: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Record,
    /// The node has no identity, and serves calls all the same.
    Count,
    /// The node has no identity, and its operator wants no call to go unrecorded.
    Refuse,
    /// The node has no identity now. Its packs would hide that, since it has recorded before.
    Lapsed,
}

pub struct Recorder {
    shared: Arc<Shared>,
}

/// A call that may go upstream. Hand it to [`Recorder::finish`].
#[must_use]
pub struct OpenCall {
    /// Absent if the call is only counted.
    intent: Option<Box<Intent>>,
}

impl OpenCall {
    /// For what is known only once the call has ended.
    pub fn particulars(&mut self) -> Option<&mut Particulars> {
        self.intent.as_mut().map(|intent| &mut intent.particulars)
    }
}

/// What the writer, the committer and the keyring have in common.
struct Shared {
    setup: Setup,
    node: Did,
    keyring: Keyring,
    /// What came of the latest attempt to start.
    started: watch::Sender<Option<Result<Running, RecorderError>>>,
    is_retiring: AtomicBool,
    /// Wakes the committer.
    grew: Notify,
    /// Why nothing more is recorded until a restart.
    failure: OnceLock<RecorderError>,
}

#[derive(Clone)]
struct Running {
    commands: Commands,
    flushes: tokio::sync::mpsc::Sender<oneshot::Sender<()>>,
}

impl Recorder {
    /// Starts to record as soon as the node can. Until then calls are refused.
    pub fn start(setup: Setup) -> Self {
        let refusal = match setup.mode {
            Mode::Record => None,
            Mode::Count | Mode::Refuse => Some(RecorderError::NoIdentity),
            Mode::Lapsed => Some(RecorderError::Lapsed),
        };
        let records = refusal.is_none();
        let shared = Arc::new(Shared {
            node: setup.identity.did(),
            setup,
            keyring: Keyring::default(),
            started: watch::Sender::new(refusal.map(Err)),
            is_retiring: AtomicBool::new(false),
            grew: Notify::new(),
            failure: OnceLock::new(),
        });
        if records {
            tokio::spawn(lifecycle::start_when_possible(shared.clone()));
        }
        Self { shared }
    }

    /// Returns after the first attempt to start, with a failure that no waiting will mend.
    pub async fn first_attempt(&self) -> Result<(), RecorderError> {
        _ = self
            .shared
            .started
            .subscribe()
            .wait_for(Option::is_some)
            .await;
        self.shared.check()
    }

    /// The session that `subject`'s entries go into.
    pub fn session(&self, subject: Did) -> Session {
        self.shared
            .setup
            .store
            .lineage
            .session(subject, self.shared.node)
    }

    /// Records something that has no effect outside the node, such as a refusal.
    pub async fn record(
        &self,
        subject: Did,
        event: Event,
    ) -> Result<Option<SignedEntry>, RecorderError> {
        self.record_with(subject, event, Particulars::default())
            .await
    }

    pub async fn record_with(
        &self,
        subject: Did,
        event: Event,
        particulars: Particulars,
    ) -> Result<Option<SignedEntry>, RecorderError> {
        let is_counted = if event.call().is_some() {
            self.count(subject)?
        } else {
            self.is_counting()
        };
        if is_counted {
            return Ok(None);
        }
        self.append(self.session(subject), (event, particulars), None)
            .await
            .map(Some)
    }

    /// Notes on disk that a call is about to go upstream.
    pub async fn begin(
        &self,
        subject: Did,
        call: ToolCall,
        particulars: Particulars,
    ) -> Result<OpenCall, RecorderError> {
        if self.count(subject)? {
            return Ok(OpenCall { intent: None });
        }
        let session = self.session(subject);
        let call = Box::new((call, particulars));
        let commands = self.shared.running()?.commands;
        let intent = commands
            .ask(|reply| Command::Intend {
                session,
                call,
                reply,
            })
            .await?;
        Ok(OpenCall {
            intent: Some(intent),
        })
    }

    pub async fn finish(
        &self,
        open: OpenCall,
        ending: Ending,
    ) -> Result<Option<SignedEntry>, RecorderError> {
        let Some(intent) = open.intent else {
            return Ok(None);
        };
        let Intent {
            id,
            session,
            call,
            particulars,
        } = *intent;
        let draft = (Event::ToolCall(call.ended(ending)), particulars);
        self.append(session, draft, Some(id)).await.map(Some)
    }

    /// Returns once the chain holds every entry that was written before this call, and the node's
    /// closed-through time has reached it; or at once if the node can never commit. While the chain
    /// is halted it does not return.
    pub async fn commit_now(&self) -> Result<(), RecorderError> {
        if self.shared.setup.mode != Mode::Record || !self.shared.can_commit()? {
            return Ok(());
        }
        let (reply, done) = oneshot::channel();
        self.shared
            .running()?
            .flushes
            .send(reply)
            .await
            .map_err(|_| self.shared.stopped())?;
        done.await.map_err(|_| self.shared.stopped())
    }

    /// Has the next session key certified and retires the old one. Returns the new one's number.
    pub async fn rotate_key(&self) -> Result<KeyNumber, RecorderError> {
        self.shared.running()?;
        keyring::rotate(&self.shared).await
    }

    /// Disowns what a session key signed, as far as it was committed at `since` or later.
    pub async fn revoke_key(&self, number: KeyNumber, since: Height) -> Result<(), RecorderError> {
        self.shared.running()?;
        keyring::revoke(&self.shared, number, since).await
    }

    /// For lines that the node committed after the backup that it is restored from.
    pub fn sign_receipts(&self, lines: &[Line]) -> Result<(), RecorderError> {
        let mut batch = self.shared.setup.store.log.batch();
        committer::stage_receipts(&self.shared, &mut batch, lines)?;
        Ok(batch.sync()?)
    }

    /// The time of the oldest entry that waits for a commit.
    pub fn oldest_uncommitted(&self) -> Result<Option<Timestamp>, RecorderError> {
        let store = &self.shared.setup.store;
        let mut times = Vec::new();
        for session in store.log.pending_sessions()?.iter().map(Session::id) {
            let committed = store
                .latest_state()
                .get(keys::Head { session })?
                .map_or(0, |head| head.size);
            times.extend(
                store
                    .log
                    .entry(session, committed)?
                    .map(|signed| signed.entry.time),
            );
        }
        Ok(times.into_iter().min())
    }

    /// Whether the node serves without records.
    pub fn is_counting(&self) -> bool {
        self.shared.setup.mode == Mode::Count
    }

    /// Whether a call would be recorded now.
    pub fn health(&self) -> Result<(), RecorderError> {
        self.shared.check()?;
        self.shared.running()?;
        standing::check(&self.shared)?;
        self.shared
            .keyring
            .key_at(self.shared.setup.store.tip().height)
            .map(drop)
    }

    async fn append(
        &self,
        session: Session,
        draft: (Event, Particulars),
        intent: Option<IntentId>,
    ) -> Result<SignedEntry, RecorderError> {
        self.shared
            .running()?
            .commands
            .ask(|reply| Command::Append {
                session,
                draft: Box::new(draft),
                intent,
                reply,
            })
            .await
            .inspect(count_call)
    }

    /// True if the call is counted in place of an entry.
    fn count(&self, subject: Did) -> Result<bool, RecorderError> {
        let counts = self.is_counting();
        if counts {
            standing::check_moment(&self.shared)?;
            self.shared.setup.store.agents.count_unrecorded(subject)?;
        }
        Ok(counts)
    }
}

fn count_call(signed: &SignedEntry) {
    let Some(call) = signed.entry.event.call() else {
        return;
    };
    match &call.outcome {
        Outcome::Allowed {} => counter!("tenzro_calls_total", "outcome" => "allowed"),
        Outcome::Held {} => counter!("tenzro_calls_total", "outcome" => "held"),
        Outcome::Refused { reason, .. } => {
            counter!("tenzro_refusals_total", "reason" => <&str>::from(reason)).increment(1);
            counter!("tenzro_calls_total", "outcome" => "refused")
        }
    }
    .increment(1);
}

impl Shared {
    fn running(&self) -> Result<Running, RecorderError> {
        self.started
            .borrow()
            .clone()
            .unwrap_or(Err(RecorderError::Starting))
    }

    fn can_commit(&self) -> Result<bool, RecorderError> {
        match standing::registration(self) {
            Err(RecorderError::NotEnrolled | RecorderError::Retired) => Ok(false),
            registration => registration.map(|_| true),
        }
    }

    /// Signs with the node's identity, and returns once the action is on chain.
    async fn submit(&self, action: Action) -> Result<(), RecorderError> {
        let Setup {
            identity,
            store,
            clock,
            submitter,
            ..
        } = &self.setup;
        let valid_until = clock.now().plus(TRANSACTION_LIFE);
        let transaction = tokio::task::block_in_place(|| {
            identity.transaction(&store.chain(), action, valid_until)
        })?;
        submitter
            .submit(transaction)
            .await
            .map(drop)
            .map_err(RecorderError::Submit)
    }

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
