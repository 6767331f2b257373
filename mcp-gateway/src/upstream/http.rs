//! A server that speaks Streamable HTTP, or the older HTTP+SSE. It gets its configured headers and never the caller's.

mod door;
mod health;
mod streams;
mod wire;

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::StreamExt;
use health::Health;
use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use tenzro_primitives::Json;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use wire::Wire;

use super::{
    inbox,
    inbox::{Expected, Inbox, request_number},
    request::Outgoing,
    switchboard::Switchboard,
};
use crate::{
    config::Endpoint,
    protocol::{
        backchannel::Backchannel,
        primitive::Primitive,
        revision::{Era, SESSION_HEADER},
    },
    wire::{
        error::UpstreamError,
        message::{MAX_MESSAGE_BYTES, Message, Reply},
        rejection::Rejection,
        web,
        web::Response,
    },
};

const MAX_POSTS_AT_ONCE: usize = 16;
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Http {
    wire: Arc<Wire>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) health: Health,
    /// Whether the stream that belongs to no request is open.
    is_hearing: watch::Sender<bool>,
    /// Where that stream goes on.
    last_heard: Mutex<Option<String>>,
    /// The server has answered as one does that speaks another transport at this URL.
    is_other_transport: AtomicBool,
    closed_because: OnceLock<String>,
    closed: CancellationToken,
    _close_on_drop: DropGuard,
}

/// What one POST brings.
enum Answered {
    Reply(Reply),
    Rejected(Rejection),
}

impl Http {
    pub(super) fn new(endpoint: &Endpoint, board: Arc<Switchboard>) -> Result<Self, UpstreamError> {
        let wire = Arc::new(Wire::new(endpoint, &board)?);
        let (inbox, mut queue) = Inbox::new(board);
        let writer = wire.clone();
        tokio::spawn(async move {
            futures::stream::poll_fn(|context| queue.poll_recv(context))
                .for_each_concurrent(MAX_POSTS_AT_ONCE, |text| writer.tell(text))
                .await
        });
        let closed = CancellationToken::new();
        Ok(Self {
            wire,
            inbox,
            health: Health::default(),
            is_hearing: watch::Sender::new(false),
            last_heard: Mutex::default(),
            is_other_transport: AtomicBool::new(false),
            closed_because: OnceLock::new(),
            _close_on_drop: closed.clone().drop_guard(),
            closed,
        })
    }

    pub(super) async fn agree_on(&self, version: &'static str, initialized: String) {
        _ = self.wire.version.set(version);
        self.wire.tell(initialized).await;
    }

    pub(super) fn is_other_transport(&self) -> bool {
        self.is_other_transport.load(Ordering::Relaxed)
    }

    pub(super) fn closed_because(&self) -> Option<String> {
        self.closed_because
            .get()
            .cloned()
            .or_else(|| self.inbox.closed_because())
    }

    pub(super) async fn closed(&self) {
        self.closed.cancelled().await;
    }

    pub(super) async fn end_session(&self) {
        if self.wire.is_legacy() {
            self.close(UpstreamError::NotSent("the node stopped it".into()));
            self.inbox.close("the node stopped it".into());
        } else if self.wire.has_session()
            && self
                .closed_because
                .set("the node stopped it".into())
                .is_ok()
        {
            let farewell = self.wire.send_harmless(self.wire.request(Method::DELETE));
            _ = timeout(FAREWELL_TIMEOUT, farewell).await;
        }
    }

