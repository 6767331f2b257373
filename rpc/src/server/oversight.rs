//! Sign-in, an agent's own reports, stops, approvals, pins and dry runs.

use futures::future::join_all;
use serde_json::value::{RawValue, to_raw_value};
use tenzro_access::{AccessError, Call, Policy, Verdict};
use tenzro_audit::{Approval, EntryReference, Event, SelfReport, SignedEntry, Surface};
use tenzro_primitives::{arguments_digest, json_digest};
use tenzro_requests::{IssuedToken, Right, SignedTokenRequest};
use tenzro_runtime::A2A_MESSAGE;
use tokio::task::block_in_place;

use super::{
    Server,
    dispatch::{Asker, Serves},
    to_the_end,
};
use crate::{RpcError, methods::*};

impl Serves<GetTokenChallenge> for Server {
    async fn serve(
        &self,
        params: GetTokenChallenge,
        _: &Asker,
    ) -> Result<TokenChallenge, RpcError> {
        let request = self.setup.access.issuer.challenge(params.agent_did)?;
        Ok(TokenChallenge {
            statement: self.setup.store.chain().statement(&request).digest(),
            request,
        })
    }
}

impl Serves<SignedTokenRequest> for Server {
    async fn serve(&self, request: SignedTokenRequest, _: &Asker) -> Result<IssuedToken, RpcError> {
        Ok(self
            .setup
            .access
            .issuer
            .serve_token_request(&request)
            .await?)
    }
}

impl Serves<RevokeTokens> for Server {
    async fn serve(&self, params: RevokeTokens, visitor: &Asker) -> Result<Done, RpcError> {
        let by = self.setup.access.permissions.admit_overseer(
            visitor,
            Right::Operate,
            params.agent_did,
        )?;
        self.setup
            .access
            .revocations
            .revoke(params.agent_did, params.token_id, by)
            .await?;
        Ok(self.done())
    }
}

impl Serves<RecordAuditEntry> for Server {
    async fn serve(
        &self,
        params: RecordAuditEntry,
        visitor: &Asker,
    ) -> Result<EntryReference, RpcError> {
        let RecordAuditEntry {
            kind,
            action,
            input_hash,
            output_hash,
            model_id,
            confidence,
        } = params;
        let kind = match kind {
            ReportKind::ModelCall => Event::ModelCall,
            ReportKind::Decision => Event::Decision,
            ReportKind::Telemetry => Event::Telemetry,
        };
        reference(
            self.setup
                .access
                .reports
                .report(
                    &visitor.caller()?,
                    SelfReport {
                        action,
                        input_hash,
                        output_hash,
                        model_id,
                        confidence,
                    },
                    kind,
                )
                .await?,
        )
    }
}

impl Serves<SetAgentStopped> for Server {
    async fn serve(&self, params: SetAgentStopped, visitor: &Asker) -> Result<Done, RpcError> {
        let by = self
            .setup
            .access
            .permissions
            .admit_operator(visitor, Right::Operate)?;
        self.setup
            .access
            .mandates
            .set_stopped(params.agent_did, params.stopped, by, None)
            .await?;
        Ok(self.done())
    }
}

impl Serves<GetHeldCalls> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(&self, _: GetHeldCalls, visitor: &Asker) -> Result<Vec<SignedEntry>, RpcError> {
        Ok(block_in_place(|| {
            self.setup
                .access
                .approvals
                .held_calls(visitor.holder(Right::Read)?)
        })?)
    }
}

impl Serves<GetHeldCall> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(&self, params: GetHeldCall, visitor: &Asker) -> Result<HeldCall, RpcError> {
        let (entry, arguments) = self
            .setup
            .access
            .approvals
            .held_call(visitor.holder(Right::Read)?, params.reference)?;
        let email = entry
            .person()
            .map(|person| self.setup.access.people.email_of(&person))
            .transpose()?
            .flatten();
        Ok(HeldCall {
            entry,
            arguments,
            email,
        })
    }
}

impl Serves<Approval> for Server {
    async fn serve(&self, approval: Approval, _: &Asker) -> Result<EntryReference, RpcError> {
        let access = self.setup.access.clone();
        reference(to_the_end(async move { access.approvals.rule(approval).await }).await?)
    }
}

