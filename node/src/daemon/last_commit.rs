//! Runs the recorder of a restored member for as long as it takes to commit what it has, and to retire it.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use tenzro_audit::AdminAction;
use tenzro_cli::data_dir::DataDir;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::Height;
use tenzro_recorder::{Mode, Recorder, Submitter};
use tenzro_replica::{Holder, Replica};
use tenzro_runtime::{Applied, Transaction};
use tenzro_store::Store;
use tokio::{sync::Mutex, task::block_in_place, time::timeout};

use super::{node::Node, restored::open_sessions};
use crate::{db::rebuild::replay, replica};

const PATIENCE: Duration = Duration::from_secs(120);

/// The way to the chain through the member that does the closing.
struct Stand {
    node: Arc<Node>,
    gone: Arc<Store>,
    /// What it commits is in its own replica first, so that a close-out that is cut short can be taken up again.
    replica: Arc<Replica>,
    following: Mutex<()>,
}

/// It has a runtime of its own, whose end is the end of all the recorder's tasks.
pub fn commit_and_retire(
    node: &Arc<Node>,
    directory: &DataDir,
    gone: &Arc<Store>,
    holder: Holder,
) -> Result<()> {
    let identity = SoftwareKey::load(&directory.keys().join("identity.key"))
        .ok()
        .filter(|key| key.did() == holder.node);
    let identity = identity.with_context(|| format!("its identity is in hardware, so it cannot retire itself. Run `tenzro governance propose retire-node {}`, and then this again", holder.node))?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let work = || runtime.block_on(run(node, directory, gone, holder, identity));
    let outcome = std::thread::scope(|scope| scope.spawn(work).join())
        .map_err(|_| anyhow!("the recorder has failed"));
    runtime.shutdown_background();
    outcome?
}

async fn run(
    node: &Arc<Node>,
    directory: &DataDir,
    gone: &Arc<Store>,
    holder: Holder,
    identity: SoftwareKey,
) -> Result<()> {
    follow(&node.store, gone)?;
    let restore = gone
        .lineage
        .restore()?
        .context("it is not marked as restored")?;
    gone.lineage.restore_has_synced(restore, holder.node)?;
    let bucket = node
        .company
        .bucket
        .as_ref()
        .context("this node has no replica")?;
    let replica = replica::start(directory, gone, bucket, holder, Duration::MAX, false).await?;

    let recorder = Recorder::start(tenzro_recorder::Setup {
        store: gone.clone(),
        clock: node.clock.clone(),
        submitter: Arc::new(Stand {
            node: node.clone(),
            gone: gone.clone(),
            replica,
            following: Mutex::default(),
        }),
        identity: Arc::new(identity),
        mode: Mode::Record,
        key_directory: directory.keys(),
        key_life: Duration::MAX,
        max_state_age: None,
    });
    let retired = async {
        recorder.first_attempt().await?;
        recorder.health()?;
        open_sessions(
            gone,
            &recorder,
            holder.node,
            node.access.tenancy.tenants()?,
            &AdminAction::Restored {
                height: restore.height,
            },
        )
        .await?;
        anyhow::Ok(recorder.retire().await?)
    };
    timeout(PATIENCE, retired)
        .await
        .context("the chain makes no blocks")?
}

/// Gives the restored store the blocks that it lacks.
fn follow(source: &Store, gone: &Arc<Store>) -> Result<()> {
    for height in (gone.tip().height.next().0..=source.tip().height.0).map(Height) {
        replay(source, gone, height).with_context(|| {
            format!("block {height}; ask a member that has been in the pool for longer")
        })?;
    }
    Ok(())
}

#[async_trait]
impl Submitter for Stand {
    async fn caught_up(&self) {}

    fn clock_error_s(&self) -> Option<i64> {
        None
    }

    fn hindrance(&self) -> Option<String> {
        None
    }

    async fn submit(&self, transaction: Transaction) -> Result<Applied, String> {
        self.replica
            .caught_up()
            .await
            .map_err(|error| error.to_string())?;
        let applied = self
            .node
            .chain
            .submit(transaction)
            .await
            .map_err(|error| error.to_string());
        let _following = self.following.lock().await;
        block_in_place(|| follow(&self.node.store, &self.gone))
            .map_err(|error| format!("{error:#}"))?;
        applied
    }
}
