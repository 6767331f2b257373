//! Streamable HTTP towards agents.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{Path, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::post,
};
use futures::{Stream, StreamExt, stream};
use serde_json::value::RawValue;
use tenzro_access::{AccessError, Caller, Sender};
use tenzro_audit::Surface;

use crate::{
    Gateway, MAX_MESSAGE_BYTES,
    catalog::NO_SUCH_SERVER,
    dialogue::{Dialogue, Turn},
    in_flight::CallKey,
    message::{self, Answer, Id, Message, Note, RpcError},
    object::{Object, raw},
    quiet::{MAX_SILENCE, event_stream, late_event_stream, late_json},
    revision::SESSION_HEADER,
    visit::{Visit, new_session},
};

/// Room for sixteen hybrid items many times over.
const MAX_ANONYMOUS_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) fn router(gateway: Arc<Gateway>) -> Router {
    let route = post(serve).get(serve).delete(serve);
    Router::new()
        .route("/mcp", route.clone())
        .route("/mcp/", route.clone())
        .route("/mcp/{name}", route)
        .with_state(gateway)
}

async fn serve(
    State(gateway): State<Arc<Gateway>>,
    name: Option<Path<String>>,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let served = async {
        let visit = gateway.admit(&parts, name.map(|Path(name)| name))?;
        match parts.method {
            Method::POST => {
                let message = Message::parse(&read_body(body, visit.caller).await?)?;
                Ok(gateway.receive(visit, &parts.headers, message).await)
            }
            Method::DELETE if visit.session.is_some() => {
                gateway.sessions.end(&visit);
                Ok(StatusCode::OK.into_response())
            }
            Method::GET
                if visit.takes_stream
                    && visit.caller.is_some()
                    && visit.surface == Surface::Mcp =>
            {
                let dialogue = gateway.listen_in_session(visit)?;
                Ok(event_stream(texts(RawValue::NULL.to_owned(), dialogue)))
            }
            _ => Ok((StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response()),
        }
    };
    gateway.challenged(
        &parts,
        served
            .await
            .unwrap_or_else(|error| respond(RawValue::NULL, Err(error))),
    )
}

impl Gateway {
    /// `None` for a request without a token.
    pub(crate) fn identify(&self, request: &Parts) -> Result<Option<Caller>, RpcError> {
        match self.setup.access.identify(request).caller() {
            Ok(caller) => Ok(Some(caller)),
            // An OAuth client signs in only when it is turned away, and would list just the open tools until then.
            Err(AccessError::Anonymous) if request.uri.query() == Some("auth") => {
                Err(RpcError::needs_token())
            }
            Err(AccessError::Anonymous) => Ok(None),
            Err(error @ AccessError::Storage(_)) => Err(RpcError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                -32000,
                error,
            )),
            Err(error) => Err(RpcError::unauthorized(error)),
        }
    }

    pub(crate) fn sender(&self, caller: Option<Caller>, request: &Parts) -> Sender {
        caller.map_or_else(
            || Sender::stranger(request),
            |caller| Sender::Known(caller.agent()),
        )
    }

    /// Tells a caller that is turned away where to sign in.
    pub(crate) fn challenged(&self, request: &Parts, mut response: Response) -> Response {
        if response.status() == StatusCode::UNAUTHORIZED {
            let metadata = format!(
                "{}/.well-known/oauth-protected-resource{}",
                self.setup.access.base_url(request),
                request.uri.path()
            );
            let challenge = HeaderValue::try_from(format!("Bearer resource_metadata={metadata:?}"));
            response
                .headers_mut()
                .extend(challenge.map(|challenge| (header::WWW_AUTHENTICATE, challenge)));
        }
        response
    }

    fn admit(&self, request: &Parts, upstream: Option<String>) -> Result<Visit, RpcError> {
        let caller = self.identify(request)?;
        let (upstream, surface) = match upstream {
            Some(_) if caller.is_none() => return Err(RpcError::needs_token()),
            Some(name) if name == "compact" => (None, Surface::McpCompact),
            Some(name) if self.upstream(&name).is_none() => {
                return Err(RpcError::new(StatusCode::NOT_FOUND, -32004, NO_SUCH_SERVER));
            }
            upstream => (upstream, Surface::Mcp),
        };
        let sender = self.sender(caller, request);
        self.sessions.resume(Visit::new(
            caller,
            sender,
            upstream,
            surface,
            &request.headers,
        ))
    }

    fn dialogue(self: Arc<Self>, visit: Visit, id: Id, method: String, params: Object) -> Dialogue {
        let begun = async move {
            let dialogue = self.answer(visit, &id, &method, params).await;
            dialogue.unwrap_or_else(|error| stream::iter([Turn::End(Err(error))]).boxed())
        };
        stream::once(begun).flatten().boxed()
    }

    async fn receive(
        self: &Arc<Self>,
        mut visit: Visit,
        headers: &HeaderMap,
        message: Message,
    ) -> Response {
        match message {
            Message::Request { id, method, params } => {
                if let Err(error) = visit.read_request(headers, &method, &params) {
                    return respond(&id, Err(error));
                }
                let session = (method == "initialize")
                    .then(|| new_session(params.read::<Object>("capabilities").unwrap_or_default()))
                    .flatten();
                let takes_stream = visit.takes_stream;
                let dialogue = self.clone().dialogue(visit, id.clone(), method, params);
                let mut response = converse(id, dialogue, takes_stream).await;
                response.headers_mut().extend(
                    session
                        .map(|session| (header::HeaderName::from_static(SESSION_HEADER), session)),
                );
                return response;
            }
            Message::Notification { method, params } => match method.as_str() {
                Note::CANCELLED => params
                    .get("requestId")
                    .and_then(|id| CallKey::of(&visit, id))
                    .iter()
                    .for_each(|key| {
                        [&self.in_flight, &self.streams]
                            .iter()
                            .for_each(|places| places.cancel(key))
                    }),
                Note::ROOTS_CHANGED => self
                    .reachable(&visit)
                    .iter()
                    .filter(|upstream| upstream.site.server.roots == Some(true))
                    .filter_map(|upstream| upstream.lane(&visit).ok())
                    .for_each(|lane| lane.roots_changed()),
                method if method.starts_with("notifications/") => {}
                _ => {
                    return respond(
                        RawValue::NULL,
                        Err(RpcError::invalid_request("a request needs an id")),
                    );
                }
            },
            Message::Response { id, reply } => match visit.caller() {
                Ok(caller) => self.waiting.answer(caller.agent(), id.as_deref(), reply),
                Err(error) => return respond(RawValue::NULL, Err(error)),
            },
        }
        StatusCode::ACCEPTED.into_response()
    }
}

