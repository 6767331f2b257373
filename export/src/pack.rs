//! Writes a pack, one record a line, without holding its log in memory.

use std::io::{self, Write};

use rayon::prelude::*;
use tenzro_audit::{EntryKind, Session, SignedEntry, tree::HashSource};
use tenzro_evidence::{
    CHECKPOINT_FORMAT, EdgeRecord, FORMAT, Head, LineRecord, MAX_HEAD_BYTES, Record, Scope,
    Subjects, VERSION,
};
use tenzro_primitives::Height;
use tenzro_runtime::state::{Prover, Recording, StateError, keys};
use tenzro_store::{Mark, Store, StoreError, StoredLine};

use crate::ExportError;

/// How many records are turned into text at once, on all cores.
const BATCH_RECORDS: usize = 512;
const LOG_START: &[u8] = b",\"log\":[";
pub(crate) const LOG_END: &[u8] = b"\n]}\n";

/// A pack as of one block. Calls that are recorded meanwhile do not touch it.
pub struct Export {
    head: Head,
    spans: Vec<Span>,
    /// The admin entries that say why this node lacks some of them.
    gaps: Vec<SignedEntry>,
    tool_calls: bool,
}

/// The lines of a session that reach into the period hold the entries from `first` and before `end`.
struct Span {
    session: Session,
    first: u64,
    end: u64,
    size: u64,
}

struct LogWriter<'a, W> {
    output: &'a mut W,
    batch: Vec<Record>,
    has_any: bool,
}

impl Export {
    /// Without `tool_calls` the pack holds only their hashes, and is incomplete.
    pub fn prepare(
        store: &Store,
        scope: Scope,
        height: Height,
        tool_calls: bool,
    ) -> Result<Self, ExportError> {
        let (head, subjects) = head_of(store, scope, height)?;
        let (period, mut spans) = (scope.period, Vec::new());
        for (_, &session, head) in subjects
            .sessions()
            .filter(|(.., head)| !period.starts_after(head.last_time))
        {
            let first = period.from.map_or(Ok(0), |from| {
                first_line(store, &session, head.size, |line| from <= line.last_time)
            })?;
            let end = period.to.map_or(Ok(head.size), |to| {
                first_line(store, &session, head.size, |line| to < line.first_time)
            })?;
            spans.push(Span {
                session,
                first,
                end,
                size: head.size,
            });
        }
        let mut gaps = Vec::new();
        for span in &spans {
            for mark in [Mark::Pruned, Mark::Lost] {
                gaps.extend(
                    store
                        .marked(mark(span.session.id()))?
                        .filter(|signed| span.is_explained_by(signed, &subjects, height)),
                );
            }
        }
        Ok(Self {
            gaps,
            head,
            spans,
            tool_calls,
        })
    }

    /// On all nodes together.
    pub fn entries(&self) -> u64 {
        self.spans.iter().map(|span| span.end - span.first).sum()
    }

    pub fn write(&self, store: &Store, output: &mut impl Write) -> Result<(), ExportError> {
        write_head(&self.head, output)?;
        let mut log = LogWriter {
            output,
            batch: Vec::new(),
            has_any: false,
        };
        for span in &self.spans {
            let edge = |seq| {
                Ok::<_, ExportError>(Record::Edge(Box::new(
                    self.edge(store, line_holding(store, &span.session, seq)?)?,
                )))
            };
            if span.first > 0 {
                log.push(edge(span.first - 1)?)?;
            }
            self.write_entries(store, span, &mut log)?;
            if span.end < span.size {
                log.push(edge(span.end)?)?;
            }
        }
        self.gaps
            .iter()
            .try_for_each(|signed| log.push(Record::Gap(Box::new(signed.clone()))))?;
        log.flush()?;
        output.write_all(LOG_END)?;
        Ok(output.flush()?)
    }

    /// Another node's session has no entries here, and so stays out.
    fn write_entries(
        &self,
        store: &Store,
        span: &Span,
        log: &mut LogWriter<'_, impl Write>,
    ) -> Result<(), ExportError> {
        let mut line_end = 0;
        for signed in store.entries(
            span.session.id(),
            span.first.max(store.first_kept(span.session.id())?),
        )? {
            let signed = signed?;
            if signed.entry.seq >= span.end {
                break;
            }
            if signed.entry.seq >= line_end {
                let stored = line_holding(store, &span.session, signed.entry.seq)?;
                line_end = stored.line.end();
                log.push(self.line_record(store, stored)?)?;
            }
            let withheld = !self.tool_calls && signed.entry.event.kind() == EntryKind::ToolCall;
            log.push(if withheld {
                Record::Withheld(signed.hash)
            } else {
                Record::Entry(Box::new(signed))
            })?;
        }
        Ok(())
    }

