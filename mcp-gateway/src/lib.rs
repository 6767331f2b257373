//! Stands in front of MCP servers: `/mcp` and `/mcp/compact` for all of them, and `/mcp/NAME` for one. And in
//! front of A2A agents, at `/a2a/NAME`, and of models, at `/llm/NAME`. It also decides the calls that clients run.
//!
//! Payloads pass through as the text that they came as, so no number is rounded and no member is
//! lost. They never reach the disk, the log output or an error message.

mod a2a;
mod bridge;
mod call;
mod client_calls;
mod config;
mod connect;
#[cfg(fuzzing)]
pub mod fuzzing;
mod login;
mod mcp;
mod models;
mod open_tool;
mod protocol;
mod shared;
mod upstream;
mod wire;

use std::{collections::BTreeMap, sync::Arc};

use axum::Router;
pub use bridge::{Bridge, TokenSource};
pub use client_calls::{Beginning, Begun, ClientCallError, ClientCalls, ClientReport};
pub use config::{ClientFile, Command, Config, ConfigError, Listed, Replacement, Surroundings};
pub use login::{Login, LoginError, LoginOptions, PendingLogin};
pub use models::{Provider, ProviderError};
use tenzro_access::Access;
use tenzro_export::Checker;
use tokio_util::sync::CancellationToken;
pub use upstream::{UpstreamStatus, Upstreams};

use crate::{
    call::{Pipeline, in_flight::InFlight},
    shared::Shared,
    upstream::Host,
};

pub struct Setup {
    pub access: Arc<Access>,
    pub checker: Arc<Checker>,
    /// The directory that has the operator's logins to servers.
    pub logins: std::path::PathBuf,
    pub sandbox: Arc<tenzro_sandbox::Sandbox>,
    /// How long a held call waits for its ruling, if its caller can.
    pub approval_wait: std::time::Duration,
    /// The providers of models, by name.
    pub models: BTreeMap<String, Provider>,
    pub spans: Option<tenzro_telemetry::Spans>,
}

pub struct Gateway {
    shared: Shared,
    router: Router,
    client_calls: Arc<ClientCalls>,
}

impl Gateway {
    /// Starts the upstreams in the background, so that none holds up the node.
    pub fn start(setup: Setup, config: Config) -> Self {
        let listeners = Arc::<mcp::Listeners>::default();
        let host = Host::new(
            setup.logins,
            setup.access.clone(),
            listeners.clone(),
            setup.sandbox,
        );
        let shared = Shared {
            upstreams: Upstreams::new(
                setup.access.clone(),
                host,
                setup
                    .models
                    .iter()
                    .map(|(name, provider)| (name.clone(), provider.outline()))
                    .collect(),
            ),
            pipeline: Pipeline::new(setup.access.clone(), setup.approval_wait, setup.spans),
            streams: InFlight::for_streams().into(),
            draining: CancellationToken::new(),
            access: setup.access,
            checker: setup.checker,
        };
        shared.upstreams.configure(config);
        let router = mcp::router(&shared, listeners)
            .merge(a2a::router(&shared))
            .merge(connect::router(&shared))
            .merge(models::router(&shared, setup.models));
        Self {
            client_calls: ClientCalls::new(&shared),
            shared,
            router,
        }
    }

    pub fn upstreams(&self) -> &Arc<Upstreams> {
        &self.shared.upstreams
    }

    pub fn client_calls(&self) -> &Arc<ClientCalls> {
        &self.client_calls
    }

    pub fn router(&self) -> Router {
        self.router.clone()
    }

    /// Ends the streams that no call waits on, which would hold up a graceful shutdown.
    pub fn end_streams(&self) {
        self.shared.draining.cancel();
    }

    /// Ends the upstreams, and returns once every call that was in flight has its entry.
    pub async fn stop(&self) {
        self.shared.pipeline.stopping.cancel();
        self.shared.upstreams.stop().await;
        self.shared.pipeline.in_flight.drained().await;
    }
}
