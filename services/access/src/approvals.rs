//! A held call's way: a person rules on it, and the agent uses that once.
//!
//! Each step is an entry, and the log is the only state. So a step holds across a restart, and all steps
//! of one call are on one node. `pooled_approvals.rs` finds that node in a pool.

use std::{
    collections::{BTreeMap, HashMap},
    num::NonZeroU32,
    sync::Arc,
};

use parking_lot::Mutex;
use tenzro_audit::{
    Approval, Event, Grant, HOLD_TIME, Part, RefusalReason, Ruling, Salt, SignedEntry,
};
use tenzro_primitives::{Did, Digest, Json, Timestamp};
use tenzro_runtime::state::State;
use tenzro_store::Mark;
use tokio::sync::watch;

use crate::{
    AccessError, Call, Mandate,
    held_arguments::KeptArguments,
    logs::Logs,
    mandate::Refusal,
    repeats::{Repeats, Sameness},
    setup::Setup,
    tenancy::Tenancy,
};

pub(crate) const PENDING: &str = "pending";
const DENIED: &str = "denied";
pub(crate) const MAX_LISTED: usize = 1000;
/// So that one seat neither hides the others' calls nor floods the people who are told of them.
const MAX_LISTED_OF_ONE: usize = 200;
pub(crate) const HOLDS_AN_HOUR: NonZeroU32 = NonZeroU32::MIN.saturating_add(599);

/// An approval that a call has used up.
pub(crate) struct Used {
    /// As the approver saw them, unless the node has forgotten them.
    pub(crate) arguments: Option<Json>,
    /// Those of the held call. With them, an auditor sees that the call has the same arguments and the same person.
    pub(crate) salts: BTreeMap<Part, Salt>,
    pub(crate) asked_by: Option<Digest>,
}

pub struct Approvals {
    pub(crate) setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    logs: Arc<Logs>,
    held_arguments: Mutex<KeptArguments>,
    pub(crate) repeats: Repeats,
    /// Changes with each ruling.
    rulings: watch::Sender<()>,
    /// Held from the look at an approval until its next step is on disk.
    approving: tokio::sync::Mutex<()>,
}

impl Approvals {
    pub(crate) fn new(setup: &Arc<Setup>, tenancy: &Arc<Tenancy>, logs: &Arc<Logs>) -> Arc<Self> {
        Arc::new(Self {
            held_arguments: Mutex::default(),
            repeats: Repeats::new(),
            rulings: watch::Sender::default(),
            approving: tokio::sync::Mutex::default(),
            setup: setup.clone(),
            tenancy: tenancy.clone(),
            logs: logs.clone(),
        })
    }

    /// The calls that wait for a ruling and that `person` may rule on or is the root of, oldest first.
    pub(crate) fn held_calls_here(&self, person: Did) -> Result<Vec<SignedEntry>, AccessError> {
        let store = &self.setup.store;
        let mut calls = Vec::new();
        let mut may_see = HashMap::new();
        let mut listed_of = HashMap::new();
        for row in store.log.held_since(self.setup.now().minus(HOLD_TIME))? {
            let (agent, reference) = row?;
            let is_visible = match may_see.get(&agent) {
                Some(is_visible) => *is_visible,
                None => *may_see
                    .entry(agent)
                    .or_insert(self.may_see_holds(person, agent)?),
            };
            if is_visible
                && store.log.marked(Mark::Ruled(reference))?.is_none()
                && let Some(held) = self.held(reference)?
            {
                let listed: &mut usize = listed_of
                    .entry((agent, held.digest_of(Part::Person)))
                    .or_default();
                *listed += 1;
                calls.extend((*listed <= MAX_LISTED_OF_ONE).then_some(held));
            }
            if calls.len() == MAX_LISTED {
                break;
            }
        }
        Ok(calls)
    }

    /// How many calls on this node wait for a ruling.
    pub fn count_waiting(&self) -> Result<usize, AccessError> {
        let log = &self.setup.store.log;
        let mut count = 0;
        for row in log.held_since(self.setup.now().minus(HOLD_TIME))? {
            count += usize::from(log.marked(Mark::Ruled(row?.1))?.is_none());
        }
        Ok(count)
    }

    /// Whether a list of held calls has reached one of its limits, and so may lack some.
    pub fn is_cut(listed: &[SignedEntry]) -> bool {
        let mut counts = HashMap::<_, usize>::new();
        for held in listed {
            *counts
                .entry((held.entry.session.subject, held.digest_of(Part::Person)))
                .or_default() += 1;
        }
        listed.len() >= MAX_LISTED || counts.values().any(|count| *count >= MAX_LISTED_OF_ONE)
    }

    /// One such call, with its arguments unless the node has forgotten them.
    pub(crate) fn held_call_here(
        &self,
        person: Did,
        reference: Digest,
    ) -> Result<(SignedEntry, Option<Json>), AccessError> {
        let held = self.held(reference)?.ok_or(AccessError::UnknownHold)?;
        if !self.may_see_holds(person, held.entry.session.subject)? {
            return Err(AccessError::NotAnApprover(person));
        }
        Ok((held, self.held_arguments.lock().get(reference)))
    }

