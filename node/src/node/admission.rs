//! Reads each request's body within its sender's share, so that neither a slow sender nor a greedy one takes what others need.
//!
//! A sender is the agent or the root that its credentials name, or else its address. Overload is refused at once.

use std::{
    collections::HashMap, hash::Hash, net::IpAddr, num::NonZeroU32, sync::Arc, time::Duration,
};

use axum::{
    Json,
    body::{Body, Bytes},
    extract::{Request, State},
    http::{StatusCode, header::RETRY_AFTER},
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use serde_json::json;
use tenzro_access::Access;
use tenzro_primitives::Did;
use tenzro_rpc::RpcError;
use tokio::time::timeout;

use super::listener::Address;

const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// The largest that any route takes from someone with credentials, and without. Each route has its own limit too.
const MAX_BODY_BYTES: [usize; 2] = [16 << 20, 4 << 20];
/// This much of a body counts towards no share, so that small requests go on while large ones are refused.
const FREE_BYTES: usize = 8 << 10;
const ANONYMOUS_A_SECOND: NonZeroU32 = NonZeroU32::MIN.saturating_add(4999);
const MAX_ADDRESSES_REMEMBERED: usize = 100_000;

pub struct Admission {
    access: Arc<Access>,
    known: Room<Did>,
    anonymous: Room<IpAddr>,
    rates: DefaultKeyedRateLimiter<IpAddr>,
}

struct Room<K> {
    requests: Arc<Shares<K>>,
    bytes: Arc<Shares<K>>,
}

/// Something that all senders have only so much of, and each one less.
pub struct Shares<K> {
    of_all: usize,
    of_one: usize,
    used: Mutex<(usize, HashMap<K, usize>)>,
}

/// It is given back when this is dropped.
pub struct Share<K: Copy + Eq + Hash> {
    shares: Arc<Shares<K>>,
    sender: K,
    amount: usize,
}

enum Refusal {
    Rate,
    Requests,
    Bytes,
    Slow,
    Broken,
}

impl Admission {
    pub fn new(access: Arc<Access>) -> Arc<Self> {
        Arc::new(Self {
            access,
            known: Room {
                requests: Shares::new(8192, 2048),
                bytes: Shares::new(192 << 20, 64 << 20),
            },
            anonymous: Room {
                requests: Shares::new(1024, 256),
                bytes: Shares::new(64 << 20, 16 << 20),
            },
            rates: RateLimiter::keyed(Quota::per_second(ANONYMOUS_A_SECOND)),
        })
    }

    async fn serve(&self, request: Request, next: Next) -> Result<Response, Refusal> {
        let (mut parts, body) = request.into_parts();
        let visitor = self.access.identify(&parts);
        let (sender, address) = (
            self.access.known_as(&visitor),
            parts
                .extensions
                .get::<Address>()
                .copied()
                .ok_or(Refusal::Broken)?,
        );
        parts.extensions.insert(visitor);
        let run = async |body| next.run(Request::from_parts(parts, body)).await;
        match sender {
            Some(sender) => self.known.serve(sender, body, MAX_BODY_BYTES[0], run).await,
            None => {
                if self.rates.len() > MAX_ADDRESSES_REMEMBERED {
                    self.rates.retain_recent();
                }
                self.rates
                    .check_key(&address.0)
                    .map_err(|_| Refusal::Rate)?;
                self.anonymous
                    .serve(address.0, body, MAX_BODY_BYTES[1], run)
                    .await
            }
        }
    }
}

pub async fn admit(
    State(admission): State<Arc<Admission>>,
    request: Request,
    next: Next,
) -> Response {
    let is_rpc = request.uri().path() == "/";
    admission
        .serve(request, next)
        .await
        .unwrap_or_else(|refusal| refusal.respond(is_rpc))
}

impl<K: Copy + Eq + Hash> Room<K> {
    /// A request takes its place only once its body is there.
    async fn serve(
        &self,
        sender: K,
        body: Body,
        limit: usize,
        run: impl AsyncFnOnce(Body) -> Response,
    ) -> Result<Response, Refusal> {
        let mut bytes = self.bytes.begin(sender);
        let body = timeout(BODY_TIMEOUT, read(body, limit, &mut bytes))
            .await
            .map_err(|_| Refusal::Slow)??;
        let _place = self.requests.take(sender).ok_or(Refusal::Requests)?;
        Ok(run(body.into()).await)
    }
}

/// It ends just past the limit, so that the route refuses the body in its own words.
async fn read<K: Copy + Eq + Hash>(
    body: Body,
    limit: usize,
    share: &mut Share<K>,
) -> Result<Bytes, Refusal> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while bytes.len() <= limit
        && let Some(chunk) = chunks.next().await
    {
        bytes.extend_from_slice(&chunk.map_err(|_| Refusal::Broken)?);
        share
            .grow_to(bytes.len().saturating_sub(FREE_BYTES))
            .ok_or(Refusal::Bytes)?;
    }
    Ok(bytes.into())
}

impl<K: Copy + Eq + Hash> Shares<K> {
    pub fn new(of_all: usize, of_one: usize) -> Arc<Self> {
        Arc::new(Self {
            of_all,
            of_one,
            used: Mutex::default(),
        })
    }

    /// One of them.
    pub fn take(self: &Arc<Self>, sender: K) -> Option<Share<K>> {
        let mut share = self.begin(sender);
        share.grow_to(1).map(|()| share)
    }

    fn begin(self: &Arc<Self>, sender: K) -> Share<K> {
        Share {
            shares: self.clone(),
            sender,
            amount: 0,
        }
    }
}

impl<K: Copy + Eq + Hash> Share<K> {
    fn grow_to(&mut self, amount: usize) -> Option<()> {
        let more = amount - self.amount;
        if more > 0 {
            let (all, each) = &mut *self.shares.used.lock();
            if *all + more > self.shares.of_all
                || each.get(&self.sender).unwrap_or(&0) + more > self.shares.of_one
            {
                return None;
            }
            *all += more;
            *each.entry(self.sender).or_default() += more;
            self.amount = amount;
        }
        Some(())
    }
}

impl<K: Copy + Eq + Hash> Drop for Share<K> {
    fn drop(&mut self) {
        if self.amount > 0 {
            let (all, each) = &mut *self.shares.used.lock();
            *all -= self.amount;
            match each.get_mut(&self.sender) {
                Some(used) if *used > self.amount => *used -= self.amount,
                _ => _ = each.remove(&self.sender),
            }
        }
    }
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
