//! The one decision on a call, with the entries that it leaves.

use tenzro_primitives::Json;
use std::sync::Arc;
use governor::Quota;
use tenzro_audit::Ending;
use tenzro_audit::Event;
use tenzro_audit::Outcome;
use tenzro_audit::RefusalReason;
use tenzro_audit::SignedEntry;
use tenzro_audit::Surface;
use tenzro_audit::ToolCall;
use tenzro_audit::notice_digest;
use tenzro_primitives::Did;
use tenzro_primitives::Digest;
use tenzro_recorder::OpenCall;
use crate::AccessError;
use crate::Call;
use crate::Mandate;
use crate::Notice;
use crate::Policy;
use crate::announcements::Announcements;
use crate::approvals::Approvals;
use crate::approvals::HOLDS_AN_HOUR;
use crate::hourly_calls::HourlyCalls;
use crate::logs::Logs;
use crate::mandate::Refusal;
use crate::mandates::Mandates;
use crate::notices::Notices;
use crate::pins::Pins;
use crate::rate_limit::RateLimit;
use crate::setup::Setup;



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
        /// For the model that made the call.
        advice: String,
        /// What to present once a person has approved.
        reference: Option<Digest>,
    },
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
    pins: Arc<Pins>,
    holds: RateLimit<Did>,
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
            pins: pins.clone(),
        })
    }

    /// It must run to its end, so do not drop it when a caller hangs up.
    pub async fn decide(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
    ) -> Result<Decision, AccessError> {
        self.logs
            .use_disk(mandate.agent, call.approval.map_or(0, str::len))?;
        self.announcements.write().await?;
        let upstream = call.upstream.unwrap_or_default();
        if mandate.pins(upstream, call.tool) {
            self.pins
                .check(mandate, upstream, call.tool, &call.definition)
                .await?;
        }
        if let Err(refusal) = mandate.check(call) {
            return self.refuse(mandate, call, refusal).await;
        }
        let needs_approval = mandate.needs_approval(upstream, call.tool);
        if needs_approval && call.approval.is_none() {
            if !self.holds.admits(&mandate.agent) {
                let cause =
                    format!("an agent has at most {HOLDS_AN_HOUR} calls an hour held for approval");
                let refusal = Refusal::new(RefusalReason::Approval, "too_many", cause)
                    .remedied("Wait for those that are held, and try again later.");
                return self.refuse(mandate, call, refusal).await;
            }
            return self.hold(mandate, call).await;
        }
        // The hour's count comes first, so that running into it costs no approval.
        if let Err(refusal) = self.hourly_calls.take_turn(mandate, true)? {
            return self.refuse(mandate, call, refusal).await;
        }
        let approval = if needs_approval {
            self.approvals.use_approval(mandate, call).await?
        } else {
            Ok(None)
        };
        let approved = match approval {
            Ok(approved) => approved,
            Err(refusal) => {
                self.hourly_calls.give_back(mandate.agent);
                return self.refuse(mandate, call, refusal).await;
            }
        };
        let intent = mandate.entry_for(call, Outcome::ALLOWED);
        let open = Box::new(self.setup.recorder.begin(mandate.agent, intent).await?);
        Ok(Decision::Allowed { open, approved })
    }

    /// Writes the entry of a call that was allowed. A node without an identity has none.
    pub async fn finish(
        &self,
        open: OpenCall,
        ending: Ending,
    ) -> Result<Option<SignedEntry>, AccessError> {
        Ok(self.setup.recorder.finish(open, ending).await?)
    }

    /// A dry run of [`Self::decide`] for a call without an approval, under the policy in force or another.
    pub fn explain(
        &self,
        agent: Did,
        call: &Call<'_>,
        policy: Option<Policy>,
    ) -> Result<Verdict, AccessError> {
        let mut mandate = self.mandates.of_agent(agent)?;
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

    async fn hold(&self, mandate: &Mandate, call: &Call<'_>) -> Result<Decision, AccessError> {
        let Some(entry) = self
            .record_stopped(mandate, call, Outcome::HELD, &advice_on_hold(call, ""))
            .await?
        else {
            let advice = format!(
                "The call of {} needs an approval, and this node keeps no records to approve. It did not run.",
                call.tool
            );
            return Ok(Decision::Stopped {
                entry: None,
                advice,
                reference: None,
            });
        };
        let reference = entry.hash;
        let upstream = call.upstream.unwrap_or_default().into();
        self.approvals
            .keep_arguments(mandate, reference, call.arguments);
        self.notices.notify(Notice::CallHeld {
            agent_did: mandate.agent,
            upstream,
            tool: call.tool.into(),
            reference,
        });
        let advice = advice_on_hold(call, &reference.to_string());
        Ok(Decision::Stopped {
            entry: Some(Box::new(entry)),
            advice,
            reference: Some(reference),
        })
    }

    async fn record_stopped(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
        outcome: Outcome,
        advice: &str,
    ) -> Result<Option<SignedEntry>, AccessError> {
        let call = ToolCall {
            notice_digest: Some(notice_digest(advice, None)),
            ..mandate.entry_for(call, outcome)
        };
        self.logs.record(mandate.agent, Event::ToolCall(call)).await
    }

    async fn refuse(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
        refusal: Refusal,
    ) -> Result<Decision, AccessError> {
        let advice = format!(
            "The call of {} was refused and did not run: {}. {}",
            call.tool, refusal.cause, refusal.remedy
        );
        let entry = self
            .record_stopped(mandate, call, refusal.outcome(), &advice)
            .await?;
        let may_still_serve = matches!(
            (refusal.reason, refusal.rule.as_str()),
            (RefusalReason::Approval, "pending") | (RefusalReason::Terms, "calls_per_hour")
        );
        Ok(Decision::Stopped {
            entry: entry.map(Box::new),
            advice,
            reference: call
                .approval
                .filter(|_| may_still_serve)
                .and_then(|presented| presented.parse().ok()),
        })
    }
}

fn advice_on_hold(call: &Call<'_>, reference: &str) -> String {
    let place = if call.surface == Surface::A2a {
        "one more data part, {\"tenzro/approval\": REFERENCE}"
    } else {
        "_meta[\"tenzro/approval\"]"
    };
    format!(
        "The call of {} is held for a person's approval, and did not run. Its reference is {reference}. Tell your user. \
         Once it is granted, make the same call again with that reference in {place}.",
        call.tool
    )
}
