//! A server that speaks Streamable HTTP. It gets its configured headers and never the caller's.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::StreamExt;
use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue},
};
use tokio::{sync::mpsc, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    UpstreamError,
    connection::{Outgoing, request_number},
    rejection::Rejection,
    switchboard::Switchboard,
};
use crate::{
    Login, MAX_MESSAGE_BYTES,
    config::Endpoint,
    line::Line,
    message::{Message, Note, Reply},
    revision::{
        Era, METHOD_HEADER, NAME_HEADER, SESSION_HEADER, STATELESS_VERSION, VERSION_HEADER,
        encode_header, header_name,
    },
    web::{self, SHORT_TIMEOUT},
};

const MAX_QUEUED_MESSAGES: usize = 2048;
const MAX_POSTS_AT_ONCE: usize = 16;
const MIN_RETRY: Duration = Duration::from_millis(100);
const MAX_RETRY: Duration = Duration::from_secs(30);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Http {
    wire: Arc<Wire>,
    board: Arc<Switchboard>,
    /// For the messages that get no reply.
    outbox: mpsc::Sender<String>,
    closed_because: OnceLock<String>,
    closed: CancellationToken,
}

struct Wire {
    client: Client,
    endpoint: Endpoint,
    /// A configured header comes first.
    login: Option<Login>,
    /// What `initialize` agreed on.
    version: OnceLock<&'static str>,
    session: OnceLock<HeaderValue>,
}

/// Where a stream that the server has closed goes on.
struct Bookmark {
    last_event: Option<String>,
    retry: Duration,
}

impl Http {
    pub(super) fn new(endpoint: &Endpoint, board: Arc<Switchboard>) -> Result<Self, UpstreamError> {
        let client = board
            .site
            .client
            .get_or_init(|| web::client(&endpoint.url))
            .clone()?;
        let wire = Arc::new(Wire {
            client,
            login: board
                .site
                .login
                .clone()
                .filter(|_| !endpoint.headers.contains_key(AUTHORIZATION)),
            endpoint: endpoint.clone(),
            version: OnceLock::new(),
            session: OnceLock::new(),
        });
        let ((outbox, mut queue), writer) = (mpsc::channel(MAX_QUEUED_MESSAGES), wire.clone());
        tokio::spawn(async move {
            futures::stream::poll_fn(|context| queue.poll_recv(context))
                .for_each_concurrent(MAX_POSTS_AT_ONCE, |text| writer.tell(text))
                .await
        });
        Ok(Self {
            wire,
            board,
            outbox,
            closed_because: OnceLock::new(),
            closed: CancellationToken::new(),
        })
    }

    pub(super) async fn agree_on(&self, version: &'static str, initialized: String) {
        _ = self.wire.version.set(version);
        self.wire.tell(initialized).await;
    }

    pub(super) fn closed_because(&self) -> Option<String> {
        self.closed_because.get().cloned()
    }

    pub(super) async fn closed(&self) {
        self.closed.cancelled().await;
    }

    pub(super) fn tell(&self, text: String) {
        _ = self.outbox.try_send(text);
    }

    pub(super) async fn end_session(&self) {
        if self.wire.session.get().is_some()
            && self
                .closed_because
                .set("the node stopped it".into())
                .is_ok()
        {
            _ = timeout(
                FAREWELL_TIMEOUT,
                self.wire.send_harmless(self.wire.request(Method::DELETE)),
            )
            .await;
        }
    }

