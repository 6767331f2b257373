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
use reqwest::{Client, Response, header::CONTENT_TYPE};
use sse_stream::{Sse, SseStream};

use crate::{MAX_MESSAGE_BYTES, upstream::UpstreamError};

pub(crate) const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn client() -> Result<Client, UpstreamError> {
    let builder = Client::builder().connect_timeout(SHORT_TIMEOUT);
    // A redirect would take the credentials elsewhere, and a retry could repeat a call.
    let builder = builder
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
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

pub(crate) async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>, UpstreamError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(lost)? {
        check_size(body.len() + chunk.len(), limit)?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// It ends at the first event that breaks off or has over `limit` bytes.
pub(crate) fn events(
    response: Response,
    limit: usize,
) -> impl Stream<Item = Sse> + Unpin + Send + use<> {
    let size = Arc::new(AtomicUsize::new(0));
    let events = SseStream::from_bytes_stream(limited(response, limit, size.clone()));
    Box::pin(events.scan(size, |size, event| {
        size.store(0, Ordering::Relaxed);
        std::future::ready(event.ok())
    }))
}

fn limited(
    response: Response,
    limit: usize,
    size: Arc<AtomicUsize>,
) -> impl Stream<Item = Result<bytes::Bytes, UpstreamError>> {
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(lost)?;
        let before = size.fetch_add(chunk.len(), Ordering::Relaxed);
        check_size(before + chunk.len(), limit).map(|()| chunk)
    })
}

fn check_size(size: usize, limit: usize) -> Result<(), UpstreamError> {
    (size <= limit)
        .then_some(())
        .ok_or_else(|| UpstreamError::Lost(format!("its reply has more than {} MiB", limit >> 20)))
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
pub(crate) async fn reply(response: Response) -> Result<crate::message::Reply, UpstreamError> {
    let status = response.status();
    match crate::message::Message::parse(&body(response, MAX_MESSAGE_BYTES).await?) {
        Ok(crate::message::Message::Response { reply, .. })
            if status.is_success() || reply.is_err() =>
        {
            Ok(reply)
        }
        _ if status.is_client_error() || status.is_redirection() => Err(UpstreamError::NotSent(
            format!("it answered with HTTP {status}"),
        )),
        _ => Err(UpstreamError::Lost(format!(
            "it answered with HTTP {status} and no JSON-RPC reply"
        ))),
    }
}
