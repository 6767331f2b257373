//! When a block is due.
//!
//! The engine has no switch for empty blocks, so a validator does not start a height until there is a
//! reason. Its timeouts start with the height, so a dead proposer costs seconds and not an idle period.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use malachite::app::types::PeerId;
use tenzro_primitives::Height;
use tenzro_runtime::state::{State, StateError, keys};
use tokio::{sync::watch, time::timeout};

use crate::Setup;

/// Anyone can ask a network for a block, so it makes one for that reason no more often than this.
const NUDGE_PAUSE: Duration = Duration::from_secs(2);
/// An approved proposal that applies within this many blocks does not wait for other work to make them.
const DRIVE_BLOCKS: u64 = 100;
/// How long a starting node waits to hear from the peers that it dials, so that its first messages reach them.
const WARM_UP: Duration = Duration::from_secs(3);
/// A peer tells its height every second, once it has a block.
const SILENCE: Duration = Duration::from_secs(10);

pub(crate) struct Pace {
    setup: Arc<Setup>,
    reasons: watch::Sender<Reasons>,
}

#[derive(Default)]
struct Reasons {
    has_transactions: bool,
    /// The latest height that its proposer has offered a block for.
    offered: Height,
    /// The latest block that came by sync.
    synced: Option<Height>,
    /// The block after which someone wants another.
    nudged: Option<Height>,
    /// Each peer's latest block, by its own word.
    peers: HashMap<PeerId, (Height, Instant)>,
    /// When this node started the height that is not decided yet.
    owed_since: Option<Instant>,
}

impl Pace {
    pub(crate) fn new(setup: Arc<Setup>) -> Self {
        Self {
            setup,
            reasons: watch::Sender::default(),
        }
    }

    pub(crate) fn set_has_transactions(&self, has_transactions: bool) {
        self.reasons
            .send_modify(|reasons| reasons.has_transactions = has_transactions);
    }

    pub(crate) fn offered(&self, height: Height) {
        self.reasons.send_modify(|reasons| reasons.offered = height);
    }

    pub(crate) fn synced(&self, height: Height) {
        self.reasons
            .send_modify(|reasons| reasons.synced = Some(height));
    }

    pub(crate) fn nudge(&self, after: Height) {
        if after == self.setup.store.tip().height {
            self.reasons
                .send_modify(|reasons| reasons.nudged = Some(after));
        }
    }

    pub(crate) fn heard_from(&self, peer: PeerId, its_tip: Height) {
        let tip = self.setup.store.tip().height;
        self.reasons.send_if_modified(|reasons| {
            reasons
                .peers
                .insert(peer, (its_tip, Instant::now()))
                .is_none_or(|(before, _)| before == Height::GENESIS)
                || its_tip > tip
        });
    }

    pub(crate) fn lost(&self, peer: &PeerId) {
        self.reasons
            .send_modify(|reasons| _ = reasons.peers.remove(peer));
    }

    pub(crate) fn peers(&self) -> usize {
        self.reasons
            .borrow()
            .peers
            .values()
            .filter(|(tip, heard)| *tip == Height::GENESIS || heard.elapsed() < SILENCE)
            .count()
    }

    pub(crate) fn set_owed(&self, is_owed: bool) {
        self.reasons
            .send_modify(|reasons| reasons.owed_since = is_owed.then(Instant::now));
    }

    pub(crate) fn owed_for(&self) -> Duration {
        self.reasons
            .borrow()
            .owed_since
            .map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub(crate) async fn warmed_up(&self) {
        if let Some(peers) = &self.setup.peers {
            _ = timeout(
                WARM_UP,
                self.reasons
                    .subscribe()
                    .wait_for(|reasons| reasons.peers.len() >= peers.dial.len().max(1)),
            )
            .await;
        }
    }

    /// A peer can claim any height, so this gives up once no more blocks come.
    pub(crate) async fn caught_up(&self) {
        if self.setup.peers.is_none() {
            return;
        }
        let mut tip = self.setup.store.watch_tip();
        _ = timeout(
            WARM_UP,
            self.reasons
                .subscribe()
                .wait_for(|reasons| reasons.highest_peer() > Height::GENESIS),
        )
        .await;
        while tip.borrow_and_update().height < self.highest_peer()
            && timeout(SILENCE, tip.changed()).await.is_ok()
        {}
    }

    pub(crate) fn highest_peer(&self) -> Height {
        self.reasons.borrow().highest_peer()
    }

    /// Returns once the next height should start.
    pub(crate) async fn block_due(&self) -> Result<(), StateError> {
        let tip = self.setup.store.tip();
        let state = self.setup.store.latest_state();
        let committee = state.require(keys::Committee {})?;
        let idle = state.require(keys::Rules {})?.idle_block();
        // A node that does not vote sets nothing off by starting, and can sync only once it has.
        if committee
            .member(self.setup.validator_key.public().validator_did())
            .is_none()
            || self
                .setup
                .ledger()
                .applies_by(tip.height.plus(DRIVE_BLOCKS))?
        {
            return Ok(());
        }
        let (nudge, idle) = if self.setup.peers.is_some() {
            (NUDGE_PAUSE.min(idle), idle)
        } else {
            (Duration::ZERO, Duration::MAX)
        };
        // The chain's own errands ask for a block as anyone can.
        let idle = state
            .next_due()?
            .map_or(idle, |due| due.since(tip.time).max(nudge).min(idle));
        let mut reasons = self.reasons.subscribe();
        loop {
            let pause = reasons
                .borrow_and_update()
                .pause_after(tip.height, nudge, idle);
            let rest = pause.saturating_sub(self.setup.clock.now().since(tip.time));
            if rest.is_zero() || timeout(rest, reasons.changed()).await.is_err() {
                return Ok(());
            }
        }
    }
}

impl Reasons {
    fn highest_peer(&self) -> Height {
        self.peers
            .values()
            .map(|(height, _)| *height)
            .max()
            .unwrap_or_default()
    }

    /// How long after the latest block the next is due.
    fn pause_after(&self, tip: Height, nudge: Duration, idle: Duration) -> Duration {
        let is_behind = self.highest_peer() > tip;
        if self.has_transactions || self.offered > tip || (is_behind && self.synced == Some(tip)) {
            Duration::ZERO
        } else if is_behind || self.nudged == Some(tip) {
            nudge
        } else {
            idle
        }
    }
}
