//! What an agent may do on this node, as of one block and one moment. Nothing here has an effect.

use std::sync::Arc;

use tenzro_audit::{Outcome, Particulars, RefusalReason, Surface, ToolCall};
use tenzro_primitives::{Did, Digest, Height, Json, Timestamp, json_digest};
use tenzro_runtime::{
    A2A_MESSAGE, MODEL_PREFIX, NODE_UPSTREAM, ROOTS, Terms, TermsBreach, governing_tool,
    is_reserved_tool,
    state::{Halt, TermsRecord},
};
use tenzro_store::{PersonId, Vouched};

use crate::{
    AccessError, Policy,
    asks::Cause,
    behalf::Acting,
    policy::{Denial, Question},
    visitor::{Caller, Seat},
};

pub struct Mandate {
    pub(crate) agent: Did,
    /// Absent in a dry run.
    pub(crate) caller: Option<Caller>,
    pub(crate) acting: Option<Acting>,
    pub(crate) record: Arc<TermsRecord>,
    pub(crate) halt: Option<Halt>,
    pub(crate) is_stopped: bool,
    pub(crate) policy: Option<Arc<Policy>>,
    /// What the Terms call this node.
    pub(crate) node: Did,
    pub(crate) height: Height,
    pub(crate) time: Timestamp,
}

/// A call, as far as the decision and the entry need to know it.
#[derive(Clone)]
pub struct Call<'a> {
    /// Absent if the tool's name leads to none.
    pub upstream: Option<&'a str>,
    pub tool: &'a str,
    pub surface: Surface,
    pub arguments: Option<&'a Json>,
    /// What the digest is of. For most calls that is the arguments.
    pub digested: Option<&'a Json>,
    pub arguments_digest: Digest,
    /// The digest of what else goes to the server.
    pub envelope: Option<Digest>,
    pub approval: Option<&'a str>,
    pub definition: Definition,
    pub cause: &'a Cause,
}

/// The tool as its upstream describes it now. Only a pinned tool needs one, and an A2A agent under `skills`.
#[derive(Clone)]
pub enum Definition {
    Unknown,
    /// The upstream lists no such tool.
    Gone,
    Listed(Json),
    /// The ids of the skills on an A2A agent's card.
    Skills(Vec<String>),
}

/// What an agent's lists rest on. They may have changed when this has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Standing {
    terms_version: u32,
    policy: Option<Digest>,
}

pub(crate) struct Refusal {
    pub(crate) reason: RefusalReason,
    pub(crate) rule: String,
    /// For the model that made the call.
    pub(crate) cause: String,
    pub(crate) remedy: &'static str,
}

impl Mandate {
    pub(crate) fn standing(&self) -> Standing {
        Standing {
            terms_version: self.record.principal().terms_version,
            policy: self.policy.as_ref().map(|policy| policy.digest()),
        }
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.record.terms
    }

    /// Whether the agent may call the tool with some arguments, its pin aside.
    pub fn may_call(&self, upstream: &str, tool: &str, surface: Surface) -> bool {
        let question = Question {
            terms: self.terms(),
            person: self.person(),
            upstream,
            tool: governing_tool(tool),
            surface,
        };
        self.check_terms(upstream, tool).is_ok()
            && self
                .policy_over(upstream, tool)
                .is_none_or(|policy| policy.may_permit(&question))
    }

    pub fn needs_approval(&self, upstream: &str, tool: &str) -> bool {
        self.terms().holds_for_approval(upstream, tool)
    }

    pub fn has_token_budget(&self) -> bool {
        self.terms().tokens_per_day.is_some()
    }

    pub fn keeps_payloads_of(&self, upstream: &str, tool: &str) -> bool {
        self.terms().keeps_payloads_of(upstream, tool)
    }

    /// Whether a call of the tool needs its definition.
    pub fn pins(&self, upstream: &str, tool: &str) -> bool {
        self.terms().pin(upstream, tool).is_some() && self.check_terms(upstream, tool).is_ok()
    }

