//! One MCP server behind the gateway, kept connected.
//!
//! A lost connection is made anew when it is next needed, with back-off, so an idle node does no
//! work for a server that is down. A request that may have run is never sent again.

mod connection;
mod http;
mod listing;
mod stdio;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{config::Server, message::Reply, object::Object, offer::Offer};
use connection::Connection;
pub(crate) use listing::Listing;

/// `npx` and `uvx` may have to download the server first.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const MAX_BACK_OFF: Duration = Duration::from_secs(30);
/// A caller sits out a back-off that is no longer than this.
const SHORT_WAIT: Duration = Duration::from_secs(1);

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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum UpstreamStatus {
    Starting,
    Up,
    Down { reason: String },
}

pub(crate) struct Upstream {
    name: String,
    pub(crate) server: Server,
    started: Instant,
    listings: Mutex<HashMap<Offer, Listing>>,
    link: Mutex<Link>,
    /// Held while connecting.
    attempts: tokio::sync::Mutex<Attempts>,
    stopping: CancellationToken,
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
}

impl Upstream {
    pub(crate) fn start(name: &str, server: &Server) -> Arc<Self> {
        let upstream = Arc::new(Self {
            name: name.into(),
            server: server.clone(),
            started: Instant::now(),
            listings: Mutex::default(),
            link: Mutex::new(Link::Starting),
            attempts: Attempts {
                last: Instant::now(),
                back_off: Duration::ZERO,
            }
            .into(),
            stopping: CancellationToken::new(),
        });
        tokio::spawn(upstream.clone().reconnect(Instant::now()));
        upstream
    }

    pub(crate) fn status(&self) -> UpstreamStatus {
        let reason = match self.link.lock().clone() {
            Link::Starting => return UpstreamStatus::Starting,
            Link::Connected(connection) => connection.closed_because(),
            Link::Failed(reason) => Some(reason),
        };
        reason.map_or(UpstreamStatus::Up, |reason| UpstreamStatus::Down { reason })
    }

    /// Dropping the future tells the server to cancel.
    pub(crate) async fn request(
        self: &Arc<Self>,
        method: &str,
        params: Object,
    ) -> Result<Reply, UpstreamError> {
        let attempt = async {
            match self.connection().await?.request(method, &params).await {
                Err(UpstreamError::SessionGone) => {
                    self.connection().await?.request(method, &params).await
                }
                outcome => outcome,
            }
        };
        let outcome = self.stopping.run_until_cancelled(attempt).await;
        outcome.unwrap_or_else(|| Err(UpstreamError::Lost("the node is stopping".into())))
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

    pub(crate) async fn stop(&self) {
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
        let due = attempts.last + attempts.back_off;
        if attempts.last > asked || due > Instant::now() + SHORT_WAIT || self.live().is_some() {
            return;
        }
        let attempt = async {
            tokio::time::sleep_until(due).await;
            let opened =
                tokio::time::timeout(CONNECT_TIMEOUT, Connection::open(&self.name, &self.server))
                    .await;
            opened.unwrap_or_else(|_| {
                Err(UpstreamError::NotSent(
                    "it did not answer within two minutes".into(),
                ))
            })
        };
        let Some(opened) = self.stopping.run_until_cancelled(attempt).await else {
            return;
        };
        *self.link.lock() = match opened {
            Ok(connection) => Link::Connected(Arc::new(connection)),
            Err(error) => {
                tracing::warn!(upstream = self.name, %error, "cannot connect");
                Link::Failed(error.to_string())
            }
        };
        // Trying a URL again costs next to nothing; starting a program does not.
        let most = if matches!(self.server, Server::Http(_)) {
            SHORT_WAIT
        } else {
            MAX_BACK_OFF
        };
        let was_calm = attempts.last.elapsed() > 2 * MAX_BACK_OFF;
        let back_off = if was_calm {
            FIRST_BACK_OFF
        } else {
            (attempts.back_off * 2).clamp(FIRST_BACK_OFF, most)
        };
        *attempts = Attempts {
            last: Instant::now(),
            back_off,
        };
    }
}
