//! The keys that sign entries and votes: Ed25519, with ML-DSA-65 as a second leg.
//!
//! Every key has both legs from the start, so that a switch to hybrid needs no new keys. A
//! signature has exactly the legs that its [`Scheme`] asks for: a leg that could be dropped
//! unnoticed would be a part of the evidence that goes unchecked.

use std::{fmt, sync::Arc};

use aws_lc_rs::signature::Ed25519KeyPair;
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::{Did, DidKind, Statement, Tagged, ed25519, ml_dsa};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    /// Ed25519 alone.
    Classical,
    /// Ed25519 and ML-DSA-65. Both must hold.
    Hybrid,
}

#[derive(Clone, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PublicKey {
    #[serde(with = "const_hex::serde::no_prefix")]
    ed25519: [u8; 32],
    #[serde(with = "const_hex::serde::no_prefix")]
    ml_dsa_65: Vec<u8>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    #[serde(with = "const_hex::serde::no_prefix")]
    ed25519: [u8; 64],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ml_dsa_65: Option<SecondLeg>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize)]
struct SecondLeg(#[serde(with = "const_hex::serde::no_prefix")] Vec<u8>);

#[derive(Clone)]
pub struct SecretKey {
    ed25519: SigningKey,
    /// The same key. Ed25519 is deterministic, so this gives the same signatures, in a third of the time.
    fast_ed25519: Option<Arc<Ed25519KeyPair>>,
    ml_dsa_65: ml_dsa::SecretKey,
    public: PublicKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("the Ed25519 signature does not hold")]
    Ed25519,
    #[error("the ML-DSA-65 signature does not hold")]
    MlDsa,
    #[error("hybrid signatures are required, and the ML-DSA-65 leg is missing")]
    MissingLeg,
    #[error("the signature has an ML-DSA-65 leg where none belongs")]
    SpareLeg,
}

#[derive(Debug, thiserror::Error)]
#[error("these bytes are not an Ed25519 and ML-DSA-65 secret key")]
pub struct KeyError;

impl Tagged for PublicKey {
    const TAG: &'static str = "tenzro/public-key/1";
}

impl PublicKey {
    /// The name of the validator that votes with this key.
    pub fn validator_did(&self) -> Did {
        Did::new(DidKind::Validator, self.chainless_digest())
    }

    /// The Ed25519 key and the ML-DSA-65 key.
    pub fn legs(&self) -> ([u8; 32], &[u8]) {
        (self.ed25519, &self.ml_dsa_65)
    }

    /// Whether both legs could ever verify a signature.
    pub fn is_well_formed(&self) -> bool {
        self.ml_dsa_65.len() == ml_dsa::PUBLIC_KEY_BYTES
            && VerifyingKey::from_bytes(&self.ed25519).is_ok_and(|key| !key.is_weak())
    }

    /// Whether one signature could count for both keys.
    pub fn shares_a_leg_with(&self, other: &Self) -> bool {
        self.ed25519 == other.ed25519 || self.ml_dsa_65 == other.ml_dsa_65
    }

    /// The one signature rule of the runtime, the RPC and the offline verifier. It is strict and
    /// never batched, since batch verification can disagree with it on crafted input.
    pub fn verify(
        &self,
        statement: &Statement,
        signature: &Signature,
        scheme: Scheme,
    ) -> Result<(), SignatureError> {
        self.verify_by(ed25519::holds, statement, signature, scheme)
    }

    /// The same check, with nothing kept from one signature to the next. The benchmark compares with it.
    pub fn verify_unprepared(
        &self,
        statement: &Statement,
        signature: &Signature,
        scheme: Scheme,
    ) -> Result<(), SignatureError> {
        self.verify_by(ed25519::holds_unprepared, statement, signature, scheme)
    }

    fn verify_by(
        &self,
        holds: fn(&[u8; 32], &[u8], &[u8; 64]) -> bool,
        statement: &Statement,
        signature: &Signature,
        scheme: Scheme,
    ) -> Result<(), SignatureError> {
        let message = statement.as_bytes();
        if !holds(&self.ed25519, message, &signature.ed25519) {
            return Err(SignatureError::Ed25519);
        }
        match (scheme, &signature.ml_dsa_65) {
            (Scheme::Classical, None) => Ok(()),
            (Scheme::Classical, Some(_)) => Err(SignatureError::SpareLeg),
            (Scheme::Hybrid, None) => Err(SignatureError::MissingLeg),
            (Scheme::Hybrid, Some(leg)) if ml_dsa::verify(&self.ml_dsa_65, message, &leg.0) => {
                Ok(())
            }
            (Scheme::Hybrid, Some(_)) => Err(SignatureError::MlDsa),
        }
    }
}

impl Signature {
    /// The second is empty if it has only one.
    pub fn legs(&self) -> ([u8; 64], &[u8]) {
        (
            self.ed25519,
            self.ml_dsa_65.as_ref().map_or(&[], |leg| &leg.0),
        )
    }

    /// The legs that it has, whether or not they hold.
    pub fn scheme(&self) -> Scheme {
        if self.ml_dsa_65.is_some() {
            Scheme::Hybrid
        } else {
            Scheme::Classical
        }
    }
}

