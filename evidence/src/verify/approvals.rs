//! Follows one session's held calls through their approval to their use.
//!
//! A held call is forgotten once it is too old to be used, so memory follows a day's holds and not the pack.

use std::collections::{HashMap, VecDeque};

use tenzro_audit::{
    Approval, Entry, Event, HOLD_TIME, MAX_CALL_TIME, Outcome, Part, Salt, ToolCall,
};
use tenzro_primitives::{Digest, Height, Timestamp};
use tenzro_runtime::{Terms, check::Authentic};

use super::findings::{Judge, SLACK};
use crate::FindingKind;

#[derive(Default)]
pub(super) struct Approvals {
    /// The last time of the session before the pack's period.
    pub(super) hidden_through: Option<Timestamp>,
    held: HashMap<Digest, Held>,
    oldest_first: VecDeque<(Timestamp, Digest)>,
}

struct Held {
    /// What a call must have to be the same: in this one's format, and in format 2 if that is another.
    call: Digest,
    later_call: Digest,
    time: Timestamp,
    stage: Stage,
}

enum Stage {
    Waiting,
    Ruled(Box<Approval>),
    /// The node has noted that it is using the approval.
    Granted(Box<Approval>),
    Spent,
}

impl Approvals {
    /// True for the ruling that decides a held call.
    pub(super) fn note(&mut self, context: &Judge<'_>, authentic: &Authentic) -> bool {
        let entry = authentic.entry();
        while let Some((_, hash)) = self
            .oldest_first
            .pop_front_if(|(time, _)| entry.time.since(*time) > HOLD_TIME + MAX_CALL_TIME + SLACK)
        {
            // A crash can delay the entry of a granted call by any time.
            if self
                .held
                .get(&hash)
                .is_some_and(|held| !matches!(held.stage, Stage::Granted(_)))
            {
                self.held.remove(&hash);
            }
        }
        match &entry.event {
            Event::ToolCall(call) if call.outcome == Outcome::HELD => {
                self.held.insert(
                    authentic.hash(),
                    Held {
                        call: fingerprint(entry, call),
                        later_call: later_fingerprint(entry, call),
                        time: entry.time,
                        stage: Stage::Waiting,
                    },
                );
                self.oldest_first.push_back((entry.time, authentic.hash()));
            }
            Event::Approval(approval) => {
                if let Some(
                    held @ Held {
                        stage: Stage::Waiting,
                        ..
                    },
                ) = self.held.get_mut(&approval.ruling.held)
                    && is_signed(context, approval, entry.height, entry.time)
                {
                    held.stage = Stage::Ruled(approval.clone());
                    return true;
                }
            }
            Event::Grant(grant) => {
                if let Some(held) = self.held.get_mut(&grant.held)
                    && let Stage::Ruled(approval) = &held.stage
                {
                    held.stage = Stage::Granted(approval.clone());
                }
            }
            _ => {}
        }
        false
    }

    /// Uses up the approval that an allowed call presented, or says what is wrong with it.
    pub(super) fn spend(
        &mut self,
        context: &Judge<'_>,
        terms: &Terms,
        (entry, call): (&Entry, &ToolCall),
        decided_at: Timestamp,
    ) -> Result<(), (FindingKind, &'static str)> {
        let reference: Option<Digest> = call
            .approval
            .as_ref()
            .and_then(|presented| presented.parse().ok());
        let may_be_hidden = self
            .hidden_through
            .is_some_and(|time| decided_at < time.plus(HOLD_TIME));
        if may_be_hidden && reference.is_some_and(|reference| !self.held.contains_key(&reference)) {
            return Err((
                FindingKind::ApprovalNotShown,
                "names one that is not in this pack; ask for a pack that starts a day earlier",
            ));
        }
        self.take(reference, context, terms, (entry, call), decided_at)
            .map_err(|lack| (FindingKind::AllowedWithoutApproval, lack))
    }

    fn take(
        &mut self,
        reference: Option<Digest>,
        context: &Judge<'_>,
        terms: &Terms,
        (entry, call): (&Entry, &ToolCall),
        decided_at: Timestamp,
    ) -> Result<(), &'static str> {
        let held = reference
            .and_then(|reference| self.held.get_mut(&reference))
            .ok_or("names no held call of its session")?;
        if ![held.call, held.later_call].contains(&fingerprint(entry, call)) {
            return Err("names that of another tool, other arguments or another person");
        }
        match std::mem::replace(&mut held.stage, Stage::Spent) {
            Stage::Spent => Err("names one that was used already"),
            Stage::Waiting | Stage::Ruled(_) => {
                Err("names one that no approver had signed, or whose use was not noted")
            }
            Stage::Granted(approval) if !approval.ruling.granted => Err("was denied"),
            Stage::Granted(approval)
                if !terms.is_approver(approval.ruling.approver)
                    || !is_signed(context, &approval, call.decided_height, decided_at) =>
            {
                Err("has that of someone who may not approve")
            }
            Stage::Granted(approval)
                if decided_at >= approval.ruling.expires_at.min(held.time.plus(HOLD_TIME)) =>
            {
                Err("names one that had expired")
            }
            Stage::Granted(_) => Ok(()),
        }
    }
}

/// The node checks a ruling a moment before it writes the entry, so a key that the entry's own block dropped still counts.
fn is_signed(
    context: &Judge<'_>,
    Approval { ruling, signature }: &Approval,
    height: Height,
    time: Timestamp,
) -> bool {
    let Some(root) = context.subject.roots.get(&ruling.approver) else {
        return false;
    };
    // The node chooses the height that it names, so a block that is well before `time` binds it in any case.
    let endings = root.key_endings.iter().chain(&root.revoked);
    let binding = endings.filter(|block| time.since(block.time) > SLACK);
    let lowest = binding
        .map(|block| block.height)
        .max()
        .unwrap_or(Height::GENESIS);
    let statement = context.pack.chain.statement(ruling);
    [height, Height(height.0.saturating_sub(1))]
        .into_iter()
        .any(|height| {
            root.check(ruling.approver, &statement, signature, height.max(lowest))
                .is_ok()
        })
}

fn fingerprint(entry: &Entry, call: &ToolCall) -> Digest {
    of_parts(
        call,
        entry.context.is_some(),
        call.arguments_digest,
        entry.field(Part::Person),
    )
}

/// A call that was held before an upgrade has no salt to pass on, and its digest is public.
fn later_fingerprint(entry: &Entry, call: &ToolCall) -> Digest {
    match entry.context {
        Some(_) => fingerprint(entry, call),
        None => of_parts(
            call,
            true,
            Salt::default().commit_to(call.arguments_digest),
            None,
        ),
    }
}

fn of_parts(call: &ToolCall, is_hidden: bool, arguments: Digest, person: Option<Digest>) -> Digest {
    Digest::of(
        format!(
            "{:?}",
            (&call.upstream, &call.tool, is_hidden, arguments, person)
        )
        .as_bytes(),
    )
}
