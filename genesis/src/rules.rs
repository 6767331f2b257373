//! The chain's parameters.

use std::time::Duration;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Amount, Height, Scheme};

/// The newest state transition that this program knows.
pub const PROTOCOL_VERSION: u32 = 1;

const EPOCH_LIMITS_MS: std::ops::RangeInclusive<u64> = 100..=3_600_000;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub protocol_version: u32,
    /// How often a busy node commits.
    pub epoch_ms: u64,
    /// How far one honest clock may be from another.
    pub clock_skew_ms: u64,
    /// The most blocks that one session key may be certified for.
    pub key_span_blocks: u64,
    /// Entries of this height and later carry both legs.
    #[serde(deserialize_with = "Option::deserialize")]
    pub hybrid_from: Option<Height>,
    /// The fee for each byte of a transaction that is not free.
    pub fee_per_byte: Amount,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RulesError {
    #[error("an epoch lasts from 100 ms to one hour, not {0} ms")]
    Epoch(u64),
    #[error("the clock skew is from one second to one hour, not {0} ms")]
    Skew(u64),
    #[error("a session key spans at least 10 blocks, not {0}")]
    KeySpan(u64),
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            protocol_version: PROTOCOL_VERSION,
            epoch_ms: 60_000,
            clock_skew_ms: 30_000,
            key_span_blocks: 1_000_000,
            hybrid_from: None,
            fee_per_byte: Amount(1),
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

    /// How a node signs while its latest block is `height`.
    pub fn scheme_at(&self, height: Height) -> Scheme {
        match self.hybrid_from {
            Some(from) if height >= from => Scheme::Hybrid,
            _ => Scheme::Classical,
        }
    }

    pub fn validate(&self) -> Result<(), RulesError> {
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
