//! A device that signs its readings.

use tenzro_identity::MachineSigner;
use tenzro_primitives::*;
use tenzro_runtime::*;

use crate::Forge;

pub struct Meter {
    pub secret: SecretKey,
    scheme: Scheme,
}

impl Meter {
    pub fn new(seed: u8, scheme: Scheme) -> Self {
        Self {
            secret: SecretKey::generate([seed; 32]),
            scheme,
        }
    }

    pub fn registered(forge: &Forge, owner: &dyn MachineSigner, seed: u8) -> Self {
        let meter = Self::new(seed, Scheme::Classical);
        forge
            .submit(owner, meter.request(forge, owner.did()))
            .unwrap();
        meter
    }

    pub fn did(&self) -> Did {
        self.key().did()
    }

    pub fn key(&self) -> DeviceKey {
        let (ed25519, second) = self.secret.public().legs();
        DeviceKey {
            classical: ClassicalKey::Ed25519(ed25519),
            ml_dsa_65: if self.scheme == Scheme::Hybrid {
                second.into()
            } else {
                Vec::new()
            },
        }
    }

    pub fn sign(&self, statement: &Statement) -> DeviceSignature {
        let signature = self.secret.sign(statement, self.scheme);
        let (first, second) = signature.legs();
        DeviceSignature([&first, second].concat())
    }

    pub fn request(&self, forge: &Forge, owner: Did) -> Action {
        let device = DeviceClaim {
            key: self.key(),
            owner,
            in_hardware: false,
        };
        Action::RegisterDevice(Box::new(DeviceRequest {
            signature: self.sign(&forge.store.chain().statement(&device)),
            device,
        }))
    }

    pub fn reading(&self, forge: &Forge, time: Timestamp) -> Reading {
        let unsigned = Reading {
            device_did: self.did(),
            payload_digest: Digest::of(b"21.5"),
            measured_at_ms: time.as_millis(),
            signature: DeviceSignature(Vec::new()),
        };
        Reading {
            signature: self.sign(&unsigned.statement(&forge.store.chain())),
            ..unsigned
        }
    }
}
