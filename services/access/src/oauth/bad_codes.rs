//! Each code that a browser brings is put to the provider, whose own rate limit all sign-ins and renewals share.

use std::{
    num::NonZeroU32,
    time::{Duration, Instant},
};

use governor::Quota;
use quick_cache::sync::Cache;

use crate::{RateLimit, Sender, SignInError};

const A_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(19);
const PAUSE: Duration = Duration::from_secs(60);
const MAX_PAUSED: usize = 16_384;

pub(super) struct BadCodes {
    counts: RateLimit<Sender>,
    paused: Cache<Sender, Instant>,
}

impl Default for BadCodes {
    fn default() -> Self {
        Self {
            counts: RateLimit::new(Quota::per_minute(A_MINUTE)),
            paused: Cache::new(MAX_PAUSED),
        }
    }
}

impl BadCodes {
    pub(super) fn check(&self, sender: Sender) -> Result<(), SignInError> {
        let may_try = self
            .paused
            .get(&sender)
            .is_none_or(|since| since.elapsed() > PAUSE);
        may_try.then_some(()).ok_or_else(|| {
            SignInError::Unavailable(
                "too many sign-ins from your address have failed; wait a minute".into(),
            )
        })
    }

    pub(super) fn note(&self, sender: Sender) {
        if !self.counts.admits(&sender) {
            self.paused.insert(sender, Instant::now());
        }
    }
}
