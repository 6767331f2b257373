//! One MCP server behind the gateway, and the lanes that lead to it.
//!
//! Over stdio, and in an HTTP session, nothing says which call a log message or a request is for. So
//! each agent gets a lane of its own: a process, or a session. The lane that the node opens at the
//! start has no owner, and from such a lane only what is known to belong to a call reaches an agent.

mod connection;
mod conversation;
mod host;
mod http;
mod inbox;
mod lane;
mod lanes;
mod listing;
mod stdio;
mod switchboard;
mod watching;

use std::{
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::Semaphore;

use crate::{
    Login, capabilities,
    config::{Server, Transport},
    object::Object,
    offer::Offer,
    quoting::{self, Secrets},
    revision::Era,
    visit::{ASKS, Visit},
};
pub(crate) use conversation::Conversation;
pub(crate) use host::{Host, MAX_PROCESSES};
pub(crate) use lane::Lane;
use lane::Profile;
use lanes::Lanes;
pub(crate) use listing::Listing;
pub(crate) use watching::Watch;

/// Of one server. Hundreds of programs that start at once would all be late.
const MAX_STARTS_AT_ONCE: usize = 8;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum UpstreamError {
    /// The request did not reach the tool.
    #[error("{0}")]
    NotSent(String),
    /// The same, and another attempt may succeed: the server has refused its session or its token.
    #[error("{0}")]
    TurnedAway(String),
    /// The request may have reached the tool.
    #[error("{0}")]
    Lost(String),
    #[error("the server asked for something that the caller did not give")]
    Unanswered,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum UpstreamStatus {
    Starting,
    Up,
    Down { reason: String },
}

pub(crate) struct Upstream {
    pub(crate) site: Arc<Site>,
    lanes: Mutex<Lanes>,
}

/// What all lanes to a server have in common.
pub(crate) struct Site {
    pub(crate) name: String,
    pub(crate) server: Server,
    host: Arc<Host>,
    client: OnceLock<Result<reqwest::Client, UpstreamError>>,
    login: Option<Login>,
    starts: Semaphore,
    /// Each process holds a clone.
    processes: Arc<()>,
}

impl Upstream {
    pub(crate) fn start(name: &str, server: &Server, host: &Arc<Host>) -> Arc<Self> {
        let site = Arc::new(Site {
            name: name.into(),
            server: server.clone(),
            host: host.clone(),
            client: OnceLock::new(),
            login: server.url().map(|url| Login::new(&host.logins, url)),
            starts: Semaphore::new(MAX_STARTS_AT_ONCE),
            processes: Arc::default(),
        });
        let upstream = Arc::new(Self {
            lanes: Lanes::start(site.clone()).into(),
            site,
        });
        tokio::spawn(end_idle_lanes(
            Arc::downgrade(&upstream),
            server.idle_time / 10,
        ));
        upstream
    }

    /// For the node's own questions.
    pub(crate) fn any_lane(&self) -> Arc<Lane> {
        self.lanes.lock().any()
    }

    pub(crate) fn status(&self) -> UpstreamStatus {
        self.lanes.lock().status()
    }

    /// The error says why the caller can have none now.
    pub(crate) fn lane(&self, visit: &Visit) -> Result<Arc<Lane>, UpstreamError> {
        let caller = visit
            .caller
            .ok_or_else(|| UpstreamError::NotSent("it serves only agents".into()))?;
        let profile = self.profile(visit);
        self.lanes.lock().of(caller.agent(), profile)
    }

    pub(crate) async fn stop(&self) {
        let lanes: Vec<_> = self.lanes.lock().all().cloned().collect();
        futures::future::join_all(lanes.iter().map(|lane| lane.stop())).await;
    }

    fn profile(&self, visit: &Visit) -> Profile {
        let capabilities = capabilities::standard(&self.site.offered(&visit.capabilities));
        // A server of both eras may put its requests to an older client only in the older way.
        let prefers_handshake =
            visit.era == Era::Handshake && ASKS.iter().any(|name| capabilities.contains_key(*name));
        Profile {
            prefers_handshake,
            capabilities,
        }
    }
}

impl Site {
    /// Not a tool that the configuration switches off, nor one whose name the node keeps for itself.
    pub(crate) fn serves(&self, offer: Offer, key: &str) -> bool {
        !offer.is_reserved(key) && (offer != Offer::Tools || self.server.tools.is_on(key))
    }

    /// The message of a JSON-RPC error, for an error of the node's own.
    fn quote(&self, error: &RawValue) -> String {
        let token = self.login.as_ref().and_then(Login::recent_token);
        let secrets = match &self.server.transport {
            Transport::Http(endpoint) => Secrets::of(endpoint, token.as_deref()),
            Transport::Stdio(command) => {
                Secrets::among(command.env.iter().map(|(_, value)| value.clone()))
            }
        };
        secrets.quote(&quoting::message_in(error.get().as_bytes()).unwrap_or_default())
    }

    /// What the server is told of a client's capabilities.
    fn offered(&self, capabilities: &Object) -> Object {
        let mut offered = capabilities.clone();
        offered.retain(|name, _| name != "roots" || self.server.roots != Some(false));
        offered
    }
}

async fn end_idle_lanes(upstream: Weak<Upstream>, period: Duration) {
    loop {
        tokio::time::sleep(period).await;
        let Some(upstream) = upstream.upgrade() else {
            return;
        };
        upstream.lanes.lock().end_idle();
    }
}
