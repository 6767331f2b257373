//! Finds out whether a server has turned a request away before it could run, and readies the next attempt.

use reqwest::StatusCode;
use tenzro_primitives::Json;
use tokio::time::timeout;

use super::{Answered, Http};
use crate::{
    protocol::primitive::Primitive,
    upstream::request::Outgoing,
    wire::{
        error::UpstreamError, message::Reply, quoting, rejection::Rejection, web,
        web::SHORT_TIMEOUT,
    },
};

const FORGOTTEN: &str = "it has forgotten its session";
/// What a URL answers once its server has gone, or has been replaced by one of another revision.
const OF_ANOTHER_SERVER: [StatusCode; 4] = [
    StatusCode::BAD_REQUEST,
    StatusCode::NOT_FOUND,
    StatusCode::METHOD_NOT_ALLOWED,
    StatusCode::GONE,
];

impl Http {
    pub(super) async fn rejected(
        &self,
        rejection: Rejection,
        is_call: bool,
        probe: Outgoing<'_>,
        token: Option<String>,
    ) -> Result<Reply, UpstreamError> {
        let secrets = self.wire.secrets(token.as_deref());
        let has_session = self.wire.has_session();
        if web::is_transient(rejection.status) && !is_call {
            return Err(UpstreamError::Lost(rejection.describe(&secrets)));
        }
        if !rejection.may_be_at_the_door(has_session) {
            if has_session && !web::is_transient(rejection.status) {
                self.check_session(probe, token).await;
            } else if is_call && OF_ANOTHER_SERVER.contains(&rejection.status) {
                self.check_still_there(probe, token).await;
            }
            return rejection.into_reply(&secrets);
        }
        match self.ask_again(probe, token.as_deref()).await {
            Some(Answered::Rejected(of_probe)) if of_probe.may_be_at_the_door(has_session) => {
                let cause = self.mend(&of_probe, token).await;
                if rejection.is_like(&of_probe) {
                    Err(cause)
                } else {
                    rejection.into_reply(&secrets)
                }
            }
            _ => rejection.into_reply(&secrets),
        }
    }

    /// Gives up a session in which even a harmless request fails, so that a later call gets a new one.
    pub(super) async fn check_session(&self, probe: Outgoing<'_>, token: Option<String>) {
        let is_forgotten = match self.ask_again(probe, token.as_deref()).await {
            Some(Answered::Rejected(rejection)) => !web::is_transient(rejection.status),
            Some(Answered::Reply(Err(error))) => blames_session(&error),
            _ => false,
        };
        if is_forgotten {
            self.close(UpstreamError::NotSent(FORGOTTEN.into()));
        }
    }

    /// The same without a session. A later call then asks anew which revision the server speaks.
    async fn check_still_there(&self, probe: Outgoing<'_>, token: Option<String>) {
        if Primitive::listed_by(probe.request.method) == Some(Primitive::Tools)
            && let Some(Answered::Rejected(rejection)) =
                self.ask_again(probe, token.as_deref()).await
            && OF_ANOTHER_SERVER.contains(&rejection.status)
        {
            self.close(UpstreamError::NotSent(format!(
                "it answers its requests with HTTP {}",
                rejection.status
            )));
        }
    }

    /// Gets a new token or gives up the session, and says why the server turns requests away.
    pub(super) async fn mend(&self, rejection: &Rejection, token: Option<String>) -> UpstreamError {
        let words = rejection.describe(&self.wire.secrets(token.as_deref()));
        if rejection.status != StatusCode::UNAUTHORIZED {
            return self.close(UpstreamError::TurnedAway(FORGOTTEN.into()));
        }
        let Some(login) = &self.wire.login else {
            return self.close(UpstreamError::TurnedAway(format!(
                "{words}; check the credentials in its \"headers\""
            )));
        };
        if login.renew(token).await.is_some() {
            return UpstreamError::TurnedAway(format!("{words} to the token of its login"));
        }
        let board = &self.inbox.board;
        let advice = match &board.profile.account {
            Some(account) => format!("{words}, and {}", account.advice()),
            None => format!(
                "{words}; if it wants a login, its operator can run `tenzro upstream login {}`",
                board.site.name
            ),
        };
        // A server that has restarted may refuse only the session.
        self.close(if self.wire.has_session() {
            UpstreamError::TurnedAway(advice)
        } else {
            UpstreamError::NotSent(advice)
        })
    }

    async fn ask_again(&self, probe: Outgoing<'_>, token: Option<&str>) -> Option<Answered> {
        timeout(SHORT_TIMEOUT, self.once(probe, token))
            .await
            .ok()?
            .ok()
    }
}

/// Some servers answer a session that they do not know with HTTP 200 and a JSON-RPC error.
pub(super) fn blames_session(error: &Json) -> bool {
    let message = quoting::message_in(error.get().as_bytes())
        .unwrap_or_default()
        .to_lowercase();
    message.contains("session") || message.contains("initializ")
}
