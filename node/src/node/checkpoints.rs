//! Writes a checkpoint of each root that the node serves, on a schedule, for outsiders to keep.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use tenzro_evidence::{Period, Scope, Target};
use tenzro_primitives::Did;
use tenzro_runtime::state::State;
use tenzro_store::Store;

/// How soon a new root gets its first, and a failure another try.
const LONGEST_NAP: Duration = Duration::from_secs(600);

pub async fn write_on_schedule(store: Arc<Store>, directory: PathBuf, every: Duration) {
    loop {
        tokio::time::sleep((every / 4).min(LONGEST_NAP)).await;
        let report =
            |error: anyhow::Error| tracing::warn!("a checkpoint is not written: {error:#}");
        tokio::task::block_in_place(|| {
            for root in served_roots(&store).map_err(report).unwrap_or_default() {
                write_if_due(&store, &directory, root, every).unwrap_or_else(report);
            }
        });
    }
}

fn served_roots(store: &Store) -> Result<BTreeSet<Did>> {
    let (state, mut roots) = (store.latest_state(), BTreeSet::new());
    for (agent, _) in store.local_agents()? {
        roots.extend(
            state
                .current_terms(agent)?
                .map(|record| record.terms.root_did),
        );
    }
    Ok(roots)
}

/// The directory's own time says when the last one was written, also across a restart.
fn write_if_due(store: &Store, directory: &Path, root: Did, every: Duration) -> Result<()> {
    let (directory, tip) = (directory.join(root.digest().to_string()), store.tip());
    let age = directory
        .metadata()
        .and_then(|directory| directory.modified())
        .ok()
        .and_then(|written| SystemTime::now().duration_since(written).ok());
    let path = directory.join(format!(
        "{:.10}-block-{:010}.json",
        tip.time.to_string(),
        tip.height.0
    ));
    if age.is_some_and(|age| age < every) || path.exists() {
        return Ok(());
    }
    let text = tenzro_export::checkpoint(
        store,
        Scope {
            target: Target::Root(root),
            period: Period::default(),
        },
        tip.height,
    )?;
    fs::create_dir_all(&directory)
        .and_then(|()| tenzro_identity::write_durably(&path, &text))
        .with_context(|| path.display().to_string())
}
