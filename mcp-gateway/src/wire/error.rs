//! The two ways in which a request fails: as its caller is told, and on the way to a server.

use std::fmt::Display;

use axum::http::StatusCode;
use serde::Serialize;
use tenzro_primitives::Json;

use super::object::Object;

pub(crate) const REFUSED: i32 = -32003;

pub(crate) const INTERNAL_ERROR: i32 = -32603;

/// A JSON-RPC error, with the HTTP status that it travels under.
#[derive(Clone)]
pub(crate) struct ErrorReply {
    pub(crate) status: StatusCode,
    pub(crate) object: Json,
}

impl ErrorReply {
    pub(crate) fn new(status: StatusCode, code: i32, message: impl Display) -> Self {
        Self::with_data(status, code, message, None::<()>)
    }

    pub(crate) fn with_data(
        status: StatusCode,
        code: i32,
        message: impl Display,
        data: Option<impl Serialize>,
    ) -> Self {
        let mut object = Object::default()
            .with("code", &code)
            .with("message", &message.to_string());
        if let Some(data) = data {
            object.set("data", &data);
        }
        Self {
            status,
            object: object.to_json(),
        }
    }

    pub(crate) fn message(&self) -> String {
        Object::parse(&self.object)
            .and_then(|object| object.read("message"))
            .unwrap_or_default()
    }

    pub(crate) fn invalid_request(message: &str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, -32600, message)
    }

    pub(crate) fn method_not_found(status: StatusCode) -> Self {
        Self::new(status, -32601, "Method not found")
    }

    pub(crate) fn invalid_params(message: impl Display) -> Self {
        Self::new(StatusCode::OK, -32602, message)
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::new(StatusCode::OK, INTERNAL_ERROR, message)
    }

    pub(crate) fn unauthorized(message: impl Display) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, -32001, message)
    }

    pub(crate) fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, -32000, message)
    }

    pub(crate) fn needs_token() -> Self {
        Self::unauthorized(
            "this needs an agent's access token, sent as `Authorization: Bearer TOKEN`",
        )
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum UpstreamError {
    /// The request did not reach the tool.
    #[error("{0}")]
    NotSent(String),
    /// The same, and another attempt may succeed: the server has refused its session or its token.
    #[error("{0}")]
    TurnedAway(String),
    /// The request may have reached the tool.
    #[error("{0}")]
    Lost(String),
    #[error("the server asked for something that the caller did not give")]
    Unanswered,
}
