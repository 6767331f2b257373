//! What every part of this crate is given.

use std::sync::Arc;

use http::{header::HOST, request::Parts, uri::Authority};
use tenzro_primitives::{Clock, Did, Digest, Timestamp, is_this_machine};
use tenzro_recorder::Recorder;
use tenzro_store::Store;
use tokio::sync::mpsc;

use crate::{SignInSettings, error::AccessError, notice::Notice};

pub struct Setup {
    pub node: Did,
    pub store: Arc<Store>,
    /// Where the store is.
    pub database: std::path::PathBuf,
    pub clock: Arc<dyn Clock>,
    pub recorder: Arc<Recorder>,
    /// What the node's tokens are signed with.
    pub secret: [u8; 32],
    /// It hides addresses in Terms, and seals the ids of clients. Unlike `secret`, it outlives a restore.
    pub people_secret: [u8; 32],
    pub sign_in: SignInSettings,
    /// The roots whose agents the node serves, or none for any. Anyone on the chain can name a node
    /// in Terms, and must not get its tools by that.
    pub roots: Option<Vec<Did>>,
    pub operators: Vec<Did>,
    pub has_open_records: bool,
    /// Where clients reach the node, if that is through a proxy. It has no slash at its end.
    pub public_url: Option<String>,
    /// Of its own listener.
    pub scheme: &'static str,
    pub notices: Option<mpsc::Sender<Notice>>,
}

impl Setup {
    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Whether an outside token names this node as its audience. A sender chooses its `Host`, so only loopback counts by that.
    pub(crate) fn is_own_name(&self, name: &str, request: &Parts) -> bool {
        let base = self.base_url(request);
        let is_fixed = self.public_url.is_some()
            || base
                .parse::<http::Uri>()
                .is_ok_and(|url| url.host().is_some_and(is_this_machine));
        name == self.node.to_string()
            || (is_fixed && name.strip_suffix('/').unwrap_or(name) == base)
    }

    /// The node as this request's sender sees it.
    pub fn base_url(&self, request: &Parts) -> String {
        let host = request
            .headers
            .get(HOST)
            .and_then(|host| Authority::try_from(host.as_bytes()).ok())
            .or(request.uri.authority().cloned());
        self.public_url.clone().unwrap_or_else(|| {
            format!(
                "{}://{}",
                self.scheme,
                host.as_ref().map_or("localhost", Authority::as_str)
            )
        })
    }
}

pub(crate) fn random_digest() -> Result<Digest, AccessError> {
    tenzro_identity::random_bytes()
        .map(Digest::from_bytes)
        .map_err(|_| AccessError::Secret)
}
