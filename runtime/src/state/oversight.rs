//! Who speaks for a root, and whether an agent is halted. Both keep their past, so that a verifier can replay it.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{
    Did, Height, Passkey, RootSignature, RootSignatureError, Statement, Timestamp,
};
use tenzro_primitives::{MachineKey, sparse};

/// A root that has none is its DID's own key, and is not revoked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Root {
    pub passkeys: Vec<HeldPasskey>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub revoked: Option<Moment>,
    /// Those that have replaced the key of its DID, oldest first.
    #[serde(
        default,
        deserialize_with = "sparse::present",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub keys: Vec<HeldKey>,
    /// The blocks that replaced a key or dropped a passkey, oldest first. Protocol version 1 notes none.
    #[serde(
        default,
        deserialize_with = "sparse::present",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub key_endings: Vec<Moment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeldKey {
    pub key: MachineKey,
    pub added: Height,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeldPasskey {
    pub passkey: Passkey,
    pub added: Height,
    #[serde(deserialize_with = "Option::deserialize")]
    pub dropped: Option<Height>,
}

/// A block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Moment {
    pub height: Height,
    pub time: Timestamp,
}

/// A change to whether an agent is halted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HaltRecord {
    pub at: Moment,
    /// With none, the root made it.
    #[serde(deserialize_with = "Option::deserialize")]
    pub decision: Option<u32>,
    pub after: Halts,
}

/// Neither the root nor governance can lift the other's quarantine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Halts {
    pub quarantined_by_root: bool,
    pub quarantined_by_governance: bool,
    pub revoked: bool,
}

/// The weightiest reason why an agent may do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    #[error("the agent's root is revoked")]
    RootRevoked,
    #[error("the agent is revoked")]
    Revoked,
    #[error("governance has quarantined the agent")]
    GovernanceQuarantine,
    #[error("the agent's root has quarantined it")]
    Quarantine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignerError {
    #[error("the key does not speak for {0}")]
    NotItsKey(Did),
    #[error("{0} is revoked")]
    Revoked(Did),
    #[error(transparent)]
    Signature(#[from] RootSignatureError),
}

impl Root {
    /// Whether `did`, whose record this is, signed the statement with a key that was its own after block `height`.
    pub fn check(
        &self,
        did: Did,
        statement: &Statement,
        signature: &RootSignature,
        height: Height,
    ) -> Result<(), SignerError> {
        let is_its_key = match signature {
            RootSignature::Machine { key, .. } => self
                .key_at(height)
                .map_or(key.did() == did, |held| held == key),
            RootSignature::Passkey { passkey, .. } if self.passkeys.is_empty() => {
                passkey.did() == did
            }
            RootSignature::Passkey { passkey, .. } => {
                self.passkeys_at(height).any(|held| held == passkey)
            }
        };
        if !is_its_key {
            return Err(SignerError::NotItsKey(did));
        }
        signature.check(statement)?;
        if self.is_revoked_at(height) {
            Err(SignerError::Revoked(did))
        } else {
            Ok(())
        }
    }

    /// `None` while that is still the key of its DID.
    fn key_at(&self, height: Height) -> Option<&MachineKey> {
        self.keys
            .iter()
            .rfind(|held| held.added <= height)
            .map(|held| &held.key)
    }

    pub fn passkeys_at(&self, height: Height) -> impl Iterator<Item = &Passkey> {
        let is_held = move |held: &&HeldPasskey| {
            held.added <= height && held.dropped.is_none_or(|dropped| height < dropped)
        };
        self.passkeys
            .iter()
            .filter(is_held)
            .map(|held| &held.passkey)
    }

    pub fn is_revoked_at(&self, height: Height) -> bool {
        self.revoked.is_some_and(|revoked| revoked.height <= height)
    }
}

impl Halts {
    pub fn halt(self, is_root_revoked: bool) -> Option<Halt> {
        let reasons = [
            (is_root_revoked, Halt::RootRevoked),
            (self.revoked, Halt::Revoked),
            (self.quarantined_by_governance, Halt::GovernanceQuarantine),
            (self.quarantined_by_root, Halt::Quarantine),
        ];
        reasons
            .into_iter()
            .find_map(|(holds, halt)| holds.then_some(halt))
    }
}

impl Halt {
    /// How an entry names it.
    pub fn rule(self) -> &'static str {
        match self {
            Self::RootRevoked => "root_revoked",
            Self::Revoked => "revoked",
            Self::GovernanceQuarantine => "governance_quarantine",
            Self::Quarantine => "quarantine",
        }
    }
}
