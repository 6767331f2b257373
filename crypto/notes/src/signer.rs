//! The secret key of a log or of a witness.

use ed25519_dalek::{Signer, SigningKey};
use tenzro_primitives::Timestamp;

use crate::{KeyError, KeyKind, LogHead, NoteKey, SignatureLine, SignedHead};

pub struct NoteSigner {
    secret: SigningKey,
    pub key: NoteKey,
}

impl NoteSigner {
    pub fn of_log(origin: &str, seed: &[u8; 32]) -> Result<Self, KeyError> {
        Self::new(origin, KeyKind::Log, seed)
    }

    pub fn of_witness(name: &str, seed: &[u8; 32]) -> Result<Self, KeyError> {
        Self::new(name, KeyKind::Ed25519Witness, seed)
    }

    fn new(name: &str, kind: KeyKind, seed: &[u8; 32]) -> Result<Self, KeyError> {
        let secret = SigningKey::from_bytes(seed);
        Ok(Self {
            key: NoteKey::new(name, kind, secret.verifying_key().as_bytes())?,
            secret,
        })
    }

    /// As a log. A body is longer than the 32 bytes of a statement, so a validator's key can sign both.
    pub fn sign(&self, head: LogHead) -> SignedHead {
        let signature = self.secret.sign(head.body().as_bytes());
        SignedHead {
            head,
            lines: vec![self.line(signature.to_vec())],
        }
    }

    /// As a witness.
    pub fn cosign(&self, head: &LogHead, time: Timestamp) -> SignatureLine {
        let seconds = time.as_millis() / 1000;
        let signature = self.secret.sign(head.cosigned_at(seconds).as_bytes());
        self.line([seconds.to_be_bytes().as_slice(), &signature.to_bytes()].concat())
    }

    fn line(&self, signature: Vec<u8>) -> SignatureLine {
        SignatureLine {
            name: self.key.name().into(),
            id: self.key.id(),
            signature,
        }
    }
}
