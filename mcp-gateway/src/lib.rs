//! Stands in front of MCP servers: `/mcp` and `/mcp/compact` for all of them, and `/mcp/NAME` for one. And in
//! front of A2A agents, at `/a2a/NAME`.
//!
//! Payloads pass through as the text that they came as, so no number is rounded and no member is
//! lost. They never reach the disk, the log output or an error message.

mod a2a;
mod allowance;
mod aside;
mod bridge;
mod call;
mod capabilities;
mod catalog;
mod compact;
mod completion;
mod config;
mod dialogue;
#[cfg(fuzzing)]
pub mod fuzzing;
mod in_flight;
mod inventory;
mod line;
mod listeners;
mod login;
mod message;
mod methods;
mod object;
mod offer;
mod open_tool;
mod output_schema;
mod param_headers;
mod quiet;
mod quoting;
mod record;
mod rejection;
mod revision;
mod route;
mod serve;
mod servers;
mod sessions;
mod tasks;
mod trace;
mod upstream;
mod visit;
mod web;

use std::sync::{Arc, Weak};

use axum::Router;
use parking_lot::{Mutex, RwLock};
use tenzro_access::Access;
use tenzro_primitives::Digest;
use tenzro_recorder::Recorder;
use tokio_util::sync::CancellationToken;

pub use bridge::{Bridge, TokenSource};
pub use config::{ClientFile, Command, Config, ConfigError, Listed, Replacement, Surroundings};
use in_flight::InFlight;
pub use login::{Login, LoginError, LoginOptions, PendingLogin};
pub use open_tool::EvidenceChecker;

use servers::Servers;
pub use upstream::UpstreamStatus;
use upstream::{Host, Upstream};

/// The largest request from an agent, and the largest reply from an upstream.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub struct Setup {
    pub access: Arc<Access>,
    pub recorder: Arc<Recorder>,
    pub checker: Arc<dyn EvidenceChecker>,
    /// The directory that has the operator's logins to servers.
    pub logins: std::path::PathBuf,
    pub sandbox: Arc<tenzro_sandbox::Sandbox>,
}

pub struct Gateway {
    setup: Setup,
    host: Arc<Host>,
    servers: RwLock<Arc<Servers>>,
    /// These include the upstreams of earlier configurations that still have calls.
    started: Mutex<Vec<Weak<Upstream>>>,
    in_flight: InFlight,
    streams: InFlight,
    waiting: dialogue::Waiting,
    tasks: tasks::Tasks,
    ledger: a2a::Ledger,
    sessions: sessions::Sessions,
    listeners: Arc<listeners::Listeners>,
    draining: CancellationToken,
    stopping: CancellationToken,
}

impl Gateway {
    /// Starts the upstreams in the background, so that none holds up the node.
    pub fn start(setup: Setup, config: Config) -> Arc<Self> {
        let listeners = Arc::<listeners::Listeners>::default();
        let gateway = Arc::new(Self {
            host: Host::new(
                setup.logins.clone(),
                listeners.clone(),
                setup.sandbox.clone(),
            ),
            setup,
            servers: RwLock::default(),
            started: Mutex::default(),
            in_flight: InFlight::for_calls(),
            streams: InFlight::for_streams(),
            waiting: dialogue::Waiting::default(),
            tasks: tasks::Tasks::default(),
            ledger: a2a::Ledger::default(),
            sessions: sessions::Sessions::default(),
            listeners,
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
        });
        gateway.configure(config);
        gateway
    }

    pub fn router(self: &Arc<Self>) -> Router {
        serve::router(self.clone()).merge(a2a::router(self.clone()))
    }
}

fn random_id() -> Result<Digest, message::RpcError> {
    tenzro_identity::random_bytes()
        .map(Digest::from_bytes)
        .map_err(message::RpcError::internal)
}
