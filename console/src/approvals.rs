//! The calls that wait for a person.

use axum::{
    Json,
    extract::{Path, State},
};
use serde::Serialize;
use tenzro_access::AccessError;
use tenzro_audit::SignedEntry;
use tenzro_primitives::{Did, Digest};
use tenzro_rpc::RpcError;

use crate::{Answer, Console, Shared, sign_in::Person};

#[derive(Serialize)]
pub(crate) struct HeldCalls {
    calls: Vec<HeldCall>,
}

#[derive(Serialize)]
pub(crate) struct HeldCall {
    name: String,
    reference: Digest,
    may_rule: bool,
    entry: SignedEntry,
}

#[derive(Serialize)]
pub(crate) struct WithArguments {
    #[serde(flatten)]
    call: HeldCall,
    /// As text, since a browser would round large numbers.
    arguments: Option<String>,
}

pub(crate) async fn list(State(console): Shared, person: Person) -> Answer<HeldCalls> {
    tokio::task::block_in_place(|| {
        let calls = console
            .access
            .approvals
            .held_calls(person.root)?
            .into_iter()
            .map(|held| console.view_held(person.root, held));
        Ok(Json(HeldCalls {
            calls: calls.collect::<Result<_, _>>()?,
        }))
    })
}

pub(crate) async fn show(
    State(console): Shared,
    person: Person,
    Path(reference): Path<Digest>,
) -> Answer<WithArguments> {
    let (held, arguments) = console.held_call(person.root, reference)?;
    Ok(Json(WithArguments {
        call: console.view_held(person.root, held)?,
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

    fn view_held(&self, person: Did, held: SignedEntry) -> Result<HeldCall, RpcError> {
        let terms = self.access.tenancy.terms(held.entry.session.subject)?;
        Ok(HeldCall {
            may_rule: terms.is_approver(person),
            name: terms.name,
            reference: held.hash,
            entry: held,
        })
    }
}
