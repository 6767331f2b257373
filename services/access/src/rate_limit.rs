//! How often each sender may do something.

use std::{hash::Hash, num::NonZeroU32};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

/// Past this many, those are forgotten whose quota is whole again.
const MAX_SENDERS_REMEMBERED: usize = 100_000;

pub struct RateLimit<K: Clone + Eq + Hash>(DefaultKeyedRateLimiter<K>);

impl<K: Clone + Eq + Hash> RateLimit<K> {
    pub fn new(quota: Quota) -> Self {
        Self(RateLimiter::keyed(quota))
    }

    pub fn admits(&self, sender: &K) -> bool {
        self.admits_all(sender, NonZeroU32::MIN)
    }

    pub fn admits_all(&self, sender: &K, count: NonZeroU32) -> bool {
        if self.0.len() > MAX_SENDERS_REMEMBERED {
            self.0.retain_recent();
        }
        matches!(self.0.check_key_n(sender, count), Ok(Ok(())))
    }
}
