//! Holds the records against each other, and against the sessions that the chain lists.
//!
//! What is absent is a gap, which makes the pack incomplete. What is present and wrong fails it.

use std::collections::HashMap;

use tenzro_audit::{
    Entry, Gap, Line, Outline, Session,
    tree::{Frontier, TreeHead},
};
use tenzro_primitives::{Digest, Height, Scheme, Timestamp};
use tenzro_runtime::{
    check::{Authentic, CommittedLine},
    state::SessionHead,
};

use super::{
    Observer, Proven, Stop, approvals::Approvals, checkpoint::Comparison, claims::Leaves,
    findings::Judge, lapses, record::Checked, tally::Tally,
};
use crate::{CheckName, Finding, Subject, pack::Cosigned};

pub(super) struct LogCheck<'a> {
    pack: &'a Proven,
    /// How many records have been taken.
    records: u64,
    sessions: Vec<(&'a Subject, &'a Session, &'a SessionHead)>,
    /// The place of the session at hand among them.
    session: usize,
    cursor: Cursor,
    open: Option<OpenLine>,
    approvals: Approvals,
    comparison: &'a mut Comparison,
    leaves: &'a mut Leaves,
    observer: &'a mut dyn Observer,
    /// The policies that calls name, and whether each one's text has come.
    policies: HashMap<Digest, bool>,
    tally: Tally,
}

/// How far the session at hand has been shown.
struct Cursor {
    next_seq: u64,
    /// The hash that entry `next_seq` must name, unless a gap or an edge hides it.
    last_hash: Option<Digest>,
    /// As of the latest edge or line.
    tree: Option<TreeHead>,
    time: Timestamp,
    height: Height,
    is_past_period: bool,
    /// How many entries are shown to lie before the period, and the first that is shown to lie after it.
    earlier: u64,
    first_later: Option<u64>,
}

/// An entry's place in its session's chain.
struct Link {
    seq: u64,
    previous: Digest,
    time: Timestamp,
    height: Height,
    hash: Digest,
}

impl Link {
    fn of(authentic: &Authentic) -> Self {
        let &Entry {
            seq,
            previous,
            time,
            height,
            ..
        } = authentic.entry();
        Self {
            seq,
            previous,
            time,
            height,
            hash: authentic.hash(),
        }
    }
}

struct OpenLine {
    line: CommittedLine,
    frontier: Frontier,
    /// How many of its entries were shown in full, and are in the period.
    shown: u64,
    tool_calls: u64,
}

