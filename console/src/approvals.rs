//! The calls that wait for a person.

use axum::{
    Json,
    extract::{Path, State},
};
use serde::Serialize;
use tenzro_access::{AccessError, Role};
use tenzro_audit::SignedEntry;
use tenzro_primitives::{Did, Digest};
use tenzro_rpc::RpcError;

use crate::{Answer, Console, Shared, sign_in::Visitor};

#[derive(Serialize)]
pub(crate) struct HeldCalls {
    calls: Vec<HeldCall>,
    is_cut: bool,
}

#[derive(Serialize)]
pub(crate) struct HeldCall {
    name: String,
    reference: Digest,
    may_rule: bool,
    person: Option<String>,
    entry: SignedEntry,
}

#[derive(Serialize)]
pub(crate) struct WithArguments {
    #[serde(flatten)]
    call: HeldCall,
    /// As text, since a browser would round large numbers.
    arguments: Option<String>,
    ruling: Option<tenzro_audit::Ruling>,
    agent_status: &'static str,
}

pub(crate) async fn list(State(console): Shared, person: Visitor) -> Answer<HeldCalls> {
    person.check_role(Role::Approver)?;
    tokio::task::block_in_place(|| {
        let held = console.access.approvals.held_calls(person.root)?;
        let is_cut = tenzro_access::Approvals::is_cut(&held);
        let calls = held
            .into_iter()
            .map(|held| console.view_held(&person, held));
        Ok(Json(HeldCalls {
            is_cut,
            calls: calls.collect::<Result<_, _>>()?,
        }))
    })
}

pub(crate) async fn show(
    State(console): Shared,
    person: Visitor,
    Path(reference): Path<Digest>,
) -> Answer<WithArguments> {
    person.check_role(Role::Approver)?;
    let (held, arguments) = console.held_call(person.root, reference)?;
    Ok(Json(WithArguments {
        ruling: console.ruling_on(&held)?,
        agent_status: console
            .view_agent(console.access.tenancy.terms(held.entry.session.subject)?)?
            .status,
        call: console.view_held(&person, held)?,
        arguments: arguments.map(|text| text.get().into()),
    }))
}

impl Console {
    pub(crate) fn held_call(
        &self,
        person: Did,
        reference: Digest,
    ) -> Result<(SignedEntry, Option<tenzro_primitives::Json>), AccessError> {
        self.access
            .approvals
            .held_call(person, reference)
            .map_err(|error| match error {
                AccessError::NotAnApprover(_) => AccessError::UnknownHold,
                other => other,
            })
    }

    pub(crate) fn ruling_on(
        &self,
        held: &SignedEntry,
    ) -> Result<Option<tenzro_audit::Ruling>, RpcError> {
        Ok(
            match self
                .store
                .log
                .marked(tenzro_store::Mark::Ruled(held.hash))?
                .map(|ruled| ruled.entry.event)
            {
                Some(tenzro_audit::Event::Approval(approval)) => Some(approval.ruling),
                _ => None,
            },
        )
    }

    fn view_held(&self, visitor: &Visitor, held: SignedEntry) -> Result<HeldCall, RpcError> {
        let terms = self.access.tenancy.terms(held.entry.session.subject)?;
        Ok(HeldCall {
            may_rule: visitor
                .signer
                .is_none_or(|signer| terms.is_approver(signer)),
            person: self.name_person_of(&held)?,
            name: terms.name,
            reference: held.hash,
            entry: held,
        })
    }
}