impl Serves<GetToolDefinitions> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(
        &self,
        params: GetToolDefinitions,
        visitor: &Asker,
    ) -> Result<ToolDefinitions, RpcError> {
        self.setup
            .access
            .permissions
            .admit_overseer(visitor, Right::Read, params.agent_did)?;
        let upstreams = &self.setup.upstreams;
        let terms = self.setup.access.tenancy.terms(params.agent_did)?;
        let store = &self.setup.store;
        let mut tools = ToolDefinitions::default();
        let lists = upstreams
            .status()
            .into_keys()
            .map(async |upstream| (upstreams.definitions(&upstream).await, upstream));
        for (list, upstream) in join_all(lists).await {
            tools
                .upstreams
                .insert(upstream.clone(), list.as_ref().err().cloned());
            let concerns = |(tool, _): &(String, _)| {
                terms.allows(&upstream, tool) || terms.pin(&upstream, tool).is_some()
            };
            for (tool, definition) in list.into_iter().flatten().filter(concerns) {
                // The caller may pin it next, and will want to see it again once it has changed.
                if let Ok(digest) = json_digest(&definition) {
                    block_in_place(|| store.definitions.keep(digest, definition.get()))?;
                }
                tools.offered.push(ToolDefinition {
                    upstream: upstream.clone(),
                    tool,
                    definition,
                });
            }
        }
        for pin in terms.pins {
            let definition = store
                .definitions
                .get(pin.digest)?
                .and_then(|text| RawValue::from_string(text).ok());
            tools
                .pinned
                .extend(definition.map(|definition| ToolDefinition {
                    upstream: pin.upstream,
                    tool: pin.tool,
                    definition: definition.into(),
                }));
        }
        Ok(tools)
    }
}

impl Serves<GetInventory> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(&self, _: GetInventory, visitor: &Asker) -> Result<Box<RawValue>, RpcError> {
        if !self.setup.access.tenancy.has_open_records() {
            self.setup
                .access
                .tenancy
                .check_root(visitor.holder(Right::Read)?)?;
        }
        to_raw_value(&self.setup.upstreams.inventory().await)
            .map_err(|error| RpcError::new(RpcError::NOT_COMPLETED, error))
    }
}

impl Serves<ExplainDecision> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(
        &self,
        params: ExplainDecision,
        visitor: &Asker,
    ) -> Result<Explanation, RpcError> {
        let ExplainDecision {
            agent_did,
            upstream,
            tool,
            arguments,
            policy,
            person,
        } = params;
        let access = &self.setup.access;
        access
            .permissions
            .admit_overseer(visitor, Right::Read, agent_did)?;
        if policy.is_some() || person.is_some() {
            access.permissions.admit_operator(visitor, Right::Read)?;
        }
        let person = person.map(|id| access.people.require(&id)).transpose()?;
        let policy = block_in_place(|| policy.as_deref().map(Policy::parse).transpose())?;
        let upstreams = &self.setup.upstreams;
        let inventory = upstreams.inventory().await;
        let lack = inventory.lacks(&upstream, &tool);
        policy.iter().for_each(|draft| _ = draft.review(&inventory));
        let surface = match tool.as_str() {
            A2A_MESSAGE => Surface::A2a,
            _ if tool.starts_with(tenzro_runtime::MODEL_PREFIX) => Surface::Llm,
            _ if upstream == tenzro_runtime::CLIENT_UPSTREAM && upstreams.takes_client_calls() => {
                Surface::Client
            }
            _ => Surface::Mcp,
        };
        let call = Call {
            upstream: lack.is_none().then_some(&upstream),
            tool: &tool,
            surface,
            arguments: arguments.as_ref(),
            digested: None,
            envelope: None,
            arguments_digest: arguments_digest(arguments.as_ref()).map_err(AccessError::from)?,
            approval: None,
            definition: upstreams.definition(&upstream, &tool).await,
            cause: tenzro_access::Cause::NONE,
        };
        let Verdict {
            outcome,
            explanation,
            policy,
        } = access
            .decider
            .explain(agent_did, person.as_ref(), &call, policy)?;
        let silence = inventory.silent().find(|(name, _)| *name == upstream);
        let explanation = match (lack, silence) {
            (Some(lack), _) => lack,
            (None, Some((_, cause))) => format!(
                "{explanation}. But {upstream} does not list its tools, so this one may not exist: {cause}"
            ),
            (None, None) => explanation,
        };
        Ok(Explanation {
            outcome,
            explanation,
            policy,
        })
    }
}

fn reference(entry: Option<SignedEntry>) -> Result<EntryReference, RpcError> {
    entry.map(|entry| entry.reference()).ok_or_else(|| {
        RpcError::new(
            RpcError::NOT_COMPLETED,
            "this node has no identity, and records nothing",
        )
    })
}
