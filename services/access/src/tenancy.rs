//! Whom the node serves: its operators, its roots, and their agents.

use std::{collections::BTreeSet, sync::Arc};

use tenzro_primitives::Did;
use tenzro_runtime::{
    Terms,
    state::{State, keys},
};

use crate::{error::AccessError, setup::Setup};

pub struct Tenancy {
    setup: Arc<Setup>,
    /// As of one block.
    approvers: parking_lot::Mutex<(Option<tenzro_primitives::Height>, BTreeSet<Did>)>,
}

impl Tenancy {
    pub(crate) fn new(setup: &Arc<Setup>) -> Arc<Self> {
        Arc::new(Self {
            setup: setup.clone(),
            approvers: Default::default(),
        })
    }

    pub fn has_open_records(&self) -> bool {
        self.setup.has_open_records
    }

    pub fn is_operator(&self, root: Did) -> bool {
        self.setup.operators.contains(&root)
    }

    /// The roots that the node is set to serve, and those of every agent that has had a token here.
    pub fn tenants(&self) -> Result<BTreeSet<Did>, AccessError> {
        let mut roots: BTreeSet<Did> = self
            .setup
            .roots
            .iter()
            .flatten()
            .chain(&self.setup.operators)
            .copied()
            .collect();
        for (agent, _) in self.setup.store.agents.all()? {
            roots.insert(self.terms(agent)?.root_did);
        }
        Ok(roots)
    }

    /// The tenants that it still serves, those with the most agents first.
    pub fn served(&self) -> Result<Vec<Did>, AccessError> {
        let state = self.setup.store.latest_state();
        let mut roots = Vec::new();
        for root in self
            .tenants()?
            .into_iter()
            .filter(|root| self.check_root(*root).is_ok())
        {
            roots.push((
                state
                    .get(keys::Account { owner: root })?
                    .unwrap_or_default()
                    .agents,
                root,
            ));
        }
        roots.sort();
        Ok(roots.into_iter().rev().map(|(_, root)| root).collect())
    }

    /// Those that the chain lists under a root, oldest first.
    pub fn agents_of(&self, root: Did) -> Result<Vec<Did>, AccessError> {
        let state = self.setup.store.latest_state();
        let count = state
            .get(keys::Account { owner: root })?
            .unwrap_or_default()
            .agents;
        Ok((0..count)
            .map(|index| state.require(keys::RootAgent { root, index }))
            .collect::<Result<_, _>>()?)
    }

    /// Whether the Terms of some tenant's agent let this root approve.
    pub(crate) fn is_approver(&self, root: Did) -> Result<bool, AccessError> {
        let height = self.setup.store.tip().height;
        let mut known = self.approvers.lock();
        if known.0 != Some(height) {
            let mut approvers = BTreeSet::new();
            for tenant in self.tenants()? {
                for agent in self.agents_of(tenant)? {
                    approvers.extend(self.terms(agent)?.approvers);
                }
            }
            *known = (Some(height), approvers);
        }
        Ok(known.1.contains(&root))
    }

    /// By an operator, or by a restore that may have undone its revocation.
    pub fn is_stopped(&self, agent: Did) -> Result<bool, AccessError> {
        let store = &self.setup.store;
        Ok(store
            .agents
            .get(agent)?
            .is_some_and(|local| local.is_stopped)
            || store.lineage.is_unconfirmed(agent)?)
    }

    /// The agent's current Terms.
    pub fn terms(&self, agent: Did) -> Result<Terms, AccessError> {
        Ok(self
            .setup
            .store
            .latest_state()
            .current_terms(agent)?
            .ok_or(AccessError::UnknownAgent(agent))?
            .terms)
    }

    /// Whether the node serves this root's agents.
    pub fn check_root(&self, root: Did) -> Result<(), AccessError> {
        self.setup
            .roots
            .as_ref()
            .is_none_or(|roots| roots.contains(&root))
            .then_some(())
            .ok_or(AccessError::ForeignRoot(root))
    }

    /// An agent's own key outlives a restore, which its revocation may not.
    pub fn check_confirmed(&self, agent: Did) -> Result<(), AccessError> {
        if self.setup.store.lineage.is_unconfirmed(agent)? {
            return Err(AccessError::Unconfirmed(agent));
        }
        Ok(())
    }

    pub(crate) fn keeps_log_of(&self, subject: Did) -> Result<bool, AccessError> {
        Ok(self
            .setup
            .store
            .latest_state()
            .named_since(subject, self.setup.node)?
            .is_some())
    }
}
