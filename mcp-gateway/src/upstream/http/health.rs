//! Whether a server that keeps its connection fails its requests all the same.

use parking_lot::Mutex;
use reqwest::StatusCode;

use crate::{protocol::primitive::Primitive, wire::error::UpstreamError};

/// A refusal may be of one tool or one moment, so it takes several in a row.
const MAX_REFUSALS: u32 = 3;

/// A server may list its tools and fail every call, so the two are kept apart.
#[derive(Default)]
pub(in crate::upstream) struct Health {
    calls: Mutex<Failures>,
    lists: Mutex<Failures>,
}

/// Since the last success.
#[derive(Default)]
struct Failures {
    refusals: u32,
    /// Never the server's words, which may quote a payload.
    reason: Option<String>,
}

impl Health {
    pub(super) fn note(&self, method: &str, outcome: Result<StatusCode, &UpstreamError>) {
        if Primitive::used_by(method).is_some() {
            self.calls.lock().note(outcome);
            *self.lists.lock() = Failures::default();
        } else if Primitive::listed_by(method) == Some(Primitive::Tools) {
            self.lists.lock().note(outcome);
        }
    }

    pub(in crate::upstream) fn down_because(&self) -> Option<String> {
        let of_calls = self.calls.lock().reason.clone();
        of_calls.or_else(|| self.lists.lock().reason.clone())
    }
}

impl Failures {
    fn note(&mut self, outcome: Result<StatusCode, &UpstreamError>) {
        let refusals = [
            StatusCode::UNAUTHORIZED,
            StatusCode::FORBIDDEN,
            StatusCode::TOO_MANY_REQUESTS,
        ];
        match outcome {
            Ok(status) if status.is_server_error() || status.is_redirection() => {
                self.reason = Some(format!("it answered its last request with HTTP {status}"));
            }
            Ok(status) if refusals.contains(&status) => {
                self.refusals = self.refusals.saturating_add(1);
                self.reason = (self.refusals >= MAX_REFUSALS)
                    .then(|| format!("it answers its requests with HTTP {status}"));
            }
            Ok(_) => *self = Self::default(),
            Err(error) => self.reason = Some(format!("its last request failed: {error}")),
        }
    }
}
