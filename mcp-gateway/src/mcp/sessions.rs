//! What a client of the handshake era has set for itself: its log level and its subscriptions.

use std::{collections::HashMap, sync::Arc};

use axum::http::{HeaderValue, StatusCode};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tenzro_access::Seat;
use tokio_util::sync::CancellationToken;

use crate::{
    protocol::visit::{LogLevel, Visit},
    upstream::Watch,
    wire::{error::ErrorReply, message::Answer, object::Object},
};

const MAX_SESSIONS_PER_SEAT: usize = 64;
pub(crate) const MAX_SUBSCRIPTIONS: usize = 256;

#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<Seat, OfSeat>>);

/// By their ids, the one that was used last at the end.
type OfSeat = IndexMap<Option<HeaderValue>, Arc<Interests>>;

#[derive(Default)]
pub(crate) struct Interests {
    pub(crate) ended: CancellationToken,
    pub(crate) log_level: Mutex<Option<LogLevel>>,
    pub(crate) watches: Mutex<HashMap<String, Watch>>,
}

impl Sessions {
    pub(crate) fn open(&self, visit: &Visit) -> Result<Arc<Interests>, ErrorReply> {
        let mut seats = self.0.lock();
        let sessions = seats.entry(visit.caller()?.seat()).or_default();
        let interests = sessions.shift_remove(&visit.session).unwrap_or_default();
        sessions.insert(visit.session.clone(), interests.clone());
        if sessions.len() > MAX_SESSIONS_PER_SEAT {
            let unheard = sessions
                .values()
                .position(|interests| Arc::strong_count(interests) == 1);
            sessions.shift_remove_index(unheard.unwrap_or_default());
        }
        Ok(interests)
    }

    pub(crate) fn end(&self, visit: &Visit) {
        if let Ok(interests) = self.open(visit) {
            interests.watches.lock().clear();
            interests.ended.cancel();
        }
    }

    /// Gives the visit what its session has set.
    pub(crate) fn resume(&self, mut visit: Visit) -> Result<Visit, ErrorReply> {
        if let Some(interests) = self.find(&visit) {
            if interests.ended.is_cancelled() {
                return Err(ErrorReply::new(
                    StatusCode::NOT_FOUND,
                    -32004,
                    "the client has ended this session; initialize again",
                ));
            }
            visit.log_level = *interests.log_level.lock();
        }
        Ok(visit)
    }

    pub(crate) fn set_log_level(&self, visit: &Visit, params: &Object) -> Answer {
        let level = params.read("level").ok_or_else(|| {
            ErrorReply::invalid_params(
                "\"level\" must be one of syslog's, from \"debug\" to \"emergency\"",
            )
        })?;
        *self.open(visit)?.log_level.lock() = Some(level);
        Ok(Object::default())
    }

    pub(crate) fn unsubscribe(&self, visit: &Visit, params: &Object) -> Object {
        if let (Some(interests), Some(uri)) = (self.find(visit), params.read::<String>("uri")) {
            interests.watches.lock().remove(&uri);
        }
        Object::default()
    }

    fn find(&self, visit: &Visit) -> Option<Arc<Interests>> {
        self.0
            .lock()
            .get(&visit.caller.as_ref()?.seat())?
            .get(&visit.session)
            .cloned()
    }
}
