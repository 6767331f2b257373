//! The checks of a whole log: when asked, and on a schedule.

use std::{collections::HashMap, sync::Arc, time::Duration};

use metrics::gauge;
use parking_lot::Mutex;
use tenzro_access::Access;

use crate::Extent;
use crate::{
    background::Background,
    error::{ExportError, failed},
    integrity::{Integrity, Log, check_integrity},
};

/// So that a node which restarts often is checked all the same.
const LONGEST_FIRST_WAIT: Duration = Duration::from_secs(600);

pub struct LogChecks {
    access: Arc<Access>,
    pub threads: Background,
    latest: Mutex<HashMap<Log, Integrity>>,
}

impl LogChecks {
    pub fn new(access: Arc<Access>) -> Result<Arc<Self>, ExportError> {
        Ok(Arc::new(Self {
            access,
            threads: Background::new("forensics")?,
            latest: Mutex::default(),
        }))
    }

    /// Of this start of the node.
    pub fn latest(&self, log: Log) -> Option<Integrity> {
        self.latest.lock().get(&log).cloned()
    }

    pub async fn run_on_schedule(self: Arc<Self>, every: Duration) {
        tokio::time::sleep(every.min(LONGEST_FIRST_WAIT)).await;
        loop {
            if let Err(error) = self.check_all().await {
                tracing::warn!(%error, "the log is not checked");
            }
            tokio::time::sleep(every).await;
        }
    }

    async fn check_all(self: &Arc<Self>) -> Result<(), ExportError> {
        let mut roots = self.access.tenancy.tenants().map_err(failed)?;
        roots.remove(&self.access.setup.node);
        let logs = roots
            .into_iter()
            .flat_map(|root| [Log::Agents(root), Log::Of(root)]);
        for log in logs.chain([Log::Of(self.access.setup.node)]) {
            self.clone().check(log, Extent::New).await?;
        }
        gauge!("tenzro_integrity_checked_timestamp_seconds")
            .set(self.access.setup.clock.now().as_millis() as f64 / 1000.0);
        Ok(())
    }

    /// The node's own admin log names other tenants, so it counts as part of its operators' alone.
    pub async fn check(
        self: Arc<Self>,
        log: Log,
        extent: Extent,
    ) -> Result<Integrity, ExportError> {
        // Each member of a pool checks its own entries on its schedule.
        let store = match extent {
            Extent::Whole => self.access.setup.records.clone(),
            Extent::New => self.access.setup.store.clone(),
        };
        let node = self.access.setup.node;
        let now = self.access.setup.clock.now();
        let logs = match log {
            Log::Of(root) if root != node && self.access.tenancy.is_operator(root) => {
                vec![log, Log::Of(node)]
            }
            _ => vec![log],
        };
        let report = self
            .threads
            .run(move || check_integrity(&store, node, &logs, now, extent))
            .await?;
        if let Some(found) = &report.first_break {
            tracing::error!(?log, sequence = ?found.sequence_id, seq = found.seq, "the log has been changed: {}", found.reason);
            if self.latest(log).is_none_or(|before| before.chain_intact) {
                self.access
                    .notices
                    .notify(tenzro_access::Notice::CheckFailed {
                        session: found.sequence_id,
                        seq: found.seq,
                    });
            }
        }
        let mut latest = self.latest.lock();
        latest.insert(log, report.clone());
        let is_admin = |log: &Log| matches!(log, Log::Of(_));
        let is_intact = latest
            .iter()
            .all(|(other, report)| report.chain_intact || is_admin(other) != is_admin(&log));
        gauge!("tenzro_chain_intact", "log" => if is_admin(&log) { "audit" } else { "forensics" })
            .set(u8::from(is_intact));
        Ok(report)
    }
}
