//! The node's side: `POST /` on jsonrpsee, and the routes under `/v1`.

mod chain;
mod dispatch;
mod errors;
mod evidence;
mod identity;
mod pack;
mod records;

use std::sync::Arc;

use axum::{Router, routing::post};
use tenzro_access::{Doorkeeper, Tokens};
use tenzro_consensus::Chain;
use tenzro_identity::MachineSigner;
use tenzro_primitives::{Clock, Did};
use tenzro_recorder::Recorder;
use tenzro_store::Store;
use tokio::sync::Semaphore;

use crate::PACK_ROUTE;

const MAX_EXPORTS: usize = 8;

pub struct Setup {
    pub node: Did,
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub chain: Arc<Chain>,
    pub recorder: Arc<Recorder>,
    pub tokens: Arc<Tokens>,
    pub doorkeeper: Doorkeeper,
    /// Absent on a node that has none.
    pub identity: Option<Arc<dyn MachineSigner>>,
}

pub struct Server {
    setup: Setup,
    exports: Arc<Semaphore>,
    /// Strangers get one request at a time to the identity's device.
    device: Semaphore,
}

impl Server {
    pub fn new(setup: Setup) -> Arc<Self> {
        Arc::new(Self {
            setup,
            exports: Arc::new(Semaphore::new(MAX_EXPORTS)),
            device: Semaphore::new(1),
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route(PACK_ROUTE, post(pack::stream))
            .with_state(self.clone())
            .merge(dispatch::router(self.clone()))
    }
}
