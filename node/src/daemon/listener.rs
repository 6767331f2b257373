//! Connections: how many there may be, how slow, and their TLS.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{body::Body, extract::Request, response::Response};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutStream;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::{Service, ServiceExt};

use super::{
    connections::{Connection, Connections},
    tls::Tls,
};

const MAX_CONNECTIONS: u64 = 16_384;
/// For the database, the upstreams and the peers.
const RESERVED_FILES: u64 = 8192;
/// For a handshake, and for a request's head. It is also how long a connection may be idle, which is longer than most clients keep one.
const HEAD_TIMEOUT: Duration = Duration::from_secs(100);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that takes nothing for this long is dropped.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_HEAD_BYTES: usize = 32 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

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
    let places = Connections::new(max_connections());
    let connections = TaskTracker::new();
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        let Ok((stream, from)) = accepted else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let Some(place) = places.enter(from.ip()) else {
            continue;
        };
        let talk = greet(
            stream,
            tls.clone(),
            place.connection.clone(),
            service.clone(),
            stopping.clone(),
        );
        connections.spawn(async move {
            place.connection.evicted.run_until_cancelled(talk).await;
            drop(place);
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn greet(
    stream: TcpStream,
    tls: Option<Arc<Tls>>,
    connection: Arc<Connection>,
    service: impl Serves,
    stopping: CancellationToken,
) {
    let stream = bounded(stream);
    let Some(tls) = tls else {
        return converse(stream, connection, service, stopping).await;
    };
    let handshake = timeout(HANDSHAKE_TIMEOUT, tls.acceptor().accept(stream));
    if let Some(Ok(Ok(stream))) = stopping.run_until_cancelled(handshake).await {
        converse(stream, connection, service, stopping).await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    connection: Arc<Connection>,
    service: impl Serves,
    stopping: CancellationToken,
) {
    let addressed = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(connection.clone());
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
    let limit = getrlimit(Resource::Nofile);
    let wanted = MAX_CONNECTIONS + RESERVED_FILES;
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
