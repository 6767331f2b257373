//! Who a request is from, and what that lets it read and do.

use std::time::Duration;

use http::{
    header::{AUTHORIZATION, HOST},
    request::Parts,
    uri::Authority,
};
use tenzro_primitives::{Did, Digest, RootSignature};
use tenzro_requests::{Pass, Right};
use tenzro_runtime::state::{State, keys};

use crate::{
    Access, AccessError, api_keys::API_KEY_PREFIX, console::SESSION_PREFIX, token::Lineage,
};

const MAX_PASS_LIFE: Duration = Duration::from_secs(3600);

/// An agent whose token held. Only [`Access::identify`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    agent: Did,
    pub(crate) token: Lineage,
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

impl Access {
    /// A DPoP proof holds only once, so whoever asks first leaves the answer in the request's extensions.
    pub fn identify(&self, request: &Parts) -> Visitor {
        if let Some(visitor) = request.extensions.get::<Visitor>() {
            return visitor.clone();
        }
        let Some(header) = request.headers.get(AUTHORIZATION) else {
            return Visitor::Unknown(AccessError::Anonymous);
        };
        let (scheme, credential) = header
            .to_str()
            .ok()
            .and_then(|value| value.split_once(' '))
            .unwrap_or_default();
        let credential = credential.trim();
        let visitor = match (
            scheme.to_ascii_lowercase().as_str(),
            Pass::parse(credential),
        ) {
            ("bearer", _) if credential.starts_with(API_KEY_PREFIX) => {
                self.check_api_key(credential)
            }
            ("bearer", _) if credential.starts_with(SESSION_PREFIX) => {
                self.check_console_session(credential)
            }
            ("bearer", Some((pass, signature))) => self.check_pass(&pass, &signature),
            ("bearer", None) => self.check_token(credential, None),
            ("dpop", _) => self.check_token(credential, Some(request)),
            _ => Err(AccessError::Invalid),
        };
        visitor.unwrap_or_else(Visitor::Unknown)
    }

    /// The node as this request's sender sees it.
    pub fn base_url(&self, request: &Parts) -> String {
        let host = request
            .headers
            .get(HOST)
            .and_then(|host| Authority::try_from(host.as_bytes()).ok())
            .or(request.uri.authority().cloned());
        self.setup.public_url.clone().unwrap_or_else(|| {
            format!(
                "{}://{}",
                self.setup.scheme,
                host.as_ref().map_or("localhost", Authority::as_str)
            )
        })
    }

    /// Whether the subject has a log, and the visitor may read it. Returns who that is, if it is known.
    pub fn admit_reader(
        &self,
        visitor: &Visitor,
        subject: Did,
    ) -> Result<Option<Did>, AccessError> {
        let state = self.setup.store.latest_state();
        if subject != self.setup.node && state.get(keys::Lists { subject })?.is_none() {
            return Err(AccessError::UnknownAgent(subject));
        }
        if let Visitor::Tenant(tenant) = visitor {
            return if state.owner(subject)?.tenant == tenant.root {
                self.check_root(tenant.root).map(|()| Some(tenant.root))
            } else {
                Err(AccessError::NotConcerned)
            };
        }
        let reader = visitor
            .caller()
            .map(|caller| caller.agent)
            .or_else(|_| visitor.holder(Right::Read));
        if self.setup.has_open_records {
            return Ok(reader.ok());
        }
        let reader = reader?;
        let root = state
            .current_terms(subject)?
            .map(|record| record.terms.root_did);
        if self.setup.operators.contains(&reader) {
            Ok(Some(reader))
        } else if reader == subject || Some(reader) == root {
            self.check_root(root.unwrap_or(subject))
                .map(|()| Some(reader))
        } else {
            Err(AccessError::NotConcerned)
        }
    }

    /// A root that this node serves, also by its pass.
    pub fn admit_tenant(&self, visitor: &Visitor) -> Result<Tenant, AccessError> {
        let tenant = match visitor {
            Visitor::Tenant(tenant) => *tenant,
            other => Tenant {
                root: other.holder(Right::Read)?,
                api_key: None,
            },
        };
        self.check_root(tenant.root).map(|()| tenant)
    }

    /// The agent's root, if this node serves it, or an operator.
    pub fn admit_overseer(
        &self,
        visitor: &Visitor,
        right: Right,
        agent: Did,
    ) -> Result<Did, AccessError> {
        let holder = visitor.holder(right)?;
        let terms = self.terms(agent)?;
        if self.setup.operators.contains(&holder) {
            Ok(holder)
        } else if holder == terms.root_did {
            self.check_root(holder).map(|()| holder)
        } else {
            Err(AccessError::NotAnOverseer)
        }
    }

    pub fn admit_operator(&self, visitor: &Visitor, right: Right) -> Result<Did, AccessError> {
        let holder = visitor.holder(right)?;
        self.setup
            .operators
            .contains(&holder)
            .then_some(holder)
            .ok_or(AccessError::NotAnOperator)
    }

    fn check_token(&self, token: &str, proof_in: Option<&Parts>) -> Result<Visitor, AccessError> {
        let claims = self.live_claims(token)?;
        if claims.client_secret {
            return Err(AccessError::Invalid);
        }
        let proven = proof_in
            .map(|request| self.proven_key(request, Some(token)))
            .transpose()?
            .flatten();
        if claims.jkt.is_some() && claims.jkt != proven {
            return Err(AccessError::Proof(
                "the token is bound to a key, and comes without a proof by that key",
            ));
        }
        Ok(Visitor::Agent(Caller {
            agent: claims.sub,
            token: claims.lineage(),
        }))
    }

    fn check_pass(&self, pass: &Pass, signature: &RootSignature) -> Result<Visitor, AccessError> {
        let now = self.now();
        let state = self.setup.store.latest_state();
        if pass.node != self.setup.node || pass.expires_at.since(now) > MAX_PASS_LIFE {
            return Err(AccessError::Invalid);
        }
        state.root(pass.holder)?.check(
            pass.holder,
            &self.setup.store.chain().statement(pass),
            signature,
            state.height(),
        )?;
        (now < pass.expires_at)
            .then_some(Visitor::Holder(pass.holder, pass.right))
            .ok_or(AccessError::Expired)
    }
}
