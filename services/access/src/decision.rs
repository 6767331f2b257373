//! The one decision on a call, with the entries that it leaves.

use std::sync::Arc;

use serde_json::value::RawValue;
use tenzro_audit::{
    Event, Outcome, RefusalReason, SignedEntry, Surface, ToolCall, Violation, notice_digest,
};
use tenzro_primitives::{Did, Digest};
use tenzro_recorder::OpenCall;

use crate::{
    Access, AccessError, Call, Definition, Mandate, Notice, Policy, approvals::HOLDS_AN_HOUR,
    mandate::Refusal,
};

/// A tool that changes with every listing must not fill the memory. Past this, changes are noted anew.
const MAX_VIOLATIONS_REMEMBERED: usize = 100_000;

pub enum Decision {
    /// Its intent is on disk.
    Allowed {
        open: Box<OpenCall>,
        /// The arguments as their approver saw them, unless the node has forgotten them.
        approved: Option<Box<RawValue>>,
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

impl Access {
    /// It must run to its end, so do not drop it when a caller hangs up.
    pub async fn decide(
        &self,
        mandate: &Mandate,
        call: &Call<'_>,
    ) -> Result<Decision, AccessError> {
        self.use_disk(mandate.agent, call.approval.map_or(0, str::len))?;
        self.write_announcements().await?;
        let upstream = call.upstream.unwrap_or_default();
        if mandate.pins(upstream, call.tool) {
            self.check_pin(mandate, upstream, call.tool, &call.definition)
                .await?;
        }
        if let Err(refusal) = mandate.check(call) {
            return self.refuse(mandate, call, refusal).await;
        }
        let needs_approval = mandate.needs_approval(upstream, call.tool);
        if needs_approval && call.approval.is_none() {
            if self.holds.check_key(&mandate.agent).is_err() {
                let cause =
                    format!("an agent has at most {HOLDS_AN_HOUR} calls an hour held for approval");
                let refusal = Refusal::new(RefusalReason::Approval, "too_many", cause)
                    .remedied("Wait for those that are held, and try again later.");
                return self.refuse(mandate, call, refusal).await;
            }
            return self.hold(mandate, call).await;
        }
        // The hour's count comes first, so that running into it costs no approval.
        if let Err(refusal) = self.take_turn(mandate, true)? {
            return self.refuse(mandate, call, refusal).await;
        }
        let approval = if needs_approval {
            self.use_approval(mandate, call).await?
        } else {
            Ok(None)
        };
        let approved = match approval {
            Ok(approved) => approved,
            Err(refusal) => {
                self.rates.give_back(mandate.agent);
                return self.refuse(mandate, call, refusal).await;
            }
        };
        let intent = mandate.entry_for(call, Outcome::ALLOWED);
        let open = Box::new(self.setup.recorder.begin(mandate.agent, intent).await?);
        Ok(Decision::Allowed { open, approved })
    }

    /// A dry run of [`Self::decide`] for a call without an approval, under the policy in force or another.
    pub fn explain(
        &self,
        agent: Did,
        call: &Call<'_>,
        policy: Option<Policy>,
    ) -> Result<Verdict, AccessError> {
        let mut mandate = self.mandate_of(agent)?;
        mandate.policy = policy.map(Arc::new).or(mandate.policy);
        let (outcome, explanation) = match mandate.check(call).and(self.take_turn(&mandate, false)?) {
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

    /// Whether the tool is as it was pinned, if its server was. The first sight of each change gets an entry and a notice.
    pub async fn check_pin(
        &self,
        mandate: &Mandate,
        upstream: &str,
        tool: &str,
        definition: &Definition,
    ) -> Result<bool, AccessError> {
        let (Some(pinned), found) = (mandate.terms().pin(upstream, tool), definition.digest())
        else {
            return Ok(!mandate.terms().pins_server(upstream));
        };
        match definition {
            Definition::Unknown => return Ok(false),
            Definition::Listed(text) if found == Some(pinned) => {
                return Ok(self
                    .setup
                    .store
                    .keep_definition(pinned, text.get())
                    .map(|()| true)?);
            }
            _ => {}
        }
        let agent_did = mandate.agent;
        let violation = Violation::Pin {
            upstream: upstream.into(),
            tool: tool.into(),
            pinned,
            found,
        };
        let sighting = Digest::of(&parity_scale_codec::Encode::encode(&(
            agent_did, &violation,
        )));
        if self.is_first_sight(sighting) {
            self.record(agent_did, Event::Violation(violation))
                .await
                .inspect_err(|_| _ = self.violations.lock().remove(&sighting))?;
            self.notify(Notice::PinChanged {
                agent_did,
                upstream: upstream.into(),
                tool: tool.into(),
                pinned,
                found,
            });
        }
        Ok(false)
    }

    fn is_first_sight(&self, sighting: Digest) -> bool {
        let mut seen = self.violations.lock();
        if seen.len() >= MAX_VIOLATIONS_REMEMBERED {
            seen.clear();
        }
        seen.insert(sighting)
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
        self.held_arguments
            .lock()
            .keep(mandate.agent, reference, call.arguments, mandate.time);
        self.notify(Notice::CallHeld {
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
        self.record(mandate.agent, Event::ToolCall(call)).await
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
