//! Who sends a request, and how one without a good token is turned away.

use axum::{
    http::{HeaderValue, StatusCode, header, request::Parts},
    response::Response,
};
use tenzro_access::{Access, AccessError, Caller, Sender};

use super::error::ErrorReply;

/// `None` for a request without a token.
pub(crate) fn identify(access: &Access, request: &Parts) -> Result<Option<Caller>, ErrorReply> {
    match access.authenticator.identify(request).caller() {
        Ok(caller) => Ok(Some(caller)),
        // An OAuth client signs in only when it is turned away, and would list just the open tools until then.
        Err(AccessError::Anonymous) if request.uri.query() == Some("auth") => {
            Err(ErrorReply::needs_token())
        }
        Err(AccessError::Anonymous) => Ok(None),
        Err(error @ AccessError::Storage(_)) => Err(ErrorReply::new(
            StatusCode::SERVICE_UNAVAILABLE,
            -32000,
            error,
        )),
        Err(error) => Err(ErrorReply::unauthorized(error)),
    }
}

pub(crate) fn sender_of(caller: Option<&Caller>, request: &Parts) -> Sender {
    caller.map_or_else(
        || Sender::stranger(request),
        |caller| Sender::Known(caller.seat().did()),
    )
}

/// Tells a caller that is turned away where to sign in.
pub(crate) fn challenged(access: &Access, request: &Parts, mut response: Response) -> Response {
    if response.status() == StatusCode::UNAUTHORIZED {
        let metadata = format!(
            "{}/.well-known/oauth-protected-resource{}",
            access.setup.base_url(request),
            request.uri.path()
        );
        let challenge = HeaderValue::try_from(format!("Bearer resource_metadata={metadata:?}"));
        response
            .headers_mut()
            .extend(challenge.map(|challenge| (header::WWW_AUTHENTICATE, challenge)));
    }
    response
}
