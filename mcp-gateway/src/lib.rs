//! Stands in front of MCP servers: `/mcp` and `/mcp/compact` for all of them, and `/mcp/NAME` for one.
//!
//! Payloads pass through as the text that they came as, so no number is rounded and no member is
//! lost. They never reach the disk, the log output or an error message.

mod bridge;
mod call;
mod catalog;
mod compact;
mod completion;
mod config;
mod in_flight;
mod message;
mod object;
mod offer;
mod open_tool;
mod revision;
mod route;
mod serve;
mod servers;
mod upstream;

use std::sync::{Arc, Weak};

use axum::Router;
use parking_lot::{Mutex, RwLock};
use tenzro_access::Access;
use tenzro_recorder::Recorder;

pub use bridge::{Bridge, TokenSource};
pub use config::{Config, ConfigError};
use in_flight::InFlight;
pub use open_tool::EvidenceChecker;
use servers::Servers;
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
    servers: RwLock<Arc<Servers>>,
    /// These include the upstreams of earlier configurations that still have calls.
    started: Mutex<Vec<Weak<Upstream>>>,
    in_flight: InFlight,
}

impl Gateway {
    /// Starts the upstreams in the background, so that none holds up the node.
    pub fn start(setup: Setup, config: Config) -> Arc<Self> {
        let gateway = Arc::new(Self {
            setup,
            servers: RwLock::default(),
            started: Mutex::default(),
            in_flight: InFlight::default(),
        });
        gateway.configure(config);
        gateway
    }

    pub fn router(self: &Arc<Self>) -> Router {
        serve::router(self.clone())
    }
}
