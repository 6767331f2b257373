//! An MCP client connection in whichever era the server speaks.

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tenzro_primitives::Json;
use tokio::time::timeout;

use super::{
    http::Http,
    inbox::Inbox,
    request::{Outgoing, Request},
    stdio::Stdio,
    switchboard::Switchboard,
};
use crate::{
    config,
    config::Endpoint,
    protocol::{
        primitive::Primitive,
        revision::{
            CAPABILITIES_KEY, CLIENT_KEY, Era, HANDSHAKE_VERSIONS, SERVER_KEY, STATELESS_VERSION,
            VERSION_KEY, implementation,
        },
        visit::LogLevel,
    },
    wire::{
        error::UpstreamError,
        message::{Note, Reply},
        object::Object,
    },
};

/// Some older servers leave a method that they do not know unanswered.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// What each request to a stateless server says of the gateway.
static INTRODUCTION: LazyLock<Object> = LazyLock::new(|| {
    Object::default()
        .with(VERSION_KEY, &STATELESS_VERSION)
        .with(CLIENT_KEY, &implementation())
});

pub(super) struct Connection {
    transport: Transport,
    pub(super) board: Arc<Switchboard>,
    pub(super) era: Era,
    pub(super) capabilities: Object,
    pub(super) instructions: Option<String>,
    is_this_node: bool,
    log_level: Mutex<Option<LogLevel>>,
    next_id: AtomicU64,
}

enum Transport {
    Stdio(Stdio),
    Http(Http),
}

/// Tells the server when a request is given up on.
struct CancelOnDrop<'a> {
    connection: &'a Connection,
    id: u64,
}

impl Connection {
    pub(super) async fn open(board: &Arc<Switchboard>) -> Result<Self, UpstreamError> {
        let _turn = board.site.starts.acquire().await;
        let connection = match &board.site.server.transport {
            config::Transport::Http(endpoint) => {
                Self::over_either_transport(endpoint, board).await?
            }
            config::Transport::Stdio(_) => {
                let mut connection = Self::new(board).await?;
                connection.introduce().await?;
                connection
            }
        };
        if connection.is_this_node {
            return Err(UpstreamError::NotSent("it is this node itself".into()));
        }
        if let Transport::Stdio(stdio) = &connection.transport {
            stdio.started();
        }
        Ok(connection)
    }

    /// Files often name the wrong transport, or none. If both fail, the error is that of the one that was named.
    async fn over_either_transport(
        endpoint: &Endpoint,
        board: &Arc<Switchboard>,
    ) -> Result<Self, UpstreamError> {
        let mut named = Self::new(board).await?;
        let error = match named.introduce_over_http(endpoint.is_legacy).await {
            Ok(()) => return Ok(named),
            Err(error) => error,
        };
        if !matches!(&named.transport, Transport::Http(http) if http.is_other_transport()) {
            return Err(error);
        }
        let mut other = Self::new(board).await?;
        let introduced = other.introduce_over_http(!endpoint.is_legacy).await;
        introduced.map(|()| other).map_err(|_| error)
    }

    async fn introduce_over_http(&mut self, is_legacy: bool) -> Result<(), UpstreamError> {
        match &self.transport {
            Transport::Http(http) if is_legacy => {
                http.open_legacy_stream().await?;
                self.shake_hands().await
            }
            _ => self.introduce().await,
        }
    }

    async fn introduce(&mut self) -> Result<(), UpstreamError> {
        if !self.board.profile.prefers_handshake && self.discover().await {
            return Ok(());
        }
        // Some older servers exit at a first message that is not `initialize`.
        if self.closed_because().is_some() {
            *self = Self::new(&self.board).await?;
        }
        let Err(error) = self.shake_hands().await else {
            return Ok(());
        };
        // A server that was slow to start may have taken the probe after all, and hold us to its era.
        self.discover().await.then_some(()).ok_or(error)
    }

    /// Dropping the future tells the server to cancel.
    pub(super) async fn request(&self, request: &Request<'_>) -> Result<Reply, UpstreamError> {
        let outgoing = self.outgoing(request);
        let guard = CancelOnDrop {
            connection: self,
            id: outgoing.id,
        };
        let reply = self.exchange(outgoing).await;
        std::mem::forget(guard);
        reply
    }

    pub(super) fn notify(&self, note: &Note) {
        self.inbox().tell(note.text(None));
    }

    pub(super) fn promises(&self, capability: &str, feature: &str) -> bool {
        self.capabilities
            .object(capability)
            .is_some_and(|features| features.read(feature) == Some(true))
    }

    /// The level only ever falls, since other clients of the agent may want more. Each caller's own is applied on the way to it.
    pub(super) async fn set_log_level(&self, wanted: Option<LogLevel>) {
        let current = *self.log_level.lock();
        if let Some(level) = wanted.filter(|level| {
            self.capabilities.contains_key("logging")
                && current.is_none_or(|current| *level < current)
        }) {
            *self.log_level.lock() = Some(level);
            _ = timeout(
                PROBE_TIMEOUT,
                self.request(&Request::new(
                    "logging/setLevel",
                    Object::default().with("level", &level),
                )),
            )
            .await;
        }
    }

    /// Reads the stream that an HTTP server of the handshake era has for this. Returns whether it has one.
    pub(super) async fn hear_between_calls(&self) -> bool {
        match (&self.transport, self.era) {
            (Transport::Http(http), Era::Handshake) => http.listen().await,
            _ => false,
        }
    }

