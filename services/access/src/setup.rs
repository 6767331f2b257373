//! What every part of this crate is given.

use std::{sync::Arc, time::Duration};

use http::{header::HOST, request::Parts, uri::Authority};
use tenzro_primitives::{Clock, Did, Digest, Timestamp, is_this_machine};
use tenzro_recorder::Recorder;
use tenzro_store::Store;

use crate::{SignInSettings, error::AccessError};

const SECURING_PATIENCE: Duration = Duration::from_secs(5);
const CLEANSING_PATIENCE: Duration = Duration::from_secs(60);

pub struct Setup {
    pub node: Did,
    pub store: Arc<Store>,
    /// For reading entries. In a pool it has those of all members, and otherwise it is `store`.
    pub records: Arc<Store>,
    pub replica: Option<Arc<tenzro_replica::Replica>>,
    pub pool: Option<Arc<tenzro_pool::Pool>>,
    /// Where the store is.
    pub database: std::path::PathBuf,
    pub clock: Arc<dyn Clock>,
    pub recorder: Arc<Recorder>,
    /// What the node's tokens are signed with.
    pub secret: [u8; 32],
    /// It hides addresses in Terms and the calls that a model asks for, and seals the ids of clients. Unlike `secret`, it outlives a restore.
    pub people_secret: [u8; 32],
    pub sign_in: SignInSettings,
    /// The roots whose agents the node serves, or none for any. Anyone on the chain can name a node
    /// in Terms, and must not get its tools by that.
    pub roots: Option<Vec<Did>>,
    pub operators: Vec<Did>,
    pub has_open_records: bool,
    /// Whether the node stands in front of any model.
    pub has_models: bool,
    /// Where clients reach the node, if that is through a proxy. It has no slash at its end.
    pub public_url: Option<String>,
    /// Of its own listener.
    pub scheme: &'static str,
    /// What a link to the console begins with.
    pub console_url: String,
    pub webhook: Option<Arc<tenzro_telemetry::Webhook>>,
}

impl Setup {
    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// What Terms, tokens and passes call this node: its pool, if it is in one.
    pub fn name(&self) -> Did {
        self.pool.as_ref().map_or(self.node, |pool| pool.name)
    }

    pub(crate) fn is_called(&self, name: Did) -> bool {
        name == self.node || name == self.name()
    }

    /// For an order that takes something away. It returns once the order holds on the whole pool, and outlasts this machine.
    pub async fn secure(&self) -> Result<(), AccessError> {
        self.in_time(
            async {
                if let Some(pool) = &self.pool {
                    pool.hub.spread().await;
                    pool.hub.write().await?;
                }
                if let Some(replica) = &self.replica {
                    replica.caught_up().await?;
                }
                Ok(())
            },
            SECURING_PATIENCE,
        )
        .await
    }

    /// The same for an erasure, which has to leave the object store too.
    pub async fn secure_erasure(&self) -> Result<(), AccessError> {
        self.in_time(
            async {
                if let Some(pool) = &self.pool {
                    pool.hub.cleanse().await?;
                }
                if let Some(replica) = &self.replica {
                    replica.cleansed().await?;
                }
                Ok(())
            },
            CLEANSING_PATIENCE,
        )
        .await
    }

    /// For what must not go by a part of the pool's entries.
    pub fn check_all_present(&self) -> Result<(), AccessError> {
        self.records
            .absent_members()
            .first()
            .map_or(Ok(()), |member| Err(AccessError::MemberAbsent(*member)))
    }

    async fn in_time(
        &self,
        work: impl Future<Output = Result<(), tenzro_pool::PoolError>>,
        patience: Duration,
    ) -> Result<(), AccessError> {
        let cause = match tokio::time::timeout(patience, work).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => self
                .replica
                .as_ref()
                .and_then(|replica| replica.status().problem)
                .unwrap_or("its store is slow".into()),
        };
        Err(AccessError::NotReplicated(cause))
    }

    /// Whether an outside token names this node as its audience. A sender chooses its `Host`, so only loopback counts by that.
    pub(crate) fn is_own_name(&self, name: &str, request: &Parts) -> bool {
        let base = self.base_url(request);
        let is_fixed = self.public_url.is_some()
            || base
                .parse::<http::Uri>()
                .is_ok_and(|url| url.host().is_some_and(is_this_machine));
        name.parse().is_ok_and(|name| self.is_called(name))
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
