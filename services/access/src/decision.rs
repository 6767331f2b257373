//! The one decision on a call, with the entries that it leaves.

use std::sync::Arc;

use governor::Quota;
use tenzro_audit::{
    Ending, Event, Outcome, Particulars, Person, RefusalReason, SignedEntry, Surface, ToolCall,
    notice_digest,
};
use tenzro_primitives::{Canonical, Did, Digest, Json};
use tenzro_runtime::MODEL_PREFIX;

use crate::{
    AccessError, Call, Mandate, Notice, Policy,
    announcements::Announcements,
    approvals::{Approvals, HOLDS_AN_HOUR, PENDING},
    asks::{Asked, Asks, Link},
    hourly_calls::HourlyCalls,
    keeping::Keeper,
    logs::Logs,
    mandate::Refusal,
    mandates::Mandates,
    notices::Notices,
    pins::Pins,
    rate_limit::RateLimit,
    repeats::Sameness,
    setup::Setup,
    token_budget::{Deposit, TokenBudget},
    visitor::Seat,
};

pub enum Decision {
    /// Its intent is on disk.
    Allowed {
        open: Box<OpenCall>,
        /// The arguments as their approver saw them, unless the node has forgotten them.
        approved: Option<Json>,
    },
    /// It is refused or held, and recorded so.
    Stopped {
        entry: Option<Box<SignedEntry>>,
        outcome: Outcome,
        /// For the model that made the call.
        advice: String,
        /// What to present once a person has approved.
        reference: Option<Digest>,
        /// Nobody has ruled on it yet.
        is_pending: bool,
    },
}

/// A call that may go upstream. Hand it to [`Decider::finish`].
#[must_use]
pub struct OpenCall {
    seat: Seat,
    recording: tenzro_recorder::OpenCall,
    keeper: Option<Keeper>,
    deposit: Option<Deposit>,
}

/// What the node has read in a model's reply.
pub struct ModelReply {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub finish_reason: Option<String>,
    pub asks: Vec<Asked>,
    /// What it counts as in the agent's budget.
    pub charged_tokens: u64,
}

/// A call on its way through the decision, with what its entry is to have.
struct Case<'a> {
    mandate: &'a Mandate,
    call: &'a Call<'a>,
    particulars: Particulars,
}

/// What a call would meet.
pub struct Verdict {
    pub outcome: Outcome,
    pub explanation: String,
    pub policy: Option<Digest>,
}

pub struct Decider {
    setup: Arc<Setup>,
    logs: Arc<Logs>,
    notices: Arc<Notices>,
    announcements: Arc<Announcements>,
    mandates: Arc<Mandates>,
    approvals: Arc<Approvals>,
    hourly_calls: HourlyCalls,
    token_budget: TokenBudget,
    pub asks: Asks,
    pins: Arc<Pins>,
    holds: RateLimit<Seat>,
}

