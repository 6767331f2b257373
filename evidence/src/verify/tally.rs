//! What the pass over the log has counted and found.

use std::ops::Range;

use tenzro_audit::Session;

use crate::{Finding, Missing, report::counted};

/// The most findings, and the most missing ranges, that a report lists.
const MAX_LISTED: usize = 1000;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) lines: u64,
    /// Entries whose signatures held.
    pub(super) signed: u64,
    /// Those of them that also reached a committed root.
    pub(super) proven: u64,
    pub(super) missing: Vec<Missing>,
    pub(super) findings: Vec<Finding>,
    pub(super) unlisted: u64,
    missing_entries: u64,
}

impl Tally {
    /// Neighbouring gaps become one.
    pub(super) fn miss(&mut self, session: Session, seqs: Range<u64>) {
        self.missing_entries = self.missing_entries.saturating_add(seqs.end - seqs.start);
        let gap = Missing {
            session: session.id(),
            node: session.node,
            first_seq: seqs.start,
            last_seq: seqs.end - 1,
        };
        let has_room = self.missing.len() < MAX_LISTED;
        match self.missing.last_mut() {
            Some(last) if last.session == gap.session && last.last_seq + 1 == gap.first_seq => {
                last.last_seq = gap.last_seq
            }
            _ if has_room => self.missing.push(gap),
            _ => self.unlisted += 1,
        }
    }

    pub(super) fn find(&mut self, finding: Finding) {
        if self.findings.len() < MAX_LISTED {
            self.findings.push(finding);
        } else {
            self.unlisted += 1;
        }
    }

    pub(super) fn shortfall(&self) -> String {
        let missing = format!(
            "the pack lacks {} that the chain has fixed",
            counted(self.missing_entries, "entry", "entries")
        );
        match self.signed - self.proven {
            0 => missing,
            unproven => format!(
                "{missing}, which leaves {} unproven",
                counted(unproven, "other", "others")
            ),
        }
    }
}
