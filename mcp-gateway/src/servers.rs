//! The upstreams of one configuration, and the change from one configuration to the next.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Config, Gateway, UpstreamStatus, a2a::Peer, message::Note, object::Object, upstream::Upstream,
    visit::Visit,
};

#[derive(Default)]
pub(crate) struct Servers {
    pub(crate) config: Config,
    pub(crate) upstreams: BTreeMap<String, Arc<Upstream>>,
    pub(crate) peers: BTreeMap<String, Arc<Peer>>,
}

impl Gateway {
    /// Starts what is new in the background, and leaves alone what has not changed. A server that is
    /// changed or removed ends once its calls have.
    pub fn configure(&self, config: Config) {
        let mut servers = self.servers.write();
        let mut started = self.started.lock();
        self.setup.access.announce_upstreams(config.outlines());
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
            self.listeners
                .publish(None, None, &Note::new(method, Object::default()));
        }
    }

    pub fn upstream_status(&self) -> BTreeMap<String, UpstreamStatus> {
        let servers = self.servers();
        servers
            .upstreams
            .iter()
            .map(|(name, upstream)| (name.clone(), upstream.status()))
            .collect()
    }

    pub fn a2a_agents(&self) -> Vec<String> {
        self.servers().peers.keys().cloned().collect()
    }

    /// Ends the streams that no call waits on, which would hold up a graceful shutdown.
    pub fn end_streams(&self) {
        self.draining.cancel();
    }

    /// Ends the upstreams, and returns once every call that was in flight has its entry.
    pub async fn stop(&self) {
        self.stopping.cancel();
        let running: Vec<_> = self
            .started
            .lock()
            .iter()
            .filter_map(std::sync::Weak::upgrade)
            .collect();
        futures::future::join_all(running.iter().map(|upstream| upstream.stop())).await;
        self.in_flight.drained().await;
    }

    pub(crate) fn servers(&self) -> Arc<Servers> {
        self.servers.read().clone()
    }

    /// The endpoint's servers that the caller's Terms have any use for.
    pub(crate) fn reachable(&self, visit: &Visit) -> Vec<Arc<Upstream>> {
        let servers = self.servers();
        let terms = visit
            .caller
            .and_then(|caller| self.setup.access.terms(caller.agent()).ok());
        let is_open = |name: &str| {
            visit.upstream.as_deref().is_none_or(|only| only == name)
                && terms.as_ref().is_some_and(|terms| terms.may_reach(name))
        };
        servers
            .upstreams
            .values()
            .filter(|upstream| is_open(&upstream.site.name))
            .cloned()
            .collect()
    }

    pub(crate) fn upstream(&self, name: &str) -> Option<Arc<Upstream>> {
        self.servers.read().upstreams.get(name).cloned()
    }
}
