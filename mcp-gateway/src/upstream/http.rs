//! A server that speaks Streamable HTTP.
//!
//! It gets its configured headers and never the caller's. No error here names its URL, which may
//! hold a key.

use std::{error::Error, sync::OnceLock, time::Duration};

use futures::{Stream, StreamExt, TryStreamExt};
use reqwest::{
    Client, RequestBuilder, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderValue},
};
use sse_stream::SseStream;

use super::{
    UpstreamError,
    connection::{Outgoing, answer_server, request_number},
};
use crate::{
    MAX_MESSAGE_BYTES,
    config::Endpoint,
    message::{Message, Reply},
    revision::{
        Era, METHOD_HEADER, NAME_HEADER, SESSION_HEADER, STATELESS_VERSION, VERSION_HEADER,
        encode_header,
    },
};

const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Http {
    client: Client,
    endpoint: Endpoint,
    /// What `initialize` agreed on.
    version: Option<&'static str>,
    session: OnceLock<HeaderValue>,
    closed: OnceLock<String>,
}

impl Http {
    pub(super) fn new(endpoint: &Endpoint) -> Result<Self, UpstreamError> {
        let client = Client::builder()
            .connect_timeout(SHORT_TIMEOUT)
            // A redirect would take the credentials elsewhere, and a retry could repeat a call.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .build()
            .map_err(|error| UpstreamError::NotSent(describe(error)))?;
        Ok(Self {
            client,
            endpoint: endpoint.clone(),
            version: None,
            session: OnceLock::new(),
            closed: OnceLock::new(),
        })
    }

    pub(super) fn agree_on(&mut self, version: &'static str) -> &Self {
        self.version = Some(version);
        self
    }

    pub(super) fn closed_because(&self) -> Option<String> {
        self.closed.get().cloned()
    }

    /// Sends a message that gets no reply.
    pub(super) fn tell(&self, text: String) -> impl Future<Output = ()> + use<> {
        let sent = self.post(text).timeout(SHORT_TIMEOUT).send();
        async { drop(sent.await) }
    }

    pub(super) async fn exchange(&self, outgoing: Outgoing<'_>) -> Result<Reply, UpstreamError> {
        let mut request = self.post(outgoing.text);
        if outgoing.era == Era::Stateless {
            request = request
                .header(VERSION_HEADER, STATELESS_VERSION)
                .header(METHOD_HEADER, outgoing.method);
            if let Some(name) = &outgoing.name {
                request = request.header(NAME_HEADER, encode_header(name));
            }
        }
        let response = request.send().await.map_err(|error| {
            if error.is_connect() {
                self.close(UpstreamError::NotSent(describe(error)))
            } else {
                UpstreamError::Lost(describe(error))
            }
        })?;
        if self.session.get().is_some()
            && [StatusCode::NOT_FOUND, StatusCode::BAD_REQUEST].contains(&response.status())
        {
            return Err(self.close(UpstreamError::SessionGone));
        }
        if let Some(session) = response
            .headers()
            .get(SESSION_HEADER)
            .filter(|_| outgoing.method == "initialize")
        {
            _ = self.session.set(session.clone());
        }
        let media_type = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok());
        if media_type.is_some_and(|media_type| {
            media_type
                .to_ascii_lowercase()
                .starts_with("text/event-stream")
        }) {
            self.read_events(response, outgoing.id).await
        } else {
            read_body(response).await
        }
    }

    fn post(&self, text: String) -> RequestBuilder {
        let mut request = self
            .client
            .post(self.endpoint.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
            .headers(self.endpoint.headers.clone());
        if let Some(version) = self.version {
            request = request.header(VERSION_HEADER, version);
        }
        if let Some(session) = self.session.get() {
            request = request.header(SESSION_HEADER, session);
        }
        request.body(text)
    }

    async fn read_events(&self, response: Response, wanted: u64) -> Result<Reply, UpstreamError> {
        let mut events = std::pin::pin!(SseStream::from_bytes_stream(limited(response)));
        while let Some(event) = events.next().await {
            let event = event.map_err(|_| {
                UpstreamError::Lost("its event stream broke off, or passed 16 MiB".into())
            })?;
            match event.data.map(|data| Message::parse(data.as_bytes())) {
                Some(Ok(Message::Response { id, reply }))
                    if request_number(id.as_deref()) == Some(wanted) =>
                {
                    return Ok(reply);
                }
                Some(Ok(Message::Request { id, method, .. })) => {
                    self.tell(answer_server(&id, &method)).await
                }
                _ => {}
            }
        }
        Err(UpstreamError::Lost(
            "its event stream ended without a reply".into(),
        ))
    }

    fn close(&self, error: UpstreamError) -> UpstreamError {
        _ = self.closed.set(error.to_string());
        error
    }
}

async fn read_body(response: Response) -> Result<Reply, UpstreamError> {
    let status = response.status();
    let body = limited(response).map_ok(Vec::from).try_concat().await?;
    let answered = || format!("it answered with HTTP {status}");
    match Message::parse(&body) {
        Ok(Message::Response { reply, .. }) if status.is_success() || reply.is_err() => Ok(reply),
        _ if status.is_client_error() || status.is_redirection() => {
            Err(UpstreamError::NotSent(answered()))
        }
        _ => Err(UpstreamError::Lost(format!(
            "{} and no JSON-RPC reply",
            answered()
        ))),
    }
}

fn limited(response: Response) -> impl Stream<Item = Result<bytes::Bytes, UpstreamError>> {
    let mut total = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| UpstreamError::Lost(describe(error)))?;
        total += chunk.len();
        if total > MAX_MESSAGE_BYTES {
            return Err(UpstreamError::Lost("its reply has more than 16 MiB".into()));
        }
        Ok(chunk)
    })
}

/// The innermost cause, such as "Connection refused".
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