    pub(super) fn closed_because(&self) -> Option<String> {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.inbox().closed_because(),
            Transport::Http(http) => http.closed_because(),
        }
    }

    pub(super) fn down_because(&self) -> Option<String> {
        self.closed_because().or_else(|| match &self.transport {
            Transport::Stdio(_) => None,
            Transport::Http(http) => http.health.down_because(),
        })
    }

    /// Whether a request that has failed may succeed later. A server whose output or stream has ended says no more.
    pub(super) fn may_recover(&self) -> bool {
        self.inbox().closed_because().is_none()
    }

    fn inbox(&self) -> &Inbox {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.inbox(),
            Transport::Http(http) => &http.inbox,
        }
    }

    pub(super) async fn closed(&self) {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.closed().await,
            Transport::Http(http) => http.closed().await,
        }
    }

    pub(super) async fn close(&self) {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.close().await,
            Transport::Http(http) => http.end_session().await,
        }
    }

    async fn new(board: &Arc<Switchboard>) -> Result<Self, UpstreamError> {
        let transport = match &board.site.server.transport {
            config::Transport::Stdio(program) => {
                Transport::Stdio(Stdio::start(program, board.clone()).await?)
            }
            config::Transport::Http(endpoint) => {
                Transport::Http(Http::new(endpoint, board.clone())?)
            }
        };
        Ok(Self {
            transport,
            board: board.clone(),
            era: Era::Stateless,
            capabilities: Object::default(),
            instructions: None,
            is_this_node: false,
            log_level: Mutex::default(),
            next_id: AtomicU64::new(1),
        })
    }

    /// Whether the server speaks the stateless era.
    async fn discover(&mut self) -> bool {
        self.era = Era::Stateless;
        let Ok(Ok(result)) = timeout(
            PROBE_TIMEOUT,
            self.introduction("server/discover", Object::default()),
        )
        .await
        else {
            return false;
        };
        result
            .read::<Vec<String>>("supportedVersions")
            .is_some_and(|versions| versions.iter().any(|version| version == STATELESS_VERSION))
    }

    async fn shake_hands(&mut self) -> Result<(), UpstreamError> {
        self.era = Era::Handshake;
        let params = Object::default()
            .with("protocolVersion", &HANDSHAKE_VERSIONS[0])
            .with("capabilities", &self.board.profile.capabilities)
            .with("clientInfo", &implementation());
        let version = self
            .introduction("initialize", params)
            .await?
            .read::<String>("protocolVersion");
        let version = HANDSHAKE_VERSIONS
            .into_iter()
            .find(|known| Some(*known) == version.as_deref());
        let version = version.ok_or_else(|| {
            UpstreamError::NotSent("it speaks no revision of MCP that this node knows".into())
        })?;
        let initialized = Note::new("notifications/initialized", Object::default()).text(None);
        match &self.transport {
            Transport::Stdio(stdio) => stdio.inbox().tell(initialized),
            Transport::Http(http) => http.agree_on(version, initialized).await,
        }
        // Some servers ask for roots at once, and open whatever these name. That request must not pass for part of the first call.
        for _ in (0..2).filter(|_| self.board.profile.capabilities.contains_key("roots")) {
            _ = timeout(
                PROBE_TIMEOUT,
                self.request(&Request::new("ping", Object::default())),
            )
            .await;
        }
        Ok(())
    }

    /// Notes what the server says of itself.
    async fn introduction(
        &mut self,
        method: &str,
        params: Object,
    ) -> Result<Object, UpstreamError> {
        let request = Request::new(method, params);
        let reply = match self.exchange(self.outgoing(&request)).await {
            // The login may have been renewed meanwhile.
            Err(UpstreamError::TurnedAway(_)) if self.closed_because().is_none() => {
                self.exchange(self.outgoing(&request)).await
            }
            reply => reply,
        }?;
        let refused = |error: Json| {
            let words = self.board.quote(&error);
            UpstreamError::NotSent(format!("it answered {method} with an error ({words})"))
        };
        let result = Object::parse(&reply.map_err(refused)?).unwrap_or_default();
        (self.capabilities, self.instructions) = (
            result.read("capabilities").unwrap_or_default(),
            result.read("instructions"),
        );
        let named = result
            .read("serverInfo")
            .or_else(|| result.object("_meta")?.read(SERVER_KEY));
        self.is_this_node = named.as_ref() == Some(implementation());
        Ok(result)
    }

    fn outgoing<'a>(&self, request: &'a Request<'a>) -> Outgoing<'a> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut note = Note::new(request.method, request.params.clone());
        if self.era == Era::Stateless {
            let mut meta = note.params.object("_meta").unwrap_or_default();
            meta.extend(request.meta.clone());
            if !meta.contains_key(CAPABILITIES_KEY) {
                meta.set_object(CAPABILITIES_KEY, &self.board.profile.capabilities);
            }
            meta.extend(INTRODUCTION.clone());
            note.params.set_object("_meta", &meta);
        }
        Outgoing {
            id,
            era: self.era,
            request,
            text: note.text(Some(id)),
        }
    }

    async fn exchange(&self, outgoing: Outgoing<'_>) -> Result<Reply, UpstreamError> {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.exchange(outgoing).await,
            Transport::Http(http) => {
                let probe = Request::new(
                    Primitive::probe_for(outgoing.request.method),
                    Object::default(),
                );
                http.exchange(outgoing, || self.outgoing(&probe)).await
            }
        }
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let notice = Note::new(
            Note::CANCELLED,
            Object::default().with("requestId", &self.id),
        )
        .text(None);
        match (&self.connection.transport, self.connection.era) {
            // Closing the stream has said it.
            (Transport::Http(_), Era::Stateless) => {}
            _ => self.connection.inbox().tell(notice),
        }
    }
}
