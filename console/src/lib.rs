//! The web console. Its routes under `/console/api` serve its own pages, and are no interface for other programs.
//!
//! A session is a bearer token that the page keeps, never a cookie, so a browser adds it to no other site's request.
//! A session only reads: whatever changes something is signed by a passkey, and checked where every such signature is.
//! The one exception is a stop on this node, by someone whom the identity provider makes an operator.

mod acts;
mod agents;
mod approvals;
mod forensics;
mod history;
mod overview;
mod pages;
mod passkeys;
mod people;
mod sign_in;
mod terms;
mod timeline;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    http::{HeaderValue, header::CACHE_CONTROL},
    middleware::map_response,
    response::Response,
    routing::{get, post},
};
pub use forensics::{Forensics, ForensicsSetup};
use parity_scale_codec::{DecodeAll, Encode};
pub use passkeys::parse_passkey_code;
use serde::Serialize;
use tenzro_access::Access;
use tenzro_consensus::Chain;
use tenzro_export::LogChecks;
use tenzro_identity::MachineSigner;
use tenzro_mcp_gateway::Upstreams;
use tenzro_primitives::{Clock, Did};
use tenzro_recorder::Recorder;
use tenzro_rpc::RpcError;
use tenzro_store::Store;

/// Room for Terms with the most globs, as hex.
const MAX_REQUEST_BYTES: usize = 4 << 20;

pub struct Console {
    pub node: Did,
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub chain: Arc<Chain>,
    pub recorder: Arc<Recorder>,
    pub access: Arc<Access>,
    pub upstreams: Arc<Upstreams>,
    pub checks: Arc<LogChecks>,
    /// On a dev chain: the root whose key the node has, and to which a link's holder may add a passkey.
    pub dev_root: Option<Arc<dyn MachineSigner>>,
}

type Shared = axum::extract::State<Arc<Console>>;
type Answer<T> = Result<Json<T>, RpcError>;

#[derive(Serialize)]
struct Done {}

impl Console {
    pub fn router(self) -> Router {
        let api = Router::new()
            .route("/challenge", get(sign_in::challenge))
            .route("/session", post(sign_in::begin).delete(sign_in::end))
            .route("/me", get(sign_in::me))
            .route("/ways", get(sign_in::ways))
            .route("/root", post(sign_in::switch_root))
            .route("/people", get(people::list))
            .route("/stops", post(people::stop))
            .route("/passkey-code", post(passkeys::code))
            .route("/passkey", post(passkeys::add))
            .route("/overview", get(overview::show))
            .route("/agents", get(agents::list))
            .route("/agents/{did}", get(agents::show))
            .route("/timeline", get(timeline::page))
            .route("/timeline/total", get(timeline::total))
            .route("/agents/{did}/history", get(history::show))
            .route("/tools", get(terms::tools))
            .route("/passkeys", get(passkeys::list))
            .route("/entries/{session}/{seq}", get(timeline::entry))
            .route("/approvals", get(approvals::list))
            .route("/approvals/{reference}", get(approvals::show))
            .route("/drafts", post(acts::draft))
            .route("/acts", post(acts::perform))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .layer(map_response(async |mut response: Response| {
                response
                    .headers_mut()
                    .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
                response
            }));
        Router::new()
            .nest("/console/api", api)
            .with_state(Arc::new(self))
            .merge(pages::router())
    }
}

/// For what the page only carries from one request to the next. Nothing in it is trusted.
fn to_hex(value: &impl Encode) -> String {
    const_hex::encode(value.encode())
}

fn from_hex<T: DecodeAll>(text: &str) -> Option<T> {
    T::decode_all(&mut const_hex::decode(text).ok()?.as_slice()).ok()
}

fn bad(message: impl std::fmt::Display) -> RpcError {
    RpcError::new(RpcError::BAD_PARAMS, message)
}

/// Another tenant's is answered as one that does not exist.
fn not_found(what: &str) -> RpcError {
    RpcError::new(
        RpcError::NOT_FOUND,
        format!("you have no such {what} on this node"),
    )
}
