//! An HTTP answer that may mean that a server has turned a request away at its door.
//!
//! A server can run a tool and then answer 400, 401 or 404, so the status alone is no evidence. It is
//! evidence when a harmless request, in the same session and with the same token, meets the same answer.

use reqwest::{
    Response, StatusCode,
    header::{HeaderValue, WWW_AUTHENTICATE},
};

use super::UpstreamError;
use crate::{
    message::{Reply, code_of},
    web,
};

/// A door says little. What is longer is the answer of something behind it.
const MAX_BYTES: usize = 256 << 10;

pub(super) struct Rejection {
    pub(super) status: StatusCode,
    challenge: Option<HeaderValue>,
    body: Vec<u8>,
}

impl Rejection {
    /// Many servers answer a session that they have forgotten with 400, where the specification has 404.
    pub(super) fn may_be(status: StatusCode, has_session: bool) -> bool {
        status == StatusCode::UNAUTHORIZED
            || (has_session && [StatusCode::NOT_FOUND, StatusCode::BAD_REQUEST].contains(&status))
    }

    pub(super) async fn read(response: Response) -> Result<Self, UpstreamError> {
        Ok(Self {
            status: response.status(),
            challenge: response.headers().get(WWW_AUTHENTICATE).cloned(),
            body: web::body(response, MAX_BYTES, None).await?,
        })
    }

    /// What to tell the caller, if the request may have run.
    pub(super) fn into_reply(self) -> Result<Reply, UpstreamError> {
        web::reply_in(self.status, &self.body)
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.status == other.status && self.code() == other.code() && self.words().eq(other.words())
    }

    fn code(&self) -> Option<i32> {
        code_of(&web::reply_in(self.status, &self.body).ok()?.err()?)
    }

    /// A word with a digit is an id or a time, and differs from one answer to the next.
    fn words(&self) -> impl Iterator<Item = &[u8]> {
        let challenge = self.challenge.as_ref().map(HeaderValue::as_bytes);
        [challenge.unwrap_or_default(), &self.body]
            .into_iter()
            .flat_map(|text| {
                text.split(|byte| byte.is_ascii_whitespace() || b"\",:;<>{}".contains(byte))
            })
            .filter(|word| !word.is_empty() && !word.iter().any(u8::is_ascii_digit))
    }
}
