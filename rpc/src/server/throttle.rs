//! Anyone may ask for a check, so only so many wait.

use std::{num::NonZeroU32, sync::Arc};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tenzro_runtime::check::Item;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::RpcError;

const MAX_CHECKS_WAITING: usize = 128;
/// A proof takes as long as some hundred signatures.
const PROOFS_A_SECOND: NonZeroU32 = NonZeroU32::MIN.saturating_add(31);

pub(super) struct Throttle {
    places: Arc<Semaphore>,
    proofs: DefaultDirectRateLimiter,
}

impl Throttle {
    pub(super) fn new() -> Self {
        Self {
            places: Semaphore::new(MAX_CHECKS_WAITING).into(),
            proofs: RateLimiter::direct(Quota::per_second(PROOFS_A_SECOND)),
        }
    }

    /// A place among those who wait, or a refusal at once.
    pub(super) fn admit(&self, items: &[Item]) -> Result<OwnedSemaphorePermit, RpcError> {
        let refusal = |what| {
            RpcError::new(
                RpcError::OVER_LIMIT,
                format!("{what}; try again in a second"),
            )
        };
        let place = self
            .places
            .clone()
            .try_acquire_owned()
            .map_err(|_| refusal(format!("{MAX_CHECKS_WAITING} checks are waiting")))?;
        let proofs = items
            .iter()
            .filter(|item| matches!(item, Item::FinalityProof(_)))
            .count();
        match NonZeroU32::new(proofs as u32).map(|proofs| self.proofs.check_n(proofs)) {
            None | Some(Ok(Ok(()))) => Ok(place),
            Some(_) => Err(refusal(format!(
                "this node checks {PROOFS_A_SECOND} finality proofs a second"
            ))),
        }
    }
}
