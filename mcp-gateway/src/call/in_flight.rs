//! The calls or the streams that are under way: how many there may be, and how to cancel one.

use std::{collections::HashMap, sync::Arc};

use axum::http::{HeaderValue, StatusCode};
use parking_lot::Mutex;
use tenzro_access::{Caller, Seat, Share, Shares};
use tenzro_primitives::Json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::{protocol::visit::Visit, wire::error::ErrorReply};

const MAX_CALLS: u32 = 2048;
const MAX_CALLS_PER_SEAT: usize = 768;
/// A call keeps its params for as long as it lasts. This much of each counts towards no share.
const FREE_BYTES: usize = 8 << 10;
const MAX_BYTES: usize = 192 << 20;
const MAX_BYTES_PER_SEAT: usize = 64 << 20;
const MAX_STREAMS: u32 = 4096;
const MAX_STREAMS_PER_SEAT: usize = 512;

/// Names a call for `notifications/cancelled`. The agent is part of it, so none cancels another's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct CallKey {
    seat: Seat,
    session: HeaderValue,
    id: String,
}

type Cancellable = Arc<Mutex<HashMap<CallKey, CancellationToken>>>;

pub(crate) struct InFlight {
    what: &'static str,
    most: u32,
    /// Each call holds a permit, so that the node can wait for the last.
    places: Arc<Semaphore>,
    shares: Arc<Shares<Seat>>,
    bytes: Arc<Shares<Seat>>,
    cancellable: Cancellable,
}

/// A call's place, until it is dropped.
pub(crate) struct Place {
    pub(crate) cancelled: CancellationToken,
    key: Option<CallKey>,
    cancellable: Cancellable,
    _permit: OwnedSemaphorePermit,
    _share: Share<Seat>,
    bytes: Share<Seat>,
}

impl CallKey {
    pub(crate) fn of(visit: &Visit, id: &Json) -> Option<Self> {
        Some(Self {
            seat: visit.caller.as_ref()?.seat(),
            session: visit.session.clone()?,
            id: id.get().into(),
        })
    }
}

impl InFlight {
    pub(crate) fn for_calls() -> Self {
        Self::new("calls in flight", MAX_CALLS, MAX_CALLS_PER_SEAT)
    }

    pub(crate) fn for_streams() -> Self {
        Self::new("open streams", MAX_STREAMS, MAX_STREAMS_PER_SEAT)
    }

    fn new(what: &'static str, most: u32, most_per_seat: usize) -> Self {
        Self {
            what,
            most,
            places: Arc::new(Semaphore::new(most as usize)),
            shares: Shares::new(most as usize, most_per_seat),
            bytes: Shares::new(MAX_BYTES, MAX_BYTES_PER_SEAT),
            cancellable: Cancellable::default(),
        }
    }

    /// Overload is refused at once, not queued.
    pub(crate) fn enter(&self, caller: &Caller, key: Option<CallKey>) -> Result<Place, ErrorReply> {
        let full = || {
            let cause = format!(
                "the agent has its share of {}; this request did not run",
                self.what
            );
            ErrorReply::new(StatusCode::SERVICE_UNAVAILABLE, -32005, cause)
        };
        let share = self.shares.take(caller.seat()).ok_or_else(full)?;
        let permit = self
            .places
            .clone()
            .try_acquire_owned()
            .map_err(|_| full())?;
        let cancelled = CancellationToken::new();
        if let Some(key) = &key {
            self.cancellable
                .lock()
                .insert(key.clone(), cancelled.clone());
        }
        Ok(Place {
            cancelled,
            key,
            cancellable: self.cancellable.clone(),
            _permit: permit,
            _share: share,
            bytes: self.bytes.begin(caller.seat()),
        })
    }

    pub(crate) fn cancel(&self, key: &CallKey) {
        if let Some(call) = self.cancellable.lock().get(key) {
            call.cancel();
        }
    }

    pub(crate) async fn drained(&self) {
        drop(self.places.acquire_many(self.most).await);
    }
}

impl Place {
    /// For a call with params of this size.
    pub(crate) fn holding(mut self, bytes: usize) -> Result<Self, ErrorReply> {
        match self.bytes.resize(bytes.saturating_sub(FREE_BYTES)) {
            Some(()) => Ok(self),
            None => Err(ErrorReply::new(
                StatusCode::SERVICE_UNAVAILABLE,
                -32005,
                "too many large calls are in flight; this request did not run",
            )),
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(key) = &self.key {
            self.cancellable.lock().remove(key);
        }
    }
}
