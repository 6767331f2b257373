//! What a device signs.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{
    ChainIdentity, DeviceKey, DeviceSignature, Did, Digest, Statement, Tagged,
};

/// A device's consent to being registered.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceRequest {
    pub device: DeviceClaim,
    pub signature: DeviceSignature,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceClaim {
    pub key: DeviceKey,
    /// The root that registers it, can revoke it, and gets what it earns.
    pub owner: Did,
    pub in_hardware: bool,
}

/// The `sensor_data` item.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    pub device_did: Did,
    pub payload_digest: Digest,
    pub measured_at_ms: u64,
    pub signature: DeviceSignature,
}

#[derive(Encode)]
struct Measured(Did, Digest, u64);

impl Tagged for DeviceClaim {
    const TAG: &'static str = "tenzro/device/1";
}

impl Tagged for Measured {
    const TAG: &'static str = "tenzro/reading/1";
}

impl Reading {
    /// What the device signs. It leaves out the signature, and so is the reading's identity.
    pub fn statement(&self, chain: &ChainIdentity) -> Statement {
        chain.statement(&Measured(
            self.device_did,
            self.payload_digest,
            self.measured_at_ms,
        ))
    }
}
