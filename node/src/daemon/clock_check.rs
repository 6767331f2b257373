//! Holds a member's clock against the chain's. The chain takes no commit from a clock that is off, so no call may be dated by one.
//!
//! A block's time is near the clocks of over two thirds of the validators, as of when it was made. An old block says
//! nothing, so a doubt is settled by asking for new ones.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use tenzro_consensus::Chain;
use tenzro_primitives::Clock;
use tenzro_runtime::state::{State, keys};
use tenzro_store::Store;

/// One proposer's clock may be near the limit itself, and one block may have been made before it was asked for.
const BLOCKS_TO_CONVICT: usize = 2;

pub struct ClockCheck {
    store: Arc<Store>,
    chain: Arc<Chain>,
    clock: Arc<dyn Clock>,
    /// Zero while the clock is right, or not known to be wrong.
    ahead_s: AtomicI64,
}

impl ClockCheck {
    pub fn new(store: Arc<Store>, chain: Arc<Chain>, clock: Arc<dyn Clock>) -> Arc<Self> {
        Arc::new(Self {
            store,
            chain,
            clock,
            ahead_s: AtomicI64::new(0),
        })
    }

    pub fn error_s(&self) -> Option<i64> {
        Some(self.ahead_s.load(Ordering::Relaxed)).filter(|seconds| *seconds != 0)
    }

    /// Checks once, as far as the peers let it, and then at each block. A node without peers has nothing to check against.
    pub async fn start(self: Arc<Self>) {
        if self.chain.peers().is_none() {
            return;
        }
        let mut tip = self.store.watch_tip();
        self.check().await;
        tokio::spawn(async move {
            while tip.changed().await.is_ok() {
                self.check().await;
                if self.error_s().is_some() {
                    // Its own requests must not keep the chain busy.
                    tip.mark_unchanged();
                }
            }
        });
    }

    async fn check(&self) {
        let mut asked = 0;
        while let Some(ahead_s) = self.difference_s() {
            if asked == BLOCKS_TO_CONVICT {
                if self.ahead_s.swap(ahead_s, Ordering::Relaxed) == 0 {
                    tracing::error!(
                        ahead_s,
                        "the node's clock is not the chain's, and every call is refused"
                    );
                }
                return;
            }
            self.chain.caught_up().await;
            if self.chain.peers() == Some(0) || self.chain.fresh_block().await.is_err() {
                return;
            }
            asked += 1;
        }
        self.ahead_s.store(0, Ordering::Relaxed);
    }

    /// From the latest block's time, if it is more than the chain allows.
    fn difference_s(&self) -> Option<i64> {
        let allowed = self
            .store
            .latest_state()
            .require(keys::Rules {})
            .map_or(Duration::MAX, |rules| rules.clock_skew());
        let now = self.clock.now();
        let block = self.store.tip().time;
        let seconds = i64::try_from(now.distance(block).as_secs()).unwrap_or(i64::MAX);
        (now.distance(block) > allowed).then_some(if now > block { seconds } else { -seconds })
    }
}