    /// `probe` gives a request that does nothing, and that the server takes if it takes `outgoing`.
    pub(super) async fn exchange<'a>(
        &self,
        outgoing: Outgoing<'_>,
        probe: impl Fn() -> Outgoing<'a>,
    ) -> Result<Reply, UpstreamError> {
        let (id, request) = (outgoing.id, outgoing.request);
        let token = self.wire.token();
        let response = self.post(outgoing, token.as_deref()).await?;
        if Rejection::may_be(response.status(), self.wire.session.get().is_some()) {
            return Box::pin(self.rejected(response, probe(), token)).await;
        }
        if let Some(session) = response
            .headers()
            .get(SESSION_HEADER)
            .filter(|_| request.method == "initialize")
        {
            _ = self.wire.session.set(session.clone());
        }
        if web::is_stream(&response) {
            Box::pin(self.reply_among_events(response, id, request.line.as_ref())).await
        } else {
            web::reply(response, request.line.as_deref().map(Line::allowance)).await
        }
    }

    async fn post(
        &self,
        outgoing: Outgoing<'_>,
        token: Option<&str>,
    ) -> Result<Response, UpstreamError> {
        let Outgoing {
            era, request, text, ..
        } = outgoing;
        let mut post = self
            .wire
            .post(text)
            .headers(crate::trace::of_params(&request.params));
        if era == Era::Stateless {
            post = post
                .header(VERSION_HEADER, STATELESS_VERSION)
                .header(METHOD_HEADER, request.method)
                .headers(request.headers.clone());
            if let Some(name) = header_name(request.method, &request.params) {
                post = post.header(NAME_HEADER, encode_header(&name));
            }
        }
        with_token(post, token)
            .send()
            .await
            .map_err(|error| self.close(error.into()))
    }

    /// Finds out whether the request was turned away before it could run, and readies the next attempt.
    async fn rejected(
        &self,
        response: Response,
        probe: Outgoing<'_>,
        token: Option<String>,
    ) -> Result<Reply, UpstreamError> {
        let rejection = Rejection::read(response).await?;
        let ask_again = async {
            let response = self.post(probe, token.as_deref()).await.ok()?;
            Rejection::may_be(response.status(), self.wire.session.get().is_some()).then_some(())?;
            Rejection::read(response).await.ok()
        };
        let Ok(Some(of_probe)) = timeout(SHORT_TIMEOUT, ask_again).await else {
            return rejection.into_reply();
        };
        let cause = self.mend(of_probe.status, token).await;
        if rejection.is_like(&of_probe) {
            Err(cause)
        } else {
            rejection.into_reply()
        }
    }

    /// Gets a new token or gives up the session, and says why the server turns requests away.
    async fn mend(&self, status: StatusCode, token: Option<String>) -> UpstreamError {
        if status != StatusCode::UNAUTHORIZED {
            return self.close(UpstreamError::TurnedAway("it has forgotten its session"));
        }
        let Some(login) = &self.wire.login else {
            return self.close(UpstreamError::TurnedAway(
                "it refuses the credentials in its \"headers\" with HTTP 401",
            ));
        };
        if login.renew(token).await.is_some() {
            return UpstreamError::TurnedAway("it refuses the token of its login");
        }
        let name = &self.board.site.name;
        self.close(UpstreamError::NotSent(format!(
            "it wants a login; its operator can run `tenzro upstream login {name}`"
        )))
    }

    async fn reply_among_events(
        &self,
        mut response: Response,
        id: u64,
        line: Option<&Arc<Line>>,
    ) -> Result<Reply, UpstreamError> {
        let mut bookmark = Bookmark {
            last_event: None,
            retry: MIN_RETRY,
        };
        loop {
            if let Some(reply) = self
                .read_events(response, Some(id), line, &mut bookmark)
                .await
            {
                return Ok(reply);
            }
            response = self.resume(&bookmark).await.ok_or_else(|| {
                UpstreamError::Lost(
                    "its event stream ended without a reply, or an event was too large".into(),
                )
            })?;
        }
    }

    /// Reads the stream for what belongs to no request, and returns whether to open it again.
    pub(super) async fn listen(&self) -> bool {
        match self
            .wire
            .send_harmless(self.wire.request(Method::GET))
            .await
        {
            Ok(response) if web::is_stream(&response) && response.status().is_success() => {
                self.read_events(
                    response,
                    None,
                    None,
                    &mut Bookmark {
                        last_event: None,
                        retry: MIN_RETRY,
                    },
                )
                .await;
                true
            }
            Ok(_) => false,
            Err(error) => !matches!(self.close(error), UpstreamError::NotSent(_)),
        }
    }

    async fn resume(&self, bookmark: &Bookmark) -> Option<Response> {
        let request = self
            .wire
            .request(Method::GET)
            .header("last-event-id", bookmark.last_event.as_ref()?);
        tokio::time::sleep(bookmark.retry).await;
        self.wire
            .send_harmless(request)
            .await
            .ok()
            .filter(web::is_stream)
    }

    async fn read_events(
        &self,
        response: Response,
        wanted: Option<u64>,
        line: Option<&Arc<Line>>,
        bookmark: &mut Bookmark,
    ) -> Option<Reply> {
        let mut events = web::events(
            response,
            MAX_MESSAGE_BYTES,
            line.map(|line| line.allowance()),
        );
        while let Some(event) = events.next().await {
            bookmark.last_event = event.id.or(bookmark.last_event.take());
            bookmark.retry = event
                .retry
                .map_or(bookmark.retry, Duration::from_millis)
                .clamp(MIN_RETRY, MAX_RETRY);
            match event.data.map(|data| Message::parse(data.as_bytes())) {
                Some(Ok(Message::Response { id, reply }))
                    if wanted.is_some() && request_number(id.as_deref()) == wanted =>
                {
                    return Some(reply);
                }
                Some(Ok(Message::Request { id, method, params })) => {
                    self.board
                        .ask(id, Note { method, params }, line, &self.outbox)
                }
                Some(Ok(Message::Notification { method, params })) => {
                    self.board.hear(Note { method, params }, line)
                }
                _ => {}
            }
        }
        None
    }

    fn close(&self, error: UpstreamError) -> UpstreamError {
        if !matches!(error, UpstreamError::Lost(_)) {
            _ = self.closed_because.set(error.to_string());
            self.closed.cancel();
        }
        error
    }
}

impl Wire {
    fn token(&self) -> Option<String> {
        self.login.as_ref()?.recent_token()
    }

    /// Only for what starts no work, since it is sent again after a 401.
    async fn send_harmless(&self, request: RequestBuilder) -> Result<Response, UpstreamError> {
        let (again, token) = (request.try_clone(), self.token());
        let response = with_token(request, token.as_deref()).send().await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let (Some(request), Some(login)) = (again, &self.login)
            && let Some(token) = login.renew(token).await
        {
            return Ok(request.bearer_auth(token).send().await?);
        }
        Ok(response)
    }

    async fn tell(&self, text: String) {
        _ = timeout(SHORT_TIMEOUT, self.send_harmless(self.post(text))).await;
    }

    fn post(&self, text: String) -> RequestBuilder {
        self.request(Method::POST)
            .header(CONTENT_TYPE, "application/json")
            .body(text)
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let mut request = self
            .client
            .request(method, self.endpoint.url.clone())
            .header(ACCEPT, "application/json, text/event-stream")
            .headers(self.endpoint.headers.clone());
        if let Some(version) = self.version.get() {
            request = request.header(VERSION_HEADER, *version);
        }
        if let Some(session) = self.session.get() {
            request = request.header(SESSION_HEADER, session);
        }
        request
    }
}

fn with_token(request: RequestBuilder, token: Option<&str>) -> RequestBuilder {
    match token {
        Some(token) => request.bearer_auth(token),
        None => request,
    }
}
