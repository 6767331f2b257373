//! The forensics API: a tenant's log held against the chain, and its signed packages. `docs/guides/forensics.md` describes it.

mod elsewhere;
mod packages;

use std::{path::PathBuf, sync::Arc};

use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{
        HeaderValue, StatusCode,
        header::{CACHE_CONTROL, WWW_AUTHENTICATE},
    },
    middleware,
    middleware::Next,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use governor::Quota;
use serde::Serialize;
use tenzro_access::{Access, AccessError, RateLimit, Shares, Tenant, Turns};
use tenzro_evidence::Sha256Name;
use tenzro_export::{Integrity, Log, LogChecks, PackageSigner};
use tenzro_primitives::{Did, Timestamp};
use tenzro_rpc::server::to_the_end;
use tenzro_store::Store;
use tokio::sync::Semaphore;

use crate::RpcError;

const MAX_REQUEST_BYTES: usize = 64 << 10;
/// Checks and exports of one tenant, running or waiting.
const MAX_JOBS_OF_A_TENANT: usize = 16;
/// Of those, how many run. So no tenant fills the node's places.
const RUNNING_OF_A_TENANT: usize = 2;
const RUNNING_OF_ALL: usize = 4;

pub struct ForensicsSetup {
    pub access: Arc<Access>,
    pub signer: Arc<PackageSigner>,
    pub checks: Arc<LogChecks>,
    /// Where the packages are kept.
    pub directory: PathBuf,
    pub timestamp_authority: Option<reqwest::Url>,
}

pub struct Forensics {
    setup: ForensicsSetup,
    store: Arc<Store>,
    running: Semaphore,
    jobs: Arc<Shares<Did>>,
    turns: Turns<Did>,
    exports: RateLimit<Did>,
}

#[derive(Serialize)]
struct Keys {
    keys: Vec<ListedKey>,
}

#[derive(Serialize)]
struct ListedKey {
    public_key: String,
    fingerprint: Sha256Name,
    since: Timestamp,
    current: bool,
}

impl Forensics {
    pub fn new(setup: ForensicsSetup) -> Arc<Self> {
        Arc::new(Self {
            store: setup.access.setup.records.clone(),
            setup,
            running: Semaphore::new(RUNNING_OF_ALL),
            jobs: Shares::new(usize::MAX, MAX_JOBS_OF_A_TENANT),
            turns: Turns::new(RUNNING_OF_A_TENANT),
            exports: RateLimit::new(Quota::per_minute(packages::EXPORTS_A_MINUTE)),
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/v1/forensics/verify", get(check_agents))
            .route("/v1/audit/verify", get(check_admin_log))
            .route("/v1/forensics/export", post(packages::export))
            .route("/v1/forensics/packages", get(packages::list))
            .route(
                "/v1/forensics/packages/{id}/download",
                get(packages::download),
            )
            .route_layer(middleware::from_fn_with_state(self.clone(), admit))
            .route("/pubkey", get(current_key))
            .route("/pubkeys", get(all_keys))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(self.clone())
    }

    async fn check(self: Arc<Self>, tenant: Did, log: Log) -> Result<Json<Integrity>, RpcError> {
        let checking = self
            .setup
            .checks
            .clone()
            .check(log, tenzro_export::Extent::Whole);
        self.in_turn(tenant, async { Ok(Json(checking.await?)) })
            .await
    }

    /// Runs a job in the tenant's turn, and to its end whether or not anyone still waits.
    async fn in_turn<T: Send + 'static>(
        self: Arc<Self>,
        tenant: Did,
        job: impl Future<Output = Result<T, RpcError>> + Send + 'static,
    ) -> Result<T, RpcError> {
        let place = self.jobs.take(tenant).ok_or_else(|| {
            let cause = format!(
                "{MAX_JOBS_OF_A_TENANT} of your checks and exports are under way; wait for them"
            );
            RpcError::new(RpcError::OVER_LIMIT, cause)
        })?;
        to_the_end(async move {
            let _turns = (
                place,
                self.turns.take(tenant).await,
                self.running.acquire().await,
            );
            job.await
        })
        .await
    }
}

async fn check_agents(
    State(forensics): State<Arc<Forensics>>,
    Extension(tenant): Extension<Tenant>,
) -> Result<Json<Integrity>, RpcError> {
    forensics.check(tenant.root, Log::Agents(tenant.root)).await
}

async fn check_admin_log(
    State(forensics): State<Arc<Forensics>>,
    Extension(tenant): Extension<Tenant>,
) -> Result<Json<Integrity>, RpcError> {
    forensics.check(tenant.root, Log::Of(tenant.root)).await
}

async fn current_key(State(forensics): State<Arc<Forensics>>) -> impl IntoResponse {
    forensics.setup.signer.public_key()
}

async fn all_keys(State(forensics): State<Arc<Forensics>>) -> Result<Json<Keys>, RpcError> {
    let keys = forensics.store.packages.keys()?;
    let listed = keys.iter().enumerate().map(|(index, key)| ListedKey {
        public_key: BASE64_STANDARD.encode(key.public),
        fingerprint: Sha256Name::of(&key.public),
        since: key.since,
        current: index + 1 == keys.len(),
    });
    Ok(Json(Keys {
        keys: listed.collect(),
    }))
}

async fn admit(State(forensics): State<Arc<Forensics>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let access = &forensics.setup.access;
    let mut response = match access
        .permissions
        .admit_tenant(&access.authenticator.identify(&parts))
    {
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

pub(crate) fn unauthorized(error: RpcError) -> Response {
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
