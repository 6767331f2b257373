//! Deletes old entries, and old versions of the state.

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::{AdminAction, Pruning, SessionId, tree::Frontier};
use tenzro_primitives::{Did, Height, Timestamp};

use crate::{
    Mark, Store, StoreError,
    database::{Column, numbered},
};

const FLOOR_KEY: &[u8] = b"state_floor";
const BATCH_ROWS: usize = 10_000;

/// A row of the state that a later version has replaced.
#[derive(Encode, Decode)]
pub(crate) enum Stale {
    TreeNode(Vec<u8>),
    Value(Vec<u8>),
}

impl Store {
    /// As the admin log has it. Its entries count as gone from then on.
    pub fn pruning(&self, session: SessionId) -> Result<Option<Pruning>, StoreError> {
        Ok(self.marked(Mark::Pruned(session))?.and_then(|signed| {
            match signed.entry.admin_action()? {
                AdminAction::Pruned(pruning) => Some(pruning.clone()),
                _ => None,
            }
        }))
    }

    /// The `seq` of the first entry that is not pruned.
    pub fn first_kept(&self, session: SessionId) -> Result<u64, StoreError> {
        Ok(self.pruning(session)?.map_or(0, |pruning| pruning.entries))
    }

    /// Takes up the prunings that a crash cut short.
    pub fn finish_prunings(&self) -> Result<(), StoreError> {
        for signed in self.all_marked(Mark::PRUNED)? {
            let Some(gap) = signed.entry.gap() else {
                continue;
            };
            if self
                .entries(gap.session, 0)?
                .next()
                .transpose()?
                .is_some_and(|first| first.entry.seq < gap.seqs.end)
            {
                self.delete_pruned(gap.session, signed.entry.session.subject)?;
            }
        }
        Ok(())
    }

    /// Deletes what the admin log says is pruned, but for the hashes that later proofs and links need. It can be repeated.
    pub fn delete_pruned(&self, session: SessionId, tenant: Did) -> Result<(), StoreError> {
        let Some(pruning) = self.pruning(session)? else {
            return Ok(());
        };
        let prefix = session.encode();
        let mut batch = self.database.batch();
        let frontier = frontier_of(&pruning)?;
        let ends = [
            (Column::Hashes, frontier.next_index()),
            (Column::ChainHashes, pruning.entries.saturating_sub(1)),
            (Column::Receipts, pruning.entries + 1),
        ];
        for (column, end) in ends {
            batch.delete_range(column, &numbered(&prefix, 0), &numbered(&prefix, end))?;
        }
        for (index, peak) in frontier.stored_peaks() {
            batch.put(Column::Hashes, &numbered(&prefix, index), &peak)?;
        }
        batch.sync()?;
        let mut entries = self
            .entries(session, 0)?
            .take_while(|signed| {
                signed
                    .as_ref()
                    .map_or(true, |signed| signed.entry.seq < pruning.entries)
            })
            .peekable();
        while entries.peek().is_some() {
            let mut batch = self.log_batch();
            entries
                .by_ref()
                .take(BATCH_ROWS)
                .try_for_each(|signed| batch.delete_entry(&signed?, tenant))?;
            batch.sync()?;
        }
        self.database.compact(
            Column::Entries,
            &numbered(&prefix, 0),
            &numbered(&prefix, pruning.entries),
        )
    }

    /// The state of an earlier block can no longer be read. That of its committee can, since a peer that syncs needs it.
    pub fn state_floor(&self) -> Result<Height, StoreError> {
        Ok(self
            .database
            .get(Column::Meta, FLOOR_KEY)?
            .unwrap_or_default())
    }

    /// Keeps the state of `floor` and later blocks. A crash can undo its last steps, and leaves none half done.
    pub fn prune_state(&self, floor: Height) -> Result<(), StoreError> {
        let start = self.state_floor()?;
        let floor = floor.min(self.tip().height);
        let mut batch = self.database.batch();
        let mut rows = 0;
        for height in (start.0..floor.0).map(|height| height + 1) {
            let key = numbered(&[], height);
            for stale in self
                .database
                .get::<Vec<Stale>>(Column::Stale, &key)?
                .unwrap_or_default()
            {
                match stale {
                    Stale::TreeNode(key) => batch.delete(Column::TreeNodes, &key)?,
                    Stale::Value(key) => batch.delete(Column::Values, &key)?,
                }
                rows += 1;
            }
            batch.delete(Column::Stale, &key)?;
            if rows >= BATCH_ROWS || height == floor.0 {
                batch.put(Column::Meta, FLOOR_KEY, &Height(height))?;
                std::mem::replace(&mut batch, self.database.batch()).write_unsynced()?;
                rows = 0;
            }
        }
        Ok(())
    }

    /// The latest block that is no later than `time`.
    pub fn height_at(&self, time: Timestamp) -> Result<Height, StoreError> {
        let mut low = 0;
        let mut high = self.tip().height.0;
        while low < high {
            let middle = (low + high).div_ceil(2);
            let is_early = self
                .block(Height(middle))?
                .is_some_and(|decided| decided.block.header.time <= time);
            (low, high) = if is_early {
                (middle, high)
            } else {
                (low, middle - 1)
            };
        }
        Ok(Height(low))
    }
}

pub(crate) fn frontier_of(pruning: &Pruning) -> Result<Frontier, StoreError> {
    Frontier::resume(pruning.entries, pruning.frontier.clone())
        .ok_or_else(|| StoreError::Damaged(format!("the pruning of session {}", pruning.session)))
}
