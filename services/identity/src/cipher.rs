//! Encrypts and authenticates bytes under one secret.
//!
//! A sealed value is its AES-256-GCM ciphertext, the tag, and a random salt of 16 bytes. Each value has a key of its own,
//! which derives from the secret, a label and that salt. So any number of values can be sealed.

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hmac,
};
use parity_scale_codec::Encode;
use tenzro_primitives::Digest;

const SALT_BYTES: usize = 16;

#[derive(Clone)]
pub struct Cipher(hmac::Key);

impl Cipher {
    /// Ciphers of different purposes share nothing, also where their secret is the same.
    pub fn new(purpose: &str, secret: &[u8; 32]) -> Self {
        let own = Digest::of(&(purpose, secret).encode());
        Self(hmac::Key::new(hmac::HMAC_SHA256, own.as_bytes()))
    }

    /// It opens only under the same label. `None` if the system gives no randomness.
    pub fn seal(&self, label: &str, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        let salt = crate::random_array::<SALT_BYTES>().ok()?;
        self.key(label, &salt)?
            .seal_in_place_append_tag(only_nonce(), Aad::empty(), &mut bytes)
            .ok()?;
        bytes.extend(salt);
        Some(bytes)
    }

    pub fn open(&self, label: &str, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let (bytes, salt) = sealed.split_last_chunk_mut::<SALT_BYTES>()?;
        let length = self
            .key(label, salt)?
            .open_in_place(only_nonce(), Aad::empty(), bytes)
            .ok()?
            .len();
        sealed.truncate(length);
        Some(sealed)
    }

    /// A digest that only a holder of the secret can work out.
    pub fn mac(&self, label: &str, value: impl Encode) -> Digest {
        Digest::of(hmac::sign(&self.0, &(label, value).encode()).as_ref())
    }

    fn key(&self, label: &str, salt: &[u8]) -> Option<LessSafeKey> {
        let key = UnboundKey::new(&AES_256_GCM, self.mac(label, salt).as_bytes());
        key.ok().map(LessSafeKey::new)
    }
}

fn only_nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}
