//! The chain's parameters.

use std::time::Duration;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::Amount;

/// The newest state transition that this program knows.
pub const PROTOCOL_VERSION: u32 = 2;

const MIN_QUOTA: u32 = 2;
const EPOCH_LIMITS_MS: std::ops::RangeInclusive<u64> = 100..=3_600_000;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub protocol_version: u32,
    /// How often a busy node commits.
    pub epoch_ms: u64,
    /// How often a network with nothing to do makes a block, by which its nodes know that they are current.
    pub idle_block_ms: u64,
    /// How far one honest clock may be from another.
    pub clock_skew_ms: u64,
    /// The most blocks that one session key may be certified for.
    pub key_span_blocks: u64,

    /// The fee for each byte of a transaction that is not free.
    pub fee_per_byte: Amount,
    pub free_per_minute: Quotas,
}

/// Counts of one sender's transactions, of the kinds that are free. Past its quota a sender pays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quotas {
    pub commits: u32,
    /// Certifying or ending a session key, and retiring a node.
    pub keys: u32,
    /// Proposals and votes.
    pub votes: u32,
    /// Quarantining or revoking an agent, dropping a passkey, and revoking a root.
    pub halts: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RulesError {
    #[error("an epoch lasts from 100 ms to one hour, not {0} ms")]
    Epoch(u64),
    #[error("the clock skew is from one second to one hour, not {0} ms")]
    Skew(u64),
    #[error("a session key spans at least 10 blocks, not {0}")]
    KeySpan(u64),
    #[error("an idle network makes a block every second to every hour, not every {0} ms")]
    IdleBlock(u64),
    #[error(
        "each free quota is at least {MIN_QUOTA} a minute, or an empty balance could stop the evidence"
    )]
    Quota,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            protocol_version: PROTOCOL_VERSION,
            epoch_ms: 60_000,
            clock_skew_ms: 30_000,
            key_span_blocks: 1_000_000,
            idle_block_ms: 60_000,
            fee_per_byte: Amount(1),
            free_per_minute: Quotas {
                commits: 120,
                keys: 10,
                votes: 30,
                halts: 600,
            },
        }
    }
}

impl Rules {
    pub fn epoch(&self) -> Duration {
        Duration::from_millis(self.epoch_ms)
    }

    pub fn clock_skew(&self) -> Duration {
        Duration::from_millis(self.clock_skew_ms)
    }

    pub fn idle_block(&self) -> Duration {
        Duration::from_millis(self.idle_block_ms)
    }

    pub fn validate(&self) -> Result<(), RulesError> {
        let Quotas {
            commits,
            keys,
            votes,
            halts,
        } = self.free_per_minute;
        if commits.min(keys).min(votes).min(halts) < MIN_QUOTA {
            return Err(RulesError::Quota);
        }
        if !(1_000..=3_600_000).contains(&self.idle_block_ms) {
            return Err(RulesError::IdleBlock(self.idle_block_ms));
        }
        if !EPOCH_LIMITS_MS.contains(&self.epoch_ms) {
            return Err(RulesError::Epoch(self.epoch_ms));
        }
        if !(1_000..=3_600_000).contains(&self.clock_skew_ms) {
            return Err(RulesError::Skew(self.clock_skew_ms));
        }
        if self.key_span_blocks < 10 {
            return Err(RulesError::KeySpan(self.key_span_blocks));
        }
        Ok(())
    }
}
