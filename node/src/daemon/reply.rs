//! Counts a reply against its sender until the connection has taken it.

use std::sync::Arc;

use axum::{
    body::{Body, Bytes, HttpBody},
    http::header::CONTENT_LENGTH,
    response::Response,
};
use futures::{StreamExt, stream};
use tenzro_access::{Sender, Shares};

/// A reply up to this size counts for nothing. A larger one leaves in such slices.
const SLICE_BYTES: usize = 32 << 10;

/// `place` is held for as long.
pub fn metered(
    response: Response,
    unread: &Arc<Shares<Sender>>,
    sender: Sender,
    place: impl Send + 'static,
) -> Response {
    let size = response.body().size_hint().exact();
    if size.is_some_and(|size| size <= SLICE_BYTES as u64) {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    parts
        .headers
        .extend(size.map(|size| (CONTENT_LENGTH, size.into())));
    let unread = unread.clone();
    // A whole reply is in memory already, also while the connection does not ask for it.
    let mut whole = size.map(|size| unread.overdraw(sender, size as usize));
    let slices = body.into_data_stream().flat_map(move |chunk| {
        let _held = &place;
        let bytes = chunk.as_ref().map_or(0, Bytes::len);
        let share = whole
            .take()
            .unwrap_or_else(|| unread.overdraw(sender, bytes));
        match chunk {
            Ok(chunk) => stream::iter(sliced(chunk, share).map(Ok)).left_stream(),
            Err(error) => stream::iter([Err(error)]).right_stream(),
        }
    });
    Response::from_parts(parts, Body::from_stream(slices))
}

/// They are copies, since a slice that waits in the connection would keep the whole chunk.
fn sliced(chunk: Bytes, share: impl Send) -> impl Iterator<Item = Bytes> + Send {
    (0..chunk.len()).step_by(SLICE_BYTES).map(move |start| {
        let _held = &share;
        Bytes::copy_from_slice(&chunk[start..chunk.len().min(start + SLICE_BYTES)])
    })
}
