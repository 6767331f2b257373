//! The calls that are under way: how many there may be, and how to cancel one.

use std::{collections::HashMap, sync::Arc};

use axum::http::{HeaderValue, StatusCode};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tenzro_access::Caller;
use tenzro_primitives::Did;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::message::RpcError;

const MAX_CALLS: u32 = 1024;
/// One agent cannot take every place.
const MAX_CALLS_PER_AGENT: usize = 768;

/// Names a call for `notifications/cancelled`. The agent is part of it, so none cancels another's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct CallKey {
    agent: Did,
    session: HeaderValue,
    id: String,
}

type Cancellable = Arc<Mutex<HashMap<CallKey, CancellationToken>>>;

pub(crate) struct InFlight {
    places: Arc<Semaphore>,
    /// Each call holds a clone of its agent's share, so the count of references counts the calls.
    shares: Mutex<HashMap<Did, Arc<()>>>,
    cancellable: Cancellable,
}

/// A call's place, until it is dropped.
pub(crate) struct Place {
    pub(crate) cancelled: CancellationToken,
    key: Option<CallKey>,
    cancellable: Cancellable,
    _permit: OwnedSemaphorePermit,
    _share: Arc<()>,
}

impl CallKey {
    pub(crate) fn new(caller: Caller, session: &HeaderValue, id: &RawValue) -> Self {
        Self {
            agent: caller.agent(),
            session: session.clone(),
            id: id.get().into(),
        }
    }
}

impl Default for InFlight {
    fn default() -> Self {
        Self {
            places: Arc::new(Semaphore::new(MAX_CALLS as usize)),
            shares: Mutex::default(),
            cancellable: Cancellable::default(),
        }
    }
}

impl InFlight {
    /// Overload is refused at once, not queued.
    pub(crate) fn enter(&self, caller: Caller, key: Option<CallKey>) -> Result<Place, RpcError> {
        let full = |whose: String| {
            RpcError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                -32005,
                format!("{whose} calls in flight; this one did not run"),
            )
        };
        let share = {
            let mut shares = self.shares.lock();
            let share = shares.entry(caller.agent()).or_default();
            if Arc::strong_count(share) > MAX_CALLS_PER_AGENT {
                return Err(full(format!("the agent has {MAX_CALLS_PER_AGENT}")));
            }
            share.clone()
        };
        let permit = self
            .places
            .clone()
            .try_acquire_owned()
            .map_err(|_| full(format!("the node has {MAX_CALLS}")))?;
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
        })
    }

    pub(crate) fn cancel(&self, key: &CallKey) {
        if let Some(call) = self.cancellable.lock().get(key) {
            call.cancel();
        }
    }

    pub(crate) async fn drained(&self) {
        drop(self.places.acquire_many(MAX_CALLS).await);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(key) = &self.key {
            self.cancellable.lock().remove(key);
        }
    }
}
