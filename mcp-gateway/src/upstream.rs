//! One MCP server behind the gateway, and the lanes that lead to it.
//!
//! Over stdio, and in an HTTP session, nothing says which call a log message or a request is for. So
//! each agent gets a lane of its own: a process, or a session. The lane that the node opens at the
//! start has no owner, and from such a lane only what is known to belong to a call reaches an agent.

mod connection;
mod conversation;
mod http;
mod lane;
mod listing;
mod stdio;
mod switchboard;
mod watching;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tenzro_primitives::Did;
use tokio::time::Instant;

use crate::{
    Login,
    config::Server,
    listeners::Listeners,
    object::{Object, raw},
    revision::Era,
    visit::{ASKS, Visit},
};
pub(crate) use conversation::Conversation;
pub(crate) use lane::Lane;
use lane::Profile;
pub(crate) use listing::Listing;
pub(crate) use watching::Watch;

const MAX_PROCESSES: usize = 8;
const MAX_SESSIONS: usize = 1024;
const MAX_LANES_PER_AGENT: usize = 4;
/// A lane gives way to another only after this long without use, since its server's state goes with it.
const IDLE: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum UpstreamError {
    /// The request did not reach the tool.
    #[error("{0}")]
    NotSent(String),
    /// The server turned the request away because it no longer knows the session.
    #[error("it has forgotten its session")]
    SessionGone,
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
    listeners: Arc<Listeners>,
    client: OnceLock<Result<reqwest::Client, UpstreamError>>,
    login: Option<Login>,
}

struct Lanes {
    latest: Arc<Lane>,
    ownerless: Option<Arc<Lane>>,
    /// Once a call has used the ownerless lane, it can be nobody's own.
    is_shared: bool,
    /// With when each was last used.
    owned: Vec<(Arc<Lane>, Instant)>,
}

impl Upstream {
    pub(crate) fn start(
        name: &str,
        server: &Server,
        listeners: Arc<Listeners>,
        logins: &std::path::Path,
    ) -> Arc<Self> {
        let site = Arc::new(Site {
            name: name.into(),
            server: server.clone(),
            listeners,
            client: OnceLock::new(),
            login: server.url().map(|url| Login::new(logins, url)),
        });
        let first = Lane::start(&site, None, Profile::default(), None);
        let lanes = Lanes {
            latest: first.clone(),
            ownerless: Some(first),
            is_shared: false,
            owned: Vec::new(),
        };
        Arc::new(Self {
            site,
            lanes: lanes.into(),
        })
    }

    /// The lane that was used last, for the node's own questions.
    pub(crate) fn any_lane(&self) -> Arc<Lane> {
        self.lanes.lock().latest.clone()
    }

    pub(crate) fn lane(&self, visit: &Visit) -> Arc<Lane> {
        let mut lanes = self.lanes.lock();
        let own = visit
            .caller
            .filter(|_| !self.site.server.is_shared)
            .and_then(|caller| lanes.own(&self.site, caller.agent(), self.profile(visit)));
        lanes.latest = own.unwrap_or_else(|| {
            lanes.is_shared = true;
            lanes
                .ownerless
                .get_or_insert_with(|| Lane::start(&self.site, None, Profile::default(), None))
                .clone()
        });
        lanes.latest.clone()
    }

    pub(crate) async fn stop(&self) {
        let lanes: Vec<_> = self.lanes.lock().all().cloned().collect();
        futures::future::join_all(lanes.iter().map(|lane| lane.stop())).await;
    }

    fn profile(&self, visit: &Visit) -> Profile {
        let capabilities = self.site.offered(&visit.capabilities);
        // A server of both eras may put its requests to an older client only in the older way.
        let prefers_handshake =
            visit.era == Era::Handshake && ASKS.iter().any(|name| capabilities.contains_key(*name));
        Profile {
            prefers_handshake,
            capabilities,
        }
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.lanes
            .get_mut()
            .all()
            .for_each(|lane| lane.stopping.cancel());
    }
}

impl Site {
    /// What the server is told of a client's capabilities.
    fn offered(&self, capabilities: &Object) -> Object {
        let mut offered = capabilities.clone();
        offered.retain(|name, _| name != "roots" || self.server.roots != Some(false));
        offered
    }
}

impl Lanes {
    /// `None` if the agent needs no lane of its own, or there is no room for one.
    fn own(&mut self, site: &Arc<Site>, agent: Did, profile: Profile) -> Option<Arc<Lane>> {
        let key = |profile: &Profile| {
            (
                profile.prefers_handshake,
                raw(&profile.capabilities).to_string(),
            )
        };
        let is_agents = |lane: &Lane| lane.owner() == Some(agent);
        if let Some((lane, used)) = self
            .owned
            .iter_mut()
            .find(|(lane, _)| is_agents(lane) && lane.key == key(&profile))
        {
            *used = Instant::now();
            return Some(lane.clone());
        }
        let is_http = site.server.url().is_some();
        if is_http
            && !profile.prefers_handshake
            && self
                .ownerless
                .as_ref()
                .is_some_and(|lane| lane.is_stateless())
        {
            return None;
        }
        let has_most = self
            .owned
            .iter()
            .filter(|(lane, _)| is_agents(lane))
            .count()
            >= MAX_LANES_PER_AGENT;
        let mut predecessor = None;
        if has_most || self.owned.len() >= if is_http { MAX_SESSIONS } else { MAX_PROCESSES } {
            let gives_way = |(lane, used): &(Arc<Lane>, Instant)| {
                used.elapsed() > IDLE
                    && Arc::strong_count(lane) == 1
                    && (is_agents(lane) || !has_most)
            };
            predecessor = Some(self.owned.remove(self.owned.iter().position(gives_way)?).0);
        } else if !is_http && !self.is_shared {
            // Some programs cannot run twice, so one agent makes do with one process.
            predecessor = self.ownerless.take();
        }
        let lane = match predecessor {
            Some(first) if first.owner().is_none() && first.key == key(&profile) => {
                first.given_to(agent)
            }
            predecessor => Lane::start(site, Some(agent), profile, predecessor),
        };
        self.owned.push((lane.clone(), Instant::now()));
        Some(lane)
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.ownerless
            .iter()
            .chain(self.owned.iter().map(|(lane, _)| lane))
    }
}
