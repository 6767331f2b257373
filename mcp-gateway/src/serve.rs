//! Streamable HTTP towards agents.
//!
//! The gateway keeps no state for a connection. The session id that it hands to a client of the
//! handshake era only tells that client's request ids from another's, for cancelling.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Path, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{json, value::RawValue};
use tenzro_access::{AccessError, Caller};
use tenzro_audit::Surface;
use tenzro_primitives::Digest;

use crate::{
    Gateway, MAX_MESSAGE_BYTES,
    catalog::NO_SUCH_SERVER,
    compact,
    in_flight::CallKey,
    message::{self, Message, RpcError},
    object::{Object, raw},
    offer::Offer,
    revision::{
        Era, HANDSHAKE_VERSIONS, SERVER_KEY, SESSION_HEADER, STATELESS_VERSION, implementation,
    },
};

/// Room for sixteen hybrid items many times over.
const MAX_ANONYMOUS_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// Who asks, and at which endpoint.
#[derive(Clone)]
pub(crate) struct Visit {
    pub(crate) caller: Option<Caller>,
    /// The NAME of `/mcp/NAME`.
    pub(crate) upstream: Option<String>,
    pub(crate) surface: Surface,
    pub(crate) era: Era,
}

pub(crate) fn router(gateway: Arc<Gateway>) -> Router {
    Router::new()
        .route("/mcp", post(serve))
        .route("/mcp/", post(serve))
        .route("/mcp/{name}", post(serve))
        .with_state(gateway)
}

async fn serve(
    State(gateway): State<Arc<Gateway>>,
    name: Option<Path<String>>,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let received = async {
        let visit = gateway.admit(&parts, name.map(|Path(name)| name))?;
        let limit = if visit.caller.is_some() {
            MAX_MESSAGE_BYTES
        } else {
            MAX_ANONYMOUS_BYTES
        };
        let bytes = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit)).await;
        let bytes = bytes.map_err(|_| {
            RpcError::new(
                StatusCode::REQUEST_TIMEOUT,
                -32005,
                "the body took over a minute",
            )
        })?;
        let too_large = |_| {
            RpcError::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                -32005,
                format!(
                    "the body is cut short, or over the limit of {} MiB",
                    limit >> 20
                ),
            )
        };
        Ok((visit, Message::parse(&bytes.map_err(too_large)?)?))
    };
    let mut response = match received.await {
        Ok((visit, message)) => {
            gateway
                .clone()
                .receive(visit, &parts.headers, message)
                .await
        }
        Err(error) => respond(RawValue::NULL, Err(error)),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        let metadata = format!(
            "{}/.well-known/oauth-protected-resource{}",
            gateway.setup.access.base_url(&parts),
            parts.uri.path()
        );
        let challenge = HeaderValue::try_from(format!("Bearer resource_metadata={metadata:?}"));
        response
            .headers_mut()
            .extend(challenge.map(|challenge| (header::WWW_AUTHENTICATE, challenge)));
    }
    response
}

