//! The node's side: `POST /` on jsonrpsee, and the routes under `/v1`.

mod chain;
mod dispatch;
mod errors;
mod evidence;
mod pack;
mod records;

use std::sync::Arc;

use axum::{Router, routing::post};
use tenzro_access::{Readers, Tokens};
use tenzro_consensus::Chain;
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
    pub readers: Readers,
}

pub struct Server {
    setup: Setup,
    exports: Arc<Semaphore>,
}

impl Server {
    pub fn new(setup: Setup) -> Arc<Self> {
        Arc::new(Self {
            setup,
            exports: Arc::new(Semaphore::new(MAX_EXPORTS)),
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route(PACK_ROUTE, post(pack::stream))
            .with_state(self.clone())
            .merge(dispatch::router(self.clone()))
    }
}
