//! Reading what another HTTP server answers, within limits. No error here names a URL, which may hold a key.

use std::{error::Error, num::NonZeroUsize, time::Duration};

use bytes::Bytes;
use futures::Stream;
use reqwest::{
    Client, Response, StatusCode, Url,
    header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue},
    redirect::{Action, Attempt, Policy},
};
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

/// A stream of server-sent events, read by the WHATWG rules.
pub(crate) struct EventStream {
    response: Response,
    decoder: SseDecoder,
    unread: Bytes,
    /// Since the last event.
    received_bytes: usize,
    held: Option<Held>,
    /// How long the server wants a client to wait before it opens the stream again.
    pub(crate) retry: Option<Duration>,
}

/// For requests to this URL's origin.
pub(crate) fn client(url: &Url) -> Result<Client, UpstreamError> {
    client_with(url, Policy::custom(follow_within_origin))
}

/// Only 307 and 308 say that the request has not been acted on, and the credentials stay with their origin.
fn follow_within_origin(attempt: Attempt<'_>) -> Action {
    let asks_again = [
        StatusCode::TEMPORARY_REDIRECT,
        StatusCode::PERMANENT_REDIRECT,
    ]
    .contains(&attempt.status());
    let first_origin = attempt.previous().first().map(Url::origin);
    if asks_again
        && first_origin == Some(attempt.url().origin())
        && attempt.previous().len() <= MAX_REDIRECTS
    {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

pub(crate) fn client_with(url: &Url, redirects: Policy) -> Result<Client, UpstreamError> {
    // A proxy that compresses holds events back. A reply that is compressed anyway is read too.
    let uncompressed =
        HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
    let mut builder = Client::builder()
        .user_agent(USER_AGENT)
        .default_headers(uncompressed)
        .connect_timeout(SHORT_TIMEOUT)
        .redirect(redirects)
        .referer(false)
        // A retry could repeat a call.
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

impl EventStream {
    pub(crate) fn new(response: Response, limit: usize, allowance: Option<&Allowance>) -> Self {
        Self {
            response,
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
                    let Ok(Some(chunk)) = self.response.chunk().await else {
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
        self.response = response;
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
