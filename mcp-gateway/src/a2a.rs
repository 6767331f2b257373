//! A2A 1.0 and 0.3 over JSON-RPC: the node's own agent at `/a2a`, and an upstream agent at `/a2a/NAME`.
//!
//! A caller's version goes upstream as it is. Nothing is translated from one to the other.

mod delivery;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod outlet;
mod own;
mod relay;
mod request;
mod send;
mod send_params;
mod task_table;
mod tasks;

use std::sync::Arc;
use tenzro_primitives::Json;

use axum::{
    Router,
    extract::{Path, Request, State},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures::{StreamExt, stream};
use outlet::Answers;
use request::A2aRequest;
use serde::Serialize;
use serde_json::json;
use task_table::TaskTable;
use tenzro_access::Caller;
use tenzro_primitives::Digest;

use crate::{
    shared::Shared,
    upstream::agent::{
        card::CARD_PATH,
        peer::{Behalf, CARD_LIFE, Peer},
        protocol::{Fault, Method, Version, extensions},
    },
    wire::{
        allowance::Allowance,
        caller::{challenged, identify, sender_of},
        error::ErrorReply,
        message::{Answer, Id, Message},
        object::Object,
        quiet::{MAX_SILENCE, event_stream, late_event_stream, late_json},
        reply::{read_body, respond, text_of},
        trace,
    },
};

struct A2a {
    shared: Shared,
    task_table: Arc<TaskTable>,
}

pub(crate) fn router(shared: &Shared) -> Router {
    let endpoints = ["/a2a", "/a2a/", "/a2a/{name}", "/a2a/{name}/"]
        .into_iter()
        .fold(Router::new(), |router, path| {
            router.route(path, post(serve))
        });
    let cards = ["", "/a2a", "/a2a/{name}"]
        .into_iter()
        .fold(endpoints, |router, base| {
            router.route(&format!("{base}/{CARD_PATH}"), get(serve_card))
        });
    cards.with_state(Arc::new(A2a {
        shared: shared.clone(),
        task_table: Arc::default(),
    }))
}

async fn serve_card(
    State(a2a): State<Arc<A2a>>,
    name: Option<Path<String>>,
    request: Parts,
) -> Response {
    let base = a2a.shared.access.setup.base_url(&request);
    match a2a.peer(name) {
        Err(error) => respond(&Json::NULL, Err(error)),
        Ok(None) => cacheable(&own::card().at(&format!("{base}/a2a"), false), &request),
        Ok(Some(peer)) => match peer.card().await {
            Ok(card) => cacheable(
                &card.at(&format!("{base}/a2a/{}", peer.name), true),
                &request,
            ),
            Err(error) => (
                StatusCode::BAD_GATEWAY,
                axum::Json(
                    json!({"error": format!("the agent {} gives no card: {error}", peer.name)}),
                ),
            )
                .into_response(),
        },
    }
}

/// The card names the host that was asked, so no shared cache may keep it.
fn cacheable(card: &impl Serialize, request: &Parts) -> Response {
    let text = Json::of(card).to_string();
    let tag = format!("\"{}\"", Digest::of(text.as_bytes()));
    let is_known = request
        .headers
        .get(header::IF_NONE_MATCH)
        .is_some_and(|known| *known == tag);
    let headers = [
        (header::ETAG, tag),
        (
            header::CACHE_CONTROL,
            format!("private, max-age={}", CARD_LIFE.as_secs()),
        ),
    ];
    if is_known {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, [(header::CONTENT_TYPE, "application/json")], text).into_response()
    }
}

