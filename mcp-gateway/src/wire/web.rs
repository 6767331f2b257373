//! Reading what another HTTP server answers, within limits. No error here names a URL, which may hold a key.

use std::{error::Error, num::NonZeroUsize, time::Duration};

use axum::{
    body::{Body, BodyDataStream},
    http::{
        self, HeaderMap, HeaderValue, StatusCode,
        header::{self, ACCEPT_ENCODING, CONTENT_TYPE},
    },
};
use bytes::Bytes;
use futures::Stream;
use futures::StreamExt;
use reqwest::{Client, Url, redirect::Policy};
use sse_core::{MessageEvent, SseDecoder, SseEvent};
use tenzro_primitives::is_this_machine;

use super::{
    allowance::{Allowance, Held},
    error::UpstreamError,
    message::MAX_MESSAGE_BYTES,
};

pub(crate) const SHORT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const MAX_REDIRECTS: usize = 10;
const USER_AGENT: &str = concat!("tenzro/", env!("CARGO_PKG_VERSION"));

pub(crate) type Response = http::Response<Body>;

/// A stream of server-sent events, read by the WHATWG rules.
pub(crate) struct EventStream {
    chunks: BodyDataStream,
    decoder: SseDecoder,
    unread: Bytes,
    /// Since the last event.
    received_bytes: usize,
    held: Option<Held>,
    /// How long the server wants a client to wait before it opens the stream again.
    pub(crate) retry: Option<Duration>,
}

pub(crate) fn default_headers() -> HeaderMap {
    HeaderMap::from_iter([
        (header::USER_AGENT, HeaderValue::from_static(USER_AGENT)),
        // A proxy that compresses holds events back. A reply that is compressed anyway is read too.
        (ACCEPT_ENCODING, HeaderValue::from_static("identity")),
    ])
}

/// For requests to this URL's origin, through whichever proxy the environment names. It follows no redirect.
pub(crate) fn client(url: &Url) -> Result<Client, UpstreamError> {
    let mut builder = Client::builder()
        .default_headers(default_headers())
        .connect_timeout(SHORT_TIMEOUT)
        .redirect(Policy::none())
        // A retry could repeat a call.
        .retry(reqwest::retry::never());
    if url.host_str().is_some_and(is_this_machine) {
        builder = builder.no_proxy();
    }
    builder
        .build()
        .map_err(|error| failure(true, &error.without_url()))
}

pub(crate) fn response_of(response: reqwest::Response) -> Response {
    http::Response::from(response).map(Body::new)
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
    response: Response,
    limit: usize,
    allowance: Option<&Allowance>,
) -> Result<Vec<u8>, UpstreamError> {
    let mut chunks = response.into_body().into_data_stream();
    let mut body = Vec::new();
    let mut held = allowance.map(Allowance::begin);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| failure(false, &error))?;
        check_size(body.len() + chunk.len(), limit, &mut held)?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

impl EventStream {
    pub(crate) fn new(response: Response, limit: usize, allowance: Option<&Allowance>) -> Self {
        Self {
            chunks: response.into_body().into_data_stream(),
            decoder: SseDecoder::with_limit(NonZeroUsize::MIN.saturating_add(limit)),
            unread: Bytes::new(),
            received_bytes: 0,
            held: allowance.map(Allowance::begin),
            retry: None,
        }
    }

    /// `None` when the stream ends or breaks. An event that is too large, or finds no room in the allowance, is an error.
    pub(crate) async fn next(&mut self) -> Result<Option<MessageEvent>, UpstreamError> {
        loop {
            match self.decoder.next(&mut self.unread) {
                Some(Ok(SseEvent::Message(event))) => {
                    self.received_bytes = self.unread.len();
                    return Ok(Some(event));
                }
                Some(Ok(SseEvent::Retry(millis))) => {
                    self.retry = Some(Duration::from_millis(millis.into()))
                }
                Some(Err(_)) => {
                    return Err(UpstreamError::Lost(
                        "an event of its stream is too large".into(),
                    ));
                }
                None => {
                    let Some(Ok(chunk)) = self.chunks.next().await else {
                        return Ok(None);
                    };
                    self.received_bytes += chunk.len();
                    self.unread = chunk;
                    if let Some(held) = &mut self.held {
                        held.resize(self.received_bytes.min(MAX_MESSAGE_BYTES))?;
                    }
                }
            }
        }
    }

    pub(crate) fn last_id(&self) -> Option<&str> {
        self.decoder
            .last_event_id()
            .map(AsRef::as_ref)
            .filter(|id| !id.is_empty())
    }

    /// Goes on with the response to a request that resumed the stream.
    pub(crate) fn resume(&mut self, response: Response) {
        self.decoder.reconnect();
        self.chunks = response.into_body().into_data_stream();
        self.received_bytes = 0;
    }

    /// The events' data, up to the end or the first error.
    pub(crate) fn into_texts(self) -> impl Stream<Item = String> + Send + Unpin {
        Box::pin(futures::stream::unfold(self, async |mut events| {
            Some((events.next().await.ok()??.data, events))
        }))
    }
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

impl From<reqwest::Error> for UpstreamError {
    fn from(error: reqwest::Error) -> Self {
        failure(error.is_connect(), &error.without_url())
    }
}

/// It has the words of the innermost cause, such as "Connection refused".
pub(crate) fn failure(is_unsent: bool, error: &dyn Error) -> UpstreamError {
    let causes = std::iter::successors(Some(error), |cause| (*cause).source());
    let words = causes.last().map(ToString::to_string).unwrap_or_default();
    if is_unsent {
        UpstreamError::NotSent(words)
    } else {
        UpstreamError::Lost(words)
    }
}

/// Whether the status says that the same request may succeed a little later.
pub(crate) fn is_transient(status: StatusCode) -> bool {
    [
        StatusCode::REQUEST_TIMEOUT,
        StatusCode::TOO_MANY_REQUESTS,
        StatusCode::BAD_GATEWAY,
        StatusCode::SERVICE_UNAVAILABLE,
        StatusCode::GATEWAY_TIMEOUT,
    ]
    .contains(&status)
}
