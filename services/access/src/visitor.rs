//! Who a request is from.

use tenzro_primitives::{Did, Digest};
use tenzro_requests::Right;

use crate::AccessError;

/// An agent whose token held. Only [`crate::Authenticator::identify`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub(crate) agent: Did,
    pub(crate) token: Lineage,
}

/// All that a revocation can name a token by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lineage {
    pub(crate) id: Digest,
    pub(crate) secret: Option<Digest>,
    pub(crate) generation: u32,
}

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
        self.agent
    }
}

impl Visitor {
    pub fn caller(&self) -> Result<Caller, AccessError> {
        match self {
            Self::Agent(caller) => Ok(*caller),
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