impl<'a> LogCheck<'a> {
    pub(super) fn new(
        pack: &'a Proven,
        comparison: &'a mut Comparison,
        leaves: &'a mut Leaves,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let mut check = Self {
            pack,
            records: 0,
            sessions: pack.subjects.sessions().collect(),
            session: 0,
            cursor: Cursor::START,
            open: None,
            approvals: Approvals::default(),
            comparison,
            leaves,
            observer,
            policies: HashMap::new(),
            tally: Tally::default(),
        };
        check.find(lapses::of(pack));
        check
    }

    fn find(&mut self, findings: Vec<Finding>) {
        for finding in findings {
            self.observer.finding(&finding);
            self.tally.find(finding);
        }
    }

    pub(super) fn take(&mut self, checked: Vec<Result<Checked, Stop>>) -> Result<(), Stop> {
        for record in checked {
            record
                .and_then(|record| self.take_one(record))
                .map_err(|stop| match stop {
                    Stop::Failed(name, detail) => {
                        Stop::Failed(name, format!("at log[{}], {detail}", self.records))
                    }
                    other => other,
                })?;
            self.records += 1;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Tally, Stop> {
        self.leave_sessions().map(|()| self.tally)
    }

    fn leave_sessions(&mut self) -> Result<(), Stop> {
        self.close_line()?;
        self.advance_to_session(self.sessions.len());
        Ok(())
    }

    fn take_one(&mut self, record: Checked) -> Result<(), Stop> {
        match record {
            Checked::Edge(line) => self.take_edge(line.line()),
            Checked::Line(line, frontier) => self.open_line(*line, frontier),
            Checked::Entry(entry) => self.take_entry(&entry),
            Checked::Outline(outline) => self.take_outline(&outline),
            Checked::Withheld(hash) => self.take_withheld(hash),
            Checked::Gap(gap) => self.take_gap(gap),
            Checked::Policy(text) => self.take_policy(&text),
            Checked::Cosigned(cosigned) => self.take_cosigned(*cosigned),
        }
    }

    fn take_policy(&mut self, text: &str) -> Result<(), Stop> {
        self.leave_sessions()?;
        let digest = Digest::of(text.as_bytes());
        if self.policies.insert(digest, true) != Some(false) {
            return Err(misplaced("no call names this policy, or it is repeated"));
        }
        self.observer.policy(digest, text);
        Ok(())
    }

    fn take_cosigned(&mut self, cosigned: Cosigned) -> Result<(), Stop> {
        self.leave_sessions()?;
        if self.tally.cosigned.len() == crate::MAX_COSIGNED {
            return Err(super::vouching::too_many_heads());
        }
        self.tally.cosigned.push(cosigned);
        Ok(())
    }

    /// Gaps come last, so all that is missing is known by then.
    fn take_gap(&mut self, gap: Gap) -> Result<(), Stop> {
        self.leave_sessions()?;
        if self.tally.missing.is_empty() {
            return Err(misplaced("it accounts for a gap, and nothing is missing"));
        }
        let overlapping = self.tally.missing.iter_mut().filter(|missing| {
            missing.session == gap.session
                && missing.first_seq < gap.seqs.end
                && gap.seqs.start <= missing.last_seq
        });
        overlapping.for_each(|missing| missing.explain(&gap.reason));
        Ok(())
    }

    /// What holds for an edge and a line alike. Returns the head of its session.
    fn place(&mut self, line: &Line) -> Result<&'a SessionHead, Stop> {
        self.close_line()?;
        let ahead = self.sessions[self.session..]
            .iter()
            .position(|(_, listed, _)| **listed == line.session);
        self.advance_to_session(
            self.session
                + ahead.ok_or_else(|| {
                    misplaced("the line's session is not the agent's, or is out of order")
                })?,
        );
        let (.., head) = self.sessions[self.session];
        if line.first < self.cursor.next_seq || self.cursor.is_past_period {
            Err(misplaced("the line is repeated or out of order"))
        } else if line.end() > head.size
            || (line.end() == head.size
                && (line.root, line.last_time) != (head.root, head.last_time))
        {
            Err(misplaced("the line does not fit its session's head"))
        } else {
            Ok(head)
        }
    }

    /// A session's times never go back, so all that lies beyond an edge is outside the period too.
    fn take_edge(&mut self, line: &Line) -> Result<(), Stop> {
        let head = self.place(line)?;
        let period = self.pack.scope.period;
        if period.starts_after(line.last_time) {
            if self.cursor.tree.is_some() || line.end() == head.size {
                return Err(misplaced("the edge is not needed there"));
            }
            (self.cursor.next_seq, self.cursor.last_hash) = (line.end(), None);
            self.cursor.tree = Some(TreeHead {
                size: line.end(),
                root: line.root,
            });
            self.approvals.hidden_through = Some(line.last_time);
            self.cursor.earlier = line.end();
        } else if period.ends_before(line.first_time) {
            self.skip_to(line.session, line.first);
            self.cursor.is_past_period = true;
            self.cursor.first_later.get_or_insert(line.first);
        } else {
            return Err(misplaced(
                "the edge is a line of the period, and comes without its entries",
            ));
        }
        self.comparison.see(line, self.cursor.is_past_period, false)
    }

    fn open_line(&mut self, committed: CommittedLine, frontier: Frontier) -> Result<(), Stop> {
        let line = committed.line();
        let period = self.pack.scope.period;
        self.place(line)?;
        if period.starts_after(line.last_time) || period.ends_before(line.first_time) {
            return Err(misplaced("the line is outside the period"));
        }
        if self
            .cursor
            .tree
            .replace(committed.tree())
            .is_some_and(|before| before.size == line.first && before != frontier.head())
        {
            return Err(Stop::Failed(
                CheckName::SessionRoots,
                "the line does not go on from the one before it".into(),
            ));
        }
        self.comparison.see(line, false, true)?;
        self.skip_to(line.session, line.first);
        self.tally.lines += 1;
        self.open = Some(OpenLine {
            line: committed,
            frontier,
            shown: 0,
            tool_calls: 0,
        });
        Ok(())
    }

    fn take_entry(&mut self, authentic: &Authentic) -> Result<(), Stop> {
        let entry = authentic.entry();
        let fail =
            |name, detail: &str| Stop::Failed(name, format!("entry {}: {detail}", entry.seq));
        let mut open = self
            .open
            .take()
            .ok_or_else(|| fail(CheckName::Commitments, "no line comes before it"))?;
        open.line
            .admits(authentic)
            .map_err(|fault| fail(CheckName::Commitments, &fault.to_string()))?;
        self.link(entry.session, Link::of(authentic))
            .map_err(|detail| fail(CheckName::ChainLinks, detail))?;
        self.leaves
            .see(entry.session, open.frontier.size(), authentic.hash());
        open.frontier.push(&authentic.hash());
        self.policies.extend(
            entry
                .event
                .call()
                .and_then(|call| call.policy)
                .map(|policy| (policy, false)),
        );

        let (subject, ..) = self.sessions[self.session];
        let judge = Judge {
            pack: self.pack,
            subject,
            line: &open.line,
        };
        let is_ruling = self.approvals.note(&judge, authentic);
        let found = judge.follow(
            authentic,
            &mut self.approvals,
            self.tally.has_no_gap_in(&entry.session),
        );
        if self.pack.scope.period.contains(entry.time) {
            let findings = judge.report(authentic, open.shown == 0, found, &mut self.tally);
            self.find(findings);
            self.observer.entry(subject, authentic.signed());
            if is_ruling {
                self.observer.ruling(entry);
            }
            open.shown += 1;
            open.tool_calls += u64::from(entry.event.call().is_some());
            self.tally.signed += 1;
            self.tally.classical += u64::from(authentic.scheme() == Scheme::Classical);
        } else {
            self.pass_over(entry.seq, entry.time);
        }
        self.open = Some(open);
        Ok(())
    }

    /// Its time is under the hash that the chain has fixed, so no entry of the period can pass for one.
    fn take_outline(&mut self, outline: &Outline) -> Result<(), Stop> {
        let Outline {
            seq,
            previous,
            time,
            height,
            ..
        } = *outline;
        let fail = |name, detail: &str| Stop::Failed(name, format!("entry {seq}: {detail}"));
        let mut open = self
            .open
            .take()
            .ok_or_else(|| fail(CheckName::Commitments, "no line comes before it"))?;
        if self.pack.scope.period.contains(time) {
            return Err(fail(
                CheckName::Commitments,
                "it is in the period, and only its outline is shown",
            ));
        }
        open.line
            .has_room_for(seq, time, height)
            .map_err(|fault| fail(CheckName::Commitments, &fault.to_string()))?;
        let session = open.line.line().session;
        let hash = outline.statement(&self.pack.chain, session).digest();
        self.link(
            session,
            Link {
                seq,
                previous,
                time,
                height,
                hash,
            },
        )
        .map_err(|detail| fail(CheckName::ChainLinks, detail))?;
        self.leaves.see(session, open.frontier.size(), hash);
        open.frontier.push(&hash);
        if self.pack.scope.period.starts_after(time) {
            // It may have spent any approval before it.
            self.approvals = Approvals::default();
            self.approvals.hidden_through = Some(time);
        }
        self.pass_over(seq, time);
        self.open = Some(open);
        Ok(())
    }

    /// For an entry outside the period.
    fn pass_over(&mut self, seq: u64, time: Timestamp) {
        if self.pack.scope.period.starts_after(time) {
            self.cursor.earlier = seq + 1;
        } else {
            self.cursor.first_later.get_or_insert(seq);
        }
    }

    fn link(&mut self, session: Session, link: Link) -> Result<(), &'static str> {
        let Link {
            seq,
            previous,
            time,
            height,
            hash,
        } = link;
        if seq < self.cursor.next_seq {
            return Err("it is repeated or out of order");
        }
        self.skip_to(session, seq);
        if self.cursor.last_hash.is_some_and(|last| last != previous) {
            return Err("it does not link to the entry before it");
        }
        if time < self.cursor.time || height < self.cursor.height {
            return Err("its time or height goes back");
        }
        self.cursor = Cursor {
            next_seq: seq + 1,
            last_hash: Some(hash),
            time,
            height,
            ..self.cursor
        };
        Ok(())
    }

    fn take_withheld(&mut self, hash: Digest) -> Result<(), Stop> {
        let seq = self.cursor.next_seq;
        let open = self
            .open
            .as_mut()
            .filter(|open| seq < open.line.line().end());
        let open = open.ok_or_else(|| misplaced("a withheld entry belongs to no line"))?;
        let session = open.line.line().session;
        self.leaves.see(session, open.frontier.size(), hash);
        open.frontier.push(&hash);
        self.skip_to(session, seq + 1);
        self.cursor.last_hash = Some(hash);
        Ok(())
    }

    /// A line with a leaf missing has no root to compare, so its entries do not count as proven.
    fn close_line(&mut self) -> Result<(), Stop> {
        let Some(OpenLine {
            line,
            frontier,
            shown,
            tool_calls,
        }) = self.open.take()
        else {
            return Ok(());
        };
        let committed = line.tree();
        let line = line.line();
        let is_whole = frontier.size() == committed.size;
        if is_whole {
            if frontier.head() != committed {
                let detail = format!(
                    "entries {} to {} are not those that the chain fixed",
                    line.first,
                    line.end().saturating_sub(1)
                );
                return Err(Stop::Failed(CheckName::SessionRoots, detail));
            }
            self.tally.proven += shown;
            self.tally.tool_calls += tool_calls;
        }
        self.leaves.close_line(is_whole);
        self.observer.line_closed(is_whole);
        self.skip_to(line.session, line.end());
        Ok(())
    }

    /// Notes as missing what the period may have of each session before `target`.
    fn advance_to_session(&mut self, target: usize) {
        for place in self.session..target {
            let (_, session, head) = self.sessions[place];
            if self.pack.scope.period.starts_after(head.last_time) {
                self.cursor.earlier = head.size;
            } else if !self.cursor.is_past_period {
                self.skip_to(*session, head.size);
            }
            let later = self.cursor.first_later.map_or(0, |first| head.size - first);
            self.tally.earlier = self.tally.earlier.saturating_add(self.cursor.earlier);
            self.tally.later = self.tally.later.saturating_add(later);
            (self.cursor, self.approvals) = (Cursor::START, Approvals::default());
        }
        self.session = target;
    }

    fn skip_to(&mut self, session: Session, seq: u64) {
        if seq > self.cursor.next_seq {
            self.tally.miss(session, self.cursor.next_seq..seq);
            self.cursor.next_seq = seq;
            self.cursor.last_hash = None;
        }
    }
}

impl Cursor {
    const START: Self = Self {
        next_seq: 0,
        last_hash: Some(Digest::ZERO),
        tree: None,
        time: Timestamp::from_millis(0),
        height: Height::GENESIS,
        is_past_period: false,
        earlier: 0,
        first_later: None,
    };
}

fn misplaced(detail: &str) -> Stop {
    Stop::Failed(CheckName::Commitments, detail.into())
}
