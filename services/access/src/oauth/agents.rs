//! Which agents a person or a workload may act as on this node.

use std::sync::Arc;

use parking_lot::Mutex;
use tenzro_primitives::{Did, Height};
use tenzro_runtime::state::{State, keys};

use crate::{
    Access, AccessError, Mandate, SignInError, behalf::Behalf, mandates::Mandates, setup::Setup,
    tenancy::Tenancy,
};

const SCOPE_PREFIX: &str = "agent:";

pub(super) struct Agents {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    mandates: Arc<Mandates>,
    /// Those whose Terms name this node and anyone to act as them, as of one block.
    open: Mutex<Option<(Height, Vec<Did>)>>,
}

/// The name or the DID of the agent that a `scope` asks for. Other scopes mean nothing here.
pub(super) fn wanted_by(scope: Option<&str>) -> Option<String> {
    let wanted = |scope: &str| match scope.strip_prefix(SCOPE_PREFIX) {
        Some(name) => Some(
            percent_encoding::percent_decode_str(name)
                .decode_utf8()
                .ok()?
                .into(),
        ),
        None => scope.parse::<Did>().ok().map(|did| did.to_string()),
    };
    scope?.split(' ').find_map(wanted)
}

impl Agents {
    pub(super) fn new(access: &Access) -> Self {
        Self {
            setup: access.setup.clone(),
            tenancy: access.tenancy.clone(),
            mandates: access.mandates.clone(),
            open: Mutex::default(),
        }
    }

    /// It gives at least one, or says why there is none.
    pub(super) fn open_to(
        &self,
        behalf: &Behalf,
        wanted: Option<&str>,
    ) -> Result<Vec<Mandate>, SignInError> {
        let is_wanted = |mandate: &Mandate| {
            wanted.is_none_or(|wanted| {
                mandate.terms().name == wanted || mandate.agent.to_string() == wanted
            })
        };
        let mut active = Vec::new();
        let mut obstacle = None;
        tokio::task::block_in_place(|| {
            for agent in self.open()? {
                let mandate = self.mandates.on_behalf(agent, Some(behalf))?;
                if is_wanted(&mandate) && mandate.check_named().is_ok() {
                    match mandate.check_active() {
                        Ok(()) => active.push(mandate),
                        Err(error) => obstacle = Some(error.to_string()),
                    }
                }
            }
            Ok::<_, AccessError>(())
        })?;
        if active.is_empty() {
            return Err(SignInError::Denied(
                obstacle.map_or_else(|| self.why_none(behalf), Ok)?,
            ));
        }
        Ok(active)
    }

    /// For a grant that has no person at hand to choose.
    pub(super) fn only_one(
        &self,
        behalf: &Behalf,
        wanted: Option<&str>,
    ) -> Result<Did, SignInError> {
        match &self.open_to(behalf, wanted)?[..] {
            [only] => Ok(only.agent),
            several => {
                let names: Vec<&str> = several
                    .iter()
                    .map(|mandate| mandate.terms().name.as_str())
                    .collect();
                Err(SignInError::SeveralAgents(names.join(", ")))
            }
        }
    }

    fn why_none(&self, behalf: &Behalf) -> Result<String, AccessError> {
        let person = match behalf {
            Behalf::Workload(program) => {
                return Ok(format!(
                    "no such agent's Terms name the workload {} of {}",
                    program.subject, program.issuer
                ));
            }
            Behalf::Person(person) => person,
        };
        let vouched = self.setup.store.people.vouched(person.id, person.vouched)?;
        Ok(match vouched.and_then(|vouched| vouched.email.clone()) {
            Some(email) => format!("no such agent's Terms name {email}, or a group of theirs, under `users`; ask the agent's owner"),
            None => "the identity provider gives no verified e-mail address for you, and no such agent's Terms name a group of yours".into(),
        })
    }

    fn open(&self) -> Result<Vec<Did>, AccessError> {
        let state = self.setup.store.latest_state();
        let mut known = self.open.lock();
        if let Some((_, agents)) = known
            .as_ref()
            .filter(|(height, _)| *height == state.height())
        {
            return Ok(agents.clone());
        }
        let mut agents = Vec::new();
        for root in self.tenancy.served()? {
            for index in 0..state
                .get(keys::Account { owner: root })?
                .unwrap_or_default()
                .agents
            {
                let agent = state.require(keys::RootAgent { root, index })?;
                let terms = self.tenancy.terms(agent)?;
                let is_open = !terms.users.is_empty() || !terms.workloads.is_empty();
                agents.extend(
                    (is_open && terms.nodes.iter().any(|named| self.setup.is_called(*named)))
                        .then_some(agent),
                );
            }
        }
        *known = Some((state.height(), agents.clone()));
        Ok(agents)
    }
}
