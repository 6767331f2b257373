//! A tenant's entries by time, and how many calls each minute had. Both derive from the log.

use std::{collections::HashMap, fmt, str::FromStr, sync::Arc};

use parity_scale_codec::{Decode, DecodeAll, Encode};
use tenzro_audit::{Entry, Outcome, SessionId};
use tenzro_primitives::{Did, Timestamp};

use crate::{
    StoreError,
    batch::Batch,
    column::Column,
    database::{Database, numbered},
};

const MINUTE_MS: u64 = 60_000;

/// Where an entry is in its tenant's timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub time: Timestamp,
    pub session: SessionId,
    pub seq: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Allowed,
    Refused,
    Held,
    /// Not a call.
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, serde::Serialize)]
pub struct Tally {
    pub allowed: u64,
    pub refused: u64,
    pub held: u64,
}

/// By how much one batch changes each class of calls, by the key of the minute.
#[derive(Default)]
pub(crate) struct Tallies(HashMap<Vec<u8>, [i64; 3]>);

#[derive(Clone)]
pub struct Timeline {
    pub(crate) database: Arc<Database>,
}

impl Timeline {
    /// Those that have an entry on this disk.
    pub fn tenants(&self) -> Result<Vec<Did>, StoreError> {
        self.database.prefixes(Column::Timeline)
    }

    /// From `from` on, and after `after`, oldest first.
    pub fn onwards(
        &self,
        tenant: Did,
        from: Timestamp,
        after: Option<Place>,
    ) -> Result<impl Iterator<Item = Result<(Place, Class), StoreError>>, StoreError> {
        let prefix = tenant.encode();
        let start = numbered(&prefix, from.as_millis())
            .max(after.map(|place| place.key(tenant)).unwrap_or_default());
        let rows = self.database.scan(Column::Timeline, &prefix, &start)?;
        Ok(rows
            .map(|row| row.and_then(|(key, class)| Ok((Place::of_key(&key)?, class))))
            .skip_while(move |row| row.as_ref().is_ok_and(|(place, _)| Some(*place) == after)))
    }

    /// From `from` on, oldest first.
    pub fn forwards(
        &self,
        tenant: Did,
        from: Timestamp,
    ) -> Result<impl Iterator<Item = Result<Place, StoreError>>, StoreError> {
        Ok(self.onwards(tenant, from, None)?.map(|row| Ok(row?.0)))
    }

    /// Up to `to`, and before `before`, newest first.
    pub fn backwards(
        &self,
        tenant: Did,
        to: Timestamp,
        before: Option<Place>,
    ) -> Result<impl Iterator<Item = Result<(Place, Class), StoreError>>, StoreError> {
        let prefix = tenant.encode();
        let end = numbered(&prefix, to.plus_millis(1).as_millis());
        let end = before
            .map(|place| place.key(tenant))
            .filter(|key| *key < end)
            .unwrap_or(end);
        let rows = self
            .database
            .scan_backwards(Column::Timeline, &prefix, &end)?;
        Ok(rows
            .map(|row| row.and_then(|(key, class)| Ok((Place::of_key(&key)?, class))))
            .skip_while(move |row| row.as_ref().is_ok_and(|(place, _)| Some(*place) == before)))
    }

    /// The minutes from `from` on that had calls, each with its start.
    pub fn tallies(
        &self,
        tenant: Did,
        from: Timestamp,
    ) -> Result<impl Iterator<Item = Result<(Timestamp, Tally), StoreError>>, StoreError> {
        let rows =
            self.database
                .scan(Column::Tallies, &tenant.encode(), &minute_key(tenant, from))?;
        Ok(rows.map(|row| {
            let (key, tally) = row?;
            let start = key.last_chunk().ok_or_else(damaged)?;
            Ok((Timestamp::from_millis(u64::from_be_bytes(*start)), tally))
        }))
    }
}

impl Tallies {
    pub(crate) fn add(
        &mut self,
        batch: &mut Batch<'_>,
        tenant: Did,
        entry: &Entry,
    ) -> Result<(), StoreError> {
        batch.put(
            Column::Timeline,
            &Place::of(entry).key(tenant),
            &self.count(tenant, entry, 1),
        )
    }

    pub(crate) fn remove(
        &mut self,
        batch: &mut Batch<'_>,
        tenant: Did,
        entry: &Entry,
    ) -> Result<(), StoreError> {
        self.count(tenant, entry, -1);
        batch.delete(Column::Timeline, &Place::of(entry).key(tenant))
    }

    /// One thread adds to the present minute, and pruning takes only from minutes long past. So nothing comes between the read and the write.
    pub(crate) fn finish(
        self,
        database: &Database,
        batch: &mut Batch<'_>,
    ) -> Result<(), StoreError> {
        for (key, [allowed, refused, held]) in self.0 {
            // A chart is not worth a refused call.
            let before: Tally = database
                .get(Column::Tallies, &key)
                .ok()
                .flatten()
                .unwrap_or_default();
            let after = Tally {
                allowed: before.allowed.saturating_add_signed(allowed),
                refused: before.refused.saturating_add_signed(refused),
                held: before.held.saturating_add_signed(held),
            };
            if after == Tally::default() {
                batch.delete(Column::Tallies, &key)?
            } else {
                batch.put(Column::Tallies, &key, &after)?
            }
        }
        Ok(())
    }

    fn count(&mut self, tenant: Did, entry: &Entry, change: i64) -> Class {
        let class = match entry.event.call().map(|call| &call.outcome) {
            Some(Outcome::Allowed {}) => Class::Allowed,
            Some(Outcome::Refused { .. }) => Class::Refused,
            Some(Outcome::Held {}) => Class::Held,
            None => return Class::Other,
        };
        self.0.entry(minute_key(tenant, entry.time)).or_default()[class as usize] += change;
        class
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.allowed += other.allowed;
        self.refused += other.refused;
        self.held += other.held;
    }
}

impl Place {
    fn of(entry: &Entry) -> Self {
        Self {
            time: entry.time,
            session: entry.session.id(),
            seq: entry.seq,
        }
    }

    /// Its bytes sort as its parts do.
    fn key(self, tenant: Did) -> Vec<u8> {
        (
            tenant,
            self.time.as_millis().to_be_bytes(),
            self.session,
            self.seq.to_be_bytes(),
        )
            .encode()
    }

    pub(crate) fn of_key(mut key: &[u8]) -> Result<Self, StoreError> {
        let (_, time, session, seq) =
            <(Did, _, _, _)>::decode_all(&mut key).map_err(|_| damaged())?;
        Ok(Self {
            time: Timestamp::from_millis(u64::from_be_bytes(time)),
            session,
            seq: u64::from_be_bytes(seq),
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}-{}-{}",
            self.time.as_millis(),
            self.session,
            self.seq
        )
    }
}

impl FromStr for Place {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.splitn(3, '-');
        let mut read = || {
            Some(Self {
                time: Timestamp::from_millis(parts.next()?.parse().ok()?),
                session: parts.next()?.parse().ok()?,
                seq: parts.next()?.parse().ok()?,
            })
        };
        read().ok_or("this is not the `next` of an earlier page")
    }
}

fn minute_key(tenant: Did, time: Timestamp) -> Vec<u8> {
    numbered(&tenant.encode(), time.as_millis() / MINUTE_MS * MINUTE_MS)
}

fn damaged() -> StoreError {
    StoreError::Damaged("a key of the timeline".into())
}
