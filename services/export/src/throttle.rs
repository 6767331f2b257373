//! Anyone may ask for a check, so only so many wait, and fewer of any one sender.

use std::{num::NonZeroU32, sync::Arc};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tenzro_access::{RateLimit, Sender, Share, Shares};
use tenzro_runtime::check::Item;

use crate::ExportError;

const MAX_CHECKS_WAITING: usize = 128;
const MAX_CHECKS_OF_ONE: usize = 32;
/// A proof takes as long as some hundred signatures.
const PROOFS_A_SECOND: NonZeroU32 = NonZeroU32::MIN.saturating_add(127);
const PROOFS_A_SECOND_OF_ONE: NonZeroU32 = NonZeroU32::MIN.saturating_add(31);

pub struct Throttle {
    places: Arc<Shares<Sender>>,
    proofs: DefaultDirectRateLimiter,
    proofs_of_each: RateLimit<Sender>,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            places: Shares::new(MAX_CHECKS_WAITING, MAX_CHECKS_OF_ONE),
            proofs: RateLimiter::direct(Quota::per_second(PROOFS_A_SECOND)),
            proofs_of_each: RateLimit::new(Quota::per_second(PROOFS_A_SECOND_OF_ONE)),
        }
    }
}

impl Throttle {
    /// A place among those who wait, or a refusal at once.
    pub fn admit(&self, sender: Sender, items: &[Item]) -> Result<Share<Sender>, ExportError> {
        let place = self
            .places
            .take(sender)
            .ok_or_else(|| ExportError::Busy("your share of checks are waiting".into()))?;
        let proofs = items
            .iter()
            .filter(|item| matches!(item, Item::FinalityProof(_)))
            .count();
        if NonZeroU32::new(proofs as u32).is_some_and(|proofs| !self.has_time_for(sender, proofs)) {
            return Err(ExportError::Busy(format!(
                "this node checks {PROOFS_A_SECOND_OF_ONE} finality proofs a second for one sender, and {PROOFS_A_SECOND} for all"
            )));
        }
        Ok(place)
    }

    fn has_time_for(&self, sender: Sender, proofs: NonZeroU32) -> bool {
        self.proofs_of_each.admits_all(&sender, proofs)
            && matches!(self.proofs.check_n(proofs), Ok(Ok(())))
    }
}
