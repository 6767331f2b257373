//! `/metrics`, for Prometheus. Anyone may read it, so no label names a tenant or an agent.

use anyhow::Result;
use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use metrics::describe_gauge;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

pub struct Metrics(PrometheusHandle);

impl Metrics {
    /// What is counted before this is lost.
    pub fn install() -> Result<Self> {
        let handle = PrometheusBuilder::new().install_recorder()?;
        describe_gauge!(
            "tenzro_chain_intact",
            "0 if the latest check of some tenant's log found a break"
        );
        describe_gauge!(
            "tenzro_integrity_checked_timestamp_seconds",
            "When the scheduled check of all logs last ended"
        );
        Ok(Self(handle))
    }

    pub fn router(self) -> Router {
        let handle = self.0;
        Router::new().route(
            "/metrics",
            get(async move || {
                (
                    [(CONTENT_TYPE, "text/plain; version=0.0.4")],
                    handle.render(),
                )
            }),
        )
    }
}
