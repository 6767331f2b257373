//! Deletes the versions of the state that nobody reads any more, and what a pruning that was cut short has left.

use std::{sync::Arc, time::Duration};

use tenzro_primitives::Clock;
use tenzro_store::Store;

const LONGEST_NAP: Duration = Duration::from_secs(600);

/// An export reads the state of one block for as long as it runs, so `keep` has to outlast the longest.
pub async fn prune_state(store: Arc<Store>, clock: Arc<dyn Clock>, keep: Duration) {
    if let Err(error) = tokio::task::block_in_place(|| store.prunings.finish()) {
        tracing::warn!(%error, "pruned entries are still on the disk");
    }
    loop {
        tokio::time::sleep((keep / 2).min(LONGEST_NAP)).await;
        let pruned = tokio::task::block_in_place(|| {
            store
                .states
                .prune(store.blocks.height_at(clock.now().minus(keep))?)
        });
        if let Err(error) = pruned {
            tracing::warn!(%error, "old versions of the state are not pruned");
        }
    }
}
