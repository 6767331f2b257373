//! The people who sign in, and the stops that staff with the role of operator make on this node. Those need no signature.

use axum::{
    Json,
    extract::{Query, State},
};
use serde::Deserialize;
use tenzro_access::{AccessError, Role};
use tenzro_audit::{Person, SignedEntry};
use tenzro_primitives::Did;
use tenzro_rpc::methods::{GetPeople, KnownPeople};

use crate::{Answer, Console, Done, Shared, sign_in::Visitor};

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Stop {
    Person { person: Person, stopped: bool },
    Agent { agent_did: Did, stopped: bool },
}

pub(crate) async fn list(
    State(console): Shared,
    visitor: Visitor,
    Query(params): Query<GetPeople>,
) -> Answer<KnownPeople> {
    operator(&visitor)?;
    tenzro_rpc::server::known_people(&console.store, &params).map(Json)
}

pub(crate) async fn stop(
    State(console): Shared,
    visitor: Visitor,
    Json(stop): Json<Stop>,
) -> Answer<Done> {
    let in_person = Some(operator(&visitor)?);
    let mandates = &console.access.mandates;
    match stop {
        Stop::Person { person, stopped } => {
            mandates
                .set_person_stopped(&person, stopped, console.node, in_person)
                .await?
        }
        Stop::Agent { agent_did, stopped } => {
            mandates
                .set_stopped(agent_did, stopped, console.node, in_person)
                .await?
        }
    }
    Ok(Json(Done {}))
}

impl Console {
    /// By their address, if the node knows it. `signed` has its openings.
    pub(crate) fn name_person_of(
        &self,
        signed: &SignedEntry,
    ) -> Result<Option<String>, AccessError> {
        let name = |person: Person| {
            Ok(self
                .access
                .people
                .email_of(&person)?
                .unwrap_or(person.subject))
        };
        signed.person().map(name).transpose()
    }
}

fn operator(visitor: &Visitor) -> Result<&Person, AccessError> {
    visitor.check_role(Role::Operator)?;
    Ok(&visitor.staff.as_ref().ok_or(AccessError::Role)?.person)
}