impl Gateway {
    fn admit(&self, request: &Parts, upstream: Option<String>) -> Result<Visit, RpcError> {
        let caller = match self.setup.access.identify(request).caller() {
            Ok(caller) => Some(caller),
            // An OAuth client signs in only when it is turned away, and would list just the open tools until then.
            Err(AccessError::Anonymous) if request.uri.query() == Some("auth") => {
                return Err(RpcError::needs_token());
            }
            Err(AccessError::Anonymous) => None,
            Err(error @ AccessError::Storage(_)) => {
                return Err(RpcError::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    -32000,
                    error,
                ));
            }
            Err(error) => return Err(RpcError::unauthorized(error)),
        };
        let (upstream, surface) = match upstream {
            Some(_) if caller.is_none() => return Err(RpcError::needs_token()),
            Some(name) if name == "compact" => (None, Surface::McpCompact),
            Some(name) if self.upstream(&name).is_none() => {
                return Err(RpcError::new(StatusCode::NOT_FOUND, -32004, NO_SUCH_SERVER));
            }
            upstream => (upstream, Surface::Mcp),
        };
        // Until the request's body says otherwise.
        let era = Era::Handshake;
        Ok(Visit {
            caller,
            upstream,
            surface,
            era,
        })
    }

    async fn receive(
        self: Arc<Self>,
        visit: Visit,
        headers: &HeaderMap,
        message: Message,
    ) -> Response {
        let key = |id: &RawValue| {
            Some(CallKey::new(
                visit.caller?,
                headers.get(SESSION_HEADER)?,
                id,
            ))
        };
        match message {
            Message::Request { id, method, params } => {
                let answer = self
                    .answer(&visit, headers, key(&id), &method, params)
                    .await;
                let opens_session = method == "initialize" && answer.is_ok();
                let mut response = respond(&id, answer);
                response
                    .headers_mut()
                    .extend(opens_session.then(session_header).flatten());
                return response;
            }
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                if let Some(key) = params.get("requestId").and_then(|id| key(id)) {
                    self.in_flight.cancel(&key);
                }
            }
            Message::Notification { method, .. } if !method.starts_with("notifications/") => {
                return respond(
                    RawValue::NULL,
                    Err(RpcError::invalid_request("a request needs an id")),
                );
            }
            Message::Notification { .. } | Message::Response { .. } => {}
        }
        StatusCode::ACCEPTED.into_response()
    }

    async fn answer(
        self: Arc<Self>,
        visit: &Visit,
        headers: &HeaderMap,
        key: Option<CallKey>,
        method: &str,
        params: Object,
    ) -> Result<Object, RpcError> {
        let era = Era::of_request(headers, method, &params)?;
        let visit = &Visit {
            era,
            ..visit.clone()
        };
        let is_compact = visit.surface == Surface::McpCompact;
        let mut result = match (method, era) {
            ("initialize", Era::Handshake) => initialize(visit, &params),
            ("ping", Era::Handshake) => Object::default(),
            ("server/discover", Era::Stateless) => era.forbid_caching(discover(visit)),
            ("tools/list", _) if is_compact => {
                era.forbid_caching(Object::default().with("tools", &compact::definitions()))
            }
            ("tools/call", _) if is_compact => self.call_compact(visit, key, params).await?,
            _ if is_compact => return Err(era.method_not_found()),
            ("completion/complete", _) => self.complete(visit, params).await?,
            _ => match (Offer::listed_by(method), Offer::used_by(method)) {
                (Some(offer), _) => era.forbid_caching(
                    Object::default().with(offer.member(), &self.list(visit, offer).await?),
                ),
                (_, Some(offer)) => self.call(visit, key, offer, params).await?,
                _ => return Err(era.method_not_found()),
            },
        };
        era.dress(&mut result);
        Ok(result)
    }
}

fn initialize(visit: &Visit, params: &Object) -> Object {
    let asked = params
        .read::<String>("protocolVersion")
        .filter(|asked| HANDSHAKE_VERSIONS.contains(&asked.as_str()));
    capabilities(visit)
        .with(
            "protocolVersion",
            &asked.as_deref().unwrap_or(HANDSHAKE_VERSIONS[0]),
        )
        .with("serverInfo", &implementation())
}

fn discover(visit: &Visit) -> Object {
    capabilities(visit)
        .with("supportedVersions", &[STATELESS_VERSION])
        .with("_meta", &json!({SERVER_KEY: implementation()}))
}

/// They do not wait for the upstreams, which may also change. What none offers is an empty list.
fn capabilities(visit: &Visit) -> Object {
    let capabilities = match visit.surface {
        Surface::McpCompact => json!({"tools": {}}),
        _ => json!({"tools": {}, "prompts": {}, "resources": {}, "completions": {}}),
    };
    Object::default().with("capabilities", &capabilities)
}

fn session_header() -> Option<(header::HeaderName, HeaderValue)> {
    let id = Digest::from_bytes(tenzro_identity::random_bytes().ok()?);
    Some((
        header::HeaderName::from_static(SESSION_HEADER),
        id.to_string().try_into().ok()?,
    ))
}

fn respond(id: &RawValue, answer: Result<Object, RpcError>) -> Response {
    let (status, reply) = match answer {
        Ok(result) => (StatusCode::OK, Ok(raw(&result))),
        Err(error) => (error.status, Err(error.object)),
    };
    (
        status,
        [(header::CONTENT_TYPE, "application/json")],
        message::response(id, &reply),
    )
        .into_response()
}
