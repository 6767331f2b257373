//! Asks an RFC 3161 authority for a timestamp.

use std::time::Duration;

use reqwest::{Url, header::CONTENT_TYPE};
use tenzro_primitives::Digest;
use tenzro_timestamp::{MAX_TOKEN_BYTES, TimestampError, Token};

use crate::client::{builder, deepest_cause};

const PATIENCE: Duration = Duration::from_secs(10);

/// No message holds the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuthorityError {
    #[error("the timestamp authority gives no token: {0}")]
    Unreachable(String),
    #[error("the timestamp authority's reply has over {} KiB", MAX_TOKEN_BYTES >> 10)]
    TooLarge,
    #[error("the timestamp authority's reply is of no use: {0}")]
    Reply(#[from] TimestampError),
    #[error(transparent)]
    Nonce(#[from] tenzro_identity::IdentityError),
}

/// The token is for this digest and this request. Whether its authority deserves trust is for the auditor to say.
/// The reply comes with it, since that is the form in which other tools keep one.
pub async fn request_timestamp(
    authority: &Url,
    digest: Digest,
) -> Result<(Token, Vec<u8>), AuthorityError> {
    let random = tenzro_identity::random_bytes()?;
    let nonce = std::array::from_fn(|index| random[index]);
    let failed = |error| AuthorityError::Unreachable(deepest_cause(error));
    let request = builder(authority)
        .timeout(PATIENCE)
        .build()
        .map_err(failed)?
        .post(authority.clone());
    let request = request
        .header(CONTENT_TYPE, "application/timestamp-query")
        .body(tenzro_timestamp::request(digest, nonce)?);
    let mut response = request
        .send()
        .await
        .and_then(|response| response.error_for_status())
        .map_err(failed)?;
    let mut reply = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        reply.extend(chunk);
        if reply.len() > MAX_TOKEN_BYTES {
            return Err(AuthorityError::TooLarge);
        }
    }
    Ok((Token::answering(&reply, digest, nonce)?, reply))
}
