//! A held call's way: a person rules on it, and the agent uses that once.
//!
//! Each step is an entry, and the log is the only state. So a step holds across a restart, and on no other node.

use std::{collections::HashMap, num::NonZeroU32, sync::Arc};

use indexmap::IndexMap;
use parking_lot::Mutex;
use tenzro_audit::{
    Approval, Event, Grant, HOLD_TIME, Part, RefusalReason, Ruling, Salt, SignedEntry, ToolCall,
};
use tenzro_primitives::{Did, Digest, Json, Timestamp};
use tenzro_runtime::state::State;
use tenzro_store::Mark;

use crate::{
    AccessError, Call, Mandate, logs::Logs, mandate::Refusal, setup::Setup, tenancy::Tenancy,
};

/// Bytes and calls, of all agents and of one.
const MAX_KEPT: (usize, usize) = (64 << 20, 4096);
const MAX_KEPT_OF_ONE: (usize, usize) = (16 << 20, 256);
const MAX_LISTED: usize = 1000;
/// So that one agent neither hides the others' calls nor floods the people who are told of them.
const MAX_LISTED_OF_ONE: usize = 200;
pub(crate) const HOLDS_AN_HOUR: NonZeroU32 = NonZeroU32::MIN.saturating_add(599);

/// The arguments of held calls, oldest first. They never reach the disk.
#[derive(Default)]
pub(crate) struct KeptArguments(IndexMap<Digest, Kept>);

struct Kept {
    agent: Did,
    time: Timestamp,
    arguments: Json,
}

/// An approval that a call has used up.
pub(crate) struct Used {
    /// As the approver saw them, unless the node has forgotten them.
    pub(crate) arguments: Option<Json>,
    /// That of the held call's arguments. With it, an auditor sees that the call has the same ones.
    pub(crate) salt: Salt,
}

pub struct Approvals {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    logs: Arc<Logs>,
    held_arguments: Mutex<KeptArguments>,
    /// Held from the look at an approval until its next step is on disk.
    approving: tokio::sync::Mutex<()>,
}

impl Approvals {
    pub(crate) fn new(setup: &Arc<Setup>, tenancy: &Arc<Tenancy>, logs: &Arc<Logs>) -> Arc<Self> {
        Arc::new(Self {
            held_arguments: Mutex::default(),
            approving: tokio::sync::Mutex::default(),
            setup: setup.clone(),
            tenancy: tenancy.clone(),
            logs: logs.clone(),
        })
    }

    /// The calls that wait for a ruling and that `person` may rule on or is the root of, oldest first.
    pub fn held_calls(&self, person: Did) -> Result<Vec<SignedEntry>, AccessError> {
        let store = &self.setup.store;
        let mut calls = Vec::new();
        let mut room_of = HashMap::new();
        for row in store.log.held_since(self.setup.now().minus(HOLD_TIME))? {
            let (agent, reference) = row?;
            let room = match room_of.get(&agent) {
                Some(room) => *room,
                None if self.may_see_holds(person, agent)? => MAX_LISTED_OF_ONE,
                None => 0,
            };
            let is_listed = room > 0 && store.log.marked(Mark::Ruled(reference))?.is_none();
            room_of.insert(agent, room - usize::from(is_listed));
            if is_listed {
                calls.extend(self.held(reference)?);
            }
            if calls.len() == MAX_LISTED {
                break;
            }
        }
        Ok(calls)
    }

    /// One such call, with its arguments unless the node has forgotten them.
    pub fn held_call(
        &self,
        person: Did,
        reference: Digest,
    ) -> Result<(SignedEntry, Option<Json>), AccessError> {
        let held = self.held(reference)?.ok_or(AccessError::UnknownHold)?;
        if !self.may_see_holds(person, held.entry.session.subject)? {
            return Err(AccessError::NotAnApprover(person));
        }
        Ok((
            held,
            self.held_arguments
                .lock()
                .0
                .get(&reference)
                .map(|kept| kept.arguments.clone()),
        ))
    }

    /// Records an approver's ruling. It must run to its end.
    pub async fn rule(&self, approval: Approval) -> Result<Option<SignedEntry>, AccessError> {
        let store = &self.setup.store;
        let ruling = approval.ruling;
        let _approving = self.approving.lock().await;
        let agent = self
            .held(ruling.held)?
            .ok_or(AccessError::UnknownHold)?
            .entry
            .session
            .subject;
        if !self.tenancy.terms(agent)?.is_approver(ruling.approver) {
            return Err(AccessError::NotAnApprover(ruling.approver));
        }
        let state = store.latest_state();
        state.root(ruling.approver)?.check(
            ruling.approver,
            &store.chain().statement(&ruling),
            &approval.signature,
            state.height(),
        )?;
        if ruling.expires_at <= self.setup.now() || ruling.expires_at > Timestamp::MAX {
            return Err(AccessError::BadRequest(
                "the ruling has expired, or never does",
            ));
        }
        if store.log.marked(Mark::Ruled(ruling.held))?.is_some() {
            return Err(AccessError::RuledAlready);
        }
        let entry = self
            .logs
            .record(agent, Event::Approval(Box::new(approval)))
            .await?;
        if !ruling.granted {
            self.held_arguments.lock().0.shift_remove(&ruling.held);
        }
        Ok(entry)
    }

