//! Entries that need no decision: what an agent says of itself, and an A2A result that comes after its message's entry.

use std::sync::Arc;

use tenzro_audit::{
    Completion, Event, Outcome, SelfReport, SignedEntry, Surface, ToolCall, Violation,
};
use tenzro_primitives::Canonical;
use tenzro_runtime::A2A_RESULT;

use crate::{
    asks::Cause,
    error::AccessError,
    keeping::Keeper,
    logs::Logs,
    mandate::{Call, Definition},
    mandates::Mandates,
    visitor::Caller,
};

pub struct Reports {
    logs: Arc<Logs>,
    mandates: Arc<Mandates>,
}

impl Reports {
    pub(crate) fn new(logs: &Arc<Logs>, mandates: &Arc<Mandates>) -> Arc<Self> {
        Arc::new(Self {
            logs: logs.clone(),
            mandates: mandates.clone(),
        })
    }

    /// Records what an agent says of itself. A model outside its Terms is recorded too, as a violation.
    pub async fn report(
        &self,
        caller: &Caller,
        report: SelfReport,
        kind: fn(SelfReport) -> Event,
    ) -> Result<Option<SignedEntry>, AccessError> {
        if !report.is_bounded() {
            return Err(AccessError::BadRequest(
                "\"action\" and \"model_id\" have 1 to 256 bytes",
            ));
        }
        let mandate = self.mandates.of(caller)?;
        let event = kind(report.clone());
        mandate.check_active()?;
        self.logs.use_disk(caller.agent(), 0)?;
        let names_model = report.model_id.is_some() || matches!(event, Event::ModelCall(_));
        if names_model
            && !mandate
                .terms()
                .allows_model(report.model_id.as_deref().unwrap_or_default())
        {
            self.logs
                .record_with(
                    caller.agent(),
                    Event::Violation(Violation::Model(report)),
                    mandate.particulars(),
                )
                .await?;
            return Err(AccessError::OutsideTerms(
                "the agent's Terms do not allow this model; the report is recorded as a violation"
                    .into(),
            ));
        }
        self.logs
            .record_with(caller.agent(), event, mandate.particulars())
            .await
    }

    /// Halts and Terms apply. The policy, the approval and the hour's count had their say on the message.
    pub async fn record_result(
        &self,
        caller: &Caller,
        upstream: &str,
        arguments: &Canonical,
        completion: Completion,
        result: &Canonical,
    ) -> Result<Option<SignedEntry>, AccessError> {
        let mandate = self.mandates.of(caller)?;
        mandate
            .check_terms(upstream, A2A_RESULT)
            .map_err(|refusal| AccessError::OutsideTerms(refusal.cause))?;
        let mut particulars = mandate.particulars();
        let kept_bytes = match Keeper::of(mandate.terms(), upstream, A2A_RESULT)? {
            Some(keeper) => {
                keeper.keep_arguments(arguments, &mut particulars)?
                    + keeper.keep_result(result, &mut particulars)?
            }
            None => 0,
        };
        self.logs.use_disk(mandate.agent, kept_bytes)?;
        let call = Call {
            upstream: Some(upstream),
            tool: A2A_RESULT,
            surface: Surface::A2a,
            arguments: None,
            digested: None,
            envelope: None,
            arguments_digest: arguments.digest(),
            approval: None,
            definition: Definition::Unknown,
            cause: Cause::NONE,
        };
        let call = ToolCall {
            policy: None,
            ..mandate.entry_for(&call, Outcome::ALLOWED)
        };
        let call = call.ended(tenzro_audit::Ending::new(completion, Some(result.digest())));
        self.logs
            .record_with(mandate.agent, Event::ToolCall(call), particulars)
            .await
    }
}
