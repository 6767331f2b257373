//! The running replica of a node: how far it has got, and waiting for it.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use tenzro_store::{Journal, Store};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{Bucket, Holder, ReplicaError, archive_of, layout::Term, shipper::Shipper};

const SHIP_EVERY: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Gives the files beside the database, each after its path in the data directory.
pub type Listing = Box<dyn Fn() -> io::Result<Vec<(String, PathBuf)>> + Send + Sync>;

pub struct Setup {
    pub bucket: Bucket,
    pub holder: Holder,
    pub store: Arc<Store>,
    pub listing: Listing,
    /// A directory on the database's file system.
    pub scratch: PathBuf,
    /// How long calls go on while the store lacks what is older.
    pub grace: Duration,
    /// The operator has given up what only the replica has.
    pub overrules: bool,
}

pub struct Replica {
    journal: Arc<Journal>,
    progress: watch::Receiver<Progress>,
    grace: Duration,
}

pub(crate) struct Progress {
    /// How many of the database's purges have taken the older objects with them.
    pub(crate) purges: u64,
    /// All that the node had at this moment is stored.
    pub(crate) whole_at: Instant,
    problem: Option<String>,
    is_fenced: bool,
}

pub struct Status {
    pub behind: Duration,
    pub problem: Option<String>,
}

impl Setup {
    pub(crate) fn scratch(&self) -> io::Result<&PathBuf> {
        std::fs::create_dir_all(&self.scratch).map(|()| &self.scratch)
    }
}

impl Replica {
    /// Returns once the store has all of the data directory, and no other copy of the node can go on.
    pub async fn start(setup: Setup) -> Result<Arc<Self>, ReplicaError> {
        setup
            .store
            .shelves
            .keep_in(archive_of(&setup.bucket, setup.holder.validator));
        let term = Term::resume(&setup.bucket, setup.holder, &setup.store, setup.overrules).await?;
        let journal = setup.store.journal()?;
        let (sender, progress) = watch::channel(Progress {
            purges: 0,
            whole_at: Instant::now(),
            problem: None,
            is_fenced: false,
        });
        let replica = Self {
            journal: journal.clone(),
            progress,
            grace: setup.grace,
        };

        let mut shipper = Shipper::new(setup.into(), term, journal.clone(), sender.clone()).await?;
        shipper.ship().await?;
        tokio::spawn(keep_shipping(shipper, journal, sender));
        Ok(replica.into())
    }

    /// Returns once the store has every write and file from before this call. While the store is down it does not return.
    pub async fn caught_up(&self) -> Result<(), ReplicaError> {
        let asked = Instant::now();
        self.until(|progress| progress.whole_at > asked).await
    }

    /// The same, and once the store has nothing left of what was erased before this call.
    pub async fn cleansed(&self) -> Result<(), ReplicaError> {
        let purges = self.journal.position().purges;
        self.caught_up().await?;
        self.until(|progress| progress.purges >= purges).await
    }

    /// Returns if another copy of the node takes over.
    pub async fn fenced(&self) -> ReplicaError {
        _ = self
            .progress
            .clone()
            .wait_for(|progress| progress.is_fenced)
            .await;
        ReplicaError::Fenced
    }

    pub fn status(&self) -> Status {
        let progress = self.progress.borrow();
        Status {
            behind: progress.whole_at.elapsed(),
            problem: progress.problem.clone(),
        }
    }

    /// Why the node must take no call now, if that is so.
    pub fn hindrance(&self) -> Option<String> {
        let progress = self.progress.borrow();
        let behind = progress.whole_at.elapsed();
        if progress.is_fenced {
            return progress.problem.clone();
        }
        (behind > self.grace).then(|| {
            format!(
                "the replica is {} s behind, and replica_grace is {} s; {}",
                behind.as_secs(),
                self.grace.as_secs(),
                progress.problem.as_deref().unwrap_or("its store is slow")
            )
        })
    }

    async fn until(&self, mut holds: impl FnMut(&Progress) -> bool) -> Result<(), ReplicaError> {
        self.journal.urged.notify_one();
        let mut progress = self.progress.clone();
        let reached = progress
            .wait_for(|progress| progress.is_fenced || holds(progress))
            .await;
        reached
            .ok()
            .filter(|progress| !progress.is_fenced)
            .map(drop)
            .ok_or(ReplicaError::Fenced)
    }
}

async fn keep_shipping(
    mut shipper: Shipper,
    journal: Arc<Journal>,
    progress: watch::Sender<Progress>,
) {
    while !progress.borrow().is_fenced {
        _ = timeout(SHIP_EVERY, journal.urged.notified()).await;
        let failure = shipper.ship().await.err();
        match (&failure, &progress.borrow().problem) {
            (Some(error), None) => tracing::error!(%error, "the replica falls behind"),
            (None, Some(_)) => tracing::info!("the replica has caught up"),
            _ => {}
        }
        progress.send_modify(|progress| {
            progress.is_fenced = matches!(failure, Some(ReplicaError::Fenced));
            progress.problem = failure.as_ref().map(ToString::to_string);
        });
        if failure.is_some() {
            sleep(RETRY_PAUSE).await;
        }
    }
}
