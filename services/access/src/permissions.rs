//! What a visitor may read and order. What an agent may call is for `decision` to say.

use std::sync::Arc;

use tenzro_primitives::Did;
use tenzro_requests::Right;
use tenzro_runtime::state::{State, keys};

use crate::{
    error::AccessError,
    setup::Setup,
    tenancy::Tenancy,
    visitor::{Tenant, Visitor},
};

pub struct Permissions {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
}

impl Permissions {
    pub(crate) fn new(setup: &Arc<Setup>, tenancy: &Arc<Tenancy>) -> Arc<Self> {
        Arc::new(Self {
            setup: setup.clone(),
            tenancy: tenancy.clone(),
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
                self.tenancy
                    .check_root(tenant.root)
                    .map(|()| Some(tenant.root))
            } else {
                Err(AccessError::NotConcerned)
            };
        }
        let reader = visitor
            .caller()
            .map(|caller| caller.agent())
            .or_else(|_| visitor.holder(Right::Read));
        if self.setup.has_open_records {
            return Ok(reader.ok());
        }
        let reader = reader?;
        // The agent's records are those of all who act as it.
        let is_shared = state
            .current_terms(subject)?
            .is_some_and(|record| !record.terms.users.is_empty());
        if visitor.caller().is_ok_and(|caller| {
            caller.person().is_some() || (is_shared && caller.0.behalf.is_some())
        }) {
            return Err(AccessError::NotConcerned);
        }
        let root = state
            .current_terms(subject)?
            .map(|record| record.terms.root_did);
        if self.setup.operators.contains(&reader) {
            Ok(Some(reader))
        } else if reader == subject || Some(reader) == root {
            self.tenancy
                .check_root(root.unwrap_or(subject))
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
        self.tenancy.check_root(tenant.root).map(|()| tenant)
    }

    /// The agent's root, if this node serves it, or an operator.
    pub fn admit_overseer(
        &self,
        visitor: &Visitor,
        right: Right,
        agent: Did,
    ) -> Result<Did, AccessError> {
        let holder = visitor.holder(right)?;
        let terms = self.tenancy.terms(agent)?;
        if self.setup.operators.contains(&holder) {
            Ok(holder)
        } else if holder == terms.root_did {
            self.tenancy.check_root(holder).map(|()| holder)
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

    /// Whose keys the visitor manages, and who the visitor is. Only an operator names another root.
    pub fn admit_key_keeper(
        &self,
        visitor: &Visitor,
        right: Right,
        root: Option<Did>,
    ) -> Result<(Did, Did), AccessError> {
        let holder = visitor.holder(right)?;
        let tenant = root.unwrap_or(holder);
        if tenant != holder {
            self.admit_operator(visitor, right)?;
        }
        if self
            .setup
            .store
            .latest_state()
            .current_terms(tenant)?
            .is_some()
        {
            return Err(AccessError::BadRequest(
                "an API key belongs to a root, not to an agent",
            ));
        }
        self.tenancy.check_root(tenant).map(|()| (tenant, holder))
    }
}
