//! One MCP server behind the gateway.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;

use super::{
    host::Host,
    lane::Lane,
    lanes::Lanes,
    site::{Site, UpstreamStatus},
    switchboard::Profile,
};
use crate::{
    config::Server,
    protocol::{
        capabilities,
        revision::Era,
        visit::{ASKS, Visit},
    },
    wire::error::UpstreamError,
};

pub(crate) struct Upstream {
    pub(crate) site: Arc<Site>,
    lanes: Mutex<Lanes>,
}

impl Upstream {
    pub(crate) fn start(name: &str, server: &Server, host: &Arc<Host>) -> Arc<Self> {
        let site = Site::new(name, server, host);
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

async fn end_idle_lanes(upstream: Weak<Upstream>, period: Duration) {
    loop {
        tokio::time::sleep(period).await;
        let Some(upstream) = upstream.upgrade() else {
            return;
        };
        upstream.lanes.lock().end_idle();
    }
}
