//! An HTTP answer that is no success.
//!
//! A server can run a tool and then answer with any status, so the status alone is no evidence that it turned the request
//! away. It is evidence when a harmless request, in the same session and with the same token, meets the same answer.

use reqwest::{
    StatusCode,
    header::{LOCATION, WWW_AUTHENTICATE},
};
use tokio::time::timeout;

use super::{
    allowance::Allowance,
    error::UpstreamError,
    message::{MAX_MESSAGE_BYTES, Message, Reply, code_of},
    quoting,
    quoting::Secrets,
    web,
    web::Response,
    web::SHORT_TIMEOUT,
};

pub(crate) struct Rejection {
    pub(crate) status: StatusCode,
    challenge: String,
    /// The origin that a redirect leads to.
    elsewhere: Option<String>,
    body: Vec<u8>,
}

impl Rejection {
    /// A body that is too large or too slow says nothing.
    pub(crate) async fn read(response: Response, allowance: Option<&Allowance>) -> Self {
        let headers = response.headers();
        let header = |name| headers.get(name)?.to_str().ok();
        let elsewhere = header(LOCATION).map(|location| match reqwest::Url::parse(location) {
            Ok(url) => url.origin().ascii_serialization(),
            Err(_) => "another path".into(),
        });
        let challenge = header(WWW_AUTHENTICATE).unwrap_or_default().into();
        let status = response.status();
        let body = timeout(
            SHORT_TIMEOUT,
            web::body(response, MAX_MESSAGE_BYTES, allowance),
        )
        .await;
        Self {
            status,
            challenge,
            elsewhere,
            body: body.ok().and_then(Result::ok).unwrap_or_default(),
        }
    }

    /// Whether a server that has run nothing answers so. Many answer a session that they have forgotten with 400, not 404.
    pub(crate) fn may_be_at_the_door(&self, has_session: bool) -> bool {
        let of_sessions = [
            StatusCode::BAD_REQUEST,
            StatusCode::NOT_FOUND,
            StatusCode::GONE,
        ];
        self.status == StatusCode::UNAUTHORIZED
            || (has_session && of_sessions.contains(&self.status))
    }

    /// What to tell the caller, if the request may have run. A JSON-RPC error is passed on, unless a header says more.
    pub(crate) fn into_reply(self, secrets: &Secrets) -> Result<Reply, UpstreamError> {
        let is_all_in_body = quoting::complaints_in(&self.challenge).is_empty();
        self.error()
            .filter(|_| is_all_in_body)
            .ok_or_else(|| UpstreamError::Lost(self.describe(secrets)))
    }

    pub(crate) fn describe(&self, secrets: &Secrets) -> String {
        let mut said: Vec<String> = quoting::message_in(&self.body).into_iter().collect();
        said.extend(quoting::complaints_in(&self.challenge));
        let said: Vec<String> = said.iter().map(|words| secrets.quote(words)).collect();
        let answered = format!("it answered with HTTP {}", self.status);
        match &self.elsewhere {
            Some(origin) if self.status.is_redirection() => format!(
                "{answered} towards {origin}, and the node follows only 307 and 308 within one origin; configure the URL that it leads to"
            ),
            _ if said.is_empty() => answered,
            _ => format!("{answered} ({})", said.join(", ")),
        }
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.status == other.status && self.code() == other.code() && self.words().eq(other.words())
    }

    fn error(&self) -> Option<Reply> {
        match Message::of_server(&self.body) {
            Ok(Message::Response { reply, .. }) if reply.is_err() => Some(reply),
            _ => None,
        }
    }

    fn code(&self) -> Option<i32> {
        code_of(&self.error()?.err()?)
    }

    /// A word with a digit is an id or a time, and differs from one answer to the next.
    fn words(&self) -> impl Iterator<Item = &[u8]> {
        [self.challenge.as_bytes(), &self.body]
            .into_iter()
            .flat_map(|text| {
                text.split(|byte| byte.is_ascii_whitespace() || b"\",:;<>{}".contains(byte))
            })
            .filter(|word| !word.is_empty() && !word.iter().any(u8::is_ascii_digit))
    }
}
