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
}

impl Tenancy {
    pub(crate) fn new(setup: &Arc<Setup>) -> Arc<Self> {
        Arc::new(Self {
            setup: setup.clone(),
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
