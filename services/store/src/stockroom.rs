//! Rows that have left the disk. A run of them is a shelf: one object in an archive, which the column `Shelves` lists.
//!
//! Reads find them as if they were on the disk. No two shelves overlap, and a row on the disk comes before one on a shelf.

use std::{
    collections::{BTreeSet, VecDeque},
    iter::Peekable,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use parity_scale_codec::{Decode, DecodeAll, Encode};
use parking_lot::Mutex;
use tenzro_primitives::Digest;

use crate::{
    StoreError,
    batch::Batch,
    column::Column,
    database::{Database, decode},
    scan::{RawRow, Rows, Scan},
};

const SHELVES_REMEMBERED: usize = 8;

pub(crate) type Goods = Vec<(Vec<u8>, Vec<u8>)>;

/// Where shelves are kept. Both methods block.
pub trait Archive: Send + Sync {
    /// Returns the new object's name.
    fn put(&self, bytes: Vec<u8>) -> Result<Digest, String>;
    fn get(&self, name: Digest) -> Result<Vec<u8>, String>;
}

#[derive(Clone, Encode, Decode)]
pub(crate) struct Shelf {
    pub(crate) column: Column,
    pub(crate) first: Vec<u8>,
    pub(crate) last: Vec<u8>,
    name: Digest,
}

#[derive(Default)]
pub(crate) struct Stockroom {
    pub(crate) archive: OnceLock<Arc<dyn Archive>>,
    /// Spares a node without shelves every look at their list.
    is_used: AtomicBool,
    /// Held from the upload of a shelf until it is listed.
    pub(crate) moving: Mutex<()>,
    /// The latest is last.
    remembered: Mutex<VecDeque<(Digest, Arc<Goods>)>>,
}

/// A shelf is fetched only when the walk reaches it.
struct Walk<'a> {
    database: &'a Database,
    scan: Scan,
    on_disk: Peekable<Rows<'a>>,
    unpacked: VecDeque<RawRow>,
    ahead: Option<Result<Shelf, StoreError>>,
}

impl Stockroom {
    pub(crate) fn set_used(&self, is_used: bool) {
        self.is_used.store(is_used, Ordering::SeqCst);
    }

    pub(crate) fn get(
        &self,
        database: &Database,
        column: Column,
        key: &[u8],
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let Some(shelf) = self
            .reaching(database, column, key)?
            .filter(|shelf| *shelf.first <= *key)
        else {
            return Ok(None);
        };
        let goods = self.fetch(&shelf)?;
        let place = goods.binary_search_by(|(known, _)| known.as_slice().cmp(key));
        Ok(place.ok().map(|place| goods[place].1.clone()))
    }

