//! The checks of a whole log: when asked, and on a schedule.

use std::{sync::Arc, time::Duration};

use axum::{Extension, Json, extract::State};
use metrics::gauge;
use tenzro_access::Tenant;
use tenzro_export::{Integrity, Log, check_integrity};

use super::Forensics;
use crate::RpcError;

/// So that a node which restarts often is checked all the same.
const LONGEST_FIRST_WAIT: Duration = Duration::from_secs(600);

pub(super) async fn of_agents(
    State(forensics): State<Arc<Forensics>>,
    Extension(tenant): Extension<Tenant>,
) -> Result<Json<Integrity>, RpcError> {
    forensics
        .clone()
        .in_turn(tenant.root, forensics.check(Log::Agents(tenant.root)))
        .await
        .map(Json)
}

pub(super) async fn of_admin_log(
    State(forensics): State<Arc<Forensics>>,
    Extension(tenant): Extension<Tenant>,
) -> Result<Json<Integrity>, RpcError> {
    forensics
        .clone()
        .in_turn(tenant.root, forensics.check(Log::Of(tenant.root)))
        .await
        .map(Json)
}

impl Forensics {
    /// Of this start of the node.
    pub fn latest_check(&self, log: Log) -> Option<Integrity> {
        self.latest.lock().get(&log).cloned()
    }

    pub async fn check_on_schedule(self: Arc<Self>, every: Duration) {
        tokio::time::sleep(every.min(LONGEST_FIRST_WAIT)).await;
        loop {
            if let Err(error) = self.check_all().await {
                tracing::warn!(%error, "the log is not checked");
            }
            tokio::time::sleep(every).await;
        }
    }

    async fn check_all(self: &Arc<Self>) -> Result<(), RpcError> {
        let mut roots = self.setup.access.tenants()?;
        roots.remove(&self.setup.node);
        let logs = roots
            .into_iter()
            .flat_map(|root| [Log::Agents(root), Log::Of(root)]);
        for log in logs.chain([Log::Of(self.setup.node)]) {
            self.clone().check(log).await?;
        }
        gauge!("tenzro_integrity_checked_timestamp_seconds")
            .set(self.setup.clock.now().as_millis() as f64 / 1000.0);
        Ok(())
    }

    /// The node's own admin log names other tenants, so it counts as part of its operators' alone.
    async fn check(self: Arc<Self>, log: Log) -> Result<Integrity, RpcError> {
        let store = self.setup.store.clone();
        let node = self.setup.node;
        let now = self.setup.clock.now();
        let logs = match log {
            Log::Of(root) if root != node && self.setup.access.is_operator(root) => {
                vec![log, Log::Of(node)]
            }
            _ => vec![log],
        };
        let report = self
            .background
            .run(move || check_integrity(&store, node, &logs, now))
            .await?;
        if let Some(found) = &report.first_break {
            tracing::error!(?log, sequence = ?found.sequence_id, seq = found.seq, "the log has been changed: {}", found.reason);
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
