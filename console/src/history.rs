//! What the chain has of an agent's past: each version of its Terms, and each halt.

use axum::{Json, extract::Path};
use serde::Serialize;
use tenzro_export::Window;
use tenzro_primitives::{Did, Timestamp};
use tenzro_rpc::RpcError;
use tenzro_runtime::state::{HaltRecord, State, TermsRecord, keys};

use crate::{Answer, Console, Shared, sign_in::Tenant};

pub(crate) const MAX_CHANGES: usize = 50;

#[derive(Serialize)]
pub(crate) struct History {
    /// Both oldest first.
    versions: Vec<TermsRecord>,
    halts: Vec<HaltRecord>,
}

/// A row of the timeline that is no entry.
#[derive(Serialize)]
pub(crate) struct Change {
    time: Timestamp,
    agent_did: Did,
    name: String,
    #[serde(flatten)]
    what: What,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum What {
    Version(u32),
    Halt(HaltRecord),
}

pub(crate) async fn show(
    axum::extract::State(console): Shared,
    Tenant(root): Tenant,
    Path(agent): Path<Did>,
) -> Answer<History> {
    console.terms_under(root, agent)?;
    tokio::task::block_in_place(|| console.history_since(agent, Timestamp::default())).map(Json)
}

impl Console {
    /// Newest first.
    pub(crate) fn changes(&self, agents: &[Did], window: Window) -> Result<Vec<Change>, RpcError> {
        let mut changes = Vec::new();
        for &agent_did in agents {
            let History { versions, halts } = self.history_since(agent_did, window.from)?;
            let versions = versions
                .into_iter()
                .map(|record| (record.time, What::Version(record.terms.version)));
            let halts = halts
                .into_iter()
                .map(|record| (record.at.time, What::Halt(record)));
            for (time, what) in versions.chain(halts).filter(|(time, _)| *time <= window.to) {
                changes.push(Change {
                    time,
                    agent_did,
                    name: self.access.tenancy.terms(agent_did)?.name,
                    what,
                });
            }
        }
        changes.sort_by_key(|change| std::cmp::Reverse(change.time));
        Ok(changes)
    }

    fn history_since(&self, agent: Did, from: Timestamp) -> Result<History, RpcError> {
        let state = self.store.latest_state();
        let lists = state
            .get(keys::Lists { subject: agent })?
            .unwrap_or_default();
        let versions = (1..=lists.terms_versions)
            .rev()
            .map(|version| state.require(keys::Terms { agent, version }));
        let halts = (0..lists.halts)
            .rev()
            .map(|index| state.require(keys::Halt { agent, index }));
        let mut history = History {
            versions: versions
                .take_while(|record| !record.as_ref().is_ok_and(|record| record.time < from))
                .collect::<Result<_, _>>()?,
            halts: halts
                .take_while(|record| !record.as_ref().is_ok_and(|record| record.at.time < from))
                .collect::<Result<_, _>>()?,
        };
        history.versions.reverse();
        history.halts.reverse();
        Ok(history)
    }
}
