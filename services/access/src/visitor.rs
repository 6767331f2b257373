//! Who a request is from.

use std::sync::Arc;

use parity_scale_codec::Encode;
use tenzro_primitives::{Did, DidKind, Digest};
use tenzro_requests::Right;
use tenzro_store::PersonId;

use crate::{AccessError, behalf::SignedInPerson, token::Claims};

/// An agent whose token held. Only [`crate::Authenticator::identify`] makes one.
#[derive(Clone)]
pub struct Caller(pub(crate) Arc<Claims>, pub(crate) Option<crate::Address>);

/// An agent by itself, or one person who acts as it. No two seats share a process, a session, a task or a share of the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Seat(Did);

/// It reads the evidence of one root, also where that root is an operator.
#[derive(Clone, Copy)]
pub struct Tenant {
    pub root: Did,
    /// The id of the key that it came with, if any.
    pub api_key: Option<Digest>,
}

#[derive(Clone)]
pub enum Visitor {
    Agent(Caller),
    /// A root, an approver or an operator, by a pass.
    Holder(Did, Right),
    /// By an API key, or signed in to the console.
    Tenant(Tenant),
    /// What is open to all is served all the same.
    Unknown(AccessError),
}

impl Caller {
    pub fn agent(&self) -> Did {
        self.0.sub
    }

    pub fn seat(&self) -> Seat {
        Seat::of(self.agent(), self.person().map(|person| person.id))
    }

    pub fn person(&self) -> Option<&SignedInPerson> {
        self.0.person()
    }

    /// Behind a trusted proxy, it is the one that the proxy names.
    pub fn address(&self) -> Option<crate::Address> {
        self.1
    }

    pub(crate) fn token_id(&self) -> Digest {
        self.0.jti
    }
}

impl Seat {
    pub fn of(agent: Did, person: Option<PersonId>) -> Self {
        let shared = |person| {
            Did::new(
                DidKind::Agent,
                Digest::of(&("tenzro/seat/1", agent, person).encode()),
            )
        };
        Self(person.map_or(agent, shared))
    }

    /// The agent's own DID, if the seat is the agent's. It is stored as the owner of A2A tasks.
    pub fn did(self) -> Did {
        self.0
    }
}

impl Visitor {
    pub fn caller(&self) -> Result<Caller, AccessError> {
        match self {
            Self::Agent(caller) => Ok(caller.clone()),
            Self::Holder(..) | Self::Tenant(_) => Err(AccessError::Invalid),
            Self::Unknown(error) => Err(error.clone()),
        }
    }

    /// The holder of a pass with this right.
    pub fn holder(&self, right: Right) -> Result<Did, AccessError> {
        match self {
            Self::Holder(holder, its_right) if *its_right == right => Ok(*holder),
            Self::Holder(..) | Self::Agent(_) | Self::Tenant(_) => Err(AccessError::Invalid),
            Self::Unknown(error) => Err(error.clone()),
        }
    }
}
