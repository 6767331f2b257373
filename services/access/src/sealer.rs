//! Encrypts what the node hands out and has to get back unchanged, so that it need keep nothing.

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hmac,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parity_scale_codec::{DecodeAll, Encode};
use tenzro_primitives::{Digest, Tagged};

use crate::{AccessError, setup::random_digest};

const SALT_BYTES: usize = 16;

pub(crate) struct Sealer(hmac::Key);

impl Sealer {
    pub(crate) fn new(secret: &[u8; 32]) -> Self {
        // The same secret signs tokens.
        let own = Digest::of(&("tenzro/sealer/1", secret).encode());
        Self(hmac::Key::new(hmac::HMAC_SHA256, own.as_bytes()))
    }

    /// The text is safe in a URL, and opens only as the same type.
    pub(crate) fn seal<T: Tagged>(&self, value: &T) -> Result<String, AccessError> {
        let random = random_digest()?;
        let salt = &random.as_bytes()[..SALT_BYTES];
        let mut bytes = value.encode();
        let key = self.key::<T>(salt).ok_or(AccessError::Secret)?;
        key.seal_in_place_append_tag(only_nonce(), Aad::empty(), &mut bytes)
            .map_err(|_| AccessError::Secret)?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([salt, &bytes].concat()))
    }

    pub(crate) fn open<T: Tagged + DecodeAll>(&self, text: &str) -> Option<T> {
        let mut sealed = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (salt, bytes) = sealed.split_at_mut_checked(SALT_BYTES)?;
        let plain = self
            .key::<T>(salt)?
            .open_in_place(only_nonce(), Aad::empty(), bytes)
            .ok()?;
        T::decode_all(&mut &*plain).ok()
    }

    /// A digest that only this node can work out.
    pub(crate) fn mac(&self, purpose: &str, value: impl Encode) -> Digest {
        Digest::of(hmac::sign(&self.0, &(purpose, value).encode()).as_ref())
    }

    /// Strangers can have any number of values sealed, so each gets a key of its own.
    fn key<T: Tagged>(&self, salt: &[u8]) -> Option<LessSafeKey> {
        let key = UnboundKey::new(&AES_256_GCM, self.mac(T::TAG, salt).as_bytes());
        key.ok().map(LessSafeKey::new)
    }
}

fn only_nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}

#[cfg(test)]
mod tests {
    use parity_scale_codec::{Decode, Encode};
    use tenzro_primitives::Tagged;

    use super::Sealer;

    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Note<const KIND: usize>(u32);

    impl<const KIND: usize> Tagged for Note<KIND> {
        const TAG: &'static str = ["one", "other"][KIND];
    }

    #[test]
    fn a_sealed_value_opens_only_unchanged_as_its_type_and_under_its_key() {
        let sealer = Sealer::new(&[1; 32]);
        let text = sealer.seal(&Note::<0>(7)).unwrap();
        assert_eq!(sealer.open(&text), Some(Note::<0>(7)));
        assert_eq!(sealer.open::<Note<1>>(&text), None);
        assert_eq!(Sealer::new(&[2; 32]).open::<Note<0>>(&text), None);
        for (place, letter) in text.char_indices() {
            let mut changed = text.clone();
            changed.replace_range(place..=place, if letter == 'A' { "Q" } else { "A" });
            assert_eq!(sealer.open::<Note<0>>(&changed), None);
        }
    }
}
