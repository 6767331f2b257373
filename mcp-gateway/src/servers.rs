//! The upstreams of one configuration, and the change from one configuration to the next.

use std::{collections::BTreeMap, sync::Arc};

use crate::{Config, Gateway, UpstreamStatus, upstream::Upstream};

#[derive(Default)]
pub(crate) struct Servers {
    pub(crate) config: Config,
    pub(crate) upstreams: BTreeMap<String, Arc<Upstream>>,
}

impl Gateway {
    /// Starts what is new in the background, and leaves alone what has not changed. A server that is
    /// changed or removed ends once its calls have.
    pub fn configure(&self, config: Config) {
        let (mut servers, mut started) = (self.servers.write(), self.started.lock());
        started.retain(|upstream| upstream.strong_count() > 0);
        let upstreams = config.servers().map(|(name, server)| {
            let kept = servers
                .upstreams
                .get(name)
                .filter(|old| old.server == *server);
            let upstream = kept.cloned().unwrap_or_else(|| {
                let new = Upstream::start(name, server);
                started.push(Arc::downgrade(&new));
                new
            });
            (name.clone(), upstream)
        });
        *servers = Arc::new(Servers {
            upstreams: upstreams.collect(),
            config,
        });
    }

    pub fn upstream_status(&self) -> BTreeMap<String, UpstreamStatus> {
        let servers = self.servers();
        servers
            .upstreams
            .iter()
            .map(|(name, upstream)| (name.clone(), upstream.status()))
            .collect()
    }

    /// Ends the upstreams, and returns once every call that was in flight has its entry.
    pub async fn stop(&self) {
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

    pub(crate) fn upstream(&self, name: &str) -> Option<Arc<Upstream>> {
        self.servers.read().upstreams.get(name).cloned()
    }
}
