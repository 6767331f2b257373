//! Stands in front of MCP servers: `/mcp` for all of them, and `/mcp/NAME` for one.
//!
//! Payloads pass through as the text that they came as, so no number is rounded and no member is
//! lost. They never reach the disk, the log output or an error message.

mod bridge;
mod call;
mod catalog;
mod config;
mod in_flight;
mod message;
mod object;
mod open_tool;
mod revision;
mod serve;
mod upstream;

use std::{collections::BTreeMap, sync::Arc};

use axum::Router;
use tenzro_access::Access;
use tenzro_recorder::Recorder;

pub use bridge::{Bridge, TokenSource};
pub use config::{Config, ConfigError};
use in_flight::InFlight;
pub use open_tool::EvidenceChecker;
use upstream::Upstream;
pub use upstream::UpstreamStatus;

/// The largest request from an agent, and the largest reply from an upstream.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub struct Setup {
    pub access: Arc<Access>,
    pub recorder: Arc<Recorder>,
    pub checker: Arc<dyn EvidenceChecker>,
}

pub struct Gateway {
    setup: Setup,
    config: Config,
    upstreams: BTreeMap<String, Arc<Upstream>>,
    in_flight: InFlight,
}

impl Gateway {
    /// Starts the upstreams in the background, so that none holds up the node.
    pub fn start(setup: Setup, config: Config) -> Arc<Self> {
        let upstreams = config
            .servers()
            .map(|(name, server)| (name.clone(), Upstream::start(name, server)))
            .collect();
        Arc::new(Self {
            setup,
            config,
            upstreams,
            in_flight: InFlight::default(),
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        serve::router(self.clone())
    }

    pub fn upstream_status(&self) -> BTreeMap<String, UpstreamStatus> {
        self.upstreams
            .iter()
            .map(|(name, upstream)| (name.clone(), upstream.status()))
            .collect()
    }

    /// Ends the upstreams, and returns once every call that was in flight has its entry.
    pub async fn stop(&self) {
        futures::future::join_all(self.upstreams.values().map(|upstream| upstream.stop())).await;
        self.in_flight.drained().await;
    }
}
