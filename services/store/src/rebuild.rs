//! Fills a new store from an old one's records alone, and tells where the two differ.

use std::cmp::Ordering;

use parity_scale_codec::Encode;
use tenzro_audit::{Session, tree::Frontier};
use tenzro_primitives::DidKind;
use tenzro_runtime::state::{State, keys};

use crate::{Store, StoreError, column::Column, database::numbered, pruning::frontier_of};
use tenzro_primitives::Height;

const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 1 << 20;
/// What follows from nothing else.
const RECORDS: [Column; 21] = [
    Column::Posts,
    Column::Pool,
    Column::Stamps,
    Column::Outbox,
    Column::People,
    Column::Openings,
    Column::Payloads,
    Column::Meta,
    Column::Proposals,
    Column::Entries,
    Column::ChainHashes,
    Column::Intents,
    Column::Pending,
    Column::Receipts,
    Column::Agents,
    Column::Revoked,
    Column::Definitions,
    Column::Owners,
    Column::ApiKeys,
    Column::Packages,
    Column::PackageKeys,
];

impl Store {
    /// This store has replayed all of the source's blocks, and has nothing else yet. `progress` hears of entries as they are indexed.
    pub fn rebuild_from(&self, source: &Self, progress: &dyn Fn(u64)) -> Result<(), StoreError> {
        self.states
            .prune(source.states.floor().unwrap_or_default())?;
        let base = source.blocks.base()?;
        let unreplayed = [
            Column::Blocks,
            Column::BlockLog,
            Column::Lines,
            Column::Passkeys,
        ]
        .into_iter()
        .filter(|_| base > Height::GENESIS);
        RECORDS
            .into_iter()
            .chain(unreplayed)
            .try_for_each(|column| self.copy_column(source, column))?;
        // A replica takes a database with fewer syncs than it has seen for an old copy.
        let mut batch = self.database.batch();
        batch.put(
            Column::Syncs,
            &[],
            &(self.database.syncs()? + source.database.syncs()?),
        )?;
        batch.write_unsynced()?;

        // The admin logs say what is pruned, and a later one overrules an earlier one.
        let (mut admin_logs, mut of_agents): (Vec<_>, Vec<_>) = self
            .log
            .held_sessions()?
            .into_iter()
            .partition(|session| session.subject.kind() != DidKind::Agent);
        admin_logs.sort_by_cached_key(|session| {
            let first = self.log.entry(session.id(), 0).ok().flatten();
            (
                self.has_adopted(session.node).unwrap_or_default(),
                first.map(|first| first.entry.time),
            )
        });
        admin_logs
            .iter()
            .try_for_each(|session| self.index(session, progress))?;
        let mut emptied = self.blocks.committed_sessions()?;
        emptied.retain(|session| {
            self.prunings
                .of(session.id())
                .is_ok_and(|pruning| pruning.is_some())
                && self
                    .log
                    .last_entry(session.id())
                    .is_ok_and(|last| last.is_none())
        });
        of_agents.extend(emptied);
        of_agents
            .iter()
            .try_for_each(|session| self.index(session, progress))?;
        self.database.flush()
    }

    pub(crate) fn copy_column(&self, source: &Self, column: Column) -> Result<(), StoreError> {
        let mut rows = source.database.raw_rows(column)?.peekable();
        while rows.peek().is_some() {
            let mut batch = self.database.batch();
            let mut bytes = 0;
            while bytes < BATCH_BYTES
                && let Some((key, value)) = rows.next().transpose()?
            {
                bytes += key.len() + value.len();
                batch.put_raw(column, &key, &value)?;
            }
            batch.write_unsynced()?;
        }
        Ok(())
    }

    /// The columns in which the two stores differ, each with the count of such rows.
    pub fn differences(&self, other: &Self) -> Result<Vec<(&'static str, u64)>, StoreError> {
        let mut found = Vec::new();
        // A state that began at a snapshot has other versions in its keys. Its root is checked with each block.
        let began_later = self.blocks.base()? > Height::GENESIS;
        let is_compared = |column: &&Column| match column {
            Column::Syncs | Column::Shelves => false,
            Column::TreeNodes | Column::Values | Column::Stale => !began_later,
            _ => true,
        };
        for &column in Column::ALL.iter().filter(is_compared) {
            let mut ours = self.database.raw_rows(column)?;
            let mut theirs = other.database.raw_rows(column)?;
            let mut count = 0;
            let mut left = ours.next().transpose()?;
            let mut right = theirs.next().transpose()?;
            while left.is_some() || right.is_some() {
                count += u64::from(left != right);
                let order = match (&left, &right) {
                    (Some((left, _)), Some((right, _))) => left.cmp(right),
                    (Some(_), None) => Ordering::Less,
                    _ => Ordering::Greater,
                };
                if order.is_le() {
                    left = ours.next().transpose()?;
                }
                if order.is_ge() {
                    right = theirs.next().transpose()?;
                }
            }
            found.extend((count > 0).then_some((column.name(), count)));
        }
        Ok(found)
    }

    /// It ends at the first entry that is unreadable or out of place, which the check of the log then names.
    fn index(&self, session: &Session, progress: &dyn Fn(u64)) -> Result<(), StoreError> {
        let id = session.id();
        let state = self.latest_state();
        let tenant = state.owner(session.subject)?.tenant;
        let pruning = self.prunings.of(id)?;
        let mut frontier = pruning
            .as_ref()
            .map(frontier_of)
            .transpose()?
            .unwrap_or_else(Frontier::default);
        let mut peaks = self.database.batch();
        for (index, peak) in frontier.stored_peaks() {
            peaks.put(Column::Hashes, &numbered(&id.encode(), index), &peak)?;
        }
        peaks.write_unsynced()?;

        let is_adopted = self.has_adopted(session.node)?;
        let first = frontier.size();
        let mut entries = self
            .log
            .entries(id, first)?
            .map_while(Result::ok)
            .zip(first..)
            .take_while(|(signed, seq)| signed.entry.seq == *seq)
            .peekable();
        while entries.peek().is_some() {
            let mut batch = self.log.batch();
            let before = frontier.size();
            entries
                .by_ref()
                .take(BATCH_ROWS)
                .try_for_each(|(signed, _)| {
                    let hashes = frontier.push(&signed.hash);
                    if !is_adopted {
                        return batch.index_entry(&signed, &hashes, tenant);
                    }
                    self.adopt_mark(&signed)?;
                    batch.index_unmarked(&signed, &hashes, tenant)
                })?;
            if state
                .get(keys::Head { session: id })?
                .map_or(0, |head| head.size)
                < frontier.size()
            {
                batch.put_pending(session)?;
            }
            batch.sync()?;
            progress(frontier.size() - before);
        }
        Ok(())
    }
}
