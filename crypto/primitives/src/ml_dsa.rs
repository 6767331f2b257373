//! ML-DSA-65 as plain FIPS 204 with an empty context.
//!
//! `pqcrypto-mldsa` is unmaintained (RUSTSEC-2026-0166), so no other file names it.

use pqcrypto_mldsa::{mldsa44, mldsa65};
use pqcrypto_traits::sign::{DetachedSignature as _, PublicKey as _, SecretKey as _};

pub(crate) const PUBLIC_KEY_BYTES: usize = mldsa65::public_key_bytes();
pub(crate) const SIGNATURE_BYTES: usize = mldsa65::signature_bytes();

#[derive(Clone)]
pub(crate) struct SecretKey(Box<mldsa65::SecretKey>);

impl SecretKey {
    /// Returns the key with its public half. The library draws on the system's randomness, and
    /// has no way to take a seed.
    pub(crate) fn generate() -> (Self, Vec<u8>) {
        let (public, secret) = mldsa65::keypair();
        (Self(Box::new(secret)), public.as_bytes().to_vec())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        mldsa65::SecretKey::from_bytes(bytes)
            .ok()
            .map(Box::new)
            .map(Self)
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Vec<u8> {
        mldsa65::detached_sign(message, &self.0).as_bytes().to_vec()
    }
}

/// For ML-DSA-44, with which witnesses may cosign.
pub fn holds_in_ml_dsa_44(public_key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let (Ok(public_key), Ok(parsed)) = (
        mldsa44::PublicKey::from_bytes(public_key),
        mldsa44::DetachedSignature::from_bytes(signature),
    ) else {
        return false;
    };
    signature.len() == mldsa44::signature_bytes()
        && mldsa44::verify_detached_signature(&parsed, message, &public_key).is_ok()
}

pub(crate) fn verify(public_key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let (Ok(public_key), Ok(parsed)) = (
        mldsa65::PublicKey::from_bytes(public_key),
        mldsa65::DetachedSignature::from_bytes(signature),
    ) else {
        return false;
    };
    signature.len() == SIGNATURE_BYTES
        && mldsa65::verify_detached_signature(&parsed, message, &public_key).is_ok()
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{
        KeyPair, ML_DSA_65, ML_DSA_65_SIGNING, PqdsaKeyPair, UnparsedPublicKey,
    };

    use super::*;

    #[test]
    fn aws_lc_accepts_our_signatures() {
        let (secret, public) = SecretKey::generate();
        let theirs = UnparsedPublicKey::new(&ML_DSA_65, public);
        assert!(theirs.verify(b"message", &secret.sign(b"message")).is_ok());
        assert!(theirs.verify(b"another", &secret.sign(b"message")).is_err());
    }

    #[test]
    fn we_accept_the_signatures_of_aws_lc() {
        let pair = PqdsaKeyPair::generate(&ML_DSA_65_SIGNING).unwrap();
        let mut signature = vec![0; SIGNATURE_BYTES];
        pair.sign(b"message", &mut signature).unwrap();
        assert!(verify(pair.public_key().as_ref(), b"message", &signature));
        assert!(!verify(pair.public_key().as_ref(), b"another", &signature));
    }
}
