//! The metadata of RFC 9728 and RFC 8414, from which a client learns how to sign in.

use std::sync::Arc;

use axum::{Json, Router, extract::State, routing::get};
use http::request::Parts;
use serde_json::{Value, json};

use super::grants::{CLIENT_CREDENTIALS, CODE, JWT_BEARER, REFRESH, TOKEN_EXCHANGE};
use crate::{dpop::DPOP_ALGORITHMS, outside::jwt::ALGORITHMS, setup::Setup};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";

pub(super) fn router(setup: Arc<Setup>) -> Router {
    Router::new()
        .route(RESOURCE_METADATA, get(of_resource))
        .route(&format!("{RESOURCE_METADATA}/{{*path}}"), get(of_resource))
        .route("/.well-known/oauth-authorization-server", get(of_server))
        .with_state(setup)
}

async fn of_resource(State(setup): State<Arc<Setup>>, request: Parts) -> Json<Value> {
    let base = setup.base_url(&request);
    Json(json!({
        "resource": base.clone() + request.uri.path().trim_start_matches(RESOURCE_METADATA),
        "authorization_servers": [base],
        "bearer_methods_supported": ["header"],
        "dpop_signing_alg_values_supported": DPOP_ALGORITHMS,
    }))
}

async fn of_server(State(setup): State<Arc<Setup>>, request: Parts) -> Json<Value> {
    let base = setup.base_url(&request);
    let mut grants = vec![CLIENT_CREDENTIALS];
    let mut methods = vec![
        "client_secret_basic",
        "client_secret_post",
        "private_key_jwt",
    ];
    let mut metadata = json!({
        "issuer": base,
        "token_endpoint": format!("{base}/oauth/token"),
        "revocation_endpoint": format!("{base}/oauth/revoke"),
        "token_endpoint_auth_signing_alg_values_supported": ALGORITHMS,
        "revocation_endpoint_auth_methods_supported": ["none"],
        "dpop_signing_alg_values_supported": DPOP_ALGORITHMS,
        // MCP clients stop without these three, whichever grant they use.
        "authorization_endpoint": format!("{base}/oauth/authorize"),
        "response_types_supported": [],
        "code_challenge_methods_supported": ["S256"],
    });
    if let Some(oidc) = &setup.sign_in.oidc {
        grants.extend([CODE, REFRESH, JWT_BEARER]);
        methods.push("none");
        metadata["response_types_supported"] = json!(["code"]);
        metadata["registration_endpoint"] = json!(format!("{base}/oauth/register"));
        metadata["client_id_metadata_document_supported"] = json!(oidc.takes_documents());
        metadata["authorization_response_iss_parameter_supported"] = json!(true);
        metadata["authorization_grant_profiles_supported"] =
            json!(["urn:ietf:params:oauth:grant-profile:id-jag"]);
    }
    if !setup.sign_in.workload_issuers.is_empty() {
        grants.push(TOKEN_EXCHANGE);
    }
    metadata["grant_types_supported"] = json!(grants);
    metadata["token_endpoint_auth_methods_supported"] = json!(methods);
    Json(metadata)
}