impl Decider {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        logs: &Arc<Logs>,
        notices: &Arc<Notices>,
        announcements: &Arc<Announcements>,
        mandates: &Arc<Mandates>,
        approvals: &Arc<Approvals>,
        pins: &Arc<Pins>,
    ) -> Arc<Self> {
        Arc::new(Self {
            holds: RateLimit::new(Quota::per_hour(HOLDS_AN_HOUR)),
            setup: setup.clone(),
            logs: logs.clone(),
            notices: notices.clone(),
            announcements: announcements.clone(),
            mandates: mandates.clone(),
            approvals: approvals.clone(),
            hourly_calls: HourlyCalls::new(setup),
            token_budget: TokenBudget::new(setup),
            asks: Asks::new(setup),
            pins: pins.clone(),
        })
    }

    /// It must run to its end, so do not drop it when a caller hangs up.
    pub async fn decide(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
        link: &Link,
    ) -> Result<Decision, AccessError> {
        if call.approval.is_none()
            && mandate.needs_approval(call.upstream.unwrap_or_default(), call.tool)
        {
            return Box::pin(self.judge_as_repeat(mandate, call, link)).await;
        }
        self.judge(mandate, call, link).await
    }

    /// A call that presents no approval goes by that of the same call, if one is open.
    async fn judge_as_repeat(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
        link: &Link,
    ) -> Result<Decision, AccessError> {
        let _turn = self
            .approvals
            .repeats
            .turn(Sameness::of_call(mandate, call))
            .await;
        let reference = self
            .approvals
            .open_reference(mandate, call)?
            .map(|reference| reference.to_string());
        self.judge(
            mandate,
            &Call {
                approval: reference.as_deref(),
                ..call.clone()
            },
            link,
        )
        .await
    }

    async fn judge(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
        link: &Link,
    ) -> Result<Decision, AccessError> {
        self.logs
            .use_disk(mandate.seat().did(), call.approval.map_or(0, str::len))?;
        self.announcements.write().await?;
        let upstream = call.upstream.unwrap_or_default();
        let keeper = Keeper::of(mandate.terms(), upstream, call.tool)?;
        let mut case = Case {
            mandate,
            call,
            particulars: mandate.particulars(),
        };
        case.particulars.context.envelope = call.envelope;
        case.particulars.context.run.clone_from(&call.cause.run);
        link.name_in(&mut case.particulars);
        let model = call
            .tool
            .strip_prefix(MODEL_PREFIX)
            .filter(|_| call.surface == Surface::Llm);
        case.particulars.context.model_id = model.map(String::from);
        if let Some(keeper) = &keeper {
            let bytes = keeper
                .keep_arguments(&Canonical::arguments(call.digested)?, &mut case.particulars)?;
            self.logs.use_disk(mandate.seat().did(), bytes)?;
        }
        if mandate.pins(upstream, call.tool) {
            self.pins
                .check(mandate, upstream, call.tool, &call.definition)
                .await?;
        }
        if let Err(refusal) = mandate.check(call) {
            return self.refuse(case, refusal).await;
        }
        if model.is_some()
            && let Err(refusal) = self.token_budget.check(mandate)?
        {
            return self.refuse(case, refusal).await;
        }
        let needs_approval = mandate.needs_approval(upstream, call.tool);
        if needs_approval && call.approval.is_none() {
            if !self.holds.admits(&mandate.seat()) {
                let cause =
                    format!("an agent has at most {HOLDS_AN_HOUR} calls an hour held for approval");
                let refusal = Refusal::new(RefusalReason::Approval, "too_many", cause)
                    .remedied("Wait for those that are held, and try again later.");
                return self.refuse(case, refusal).await;
            }
            return self.hold(case).await;
        }
        // The hour's count comes first, so that running into it costs no approval.
        if let Err(refusal) = self.hourly_calls.take_turn(mandate, true)? {
            return self.refuse(case, refusal).await;
        }
        let mut approved = None;
        if needs_approval {
            match self.approvals.use_approval(mandate, call).await? {
                Ok(used) => {
                    case.particulars.salts = used.salts;
                    // With its salts it has the held call's commitment, and so that call's cause.
                    case.particulars.context.asked_by = used.asked_by;
                    approved = used.arguments;
                }
                Err(refusal) => {
                    self.hourly_calls.give_back(mandate.agent);
                    return self.refuse(case, refusal).await;
                }
            }
        }
        self.hourly_calls.share_turn(mandate).await?;
        let deposit = model
            .and(call.arguments)
            .map(|request| self.token_budget.deposit(mandate, request.get().len()))
            .transpose()?
            .flatten();
        if !link.settle() && !needs_approval {
            case.particulars.context.asked_by = None;
            case.particulars.salts.clear();
        }
        let agent = mandate.agent;
        let intent = mandate.entry_for(call, Outcome::ALLOWED);
        let recording = self
            .setup
            .recorder
            .begin(agent, intent, case.particulars)
            .await?;
        let open = Box::new(OpenCall {
            seat: mandate.seat(),
            recording,
            keeper,
            deposit,
        });
        Ok(Decision::Allowed { open, approved })
    }

    /// Writes the entry of a call that was allowed. A node without an identity has none. `result` is asked only if that is to be kept.
    pub async fn finish(
        &self,
        mut open: OpenCall,
        ending: Ending,
        reply: Option<ModelReply>,
        result: impl FnOnce() -> Option<Canonical>,
    ) -> Result<Option<SignedEntry>, AccessError> {
        if let (Some(keeper), Some(particulars)) = (&open.keeper, open.recording.particulars())
            && let Some(result) = ending.result_digest.and_then(|_| result())
        {
            // These recipients have taken the arguments, so this does not fail.
            let bytes = keeper.keep_result(&result, particulars).unwrap_or_default();
            self.logs.overdraw_disk(open.seat.did(), bytes);
        }
        match reply {
            Some(reply) => Box::pin(self.finish_model_call(open, ending, reply)).await,
            None => Ok(self.setup.recorder.finish(open.recording, ending).await?),
        }
    }

    async fn finish_model_call(
        &self,
        mut open: OpenCall,
        ending: Ending,
        reply: ModelReply,
    ) -> Result<Option<SignedEntry>, AccessError> {
        if let Some(particulars) = open.recording.particulars() {
            particulars.context.input_tokens = reply.input_tokens;
            particulars.context.output_tokens = reply.output_tokens;
            particulars.context.finish_reason = reply.finish_reason;
            crate::asks::commit_to(&self.setup.people_secret, &reply.asks, particulars)?;
        }
        let entry = self.setup.recorder.finish(open.recording, ending).await?;
        entry
            .iter()
            .for_each(|entry| self.asks.note(open.seat, entry, &reply.asks));
        if let Some(deposit) = open.deposit {
            self.token_budget
                .settle(deposit, reply.charged_tokens)
                .await?;
        }
        Ok(entry)
    }

    /// A dry run of [`Self::decide`] for a call without an approval, under the policy in force or another.
    pub fn explain(
        &self,
        agent: Did,
        person: Option<&Person>,
        call: &Call<'_>,
        policy: Option<Policy>,
    ) -> Result<Verdict, AccessError> {
        let mut mandate = self.mandates.supposed(agent, person)?;
        mandate.policy = policy.map(Arc::new).or(mandate.policy);
        let (outcome, explanation) = match mandate.check(call).and(self.hourly_calls.take_turn(&mandate, false)?) {
            Err(refusal) => (refusal.outcome(), refusal.cause),
            Ok(()) if mandate.needs_approval(call.upstream.unwrap_or_default(), call.tool) => (Outcome::HELD, "the agent's Terms ask for an approval".into()),
            Ok(()) => (Outcome::ALLOWED, "the agent is not halted, its Terms cover the call, and no pin or policy stands against it".into()),
        };
        Ok(Verdict {
            outcome,
            explanation,
            policy: mandate.policy.map(|policy| policy.digest()),
        })
    }

    async fn hold(&self, case: Case<'_>) -> Result<Decision, AccessError> {
        let Case { mandate, call, .. } = case;
        let Some(entry) = self
            .record_stopped(case, Outcome::HELD, &advice_on_hold(call, ""))
            .await?
        else {
            let advice = format!(
                "The call of {} needs an approval, and this node keeps no records to approve. It did not run.",
                call.tool
            );
            return Ok(Decision::Stopped {
                entry: None,
                outcome: Outcome::HELD,
                advice,
                reference: None,
                is_pending: false,
            });
        };
        let reference = entry.hash;
        let upstream = call.upstream.unwrap_or_default().into();
        self.approvals
            .keep_arguments(mandate, reference, call.arguments);
        self.approvals
            .repeats
            .note(Sameness::of_call(mandate, call), reference);
        self.notices.notify(Notice::CallHeld {
            agent_did: mandate.agent,
            upstream,
            tool: call.tool.into(),
            reference,
        });
        let advice = advice_on_hold(call, &reference.to_string());
        Ok(Decision::Stopped {
            entry: Some(Box::new(entry)),
            outcome: Outcome::HELD,
            advice,
            reference: Some(reference),
            is_pending: true,
        })
    }

    async fn record_stopped(
        &self,
        Case {
            mandate,
            call,
            particulars,
        }: Case<'_>,
        outcome: Outcome,
        advice: &str,
    ) -> Result<Option<SignedEntry>, AccessError> {
        let call = ToolCall {
            notice_digest: Some(notice_digest(advice, None)),
            ..mandate.entry_for(call, outcome)
        };
        self.logs
            .record_with(mandate.agent, Event::ToolCall(call), particulars)
            .await
    }

    async fn refuse(&self, case: Case<'_>, refusal: Refusal) -> Result<Decision, AccessError> {
        let call = case.call;
        let advice = format!(
            "The call of {} was refused and did not run: {}. {}",
            call.tool, refusal.cause, refusal.remedy
        );
        let entry = self
            .record_stopped(case, refusal.outcome(), &advice)
            .await?;
        let is_pending = refusal.reason == RefusalReason::Approval && refusal.rule == PENDING;
        let may_still_serve = is_pending
            || (refusal.reason == RefusalReason::Terms && refusal.rule == "calls_per_hour");
        Ok(Decision::Stopped {
            entry: entry.map(Box::new),
            outcome: refusal.outcome(),
            is_pending,
            advice,
            reference: call
                .approval
                .filter(|_| may_still_serve)
                .and_then(|presented| presented.parse().ok()),
        })
    }
}

fn advice_on_hold(call: &Call<'_>, reference: &str) -> String {
    format!(
        "The call of {} is held for a person's approval, and did not run. Its reference is {reference}. Tell your user. \
         Once it is granted, make the same call again, with the same arguments.",
        call.tool
    )
}
