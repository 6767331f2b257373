//! A server's event streams: that of a request, and the one that belongs to none.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::{StatusCode, Url};
use tokio::time::{sleep, timeout};

use super::Http;
use crate::{
    protocol::backchannel::Backchannel,
    upstream::{inbox, inbox::Inbox},
    wire::pool,
    wire::web::Response,
    wire::{
        error::UpstreamError,
        message::{MAX_MESSAGE_BYTES, Message, Reply},
        rejection::Rejection,
        web,
        web::{EventStream, SHORT_TIMEOUT},
    },
};

const MIN_RETRY: Duration = Duration::from_millis(100);
const MAX_RETRY: Duration = Duration::from_secs(30);
/// With pauses that double from [`MIN_RETRY`], about 13 seconds.
const RESUME_RETRIES: usize = 7;
/// The types of event. A client passes over any other.
const MESSAGE: &str = "message";
const ENDPOINT: &str = "endpoint";

impl Http {
    pub(super) async fn reply_among_events(
        &self,
        response: Response,
        id: u64,
        backchannel: Option<&Arc<Backchannel>>,
    ) -> Result<Reply, UpstreamError> {
        let mut events = EventStream::new(
            response,
            MAX_MESSAGE_BYTES,
            backchannel.map(|backchannel| backchannel.allowance()),
        );
        loop {
            let Some(event) = events.next().await? else {
                let resumed = self.resume(&mut events).await;
                let lost = || UpstreamError::Lost("its event stream ended without a reply".into());
                events.resume(resumed.ok_or_else(lost)?);
                continue;
            };
            if event.event == ENDPOINT && self.wire.version.get().is_none() && backchannel.is_none()
            {
                self.is_other_transport.store(true, Ordering::Relaxed);
                return Err(UpstreamError::Lost("it speaks HTTP+SSE".into()));
            }
            let data = event.data.as_bytes();
            match Message::of_server(data) {
                _ if event.event != MESSAGE => {}
                Ok(message) => {
                    if let Some(reply) = self.pick_reply(message, id, backchannel) {
                        return Ok(reply);
                    }
                }
                Err(error) if inbox::garbled_reply_number(data) == Some(id) => {
                    return Err(inbox::unreadable(&error.object));
                }
                Err(_) => {}
            }
        }
    }

    /// Reads the stream that belongs to no request, and returns whether to open it again.
    pub(in crate::upstream) async fn listen(&self) -> bool {
        if self.wire.is_legacy() {
            return false;
        }
        let last_heard = self.last_heard.lock().take();
        match self.wire.open_stream(last_heard.as_deref()).await {
            Ok(response) if is_open_stream(&response) => {
                let mut events = EventStream::new(response, MAX_MESSAGE_BYTES, None);
                self.is_hearing.send_replace(true);
                let is_whole = hear(&mut events, &self.inbox).await.is_ok();
                self.is_hearing.send_replace(false);
                *self.last_heard.lock() = events.last_id().filter(|_| is_whole).map(String::from);
                true
            }
            // A server that cannot resume the stream may still open it anew.
            Ok(response) => last_heard.is_some() || may_pass(response.status()),
            Err(error) => !matches!(self.close(error), UpstreamError::NotSent(_)),
        }
    }

    /// Opens a session of HTTP+SSE. All that the server says comes on this one stream, and the session ends with it.
    pub(in crate::upstream) async fn open_legacy_stream(&self) -> Result<(), UpstreamError> {
        let mut events = self.legacy_events().await?;
        let first = timeout(SHORT_TIMEOUT, endpoint_among(&mut events)).await;
        let Ok(Some(location)) = first else {
            self.is_other_transport.store(true, Ordering::Relaxed);
            return Err(UpstreamError::NotSent(
                "its event stream names no endpoint".into(),
            ));
        };
        _ = self.wire.legacy_url.set(pool::uri_of(&within_origin(
            &self.wire.endpoint.url,
            &location,
        )?)?);
        self.is_hearing.send_replace(true);
        let inbox = self.inbox.clone();
        let closed = self.closed.clone();
        let is_kept = self.is_hearing.clone();
        tokio::spawn(async move {
            let heard = tokio::select! {
                heard = hear(&mut events, &inbox) => heard,
                // Calls that are under way still get their replies.
                () = async { closed.cancelled().await; is_kept.closed().await } => Ok(()),
            };
            inbox.close(heard.map_or_else(
                |error| error.to_string(),
                |()| "its event stream has ended".into(),
            ));
            closed.cancel();
        });
        Ok(())
    }

    async fn legacy_events(&self) -> Result<EventStream, UpstreamError> {
        let response = self.wire.open_stream(None).await?;
        if is_open_stream(&response) {
            return Ok(EventStream::new(response, MAX_MESSAGE_BYTES, None));
        }
        self.note_transport(response.status());
        let rejection = Rejection::read(response, None).await;
        let token = self.wire.token();
        Err(match rejection.status {
            StatusCode::UNAUTHORIZED => self.mend(&rejection, token).await,
            _ => UpstreamError::NotSent(rejection.describe(&self.wire.secrets(token.as_deref()))),
        })
    }

    async fn resume(&self, events: &mut EventStream) -> Option<Response> {
        let last_event = events.last_id()?;
        sleep(events.retry.unwrap_or_default().clamp(MIN_RETRY, MAX_RETRY)).await;
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(MIN_RETRY)
            .with_max_times(RESUME_RETRIES)
            .build();
        loop {
            match self.wire.open_stream(Some(last_event)).await {
                Ok(response) if is_open_stream(&response) => return Some(response),
                Ok(response) if !may_pass(response.status()) => return None,
                _ => sleep(pauses.next()?).await,
            }
        }
    }
}

async fn hear(events: &mut EventStream, inbox: &Arc<Inbox>) -> Result<(), UpstreamError> {
    while let Some(event) = events.next().await? {
        if event.event == MESSAGE {
            inbox.receive(event.data.as_bytes());
        }
    }
    Ok(())
}

async fn endpoint_among(events: &mut EventStream) -> Option<String> {
    loop {
        let event = events.next().await.ok()??;
        if event.event == ENDPOINT {
            return Some(event.data);
        }
    }
}

fn within_origin(base: &Url, location: &str) -> Result<Url, UpstreamError> {
    let url = base
        .join(location)
        .ok()
        .filter(|url| url.origin() == base.origin());
    url.ok_or_else(|| {
        UpstreamError::NotSent(
            "it names an endpoint of another origin, which gets none of its credentials".into(),
        )
    })
}

fn is_open_stream(response: &Response) -> bool {
    response.status().is_success() && web::is_stream(response)
}

/// 409 says that the server has not yet noticed the end of the stream before.
fn may_pass(status: StatusCode) -> bool {
    web::is_transient(status)
        || [StatusCode::CONFLICT, StatusCode::INTERNAL_SERVER_ERROR].contains(&status)
}
