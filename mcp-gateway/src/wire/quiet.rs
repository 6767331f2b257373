//! Keeps a caller's connection alive while its answer takes long. Clients and proxies give up on a minute's silence.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::Body,
    http::header,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::{Stream, StreamExt, stream};
use tokio::time::timeout;

use super::message::one_line;

/// Below the five seconds that Python's HTTP client waits by default.
pub(crate) const MAX_SILENCE: Duration = Duration::from_secs(3);
/// Without it, nginx holds the response back.
const UNBUFFERED: (&str, &str) = ("x-accel-buffering", "no");

pub(crate) fn event_stream(messages: impl Stream<Item = String> + Send + 'static) -> Response {
    sse(events(messages))
}

/// For an answer that has been waited for already, so it begins with a sign of life.
pub(crate) fn late_event_stream(messages: impl Stream<Item = String> + Send + 'static) -> Response {
    sse(stream::iter([Event::DEFAULT_KEEP_ALIVE]).chain(events(messages)))
}

/// The same for a caller that takes no stream: JSON may begin with any amount of white space.
pub(crate) fn late_json(text: impl Future<Output = String> + Send + 'static) -> Response {
    let rest = stream::unfold(Some(Box::pin(text)), async |text| {
        let mut text = text?;
        Some(match timeout(MAX_SILENCE, &mut text).await {
            Ok(text) => (text, None),
            Err(_) => (" ".into(), Some(text)),
        })
    });
    let chunks = stream::iter([" ".into()])
        .chain(rest)
        .map(Ok::<String, Infallible>);
    (
        [UNBUFFERED],
        [(header::CONTENT_TYPE, "application/json")],
        Body::from_stream(chunks),
    )
        .into_response()
}

fn events(messages: impl Stream<Item = String>) -> impl Stream<Item = Event> {
    messages.map(|text| Event::default().data(one_line(&text)))
}

fn sse(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let events = Sse::new(events.map(Ok::<_, Infallible>))
        .keep_alive(KeepAlive::new().interval(MAX_SILENCE));
    ([UNBUFFERED], events).into_response()
}
