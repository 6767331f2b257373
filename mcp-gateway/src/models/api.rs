//! The routes that are relayed, and the errors that their clients understand.

use std::fmt::Display;

use axum::{
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::wire::error::{ErrorReply, UpstreamError};

pub(super) const ANTHROPIC_VERSION: &str = "anthropic-version";

/// The form of a route's replies.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Api {
    Chat,
    Responses,
    Messages,
    Embeddings,
    /// It only counts a request's tokens.
    Count,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    OpenAi,
    Anthropic,
}

/// What the node answers in its own name.
pub(super) struct Failure {
    pub(super) status: StatusCode,
    pub(super) message: String,
}

impl Api {
    /// Any other route, such as that of batches, could run a model that the Terms do not allow.
    pub(super) fn at(path: &str) -> Option<Self> {
        Some(match without_version(path) {
            "chat/completions" | "completions" => Self::Chat,
            "responses" | "responses/compact" => Self::Responses,
            "messages" => Self::Messages,
            "embeddings" => Self::Embeddings,
            "messages/count_tokens" | "responses/input_tokens" => Self::Count,
            _ => return None,
        })
    }
}

pub(super) fn is_list_of_models(path: &str) -> bool {
    let is_id = |id: &str| {
        id.starts_with(char::is_alphanumeric)
            && id
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "-_.:".contains(letter))
    };
    let path = without_version(path);
    path == "models" || path.strip_prefix("models/").is_some_and(is_id)
}

fn without_version(path: &str) -> &str {
    path.strip_prefix("v1/").unwrap_or(path)
}

impl Dialect {
    pub(super) fn of(headers: &HeaderMap, path: &str) -> Self {
        if headers.contains_key(ANTHROPIC_VERSION)
            || path.ends_with("messages")
            || path.ends_with("count_tokens")
        {
            Self::Anthropic
        } else {
            Self::OpenAi
        }
    }

    /// Both providers' clients repeat a 429 by themselves, and each repeat would be another refusal.
    pub(super) fn respond(self, failure: &Failure) -> Response {
        let no_repeat = failure
            .status
            .is_client_error()
            .then_some([("x-should-retry", "false")]);
        (failure.status, no_repeat, axum::Json(self.body(failure))).into_response()
    }

    /// For a stream that has begun. The clients raise it as an error.
    pub(super) fn event(self, failure: &Failure) -> String {
        format!("event: error\ndata: {}\n\n", self.body(failure))
    }

    fn body(self, Failure { status, message }: &Failure) -> Value {
        let kind = match status.as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            400..500 => "invalid_request_error",
            _ => "api_error",
        };
        match self {
            Self::Anthropic => {
                json!({"type": "error", "error": {"type": kind, "message": message}})
            }
            Self::OpenAi => {
                json!({"error": {"type": kind, "message": message, "param": null, "code": null}})
            }
        }
    }
}

impl Failure {
    pub(super) fn new(status: StatusCode, message: impl Display) -> Self {
        Self {
            status,
            message: message.to_string(),
        }
    }

    pub(super) fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<ErrorReply> for Failure {
    fn from(error: ErrorReply) -> Self {
        Self::new(
            if error.status.is_success() {
                StatusCode::BAD_REQUEST
            } else {
                error.status
            },
            error.message(),
        )
    }
}

impl From<UpstreamError> for Failure {
    fn from(error: UpstreamError) -> Self {
        let what = if matches!(error, UpstreamError::NotSent(_)) {
            "cannot be reached"
        } else {
            "gave no whole reply"
        };
        Self::new(
            StatusCode::BAD_GATEWAY,
            format!("the model's provider {what}: {error}"),
        )
    }
}
