//! The one decision on a call.

use tenzro_audit::{Outcome, RefusalReason, Surface, ToolCall};
use tenzro_primitives::{Did, Digest, Height, Timestamp};
use tenzro_runtime::{
    TermsBreach,
    state::{State, StateError, TermsRecord, keys},
};

use crate::Caller;

/// What an agent may do on one node, as of one block and one moment.
pub struct Mandate {
    record: TermsRecord,
    node: Did,
    height: Height,
    time: Timestamp,
}

/// A call, as far as the decision and the entry need to know it.
pub struct Call {
    /// Absent if the tool's name leads to none.
    pub upstream: Option<String>,
    pub tool: String,
    pub surface: Surface,
    pub arguments_digest: Digest,
    pub approval: Option<String>,
}

/// Either way it holds what is to be recorded.
pub enum Decision {
    Allowed(ToolCall),
    /// `advice` is for the model that made the call.
    Refused {
        call: ToolCall,
        advice: String,
    },
}

impl Mandate {
    /// `state` is the state at `height`.
    pub fn read(
        state: &impl State,
        height: Height,
        time: Timestamp,
        node: Did,
        caller: &Caller,
    ) -> Result<Self, StateError> {
        let agent = caller.agent();
        let record = state
            .current_terms(agent)?
            .ok_or(StateError::Absent(keys::Agent { agent }.into()))?;
        Ok(Self {
            record,
            node,
            height,
            time,
        })
    }

    pub fn allows(&self, upstream: &str, tool: &str) -> bool {
        self.cover(upstream, tool).is_ok()
    }

    pub fn decide(&self, call: Call) -> Decision {
        let refusal = match &call.upstream {
            None => Some((
                RefusalReason::UnknownTool,
                "upstreams",
                "no server of this node has a tool of this name".into(),
            )),
            Some(upstream) => self
                .cover(upstream, &call.tool)
                .err()
                .map(|breach| (RefusalReason::Terms, breach.clause(), breach.to_string())),
        };
        let call = ToolCall {
            decided_at: self.time,
            decided_height: self.height,
            upstream: call.upstream.unwrap_or_default(),
            tool: call.tool,
            surface: call.surface,
            arguments_digest: call.arguments_digest,
            principal: self.record.principal(),
            approval: call.approval,
            policy: None,
            outcome: Outcome::ALLOWED,
            completion: None,
            result_digest: None,
        };
        let Some((reason, rule, cause)) = refusal else {
            return Decision::Allowed(call);
        };
        let advice = format!(
            "The call of {} was refused and did not run: {cause}. Trying again will not help. \
             Use a tool from tools/list, or ask the agent's owner to allow this one.",
            call.tool
        );
        Decision::Refused {
            call: ToolCall {
                outcome: Outcome::Refused {
                    reason,
                    rule: rule.into(),
                },
                ..call
            },
            advice,
        }
    }

    fn cover(&self, upstream: &str, tool: &str) -> Result<(), TermsBreach> {
        self.record
            .terms
            .cover(&self.node, upstream, tool, self.time)
    }
}
