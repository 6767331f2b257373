//! A tenant's agents.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::{Deserialize, Serialize};
use tenzro_audit::SessionId;
use tenzro_primitives::{Did, Timestamp};
use tenzro_rpc::RpcError;
use tenzro_runtime::{
    Terms,
    state::{State as _, StateError, keys},
};

use crate::{Answer, Console, Shared, not_found, sign_in::Tenant};

const PAGE: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Filter {
    /// A part of a name or a DID.
    search: String,
    from: u32,
}

#[derive(Serialize)]
pub(crate) struct Agents {
    agents: Vec<Agent>,
    next: Option<u32>,
    count: u32,
}

#[derive(Serialize)]
pub(crate) struct Agent {
    agent_did: Did,
    terms: Terms,
    pub(crate) status: &'static str,
    /// On this node, whatever else its status is.
    is_stopped: bool,
    entries: u64,
    last_time: Option<Timestamp>,
    session: SessionId,
}

pub(crate) async fn list(
    State(console): Shared,
    Tenant(root): Tenant,
    Query(filter): Query<Filter>,
) -> Answer<Agents> {
    tokio::task::block_in_place(|| {
        let count = console.count_agents(root)?;
        let wanted = filter.search.trim().to_lowercase();
        let mut agents = Vec::new();
        let mut next = None;
        for index in filter.from..count {
            let agent = console
                .store
                .latest_state()
                .require(keys::RootAgent { root, index })?;
            let terms = console.access.tenancy.terms(agent)?;
            // Every DID has most short words in it.
            if !(terms.name.to_lowercase().contains(&wanted)
                || (wanted.len() >= 8 && agent.to_string().contains(&wanted)))
            {
                continue;
            }
            if agents.len() == PAGE {
                next = Some(index);
                break;
            }
            agents.push(console.view_agent(terms)?);
        }
        Ok(Json(Agents {
            agents,
            next,
            count,
        }))
    })
}

pub(crate) async fn show(
    State(console): Shared,
    Tenant(root): Tenant,
    Path(agent): Path<Did>,
) -> Answer<Agent> {
    console
        .view_agent(console.terms_under(root, agent)?)
        .map(Json)
}

impl Console {
    pub(crate) fn terms_under(&self, root: Did, agent: Did) -> Result<Terms, RpcError> {
        let record = self.store.latest_state().current_terms(agent)?;
        record
            .map(|record| record.terms)
            .filter(|terms| terms.root_did == root)
            .ok_or_else(|| not_found("agent"))
    }

    pub(crate) fn count_agents(&self, root: Did) -> Result<u32, StateError> {
        Ok(self
            .store
            .latest_state()
            .get(keys::Account { owner: root })?
            .map_or(0, |account| account.agents))
    }

    pub(crate) fn view_agent(&self, terms: Terms) -> Result<Agent, RpcError> {
        let agent = terms.agent_did();
        let session = self.recorder.session(agent).id();
        let mut entries = 0;
        let mut last = None;
        for held in self.store.lineage.sessions_here(agent, self.node)? {
            entries += self.store.log.stored_size(held.id())?;
            last = last.max(
                self.store
                    .log
                    .last_entry(held.id())?
                    .map(|signed| signed.entry.time),
            );
        }
        let is_stopped = self.access.tenancy.is_stopped(agent)?;
        let status = match self.store.latest_state().halt(&terms)? {
            Some(halt) => halt.rule(),
            None if is_stopped => "stopped",
            None if terms.has_expired(self.clock.now()) => "expired",
            None => "active",
        };
        Ok(Agent {
            agent_did: agent,
            terms,
            status,
            is_stopped,
            entries,
            last_time: last,
            session,
        })
    }
}
