//! Encrypts what the node hands out and has to get back unchanged, so that it need keep nothing.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parity_scale_codec::{DecodeAll, Encode};
use tenzro_identity::Cipher;
use tenzro_primitives::{Digest, Tagged};

use crate::AccessError;

pub(crate) struct Sealer(Cipher);

impl Sealer {
    pub(crate) fn new(secret: &[u8; 32]) -> Self {
        Self(Cipher::new("tenzro/sealer/1", secret))
    }

    /// The text is safe in a URL, and opens only as the same type.
    pub(crate) fn seal<T: Tagged>(&self, value: &T) -> Result<String, AccessError> {
        let sealed = self
            .0
            .seal(T::TAG, value.encode())
            .ok_or(AccessError::Secret)?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode(sealed))
    }

    pub(crate) fn open<T: Tagged + DecodeAll>(&self, text: &str) -> Option<T> {
        let plain = self
            .0
            .open(T::TAG, BASE64_URL_SAFE_NO_PAD.decode(text).ok()?)?;
        T::decode_all(&mut &*plain).ok()
    }

    /// A digest that only this node can work out.
    pub(crate) fn mac(&self, purpose: &str, value: impl Encode) -> Digest {
        self.0.mac(purpose, value)
    }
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
