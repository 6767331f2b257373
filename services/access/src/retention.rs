//! Legal holds, and the entry that lets entries be pruned. The admin log is their only state.

use std::{collections::BTreeMap, sync::Arc};

use tenzro_audit::{AdminAction, Pruning};
use tenzro_primitives::Did;
use tenzro_runtime::state::{State, keys};
use tenzro_store::Mark;

use crate::{AccessError, MAX_PURPOSE_BYTES, logs::Logs, setup::Setup, tenancy::Tenancy};

pub struct Retention {
    setup: Arc<Setup>,
    tenancy: Arc<Tenancy>,
    logs: Arc<Logs>,
    /// Held from the look at the legal holds until the pruning is on disk.
    retaining: tokio::sync::Mutex<()>,
}

impl Retention {
    pub(crate) fn new(setup: &Arc<Setup>, tenancy: &Arc<Tenancy>, logs: &Arc<Logs>) -> Arc<Self> {
        Arc::new(Self {
            retaining: tokio::sync::Mutex::default(),
            setup: setup.clone(),
            tenancy: tenancy.clone(),
            logs: logs.clone(),
        })
    }

    /// On an agent, or on a root with all its agents. With no reason, it is released.
    pub async fn set_legal_hold(
        &self,
        subject: Did,
        reason: Option<String>,
        by: Did,
    ) -> Result<(), AccessError> {
        if reason
            .as_ref()
            .is_some_and(|reason| reason.trim().is_empty() || reason.len() > MAX_PURPOSE_BYTES)
        {
            return Err(AccessError::BadRequest("a reason has 1 to 1,024 bytes"));
        }
        let has_log = self
            .setup
            .store
            .latest_state()
            .get(keys::Lists { subject })?
            .is_some();
        if reason.is_some()
            && !has_log
            && subject != self.setup.node
            && !self.tenancy.tenants()?.contains(&subject)
        {
            return Err(AccessError::UnknownAgent(subject));
        }
        let _retaining = self.retaining.lock().await;
        if reason.is_none() && !self.is_held(subject)? {
            return Err(AccessError::BadRequest(
                "there is no legal hold on this very DID",
            ));
        }
        self.logs
            .account_for(
                subject,
                AdminAction::LegalHold {
                    subject,
                    reason,
                    by,
                },
            )
            .await?;
        self.setup.secure().await
    }

    /// The agent or its root, if one is under a legal hold.
    pub fn legal_hold_over(&self, agent: Did) -> Result<Option<Did>, AccessError> {
        for subject in [agent, self.setup.store.latest_state().owner(agent)?.tenant] {
            if self.is_held(subject)? {
                return Ok(Some(subject));
            }
        }
        Ok(None)
    }

    /// Once this returns, the entries may be deleted.
    pub async fn record_pruning(&self, agent: Did, pruning: Pruning) -> Result<(), AccessError> {
        let _retaining = self.retaining.lock().await;
        self.check_not_held(agent)?;
        if self.setup.store.prunings.first_kept(pruning.session)? >= pruning.entries {
            return Err(AccessError::BadRequest("these entries are pruned already"));
        }
        self.logs
            .account_for(agent, AdminAction::Pruned(pruning))
            .await
    }

    /// With how many entries of each agent are concerned. Once this returns, their contents may be erased.
    pub async fn record_erasure(
        &self,
        counts: &BTreeMap<Did, u64>,
        by: Did,
    ) -> Result<(), AccessError> {
        let _retaining = self.retaining.lock().await;
        counts
            .keys()
            .try_for_each(|agent| self.check_not_held(*agent))?;
        for (&subject, &entries) in counts {
            self.logs
                .account_for(
                    subject,
                    AdminAction::Erased {
                        subject,
                        entries,
                        by,
                    },
                )
                .await?;
        }
        Ok(())
    }

    pub fn check_not_held(&self, agent: Did) -> Result<(), AccessError> {
        self.legal_hold_over(agent)?
            .map_or(Ok(()), |subject| Err(AccessError::LegalHold(subject)))
    }

    fn is_held(&self, subject: Did) -> Result<bool, AccessError> {
        self.setup.check_all_present()?;
        let latest = self.setup.records.log.marked(Mark::LegalHold(subject))?;
        Ok(latest.is_some_and(|signed| {
            matches!(
                signed.entry.admin_action(),
                Some(AdminAction::LegalHold {
                    reason: Some(_),
                    ..
                })
            )
        }))
    }
}
