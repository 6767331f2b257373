//! The node as an OAuth authorization server, as MCP's authorization specifies it.
//!
//! What a stranger can have the node do leaves nothing on it: a client's registration is its id, and a sign-in under way is a
//! sealed ticket in the browser.

mod agents;
mod assertions;
mod authorize;
mod bad_codes;
mod callback;
mod clients;
pub(crate) mod diagnosis;
mod grants;
mod metadata;
pub(crate) mod page;
pub(crate) mod sign_ins;
pub(crate) mod tickets;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{
        DefaultBodyLimit,
        rejection::{FormRejection, QueryRejection},
    },
    response::{IntoResponse, Response},
    routing::{get, post},
};
use http::StatusCode;
use serde_json::json;

use crate::{Access, SignInError};

const MAX_FORM_BYTES: usize = 16 << 10;

pub(crate) fn router(access: &Access) -> Router {
    let agents = Arc::new(agents::Agents::new(access));
    let clients = Arc::new(clients::Clients::new(access));
    let sign_ins = access.sign_ins.clone();
    let browser = Arc::new(authorize::Browser {
        setup: access.setup.clone(),
        tickets: access.tickets.clone(),
        provider: access.provider.clone(),
        console: access.console.clone(),
        agents: agents.clone(),
        clients: clients.clone(),
        sign_ins: sign_ins.clone(),
        needs_consent: Default::default(),
        bad_codes: Default::default(),
    });
    let grants = Arc::new(grants::Grants {
        setup: access.setup.clone(),
        issuer: access.issuer.clone(),
        proofs: access.proofs.clone(),
        revocations: access.revocations.clone(),
        assertions: assertions::Assertions::new(access, agents),
        clients: clients.clone(),
        sign_ins,
    });
    Router::new()
        .route("/oauth/authorize", get(authorize::ask))
        .route("/oauth/consent", post(authorize::consent))
        .route("/oauth/console", get(authorize::console))
        .route(tickets::CONNECT_PATH, get(authorize::connect))
        .route(authorize::CALLBACK_PATH, get(callback::come_back))
        .route("/oauth/agent", post(callback::choose))
        .with_state(browser)
        .route("/oauth/token", post(grants::token))
        .route("/oauth/revoke", post(grants::revoke))
        .with_state(grants)
        .route("/oauth/register", post(clients::register))
        .with_state(clients)
        .merge(metadata::router(access.setup.clone()))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
}

impl From<FormRejection> for SignInError {
    fn from(rejection: FormRejection) -> Self {
        Self::Request(rejection.body_text())
    }
}

impl From<QueryRejection> for SignInError {
    fn from(rejection: QueryRejection) -> Self {
        Self::Request(rejection.body_text())
    }
}

impl IntoResponse for SignInError {
    fn into_response(self) -> Response {
        let status = match self.code() {
            "invalid_client" => StatusCode::UNAUTHORIZED,
            _ if self.may_pass() => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        (
            status,
            Json(json!({"error": self.code(), "error_description": self.to_string()})),
        )
            .into_response()
    }
}