    /// Records an approver's ruling. It must run to its end.
    pub(crate) async fn rule_here(
        &self,
        approval: Approval,
    ) -> Result<Option<SignedEntry>, AccessError> {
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
            self.held_arguments.lock().take(ruling.held);
        }
        self.rulings.send_replace(());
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
        // Another agent's or person's reference is as good as none, and tells nothing.
        let Some(held) = held.filter(|held| {
            held.entry.session.subject == mandate.agent
                && held.digest_of(Part::Person) == mandate.particulars().context.person
                && !self.setup.recorder.is_counting()
        }) else {
            return Ok(Err(refusal(
                "unknown",
                "what was presented is no reference of this agent's on this node, or is over a day old",
            )));
        };
        if let Some(refusal) = self.objection(mandate, call, &held)? {
            match refusal.rule.as_str() {
                // The caller has been told, so its next repeat asks anew.
                DENIED => self
                    .repeats
                    .forget(Sameness::of_call(mandate, call), held.hash),
                PENDING if self.held_arguments.lock().get(held.hash).is_none() => {
                    self.keep_arguments(mandate, held.hash, call.arguments)
                }
                _ => {}
            }
            return Ok(Err(refusal));
        }
        self.logs
            .record(mandate.agent, Event::Grant(Grant { held: held.hash }))
            .await?;
        let salt_of = |part| {
            (
                part,
                held.openings
                    .get(&part)
                    .map(|opening| opening.salt)
                    .unwrap_or_default(),
            )
        };
        let shared = [Part::Arguments]
            .into_iter()
            .chain(held.entry.field(Part::Person).map(|_| Part::Person));
        Ok(Ok(Used {
            arguments: self.held_arguments.lock().take(held.hash),
            salts: shared.map(salt_of).collect(),
            asked_by: held
                .entry
                .context
                .as_ref()
                .and_then(|context| context.asked_by),
        }))
    }

    /// The reference that a call without one goes by: that of the same call, while it waits, is granted, or is newly denied.
    pub(crate) fn open_reference(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
    ) -> Result<Option<Digest>, AccessError> {
        let reference = self
            .repeats
            .reference(&self.setup, Sameness::of_call(mandate, call))?;
        let Some(held) = reference
            .map(|reference| self.held(reference))
            .transpose()?
            .flatten()
        else {
            return Ok(None);
        };
        let objection = self.objection(mandate, call, &held)?;
        Ok(objection
            .is_none_or(|refusal| [PENDING, DENIED].contains(&refusal.rule.as_str()))
            .then_some(held.hash))
    }

    /// Whether a call would go by a hold of this node: the one that it presents, or else one that is open for the same call.
    pub(crate) fn has_hold_for(
        &self,
        call: Sameness,
        presented: Option<Digest>,
    ) -> Result<bool, AccessError> {
        if let Some(reference) = presented {
            return Ok(self.held(reference)?.is_some());
        }
        let Some(reference) = self.repeats.reference(&self.setup, call)? else {
            return Ok(false);
        };
        let log = &self.setup.store.log;
        let has_lapsed = |signed: SignedEntry| matches!(signed.entry.event, Event::Approval(approval) if approval.ruling.granted && approval.ruling.expires_at <= self.setup.now());
        Ok(self.held(reference)?.is_some()
            && log.marked(Mark::Granted(reference))?.is_none()
            && !log.marked(Mark::Ruled(reference))?.is_some_and(has_lapsed))
    }

    /// Returns once the held call is granted or denied.
    pub async fn ruled(&self, reference: Digest) {
        let mut rulings = self.rulings.subscribe();
        while matches!(
            self.setup.store.log.marked(Mark::Ruled(reference)),
            Ok(None)
        ) {
            // The sender lives as long as this does.
            _ = rulings.changed().await;
        }
    }

    fn objection(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
        held: &SignedEntry,
    ) -> Result<Option<Refusal>, AccessError> {
        let store = &self.setup.store;
        if Sameness::of_entry(held) != Some(Sameness::of_call(mandate, call)) {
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
                refusal(PENDING, "nobody has granted it yet")
                    .remedied("Wait, and make the same call again."),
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
                refusal(DENIED, "a person has denied it")
                    .remedied("Do not try again; tell your user."),
            )
        } else if store.log.marked(Mark::Granted(held.hash))?.is_some() {
            Some(refusal("used", "the approval has been used").remedied(
                "The same call has run by it already, so check its effect before you ask again.",
            ))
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
            .keep(mandate.seat(), reference, arguments, mandate.time);
    }
}

fn refusal(rule: &str, cause: &str) -> Refusal {
    Refusal::new(RefusalReason::Approval, rule, cause)
        .remedied("Make the call without a reference to ask for a new approval.")
}
