//! Chooses the entries whose contents are to be erased, and erases them.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    path::{Path, PathBuf},
};

use tenzro_audit::{Outcome, Part, Session, SessionId};
use tenzro_primitives::{Did, Timestamp};
use tenzro_store::{Store, StoreError, StoredOpenings};

use crate::{ExportError, ledger::ErasureLedger};

/// An entry is chosen if it meets all that is given.
#[derive(Default)]
pub struct Choice {
    pub agent: Option<Did>,
    pub session: Option<SessionId>,
    pub seqs: Vec<u64>,
    pub from: Option<Timestamp>,
    pub before: Option<Timestamp>,
    /// By their subject, whichever the issuer.
    pub person: Option<String>,
}

#[derive(Default)]
pub struct Erasure {
    ranges: BTreeMap<SessionId, Vec<Range<u64>>>,
    /// How many entries each agent has among them.
    pub counts: BTreeMap<Did, u64>,
}

impl Erasure {
    /// Entries that are erased already are not among them.
    pub fn plan(store: &Store, choice: &Choice) -> Result<Self, ExportError> {
        let mut erasure = Self::default();
        for id in store.contents.sessions()? {
            let agent = session_of(store, id)?.subject;
            if choice.agent.is_some_and(|chosen| chosen != agent)
                || choice.session.is_some_and(|chosen| chosen != id)
            {
                continue;
            }
            let mut shared_salts = HashSet::new();
            let last = choice.seqs.iter().max().copied().unwrap_or(u64::MAX);
            for row in store
                .contents
                .openings(id, choice.seqs.iter().min().copied().unwrap_or(0))?
            {
                match row? {
                    row if row.seq > last => break,
                    row if choice.takes(&row) => {
                        erasure.add(agent, id, row.seq);
                        if is_of_an_approval(store, id, row.seq)? {
                            shared_salts.extend(salt_of_arguments(&row));
                        }
                    }
                    _ => {}
                }
            }
            if !shared_salts.is_empty() {
                for row in store.contents.openings(id, 0)? {
                    let row = row?;
                    if !choice.takes(&row)
                        && salt_of_arguments(&row).is_some_and(|salt| shared_salts.contains(&salt))
                    {
                        erasure.add(agent, id, row.seq);
                    }
                }
            }
        }
        if !choice.seqs.is_empty() && erasure.ranges.len() > 1 {
            let sessions: Vec<_> = erasure.ranges.keys().map(ToString::to_string).collect();
            return Err(ExportError::BadQuestion(format!(
                "several sessions have such an entry; name one of {}",
                sessions.join(", ")
            )));
        }
        Ok(erasure)
    }

    /// `directory` is the node's data directory. Returns the backups that could not be told.
    pub fn carry_out(self, store: &Store, directory: &Path) -> Result<Vec<PathBuf>, ExportError> {
        let ledger = ErasureLedger::add_to(directory, self.ranges.into())?;
        // The backups come first, since after a crash the node finishes only its own part.
        let unreached = ErasureLedger::note_in_backups(directory);
        ledger.apply(store)?;
        unreached
    }

    fn add(&mut self, agent: Did, session: SessionId, seq: u64) {
        *self.counts.entry(agent).or_default() += 1;
        let ranges = self.ranges.entry(session).or_default();
        match ranges.last_mut() {
            Some(last) if last.end == seq => last.end += 1,
            _ => ranges.push(seq..seq + 1),
        }
    }
}

impl Choice {
    fn takes(&self, row: &StoredOpenings) -> bool {
        (self.seqs.is_empty() || self.seqs.contains(&row.seq))
            && self.from.is_none_or(|from| from <= row.time)
            && self.before.is_none_or(|before| row.time < before)
            && self
                .person
                .as_ref()
                .is_none_or(|subject| row.is_for(subject))
    }
}

/// A held call and the call that runs by its approval have the same opening, so neither is erased without the other.
fn is_of_an_approval(store: &Store, session: SessionId, seq: u64) -> Result<bool, StoreError> {
    // One that is pruned may have been.
    let Some(signed) = store.log.entry(session, seq)? else {
        return Ok(true);
    };
    let call = signed.entry.event.call();
    Ok(call.is_some_and(|call| call.outcome == Outcome::HELD || call.approval.is_some()))
}

fn salt_of_arguments(row: &StoredOpenings) -> Option<[u8; 16]> {
    Some(row.openings.get(&Part::Arguments)?.salt.0)
}

/// Also once all of its entries are pruned.
fn session_of(store: &Store, id: SessionId) -> Result<Session, StoreError> {
    if let Some(last) = store.log.last_entry(id)? {
        return Ok(last.entry.session);
    }
    let first = store.blocks.line_holding(id, 0)?;
    first
        .map(|stored| stored.line.session)
        .ok_or_else(|| StoreError::Damaged(format!("the first line of session {id}")))
}
