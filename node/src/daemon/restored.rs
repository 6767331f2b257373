//! The first start after `tenzro db restore`.
//!
//! The node's votes after its backup are forgotten, so in a network it first follows the chain under a key that has no
//! vote. Once it has a block from after its own start, every later height is one that it cannot have voted in.

use std::{
    collections::BTreeSet, os::unix::process::CommandExt, process::Command, sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use tenzro_audit::{AdminAction, Event, Loss, Session};
use tenzro_cli::data_dir::DataDir;
use tenzro_consensus::Chain;
use tenzro_identity::{MachineSigner, SoftwareKey};
use tenzro_primitives::{Clock, Did, SecretKey};
use tenzro_recorder::Recorder;
use tenzro_runtime::state::{State, keys};
use tenzro_store::{Mark, Restore, Store};
use tokio::time::{sleep, timeout};

use super::{clock::SteadyClock, node::Node};
use crate::settings::Settings;

const REPORT_EVERY: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// They share a sync.
const ENTRIES_AT_ONCE: usize = 256;

/// Returns at once unless the directory is newly restored. After following the chain it starts this program anew, since the
/// engine keeps its key for life.
pub async fn catch_up(
    data_dir: &DataDir,
    settings: &Settings,
    store: &Arc<Store>,
    votes_now: bool,
) -> Result<()> {
    let Some(restore) = store
        .lineage
        .restore()?
        .filter(|restore| !restore.is_synced)
    else {
        return Ok(());
    };
    let node = settings.open_identity(data_dir)?.did();
    let Some(network) = &settings.network else {
        store.lineage.doubt_agents(&agents_naming(
            store,
            node,
            served_roots(data_dir, settings, store)?,
        )?)?;
        return Ok(store.lineage.restore_has_synced(restore, node)?);
    };
    std::fs::create_dir_all(data_dir.snapshots())?;
    let clock = Arc::new(SteadyClock::new(store.tip().time, store.watch_tip()));
    let validator = tenzro_identity::load_signing_key(&data_dir.validator_key())?
        .public()
        .validator_did();
    let (chain, halt) = Chain::start(tenzro_consensus::Setup {
        store: store.clone(),
        clock: clock.clone(),
        validator_key: SecretKey::generate(tenzro_identity::random_bytes()?),
        wal_path: data_dir.snapshots().join("follower.wal"),
        peers: Some(network.peers(data_dir)?),
        before_showing: None,
    })
    .await?;
    tokio::select! {
        followed = follow(&chain, store, &*clock, votes_now, validator) => followed?,
        cause = halt => return Err(cause?.into()),
    }
    store.lineage.restore_has_synced(restore, node)?;
    tracing::info!(height = %store.tip().height,  "the restored node has caught up, and starts");
    Err(Command::new(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .exec())
    .context("the node has caught up; start it again")
}

async fn follow(
    chain: &Chain,
    store: &Store,
    clock: &dyn Clock,
    votes_now: bool,
    validator: Did,
) -> Result<()> {
    let started = clock.now();
    loop {
        chain.caught_up().await;
        // A block's time can be ahead of the moment at which it was made.
        let safe_from = started.plus(store.latest_state().require(keys::Rules {})?.clock_skew());
        let has_no_vote = store
            .latest_state()
            .require(keys::Committee {})?
            .member(validator)
            .is_none();
        if store.tip().time > safe_from
            || ((votes_now || has_no_vote) && chain.is_level_with_a_peer())
        {
            return Ok(());
        }
        tracing::info!(
            height = %store.tip().height, peers = chain.peers(),
            "the restored node waits for a block from after {safe_from}; if the chain cannot go on without its vote, see --vote-now"
        );
        _ = tokio::join!(
            timeout(REPORT_EVERY, chain.fresh_block()),
            sleep(REPORT_EVERY)
        );
    }
}

/// Puts the restore, and what it lost, into the admin logs as soon as the node records.
pub async fn account(node: Arc<Node>, restore: Restore) {
    while let Err(error) = try_account(&node, restore).await {
        tracing::debug!("the restore is not in the log yet: {error:#}");
        sleep(RETRY_PAUSE).await;
    }
}

async fn try_account(node: &Node, restore: Restore) -> Result<()> {
    node.recorder.health()?;
    for session in node
        .store
        .blocks
        .committed_sessions()?
        .into_iter()
        .filter(|session| session.node == node.did)
    {
        account_for_session(node, session).await?;
    }
    let restored = AdminAction::Restored {
        height: restore.height,
    };
    open_sessions(
        &node.store,
        &node.recorder,
        node.did,
        node.access.tenancy.tenants()?,
        &restored,
    )
    .await?;
    node.access.logs.account_for(node.did, restored).await?;
    Ok(node.store.lineage.end_restore()?)
}

/// Opens each agent's new session on chain, by which every later pack shows the restore.
pub async fn open_sessions(
    store: &Store,
    recorder: &Recorder,
    node: Did,
    roots: BTreeSet<Did>,
    restored: &AdminAction,
) -> Result<()> {
    let opening = stream::iter(agents_naming(store, node, roots)?)
        .map(|agent| open_session(store, recorder, agent, restored.clone()));
    opening
        .buffer_unordered(ENTRIES_AT_ONCE)
        .try_collect()
        .await
}

/// A call may have opened it already, or an earlier try.
async fn open_session(
    store: &Store,
    recorder: &Recorder,
    agent: Did,
    restored: AdminAction,
) -> Result<()> {
    let session = recorder.session(agent);
    let was_named_before = store
        .latest_state()
        .named_since(agent, session.node)?
        .is_some_and(|since| since <= session.restored_at());
    if was_named_before && store.log.stored_size(session.id())? == 0 {
        recorder.record(agent, Event::AdminAction(restored)).await?;
    }
    Ok(())
}

/// The agents under these roots whose Terms have ever named the node.
fn agents_naming(store: &Store, node: Did, roots: BTreeSet<Did>) -> Result<Vec<Did>> {
    let state = store.latest_state();
    let mut agents = Vec::new();
    for root in roots {
        for index in 0..state
            .get(keys::Account { owner: root })?
            .map_or(0, |account| account.agents)
        {
            let agent = state.require(keys::RootAgent { root, index })?;
            agents.extend(state.named_since(agent, node)?.map(|_| agent));
        }
    }
    Ok(agents)
}

/// Those that the settings or the key name, and those whose agents have had a token here.
fn served_roots(data_dir: &DataDir, settings: &Settings, store: &Store) -> Result<BTreeSet<Did>> {
    let own = SoftwareKey::load(&data_dir.root_key()).map(|key| key.did());
    let mut roots: BTreeSet<Did> = settings
        .operators
        .iter()
        .chain(&settings.roots)
        .copied()
        .chain(own)
        .collect();
    for (agent, _) in store.agents.all()? {
        roots.insert(store.latest_state().owner(agent)?.tenant);
    }
    Ok(roots)
}

async fn account_for_session(node: &Node, session: Session) -> Result<()> {
    let store = &node.store;
    let id = session.id();
    let held = store.log.stored_size(id)?;
    let committed = store
        .latest_state()
        .require(keys::Head { session: id })?
        .size;
    // The lines that were committed after the backup may have entries from before it, and a pack needs their receipts.
    let mut unsigned = Vec::new();
    let mut end = held.min(committed);
    while let Some(stored) = end
        .checked_sub(1)
        .map(|seq| store.blocks.line_holding(id, seq))
        .transpose()?
        .flatten()
        && stored.line.first >= store.prunings.first_kept(id)?
        && store.log.session_receipt(id, stored.line.end())?.is_none()
    {
        end = stored.line.first;
        unsigned.push(stored.line);
    }
    node.recorder.sign_receipts(&unsigned)?;
    let loss = AdminAction::Lost(Loss {
        session: id,
        first: held,
        count: committed.saturating_sub(held),
    });
    if held < committed
        && store
            .log
            .marked(Mark::Lost(id))?
            .is_none_or(|signed| signed.entry.admin_action() != Some(&loss))
    {
        tracing::warn!(subject = %session.subject, first = held, count = committed - held, "committed entries were not in the backup");
        node.access.logs.account_for(session.subject, loss).await?;
    }
    Ok(())
}
