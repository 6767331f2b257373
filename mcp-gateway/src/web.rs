//! Reading what another HTTP server answers, within limits. No error here names a URL, which may hold a key.

use std::{
    error::Error,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::{Stream, StreamExt};
use reqwest::{Client, Response, StatusCode, Url, header::CONTENT_TYPE};
use sse_stream::{Sse, SseStream};
use tenzro_primitives::is_this_machine;

use crate::{
    MAX_MESSAGE_BYTES,
    allowance::{Allowance, Held},
    message::{Message, Reply},
    upstream::UpstreamError,
};

pub(crate) const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

/// For requests to this URL's host.
pub(crate) fn client(url: &Url) -> Result<Client, UpstreamError> {
    // A redirect would take the credentials elsewhere, and a retry could repeat a call.
    let mut builder = Client::builder()
        .connect_timeout(SHORT_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    if url.host_str().is_some_and(is_this_machine) {
        builder = builder.no_proxy();
    }
    builder
        .build()
        .map_err(|error| UpstreamError::NotSent(describe(error)))
}

pub(crate) fn is_stream(response: &Response) -> bool {
    let media_type = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    media_type.is_some_and(|media_type| {
        media_type
            .to_ascii_lowercase()
            .starts_with("text/event-stream")
    })
}

/// While it arrives, it counts against the agent that it is for.
pub(crate) async fn body(
    mut response: Response,
    limit: usize,
    allowance: Option<&Allowance>,
) -> Result<Vec<u8>, UpstreamError> {
    let mut body = Vec::new();
    let mut held = allowance.map(Allowance::begin);
    while let Some(chunk) = response.chunk().await.map_err(lost)? {
        check_size(body.len() + chunk.len(), limit, &mut held)?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// It ends at the first event that breaks off, has over `limit` bytes, or finds no room in the allowance.
pub(crate) fn events(
    response: Response,
    limit: usize,
    allowance: Option<&Allowance>,
) -> impl Stream<Item = Sse> + Unpin + Send + use<> {
    let size = Arc::new(AtomicUsize::new(0));
    let chunks = limited(
        response,
        limit,
        size.clone(),
        allowance.map(Allowance::begin),
    );
    Box::pin(
        SseStream::from_bytes_stream(chunks).scan(size, |size, event| {
            size.store(0, Ordering::Relaxed);
            std::future::ready(event.ok())
        }),
    )
}

fn limited(
    response: Response,
    limit: usize,
    size: Arc<AtomicUsize>,
    mut held: Option<Held>,
) -> impl Stream<Item = Result<bytes::Bytes, UpstreamError>> {
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(lost)?;
        let before = size.fetch_add(chunk.len(), Ordering::Relaxed);
        check_size(before + chunk.len(), limit, &mut held).map(|()| chunk)
    })
}

fn check_size(size: usize, limit: usize, held: &mut Option<Held>) -> Result<(), UpstreamError> {
    if size > limit {
        return Err(UpstreamError::Lost(format!(
            "its reply has more than {} MiB",
            limit >> 20
        )));
    }
    held.as_mut().map_or(Ok(()), |held| held.resize(size))
}

fn lost(error: reqwest::Error) -> UpstreamError {
    UpstreamError::Lost(describe(error))
}

impl From<reqwest::Error> for UpstreamError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() {
            Self::NotSent(describe(error))
        } else {
            Self::Lost(describe(error))
        }
    }
}

/// The innermost cause, such as "Connection refused".
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// The JSON-RPC reply that is the whole body.
pub(crate) async fn reply(
    response: Response,
    allowance: Option<&Allowance>,
) -> Result<Reply, UpstreamError> {
    let status = response.status();
    reply_in(status, &body(response, MAX_MESSAGE_BYTES, allowance).await?)
}

/// No status shows that a request has not run: a server can answer with any of them afterwards.
pub(crate) fn reply_in(status: StatusCode, body: &[u8]) -> Result<Reply, UpstreamError> {
    match Message::parse(body) {
        Ok(Message::Response { reply, .. }) if status.is_success() || reply.is_err() => Ok(reply),
        _ => Err(UpstreamError::Lost(format!(
            "it answered with HTTP {status} and no JSON-RPC reply"
        ))),
    }
}
