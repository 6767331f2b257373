//! Keeps the disk bounded: old versions of the state go, and so do old entries where there is a replica.

use std::{sync::Arc, time::Duration};

use tenzro_primitives::Clock;
use tenzro_store::Store;

const LONGEST_NAP: Duration = Duration::from_secs(600);
const SHELVE_EVERY: Duration = Duration::from_secs(6 * 3600);

/// An export reads the state of one block for as long as it runs, so `keep` has to outlast the longest.
pub async fn prune_state(store: Arc<Store>, clock: Arc<dyn Clock>, keep: Duration) {
    if let Err(error) = tokio::task::block_in_place(|| store.prunings.finish()) {
        tracing::warn!(%error, "pruned entries are still on the disk");
    }
    loop {
        tokio::time::sleep((keep / 2).min(LONGEST_NAP)).await;
        let pruned = tokio::task::block_in_place(|| {
            store.states.prune(
                store
                    .blocks
                    .height_at(clock.now().minus(keep), store.states.floor()?)?,
            )
        });
        if let Err(error) = pruned {
            tracing::warn!(%error, "old versions of the state are not pruned");
        }
    }
}

/// Has the entries and blocks that are older than `keep` leave the disk for the replica.
pub async fn shelve_old_rows(store: Arc<Store>, clock: Arc<dyn Clock>, keep: Duration) {
    loop {
        if let Err(error) =
            tokio::task::block_in_place(|| store.shelves.put_away(clock.now().minus(keep)))
        {
            tracing::warn!(%error, "old entries stay on the disk for now");
        }
        tokio::time::sleep(SHELVE_EVERY).await;
    }
}
