//! A2A 1.0 and 0.3 over JSON-RPC: the node's own agent at `/a2a`, and an upstream agent at `/a2a/NAME`.
//!
//! A caller's version goes upstream as it is. Nothing is translated from one to the other.

mod card;
mod discovery;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod ledger;
mod letter;
mod outlet;
mod own;
mod peer;
mod send;
mod tasks;
mod viewer;
mod wire;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::{HeaderMap, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde::Serialize;
use serde_json::{json, value::RawValue};
use tenzro_access::Caller;
use tenzro_primitives::Digest;
use tenzro_runtime::NODE_UPSTREAM;

use crate::{
    Gateway,
    allowance::Allowance,
    message::{Answer, Id, Message, RpcError},
    object::{Object, raw},
    quiet::{MAX_SILENCE, event_stream, late_event_stream, late_json},
    serve::{read_body, respond, text_of},
};
pub(crate) use ledger::Ledger;
pub(crate) use peer::Peer;
use wire::{Fault, Method, Version};

const CARD_PATH: &str = ".well-known/agent-card.json";

/// Each is a JSON-RPC response of its own. A request that does not stream has one.
type Answers = BoxStream<'static, Answer>;

/// One request of an agent.
#[derive(Clone)]
struct Errand {
    gateway: Arc<Gateway>,
    caller: Caller,
    /// `None` for the node's own agent.
    peer: Option<Arc<Peer>>,
    version: Version,
    /// Those of the caller's headers that go upstream.
    headers: HeaderMap,
    wants_receipt: bool,
}

pub(crate) fn router(gateway: Arc<Gateway>) -> Router {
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
    cards.with_state(gateway)
}

async fn serve_card(
    State(gateway): State<Arc<Gateway>>,
    name: Option<Path<String>>,
    request: Parts,
) -> Response {
    let base = gateway.setup.access.base_url(&request);
    match gateway.peer(name) {
        Err(error) => respond(RawValue::NULL, Err(error)),
        Ok(None) => cacheable(&own::card().at(&format!("{base}/a2a"), false), &request),
        Ok(Some(peer)) => match peer.card().await {
            Ok(card) => cacheable(
                &card.at(&format!("{base}/a2a/{}", peer.name), true),
                &request,
            ),
            Err(error) => (
                StatusCode::BAD_GATEWAY,
                Json(json!({"error": format!("the agent {} gives no card: {error}", peer.name)})),
            )
                .into_response(),
        },
    }
}

/// The card names the host that was asked, so no shared cache may keep it.
fn cacheable(card: &impl Serialize, request: &Parts) -> Response {
    let text = raw(card).to_string();
    let tag = format!("\"{}\"", Digest::of(text.as_bytes()));
    let is_known = request
        .headers
        .get(header::IF_NONE_MATCH)
        .is_some_and(|known| *known == tag);
    let headers = [
        (header::ETAG, tag),
        (
            header::CACHE_CONTROL,
            format!("private, max-age={}", peer::CARD_LIFE.as_secs()),
        ),
    ];
    if is_known {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, [(header::CONTENT_TYPE, "application/json")], text).into_response()
    }
}

async fn serve(
    State(gateway): State<Arc<Gateway>>,
    name: Option<Path<String>>,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let received = async {
        let caller = gateway.identify(&parts)?;
        if caller.is_none() && name.is_some() {
            return Err(RpcError::needs_token());
        }
        let peer = gateway.peer(name)?;
        match Message::parse(&read_body(body, caller).await?)? {
            Message::Request { id, method, params } => Ok((
                id,
                gateway
                    .dispatch(caller, peer, &parts, &method, params)
                    .await,
            )),
            _ => Err(RpcError::invalid_request(
                "a request needs a method and an id",
            )),
        }
    };
    let response = match received.await {
        Err(error) => respond(RawValue::NULL, Err(error)),
        Ok((id, Err(error))) => respond(&id, Err(error)),
        Ok((id, Ok((method, answers)))) => deliver(id, method, answers).await,
    };
    gateway.challenged(&parts, response)
}

async fn deliver(id: Id, method: Method, mut answers: Answers) -> Response {
    let or_stopping = |first: Option<Answer>| {
        first.unwrap_or_else(|| Err(RpcError::internal("the node is stopping")))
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

impl Gateway {
    fn peer(&self, name: Option<Path<String>>) -> Result<Option<Arc<Peer>>, RpcError> {
        let unknown = || {
            RpcError::new(
                StatusCode::NOT_FOUND,
                -32004,
                "this node has no A2A agent of that name",
            )
        };
        name.map(|Path(name)| self.servers().peers.get(&name).cloned().ok_or_else(unknown))
            .transpose()
    }

    async fn dispatch(
        self: &Arc<Self>,
        caller: Option<Caller>,
        peer: Option<Arc<Peer>>,
        request: &Parts,
        method: &str,
        params: Object,
    ) -> Result<(Method, Answers), RpcError> {
        let version = Version::of_request(request)?;
        let method = version.method(method)?;
        let errand = |caller| {
            let wants_receipt = letter::asks_for_receipt(&params);
            let mut headers = wire::extensions(&request.headers)?;
            headers.extend(crate::trace::among(&request.headers));
            Ok::<_, RpcError>(Errand {
                gateway: self.clone(),
                caller,
                peer: peer.clone(),
                version,
                headers,
                wants_receipt,
            })
        };
        let answer = match (method, caller.map(errand).transpose()?, &peer) {
            (Method::Send | Method::Stream, Some(errand), _) => {
                return Ok((method, errand.send(method, params).await?));
            }
            (Method::Send | Method::Stream, None, _) => own::answer(
                self,
                self.sender(None, request),
                version,
                &letter::Letter::parse(params)?.message,
            )
            .await
            .map(|item| item.wrapped(version)),
            (Method::Subscribe, Some(errand), Some(peer)) => {
                return Ok((method, errand.subscribe(peer.clone(), &params)?));
            }
            (Method::List, Some(errand), Some(peer)) => errand.list(peer, params).await,
            (_, Some(errand), Some(peer)) => errand.get_or_cancel(peer, method, &params).await,
            // The node's own agent answers with messages, and has no tasks.
            (Method::List, ..) => Ok(tasks::page(Vec::new(), 0, 0, None)),
            _ => Err(Fault::TaskNotFound.into()),
        };
        Ok((method, stream::iter([answer]).boxed()))
    }
}

impl Errand {
    fn allowance(&self) -> Allowance {
        self.gateway.allowance(self.caller.agent())
    }

    /// What Terms and entries call the other agent.
    fn upstream(&self) -> &str {
        self.peer.as_ref().map_or(NODE_UPSTREAM, |peer| &peer.name)
    }
}
