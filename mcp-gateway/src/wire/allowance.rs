//! The memory that servers can fill on one agent's behalf, with what it has not read yet.

use std::sync::Arc;

use tenzro_access::{Access, Seat, Sender, Share, Shares};

use super::error::UpstreamError;

/// Of a reply, this much counts towards no share, so that small calls go on while large ones fail.
const FREE_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub(crate) struct Allowance {
    shares: Arc<Shares<Sender>>,
    seat: Sender,
}

/// The room of one reply, until this is dropped.
pub(crate) struct Held(Share<Sender>);

impl Allowance {
    pub(crate) fn of(access: &Access, seat: Seat) -> Self {
        let seat = Sender::Known(seat.did());
        Self {
            shares: access.unread.of(seat).clone(),
            seat,
        }
    }

    pub(crate) fn begin(&self) -> Held {
        Held(self.shares.begin(self.seat))
    }

    /// For one of the many messages that a stream can queue. All of it counts.
    pub(crate) fn queue(&self, bytes: usize) -> Option<Held> {
        let mut held = self.begin();
        held.0.resize(bytes).map(|()| held)
    }
}

impl Held {
    pub(crate) fn resize(&mut self, bytes: usize) -> Result<(), UpstreamError> {
        self.0
            .resize(bytes.saturating_sub(FREE_BYTES))
            .ok_or_else(|| {
                UpstreamError::Lost(
                    "its reply found no room beside the agent's other unread replies".into(),
                )
            })
    }
}
