//! Passes notices on to the webhook, and finds the Terms that are about to expire.

use std::{sync::Arc, time::Duration};

use crate::setup::random_digest;
use serde_json::json;
use tenzro_primitives::Did;
use tenzro_primitives::Digest;
use tenzro_store::LocalAgent;
use tenzro_telemetry::Webhook;

use crate::{error::AccessError, notice::Notice, setup::Setup, tenancy::Tenancy};

const EXPIRY_WARNING: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Notices {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
}

impl Notices {
    pub(crate) fn new(setup: &Arc<Setup>, tenancy: &Arc<Tenancy>) -> Arc<Self> {
        Arc::new(Self {
            setup: setup.clone(),
            tenancy: tenancy.clone(),
        })
    }

    /// Tells of each agent that has had a token here and whose Terms end within a week, once a version.
    pub fn announce_expiries(&self) -> Result<(), AccessError> {
        self.setup
            .store
            .agents
            .all()?
            .into_iter()
            .try_for_each(|(agent, local)| self.announce_expiry(agent, local))
    }

    pub(crate) fn announce_expiry(
        &self,
        agent_did: Did,
        local: LocalAgent,
    ) -> Result<(), AccessError> {
        let terms = self.tenancy.terms(agent_did)?;
        let now = self.setup.now();
        if let Some(expires_at) = terms
            .expires_at
            .filter(|expiry| *expiry > now && expiry.since(now) <= EXPIRY_WARNING)
            && local.warned_of < terms.version
            && self.notify(Notice::TermsExpiring {
                agent_did,
                expires_at,
            })
        {
            self.setup
                .store
                .agents
                .edit(agent_did, |local| local.warned_of = terms.version)?;
        }
        Ok(())
    }

    /// It goes to the log output, and to the webhook. False if there is none, or that cannot take it.
    pub fn notify(&self, notice: Notice) -> bool {
        let name = notice
            .agent()
            .and_then(|agent| self.tenancy.terms(agent).ok())
            .map(|terms| terms.name);
        let text = notice.text(name.as_deref().unwrap_or_default());
        if !matches!(notice, Notice::TermsExpiring { .. }) {
            tracing::info!(
                agent_did = notice.agent().map(tracing::field::display),
                "{text}"
            );
        }
        let Some(webhook) = &self.setup.webhook else {
            return false;
        };
        let posted = self.post(webhook, &notice, name, text);
        posted
            .inspect_err(|error| tracing::warn!(%error, "a notice does not go to the webhook"))
            .is_ok()
    }

    fn post(
        &self,
        webhook: &Webhook,
        notice: &Notice,
        name: Option<String>,
        text: String,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let mut body = json!(notice);
        let subject = if notice.is_unique() {
            Digest::of(body.to_string().as_bytes())
        } else {
            random_digest()?
        };
        let link = format!("{}/console#/{}", self.setup.console_url, notice.page());
        body["agent_name"] = json!(name);
        body["node"] = json!(self.setup.node);
        body["time"] = json!(self.setup.now());
        body["text"] = json!(format!("{text} {link}"));
        body["console"] = json!(link);
        Ok(webhook.post(subject, body.to_string())?)
    }
}
