//! TPM2_MakeCredential in software, so that a validator needs no TPM to challenge one.
//!
//! Only the TPM that holds the endorsement key can open a challenge, and it does so only for an
//! attestation key that it holds too. The steps are those of the TPM 2.0 Library, Part 1,
//! "Credential Protection", for the standard RSA-2048 endorsement key.

use aws_lc_rs::{
    cipher::{AES_128, EncryptingKey, EncryptionContext, UnboundCipherKey},
    error::Unspecified,
    hmac,
    rsa::{OAEP_SHA256_MGF1SHA256, OaepPublicEncryptingKey, PublicEncryptingKey},
};
use serde::{Deserialize, Serialize};
use tenzro_primitives::Digest;
use tenzro_runtime::TpmEvidence;

use crate::{IdentityError, random_bytes};

/// The length that goes before 32 bytes in a TPM2B.
const SIZE_32: [u8; 2] = [0, 32];

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Challenge {
    /// The content of a TPM2B_ID_OBJECT.
    #[serde(with = "const_hex::serde::no_prefix")]
    pub(crate) credential: Vec<u8>,
    /// The content of a TPM2B_ENCRYPTED_SECRET.
    #[serde(with = "const_hex::serde::no_prefix")]
    pub(crate) seed: Vec<u8>,
}

impl Challenge {
    /// Returns a fresh challenge with the right answer to it.
    pub fn new(evidence: &TpmEvidence) -> Result<(Self, Digest), IdentityError> {
        let unusable =
            || IdentityError::Tpm("its endorsement certificate is not of an RSA key".into());
        let key = evidence.endorsement_key().map_err(|_| unusable())?;
        let secret = random_bytes()?;
        let challenge = Self::seal(
            &key,
            &evidence.attestation_key_name(),
            &secret,
            &random_bytes()?,
        );
        Ok((challenge.map_err(|_| unusable())?, Digest::of(&secret)))
    }

    fn seal(
        endorsement_key: &[u8],
        name: &[u8],
        secret: &[u8; 32],
        seed: &[u8; 32],
    ) -> Result<Self, Unspecified> {
        let key = OaepPublicEncryptingKey::new(PublicEncryptingKey::from_der(endorsement_key)?)?;
        let mut buffer = vec![0; key.ciphertext_size()];
        let sealed_seed = key.encrypt(
            &OAEP_SHA256_MGF1SHA256,
            seed,
            &mut buffer,
            Some(b"IDENTITY\0"),
        )?;

        let mut sealed_secret = [SIZE_32.as_slice(), secret].concat();
        let cipher = EncryptingKey::cfb128(UnboundCipherKey::new(
            &AES_128,
            &derive(seed, b"STORAGE\0", name, 128),
        )?)?;
        cipher.less_safe_encrypt(&mut sealed_secret, EncryptionContext::Iv128([0; 16].into()))?;

        let integrity = mac(
            &derive(seed, b"INTEGRITY\0", &[], 256),
            &[&sealed_secret, name],
        );
        Ok(Self {
            credential: [SIZE_32.as_slice(), &integrity, &sealed_secret].concat(),
            seed: sealed_seed.to_vec(),
        })
    }
}

/// KDFa with SHA-256, for at most 256 bits.
fn derive(seed: &[u8], label: &[u8], context: &[u8], bits: u32) -> Vec<u8> {
    let mut key = mac(
        seed,
        &[&1_u32.to_be_bytes(), label, context, &bits.to_be_bytes()],
    );
    key.truncate(bits as usize / 8);
    key
}

fn mac(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), &parts.concat())
        .as_ref()
        .to_vec()
}