    /// `probe` gives a request that does nothing, and that the server takes if it takes `outgoing`.
    pub(super) async fn exchange<'a>(
        &self,
        outgoing: Outgoing<'_>,
        probe: impl Fn() -> Outgoing<'a>,
    ) -> Result<Reply, UpstreamError> {
        let is_call = Primitive::used_by(outgoing.request.method).is_some();
        let token = self.wire.token();
        match self.once(outgoing, token.as_deref()).await? {
            Answered::Reply(Err(error))
                if self.wire.has_session() && door::blames_session(&error) =>
            {
                Box::pin(self.check_session(probe(), token)).await;
                Ok(Err(error))
            }
            Answered::Reply(reply) => Ok(reply),
            Answered::Rejected(rejection) => {
                Box::pin(self.rejected(rejection, is_call, probe(), token)).await
            }
        }
    }

    async fn once(
        &self,
        outgoing: Outgoing<'_>,
        token: Option<&str>,
    ) -> Result<Answered, UpstreamError> {
        let Outgoing {
            id, era, request, ..
        } = outgoing;
        let backchannel = request.backchannel.as_ref();
        let allowance = backchannel.map(|backchannel| backchannel.allowance());
        let expected = (era == Era::Handshake)
            .then(|| self.inbox.expect(id))
            .transpose()?;
        let sent = self.wire.send(outgoing, token).await;
        self.health
            .note(request.method, sent.as_ref().map(Response::status));
        let response = sent.map_err(|error| self.close(error))?;
        if !response.status().is_success() {
            self.note_transport(response.status());
            return Ok(Answered::Rejected(
                Box::pin(Rejection::read(response, allowance)).await,
            ));
        }
        if let Some(session) = response
            .headers()
            .get(SESSION_HEADER)
            .filter(|_| request.method == "initialize")
        {
            _ = self.wire.session.set(session.clone());
            self.wire.keep_cookies(response.headers());
        }
        let comes_elsewhere = self.wire.is_legacy() || response.status() == StatusCode::ACCEPTED;
        let reply = match expected {
            Some(expected) if comes_elsewhere => Box::pin(self.reply_elsewhere(expected)).await,
            _ if web::is_stream(&response) => {
                Box::pin(self.reply_among_events(response, id, backchannel)).await
            }
            _ => self.reply_in(
                &web::body(response, MAX_MESSAGE_BYTES, allowance).await?,
                id,
                backchannel,
            ),
        };
        reply.map(Answered::Reply)
    }

    /// The body is the reply, or a batch of messages with the reply among them.
    fn reply_in(
        &self,
        body: &[u8],
        id: u64,
        backchannel: Option<&Arc<Backchannel>>,
    ) -> Result<Reply, UpstreamError> {
        let error = match Message::of_server(body) {
            Ok(Message::Response { reply, .. }) => return Ok(reply),
            Ok(_) => return Err(UpstreamError::Lost("its answer is no reply".into())),
            Err(error) => error,
        };
        let batch: Vec<Json> = serde_json::from_slice(body).unwrap_or_default();
        batch
            .into_iter()
            .filter_map(|message| Message::of_server(message.get().as_bytes()).ok())
            .find_map(|message| self.pick_reply(message, id, backchannel))
            .ok_or_else(|| inbox::unreadable(&error.object))
    }

    /// Any other message than the reply to `wanted` goes its way. An error without an id can only be for this request.
    fn pick_reply(
        &self,
        message: Message,
        wanted: u64,
        backchannel: Option<&Arc<Backchannel>>,
    ) -> Option<Reply> {
        match message {
            Message::Response { id, reply }
                if request_number(id.as_ref()) == Some(wanted)
                    || (id.is_none() && reply.is_err()) =>
            {
                return Some(reply);
            }
            message => self.inbox.route(message, backchannel),
        }
        None
    }

    /// The server has only accepted the request, and replies on the stream that belongs to no request.
    async fn reply_elsewhere(&self, mut expected: Expected<'_>) -> Result<Reply, UpstreamError> {
        let mut is_hearing = self.is_hearing.subscribe();
        let deaf = async {
            _ = timeout(
                web::SHORT_TIMEOUT,
                is_hearing.wait_for(|is_hearing| *is_hearing),
            )
            .await
            .is_ok();
            _ = is_hearing.wait_for(|is_hearing| !is_hearing).await.is_ok();
        };
        tokio::select! {
            biased;
            reply = expected.reply() => reply,
            () = deaf => Err(UpstreamError::Lost("it accepted the request, and has no stream open for the reply".into())),
        }
    }

    /// The specification has a client try the other transport after these.
    fn note_transport(&self, status: StatusCode) {
        let of_other = [
            StatusCode::BAD_REQUEST,
            StatusCode::NOT_FOUND,
            StatusCode::METHOD_NOT_ALLOWED,
        ];
        self.is_other_transport
            .store(of_other.contains(&status), Ordering::Relaxed);
    }

    fn close(&self, error: UpstreamError) -> UpstreamError {
        if !matches!(error, UpstreamError::Lost(_)) {
            _ = self.closed_because.set(error.to_string());
            self.closed.cancel();
        }
        error
    }
}
