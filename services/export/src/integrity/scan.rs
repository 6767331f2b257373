//! One pass over a stretch of one session.

use std::ops::Range;

use rayon::prelude::*;
use tenzro_audit::{
    ChainRecord, Line, SignedEntry,
    tree::{Frontier, HashSource, TreeHead},
};
use tenzro_primitives::{Digest, Timestamp};
use tenzro_runtime::check::{Authentic, check_signature};
use tenzro_store::{Store, StoreError};

use super::{Break, CertifiedState, Sequence};

/// How many entries are checked at once, on all cores.
const BATCH_ENTRIES: usize = 512;

struct Scan<'a> {
    store: &'a Store,
    state: &'a CertifiedState<'a>,
    sequence: &'a Sequence,

    start: u64,
    frontier: Frontier,
    /// Unknown for the first entry of a stretch that does not begin the session.
    previous: Option<Digest>,
    time: Timestamp,
    /// The committed line that the next entry is in, as the store has it. It only narrows a break down.
    line: Option<Line>,
}

/// Checks each entry's hash, signature, link and chain hash, and that together they lead to the session's committed root.
pub(crate) fn check_range(
    store: &Store,
    state: &CertifiedState<'_>,
    sequence: &Sequence,
    range: Range<u64>,
) -> Result<(), Break> {
    let session = sequence.session.id();
    let mut scan = Scan {
        store,
        state,
        sequence,
        start: range.start,
        frontier: Frontier::default(),
        previous: (range.start == 0).then_some(Digest::ZERO),
        time: Timestamp::default(),
        line: None,
    };
    scan.frontier = store
        .log
        .session_tree(session)
        .frontier(range.start)
        .map_err(|error| scan.broken(range.start, error))?;
    let mut rows = store
        .log
        .entries(session, range.start)
        .map_err(|error| scan.broken(range.start, error))?;
    while scan.frontier.size() < range.end {
        let first = scan.frontier.size();
        let batch: Vec<_> = (first..range.end)
            .take(BATCH_ENTRIES)
            .map(|seq| (seq, rows.next()))
            .collect();
        let checked: Vec<_> = batch
            .into_par_iter()
            .map(|(seq, row)| scan.authenticate(seq, row))
            .collect();
        for (seq, entry) in (first..).zip(checked) {
            scan.append(&entry.map_err(|reason| scan.broken(seq, reason))?)?;
        }
    }
    scan.finish()
}

impl Scan<'_> {
    fn authenticate(
        &self,
        seq: u64,
        row: Option<Result<SignedEntry, StoreError>>,
    ) -> Result<Authentic, String> {
        let store = self.store;
        let Sequence { session, owner, .. } = self.sequence;
        let signed = row.transpose().map_err(|error| match error {
            StoreError::Elsewhere(cause) => cause,
            _ => "the entry cannot be read".into(),
        })?;
        let Some(signed) =
            signed.filter(|signed| (signed.entry.session, signed.entry.seq) == (*session, seq))
        else {
            return Err(match self.sequence.head.filter(|head| seq < head.size) {
                Some(head) => format!(
                    "the entry is missing; the chain has fixed {} entries of this sequence",
                    head.size
                ),
                None => "the entry is missing".into(),
            });
        };
        let entry = check_signature(&store.chain(), self.state, signed)
            .map_err(|fault| fault.to_string())?;
        let link = |seq| store.log.chain_hash(session.id(), seq).ok().flatten();
        let record = ChainRecord::of(
            entry.entry(),
            entry.hash(),
            owner,
            seq.checked_sub(1).and_then(link),
        );
        if link(seq) != Some(record.hash()) {
            return Err("the record does not give the chain hash that was fixed for it".into());
        }
        Ok(entry)
    }

    fn append(&mut self, entry: &Authentic) -> Result<(), Break> {
        let seq = entry.entry().seq;
        let session = self.sequence.session.id();
        if self
            .previous
            .replace(entry.hash())
            .is_some_and(|previous| previous != entry.entry().previous)
        {
            return Err(self.broken(seq, "the entry does not link to the one before it"));
        }
        self.frontier.push(&entry.hash());
        let Some(head) = self.sequence.head.filter(|head| seq < head.size) else {
            self.time = entry.entry().time;
            return Ok(());
        };
        if self.line.is_none() {
            self.line = self
                .store
                .blocks
                .line_holding(session, seq)
                .ok()
                .flatten()
                .map(|stored| stored.line);
        }
        if let Some(line) = self.line.take_if(|line| line.end() == seq + 1) {
            self.reach(line.root, line.first)?;
            self.time = line.last_time;
        }
        if head.size == seq + 1 {
            self.reach(head.root, 0)
        } else {
            Ok(())
        }
    }

    /// A stretch that ends before the committed head has to be a part of it.
    fn finish(&self) -> Result<(), Break> {
        let size = self.frontier.size();
        let tree = self.store.log.session_tree(self.sequence.session.id());
        let is_part = |head: TreeHead| {
            tree.consistency_path(size, head.size)
                .is_ok_and(|path| head.extends(&self.frontier.head(), &path))
        };
        match self.sequence.head {
            Some(head) if size < head.size && !is_part(head) => Err(self.rewritten(0)),
            _ => Ok(()),
        }
    }

    fn reach(&self, root: Digest, first: u64) -> Result<(), Break> {
        if self.frontier.head().root == root {
            Ok(())
        } else {
            Err(self.rewritten(first))
        }
    }

    /// A root cannot tell which of its entries differs.
    fn rewritten(&self, first: u64) -> Break {
        let first = first.max(self.start);
        let last = self.frontier.size().saturating_sub(1);
        self.broken(first, format!("entries {first} to {last} fit each other, and do not lead to the root that the chain has fixed"))
    }

    fn broken(&self, seq: u64, reason: impl ToString) -> Break {
        let session = self.sequence.session;
        Break {
            sequence_id: Some(session.id()),
            agent_id: Some(session.subject),
            seq: Some(seq),
            reason: reason.to_string(),
            after: self.time,
        }
    }
}