    /// Whether a message to the A2A agent needs its skills.
    pub fn limits_skills(&self, upstream: &str) -> bool {
        !self.terms().skills.is_empty() && self.check_terms(upstream, A2A_MESSAGE).is_ok()
    }

    /// A message names no skill, so it can reach any that its agent has.
    fn check_skills(&self, upstream: &str, definition: &Definition) -> Result<(), Refusal> {
        let refusal = |cause: &str| Refusal::new(RefusalReason::Terms, "skills", cause);
        let Definition::Skills(skills) = definition else {
            return Err(refusal(
                "the agent's Terms name skills, and the other agent gives no card",
            )
            .remedied("Try again later."));
        };
        let unnamed = skills.is_empty().then_some("");
        let is_covered = skills
            .iter()
            .map(String::as_str)
            .chain(unnamed)
            .all(|skill| self.terms().allows_skill(upstream, skill));
        is_covered.then_some(()).ok_or_else(|| {
            refusal("the other agent has a skill that this agent's Terms do not allow")
                .remedied("Ask the agent's owner to allow all of them.")
        })
    }

    pub(crate) fn check_active(&self) -> Result<(), AccessError> {
        let checked = self
            .check_halts()
            .and_then(|()| self.check_named())
            .and_then(|()| Ok(self.terms().hold_on(&self.node, self.time)?));
        checked.map_err(|refusal| AccessError::OutsideTerms(refusal.cause))
    }

    /// Everything that depends neither on earlier calls nor on an approval.
    pub(crate) fn check(&self, call: &Call<'_>) -> Result<(), Refusal> {
        self.check_halts()?;
        let upstream = call.upstream.ok_or_else(|| {
            Refusal::new(
                RefusalReason::UnknownTool,
                "upstreams",
                "no server of this node has a tool of this name",
            )
        })?;
        self.check_terms(upstream, call.tool)?;
        if call.tool == A2A_MESSAGE && self.limits_skills(upstream) {
            self.check_skills(upstream, &call.definition)?;
        }
        self.check_pins(upstream, call)?;
        let question = Question {
            terms: self.terms(),
            person: self.person(),
            upstream,
            tool: governing_tool(call.tool),
            surface: call.surface,
        };
        let Some(policy) = self.policy_over(upstream, call.tool) else {
            return Ok(());
        };
        policy
            .permit(&question, call.arguments)
            .map_err(|Denial { rule, failure }| {
                let failure = failure
                    .map(|failure| format!(", since {failure}"))
                    .unwrap_or_default();
                let cause = format!(
                    "the operator's policy does not permit it, by the rule {rule:?}{failure}"
                );
                Refusal::new(RefusalReason::Policy, &rule, cause)
                    .remedied("The same call will be refused again; other arguments may not be.")
            })
    }

