//! The node's side: `POST /` on jsonrpsee, and the route that streams a pack.

mod chain;
mod client_calls;
mod contents;
mod dispatch;
mod erasure;
mod errors;
mod escrows;
mod fellows;
mod identity;
mod oversight;
mod pack;
mod people;
mod records;
mod search;
mod snapshot;
mod snippets;
mod tenants;
mod upkeep;

use std::sync::Arc;

use axum::{Router, routing::post};
use tenzro_access::{Access, Sender, Shares, Turns};
use tenzro_consensus::Chain;
use tenzro_export::{Background, Checker, PackageSigner, Throttle};
use tenzro_identity::MachineSigner;
use tenzro_mcp_gateway::Upstreams;
use tenzro_primitives::{Clock, Did};
use tenzro_recorder::Recorder;
use tenzro_store::Store;
use tokio::sync::Semaphore;

use crate::{PACK_ROUTE, RpcError, methods::Done};

pub use people::known_people;

const MAX_EXPORTS: usize = 16;
const MAX_EXPORTS_OF_A_READER: usize = 6;

pub struct Setup {
    pub node: Did,
    pub store: Arc<Store>,
    /// For reading entries. In a pool it has those of all members.
    pub records: Arc<Store>,
    pub peer_key: Option<tenzro_primitives::Digest>,
    pub clock: Arc<dyn Clock>,
    pub chain: Arc<Chain>,
    pub recorder: Arc<Recorder>,
    pub access: Arc<Access>,
    pub upstreams: Arc<Upstreams>,
    pub client_calls: Arc<tenzro_mcp_gateway::ClientCalls>,
    pub checker: Arc<Checker>,
    pub witnesses: Arc<tenzro_witness::Witnesses>,
    pub feeds_a_siem: bool,
    pub package_signer: Arc<PackageSigner>,
    /// The node's data directory.
    pub directory: std::path::PathBuf,
    /// Where snapshots of the database go.
    pub snapshots: std::path::PathBuf,
    /// Absent on a node that has none.
    pub identity: Option<Arc<dyn MachineSigner>>,
}

pub struct Server {
    setup: Setup,
    exports: Arc<Shares<Option<Did>>>,
    /// Strangers get one request at a time to the identity's device.
    device: Semaphore,
    turns: Turns<Sender>,
    export_threads: Background,
    /// Its own, so that a flood of checks cannot keep a payee from its money.
    claims: Throttle,
}

impl Server {
    pub fn new(setup: Setup) -> Result<Arc<Self>, RpcError> {
        Ok(Arc::new(Self {
            setup,
            export_threads: Background::with_spares("export", MAX_EXPORTS)?,
            exports: Shares::new(MAX_EXPORTS, MAX_EXPORTS_OF_A_READER),
            device: Semaphore::new(1),
            turns: Turns::new(1),
            claims: Throttle::default(),
        }))
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route(PACK_ROUTE, post(pack::stream))
            .route(crate::SNAPSHOT_ROUTE, post(snapshot::serve))
            .with_state(self.clone())
            .merge(dispatch::router(self.clone()))
    }

    /// What the other members of a pool ask of this one.
    pub fn pool_router(self: &Arc<Self>) -> Router {
        fellows::router(self)
    }

    fn done(&self) -> Done {
        Done {
            height: self.setup.store.tip().height,
        }
    }
}

/// Work of several steps must not end halfway because its caller hangs up.
pub async fn to_the_end<T: Send + 'static, E: Into<RpcError> + Send + 'static>(
    work: impl Future<Output = Result<T, E>> + Send + 'static,
) -> Result<T, RpcError> {
    tokio::spawn(work)
        .await
        .map_err(|_| RpcError::new(RpcError::NOT_COMPLETED, "the node is stopping"))?
        .map_err(Into::into)
}
