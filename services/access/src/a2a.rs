//! Whose an upstream agent's tasks are, and the entries for results that come after their message's own.

use tenzro_audit::{Completion, Event, Outcome, SignedEntry, Surface, ToolCall};
use tenzro_primitives::{Did, Digest};
use tenzro_runtime::A2A_RESULT;

use crate::{Access, AccessError, Call, Caller, Definition};

impl Access {
    pub fn owner(&self, key: Digest) -> Result<Option<Did>, AccessError> {
        Ok(self.setup.store.owner(key)?)
    }

    /// Makes the caller's those that are nobody's yet. It waits for the disk.
    pub fn claim(&self, caller: &Caller, keys: &[Digest]) -> Result<(), AccessError> {
        Ok(self.setup.store.claim(caller.agent(), keys)?)
    }

    /// Halts and Terms apply. The policy, the approval and the hour's count had their say on the message.
    pub async fn record_result(
        &self,
        caller: &Caller,
        upstream: &str,
        arguments_digest: Digest,
        completion: Completion,
        result: Digest,
    ) -> Result<Option<SignedEntry>, AccessError> {
        let mandate = self.mandate(caller)?;
        mandate
            .check_terms(upstream, A2A_RESULT)
            .map_err(|refusal| AccessError::OutsideTerms(refusal.cause))?;
        self.use_disk(mandate.agent, 0)?;
        let call = Call {
            upstream: Some(upstream),
            tool: A2A_RESULT,
            surface: Surface::A2a,
            arguments: None,
            arguments_digest,
            approval: None,
            definition: Definition::Unknown,
        };
        let call = ToolCall {
            policy: None,
            ..mandate.entry_for(&call, Outcome::ALLOWED)
        };
        self.record(
            mandate.agent,
            Event::ToolCall(call.ended(tenzro_audit::Ending::new(completion, Some(result)))),
        )
        .await
    }
}
