//! Who is calling, and whether they may. Every surface asks here, and what is decided here is recorded here.

mod a2a;
mod announcements;
mod api_keys;
mod approvals;
mod console;
mod decision;
mod disk;
mod dpop;
mod error;
mod inventory;
mod mandate;
mod oversight;
mod policy;
mod rate;
mod recent;
mod retention;
mod revocation;
mod sender;
mod shares;
mod sign_in;
mod token;
mod visitor;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};
use tenzro_audit::{Event, SignedEntry};
use tenzro_primitives::{Clock, Did, Digest, Timestamp};
use tenzro_recorder::Recorder;
use tenzro_runtime::{Terms, state::State};
use tenzro_store::Store;
use tokio::sync::{mpsc, watch};

pub use console::{ConsoleSession, SignIn, SignedIn};
pub use decision::{Decision, Verdict};
pub use dpop::DPOP_ALGORITHMS;
pub use error::AccessError;
pub use inventory::{Inventory, Offered, Slip, Stock};
pub use mandate::{Call, Definition, Mandate, Standing};
pub use oversight::{MAX_PURPOSE_BYTES, Notice};
pub use policy::{Doubt, Policy, PolicyError};
pub use sender::{Address, Sender};
pub use shares::{Share, Shares};
pub use visitor::{Caller, Tenant, Visitor};

pub struct Setup {
    pub node: Did,
    pub store: Arc<Store>,
    /// Where the store is.
    pub database: std::path::PathBuf,
    pub clock: Arc<dyn Clock>,
    pub recorder: Arc<Recorder>,
    /// What the node's tokens are signed with.
    pub secret: [u8; 32],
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

pub struct Access {
    setup: Setup,
    keys: token::Keys,
    /// What was used before this is forgotten, so no request from before it is served.
    started: Timestamp,
    requests: recent::Recent,
    proofs: recent::Recent,
    policy: RwLock<Option<Arc<Policy>>>,
    rates: rate::Rates,
    disk: Mutex<disk::DiskShares>,
    unread: sender::Unread,
    held_arguments: Mutex<approvals::KeptArguments>,
    /// Held from the look at an approval until its next step is on disk.
    approving: tokio::sync::Mutex<()>,
    /// The changes to pinned tools that have their entry since the start.
    violations: Mutex<HashSet<Digest>>,
    /// Changes whenever the operator stops an agent.
    stops: watch::Sender<()>,
    sessions: Mutex<console::Sessions>,
    /// Held from the look at the legal holds until the pruning is on disk.
    retaining: tokio::sync::Mutex<()>,
    holds: governor::DefaultKeyedRateLimiter<Did>,
    announcements: announcements::Announcements,
}

impl Access {
    pub fn new(setup: Setup) -> Result<Arc<Self>, AccessError> {
        Ok(Arc::new(Self {
            keys: token::Keys::new(setup.node, &setup.secret)?,
            started: setup.clock.now(),
            setup,
            requests: recent::Recent::new(sign_in::REQUEST_WINDOW),
            proofs: recent::Recent::new(dpop::PROOF_WINDOW),
            policy: RwLock::default(),
            rates: rate::Rates::default(),
            disk: Mutex::default(),
            unread: sender::Unread::default(),
            held_arguments: Mutex::default(),
            approving: tokio::sync::Mutex::default(),
            violations: Mutex::default(),
            stops: watch::Sender::default(),
            sessions: Mutex::default(),
            retaining: tokio::sync::Mutex::default(),
            announcements: announcements::Announcements::default(),
            holds: governor::RateLimiter::keyed(governor::Quota::per_hour(
                approvals::HOLDS_AN_HOUR,
            )),
        }))
    }

    pub fn has_open_records(&self) -> bool {
        self.setup.has_open_records
    }

    pub fn is_operator(&self, root: Did) -> bool {
        self.setup.operators.contains(&root)
    }

    /// The roots that the node is set to serve, and those of every agent that has had a token here.
    pub fn tenants(&self) -> Result<BTreeSet<Did>, AccessError> {
        let mut roots: BTreeSet<Did> = self
            .setup
            .roots
            .iter()
            .flatten()
            .chain(&self.setup.operators)
            .copied()
            .collect();
        for (agent, _) in self.setup.store.local_agents()? {
            roots.insert(self.terms(agent)?.root_did);
        }
        Ok(roots)
    }

    /// It decides every call from now on.
    pub fn set_policy(&self, policy: Arc<Policy>) {
        if self.policy_digest() != Some(policy.digest()) {
            self.announce_policy(policy.clone());
        }
        *self.policy.write() = Some(policy);
    }

    pub fn policy_digest(&self) -> Option<Digest> {
        self.policy.read().as_ref().map(|policy| policy.digest())
    }

    /// The agent's current Terms.
    pub fn terms(&self, agent: Did) -> Result<Terms, AccessError> {
        Ok(self
            .setup
            .store
            .latest_state()
            .current_terms(agent)?
            .ok_or(AccessError::UnknownAgent(agent))?
            .terms)
    }

    fn now(&self) -> Timestamp {
        self.setup.clock.now()
    }

    /// Returns no entry on a node without an identity.
    async fn record(&self, subject: Did, event: Event) -> Result<Option<SignedEntry>, AccessError> {
        Ok(self.setup.recorder.record(subject, event).await?)
    }

    /// For what has to work also while the node cannot record, such as a stop.
    async fn record_if_possible(&self, subject: Did, event: Event) {
        if let Err(error) = self.record(subject, event).await {
            tracing::warn!(%subject, %error, "an action is not in the log");
        }
    }
}

fn random_digest() -> Result<Digest, AccessError> {
    tenzro_identity::random_bytes()
        .map(Digest::from_bytes)
        .map_err(|_| AccessError::Secret)
}
