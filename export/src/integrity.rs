//! Works a node's log out again from its entries, and holds it against the chain.
//!
//! Whoever can edit the log can edit the node's copy of the chain, too. So all state is read with its proof, against a
//! block whose certificate leads back to the genesis.

mod certified;
mod scan;

use std::ops::Range;

use serde::Serialize;
use tenzro_audit::{Owner, Session, SessionId};
use tenzro_primitives::{Did, Height, Timestamp};
use tenzro_runtime::state::{State, StateError, keys};
use tenzro_store::Store;

pub(crate) use certified::CertifiedState;
pub(crate) use scan::check_range;

/// Whose sessions are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Log {
    /// Those of every agent under this root.
    Agents(Did),
    /// The admin log of this root or node.
    Admin(Did),
}

#[derive(Clone, Debug, Serialize)]
pub struct Integrity {
    pub chain_intact: bool,
    pub records_checked: u64,
    /// Those of them that the chain has fixed. The rest are held against their signatures and links alone.
    pub records_committed: u64,
    pub sequences: u64,
    /// The sessions that other nodes hold, which only they can check.
    pub sequences_elsewhere: u64,
    pub broken_sequences: u64,
    /// The earliest.
    pub first_break: Option<Break>,
    pub height: Height,
    pub checked_at: Timestamp,
}

/// It names no place if the fault is in the node's copy of the chain.
#[derive(Clone, Debug, Serialize)]
pub struct Break {
    pub sequence_id: Option<SessionId>,
    pub agent_id: Option<Did>,
    pub seq: Option<u64>,
    pub reason: String,
    /// Of the last entry that held.
    #[serde(skip)]
    after: Timestamp,
}

/// A session that this node holds, or should.
pub(crate) struct Sequence {
    pub(crate) session: Session,
    pub(crate) owner: Owner,
    pub(crate) committed: u64,
    /// As far as the log or the chain reaches.
    pub(crate) size: u64,
}

pub fn check_integrity(store: &Store, node: Did, logs: &[Log], now: Timestamp) -> Integrity {
    let height = store.tip().height;
    let mut report = Integrity {
        chain_intact: true,
        records_checked: 0,
        records_committed: 0,
        sequences: 0,
        sequences_elsewhere: 0,
        broken_sequences: 0,
        first_break: None,
        height,
        checked_at: now,
    };
    if let Err(error) = report.check(store, node, logs) {
        report.note(Break::in_chain(&error));
    }
    report
}

impl Integrity {
    fn check(&mut self, store: &Store, node: Did, logs: &[Log]) -> Result<(), StateError> {
        let state = CertifiedState::new(store, self.height)?;
        let (sequences, elsewhere) = sequences(store, &state, node, logs)?;
        // An entry that was written since may be signed by a key that was certified since.
        let state = CertifiedState::new(store, store.tip().height)?;
        (self.sequences, self.sequences_elsewhere) = (sequences.len() as u64, elsewhere);
        for sequence in &sequences {
            let held = match check_range(store, &state, sequence, 0..sequence.size) {
                Ok(()) => sequence.size,
                Err(found) => {
                    let held = found.seq.unwrap_or_default();
                    self.broken_sequences += 1;
                    self.note(found);
                    held
                }
            };
            self.records_checked += held;
            self.records_committed += held.min(sequence.committed);
        }
        Ok(())
    }

    fn note(&mut self, found: Break) {
        self.chain_intact = false;
        if self
            .first_break
            .as_ref()
            .is_none_or(|first| found.after < first.after)
        {
            self.first_break = Some(found);
        }
    }
}

impl Break {
    pub(crate) fn in_chain(error: &StateError) -> Self {
        let reason = format!("the node's copy of the chain does not hold: {error}");
        Self {
            sequence_id: None,
            agent_id: None,
            seq: None,
            reason,
            after: Timestamp::default(),
        }
    }
}

impl Sequence {
    /// With the entry on either side, whose times show that no more belong to it.
    pub(crate) fn around(&self, range: &Range<u64>) -> Range<u64> {
        range.start.saturating_sub(1)..self.size.min(range.end.saturating_add(1))
    }
}

/// Also how many there are on other nodes.
pub(crate) fn sequences(
    store: &Store,
    state: &impl State,
    node: Did,
    logs: &[Log],
) -> Result<(Vec<Sequence>, u64), StateError> {
    let (mut found, mut elsewhere) = (Vec::new(), 0);
    for subject in subjects(state, logs)? {
        let (owner, current) = (state.owner(subject)?, store.session(subject, node));
        let mut sessions = state.sessions(subject)?;
        sessions.extend(Some(current).filter(|current| !sessions.contains(current)));
        for session in sessions {
            let stored = store
                .stored_size(session.id())
                .map_err(|error| StateError::Storage(error.to_string()))?;
            let committed = state
                .get(keys::Head {
                    session: session.id(),
                })?
                .map_or(0, |head| head.size);
            // A node that has moved to another identity still holds the sessions of the old one.
            if session.node != node && stored == 0 {
                elsewhere += 1;
            } else if stored.max(committed) > 0 {
                found.push(Sequence {
                    session,
                    owner: owner.clone(),
                    committed,
                    size: stored.max(committed),
                });
            }
        }
    }
    Ok((found, elsewhere))
}

fn subjects(state: &impl State, logs: &[Log]) -> Result<Vec<Did>, StateError> {
    let mut subjects = Vec::new();
    for log in logs {
        match *log {
            Log::Admin(subject) => subjects.push(subject),
            Log::Agents(root) => {
                for index in 0..state
                    .get(keys::Account { owner: root })?
                    .map_or(0, |account| account.agents)
                {
                    subjects.push(state.require(keys::RootAgent { root, index })?);
                }
            }
        }
    }
    Ok(subjects)
}