impl SecretKey {
    /// Makes a key from a random Ed25519 seed. The ML-DSA leg brings its own randomness.
    pub fn generate(seed: [u8; 32]) -> Self {
        let (ml_dsa_65, ml_dsa_public) = ml_dsa::SecretKey::generate();
        Self::assemble(seed, ml_dsa_65, ml_dsa_public)
    }

    /// Reads what [`Self::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, KeyError> {
        let (seed, rest) = bytes.split_first_chunk().ok_or(KeyError)?;
        let (public, secret) = rest
            .split_at_checked(ml_dsa::PUBLIC_KEY_BYTES)
            .ok_or(KeyError)?;
        let secret = ml_dsa::SecretKey::from_bytes(secret).ok_or(KeyError)?;
        Ok(Self::assemble(*seed, secret, public.to_vec()))
    }

    /// The Ed25519 seed, then the public and the secret ML-DSA-65 key.
    pub fn to_bytes(&self) -> Vec<u8> {
        [
            self.ed25519.as_bytes().as_slice(),
            &self.public.ml_dsa_65,
            self.ml_dsa_65.as_bytes(),
        ]
        .concat()
    }

    /// For the transport between peers, which signs under prefixes of its own.
    pub fn ed25519_seed(&self) -> [u8; 32] {
        self.ed25519.to_bytes()
    }

    /// Whether its public half takes its signatures. The ML-DSA-65 halves are stored apart, and can be damaged apart.
    pub fn is_sound(&self) -> bool {
        const MESSAGE: &[u8] = b"tenzro/self-test/1";
        ml_dsa::verify(
            &self.public.ml_dsa_65,
            MESSAGE,
            &self.ml_dsa_65.sign(MESSAGE),
        )
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    pub fn sign(&self, statement: &Statement, scheme: Scheme) -> Signature {
        let message = statement.as_bytes();
        let fast = self
            .fast_ed25519
            .as_ref()
            .and_then(|key| key.try_sign(message).ok()?.as_ref().try_into().ok());
        Signature {
            ed25519: fast.unwrap_or_else(|| self.ed25519.sign(message).to_bytes()),
            ml_dsa_65: (scheme == Scheme::Hybrid).then(|| SecondLeg(self.ml_dsa_65.sign(message))),
        }
    }

    fn assemble(seed: [u8; 32], ml_dsa_65: ml_dsa::SecretKey, ml_dsa_public: Vec<u8>) -> Self {
        let ed25519 = SigningKey::from_bytes(&seed);
        let public = PublicKey {
            ed25519: ed25519.verifying_key().to_bytes(),
            ml_dsa_65: ml_dsa_public,
        };
        Self {
            fast_ed25519: Ed25519KeyPair::from_seed_unchecked(&seed)
                .ok()
                .map(Arc::new),
            ed25519,
            ml_dsa_65,
            public,
        }
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Classical => "Ed25519",
            Self::Hybrid => "Ed25519 and ML-DSA-65",
        })
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PublicKey({})", const_hex::encode(self.ed25519))
    }
}

impl fmt::Debug for Signature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Signature({})", const_hex::encode(self.ed25519))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ChainIdentity, Digest};

    fn statement(chain_id: u32, key: &SecretKey) -> Statement {
        ChainIdentity {
            chain_id,
            genesis_hash: Digest::ZERO,
        }
        .statement(key.public())
    }

    #[test]
    fn a_signature_has_exactly_the_legs_of_its_scheme() {
        let key = SecretKey::generate([1; 32]);
        let statement = statement(1, &key);
        let check = |signed, required| {
            key.public()
                .verify(&statement, &key.sign(&statement, signed), required)
        };
        assert_eq!(check(Scheme::Classical, Scheme::Classical), Ok(()));
        assert_eq!(check(Scheme::Hybrid, Scheme::Hybrid), Ok(()));
        assert_eq!(
            check(Scheme::Classical, Scheme::Hybrid),
            Err(SignatureError::MissingLeg)
        );
        assert_eq!(
            check(Scheme::Hybrid, Scheme::Classical),
            Err(SignatureError::SpareLeg)
        );
    }

    #[test]
    fn each_leg_must_hold_by_itself() {
        let key = SecretKey::generate([1; 32]);
        let here = statement(1, &key);
        let good = key.sign(&here, Scheme::Hybrid);
        let other_chain = key.sign(&statement(2, &key), Scheme::Hybrid);
        let check = |first: &Signature, second: &Signature| {
            let mixed = Signature {
                ed25519: first.ed25519,
                ml_dsa_65: second.ml_dsa_65.clone(),
            };
            key.public().verify(&here, &mixed, Scheme::Hybrid)
        };
        assert_eq!(check(&other_chain, &good), Err(SignatureError::Ed25519));
        assert_eq!(check(&good, &other_chain), Err(SignatureError::MlDsa));
    }

    #[test]
    fn a_stored_key_signs_as_before() {
        let key = SecretKey::generate([1; 32]);
        let statement = statement(1, &key);
        let signature = SecretKey::from_bytes(&key.to_bytes())
            .unwrap()
            .sign(&statement, Scheme::Hybrid);
        assert_eq!(
            key.public().verify(&statement, &signature, Scheme::Hybrid),
            Ok(())
        );
        assert!(SecretKey::from_bytes(&key.to_bytes()[1..]).is_err());
    }
}
