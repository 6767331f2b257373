//! Chooses what a pack holds, and writes it without holding its log in memory.

use std::{collections::BTreeSet, io::Write};

use tenzro_audit::{Part, Session, SignedEntry};
use tenzro_evidence::{
    CHECKPOINT_FORMAT, Cosigned, EdgeRecord, FORMAT, Head, LineRecord, Period, Record, Scope,
    Subjects, Target, VERSION,
};
use tenzro_primitives::Height;
use tenzro_runtime::state::{Prover, Recording, StateError, StateKey, keys};
use tenzro_store::{Mark, Store, StoreError, StoredLine};

use crate::{
    ExportError,
    lines::{first_line, line_holding},
    pack_text::{LogWriter, write_head, write_witness},
};

const ELSEWHERE: &str = "another node has entries of its period";

/// A pack as of one block. Calls that are recorded meanwhile do not touch it.
pub struct Export {
    head: Head,
    /// What the pack proves of the state.
    keys: BTreeSet<StateKey>,
    shortfalls: Vec<&'static str>,
    spans: Vec<Span>,
    /// The admin entries that say why this node lacks some of them.
    gaps: Vec<SignedEntry>,
    shown: Shown,
    /// The subject of the one person whose entries are opened.
    person: Option<String>,
    has_format_1: bool,
    shows_policies: bool,
    cosigned: Vec<Cosigned>,
    silent_witnesses: Vec<String>,
}

/// How much of the calls a pack has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    /// It is then incomplete.
    Hashes,
    Entries,
    /// The entries with their openings.
    Digests,
}

/// The lines of a session that reach into the period hold the entries from `first` and before `end`.
struct Span {
    session: Session,
    first: u64,
    end: u64,
    size: u64,
}

