//! Anyone may ask for a check, and checks must leave the processor to recording and consensus.

use std::{
    num::{NonZero, NonZeroU32},
    thread::available_parallelism,
};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tenzro_runtime::check::Item;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::RpcError;

const MAX_CHECKS_WAITING: usize = 128;
/// A proof takes as long as some hundred signatures.
const PROOFS_A_SECOND: NonZeroU32 = NonZeroU32::MIN.saturating_add(31);

pub(super) struct Throttle {
    places: Semaphore,
    cores: Semaphore,
    proofs: DefaultDirectRateLimiter,
}

impl Throttle {
    pub(super) fn new() -> Self {
        let cores = available_parallelism().map_or(1, NonZero::get);
        Self {
            places: Semaphore::new(MAX_CHECKS_WAITING),
            cores: Semaphore::new((cores - 1).max(1)),
            proofs: RateLimiter::direct(Quota::per_second(PROOFS_A_SECOND)),
        }
    }

    /// A place among those who wait, or a refusal at once.
    pub(super) fn admit(&self, items: &[Item]) -> Result<SemaphorePermit<'_>, RpcError> {
        let refusal = |what| {
            RpcError::new(
                RpcError::OVER_LIMIT,
                format!("{what}; try again in a second"),
            )
        };
        let place = self
            .places
            .try_acquire()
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

    /// Runs the work on one of the cores that checks may use: all but one.
    pub(super) async fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _core = self.cores.acquire().await;
        tokio::task::block_in_place(work)
    }
}
