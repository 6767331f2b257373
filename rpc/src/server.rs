//! The node's side: `POST /` on jsonrpsee, the routes under `/v1`, and OAuth.

mod background;
mod chain;
mod dispatch;
mod errors;
mod escrows;
mod evidence;
mod forensics;
mod identity;
mod oauth;
mod oversight;
mod pack;
mod records;
mod tenants;
mod throttle;
mod turns;
mod upkeep;

use std::sync::{Arc, OnceLock};

use axum::{Router, routing::post};
use tenzro_access::{Access, Shares};
use tenzro_consensus::Chain;
use tenzro_identity::MachineSigner;
use tenzro_mcp_gateway::Gateway;
use tenzro_primitives::{Clock, Did};
use tenzro_recorder::Recorder;
use tenzro_store::Store;
use tokio::sync::Semaphore;

use crate::{PACK_ROUTE, RpcError, methods::Done};
pub use forensics::{Forensics, ForensicsSetup, unauthorized};

const MAX_EXPORTS: usize = 16;
const MAX_EXPORTS_OF_A_READER: usize = 6;

pub struct Setup {
    pub node: Did,
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub chain: Arc<Chain>,
    pub recorder: Arc<Recorder>,
    pub access: Arc<Access>,
    pub forensics: Arc<Forensics>,
    /// Where snapshots of the database go.
    pub snapshots: std::path::PathBuf,
    /// Absent on a node that has none.
    pub identity: Option<Arc<dyn MachineSigner>>,
}

pub struct Server {
    setup: Setup,
    /// It comes later, since it checks evidence through this server.
    gateway: OnceLock<Arc<Gateway>>,
    exports: Arc<Shares<Option<Did>>>,
    /// Strangers get one request at a time to the identity's device.
    device: Semaphore,
    turns: turns::Turns,
    throttle: throttle::Throttle,
    checking: background::Background,
    /// Its own, so that a flood of checks cannot keep a payee from its money.
    claims: throttle::Throttle,
}

impl Server {
    pub fn new(setup: Setup) -> Result<Arc<Self>, RpcError> {
        Ok(Arc::new(Self {
            checking: background::Background::new("checks")?,
            setup,
            gateway: OnceLock::new(),
            exports: Shares::new(MAX_EXPORTS, MAX_EXPORTS_OF_A_READER),
            device: Semaphore::new(1),
            turns: turns::Turns::default(),
            throttle: throttle::Throttle::new(),
            claims: throttle::Throttle::new(),
        }))
    }

    pub fn router(self: &Arc<Self>, gateway: &Arc<Gateway>) -> Router {
        self.gateway.get_or_init(|| gateway.clone());
        oauth::router()
            .route(PACK_ROUTE, post(pack::stream))
            .with_state(self.clone())
            .merge(dispatch::router(self.clone()))
            .merge(self.setup.forensics.router())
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
