//! Each epoch, one line for each session that grew.
//!
//! Every attempt starts from what the chain holds, so one that failed, or that landed after it was
//! given up on, needs no cleaning up; and after an outage the next commit covers the backlog.

use std::{sync::Arc, time::Duration};

use tenzro_audit::{Commit, CommitLine, Line, MAX_COMMIT_LINES, Session, tree::HashSource};
use tenzro_genesis::Rules;
use tenzro_primitives::Timestamp;
use tenzro_runtime::{
    Action, Authorization, Body, Transaction,
    state::{State, keys},
};
use tenzro_store::{LogBatch, StoreError};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep, sleep_until},
};

use crate::{Commands, RecorderError, Shared, TRANSACTION_LIFE, standing, writer::Command};

/// How often an idle node raises its closed-through time.
const IDLE_PERIOD: Duration = Duration::from_secs(3600);

const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Committer {
    shared: Arc<Shared>,
    commands: Commands,
}

impl Committer {
    pub(crate) fn new(shared: Arc<Shared>, commands: Commands) -> Self {
        Self { shared, commands }
    }

    pub(crate) async fn run(self, mut requests: mpsc::Receiver<oneshot::Sender<()>>) {
        let mut last = Instant::now();
        while self.shared.check().is_ok() {
            let mut waiting = Vec::new();
            tokio::select! {
                () = self.epoch_with_entries(last) => {}
                () = sleep_until(last + IDLE_PERIOD) => {}
                count = requests.recv_many(&mut waiting, 1) => if count == 0 { return },
            }
            // Exports that come faster share a commit, so that they take at most half of the free quota.
            sleep_until(last + Duration::from_secs(120) / self.rules().free_per_minute.commits)
                .await;
            waiting.extend(std::iter::from_fn(|| requests.try_recv().ok()));
            last = Instant::now();
            if self.commit_until_done().await {
                waiting.into_iter().for_each(|reply| _ = reply.send(()));
            }
        }
    }

    async fn epoch_with_entries(&self, last: Instant) {
        self.shared.grew.notified().await;
        sleep_until(last + self.rules().epoch()).await;
    }

    /// If the state cannot be read, the commit will fail and say so.
    fn rules(&self) -> Rules {
        self.shared
            .setup
            .store
            .latest_state()
            .require(keys::Rules {})
            .unwrap_or_default()
    }

    /// False if the recorder has stopped.
    async fn commit_until_done(&self) -> bool {
        loop {
            match self.commit_epoch().await {
                Ok(()) => return true,
                Err(_) if self.shared.can_commit().is_ok_and(|can| !can) => return true,
                Err(error) if error.can_pass() => {
                    tracing::warn!(%error, "the epoch is not committed yet");
                    sleep(RETRY_PAUSE).await;
                }
                Err(error) => {
                    self.shared.fail(error);
                    return false;
                }
            }
        }
    }

    async fn commit_epoch(&self) -> Result<(), RecorderError> {
        let seal = self.commands.ask(|reply| Command::Seal { reply }).await?;
        let mut rest = seal.sizes.as_slice();
        loop {
            let part;
            (part, rest) = rest.split_at(rest.len().min(MAX_COMMIT_LINES));
            let closes = rest.is_empty().then_some(seal.closed_through);
            let transaction = tokio::task::block_in_place(|| self.transaction(part, closes))?;
            let applied = self
                .shared
                .setup
                .submitter
                .submit(transaction)
                .await
                .map_err(RecorderError::Submit)?;
            if let Some(&(session, refusal)) = applied.refused_lines.first() {
                return Err(RecorderError::LineRefused { session, refusal });
            }
            if rest.is_empty() {
                return self
                    .commands
                    .ask(|reply| Command::Settle {
                        sizes: seal.sizes,
                        reply,
                    })
                    .await;
            }
        }
    }

    /// Only an epoch's last part `closes` it.
    fn transaction(
        &self,
        sizes: &[(Session, u64)],
        closes: Option<Timestamp>,
    ) -> Result<Transaction, RecorderError> {
        let setup = &self.shared.setup;
        let node = self.shared.node;
        let state = setup.store.latest_state();
        let record = state.require(keys::Node { node })?;
        standing::check_sole_copy(&self.shared, &record)?;
        let lines = sizes
            .iter()
            .filter_map(|(session, size)| self.line(&state, *session, *size).transpose());
        let commit = Commit {
            number: record.commits,
            closed_through: closes.unwrap_or(record.closed_through),
            lines: lines.collect::<Result<_, _>>()?,
        };
        // Before the lines can be on chain, since a pack needs their receipts and the key may be gone by then.
        let mut batch = setup.store.log.batch();
        stage_receipts(
            &self.shared,
            &mut batch,
            commit.lines.iter().map(|line| &line.line),
        )?;
        batch.put_commits_signed(node, commit.number + 1)?;
        batch.sync()?;
        let body = Body {
            sender: node,
            valid_until: setup.clock.now().plus(TRANSACTION_LIFE),
            action: Action::Commit(commit),
        };
        let height = state.height().next();
        let key = self.shared.keyring.key_at(height)?;
        let scheme = state.require(keys::Committee {})?.scheme;
        let signature = key
            .secret
            .sign(&setup.store.chain().statement(&body), scheme);
        Ok(Transaction {
            body,
            authorization: Authorization::SessionKey {
                key: key.number,
                signature,
            },
        })
    }

    /// The line that takes a session from its committed head to `size`, unless it is there already.
    fn line(
        &self,
        state: &impl State,
        session: Session,
        size: u64,
    ) -> Result<Option<CommitLine>, RecorderError> {
        let store = &self.shared.setup.store;
        let id = session.id();
        let first = state
            .get(keys::Head { session: id })?
            .map_or(0, |head| head.size);
        if first > size {
            return Err(RecorderError::ChainAhead(id));
        }
        if first == size {
            return Ok(None);
        }
        let time_of = |seq| {
            let entry = store.log.entry(id, seq)?;
            entry
                .map(|signed| signed.entry.time)
                .ok_or_else(|| StoreError::Damaged(format!("entry {seq} of session {id}")))
        };
        let tree = store.log.session_tree(id);
        let line = Line {
            session,
            first,
            count: size - first,
            root: tree.frontier(size)?.head().root,
            first_time: time_of(first)?,
            last_time: time_of(size - 1)?,
        };
        Ok(Some(CommitLine {
            line,
            consistency: tree.consistency_path(first, size)?,
        }))
    }
}

pub(crate) fn stage_receipts<'a>(
    shared: &Shared,
    batch: &mut LogBatch<'_>,
    lines: impl IntoIterator<Item = &'a Line>,
) -> Result<(), RecorderError> {
    let state = shared.setup.store.latest_state();
    let chain = shared.setup.store.chain();
    let height = state.height();
    let key = shared.keyring.key_at(state.height())?;
    let scheme = state.require(keys::Eras {})?.at(height).scheme;
    Ok(lines.into_iter().try_for_each(|line| {
        batch.put_session_receipt(
            line,
            &line.sign_receipt(&chain, height, key.number, &key.secret, scheme),
        )
    })?)
}
