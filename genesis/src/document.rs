//! The document that a chain starts from.

use std::collections::BTreeSet;

use parity_scale_codec::Encode;
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Amount, ChainIdentity, Did, Digest, MachineKey, Tagged, Timestamp};

use crate::{Committee, CommitteeError, Rules, RulesError};

pub const DEV_CHAIN_ID: u32 = 1337;

/// Its hash covers its SCALE form, so the layout of its JSON file means nothing.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Genesis {
    pub version: u32,
    pub chain_id: u32,
    pub time: Timestamp,
    pub rules: Rules,
    pub committee: Committee,
    pub nodes: Vec<GenesisNode>,
    pub allocations: Vec<Allocation>,
}

/// A node that is registered from the start. Nothing attests its key, so it counts as software.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GenesisNode {
    pub key: MachineKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allocation {
    pub owner: Did,
    pub balance: Amount,
}

/// All that a verifier has to get from someone that it trusts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Anchor {
    pub chain_id: u32,
    pub genesis_hash: Digest,
    pub genesis_committee_root: Digest,
}

#[derive(Debug, thiserror::Error)]
pub enum GenesisError {
    #[error("this is not a genesis document: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("genesis format {0} is unsupported; this program reads format {current}", current = Genesis::VERSION)]
    Version(u32),
    #[error("the first committee has the number 0")]
    CommitteeNumber,
    #[error(
        "the committee's scheme and the rules' hybrid_from must both be hybrid from height 0, or neither"
    )]
    Scheme,
    #[error("{0} is listed twice")]
    Repeated(Did),
    #[error("the balances add up to more than 2^128")]
    Supply,
    #[error(transparent)]
    Committee(#[from] CommitteeError),
    #[error(transparent)]
    Rules(#[from] RulesError),
}

impl Tagged for Genesis {
    const TAG: &'static str = "tenzro/genesis/1";
}

impl Genesis {
    pub const VERSION: u32 = 1;

    pub fn from_json(text: &str) -> Result<Self, GenesisError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = serde_json::from_str(text)?;
        if version != Self::VERSION {
            return Err(GenesisError::Version(version));
        }
        let genesis: Self = serde_json::from_str(text)?;
        genesis.validate()?;
        Ok(genesis)
    }

    pub fn validate(&self) -> Result<(), GenesisError> {
        self.rules.validate()?;
        self.committee.validate()?;
        if self.committee.number != 0 {
            return Err(GenesisError::CommitteeNumber);
        }
        let hybrid = self.committee.scheme == tenzro_primitives::Scheme::Hybrid;
        if self.rules.hybrid_from != hybrid.then_some(tenzro_primitives::Height::GENESIS) {
            return Err(GenesisError::Scheme);
        }
        require_distinct(self.nodes.iter().map(|node| node.key.did()))?;
        require_distinct(self.allocations.iter().map(|allocation| allocation.owner))?;
        let mut balances = self.allocations.iter().map(|allocation| allocation.balance);
        balances
            .try_fold(Amount(0), Amount::checked_add)
            .map(drop)
            .ok_or(GenesisError::Supply)
    }

    pub fn anchor(&self) -> Anchor {
        Anchor {
            chain_id: self.chain_id,
            genesis_hash: self.chainless_digest(),
            genesis_committee_root: self.committee.root(),
        }
    }
}

impl Anchor {
    pub fn chain(&self) -> ChainIdentity {
        ChainIdentity {
            chain_id: self.chain_id,
            genesis_hash: self.genesis_hash,
        }
    }
}

fn require_distinct(mut dids: impl Iterator<Item = Did>) -> Result<(), GenesisError> {
    let mut seen = BTreeSet::new();
    dids.find(|did| !seen.insert(*did))
        .map_or(Ok(()), |did| Err(GenesisError::Repeated(did)))
}
