//! The calls that wait for a person.

use axum::{
    Json,
    extract::{Path, State},
};
use serde_json::{Value, json, value::RawValue};
use tenzro_access::AccessError;
use tenzro_audit::SignedEntry;
use tenzro_primitives::{Did, Digest};
use tenzro_rpc::RpcError;

use crate::{Answer, Console, Shared, sign_in::Person};

pub(crate) async fn list(State(console): Shared, person: Person) -> Answer {
    tokio::task::block_in_place(|| {
        let calls = console
            .access
            .held_calls(person.root)?
            .into_iter()
            .map(|held| console.view_held(person.root, held));
        Ok(Json(
            json!({"calls": calls.collect::<Result<Vec<_>, _>>()?}),
        ))
    })
}

pub(crate) async fn show(
    State(console): Shared,
    person: Person,
    Path(reference): Path<Digest>,
) -> Answer {
    let (held, arguments) = console.held_call(person.root, reference)?;
    let mut view = console.view_held(person.root, held)?;
    // As text, since a browser would round large numbers.
    view["arguments"] = json!(arguments.as_deref().map(RawValue::get));
    Ok(Json(view))
}

impl Console {
    pub(crate) fn held_call(
        &self,
        person: Did,
        reference: Digest,
    ) -> Result<(SignedEntry, Option<Box<RawValue>>), AccessError> {
        self.access
            .held_call(person, reference)
            .map_err(|error| match error {
                AccessError::NotAnApprover(_) => AccessError::UnknownHold,
                other => other,
            })
    }

    fn view_held(&self, person: Did, held: SignedEntry) -> Result<Value, RpcError> {
        let terms = self.access.terms(held.entry.session.subject)?;
        Ok(
            json!({"name": terms.name, "reference": held.hash, "may_rule": terms.is_approver(person), "entry": held}),
        )
    }
}