impl Export {
    pub fn prepare(
        store: &Store,
        scope: Scope,
        height: Height,
        shown: Shown,
    ) -> Result<Self, ExportError> {
        let (head, keys, subjects) = head_of(store, scope, height)?;
        let period = scope.period;
        let mut spans = Vec::new();
        let mut lacks_lines = false;
        for (_, &session, head) in subjects
            .sessions()
            .filter(|(.., head)| !period.starts_after(head.last_time))
        {
            // A node that began at a snapshot does not know the lines from before it.
            if store.blocks.line_holding(session.id(), 0)?.is_none()
                && store.blocks.base()? > Height::GENESIS
            {
                lacks_lines = true;
                continue;
            }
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
                        .log
                        .marked(mark(span.session.id()))?
                        .filter(|signed| span.is_explained_by(signed, &subjects, height)),
                );
            }
        }
        let mut shortfalls =
            BTreeSet::from_iter((shown == Shown::Hashes).then_some("its calls are withheld"));
        if period.to.or(period.from) > Some(subjects.closed_through(head.chain.header.time)) {
            shortfalls.insert("a node can still add entries to its period");
        }
        shortfalls.extend(lacks_lines.then_some(ELSEWHERE));
        let mut has_format_1 = false;
        for span in spans.iter().filter(|span| span.first < span.end) {
            has_format_1 |= span.begins_in_format_1(store)?;
            shortfalls.extend(span.shortfall(store)?);
        }
        Ok(Self {
            gaps,
            head,
            keys,
            shortfalls: shortfalls.into_iter().collect(),
            spans,
            shown,
            person: None,
            has_format_1,
            shows_policies: false,
            cosigned: Vec::new(),
            silent_witnesses: Vec::new(),
        })
    }

    /// The pack stays whole. It names this person in their own entries, and opens nothing of any other entry.
    pub fn naming(self, person: Option<String>) -> Self {
        Self { person, ..self }
    }

    /// With the text of each policy that a call names. A policy can speak of every tenant, so it is not for any reader.
    pub fn with_policies(self, shows_policies: bool) -> Self {
        Self {
            shows_policies,
            ..self
        }
    }

    pub fn cosigned(self, cosigned: Vec<Cosigned>, silent_witnesses: Vec<String>) -> Self {
        Self {
            cosigned,
            silent_witnesses,
            ..self
        }
    }

    /// The names of those that have not cosigned in time.
    pub fn silent_witnesses(&self) -> &[String] {
        &self.silent_witnesses
    }

    /// Why a verifier will find the pack incomplete.
    pub fn shortfalls(&self) -> &[&'static str] {
        &self.shortfalls
    }

    /// Such entries have plain digests, which cannot be hidden afterwards.
    pub fn has_format_1(&self) -> bool {
        self.has_format_1
    }

    /// On all nodes together.
    pub fn entries(&self) -> u64 {
        self.spans.iter().map(|span| span.end - span.first).sum()
    }

    pub fn write(&self, store: &Store, output: &mut impl Write) -> Result<(), ExportError> {
        write_with_state(store, &self.head, &self.keys, output)?;
        let mut log = LogWriter::start(output)?;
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
        for (policy, node) in log
            .take_policies()
            .into_iter()
            .filter(|_| self.shows_policies)
        {
            crate::policy_text::record(store, node, policy)?
                .into_iter()
                .try_for_each(|record| log.push(record))?;
        }
        self.cosigned
            .iter()
            .try_for_each(|cosigned| log.push(Record::Cosigned(cosigned.clone().into())))?;
        Ok(log.finish()?)
    }

    /// Another node's session has no entries here, and so stays out.
    fn write_entries(
        &self,
        store: &Store,
        span: &Span,
        log: &mut LogWriter<'_, impl Write>,
    ) -> Result<(), ExportError> {
        let mut line_end = 0;
        for signed in store.log.entries(
            span.session.id(),
            span.first
                .max(store.prunings.first_kept(span.session.id())?),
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
            log.push(self.record_of(store, signed)?)?;
        }
        Ok(())
    }

    fn record_of(&self, store: &Store, signed: SignedEntry) -> Result<Record, StoreError> {
        let is_asked_for = self.head.scope.period.contains(signed.entry.time);
        if !is_asked_for && let Some(outline) = signed.entry.outline() {
            return Ok(Record::Outline(outline));
        }
        Ok(match self.shown {
            Shown::Hashes if signed.entry.event.call().is_some() => Record::Withheld(signed.hash),
            _ => Record::Entry(Box::new(self.opened(store, signed)?)),
        })
    }

    fn opened(&self, store: &Store, signed: SignedEntry) -> Result<SignedEntry, StoreError> {
        if self.shown != Shown::Digests && self.person.is_none() {
            return Ok(signed);
        }
        let mut signed = store.contents.open(signed)?;
        let is_chosen =
            self.person.is_none() || self.person == signed.person().map(|person| person.subject);
        signed.openings.retain(|part, _| {
            is_chosen
                && (self.shown == Shown::Digests || matches!(part, Part::Person | Part::Client))
        });
        Ok(signed)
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
            .states
            .at(self.head.chain.header.height)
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
        let frontier = store.log.peaks(session, line.first)?;
        let receipt = store
            .log
            .session_receipt(session, line.end())?
            .ok_or_else(|| {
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
    /// A session never goes back to an earlier format.
    fn begins_in_format_1(&self, store: &Store) -> Result<bool, StoreError> {
        let first = store
            .log
            .entries(self.session.id(), self.first)?
            .next()
            .transpose()?;
        Ok(first.is_some_and(|first| first.entry.seq < self.end && first.entry.context.is_none()))
    }

    fn shortfall(&self, store: &Store) -> Result<Option<&'static str>, StoreError> {
        let id = self.session.id();
        let is_lost = store.log.marked(Mark::Lost(id))?.is_some();
        Ok(if self.first < store.prunings.first_kept(id)? {
            Some("entries of its period are archived and pruned")
        } else if store.log.stored_size(id)? >= self.end {
            None
        } else if is_lost {
            Some("entries of its period were lost in a restore")
        } else {
            Some(ELSEWHERE)
        })
    }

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

pub fn checkpoint(
    store: &Store,
    target: Target,
    height: Height,
    output: &mut impl Write,
) -> Result<(), ExportError> {
    // A period after the block has only each subject's last payment.
    let from = Some(store.blocks.chain_proof(height)?.header.time.plus_millis(1));
    let (head, keys, _) = head_of(
        store,
        Scope {
            target,
            period: Period { from, to: None },
        },
        height,
    )?;
    write_with_state(
        store,
        &Head {
            format: CHECKPOINT_FORMAT,
            ..head
        },
        &keys,
        output,
    )?;
    output.write_all(b"]}")?;
    Ok(output.flush()?)
}

/// Up to the last witness. Each is proven as it is written, since a root can have any number of agents.
fn write_with_state(
    store: &Store,
    head: &Head,
    keys: &BTreeSet<StateKey>,
    output: &mut impl Write,
) -> Result<(), ExportError> {
    let state = store.states.at(head.chain.header.height);
    write_head(head, output)?;
    for (place, key) in keys.iter().enumerate() {
        write_witness(&state.prove(key)?, place == 0, output)?;
    }
    Ok(())
}

fn head_of(
    store: &Store,
    scope: Scope,
    height: Height,
) -> Result<(Head, BTreeSet<StateKey>, Subjects), ExportError> {
    if height < store.states.floor()? {
        return Err(ExportError::StatePruned(store.states.floor()?));
    }
    let state = store.states.at(height);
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
        chain: store.blocks.chain_proof(height)?,
    };
    Ok((head, recording.into_keys(), subjects))
}