    fn check_pins(&self, upstream: &str, call: &Call<'_>) -> Result<(), Refusal> {
        let refusal = |rule, cause| Refusal::new(RefusalReason::Pin, rule, cause);
        match (self.terms().pin(upstream, call.tool), &call.definition) {
            (None, _) if self.terms().pins_server(upstream) && !is_reserved_tool(call.tool) => {
                Err(refusal(
                    "unpinned",
                    "its server is pinned, and had no such tool then",
                ))
            }
            (Some(_), Definition::Unknown) => {
                let cause = "the tool is pinned, and its server does not say what it is now";
                Err(refusal("unknown", cause).remedied("Try again later."))
            }
            (Some(pinned), found) if found.digest() != Some(pinned) => Err(refusal(
                "changed",
                "the tool has changed since it was pinned",
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn check_halts(&self) -> Result<(), Refusal> {
        let halt = self.halt.map(|halt| (halt.rule(), halt.to_string()));
        let stop = || {
            self.is_stopped.then(|| {
                (
                    "stopped",
                    "the operator has stopped the agent on this node".into(),
                )
            })
        };
        let person_stop = || {
            let is_stopped = self.acting.as_ref().is_some_and(|acting| acting.is_stopped);
            is_stopped.then(|| ("person_stopped", AccessError::PersonStopped.to_string()))
        };
        halt.or_else(stop)
            .or_else(person_stop)
            .map_or(Ok(()), |(rule, cause)| {
                Err(Refusal::new(RefusalReason::Halt, rule, cause)
                    .remedied("Stop, and tell your user."))
            })
    }

    pub(crate) fn check_named(&self) -> Result<(), Refusal> {
        let (rule, cause) = match &self.acting {
            None | Some(Acting { is_named: true, .. }) => return Ok(()),
            Some(Acting {
                person: Some(_), ..
            }) => ("users", "the agent's Terms do not name this person"),
            Some(_) => ("workloads", "the agent's Terms do not name this workload"),
        };
        Err(Refusal::new(RefusalReason::Terms, rule, cause).remedied("Stop, and tell your user."))
    }

    pub(crate) fn person(&self) -> Option<&Vouched> {
        self.acting.as_ref()?.person.as_deref()
    }

    pub(crate) fn seat(&self) -> Seat {
        Seat::of(
            self.agent,
            self.person().map(|vouched| PersonId::of(&vouched.person)),
        )
    }

    /// Who acts, for the entry.
    pub(crate) fn particulars(&self) -> Particulars {
        let mut particulars = Particulars::default();
        particulars.context.token = self.caller.as_ref().map(Caller::token_id);
        particulars.context.pool = self.node.pool_name().map(String::from);
        self.acting
            .iter()
            .for_each(|acting| acting.name_in(&mut particulars));
        particulars
    }

    pub(crate) fn entry_for(&self, call: &Call<'_>, outcome: Outcome) -> ToolCall {
        ToolCall {
            decided_at: self.time,
            decided_height: self.height,
            upstream: call.upstream.unwrap_or_default().into(),
            tool: call.tool.into(),
            surface: call.surface,
            arguments_digest: call.arguments_digest,
            principal: self.record.principal(),
            approval: call.approval.map(String::from),
            policy: self.policy.as_ref().map(|policy| policy.digest()),
            outcome,
            completion: None,
            result_digest: None,
            inputs_digest: None,
            notice_digest: None,
        }
    }

    pub(crate) fn check_terms(&self, upstream: &str, tool: &str) -> Result<(), Refusal> {
        self.check_halts()?;
        self.check_named()?;
        self.terms()
            .cover(&self.node, upstream, tool, self.time)
            .map_err(|breach| match breach {
                TermsBreach::Tool if tool.starts_with(MODEL_PREFIX) => Refusal::new(
                    RefusalReason::Terms,
                    "models",
                    "the agent's Terms do not allow this model",
                )
                .remedied("Use another, or ask the agent's owner to allow this one."),
                breach => breach.into(),
            })
    }

    /// The node's own tools are open to all, and a client's roots are no use of a tool.
    fn policy_over(&self, upstream: &str, tool: &str) -> Option<&Policy> {
        self.policy
            .as_deref()
            .filter(|_| upstream != NODE_UPSTREAM && tool != ROOTS)
    }
}

impl Definition {
    /// A definition that can be read in two ways has none, and so matches no pin.
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::Listed(definition) => json_digest(definition).ok(),
            Self::Unknown | Self::Gone | Self::Skills(_) => None,
        }
    }
}

impl Refusal {
    pub(crate) fn new(reason: RefusalReason, rule: &str, cause: impl ToString) -> Self {
        let remedy = "Trying again will not help. Use a tool by the name that this endpoint's list or search gives, or ask the agent's owner to allow this one.";
        Self {
            reason,
            rule: rule.into(),
            cause: cause.to_string(),
            remedy,
        }
    }

    pub(crate) fn remedied(self, remedy: &'static str) -> Self {
        Self { remedy, ..self }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        Outcome::Refused {
            reason: self.reason,
            rule: self.rule.clone(),
        }
    }
}

impl From<TermsBreach> for Refusal {
    fn from(breach: TermsBreach) -> Self {
        Self::new(RefusalReason::Terms, breach.clause(), breach)
    }
}