async fn serve(
    State(a2a): State<Arc<A2a>>,
    name: Option<Path<String>>,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let received = async {
        let caller = identify(&a2a.shared.access, &parts)?;
        if caller.is_none() && name.is_some() {
            return Err(ErrorReply::needs_token());
        }
        let peer = a2a.peer(name)?;
        match Message::parse(&read_body(body, caller.as_ref()).await?)? {
            Message::Request { id, method, params } => Ok((
                id,
                a2a.dispatch(caller, peer, &parts, &method, params).await,
            )),
            _ => Err(ErrorReply::invalid_request(
                "a request needs a method and an id",
            )),
        }
    };
    let response = match received.await {
        Err(error) => respond(&Json::NULL, Err(error)),
        Ok((id, Err(error))) => respond(&id, Err(error)),
        Ok((id, Ok((method, answers)))) => deliver(id, method, answers).await,
    };
    challenged(&a2a.shared.access, &parts, response)
}

async fn deliver(id: Id, method: Method, mut answers: Answers) -> Response {
    let or_stopping = |first: Option<Answer>| {
        first.unwrap_or_else(|| Err(ErrorReply::internal("the node is stopping")))
    };
    let first = tokio::time::timeout(MAX_SILENCE, answers.next()).await;
    match first.map(or_stopping) {
        Ok(first @ Ok(_)) if method.streams() => event_stream(
            stream::iter([first])
                .chain(answers)
                .map(move |answer| text_of(&id, answer)),
        ),
        Ok(only) => respond(&id, only),
        Err(_) if method.streams() => {
            late_event_stream(answers.map(move |answer| text_of(&id, answer)))
        }
        Err(_) => late_json(async move { text_of(&id, or_stopping(answers.next().await)) }),
    }
}

impl A2a {
    fn peer(&self, name: Option<Path<String>>) -> Result<Option<Arc<Peer>>, ErrorReply> {
        let unknown = || {
            ErrorReply::new(
                StatusCode::NOT_FOUND,
                -32004,
                "this node has no A2A agent of that name",
            )
        };
        name.map(|Path(name)| {
            self.shared
                .upstreams
                .servers()
                .peers
                .get(&name)
                .cloned()
                .ok_or_else(unknown)
        })
        .transpose()
    }

    async fn dispatch(
        self: &Arc<Self>,
        caller: Option<Caller>,
        peer: Option<Arc<Peer>>,
        request: &Parts,
        method: &str,
        params: Object,
    ) -> Result<(Method, Answers), ErrorReply> {
        let version = Version::of_request(request)?;
        let method = version.method(method)?;
        let a2a_request = |caller: Caller| {
            let wants_receipt = send_params::asks_for_receipt(&params);
            let mut headers = extensions(&request.headers)?;
            headers.extend(trace::among(&request.headers));
            Ok::<_, ErrorReply>(A2aRequest {
                shared: self.shared.clone(),
                task_table: self.task_table.clone(),
                caller: caller.clone(),
                peer: peer.clone(),
                behalf: Behalf {
                    version,
                    headers,
                    allowance: Allowance::of(&self.shared.access, caller.seat()),
                },
                wants_receipt,
            })
        };
        let answer = match (method, caller.map(a2a_request).transpose()?, &peer) {
            (Method::Send | Method::Stream, Some(a2a_request), _) => {
                return Ok((method, a2a_request.send(method, params).await?));
            }
            (Method::Send | Method::Stream, None, _) => own::answer(
                &self.shared.checker,
                sender_of(None, request),
                version,
                &send_params::SendParams::parse(params)?.message,
            )
            .await
            .map(|item| item.wrapped(version)),
            (Method::Subscribe, Some(a2a_request), Some(peer)) => {
                return Ok((method, a2a_request.subscribe(peer.clone(), &params)?));
            }
            (Method::List, Some(a2a_request), Some(peer)) => a2a_request.list(peer, params).await,
            (_, Some(a2a_request), Some(peer)) => {
                a2a_request.get_or_cancel(peer, method, &params).await
            }
            // The node's own agent answers with messages, and has no tasks.
            (Method::List, ..) => Ok(tasks::page(Vec::new(), 0, 0, None)),
            _ => Err(Fault::TaskNotFound.into()),
        };
        Ok((method, stream::iter([answer]).boxed()))
    }
}