    fn edge(
        &self,
        store: &Store,
        StoredLine {
            line,
            commit,
            position,
            path,
        }: StoredLine,
    ) -> Result<EdgeRecord, ExportError> {
        let key = keys::Commit {
            node: line.session.node,
            number: commit,
        };
        let commit_state = store
            .state_at(self.head.chain.header.height)
            .prove(&key.into())?;
        Ok(EdgeRecord {
            line,
            commit,
            commit_state,
            position,
            path,
        })
    }

    fn line_record(&self, store: &Store, stored: StoredLine) -> Result<Record, ExportError> {
        let EdgeRecord {
            line,
            commit,
            commit_state,
            position,
            path,
        } = self.edge(store, stored)?;
        let session = line.session.id();
        let frontier = store
            .session_tree(session)
            .frontier(line.first)?
            .peaks()
            .to_vec();
        let receipt = store.session_receipt(session, line.end())?.ok_or_else(|| {
            StoreError::Damaged(format!(
                "the receipt for {} entries of session {session}",
                line.end()
            ))
        })?;
        Ok(Record::Line(Box::new(LineRecord {
            line,
            commit,
            commit_state,
            position,
            path,
            frontier,
            receipt,
        })))
    }
}

impl Span {
    /// A verifier can check only an entry whose key the pack's block knows.
    fn is_explained_by(&self, signed: &SignedEntry, subjects: &Subjects, height: Height) -> bool {
        let overlaps = signed
            .entry
            .gap()
            .is_some_and(|gap| gap.seqs.start.max(self.first) < gap.seqs.end.min(self.end));
        overlaps
            && signed.entry.height <= height
            && subjects.nodes.contains_key(&signed.entry.session.node)
    }
}

/// The text of a checkpoint.
pub fn checkpoint(store: &Store, scope: Scope, height: Height) -> Result<Vec<u8>, ExportError> {
    // A period after the block has only each subject's last payment.
    let from = Some(store.chain_proof(height)?.header.time.plus_millis(1));
    let scope = Scope {
        period: tenzro_evidence::Period { from, to: None },
        ..scope
    };
    let head = Head {
        format: CHECKPOINT_FORMAT,
        ..head_of(store, scope, height)?.0
    };
    Ok(serde_json::to_vec(&head).map_err(io::Error::from)?)
}

pub(crate) fn write_head(head: &Head, output: &mut impl Write) -> io::Result<()> {
    let mut text = serde_json::to_vec(head)?;
    // The log goes inside the head's closing brace.
    text.pop();
    output.write_all(&text)?;
    output.write_all(LOG_START)
}

fn head_of(store: &Store, scope: Scope, height: Height) -> Result<(Head, Subjects), ExportError> {
    if height < store.state_floor()? {
        return Err(ExportError::StatePruned(store.state_floor()?));
    }
    let state = store.state_at(height);
    let recording = Recording::new(&state);
    let subjects = Subjects::read(&recording, scope).map_err(|error| match error {
        StateError::Absent(_) => ExportError::UnknownAgent(scope.target.did()),
        other => other.into(),
    })?;
    let head = Head {
        format: FORMAT,
        version: VERSION,
        anchor: store.anchor(),
        scope,
        chain: store.chain_proof(height)?,
        state: recording.into_witnesses()?,
    };
    // The margin is for the white space that a formatter adds.
    if serde_json::to_vec(&head).map_err(io::Error::from)?.len() > MAX_HEAD_BYTES / 4 * 3 {
        return Err(ExportError::TooLarge);
    }
    Ok((head, subjects))
}

/// Where the first line starts that `holds` is true of, or else `size`. It is true of all later lines too.
pub(crate) fn first_line(
    store: &Store,
    session: &Session,
    size: u64,
    holds: impl Fn(&tenzro_audit::Line) -> bool,
) -> Result<u64, StoreError> {
    let (mut low, mut high) = (0, size);
    while low < high {
        let line = line_holding(store, session, low.midpoint(high))?.line;
        (low, high) = if holds(&line) {
            (low, line.first)
        } else {
            (line.end(), high)
        };
    }
    Ok(low)
}

pub(crate) fn line_holding(
    store: &Store,
    session: &Session,
    seq: u64,
) -> Result<StoredLine, StoreError> {
    store.line_holding(session.id(), seq)?.ok_or_else(|| {
        StoreError::Damaged(format!(
            "the line of entry {seq} of session {}",
            session.id()
        ))
    })
}

impl<W: Write> LogWriter<'_, W> {
    fn push(&mut self, record: Record) -> io::Result<()> {
        self.batch.push(record);
        if self.batch.len() < BATCH_RECORDS {
            Ok(())
        } else {
            self.flush()
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let texts: Vec<Vec<u8>> = self
            .batch
            .par_drain(..)
            .map(|record| serde_json::to_vec(&record))
            .collect::<Result<_, _>>()?;
        for text in texts {
            self.output
                .write_all(if std::mem::replace(&mut self.has_any, true) {
                    b",\n"
                } else {
                    b"\n"
                })?;
            self.output.write_all(&text)?;
        }
        Ok(())
    }
}
