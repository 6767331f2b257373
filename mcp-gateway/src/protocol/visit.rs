//! Who asks, at which endpoint, and what their client can do.

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderValue, header::ACCEPT};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use tenzro_access::{Caller, Sender};
use tenzro_audit::Surface;
use tenzro_primitives::Json;

use super::{
    param_headers,
    revision::{CAPABILITIES_KEY, Era, LOG_LEVEL_KEY, SESSION_HEADER, TASKS_EXTENSION},
};
use crate::wire::{
    error::ErrorReply,
    message::{Note, is_id, random_id},
    object::Object,
    trace,
};

/// The capabilities that let a server ask something of a client.
pub(crate) const ASKS: [&str; 3] = ["sampling", "elicitation", "roots"];
const MAX_CAPABILITIES_BYTES: usize = 2048;

#[derive(Clone)]
pub(crate) struct Visit {
    pub(crate) caller: Option<Caller>,
    pub(crate) sender: Sender,
    /// The NAME of `/mcp/NAME`.
    pub(crate) upstream: Option<String>,
    pub(crate) surface: Surface,
    pub(crate) era: Era,
    pub(crate) session: Option<HeaderValue>,
    pub(crate) capabilities: Arc<Object>,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) progress_token: Option<Json>,
    pub(crate) param_headers: HeaderMap,
    pub(crate) trace: HeaderMap,
    pub(crate) takes_stream: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

impl Visit {
    /// As far as the headers tell.
    pub(crate) fn new(
        caller: Option<Caller>,
        sender: Sender,
        upstream: Option<String>,
        surface: Surface,
        headers: &HeaderMap,
    ) -> Self {
        let session = headers
            .get(SESSION_HEADER)
            .filter(|session| session.len() <= 2 * MAX_CAPABILITIES_BYTES)
            .cloned();
        let capabilities = session.as_ref().and_then(|session| {
            let (_, declared) = session.to_str().ok()?.split_once('.')?;
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(declared).ok()?).ok()
        });
        let accepts = |value: &HeaderValue| {
            value
                .to_str()
                .is_ok_and(|types| types.to_ascii_lowercase().contains("text/event-stream"))
        };
        Self {
            caller,
            sender,
            upstream,
            surface,
            era: Era::Handshake,
            session,
            capabilities: Arc::new(bounded(capabilities.unwrap_or_default())),
            log_level: None,
            progress_token: None,
            param_headers: param_headers::among(headers),
            trace: trace::among(headers),
            takes_stream: headers.get_all(ACCEPT).iter().any(accepts),
        }
    }

    pub(crate) fn read_request(
        &mut self,
        headers: &HeaderMap,
        method: &str,
        params: &Object,
    ) -> Result<(), ErrorReply> {
        let mut meta: Object = params.object("_meta").unwrap_or_default();
        self.era = Era::of_request(headers, method, params, &meta)?;
        self.progress_token = meta
            .take("progressToken")
            .filter(|token| is_id(token.get()));
        if self.era == Era::Stateless {
            self.capabilities =
                Arc::new(bounded(meta.object(CAPABILITIES_KEY).unwrap_or_default()));
            self.log_level = meta.read(LOG_LEVEL_KEY);
        }
        Ok(())
    }

    pub(crate) fn caller(&self) -> Result<Caller, ErrorReply> {
        self.caller.clone().ok_or_else(ErrorReply::needs_token)
    }

    /// The least severe log message that the caller wants. Before 2026-07-28, saying nothing meant all.
    pub(crate) fn wanted_logs(&self) -> Option<LogLevel> {
        self.log_level
            .or((self.era == Era::Handshake).then_some(LogLevel::Debug))
    }

    pub(crate) fn declares_tasks(&self) -> bool {
        self.era == Era::Stateless
            && self
                .capabilities
                .object("extensions")
                .is_some_and(|extensions| extensions.contains_key(TASKS_EXTENSION))
    }

    /// A server's notification as this caller is to get it, if at all.
    pub(crate) fn pass(&self, mut note: Note) -> Option<Note> {
        match note.method.as_str() {
            Note::PROGRESS => note
                .params
                .set("progressToken", self.progress_token.as_ref()?),
            Note::LOG if note.params.read::<LogLevel>("level")? < self.wanted_logs()? => {
                return None;
            }
            Note::CANCELLED if self.era == Era::Stateless => return None,
            _ => {}
        }
        self.takes_stream.then_some(note)
    }
}

/// A session's id carries its client's capabilities, so it holds across a restart and costs the node nothing.
pub(crate) fn new_session(capabilities: Object) -> Option<HeaderValue> {
    let declared = BASE64_URL_SAFE_NO_PAD.encode(Json::of(&bounded(capabilities)).get());
    format!("{}.{declared}", random_id().ok()?).try_into().ok()
}

/// The gateway runs no tasks on a client's behalf, and keeps no more than it can put in a header.
fn bounded(mut capabilities: Object) -> Object {
    capabilities.take("tasks");
    if !capabilities.is_empty() && capabilities.to_json().get().len() > MAX_CAPABILITIES_BYTES {
        capabilities.retain(|name, value| {
            ASKS.contains(&name.as_str()) && value.get().len() < MAX_CAPABILITIES_BYTES / 4
        });
    }
    capabilities.sort_keys();
    capabilities
}
