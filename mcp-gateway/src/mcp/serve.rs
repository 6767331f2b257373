//! Streamable HTTP towards agents.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, Request, State},
    http::{HeaderMap, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::post,
};
use futures::{Stream, StreamExt, stream};
use tenzro_audit::Surface;
use tenzro_primitives::Json;

use super::{
    dialogue::{Dialogue, Turn},
    methods::Methods,
};
use crate::{
    call::in_flight::CallKey,
    open_tool,
    protocol::{
        revision::SESSION_HEADER,
        visit::{Visit, new_session},
    },
    upstream::NO_SUCH_SERVER,
    wire::{
        caller::{challenged, identify, sender_of},
        error::ErrorReply,
        message::{Id, Message, Note},
        object::Object,
        quiet::{MAX_SILENCE, event_stream, late_event_stream, late_json},
        reply::{read_body, respond, text_of},
    },
};

pub(crate) fn router(methods: Arc<Methods>) -> Router {
    let route = post(serve).get(serve).delete(serve);
    Router::new()
        .route("/mcp", route.clone())
        .route("/mcp/", route.clone())
        .route("/mcp/{name}", route)
        .with_state(methods)
}

async fn serve(
    State(methods): State<Arc<Methods>>,
    name: Option<Path<String>>,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let served = async {
        let visit = methods.admit(&parts, name.map(|Path(name)| name))?;
        // A client opens the browser only when it is turned away.
        let must_sign_in = visit.caller.is_none()
            && methods.catalog.access.setup.sign_in.oidc.is_some()
            && parts.uri.query() != Some("anonymous");
        match parts.method {
            Method::POST => {
                let message = Message::parse(&read_body(body, visit.caller.as_ref()).await?)?;
                if must_sign_in && !calls_open_tool(&message) {
                    return Err(ErrorReply::needs_token());
                }
                Ok(methods.receive(visit, &parts.headers, message).await)
            }
            _ if must_sign_in => Err(ErrorReply::needs_token()),
            Method::DELETE if visit.session.is_some() => {
                methods.sessions.end(&visit);
                Ok(StatusCode::OK.into_response())
            }
            Method::GET
                if visit.takes_stream
                    && visit.caller.is_some()
                    && visit.surface == Surface::Mcp =>
            {
                let dialogue = methods.subscriptions.listen_in_session(visit)?;
                Ok(event_stream(texts(Json::NULL, dialogue)))
            }
            _ => Ok((StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "POST")]).into_response()),
        }
    };
    challenged(
        &methods.catalog.access,
        &parts,
        served
            .await
            .unwrap_or_else(|error| respond(&Json::NULL, Err(error))),
    )
}

impl Methods {
    fn admit(&self, request: &Parts, upstream: Option<String>) -> Result<Visit, ErrorReply> {
        let caller = identify(&self.catalog.access, request)?;
        let (upstream, surface) = match upstream {
            Some(_) if caller.is_none() => return Err(ErrorReply::needs_token()),
            Some(name) if name == "compact" => (None, Surface::McpCompact),
            Some(name) if self.catalog.upstreams.upstream(&name).is_none() => {
                return Err(ErrorReply::new(
                    StatusCode::NOT_FOUND,
                    -32004,
                    NO_SUCH_SERVER,
                ));
            }
            upstream => (upstream, Surface::Mcp),
        };
        let sender = sender_of(caller.as_ref(), request);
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
                    .then(|| new_session(params.object("capabilities").unwrap_or_default()))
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
                        [&self.calls.pipeline.in_flight, &*self.calls.streams]
                            .iter()
                            .for_each(|places| places.cancel(key))
                    }),
                Note::ROOTS_CHANGED => self.catalog.roots_changed(&visit),
                method if method.starts_with("notifications/") => {}
                _ => {
                    return respond(
                        &Json::NULL,
                        Err(ErrorReply::invalid_request("a request needs an id")),
                    );
                }
            },
            Message::Response { id, reply } => match visit.caller() {
                Ok(caller) => self.calls.waiting.answer(caller.seat(), id.as_ref(), reply),
                Err(error) => return respond(&Json::NULL, Err(error)),
            },
        }
        StatusCode::ACCEPTED.into_response()
    }
}

fn calls_open_tool(message: &Message) -> bool {
    matches!(message, Message::Request { method, params, .. } if method == "tools/call" && params.read::<String>("name").as_deref() == Some(open_tool::NAME))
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