    /// Adds the shelved rows to those of the disk.
    pub(crate) fn beneath<'a>(
        &self,
        database: &'a Database,
        scan: Scan,
        on_disk: Rows<'a>,
    ) -> Rows<'a> {
        match self.first_on(database, &scan).transpose() {
            None => on_disk,
            ahead => Box::new(Walk {
                database,
                scan,
                on_disk: on_disk.peekable(),
                unpacked: VecDeque::new(),
                ahead,
            }),
        }
    }

    /// The first shelf that does not end before `key`.
    pub(crate) fn reaching(
        &self,
        database: &Database,
        column: Column,
        key: &[u8],
    ) -> Result<Option<Shelf>, StoreError> {
        self.nearest(database, column, listing_from(column, key))
    }

    /// The last shelf that ends before `key`.
    pub(crate) fn before(
        &self,
        database: &Database,
        column: Column,
        key: &[u8],
    ) -> Result<Option<Shelf>, StoreError> {
        if !self.may_have(column) {
            return Ok(None);
        }
        let own_key = listed_as(column, key);
        let mut rows = database.on_disk(&listing_from(column, key).backwards())?;
        let row = rows.find(|row| {
            row.as_ref()
                .map_or(true, |(listed, _)| **listed != *own_key)
        });
        row.map(|row| decode(Column::Shelves, &row?.1)).transpose()
    }

    pub(crate) fn fetch(&self, shelf: &Shelf) -> Result<Arc<Goods>, StoreError> {
        if let Some((_, goods)) = self
            .remembered
            .lock()
            .iter()
            .find(|(name, _)| *name == shelf.name)
        {
            return Ok(goods.clone());
        }
        let bytes = self
            .archive()?
            .get(shelf.name)
            .map_err(StoreError::Elsewhere)?;
        let goods = Goods::decode_all(&mut bytes.as_slice())
            .map_err(|_| StoreError::Damaged(format!("the shelf {}", shelf.name)))?;
        let goods = Arc::new(goods);
        let mut remembered = self.remembered.lock();
        remembered.push_back((shelf.name, goods.clone()));
        if remembered.len() > SHELVES_REMEMBERED {
            remembered.pop_front();
        }
        Ok(goods)
    }

    /// Uploads these rows, and lists them with the batch. Hold `moving` until that is written.
    pub(crate) fn stage(
        &self,
        batch: &mut Batch<'_>,
        column: Column,
        goods: &Goods,
    ) -> Result<(), StoreError> {
        let Some(((first, _), (last, _))) = goods.first().zip(goods.last()) else {
            return Ok(());
        };
        let name = self
            .archive()?
            .put(goods.encode())
            .map_err(StoreError::Elsewhere)?;
        self.set_used(true);
        batch.put(
            Column::Shelves,
            &listed_as(column, last),
            &Shelf {
                column,
                first: first.clone(),
                last: last.clone(),
                name,
            },
        )
    }

    /// Deletes the shelved rows that `goes` picks, from `from` on and before `to`. Says whether there were any.
    pub(crate) fn remove(
        &self,
        database: &Database,
        column: Column,
        [from, to]: [&[u8]; 2],
        goes: impl Fn(&[u8]) -> bool,
    ) -> Result<bool, StoreError> {
        let _moving = self.moving.lock();
        let mut next = from.to_vec();
        let mut has_removed = false;
        while let Some(shelf) = self
            .reaching(database, column, &next)?
            .filter(|shelf| *shelf.first < *to)
        {
            let goods = self.fetch(&shelf)?;
            let stays = |key: &[u8]| key < from || to <= key || !goes(key);
            let rest: Goods = goods
                .iter()
                .filter(|(key, _)| stays(key))
                .cloned()
                .collect();
            if rest.len() < goods.len() {
                let mut batch = database.batch();
                shelf.stage_unlisting(&mut batch)?;
                self.stage(&mut batch, column, &rest)?;
                batch.sync()?;
                self.remembered.lock().clear();
                has_removed = true;
            }
            next = shelf.past();
        }
        Ok(has_removed)
    }

    pub(crate) fn all(database: &Database) -> Result<Vec<Shelf>, StoreError> {
        database
            .on_disk(&Scan::all(Column::Shelves))?
            .map(|row| decode(Column::Shelves, &row?.1))
            .collect()
    }

    pub(crate) fn names(&self, database: &Database) -> Result<BTreeSet<Digest>, StoreError> {
        let _moving = self.moving.lock();
        Ok(Self::all(database)?
            .into_iter()
            .map(|shelf| shelf.name)
            .collect())
    }

    fn first_on(&self, database: &Database, scan: &Scan) -> Result<Option<Shelf>, StoreError> {
        let reaching = self.reaching(database, scan.column, &scan.from)?;
        let shelf = match reaching {
            Some(shelf) if !scan.is_backwards || shelf.first <= scan.from => Some(shelf),
            _ if scan.is_backwards => self.before(database, scan.column, &scan.from)?,
            _ => None,
        };
        Ok(shelf.filter(|shelf| shelf.may_have(&scan.prefix)))
    }

    fn after_on(
        &self,
        database: &Database,
        scan: &Scan,
        shelf: &Shelf,
    ) -> Result<Option<Shelf>, StoreError> {
        let next = if scan.is_backwards {
            self.before(database, scan.column, &shelf.first)?
        } else {
            self.reaching(database, scan.column, &shelf.past())?
        };
        Ok(next.filter(|shelf| shelf.may_have(&scan.prefix)))
    }

    fn nearest(
        &self,
        database: &Database,
        column: Column,
        listing: Scan,
    ) -> Result<Option<Shelf>, StoreError> {
        if !self.may_have(column) {
            return Ok(None);
        }
        database
            .on_disk(&listing)?
            .next()
            .map(|row| decode(Column::Shelves, &row?.1))
            .transpose()
    }

    fn may_have(&self, column: Column) -> bool {
        column.is_shelvable() && self.is_used.load(Ordering::SeqCst)
    }

    fn archive(&self) -> Result<&Arc<dyn Archive>, StoreError> {
        self.archive.get().ok_or_else(|| {
            StoreError::Elsewhere(
                "old rows are in the node's replica, and its settings name none".into(),
            )
        })
    }
}

