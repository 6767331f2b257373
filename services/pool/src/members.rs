//! The other members: who they are, where, and whether they answer.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parity_scale_codec::{Decode, Encode};
use parking_lot::RwLock;
use tenzro_identity::Cipher;
use tenzro_primitives::{Did, Digest};
use tenzro_runtime::state::{State, keys};
use tenzro_store::Store;
use tokio::runtime::Handle;

use crate::{PoolError, Setup};

const CONNECT_PATIENCE: Duration = Duration::from_secs(1);
/// Shorter than a member keeps an idle connection, so that none is closed under a request.
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(30);
const KEEPALIVE: Duration = Duration::from_secs(10);

pub struct Members {
    pub node: Did,
    pub(crate) pool: Did,
    pub(crate) store: Arc<Store>,
    pub(crate) cipher: Cipher,
    pub(crate) client: reqwest::Client,
    runtime: Handle,
    run: Digest,
    can_serve: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
    pub(crate) is_leaving: AtomicBool,
    /// Those of the others that answer.
    pub(crate) present: RwLock<BTreeMap<Did, Presence>>,
}

#[derive(Clone, Copy, PartialEq, Encode, Decode)]
pub struct Presence {
    /// It is new with each start.
    pub(crate) run: Digest,
    /// Whether it takes calls.
    pub is_ready: bool,
}

impl Members {
    pub(crate) fn new(setup: &Setup) -> Result<Arc<Self>, PoolError> {
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .http1_only()
            .connect_timeout(CONNECT_PATIENCE)
            .pool_idle_timeout(IDLE_CONNECTION_LIFE)
            .tcp_keepalive(KEEPALIVE)
            .build()?;
        Ok(Arc::new(Self {
            node: setup.node,
            pool: setup.name,
            store: setup.store.clone(),
            cipher: Cipher::new("tenzro/pool/1", &setup.secret),
            client,
            runtime: Handle::current(),
            run: Digest::from_bytes(tenzro_identity::random_bytes()?),
            can_serve: OnceLock::new(),
            is_leaving: AtomicBool::new(false),
            present: RwLock::default(),
        }))
    }

    /// Until this is called, the member is not ready.
    pub fn ready_when(&self, can_serve: impl Fn() -> bool + Send + Sync + 'static) {
        _ = self.can_serve.set(Box::new(can_serve));
    }

    pub fn is_leaving(&self) -> bool {
        self.is_leaving.load(Ordering::SeqCst)
    }

    /// Whether the chain lists this node in the pool.
    pub fn has_joined(&self) -> bool {
        self.on_chain().contains(&self.node)
    }

    /// Of this member.
    pub fn presence(&self) -> Presence {
        Presence {
            run: self.run,
            is_ready: !self.is_leaving()
                && self.can_serve.get().is_some_and(|can_serve| can_serve()),
        }
    }

    /// `None` if it does not answer.
    pub fn presence_of(&self, member: Did) -> Option<Presence> {
        if member == self.node {
            Some(self.presence())
        } else {
            self.present.read().get(&member).copied()
        }
    }

    /// Every other member that may hold entries.
    pub fn others(&self) -> Vec<Did> {
        let mut members = self.on_chain();
        members.retain(|member| {
            *member != self.node && !self.store.roster.is_closed_out(*member).unwrap_or(false)
        });
        members
    }

    pub fn url_of(&self, member: Did) -> Option<String> {
        self.store.roster.url(member).ok().flatten()
    }

    /// For a caller that cannot wait otherwise, on any thread.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::task::block_in_place(|| self.runtime.block_on(work))
    }

    pub(crate) fn answering(&self) -> Vec<Did> {
        self.present.read().keys().copied().collect()
    }

    /// Until the next look round finds otherwise.
    pub(crate) fn note_silent(&self, member: Did) {
        if self.present.write().remove(&member).is_some() {
            tracing::warn!(%member, "a member of the pool has stopped answering");
        }
    }

    pub fn note_unready(&self, member: Did) {
        self.present
            .write()
            .entry(member)
            .and_modify(|presence| presence.is_ready = false);
    }

    fn on_chain(&self) -> Vec<Did> {
        let record = self
            .store
            .latest_state()
            .get(keys::Pool { pool: self.pool })
            .ok()
            .flatten();
        record
            .into_iter()
            .flat_map(|pool| pool.members)
            .map(|member| member.node)
            .collect()
    }
}
