//! One MCP server behind the gateway.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tenzro_access::{Caller, Seat};

use super::{
    account::Account,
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

    /// For a question on the caller's behalf that any lane could answer, unless lanes have people's own accounts.
    pub(crate) fn lane_to_ask(&self, visit: &Visit) -> Option<Arc<Lane>> {
        match self.site.server.personal_login {
            Some(_) => self.lane(visit).ok(),
            None => Some(self.any_lane()),
        }
    }

    pub(crate) fn status(&self) -> UpstreamStatus {
        self.lanes.lock().status()
    }

    /// The error says why the caller can have none now.
    pub(crate) fn lane(&self, visit: &Visit) -> Result<Arc<Lane>, UpstreamError> {
        let caller = visit
            .caller
            .as_ref()
            .ok_or_else(|| UpstreamError::NotSent("it serves only agents".into()))?;
        let profile = Profile {
            account: self.connected_account(caller)?,
            ..self.profile(visit)
        };
        self.lanes.lock().of(caller.seat(), profile)
    }

    /// It starts no lane, and tells none unless the operator lets the server have roots outside a call.
    pub(crate) fn roots_changed(&self, seat: Seat) {
        for lane in self.lanes.lock().all() {
            if lane.owner() == Some(seat) && lane.board.takes_roots_unasked() {
                tokio::spawn(lane.clone().roots_changed());
            }
        }
    }

    pub(crate) async fn stop(&self) {
        let lanes: Vec<_> = self.lanes.lock().all().cloned().collect();
        futures::future::join_all(lanes.iter().map(|lane| lane.stop())).await;
    }

    fn connected_account(&self, caller: &Caller) -> Result<Option<Account>, UpstreamError> {
        if self.site.server.personal_login.is_none() {
            return Ok(None);
        }
        match Account::of(caller, &self.site) {
            Some(account) if account.login.recent_token().is_some() => Ok(Some(account)),
            Some(account) => Err(UpstreamError::NotSent(account.advice())),
            None => Err(UpstreamError::NotSent(
                "it serves only people who have signed in, each with their own account".into(),
            )),
        }
    }

    fn profile(&self, visit: &Visit) -> Profile {
        let capabilities = capabilities::standard(&self.site.offered(&visit.capabilities));
        // A server of both eras may put its requests to an older client only in the older way.
        let prefers_handshake =
            visit.era == Era::Handshake && ASKS.iter().any(|name| capabilities.contains_key(name));
        Profile {
            prefers_handshake,
            capabilities,
            account: None,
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
