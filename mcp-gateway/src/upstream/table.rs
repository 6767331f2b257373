//! The upstreams of one configuration, and the change from one configuration to the next.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use parking_lot::{Mutex, RwLock};
use tenzro_access::{Access, Definition};
use tenzro_audit::UpstreamOutline;
use tenzro_primitives::Json;
use tenzro_runtime::CLIENT_UPSTREAM;

use super::{agent::peer::Peer, host::Host, lane::Lane};
use crate::{
    Config, UpstreamStatus,
    protocol::primitive::Primitive,
    upstream::Upstream,
    wire::{message::Note, object::Object},
};

#[derive(Default)]
pub(crate) struct Servers {
    pub(crate) config: Config,
    pub(crate) upstreams: BTreeMap<String, Arc<Upstream>>,
    pub(crate) peers: BTreeMap<String, Arc<Peer>>,
}

pub(crate) const NO_SUCH_SERVER: &str = "this node has no server of that name";

pub struct Upstreams {
    access: Arc<Access>,
    host: Arc<Host>,
    /// The providers of models, by name.
    pub(super) models: BTreeMap<String, UpstreamOutline>,
    servers: RwLock<Arc<Servers>>,
    /// These include the upstreams of earlier configurations that still have calls.
    started: Mutex<Vec<Weak<Upstream>>>,
}

impl Upstreams {
    pub(crate) fn new(
        access: Arc<Access>,
        host: Arc<Host>,
        models: BTreeMap<String, UpstreamOutline>,
    ) -> Arc<Self> {
        Arc::new(Self {
            access,
            host,
            models,
            servers: RwLock::default(),
            started: Mutex::default(),
        })
    }

    /// What an upstream offers now, by name. The error says why that is not known.
    pub async fn definitions(&self, upstream: &str) -> Result<Vec<(String, Json)>, String> {
        let tools = self
            .upstream(upstream)
            .ok_or(NO_SUCH_SERVER)?
            .any_lane()
            .list(Primitive::Tools)
            .await?;
        Ok(tools
            .iter()
            .map(|(tool, definition)| (tool.clone(), Json::of(definition)))
            .collect())
    }

    /// `tool` is a name as Terms have it.
    pub async fn definition(&self, upstream: &str, tool: &str) -> Definition {
        if let Some(peer) = self.servers().peers.get(upstream) {
            return peer.definition().await;
        }
        current_definition(
            self.upstream(upstream).map(|upstream| upstream.any_lane()),
            tool,
        )
        .await
    }

    /// Starts what is new in the background, and leaves alone what has not changed. A server that is
    /// changed or removed ends once its calls have.
    pub fn configure(&self, config: Config) {
        let mut servers = self.servers.write();
        let mut started = self.started.lock();
        let models = self
            .models
            .iter()
            .map(|(name, outline)| (format!("llm/{name}"), outline.clone()));
        self.access
            .announcements
            .announce_upstreams(config.outlines().into_iter().chain(models).collect());
        if servers.config == config {
            return;
        }
        for (server, why) in config.left_out() {
            tracing::warn!(
                server,
                why,
                "a server of the MCP configuration is not served"
            );
        }
        started.retain(|upstream| upstream.strong_count() > 0);
        let upstreams = config.servers().map(|(name, server)| {
            let kept = servers
                .upstreams
                .get(name)
                .filter(|old| old.site.server == *server);
            let upstream = kept.cloned().unwrap_or_else(|| {
                let new = Upstream::start(name, server, &self.host);
                started.push(Arc::downgrade(&new));
                new
            });
            (name.clone(), upstream)
        });
        let peers = config.agents().map(|(name, endpoint)| {
            let kept = servers
                .peers
                .get(name)
                .filter(|old| old.endpoint == *endpoint);
            (
                name.clone(),
                kept.cloned().unwrap_or_else(|| Peer::new(name, endpoint)),
            )
        });
        *servers = Arc::new(Servers {
            peers: peers.collect(),
            upstreams: upstreams.collect(),
            config,
        });
        for method in Note::LIST_CHANGES {
            self.host
                .audience
                .publish(None, None, &Note::new(method, Object::default()));
        }
    }

    pub fn status(&self) -> BTreeMap<String, UpstreamStatus> {
        let servers = self.servers();
        servers
            .upstreams
            .iter()
            .map(|(name, upstream)| (name.clone(), upstream.status()))
            .collect()
    }

    /// Not beside a server of their upstream's name, for whose calls they could be taken.
    pub fn takes_client_calls(&self) -> bool {
        let servers = self.servers();
        !servers.upstreams.contains_key(CLIENT_UPSTREAM)
            && !servers.peers.contains_key(CLIENT_UPSTREAM)
    }

    pub fn models(&self) -> Vec<String> {
        self.models.keys().cloned().collect()
    }

    pub fn a2a_agents(&self) -> Vec<String> {
        self.servers().peers.keys().cloned().collect()
    }

    /// Returns once all servers have ended.
    pub(crate) async fn stop(&self) {
        let running: Vec<_> = self
            .started
            .lock()
            .iter()
            .filter_map(std::sync::Weak::upgrade)
            .collect();
        futures::future::join_all(running.iter().map(|upstream| upstream.stop())).await;
    }

    pub(crate) fn servers(&self) -> Arc<Servers> {
        self.servers.read().clone()
    }

    pub(crate) fn upstream(&self, name: &str) -> Option<Arc<Upstream>> {
        self.servers.read().upstreams.get(name).cloned()
    }
}

pub(crate) async fn current_definition(lane: Option<Arc<Lane>>, tool: &str) -> Definition {
    let Some(lane) = lane else {
        return Definition::Unknown;
    };
    lane.list(Primitive::Tools)
        .await
        .map_or(Definition::Unknown, |tools| {
            tools.get(tool).map_or(Definition::Gone, |definition| {
                Definition::Listed(Json::of(definition))
            })
        })
}
