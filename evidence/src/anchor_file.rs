//! The one file that an auditor keeps of a chain.

use serde::{Deserialize, Serialize};
use tenzro_genesis::Anchor;
use tenzro_primitives::Digest;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnchorFile {
    chain_id: u32,
    genesis_hash: Digest,
    genesis_committee_root: Digest,
    /// What a witness has to be told of the chain. No verifier needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_key: Option<String>,
    #[serde(
        default,
        deserialize_with = "not_null",
        skip_serializing_if = "Option::is_none"
    )]
    pub witness_policy: Option<String>,
}

impl AnchorFile {
    pub fn new(anchor: Anchor) -> Self {
        let Anchor {
            chain_id,
            genesis_hash,
            genesis_committee_root,
        } = anchor;
        Self {
            chain_id,
            genesis_hash,
            genesis_committee_root,
            log_key: None,
            witness_policy: None,
        }
    }

    /// The error is a message for the user.
    pub fn policy(&self) -> Result<Option<tenzro_notes::WitnessPolicy>, String> {
        let parsed = self.witness_policy.as_deref().map(str::parse).transpose();
        parsed.map_err(|error| format!("in the anchor's file: {error}"))
    }

    pub fn anchor(&self) -> Anchor {
        Anchor {
            chain_id: self.chain_id,
            genesis_hash: self.genesis_hash,
            genesis_committee_root: self.genesis_committee_root,
        }
    }
}

/// A null would drop the policy unnoticed.
fn not_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    String::deserialize(deserializer).map(Some)
}
