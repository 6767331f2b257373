//! Works a node's log out again from its entries, and holds it against the chain.
//!
//! Whoever can edit the log can edit the node's copy of the chain, too. So all state is read with its proof, against a
//! block whose certificate leads back to the genesis.

mod certified;
mod scan;
mod sequence;
mod stretches;

pub(crate) use certified::CertifiedState;
pub(crate) use scan::check_range;
pub(crate) use sequence::{Sequence, sequences};
use serde::Serialize;
use tenzro_audit::SessionId;
use tenzro_primitives::{Did, Height, Timestamp};
use tenzro_runtime::state::StateError;
use tenzro_store::Store;

/// Whose sessions are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Log {
    /// Those of every agent under this root.
    Agents(Did),
    /// Its own, which for a root or a node are its admin log.
    Of(Did),
}

#[derive(Clone, Debug, Serialize)]
pub struct Integrity {
    pub chain_intact: bool,
    pub records_checked: u64,
    /// Those of them that the chain has fixed. The rest are held against their signatures and links alone.
    pub records_committed: u64,
    /// Committed entries that are gone, as the admin log accounts for.
    pub records_pruned: u64,
    pub records_lost: u64,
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

/// How much of each session is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// What has not been checked yet, and as much again of what has.
    New,
}

pub fn check_integrity(
    store: &Store,
    node: Did,
    logs: &[Log],
    now: Timestamp,
    extent: Extent,
) -> Integrity {
    let height = store.tip().height;
    let mut report = Integrity {
        chain_intact: true,
        records_checked: 0,
        records_committed: 0,
        records_pruned: 0,
        records_lost: 0,
        sequences: 0,
        sequences_elsewhere: 0,
        broken_sequences: 0,
        first_break: None,
        height,
        checked_at: now,
    };
    if let Err(error) = report.check(store, node, logs, extent) {
        report.note(Break::in_chain(&error));
    }
    report
}

impl Integrity {
    fn check(
        &mut self,
        store: &Store,
        node: Did,
        logs: &[Log],
        extent: Extent,
    ) -> Result<(), StateError> {
        let state = CertifiedState::new(store, self.height)?;
        let (sequences, elsewhere) = sequences(store, &state, node, logs)?;
        // An entry that was written since may be signed by a key that was certified since.
        let state = CertifiedState::new(store, store.tip().height)?;
        (self.sequences, self.sequences_elsewhere) = (sequences.len() as u64, elsewhere);
        for mut sequence in sequences {
            let mut outcome = stretches::check(store, &state, &sequence, extent);
            // Entries that were pruned under the check's hands are no break.
            if outcome.is_err()
                && store
                    .prunings
                    .first_kept(sequence.session.id())
                    .is_ok_and(|first| first != sequence.seqs.start)
            {
                let state = CertifiedState::new(store, store.tip().height)?;
                sequence =
                    Sequence::read(store, &state, node, sequence.session)?.unwrap_or(sequence);
                outcome = stretches::check(
                    store,
                    &CertifiedState::new(store, store.tip().height)?,
                    &sequence,
                    extent,
                );
            }
            self.count(&sequence, outcome);
        }
        Ok(())
    }

    fn count(&mut self, sequence: &Sequence, outcome: Result<(), Break>) {
        let start = sequence.seqs.start;
        let end = outcome.as_ref().map_or_else(
            |found| found.seq.unwrap_or_default(),
            |()| sequence.seqs.end,
        );
        self.records_checked += end.saturating_sub(start);
        self.records_committed += end
            .min(sequence.head.map_or(0, |head| head.size))
            .saturating_sub(start);
        self.records_pruned += start;
        self.records_lost += sequence.lost;
        if let Err(found) = outcome {
            self.broken_sequences += 1;
            self.note(found);
        }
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
