//! An MCP client connection in whichever era the server speaks.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use axum::http::StatusCode;
use serde_json::value::RawValue;

use super::{UpstreamError, http::Http, stdio::Stdio};
use crate::{
    config::Server,
    message::{self, Reply, RpcError},
    object::{Object, raw},
    revision::{
        CAPABILITIES_KEY, CLIENT_KEY, Era, HANDSHAKE_VERSIONS, STATELESS_VERSION, VERSION_KEY,
        header_name, implementation,
    },
};

/// Some older servers leave a method that they do not know unanswered.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Connection {
    transport: Transport,
    era: Era,
    pub(super) capabilities: Object,
    next_id: AtomicU64,
}

enum Transport {
    Stdio(Stdio),
    Http(Box<Http>),
}

/// A request on its way out.
pub(super) struct Outgoing<'a> {
    pub(super) id: u64,
    pub(super) era: Era,
    pub(super) method: &'a str,
    pub(super) name: Option<String>,
    pub(super) text: String,
}

/// Tells the server when a request is given up on.
struct CancelOnDrop<'a> {
    connection: &'a Connection,
    id: u64,
}

impl Connection {
    pub(super) async fn open(name: &str, server: &Server) -> Result<Self, UpstreamError> {
        let mut connection = Self::new(name, server)?;
        if !connection.is_stateless().await {
            // Some older servers exit at a first message that is not `initialize`.
            if connection.closed_because().is_some() {
                connection = Self::new(name, server)?;
            }
            connection.shake_hands().await?;
        }
        if let Transport::Stdio(stdio) = &connection.transport {
            stdio.started();
        }
        Ok(connection)
    }

    pub(super) async fn request(
        &self,
        method: &str,
        params: &Object,
    ) -> Result<Reply, UpstreamError> {
        let outgoing = self.outgoing(method, params);
        let guard = CancelOnDrop {
            connection: self,
            id: outgoing.id,
        };
        let reply = self.exchange(outgoing).await;
        std::mem::forget(guard);
        reply
    }

    pub(super) fn closed_because(&self) -> Option<String> {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.closed_because(),
            Transport::Http(http) => http.closed_because(),
        }
    }

    pub(super) async fn close(&self) {
        if let Transport::Stdio(stdio) = &self.transport {
            stdio.close().await;
        }
    }

    fn new(name: &str, server: &Server) -> Result<Self, UpstreamError> {
        let transport = match server {
            Server::Stdio(program) => Transport::Stdio(Stdio::spawn(name, program)?),
            Server::Http(endpoint) => Transport::Http(Box::new(Http::new(endpoint)?)),
        };
        Ok(Self {
            transport,
            era: Era::Stateless,
            capabilities: Object::default(),
            next_id: AtomicU64::new(1),
        })
    }

    async fn is_stateless(&mut self) -> bool {
        let probe = self.exchange(self.outgoing("server/discover", &Object::default()));
        let Ok(Ok(Ok(result))) = tokio::time::timeout(PROBE_TIMEOUT, probe).await else {
            return false;
        };
        let result = Object::parse(&result).unwrap_or_default();
        self.capabilities = result.read("capabilities").unwrap_or_default();
        let versions = result.read::<Vec<String>>("supportedVersions");
        versions.is_some_and(|versions| versions.iter().any(|version| version == STATELESS_VERSION))
    }

    async fn shake_hands(&mut self) -> Result<(), UpstreamError> {
        self.era = Era::Handshake;
        let params = Object::default()
            .with("protocolVersion", &HANDSHAKE_VERSIONS[0])
            .with("capabilities", &Object::default())
            .with("clientInfo", &implementation());
        let result = self
            .exchange(self.outgoing("initialize", &params))
            .await?
            .ok();
        let result = result
            .and_then(|result| Object::parse(&result))
            .unwrap_or_default();
        self.capabilities = result.read("capabilities").unwrap_or_default();
        let version = result.read::<String>("protocolVersion");
        let Some(version) = HANDSHAKE_VERSIONS
            .into_iter()
            .find(|known| Some(*known) == version.as_deref())
        else {
            // A server that was slow to start has taken the probe after all, and holds us to its era.
            self.era = Era::Stateless;
            let refused =
                UpstreamError::NotSent("it speaks no revision of MCP that this node knows".into());
            return self.is_stateless().await.then_some(()).ok_or(refused);
        };
        let initialized = message::request(None, "notifications/initialized", &Object::default());
        match &mut self.transport {
            Transport::Stdio(stdio) => stdio.tell(initialized),
            Transport::Http(http) => http.agree_on(version).tell(initialized).await,
        }
        Ok(())
    }

    fn outgoing<'a>(&self, method: &'a str, params: &Object) -> Outgoing<'a> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let text = match self.era {
            Era::Handshake => message::request(Some(id), method, params),
            Era::Stateless => {
                let meta = params
                    .read::<Object>("_meta")
                    .unwrap_or_default()
                    .with(VERSION_KEY, &STATELESS_VERSION)
                    .with(CAPABILITIES_KEY, &Object::default())
                    .with(CLIENT_KEY, &implementation());
                message::request(Some(id), method, &params.clone().with("_meta", &meta))
            }
        };
        Outgoing {
            id,
            era: self.era,
            method,
            name: header_name(method, params),
            text,
        }
    }

    async fn exchange(&self, outgoing: Outgoing<'_>) -> Result<Reply, UpstreamError> {
        match &self.transport {
            Transport::Stdio(stdio) => stdio.exchange(outgoing).await,
            Transport::Http(http) => http.exchange(outgoing).await,
        }
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let notice = message::request(
            None,
            "notifications/cancelled",
            &Object::default().with("requestId", &self.id),
        );
        match (&self.connection.transport, self.connection.era) {
            (Transport::Stdio(stdio), _) => stdio.abandon(self.id, notice),
            (Transport::Http(http), Era::Handshake) => drop(tokio::spawn(http.tell(notice))),
            // Closing the stream has said it.
            (Transport::Http(_), Era::Stateless) => {}
        }
    }
}

/// The gateway offers a server no capabilities, so a ping is all that it may ask.
pub(super) fn answer_server(id: &RawValue, method: &str) -> String {
    let reply = match method {
        "ping" => Ok(raw(&Object::default())),
        _ => Err(RpcError::method_not_found(StatusCode::OK).object),
    };
    message::response(id, &reply)
}

/// The gateway numbers its own requests, so any other id answers none of them.
pub(super) fn request_number(id: Option<&RawValue>) -> Option<u64> {
    id?.get().parse().ok()
}
