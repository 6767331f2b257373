//! OAuth for agents that run unattended: the metadata of RFC 9728 and RFC 8414, the client credentials
//! grant, and RFC 7009 revocation.

use std::sync::Arc;

use axum::{
    Form, Json, Router,
    extract::{DefaultBodyLimit, State, rejection::FormRejection},
    http::{
        StatusCode,
        header::{AUTHORIZATION, CACHE_CONTROL},
        request::Parts,
    },
    response::{IntoResponse, Response},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{dpop::DPOP_ALGORITHMS, error::AccessError, revocation::Revocations, sign_in::Issuer};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const MAX_FORM_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
struct TokenForm {
    grant_type: String,
    client_id: Option<String>,
    client_secret: Option<String>,
    resource: Option<String>,
}

#[derive(Deserialize)]
struct RevocationForm {
    token: String,
}

struct OauthError(&'static str, String);

pub(crate) fn router(issuer: Arc<Issuer>, revocations: Arc<Revocations>) -> Router {
    let no_browser = || async {
        OauthError(
            "unsupported_response_type",
            "agents sign in with client credentials; see `tenzro agent client-secret`".into(),
        )
    };
    Router::new()
        .route(RESOURCE_METADATA, get(resource_metadata))
        .route(
            &format!("{RESOURCE_METADATA}/{{*path}}"),
            get(resource_metadata),
        )
        .route(
            "/.well-known/oauth-authorization-server",
            get(server_metadata),
        )
        .route("/oauth/authorize", get(no_browser))
        .route("/oauth/token", post(token))
        .route("/oauth/revoke", post(revoke).with_state(revocations))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .with_state(issuer)
}

async fn resource_metadata(State(issuer): State<Arc<Issuer>>, request: Parts) -> Json<Value> {
    let base = issuer.setup.base_url(&request);
    Json(json!({
        "resource": base.clone() + request.uri.path().trim_start_matches(RESOURCE_METADATA),
        "authorization_servers": [base],
        "bearer_methods_supported": ["header"],
        "dpop_signing_alg_values_supported": DPOP_ALGORITHMS,
    }))
}

async fn server_metadata(State(issuer): State<Arc<Issuer>>, request: Parts) -> Json<Value> {
    let base = issuer.setup.base_url(&request);
    Json(json!({
        "issuer": base,
        "token_endpoint": format!("{base}/oauth/token"),
        "revocation_endpoint": format!("{base}/oauth/revoke"),
        "grant_types_supported": ["client_credentials"],
        "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "dpop_signing_alg_values_supported": DPOP_ALGORITHMS,
        // MCP clients stop without these three, whichever grant they use.
        "authorization_endpoint": format!("{base}/oauth/authorize"),
        "response_types_supported": [],
        "code_challenge_methods_supported": ["S256"],
    }))
}

async fn token(
    State(issuer): State<Arc<Issuer>>,
    request: Parts,
    form: Result<Form<TokenForm>, FormRejection>,
) -> Result<Response, OauthError> {
    let Form(form) = form?;

    if form.grant_type != "client_credentials" {
        return Err(OauthError(
            "unsupported_grant_type",
            "the only grant is client_credentials".into(),
        ));
    }
    if form.resource.is_some_and(|resource| {
        !(resource + "/").starts_with(&(issuer.setup.base_url(&request) + "/"))
    }) {
        return Err(OauthError(
            "invalid_target",
            "this node issues tokens only for itself; behind a proxy it needs its public_url"
                .into(),
        ));
    }
    let (client, secret) = basic_credentials(&request)
        .or(form.client_id.zip(form.client_secret))
        .ok_or(AccessError::Invalid)?;
    let (token, is_bound) = issuer
        .serve_client(
            &request,
            client.parse().map_err(|_| AccessError::Invalid)?,
            &secret,
        )
        .await?;
    let body = json!({"access_token": token.access_token, "token_type": if is_bound { "DPoP" } else { "Bearer" }, "expires_in": token.expires_in});
    Ok(([(CACHE_CONTROL, "no-store")], Json(body)).into_response())
}

async fn revoke(
    State(revocations): State<Arc<Revocations>>,
    form: Result<Form<RevocationForm>, FormRejection>,
) -> Result<(), OauthError> {
    Ok(revocations.revoke_held(&form?.token).await?)
}

/// A client's id is a DID, whose colons not every client escapes. A secret has none.
fn basic_credentials(request: &Parts) -> Option<(String, String)> {
    let (scheme, encoded) = request
        .headers
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    let pair = String::from_utf8(
        BASE64_STANDARD
            .decode(encoded)
            .ok()
            .filter(|_| scheme.eq_ignore_ascii_case("basic"))?,
    )
    .ok()?;
    let (client, secret) = pair.rsplit_once(':')?;
    Some((
        percent_decode_str(client).decode_utf8().ok()?.into(),
        secret.into(),
    ))
}

impl From<FormRejection> for OauthError {
    fn from(rejection: FormRejection) -> Self {
        Self("invalid_request", rejection.body_text())
    }
}

impl From<AccessError> for OauthError {
    fn from(error: AccessError) -> Self {
        let code = match error {
            AccessError::Invalid | AccessError::Expired | AccessError::Revoked => "invalid_client",
            AccessError::Proof(_) => "invalid_dpop_proof",
            AccessError::OutsideTerms(_) | AccessError::ForeignRoot(_) => "unauthorized_client",
            _ => "temporarily_unavailable",
        };
        Self(code, error.to_string())
    }
}

impl IntoResponse for OauthError {
    fn into_response(self) -> Response {
        let status = match self.0 {
            "invalid_client" => StatusCode::UNAUTHORIZED,
            "temporarily_unavailable" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        (
            status,
            Json(json!({"error": self.0, "error_description": self.1})),
        )
            .into_response()
    }
}
