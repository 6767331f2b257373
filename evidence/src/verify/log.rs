//! Holds the records against each other, and against the sessions that the chain lists.
//!
//! What is absent is a gap, which makes the pack incomplete. What is present and wrong fails it.

use rayon::prelude::*;
use serde_json::value::RawValue;
use tenzro_audit::{Session, tree::Frontier};
use tenzro_primitives::{Digest, Height, Scheme, Timestamp};
use tenzro_runtime::check::{Authentic, CommittedLine, Doubt};

use super::{
    Stop,
    approvals::Approvals,
    claims::Leaves,
    findings,
    record::{Checked, Context},
    tally::Tally,
};
use crate::CheckName;

pub(super) struct LogCheck<'a> {
    context: &'a Context<'a>,
    /// How many records have been taken.
    records: u64,
    /// The place of the session at hand in the chain's list.
    session: usize,
    cursor: Cursor,
    open: Option<OpenLine>,
    approvals: Approvals,
    leaves: &'a mut Leaves,
    tally: Tally,
}

/// How far the session at hand has been shown.
struct Cursor {
    next_seq: u64,
    /// The hash that entry `next_seq` must name, unless a gap hides it.
    last_hash: Option<Digest>,
    time: Timestamp,
    height: Height,
}

struct OpenLine {
    line: CommittedLine,
    frontier: Frontier,
    /// How many of its entries were shown in full.
    shown: u64,
    tool_calls: u64,
}

impl<'a> LogCheck<'a> {
    pub(super) fn new(context: &'a Context<'a>, leaves: &'a mut Leaves) -> Self {
        Self {
            context,
            leaves,
            records: 0,
            session: 0,
            cursor: Cursor::START,
            open: None,
            approvals: Approvals::default(),
            tally: Tally::default(),
        }
    }

    pub(super) fn take(&mut self, batch: &[Box<RawValue>]) -> Result<(), Stop> {
        let checked: Vec<_> = batch
            .par_iter()
            .map(|record| self.context.check(record))
            .collect();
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
        self.close_line()?;
        self.advance_to_session(self.context.subject.sessions.len());
        Ok(self.tally)
    }

    fn take_one(&mut self, record: Checked) -> Result<(), Stop> {
        match record {
            Checked::Line(line, frontier) => self.open_line(*line, frontier),
            Checked::Entry(entry) => self.take_entry(&entry),
            Checked::Withheld(hash) => self.take_withheld(hash),
        }
    }

    fn open_line(&mut self, line: CommittedLine, frontier: Frontier) -> Result<(), Stop> {
        self.close_line()?;
        let (session, first) = (line.line().session, line.line().first);
        let later_sessions = &self.context.subject.sessions[self.session..];
        let ahead = later_sessions
            .iter()
            .position(|(listed, _)| *listed == session)
            .ok_or_else(|| {
                Stop::Failed(
                    CheckName::Commitments,
                    "the line's session is not the agent's, or is out of order".into(),
                )
            })?;
        self.advance_to_session(self.session + ahead);
        if first < self.cursor.next_seq {
            return Err(Stop::Failed(
                CheckName::Commitments,
                "the line is repeated or out of order".into(),
            ));
        }
        self.skip_to(session, first);
        self.tally.lines += 1;
        self.open = Some(OpenLine {
            line,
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
        let open = self
            .open
            .as_mut()
            .ok_or_else(|| fail(CheckName::Commitments, "no line comes before it"))?;
        open.line
            .admits(authentic)
            .map_err(|fault| fail(CheckName::Commitments, &fault.to_string()))?;
        self.leaves
            .see(entry.session, open.frontier.size(), authentic.hash());
        open.frontier.push(&authentic.hash());
        open.shown += 1;
        open.tool_calls += u64::from(entry.event.call().is_some());
        let doubt = Doubt::of(authentic, &open.line, &self.context.subject.eras);
        if entry.seq < self.cursor.next_seq {
            return Err(fail(
                CheckName::ChainLinks,
                "it is repeated or out of order",
            ));
        }
        self.skip_to(entry.session, entry.seq);
        if self
            .cursor
            .last_hash
            .is_some_and(|hash| hash != entry.previous)
        {
            return Err(fail(
                CheckName::ChainLinks,
                "it does not link to the entry before it",
            ));
        }
        if entry.time < self.cursor.time || entry.height < self.cursor.height {
            return Err(fail(CheckName::ChainLinks, "its time or height goes back"));
        }
        self.cursor = Cursor {
            next_seq: entry.seq + 1,
            last_hash: Some(authentic.hash()),
            time: entry.time,
            height: entry.height,
        };
        self.tally.signed += 1;
        self.tally.classical += u64::from(authentic.scheme() == Scheme::Classical);
        findings::judge(
            self.context,
            authentic,
            doubt,
            &mut self.approvals,
            &mut self.tally,
        );
        Ok(())
    }

    fn take_withheld(&mut self, hash: Digest) -> Result<(), Stop> {
        let seq = self.cursor.next_seq;
        let open = self
            .open
            .as_mut()
            .filter(|open| seq < open.line.line().end());
        let open = open.ok_or_else(|| {
            Stop::Failed(
                CheckName::Commitments,
                "a withheld entry belongs to no line".into(),
            )
        })?;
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
        let (committed, line) = (line.tree(), line.line());
        if frontier.size() == committed.size {
            if frontier.head() != committed {
                let detail = format!(
                    "entries {} to {} are not those that the chain fixed",
                    line.first,
                    line.end() - 1
                );
                return Err(Stop::Failed(CheckName::SessionRoots, detail));
            }
            self.tally.proven += shown;
            self.tally.tool_calls += tool_calls;
        }
        self.leaves.close_line(frontier.size() == committed.size);
        self.skip_to(line.session, line.end());
        Ok(())
    }

    /// Notes the rest of each session before `target` as missing.
    fn advance_to_session(&mut self, target: usize) {
        for (session, head) in &self.context.subject.sessions[self.session..target] {
            self.skip_to(*session, head.size);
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
        time: Timestamp::from_millis(0),
        height: Height::GENESIS,
    };
}
