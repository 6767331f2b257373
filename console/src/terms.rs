//! Terms as the console's form has them.

use axum::Json;
use serde::Deserialize;
use tenzro_primitives::{Did, Timestamp};
use tenzro_rpc::RpcError;
use tenzro_runtime::{Terms, state::State};

use crate::{Answer, Console, Shared, bad, sign_in::Tenant};

/// The clauses that it lacks stay as they are.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TermsForm {
    name: String,
    /// The version that the person was editing, or 0 for a new agent.
    replaces: u32,
    allow: Vec<String>,
    needs_approval: Vec<String>,
    approvers: Vec<Did>,
    models: Vec<String>,
    calls_per_hour: Option<u32>,
    tokens_per_day: Option<u64>,
    expires_at: Option<Timestamp>,
    /// Whether a glob may match nothing that the node serves now.
    force: bool,
}

pub(crate) async fn tools(axum::extract::State(console): Shared, _: Tenant) -> Answer<Vec<String>> {
    Ok(Json(console.upstreams.inventory().await.names()))
}

impl Console {
    pub(crate) async fn terms_from(&self, root: Did, form: TermsForm) -> Result<Terms, RpcError> {
        self.access.tenancy.check_root(root)?;
        let blank = Terms {
            nodes: vec![self.access.setup.name()],
            version: 0,
            ..Terms::new(root, form.name)
        };
        let before = self
            .store
            .latest_state()
            .current_terms(blank.agent_did())?
            .map_or(blank, |record| record.terms);
        match form.replaces {
            current if current == before.version => {}
            0 => return Err(bad("you have an agent of this name already")),
            _ => {
                return Err(bad(
                    "someone has changed these Terms meanwhile; close this, and edit them again",
                ));
            }
        }
        let terms = Terms {
            allow: form.allow,
            needs_approval: form.needs_approval,
            approvers: form.approvers,
            models: form.models,
            calls_per_hour: form.calls_per_hour,
            tokens_per_day: form.tokens_per_day,
            expires_at: form.expires_at,
            ..before.clone()
        };
        if terms == before && before.version > 0 {
            return Err(bad("nothing has changed"));
        }
        let terms = Terms {
            version: before.version + 1,
            ..terms
        };
        terms.validate().map_err(bad)?;
        if !form.force {
            self.check_names(&before, &terms).await?;
        }
        Ok(terms)
    }

    async fn check_names(&self, before: &Terms, terms: &Terms) -> Result<(), RpcError> {
        let inventory = self.upstreams.inventory().await;
        let known = inventory.slips(before);
        match inventory
            .slips(terms)
            .iter()
            .find(|slip| (slip.is_guard || slip.is_listed_name()) && !known.contains(slip))
        {
            Some(slip) => Err(bad(format!(
                "{slip}. Correct it, or tick the box for tools that are still to come"
            ))),
            None => Ok(()),
        }
    }
}
