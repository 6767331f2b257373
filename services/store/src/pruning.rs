//! Deletes old entries, once the admin log says that they are pruned.

use std::sync::Arc;

use parity_scale_codec::Encode;
use tenzro_audit::{AdminAction, Pruning, SessionId, tree::Frontier};
use tenzro_primitives::Did;

use crate::Place;
use crate::{
    Mark, StoreError,
    column::Column,
    database::{Database, numbered},
    log::Log,
};

const BATCH_ROWS: usize = 10_000;

#[derive(Clone)]
pub struct Prunings {
    pub(crate) database: Arc<Database>,
    pub(crate) log: Log,
}

impl Prunings {
    /// As the admin log has it. Its entries count as gone from then on.
    pub fn of(&self, session: SessionId) -> Result<Option<Pruning>, StoreError> {
        Ok(self.log.marked(Mark::Pruned(session))?.and_then(|signed| {
            match signed.entry.admin_action()? {
                AdminAction::Pruned(pruning) => Some(pruning.clone()),
                _ => None,
            }
        }))
    }

    /// The `seq` of the first entry that is not pruned.
    pub fn first_kept(&self, session: SessionId) -> Result<u64, StoreError> {
        Ok(self.of(session)?.map_or(0, |pruning| pruning.entries))
    }

    /// Takes up the prunings that a crash cut short.
    pub fn finish(&self) -> Result<(), StoreError> {
        for signed in self.log.all_marked(Mark::PRUNED)? {
            let Some(gap) = signed.entry.gap() else {
                continue;
            };
            if self
                .log
                .entries(gap.session, 0)?
                .next()
                .transpose()?
                .is_some_and(|first| first.entry.seq < gap.seqs.end)
            {
                self.delete(gap.session, signed.entry.session.subject)?;
            }
        }
        Ok(())
    }

    /// Deletes what the admin log says is pruned, but for the hashes that later proofs and links need. It can be repeated.
    pub fn delete(&self, session: SessionId, tenant: Did) -> Result<(), StoreError> {
        let Some(pruning) = self.of(session)? else {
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
        self.delete_shelved_timeline(&pruning, tenant)?;
        let mut entries = self
            .log
            .entries(session, 0)?
            .take_while(|signed| {
                signed
                    .as_ref()
                    .map_or(true, |signed| signed.entry.seq < pruning.entries)
            })
            .peekable();
        while entries.peek().is_some() {
            let mut batch = self.log.batch();
            entries
                .by_ref()
                .take(BATCH_ROWS)
                .try_for_each(|signed| batch.delete_entry(&signed?, tenant))?;
            batch.sync()?;
        }
        self.delete_shelved(&pruning, ends)?;
        self.database.compact(
            Column::Entries,
            &numbered(&prefix, 0),
            &numbered(&prefix, pruning.entries),
        )
    }

    /// It needs the last pruned entry, so it comes before any is deleted.
    fn delete_shelved_timeline(&self, pruning: &Pruning, tenant: Did) -> Result<(), StoreError> {
        let stockroom = &self.database.stockroom;
        let is_pruned = |key: &[u8]| {
            Place::of_key(key)
                .is_ok_and(|place| place.session == pruning.session && place.seq < pruning.entries)
        };
        if let Some(last) = self
            .log
            .entry(pruning.session, pruning.entries.saturating_sub(1))?
        {
            let prefix = tenant.encode();
            let end = numbered(&prefix, last.entry.time.plus_millis(1).as_millis());
            stockroom.remove(&self.database, Column::Timeline, [&prefix, &end], is_pruned)?;
        }
        Ok(())
    }

    /// The entries go last, since a pruning is taken up again for as long as they are there.
    fn delete_shelved(
        &self,
        pruning: &Pruning,
        ends: [(Column, u64); 3],
    ) -> Result<(), StoreError> {
        let stockroom = &self.database.stockroom;
        let prefix = pruning.session.encode();
        for (column, end) in ends.into_iter().chain([(Column::Entries, pruning.entries)]) {
            stockroom.remove(
                &self.database,
                column,
                [&prefix, &numbered(&prefix, end)],
                |_| true,
            )?;
        }
        Ok(())
    }
}

pub(crate) fn frontier_of(pruning: &Pruning) -> Result<Frontier, StoreError> {
    Frontier::resume(pruning.entries, pruning.frontier.clone())
        .ok_or_else(|| StoreError::Damaged(format!("the pruning of session {}", pruning.session)))
}
