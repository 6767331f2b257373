//! From a node's start to its first entry, and from its last entry to its retirement.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tenzro_runtime::Action;
use tokio::{
    sync::mpsc,
    task::block_in_place,
    time::{sleep, timeout},
};

use crate::{
    Commands, Recorder, RecorderError, Running, Shared, committer::Committer, keyring, standing,
};

const RETRY_PAUSE: Duration = Duration::from_secs(2);
/// How long a retirement waits for the calls that are under way.
const DRAIN: Duration = Duration::from_secs(20);
const DRAIN_POLL: Duration = Duration::from_millis(50);

/// A node of a network may first have to catch up, or to be enrolled.
pub(crate) async fn start_when_possible(shared: Arc<Shared>) {
    shared.setup.submitter.caught_up().await;
    let mut tip = shared.setup.store.watch_tip();
    while let Err(error) = try_start(&shared).await {
        if !error.can_pass() {
            shared.fail(error.clone());
        }
        shared.started.send_replace(Some(Err(error)));
        if shared.check().is_err() {
            return;
        }
        _ = timeout(RETRY_PAUSE, tip.changed()).await;
    }
}

/// Gets a session key certified if there is none, and gives each call that a crash cut short its entry.
async fn try_start(shared: &Arc<Shared>) -> Result<(), RecorderError> {
    standing::check_moment(shared)?;
    standing::check_sole_copy(shared, &standing::registration(shared)?)?;
    keyring::ensure_key(shared).await?;
    let commands = block_in_place(|| Commands::start(shared.clone()))?;
    let (flushes, requests) = mpsc::channel(256);
    tokio::spawn(Committer::new(shared.clone(), commands.clone()).run(requests));
    tokio::spawn(keyring::rotate_on_schedule(shared.clone()));
    shared
        .started
        .send_replace(Some(Ok(Running { commands, flushes })));
    Ok(())
}

impl Recorder {
    /// Stops taking calls, commits all that there is, and ends this identity on chain for good.
    pub async fn retire(&self) -> Result<(), RecorderError> {
        self.shared.running()?;
        if self.shared.is_retiring.swap(true, Ordering::SeqCst) {
            return Err(RecorderError::Retired);
        }
        if let Err(error) = timeout(DRAIN, self.drain())
            .await
            .unwrap_or(Err(RecorderError::Busy))
        {
            self.shared.is_retiring.store(false, Ordering::SeqCst);
            return Err(error);
        }
        // It may land even if this fails, and then a call taken meanwhile could never be committed.
        // So the node takes none until it is restarted.
        self.shared.submit(Action::RetireNode).await
    }

    async fn drain(&self) -> Result<(), RecorderError> {
        // This passes through the writer, so every call that was let in has its intent by now.
        self.commit_now().await?;
        while self
            .shared
            .setup
            .store
            .log
            .intents()?
            .iter()
            .any(|intent| intent.session.node == self.shared.node)
        {
            sleep(DRAIN_POLL).await;
        }
        self.commit_now().await
    }
}
