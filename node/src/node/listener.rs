//! Connections: how many there may be, how slow, and their TLS.

use std::{
    convert::Infallible,
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};

use axum::{body::Body, extract::Request, response::Response};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tenzro_access::Shares;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutStream;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::{Service, ServiceExt};

use super::tls::Tls;

const MAX_CONNECTIONS: u64 = 16_384;
/// For the database, the upstreams and the peers.
const RESERVED_FILES: u64 = 2048;
/// For a handshake, and for a request's head. It is also how long a connection may be idle, which is longer than most clients keep one.
const HEAD_TIMEOUT: Duration = Duration::from_secs(100);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that takes nothing for this long is dropped.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_HEAD_BYTES: usize = 32 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Where a request comes from. All of one IPv6 /64 count as one.
#[derive(Clone, Copy)]
pub struct Address(pub IpAddr);

/// What answers the requests.
pub trait Serves:
    Service<Request, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static
{
}

impl<S> Serves for S where
    S: Service<Request, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + 'static
{
}

/// Accepts until `stopping`, and returns once every connection has ended.
pub async fn serve(
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    service: impl Serves,
    stopping: CancellationToken,
) {
    let (most, connections) = (max_connections(), TaskTracker::new());
    let places = Shares::new(most, most / 2);
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        let Ok((stream, from)) = accepted else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let address = Address::of(from.ip());
        let Some(place) = places.take(address.0) else {
            metrics::counter!("tenzro_requests_shed_total", "limit" => "connections").increment(1);
            continue;
        };
        let (tls, service, stopping) = (tls.clone(), service.clone(), stopping.clone());
        connections.spawn(async move {
            let (_place, stream) = (place, bounded(stream));
            match tls {
                None => converse(stream, address, service, stopping).await,
                Some(tls) => {
                    if let Some(Ok(Ok(stream))) = stopping
                        .run_until_cancelled(timeout(
                            HANDSHAKE_TIMEOUT,
                            tls.acceptor().accept(stream),
                        ))
                        .await
                    {
                        converse(stream, address, service, stopping).await;
                    }
                }
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    address: Address,
    service: impl Serves,
    stopping: CancellationToken,
) {
    let addressed = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(address);
        service.clone().oneshot(request.map(Body::new))
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), addressed));
    if stopping
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}

fn bounded(stream: TcpStream) -> std::pin::Pin<Box<TimeoutStream<TcpStream>>> {
    _ = stream.set_nodelay(true);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(WRITE_TIMEOUT));
    Box::pin(stream)
}

/// Raises the limit on open files as far as is needed and allowed. Connections must not take those that the database needs.
pub fn max_connections() -> usize {
    let (limit, wanted) = (
        getrlimit(Resource::Nofile),
        MAX_CONNECTIONS + RESERVED_FILES,
    );
    if limit.current.is_some_and(|current| current < wanted) {
        _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(limit.maximum.unwrap_or(wanted).min(wanted)),
                ..limit
            },
        );
    }
    let files = getrlimit(Resource::Nofile)
        .current
        .unwrap_or(wanted)
        .min(wanted);
    files.saturating_sub(RESERVED_FILES).max(files / 2) as usize
}

impl Address {
    fn of(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}