impl Shelf {
    /// The lowest key after it.
    pub(crate) fn past(&self) -> Vec<u8> {
        [&self.last[..], &[0]].concat()
    }

    pub(crate) fn stage_unlisting(&self, batch: &mut Batch<'_>) -> Result<(), StoreError> {
        batch.delete(Column::Shelves, &listed_as(self.column, &self.last))
    }

    fn may_have(&self, prefix: &[u8]) -> bool {
        *prefix <= *self.last && (*self.first <= *prefix || self.first.starts_with(prefix))
    }
}

impl Walk<'_> {
    fn is_at_next_shelf(&mut self) -> bool {
        let (Some(Ok(shelf)), Some(Ok((key, _)))) = (&self.ahead, self.on_disk.peek()) else {
            return true;
        };
        let near_end = if self.scan.is_backwards {
            &shelf.last
        } else {
            &shelf.first
        };
        self.scan.order(near_end, key).is_le()
    }

    fn unpack(&mut self, shelf: &Shelf) -> Result<(), StoreError> {
        let stockroom = &self.database.stockroom;
        let goods = stockroom.fetch(shelf)?;
        let wanted = goods.iter().filter(|(key, _)| self.scan.takes(key));
        let rows = wanted.map(|(key, value)| (key[..].into(), value[..].into()));
        self.unpacked = if self.scan.is_backwards {
            rows.rev().collect()
        } else {
            rows.collect()
        };
        self.ahead = stockroom
            .after_on(self.database, &self.scan, shelf)
            .transpose();
        Ok(())
    }
}

impl Iterator for Walk<'_> {
    type Item = Result<RawRow, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.unpacked.is_empty()
            && self.is_at_next_shelf()
            && let Some(shelf) = self.ahead.take()
        {
            if let Err(error) = shelf.and_then(|shelf| self.unpack(&shelf)) {
                return Some(Err(error));
            }
        }
        let order = match (self.on_disk.peek(), self.unpacked.front()) {
            (Some(Ok((own, _))), Some((shelved, _))) => self.scan.order(own, shelved),
            (None, _) => std::cmp::Ordering::Greater,
            _ => std::cmp::Ordering::Less,
        };
        let shelved = order.is_ge().then(|| self.unpacked.pop_front()).flatten();
        if order.is_gt() {
            shelved.map(Ok)
        } else {
            self.on_disk.next()
        }
    }
}

fn listed_as(column: Column, key: &[u8]) -> Vec<u8> {
    [&column.encode()[..], key].concat()
}

fn listing_from(column: Column, key: &[u8]) -> Scan {
    Scan::from(Column::Shelves, &column.encode(), &listed_as(column, key))
}
