//! Reads a caller's request, and writes a reply in one piece.

use axum::{
    body::{Body, Bytes},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use tenzro_access::Caller;
use tenzro_primitives::Json;

use super::{
    error::ErrorReply,
    message,
    message::{Answer, MAX_MESSAGE_BYTES},
};

/// Room for sixteen hybrid items many times over.
const MAX_ANONYMOUS_BYTES: usize = 1 << 20;

/// The listener has read the body already, within its sender's share and in time. Only this route's limit is left to check.
pub(crate) async fn read_body(body: Body, caller: Option<&Caller>) -> Result<Bytes, ErrorReply> {
    let limit = caller.map_or(MAX_ANONYMOUS_BYTES, |_| MAX_MESSAGE_BYTES);
    axum::body::to_bytes(body, limit).await.map_err(|_| {
        ErrorReply::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            -32005,
            format!("the body is over the limit of {} MiB", limit >> 20),
        )
    })
}

pub(crate) fn respond(id: &Json, answer: Answer) -> Response {
    let status = answer
        .as_ref()
        .err()
        .map_or(StatusCode::OK, |error| error.status);
    (
        status,
        [(header::CONTENT_TYPE, "application/json")],
        text_of(id, answer),
    )
        .into_response()
}

pub(crate) fn text_of(id: &Json, answer: Answer) -> String {
    message::response(
        id,
        &answer
            .map(|result| result.to_json())
            .map_err(|error| error.object),
    )
}
