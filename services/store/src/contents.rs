//! What entries hide: their openings, and the payloads that are kept. Pruning leaves them, and only an erasure takes them.

use std::{ops::Range, sync::Arc};

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::{Openings, Part, Payloads, Person, SessionId, SignedEntry};
use tenzro_primitives::Timestamp;

use crate::stockroom::Stockroom;
use crate::{
    StoreError,
    batch::Batch,
    column::Column,
    database::{Database, numbered},
};
use std::collections::{BTreeMap, BTreeSet};

/// It is there from an erasure's first deletion until no file has the rows any more.
const PURGE_DUE_KEY: &[u8] = b"purge_due";

#[derive(Clone)]
pub struct Contents {
    pub(crate) database: Arc<Database>,
}

pub struct StoredOpenings {
    pub seq: u64,
    pub time: Timestamp,
    pub openings: Openings,
}

impl StoredOpenings {
    /// Whether the entry was made for or by the person with this subject, whichever the issuer.
    pub fn is_for(&self, subject: &str) -> bool {
        self.text::<Person>(Part::Person)
            .is_some_and(|person| person.subject == subject)
            || self.text(Part::Client) == Some(Person::console_of(subject))
    }

    fn text<T: serde::de::DeserializeOwned>(&self, part: Part) -> Option<T> {
        serde_json::from_str(self.openings.get(&part)?.text.as_ref()?).ok()
    }
}

impl Contents {
    /// The entry with its openings, unless they are erased. It is only for those who may read the agent's records.
    pub fn open(&self, signed: SignedEntry) -> Result<SignedEntry, StoreError> {
        let row: Option<(Timestamp, Openings)> =
            self.database.get(Column::Openings, &key_of(&signed))?;
        Ok(SignedEntry {
            openings: row.unwrap_or_default().1,
            ..signed
        })
    }

    /// Of a session's entries from `first` on, in order.
    pub fn openings(
        &self,
        session: SessionId,
        first: u64,
    ) -> Result<impl Iterator<Item = Result<StoredOpenings, StoreError>>, StoreError> {
        let prefix = session.encode();
        let rows = self
            .database
            .scan(Column::Openings, &prefix, &numbered(&prefix, first))?;
        Ok(rows.map(|row| {
            let (key, (time, openings)) = row?;
            let seq = key
                .last_chunk()
                .ok_or_else(|| StoreError::Damaged("a key of the openings".into()))?;
            Ok(StoredOpenings {
                seq: u64::from_be_bytes(*seq),
                time,
                openings,
            })
        }))
    }

    pub fn payloads(&self, session: SessionId, seq: u64) -> Result<Payloads, StoreError> {
        Ok(self
            .database
            .get(Column::Payloads, &numbered(&session.encode(), seq))?
            .unwrap_or_default())
    }

    /// Those that have any openings.
    pub fn sessions(&self) -> Result<Vec<SessionId>, StoreError> {
        let mut sessions: BTreeSet<SessionId> = self
            .database
            .prefixes(Column::Openings)?
            .into_iter()
            .collect();
        for shelf in Stockroom::all(&self.database)?
            .iter()
            .filter(|shelf| shelf.column == Column::Openings)
        {
            sessions.extend(SessionId::decode(&mut shelf.first.as_slice()));
        }
        Ok(sessions.into_iter().collect())
    }

    /// Each shelf is written anew once, however many of the ranges it has. They are in order.
    fn erase_shelved(&self, erased: &[Span]) -> Result<(), StoreError> {
        let Some((first, last)) = erased.first().zip(erased.last()) else {
            return Ok(());
        };
        let goes = |key: &[u8]| {
            erased
                .get(erased.partition_point(|span| *span.to <= *key))
                .is_some_and(|span| *span.from <= *key)
        };
        // While its openings are there, an erasure that was cut short is taken up again.
        for column in [Column::Payloads, Column::Openings] {
            self.database.stockroom.remove(
                &self.database,
                column,
                [&first.from, &last.to],
                goes,
            )?;
        }
        Ok(())
    }

    /// Returns once no file of the database has them. It can be repeated, and then costs one look for each range.
    pub fn erase(
        &self,
        erased: impl Iterator<Item = (SessionId, Range<u64>)>,
    ) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        let mut span: Option<Span> = self.database.get(Column::Meta, PURGE_DUE_KEY)?;
        let mut by_session = BTreeMap::<SessionId, Vec<Span>>::new();
        for (session, seqs) in erased {
            let next = self.openings(session, seqs.start)?.next().transpose()?;
            if next.is_some_and(|next| next.seq < seqs.end) {
                let range = Span::of(session, seqs);
                batch.delete_range(Column::Openings, &range.from, &range.to)?;
                batch.delete_range(Column::Payloads, &range.from, &range.to)?;
                by_session.entry(session).or_default().push(range.clone());
                span = Some(range.joined(span));
            }
        }
        let Some(span) = span else { return Ok(()) };
        batch.put(Column::Meta, PURGE_DUE_KEY, &span)?;
        batch.sync()?;
        by_session
            .values()
            .try_for_each(|spans| self.erase_shelved(spans))?;
        self.database.purge(
            &[Column::Openings, Column::Payloads],
            Some(&span.from),
            Some(&span.to),
        )?;
        // A call's intent has had its digest, and its arguments if they were kept.
        self.database.purge(&[Column::Intents], None, None)?;
        let mut batch = self.database.batch();
        batch.delete(Column::Meta, PURGE_DUE_KEY)?;
        batch.sync()
    }
}

/// Between two keys.
#[derive(Clone, Encode, Decode)]
struct Span {
    from: Vec<u8>,
    to: Vec<u8>,
}

impl Span {
    fn of(session: SessionId, seqs: Range<u64>) -> Self {
        let prefix = session.encode();
        Self {
            from: numbered(&prefix, seqs.start),
            to: numbered(&prefix, seqs.end),
        }
    }

    fn joined(self, other: Option<Self>) -> Self {
        match other {
            Some(other) => Self {
                from: self.from.min(other.from),
                to: self.to.max(other.to),
            },
            None => self,
        }
    }
}

pub(crate) fn stage_openings(
    batch: &mut Batch<'_>,
    key: &[u8],
    signed: &SignedEntry,
) -> Result<(), StoreError> {
    if signed.openings.is_empty() {
        return Ok(());
    }
    batch.put(
        Column::Openings,
        key,
        &(signed.entry.time, &signed.openings),
    )
}

pub(crate) fn key_of(signed: &SignedEntry) -> Vec<u8> {
    numbered(&signed.entry.session.id().encode(), signed.entry.seq)
}
