//! The document that a chain starts from.

use std::collections::BTreeSet;

use parity_scale_codec::Encode;
use serde::{Deserialize, Serialize};
use tenzro_primitives::{
    Amount, ChainIdentity, Did, Digest, IdentityLevel, MachineKey, Tagged, Timestamp,
};

use crate::{Committee, CommitteeError, MAX_TPM_ROOTS, Rules, RulesError, TpmRoot};

pub const DEV_CHAIN_ID: u32 = 1337;

/// Its hash covers its SCALE form, so the layout of its JSON file means nothing.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Genesis {
    pub version: u32,
    pub chain_id: u32,
    pub time: Timestamp,
    pub rules: Rules,
    /// The identities that may record.
    pub recording_levels: Vec<IdentityLevel>,
    pub tpm_roots: Vec<TpmRoot>,
    pub committee: Committee,
    pub nodes: Vec<GenesisNode>,
    pub allocations: Vec<Allocation>,
}

/// A node that is registered from the start. Nobody can challenge it before there is a chain, so
/// its identity is software or declared.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GenesisNode {
    pub key: MachineKey,
    pub identity: IdentityLevel,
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
    #[error("at least one level of identity must be allowed to record")]
    NoLevels,
    #[error(
        "node {0} cannot be in the genesis: its level is not software or declared, or may not record"
    )]
    NodeLevel(Did),
    #[error("a chain trusts at most {MAX_TPM_ROOTS} TPM roots")]
    TpmRoots,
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
        if self.recording_levels.is_empty() {
            return Err(GenesisError::NoLevels);
        }
        let is_misplaced = |node: &&GenesisNode| {
            node.identity > IdentityLevel::Declared
                || !self.recording_levels.contains(&node.identity)
        };
        if let Some(node) = self.nodes.iter().find(is_misplaced) {
            return Err(GenesisError::NodeLevel(node.key.did()));
        }
        if self.tpm_roots.len() > MAX_TPM_ROOTS {
            return Err(GenesisError::TpmRoots);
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
