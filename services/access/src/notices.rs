//! Passes notices on to the webhook, and finds the Terms that are about to expire.

use std::{sync::Arc, time::Duration};

use tenzro_primitives::Did;
use tenzro_store::LocalAgent;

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

    /// False if nobody listens, or too many notices wait.
    pub(crate) fn notify(&self, notice: Notice) -> bool {
        let Some(notices) = &self.setup.notices else {
            return false;
        };
        let is_queued = notices.try_send(notice).is_ok();
        if !is_queued {
            tracing::warn!("a notice is dropped, since the webhook is not keeping up");
        }
        is_queued
    }
}
