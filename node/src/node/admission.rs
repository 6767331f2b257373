//! Reads each request's body within its sender's share, so that neither a slow sender nor a greedy one takes what others need.
//!
//! A sender is the agent or the root that its credentials name, or else its address. Overload is refused at once.

use std::{
    convert::Infallible, hash::Hash, net::IpAddr, num::NonZeroU32, sync::Arc, time::Duration,
};

use axum::{
    Json, Router,
    body::{Body, Bytes, HttpBody},
    extract::Request,
    http::{
        StatusCode,
        header::{CONTENT_LENGTH, RETRY_AFTER},
    },
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use serde_json::json;
use tenzro_access::{Access, Share, Shares};
use tenzro_primitives::Did;
use tenzro_rpc::RpcError;
use tokio::time::timeout;
use tower::ServiceExt;

use super::listener::Address;

const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// The largest that any route takes from someone with credentials, and without. Each route has its own limit too.
const MAX_BODY_BYTES: [usize; 2] = [16 << 20, 4 << 20];
/// This much of a body counts towards no share, so that small requests go on while large ones are refused.
const FREE_BYTES: usize = 8 << 10;
const SLICE_BYTES: usize = 32 << 10;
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
    /// The bytes of large replies that have not been read yet.
    unread: Arc<Shares<K>>,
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
    pub fn new(access: Arc<Access>) -> Arc<Self> {
        Arc::new(Self {
            access,
            known: Room {
                requests: Shares::new(8192, 2048),
                bytes: Shares::new(192 << 20, 64 << 20),
                unread: Shares::new(192 << 20, 128 << 20),
            },
            anonymous: Room {
                requests: Shares::new(1024, 256),
                bytes: Shares::new(64 << 20, 16 << 20),
                unread: Shares::new(128 << 20, 64 << 20),
            },
            rates: RateLimiter::keyed(Quota::per_second(ANONYMOUS_A_SECOND)),
        })
    }

    pub async fn admit(&self, request: Request, router: Router) -> Response {
        let is_rpc = request.uri().path() == "/";
        let served = self.serve(request, router).await;
        served.unwrap_or_else(|refusal| refusal.respond(is_rpc))
    }

    async fn serve(&self, request: Request, router: Router) -> Result<Response, Refusal> {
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
        let run = async |body| {
            let Ok(response) = router.oneshot(Request::from_parts(parts, body)).await;
            response
        };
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

impl<K: Copy + Eq + Hash + Send + 'static> Room<K> {
    /// A request takes its place only once its body is there.
    async fn serve(
        &self,
        sender: K,
        body: Body,
        limit: usize,
        run: impl AsyncFnOnce(Body) -> Response,
    ) -> Result<Response, Refusal> {
        if self.unread.is_overdrawn_by(sender) {
            return Err(Refusal::Unread);
        }
        let mut bytes = self.bytes.begin(sender);
        let body = timeout(BODY_TIMEOUT, read(body, limit, &mut bytes))
            .await
            .map_err(|_| Refusal::Slow)??;
        let _place = self.requests.take(sender).ok_or(Refusal::Requests)?;
        Ok(self.meter(sender, run(body.into()).await).await)
    }

    /// A large reply counts against its sender until the connection has taken its last slice.
    async fn meter(&self, sender: K, response: Response) -> Response {
        let size = response
            .body()
            .size_hint()
            .exact()
            .and_then(|size| usize::try_from(size).ok());
        let Some(size) = size.filter(|size| *size > SLICE_BYTES) else {
            return response;
        };
        let (share, (mut parts, body)) =
            (self.unread.overdraw(sender, size), response.into_parts());
        let Ok(bytes) = axum::body::to_bytes(body, size).await else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        parts.headers.insert(CONTENT_LENGTH, bytes.len().into());
        let slices = (0..bytes.len()).step_by(SLICE_BYTES).map(move |start| {
            let _held = &share;
            Ok::<_, Infallible>(Bytes::copy_from_slice(
                &bytes[start..bytes.len().min(start + SLICE_BYTES)],
            ))
        });
        Response::from_parts(parts, Body::from_stream(futures::stream::iter(slices)))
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
