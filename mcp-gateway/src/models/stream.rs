//! Cuts a provider's stream into events, and keeps the bytes that each came as.

use std::num::NonZeroUsize;

use axum::body::BodyDataStream;
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use sse_core::{SseDecoder, SseEvent};

use crate::wire::{
    allowance::{Allowance, Held},
    error::UpstreamError,
    message::MAX_MESSAGE_BYTES,
    web,
};

pub(super) struct RawEvents {
    chunks: BodyDataStream,
    decoder: SseDecoder,
    unread: Bytes,
    read: BytesMut,
    held: Held,
}

/// It has no data if it is only a comment, which keeps the connection alive.
pub(super) struct RawEvent {
    pub(super) bytes: Bytes,
    pub(super) data: Option<String>,
}

impl RawEvents {
    pub(super) fn new(body: axum::body::Body, allowance: &Allowance) -> Self {
        Self {
            chunks: body.into_data_stream(),
            decoder: SseDecoder::with_limit(NonZeroUsize::MIN.saturating_add(MAX_MESSAGE_BYTES)),
            unread: Bytes::new(),
            read: BytesMut::new(),
            held: allowance.begin(),
        }
    }

    /// `None` at the stream's end.
    pub(super) async fn next(&mut self) -> Result<Option<RawEvent>, UpstreamError> {
        loop {
            let before = self.unread.clone();
            let decoded = self.decoder.next(&mut self.unread);
            self.read
                .extend_from_slice(&before[..before.len() - self.unread.len()]);
            self.held.resize(self.read.len())?;
            let data = match decoded {
                Some(Ok(SseEvent::Message(event))) => Some(event.data),
                Some(Ok(_)) => continue,
                Some(Err(_)) => {
                    return Err(UpstreamError::Lost(
                        "an event of its stream is too large".into(),
                    ));
                }
                None if self.read.ends_with(b"\n\n") || self.read.ends_with(b"\r\n\r\n") => None,
                None => {
                    let Some(chunk) = self.chunks.next().await else {
                        return Ok(None);
                    };
                    self.unread = chunk.map_err(|error| web::failure(false, &error))?;
                    continue;
                }
            };
            return Ok(Some(RawEvent {
                bytes: self.read.split().freeze(),
                data,
            }));
        }
    }

    /// Reads on to the end, so that the connection can be used again. Gives the line ends that belong to the last event.
    pub(super) fn finish(self) -> Bytes {
        let mut chunks = self.chunks;
        let ends = self
            .unread
            .iter()
            .take_while(|byte| b"\r\n".contains(byte))
            .count();
        tokio::spawn(tokio::time::timeout(web::SHORT_TIMEOUT, async move {
            while let Some(Ok(_)) = chunks.next().await {}
        }));
        self.unread.slice(..ends)
    }
}
