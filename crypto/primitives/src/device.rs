//! The keys with which devices sign readings.

use ed25519_dalek::VerifyingKey;
use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::{Did, DidKind, MachineKey, MachineSignature, Statement, Tagged, ml_dsa};

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceKey {
    pub classical: ClassicalKey,
    /// Empty for a device that has none.
    #[serde(default, with = "const_hex::serde::no_prefix")]
    pub ml_dsa_65: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClassicalKey {
    P256(#[serde(with = "const_hex::serde::no_prefix")] [u8; 65]),
    Ed25519(#[serde(with = "const_hex::serde::no_prefix")] [u8; 32]),
}

/// The 64 bytes of the classical leg, and then the ML-DSA-65 leg if the key has one.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
pub struct DeviceSignature(#[serde(with = "const_hex::serde::no_prefix")] pub Vec<u8>);

impl Tagged for ClassicalKey {
    const TAG: &'static str = "tenzro/device-key/1";
}

impl DeviceKey {
    /// It differs from that of a root or a node with the same key. It leaves out the second leg, or a revoked key could come back with another.
    pub fn did(&self) -> Did {
        Did::new(DidKind::Machine, self.classical.chainless_digest())
    }

    pub fn machine_key(&self) -> Option<MachineKey> {
        match self.classical {
            ClassicalKey::P256(point) => Some(MachineKey::P256(point)),
            ClassicalKey::Ed25519(_) => None,
        }
    }

    #[must_use]
    pub fn has_signed(&self, statement: &Statement, signature: &DeviceSignature) -> bool {
        let Some((first, second)) = signature.0.split_first_chunk::<64>() else {
            return false;
        };
        let message = statement.as_bytes();
        let first_holds = match &self.classical {
            ClassicalKey::P256(point) => {
                MachineKey::P256(*point).has_signed(statement, &MachineSignature(*first))
            }
            ClassicalKey::Ed25519(key) => VerifyingKey::from_bytes(key)
                .and_then(|key| key.verify_strict(message, &first.into()))
                .is_ok(),
        };
        first_holds
            && if self.ml_dsa_65.is_empty() {
                second.is_empty()
            } else {
                ml_dsa::verify(&self.ml_dsa_65, message, second)
            }
    }
}
