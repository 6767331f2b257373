//! What was served lately, so that a copy of it is not.

use std::{collections::BTreeSet, time::Duration};

use parking_lot::Mutex;
use tenzro_primitives::{Digest, Timestamp};

use crate::AccessError;

/// Long enough for a person to find their passkey.
pub(crate) const REQUEST_WINDOW: Duration = Duration::from_secs(600);
const MAX_REMEMBERED: usize = 1_000_000;

pub(crate) struct Recent {
    /// How far a request's time may be from the node's.
    window: Duration,
    seen: Mutex<BTreeSet<(Timestamp, Digest)>>,
}

impl Recent {
    pub(crate) fn new(window: Duration) -> Self {
        Self {
            window,
            seen: Mutex::default(),
        }
    }

    pub(crate) fn use_once(
        &self,
        time: Timestamp,
        id: Digest,
        now: Timestamp,
    ) -> Result<(), AccessError> {
        if time.distance(now) > self.window {
            return Err(AccessError::Stale);
        }
        let mut seen = self.seen.lock();
        while seen
            .first()
            .is_some_and(|(time, _)| now.since(*time) > self.window)
        {
            seen.pop_first();
        }
        if seen.len() >= MAX_REMEMBERED {
            return Err(AccessError::Busy);
        }
        seen.insert((time, id))
            .then_some(())
            .ok_or(AccessError::Replayed)
    }
}