    /// Uses up the approval that the call presents, unless it does not hold.
    pub(crate) async fn use_approval(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
    ) -> Result<Result<Used, Refusal>, AccessError> {
        let _approving = self.approving.lock().await;
        let reference = call.approval.and_then(|presented| presented.parse().ok());
        let held = reference
            .map(|reference| self.held(reference))
            .transpose()?
            .flatten();
        // Another agent's reference is as good as none, and tells nothing.
        let Some(held) = held.filter(|held| {
            held.entry.session.subject == mandate.agent && !self.setup.recorder.is_counting()
        }) else {
            return Ok(Err(refusal(
                "unknown",
                "what was presented is no reference of this agent's on this node, or is over a day old",
            )));
        };
        if let Some(refusal) = self.objection(mandate, call, &held)? {
            return Ok(Err(refusal));
        }
        self.logs
            .record(mandate.agent, Event::Grant(Grant { held: held.hash }))
            .await?;
        let kept = self.held_arguments.lock().0.shift_remove(&held.hash);
        let salt = held
            .openings
            .get(&Part::Arguments)
            .map(|opening| opening.salt);
        Ok(Ok(Used {
            arguments: kept.map(|kept| kept.arguments),
            salt: salt.unwrap_or_default(),
        }))
    }

    fn objection(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
        held: &SignedEntry,
    ) -> Result<Option<Refusal>, AccessError> {
        let store = &self.setup.store;
        let is_same_tool =
            |held: &ToolCall| Some(&*held.upstream) == call.upstream && held.tool == call.tool;
        let is_same = held.entry.event.call().is_some_and(is_same_tool)
            && held.digest_of(Part::Arguments) == Some(call.arguments_digest);
        if !is_same {
            return Ok(Some(refusal(
                "mismatch",
                "the reference is that of another tool or other arguments",
            )));
        }
        let Some(Event::Approval(approval)) = store
            .log
            .marked(Mark::Ruled(held.hash))?
            .map(|signed| signed.entry.event)
        else {
            return Ok(Some(
                refusal("pending", "nobody has granted it yet")
                    .remedied("Wait, and try again with the same reference."),
            ));
        };
        let Ruling {
            approver,
            granted,
            expires_at,
            ..
        } = approval.ruling;
        let state = store.latest_state();
        // A lost passkey that was dropped since takes its rulings with it.
        let still_speaks = state
            .root(approver)?
            .check(
                approver,
                &store.chain().statement(&approval.ruling),
                &approval.signature,
                state.height(),
            )
            .is_ok();
        Ok(if !granted {
            Some(
                refusal("denied", "a person has denied it")
                    .remedied("Do not try again; tell your user."),
            )
        } else if store.log.marked(Mark::Granted(held.hash))?.is_some() {
            Some(refusal("used", "the approval has been used"))
        } else if self.setup.now() >= expires_at {
            Some(refusal("expired", "the approval has expired"))
        } else if !still_speaks || !mandate.terms().is_approver(approver) {
            Some(refusal(
                "approver",
                "whoever granted it may no longer approve",
            ))
        } else {
            None
        })
    }

    fn held(&self, reference: Digest) -> Result<Option<SignedEntry>, AccessError> {
        // A hold from before a restore may have been used since the backup.
        let is_live = |held: &SignedEntry| {
            held.entry.session == self.setup.recorder.session(held.entry.session.subject)
                && self.setup.now().since(held.entry.time) < HOLD_TIME
        };
        let store = &self.setup.store;
        let held = store.log.marked(Mark::Held(reference))?.filter(is_live);
        let held = held.map(|held| store.contents.open(held)).transpose()?;
        // A call whose openings are erased can no longer be told from another.
        Ok(held.filter(|held| !held.hides(Part::Arguments)))
    }

    fn may_see_holds(&self, person: Did, agent: Did) -> Result<bool, AccessError> {
        self.tenancy
            .terms(agent)
            .map(|terms| terms.root_did == person || terms.is_approver(person))
    }
    pub(crate) fn keep_arguments(
        &self,
        mandate: &Mandate,
        reference: Digest,
        arguments: Option<&Json>,
    ) {
        self.held_arguments
            .lock()
            .keep(mandate.agent, reference, arguments, mandate.time);
    }
}

impl KeptArguments {
    /// An agent that floods loses its own first.
    pub(crate) fn keep(
        &mut self,
        agent: Did,
        reference: Digest,
        arguments: Option<&Json>,
        time: Timestamp,
    ) {
        let none = || Json::from_string("{}".into()).unwrap_or_default();
        self.0.retain(|_, kept| time.since(kept.time) < HOLD_TIME);
        self.0.insert(
            reference,
            Kept {
                agent,
                time,
                arguments: arguments.map_or_else(none, Json::clone),
            },
        );
        self.trim(MAX_KEPT_OF_ONE, |kept| kept.agent == agent);
        self.trim(MAX_KEPT, |_| true);
    }

    fn trim(&mut self, (max_bytes, max_calls): (usize, usize), counts: impl Fn(&Kept) -> bool) {
        let sizes = self
            .0
            .values()
            .filter(|kept| counts(kept))
            .map(|kept| kept.arguments.get().len());
        let (mut bytes, mut calls) =
            sizes.fold((0, 0), |(bytes, calls), size| (bytes + size, calls + 1));
        self.0.retain(|_, kept| {
            let goes = counts(kept) && (bytes > max_bytes || calls > max_calls);
            if goes {
                (bytes, calls) = (bytes - kept.arguments.get().len(), calls - 1);
            }
            !goes
        });
    }
}

fn refusal(rule: &str, cause: &str) -> Refusal {
    Refusal::new(RefusalReason::Approval, rule, cause)
        .remedied("Make the call without a reference to ask for a new approval.")
}
