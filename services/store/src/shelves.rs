//! Moves old rows from the disk to shelves, and back. What the next call needs always stays.

use std::{collections::BTreeSet, sync::Arc};

use parity_scale_codec::Encode;
use tenzro_audit::{SessionId, tree::HashSource};
use tenzro_primitives::{Did, DidKind, Digest, Height, Timestamp};

use crate::{
    Archive, Blocks, Log, StoreError,
    column::Column,
    database::{Database, numbered},
    scan::Scan,
    stockroom::{Goods, Stockroom},
};

/// Fewer rows than this are not worth an object of their own.
const MIN_ROWS: usize = 256;
const MIN_BYTES: usize = 256 << 10;
const MAX_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub struct Shelves {
    pub(crate) database: Arc<Database>,
    pub(crate) blocks: Blocks,
    pub(crate) log: Log,
}

impl Shelves {
    /// Only the first archive counts.
    pub fn keep_in(&self, archive: Arc<dyn Archive>) {
        _ = self.database.stockroom.archive.set(archive);
    }

    /// Of the objects that are in use.
    pub fn names(&self) -> Result<BTreeSet<Digest>, StoreError> {
        self.database.stockroom.names(&self.database)
    }

    /// The `seq` from which on a session's entries are on the disk.
    pub fn first_on_disk(&self, session: SessionId) -> Result<u64, StoreError> {
        let prefix = session.encode();
        let top = self.database.stockroom.before(
            &self.database,
            Column::Entries,
            &numbered(&prefix, u64::MAX),
        )?;
        let last = top.and_then(|shelf| shelf.last.strip_prefix(&prefix[..])?.try_into().ok());
        Ok(last.map_or(0, |last| u64::from_be_bytes(last) + 1))
    }

    /// Shelves the blocks, and the agents' committed entries, from before this time.
    pub fn put_away(&self, before: Timestamp) -> Result<(), StoreError> {
        for session in self
            .blocks
            .committed_sessions()?
            .into_iter()
            .filter(|session| session.subject.kind() == DidKind::Agent)
        {
            self.put_away_session(session.id(), before)?;
        }
        for tenant in self.database.prefixes::<Did>(Column::Timeline)? {
            let prefix = tenant.encode();
            self.put_away_below(Column::Timeline, &prefix, before.as_millis(), &[])?;
        }
        let first = Height(self.first_number_on_disk(Column::Blocks, &[])?);
        // A pack can be asked for as of any block whose state is kept.
        let end = self
            .blocks
            .height_at(before, first)?
            .min(self.blocks.states.floor()?);
        self.put_away_below(Column::Blocks, &[], end.0, &[])
    }

    /// Puts every shelved row back on the disk.
    pub fn bring_back(&self) -> Result<(), StoreError> {
        for shelf in Stockroom::all(&self.database)? {
            let mut batch = self.database.batch();
            for (key, value) in self.database.stockroom.fetch(&shelf)?.iter() {
                batch.put_raw(shelf.column, key, value)?;
            }
            shelf.stage_unlisting(&mut batch)?;
            batch.sync()?;
        }
        Ok(())
    }

    fn put_away_session(&self, session: SessionId, before: Timestamp) -> Result<(), StoreError> {
        let Some(end) = self.last_old_seq(session, before)? else {
            return Ok(());
        };
        let prefix = session.encode();
        self.put_away_below(Column::Lines, &prefix, end, &[])?;
        if self.log.entry(session, end)?.is_none() {
            return Ok(());
        }
        // Later entries build on the peaks of the tree.
        let frontier = self.log.session_tree(session).frontier(end)?;
        let peaks: Vec<_> = frontier
            .stored_peaks()
            .map(|(index, _)| numbered(&prefix, index))
            .collect();
        self.put_away_below(Column::Hashes, &prefix, frontier.next_index(), &peaks)?;
        for column in [
            Column::Entries,
            Column::ChainHashes,
            Column::Receipts,
            Column::Openings,
            Column::Payloads,
        ] {
            self.put_away_below(column, &prefix, end, &[])?;
        }
        Ok(())
    }

    /// That of the last committed line on the disk that ends before this time.
    fn last_old_seq(
        &self,
        session: SessionId,
        before: Timestamp,
    ) -> Result<Option<u64>, StoreError> {
        let prefix = session.encode();
        let mut last = None;
        for row in self
            .database
            .on_disk(&Scan::from(Column::Lines, &prefix, &prefix))?
        {
            let stored: crate::StoredLine = crate::database::decode(Column::Lines, &row?.1)?;
            if stored.line.last_time >= before {
                break;
            }
            last = Some(stored.line.end() - 1);
        }
        Ok(last)
    }

    /// The rows under `prefix` whose number is below `end`. The last row there is stays on the disk, and so do those of `kept`.
    fn put_away_below(
        &self,
        column: Column,
        prefix: &[u8],
        end: u64,
        kept: &[Vec<u8>],
    ) -> Result<(), StoreError> {
        let stockroom = &self.database.stockroom;
        let mut has_moved = false;
        loop {
            let _moving = stockroom.moving.lock();
            let goods = self.next_load(column, prefix, end)?;
            if goods.len() < MIN_ROWS && goods.encoded_size() < MIN_BYTES {
                break;
            }
            let mut batch = self.database.batch();
            stockroom.stage(&mut batch, column, &goods)?;
            for (key, _) in goods.iter().filter(|(key, _)| !kept.contains(key)) {
                batch.delete(column, key)?;
            }
            batch.sync()?;
            has_moved = true;
        }
        if has_moved {
            self.database
                .compact(column, prefix, &numbered(prefix, end))?;
        }
        Ok(())
    }

    fn next_load(&self, column: Column, prefix: &[u8], end: u64) -> Result<Goods, StoreError> {
        let limit = numbered(prefix, end);
        let top =
            self.database
                .stockroom
                .before(&self.database, column, &numbered(prefix, u64::MAX))?;
        let from = top
            .filter(|shelf| shelf.last.starts_with(prefix))
            .map_or(prefix.into(), |shelf| shelf.past());
        let mut rows = self
            .database
            .on_disk(&Scan::from(column, prefix, &from))?
            .peekable();
        let mut goods = Goods::new();
        let mut bytes = 0;
        while bytes < MAX_BYTES
            && let Some((key, value)) = rows.next().transpose()?
            && *key < *limit
            && rows.peek().is_some()
        {
            bytes += key.len() + value.len();
            goods.push((key.into(), value.into()));
        }
        Ok(goods)
    }

    fn first_number_on_disk(&self, column: Column, prefix: &[u8]) -> Result<u64, StoreError> {
        let first = self
            .database
            .on_disk(&Scan::from(column, prefix, prefix))?
            .next()
            .transpose()?;
        Ok(first
            .and_then(|(key, _)| key.last_chunk().copied())
            .map_or(0, u64::from_be_bytes))
    }
}
