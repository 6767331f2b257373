//! One connection to a server, kept up.
//!
//! A lost connection is made anew when it is next needed, with back-off, so an idle node does no
//! work for a server that is down. A request that may have run is never sent again.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tenzro_access::Seat;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    UpstreamStatus,
    connection::Connection,
    listing::Lists,
    request::Request,
    site::Site,
    switchboard::{Profile, Switchboard},
    watching::Watched,
};
use crate::{
    config::Transport,
    protocol::revision::Era,
    wire::{
        error::UpstreamError,
        message::{Note, Reply},
        object::Object,
    },
};

/// `npx` and `uvx` may have to download the server first.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const MAX_BACK_OFF: Duration = Duration::from_secs(30);
/// A caller sits out a back-off that is no longer than this.
const SHORT_WAIT: Duration = Duration::from_secs(1);

const MAX_RETRIES: usize = 2;

pub(crate) struct Lane {
    pub(super) board: Arc<Switchboard>,
    pub(super) started: Instant,
    pub(super) lists: Lists,
    pub(super) watched: Arc<Watched>,
    pub(super) stopping: CancellationToken,
    link: Mutex<Link>,
    /// Held while connecting.
    attempts: tokio::sync::Mutex<Attempts>,
}

#[derive(Clone)]
enum Link {
    Starting,
    Connected(Arc<Connection>),
    Failed(String),
}

struct Attempts {
    /// When the last one ended.
    last: Instant,
    back_off: Duration,
    /// It ends before this lane's server starts.
    predecessor: Option<Arc<Lane>>,
}

impl Lane {
    pub(super) fn start(
        site: &Arc<Site>,
        owner: Option<Seat>,
        profile: Profile,
        predecessor: Option<Arc<Self>>,
    ) -> Arc<Self> {
        predecessor.iter().for_each(|lane| lane.stopping.cancel());
        let lane = Arc::new(Self {
            board: Arc::new(Switchboard::new(site.clone(), owner, profile)),
            started: Instant::now(),
            lists: Lists::default(),
            watched: Arc::default(),
            stopping: CancellationToken::new(),
            link: Mutex::new(Link::Starting),
            attempts: Attempts {
                last: Instant::now(),
                back_off: Duration::ZERO,
                predecessor,
            }
            .into(),
        });
        tokio::spawn(lane.clone().reconnect(Instant::now()));
        lane
    }

    pub(super) fn owner(&self) -> Option<Seat> {
        self.board.owner.get().copied()
    }

    pub(super) fn given_to(self: Arc<Self>, seat: Seat) -> Arc<Self> {
        _ = self.board.owner.set(seat);
        self
    }

    pub(super) fn is_stateless(&self) -> bool {
        matches!(&*self.link.lock(), Link::Connected(connection) if connection.era == Era::Stateless)
    }

    pub(crate) fn status(&self) -> UpstreamStatus {
        let reason = match self.link.lock().clone() {
            Link::Starting => return UpstreamStatus::Starting,
            Link::Connected(connection) => connection.down_because(),
            Link::Failed(reason) => Some(reason),
        };
        reason.map_or(UpstreamStatus::Up, |reason| UpstreamStatus::Down { reason })
    }

    pub(crate) async fn request(
        self: &Arc<Self>,
        method: &str,
        params: Object,
    ) -> Result<Reply, UpstreamError> {
        self.attempt(|connection| {
            let request = Request::new(method, params.clone());
            async move { connection.request(&request).await }
        })
        .await
    }

    /// It tries again only when the server has provably turned the request away: for its token, and then for its session.
    pub(super) async fn attempt<F: Future<Output = Result<Reply, UpstreamError>>>(
        self: &Arc<Self>,
        over: impl Fn(Arc<Connection>) -> F,
    ) -> Result<Reply, UpstreamError> {
        let attempt = std::pin::pin!(async {
            for _ in 0..MAX_RETRIES {
                match over(self.connection().await?).await {
                    Err(UpstreamError::TurnedAway(_)) => {}
                    outcome => return outcome,
                }
            }
            over(self.connection().await?).await
        });
        let outcome = self.stopping.run_until_cancelled(attempt).await;
        outcome.unwrap_or_else(|| Err(UpstreamError::Lost("the node is stopping it".into())))
    }

