//! What the pass over the log has counted and found.

use std::{collections::BTreeMap, ops::Range};

use tenzro_audit::{Entry, Session};
use tenzro_runtime::state::Compromise;

use crate::{Disowned, Finding, FindingKind, Missing, report::counted};

/// The most findings, and the most ranges of each kind, that a report lists.
const MAX_LISTED: usize = 1000;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) lines: u64,
    /// Entries whose signatures held.
    pub(super) signed: u64,
    /// Those of them that also reached a committed root.
    pub(super) proven: u64,
    /// Those of them that have no ML-DSA-65 leg.
    pub(super) classical: u64,
    /// The calls among the proven entries.
    pub(super) tool_calls: u64,
    /// The entries that the chain has fixed outside the period.
    pub(super) earlier: u64,
    pub(super) later: u64,
    pub(super) missing: Vec<Missing>,
    pub(super) disowned: Vec<Disowned>,
    pub(super) disowned_entries: u64,
    pub(super) findings: Vec<Finding>,
    pub(super) finding_counts: BTreeMap<FindingKind, u64>,
    pub(super) unlisted: u64,
    /// They are not checked yet.
    pub(super) cosigned: Vec<crate::Cosigned>,
    missing_entries: u64,
    last_with_gap: Option<Session>,
}

impl Tally {
    /// Neighbouring gaps become one.
    pub(super) fn miss(&mut self, session: Session, seqs: Range<u64>) {
        self.last_with_gap = Some(session);
        self.missing_entries = self.missing_entries.saturating_add(seqs.end - seqs.start);
        let gap = Missing {
            session: session.id(),
            node: session.node,
            first_seq: seqs.start,
            last_seq: seqs.end - 1,
            reasons: Vec::new(),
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

    /// So far, for the session at hand.
    pub(super) fn has_no_gap_in(&self, session: &Session) -> bool {
        self.last_with_gap.as_ref() != Some(session)
    }

    pub(super) fn disown(&mut self, entry: &Entry, compromise: Compromise) {
        self.disowned_entries += 1;
        let session = entry.session.id();
        let key = entry.key;
        let seq = entry.seq;
        let has_room = self.disowned.len() < MAX_LISTED;
        match self.disowned.last_mut() {
            Some(last) if (last.session, last.key, last.last_seq + 1) == (session, key, seq) => {
                last.last_seq = seq
            }
            _ if has_room => self.disowned.push(Disowned {
                session,
                key,
                compromise,
                first_seq: seq,
                last_seq: seq,
            }),
            _ => self.unlisted += 1,
        }
    }

    pub(super) fn find(&mut self, finding: Finding) {
        *self.finding_counts.entry(finding.kind).or_default() += 1;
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