pub(crate) async fn read_body(body: Body, caller: Option<Caller>) -> Result<Bytes, RpcError> {
    let limit = caller.map_or(MAX_ANONYMOUS_BYTES, |_| MAX_MESSAGE_BYTES);
    match tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) => Err(RpcError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            -32005,
            format!(
                "the body is cut short, or over the limit of {} MiB",
                limit >> 20
            ),
        )),
        Err(_) => Err(RpcError::new(
            StatusCode::REQUEST_TIMEOUT,
            -32005,
            "the body took over a minute",
        )),
    }
}

pub(crate) fn respond(id: &RawValue, answer: Answer) -> Response {
    let status = answer
        .as_ref()
        .err()
        .map_or(StatusCode::OK, |error| error.status);
    (
        status,
        [(header::CONTENT_TYPE, "application/json")],
        text_of(id, answer),
    )
        .into_response()
}

pub(crate) fn text_of(id: &RawValue, answer: Answer) -> String {
    message::response(
        id,
        &answer
            .map(|result| raw(&result))
            .map_err(|error| error.object),
    )
}

/// `takes_stream` is what the caller's `Accept` says.
async fn converse(id: Id, mut dialogue: Dialogue, takes_stream: bool) -> Response {
    match tokio::time::timeout(MAX_SILENCE, dialogue.next()).await {
        // Most calls have nothing to say before their end, and plain JSON suits every client.
        Ok(Some(Turn::End(answer))) => respond(&id, answer),
        Ok(first) => event_stream(texts(id, stream::iter(first).chain(dialogue).boxed())),
        Err(_) if takes_stream => late_event_stream(texts(id, dialogue)),
        Err(_) => late_json(async move { texts(id, dialogue).next().await.unwrap_or_default() }),
    }
}

fn texts(id: Id, dialogue: Dialogue) -> impl Stream<Item = String> + Send + Unpin {
    dialogue.map(move |turn| match turn {
        Turn::Message(text) => text,
        Turn::End(answer) => text_of(&id, answer),
    })
}
