//! Reads each request's body within its sender's share, so that neither a slow sender nor a greedy one takes what others need.
//!
//! A sender is the agent or the root that its credentials name, or else its address. Overload is refused at once.

use std::{
    net::{IpAddr, SocketAddr},
    num::NonZeroU32,
    sync::Arc,
    time::Duration,
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::Request,
    http::{HeaderMap, StatusCode, header::RETRY_AFTER},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use governor::Quota;
use ipnet::IpNet;
use serde_json::json;
use tenzro_access::{Access, Address, RateLimit, Sender, Share, Shares};
use tenzro_rpc::RpcError;
use tokio::time::timeout;
use tower::ServiceExt;

use super::routing::{Arrival, Routing};
use super::{connections::Connection, listener::max_connections, reply};

const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// This much of a body counts towards no share, so that small requests go on while large ones are refused.
const FREE_BYTES: usize = 8 << 10;

const ANONYMOUS_A_SECOND: NonZeroU32 = NonZeroU32::MIN.saturating_add(4999);

pub struct Admission {
    access: Arc<Access>,
    trusted_proxies: Vec<IpNet>,
    known: Room,
    strangers: Room,
    rates: RateLimit<Address>,
    routing: Option<Routing>,
}

struct Room {
    requests: Arc<Shares<Sender>>,
    bytes: Arc<Shares<Sender>>,
    /// The largest that any route takes. Each route has its own limit too.
    max_body_bytes: usize,
}

enum Refusal {
    Rate,
    Requests,
    Bytes,
    Unread,
    Slow,
    Broken,
}

impl Admission {
    /// Requests under way never take all connections, so an idle one can always make room for a new one.
    pub fn new(
        access: Arc<Access>,
        trusted_proxies: Vec<IpNet>,
        routing: Option<Routing>,
    ) -> Arc<Self> {
        let connections = max_connections();
        Arc::new(Self {
            access,
            trusted_proxies,
            routing,
            known: Room {
                requests: Shares::new(8192.min(connections * 3 / 4), 2048),
                bytes: Shares::new(192 << 20, 64 << 20),
                max_body_bytes: 16 << 20,
            },
            strangers: Room {
                requests: Shares::new(1024.min(connections / 8), 256),
                bytes: Shares::new(64 << 20, 16 << 20),
                max_body_bytes: 4 << 20,
            },
            rates: RateLimit::new(Quota::per_second(ANONYMOUS_A_SECOND)),
        })
    }

    pub async fn admit(&self, request: Request, router: Router) -> Response {
        let is_rpc = request.uri().path() == "/";
        let served = self.serve(request, router).await;
        served.unwrap_or_else(|refusal| refusal.respond(is_rpc))
    }

    /// A request takes its place only once its body is there, and keeps it until its reply has left.
    async fn serve(&self, request: Request, router: Router) -> Result<Response, Refusal> {
        let (mut parts, body) = request.into_parts();
        let connection: Arc<Connection> = parts.extensions.remove().ok_or(Refusal::Broken)?;
        let forwarded = self
            .routing
            .as_ref()
            .and_then(|routing| routing.pool.members.forwarded(&parts.headers));
        let client = forwarded.map_or_else(
            || self.client(connection.peer, &parts.headers),
            |forwarded| forwarded.client,
        );
        parts.extensions.insert(Address::of(client));
        let visitor = self.access.authenticator.identify(&parts);
        let sender = self.access.authenticator.sender(&visitor, &parts);
        parts.extensions.insert(visitor);
        let room = self.room_for(sender)?;
        let unread = self.access.unread.of(sender);
        if unread.is_overdrawn_by(sender) {
            return Err(Refusal::Unread);
        }
        let mut bytes = room.bytes.begin(sender);
        let body = timeout(BODY_TIMEOUT, read(body, room.max_body_bytes, &mut bytes))
            .await
            .map_err(|_| Refusal::Slow)??;
        let place = (
            room.requests.take(sender).ok_or(Refusal::Requests)?,
            connection.busy(),
        );
        let Ok(response) = match &self.routing {
            None => {
                router
                    .oneshot(Request::from_parts(parts, Body::from(body)))
                    .await
            }
            Some(routing) => Ok(Box::pin(routing.serve(
                Arrival {
                    head: parts,
                    body,
                    client,
                    forwarded,
                },
                router,
            ))
            .await),
        };
        Ok(reply::metered(response, unread, sender, place))
    }

    fn room_for(&self, sender: Sender) -> Result<&Room, Refusal> {
        let Sender::Stranger(address) = sender else {
            return Ok(&self.known);
        };
        self.rates
            .admits(&address)
            .then_some(&self.strangers)
            .ok_or(Refusal::Rate)
    }

    /// The nearest hop that is no trusted proxy. What stands before it is the client's own word.
    fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let is_proxy = |hop: IpAddr| {
            self.trusted_proxies
                .iter()
                .any(|network| network.contains(&hop.to_canonical()))
        };
        let lines = headers.get_all("x-forwarded-for").iter();
        let mut hops = lines
            .rev()
            .flat_map(|line| line.to_str().unwrap_or_default().rsplit(','))
            .map_while(hop_address);
        let mut client = peer;
        while is_proxy(client)
            && let Some(hop) = hops.next()
        {
            client = hop;
        }
        client
    }
}

/// Some proxies write the port too.
fn hop_address(hop: &str) -> Option<IpAddr> {
    let with_port = || Some(hop.trim().parse::<SocketAddr>().ok()?.ip());
    hop.trim().parse().ok().or_else(with_port)
}

/// It ends just past the limit, so that the route refuses the body in its own words.
async fn read(body: Body, limit: usize, share: &mut Share<Sender>) -> Result<Bytes, Refusal> {
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while bytes.len() <= limit
        && let Some(chunk) = chunks.next().await
    {
        bytes.extend_from_slice(&chunk.map_err(|_| Refusal::Broken)?);
        share
            .resize(bytes.len().saturating_sub(FREE_BYTES))
            .ok_or(Refusal::Bytes)?;
    }
    Ok(bytes.into())
}

impl Refusal {
    /// A JSON-RPC error travels with HTTP 200, or clients lose its code.
    fn respond(self, is_rpc: bool) -> Response {
        let (status, limit, cause) = match self {
            Self::Rate => (
                StatusCode::TOO_MANY_REQUESTS,
                "rate",
                "your address sends too many requests without credentials",
            ),
            Self::Requests => (
                StatusCode::SERVICE_UNAVAILABLE,
                "requests",
                "too many requests are under way",
            ),
            Self::Bytes => (
                StatusCode::SERVICE_UNAVAILABLE,
                "bytes",
                "too many large requests are under way",
            ),
            Self::Unread => (
                StatusCode::SERVICE_UNAVAILABLE,
                "unread",
                "too much of your replies has not been read",
            ),
            Self::Slow => (
                StatusCode::REQUEST_TIMEOUT,
                "slow",
                "the body took over a minute",
            ),
            Self::Broken => (StatusCode::BAD_REQUEST, "broken", "the body is cut short"),
        };
        metrics::counter!("tenzro_requests_shed_total", "limit" => limit).increment(1);
        let error = RpcError::new(
            RpcError::OVER_LIMIT,
            format!("{cause}; this one did not run"),
        );
        (
            if is_rpc { StatusCode::OK } else { status },
            [(RETRY_AFTER, "1")],
            Json(json!({"jsonrpc": "2.0", "id": null, "error": error})),
        )
            .into_response()
    }
}
