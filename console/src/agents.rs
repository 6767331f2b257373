//! A tenant's agents.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tenzro_primitives::Did;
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

pub(crate) async fn list(
    State(console): Shared,
    Tenant(root): Tenant,
    Query(filter): Query<Filter>,
) -> Answer {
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
            let terms = console.access.terms(agent)?;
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
        Ok(Json(
            json!({"agents": agents, "next": next, "count": count}),
        ))
    })
}

pub(crate) async fn show(
    State(console): Shared,
    Tenant(root): Tenant,
    Path(agent): Path<Did>,
) -> Answer {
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

    fn view_agent(&self, terms: Terms) -> Result<Value, RpcError> {
        let agent = terms.agent_did();
        let session = self.recorder.session(agent).id();
        let mut entries = 0;
        let mut last = None;
        for held in self.store.sessions_here(agent, self.node)? {
            entries += self.store.stored_size(held.id())?;
            last = self
                .store
                .last_entry(held.id())?
                .map(|signed| signed.entry)
                .or(last);
        }
        let status = match self.store.latest_state().halt(&terms)? {
            Some(halt) => halt.rule(),
            None if self
                .store
                .local_agent(agent)?
                .is_some_and(|local| local.is_stopped)
                || self.store.is_unconfirmed(agent)? =>
            {
                "stopped"
            }
            None if terms.has_expired(self.clock.now()) => "expired",
            None => "active",
        };
        Ok(json!({
            "agent_did": agent,
            "terms": terms,
            "status": status,
            "entries": entries,
            "last_time": last.map(|entry| entry.time),
            "session": session,
        }))
    }
}
