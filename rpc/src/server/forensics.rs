//! The forensics API: a tenant's log held against the chain, and its signed packages. `docs/guides/forensics.md` describes it.

mod checks;
mod keys;
mod packages;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{
        HeaderValue, StatusCode,
        header::{CACHE_CONTROL, WWW_AUTHENTICATE},
    },
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use ed25519_dalek::SigningKey;
use parking_lot::{Mutex, RwLock};
use tenzro_access::{Access, AccessError};
use tenzro_export::{Integrity, Log};
use tenzro_primitives::{Clock, Did};
use tenzro_store::Store;
use tokio::sync::Semaphore;

use super::background::Background;
use crate::RpcError;

const MAX_REQUEST_BYTES: usize = 64 << 10;
/// Checks and exports of one tenant, running or waiting.
const MAX_JOBS_OF_A_TENANT: usize = 16;
/// Of those, how many run. So no tenant fills the node's places.
const RUNNING_OF_A_TENANT: usize = 2;
const RUNNING_OF_ALL: usize = 4;

pub struct ForensicsSetup {
    pub node: Did,
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub access: Arc<Access>,
    pub key_file: PathBuf,
    /// Whether the key may be another than the one that signed last.
    pub may_replace_key: bool,
    /// Where the packages are kept.
    pub directory: PathBuf,
    pub timestamp_authority: Option<reqwest::Url>,
}

pub struct Forensics {
    setup: ForensicsSetup,
    key: RwLock<SigningKey>,
    background: Background,
    running: Semaphore,
    /// Each job holds its tenant's semaphore, so the count of references is the count of jobs.
    jobs: Mutex<HashMap<Did, Weak<Semaphore>>>,
    exports: governor::DefaultKeyedRateLimiter<Did>,
    latest: Mutex<HashMap<Log, Integrity>>,
}

impl Forensics {
    pub fn new(setup: ForensicsSetup) -> Result<Arc<Self>, RpcError> {
        Ok(Arc::new(Self {
            key: RwLock::new(keys::load(&setup)?),
            setup,
            background: Background::new("forensics")?,
            running: Semaphore::new(RUNNING_OF_ALL),
            jobs: Mutex::default(),
            exports: governor::RateLimiter::keyed(governor::Quota::per_minute(
                packages::EXPORTS_A_MINUTE,
            )),
            latest: Mutex::default(),
        }))
    }

    pub(super) fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/v1/forensics/verify", get(checks::of_agents))
            .route("/v1/audit/verify", get(checks::of_admin_log))
            .route("/v1/forensics/export", post(packages::export))
            .route("/v1/forensics/packages", get(packages::list))
            .route(
                "/v1/forensics/packages/{id}/download",
                get(packages::download),
            )
            .route_layer(middleware::from_fn_with_state(self.clone(), admit))
            .route("/pubkey", get(keys::current))
            .route("/pubkeys", get(keys::all))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(self.clone())
    }

    /// Runs a job in the tenant's turn, and to its end whether or not anyone still waits.
    async fn in_turn<T: Send + 'static>(
        self: Arc<Self>,
        tenant: Did,
        job: impl Future<Output = Result<T, RpcError>> + Send + 'static,
    ) -> Result<T, RpcError> {
        let turns = self.turns_of(tenant)?;
        super::to_the_end(async move {
            let _turns = (turns.acquire().await, self.running.acquire().await);
            job.await
        })
        .await
    }

    fn turns_of(&self, tenant: Did) -> Result<Arc<Semaphore>, RpcError> {
        let mut jobs = self.jobs.lock();
        let slot = jobs.entry(tenant).or_default();
        if slot.strong_count() >= MAX_JOBS_OF_A_TENANT {
            return Err(RpcError::new(
                RpcError::OVER_LIMIT,
                format!(
                    "{MAX_JOBS_OF_A_TENANT} of your checks and exports are under way; wait for them"
                ),
            ));
        }
        let turns = slot
            .upgrade()
            .unwrap_or_else(|| Arc::new(Semaphore::new(RUNNING_OF_A_TENANT)));
        *slot = Arc::downgrade(&turns);
        Ok(turns)
    }
}

async fn admit(State(forensics): State<Arc<Forensics>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let access = &forensics.setup.access;
    let mut response = match access.admit_tenant(&access.identify(&parts)) {
        Ok(tenant) => {
            parts.extensions.insert(tenant);
            next.run(Request::from_parts(parts, body)).await
        }
        Err(AccessError::Anonymous) => unauthorized(RpcError::new(
            RpcError::NOT_YOURS,
            "send an API key as `Authorization: Bearer`; `tenzro access api-key` makes one",
        )),
        Err(error @ (AccessError::ForeignRoot(_) | AccessError::Storage(_))) => {
            RpcError::from(error).into_response()
        }
        Err(error) => unauthorized(error.into()),
    };
    response
        .headers_mut()
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

pub fn unauthorized(error: RpcError) -> Response {
    (
        StatusCode::UNAUTHORIZED,
        [(WWW_AUTHENTICATE, "Bearer")],
        error,
    )
        .into_response()
}

fn not_completed(error: impl std::fmt::Display) -> RpcError {
    RpcError::new(RpcError::NOT_COMPLETED, error)
}