    pub(crate) async fn declares(
        self: &Arc<Self>,
        capability: &str,
    ) -> Result<bool, UpstreamError> {
        Ok(self
            .connection()
            .await?
            .capabilities
            .contains_key(capability))
    }

    pub(crate) async fn instructions(self: &Arc<Self>) -> Option<String> {
        self.connection().await.ok()?.instructions.clone()
    }

    /// A server that is starting may have asked already, so it is told once it is up.
    pub(super) async fn roots_changed(self: Arc<Self>) {
        let _no_attempt_under_way = self.attempts.lock().await;
        if let Some(connection) = self
            .live()
            .filter(|connection| connection.era == Era::Handshake)
        {
            connection.notify(&Note::new(Note::ROOTS_CHANGED, Object::default()));
        }
    }

    pub(super) async fn stop(&self) {
        self.stopping.cancel();
        let _no_attempt_under_way = self.attempts.lock().await;
        if let Some(connection) = self.live() {
            connection.close().await;
        }
    }

    async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, UpstreamError> {
        if let Some(connection) = self.live() {
            return Ok(connection);
        }
        // In a task of its own, so that one caller's hang-up does not end the attempt for all.
        _ = tokio::spawn(self.clone().reconnect(Instant::now())).await;
        self.live().ok_or_else(|| match self.status() {
            UpstreamStatus::Down { reason } => UpstreamError::NotSent(reason),
            _ => UpstreamError::NotSent("it is starting".into()),
        })
    }

    fn live(&self) -> Option<Arc<Connection>> {
        match &*self.link.lock() {
            Link::Connected(connection) if connection.closed_because().is_none() => {
                Some(connection.clone())
            }
            _ => None,
        }
    }

    async fn reconnect(self: Arc<Self>, asked: Instant) {
        let mut attempts = self.attempts.lock().await;
        if let Some(predecessor) = attempts.predecessor.take() {
            predecessor.stop().await;
        }
        let due = attempts.last + attempts.back_off;
        if attempts.last > asked || due > Instant::now() + SHORT_WAIT || self.live().is_some() {
            return;
        }
        let attempt = async {
            tokio::time::sleep_until(due).await;
            let opened = tokio::time::timeout(CONNECT_TIMEOUT, Connection::open(&self.board)).await;
            opened.unwrap_or_else(|_| {
                Err(UpstreamError::NotSent(
                    "it did not answer within two minutes".into(),
                ))
            })
        };
        let Some(opened) = self.stopping.run_until_cancelled(attempt).await else {
            return;
        };
        *self.link.lock() = match opened.map(Arc::new) {
            Ok(connection) => {
                tokio::spawn(
                    self.watched
                        .clone()
                        .tend(connection.clone(), self.stopping.clone()),
                );
                Link::Connected(connection)
            }
            Err(error) => {
                tracing::warn!(upstream = self.board.site.name, %error, "cannot connect");
                Link::Failed(error.to_string())
            }
        };
        // Trying a URL again costs next to nothing; starting a program does not.
        let most = match self.board.site.server.transport {
            Transport::Http(_) => SHORT_WAIT,
            Transport::Stdio(_) => MAX_BACK_OFF,
        };
        let was_calm = attempts.last.elapsed() > 2 * MAX_BACK_OFF;
        attempts.back_off = if was_calm {
            FIRST_BACK_OFF
        } else {
            (attempts.back_off * 2).clamp(FIRST_BACK_OFF, most)
        };
        attempts.last = Instant::now();
    }
}
