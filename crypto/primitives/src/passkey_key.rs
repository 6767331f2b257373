//! The public key of a passkey: ES256, or RS256 for authenticators that have nothing else, as many on Windows.
//!
//! Its first byte tells its kind and its length, so it is encoded without either. `04` begins an uncompressed
//! P-256 point. `20`, `30` and `40` come before an RSA modulus of eight times as many bytes, whose exponent is 65537.

use aws_lc_rs::{
    rsa,
    signature::{ECDSA_P256_SHA256_ASN1, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey},
};
use parity_scale_codec::{Decode, Encode, Input, Output};
use serde::{Deserialize, Serialize};

const POINT: u8 = 0x04;
const POINT_BYTES: usize = 65;
const MODULI: [u8; 3] = [0x20, 0x30, 0x40];
const EXPONENT: [u8; 3] = [1, 0, 1];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct PasskeyKey(#[serde(with = "const_hex::serde::no_prefix")] Vec<u8>);

#[derive(Deserialize)]
struct Unchecked(#[serde(with = "const_hex::serde::no_prefix")] Vec<u8>);

impl PasskeyKey {
    /// From a SubjectPublicKeyInfo, or anything else that ends in a P-256 point.
    pub fn of_public_key(der: &[u8]) -> Option<Self> {
        let Ok(key) = rsa::PublicKey::from_der(der) else {
            return Self::try_from(Unchecked(der.last_chunk::<POINT_BYTES>()?.into())).ok();
        };
        let rsa::PublicKeyComponents::<Vec<u8>> { n, e } = (&key).into();
        let first = u8::try_from(n.len() / 8).ok().filter(|_| e == EXPONENT)?;
        Self::try_from(Unchecked([vec![first], n].concat())).ok()
    }

    pub fn is_rsa(&self) -> bool {
        self.modulus().is_some()
    }

    pub(crate) fn is_well_formed(&self) -> bool {
        match self.modulus() {
            Some([highest, .., lowest]) => highest & 0x80 != 0 && lowest & 1 != 0,
            _ => self.0.first() == Some(&POINT),
        }
    }

    /// An ES256 signature is in DER.
    pub(crate) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        match self.modulus() {
            Some(n) => rsa::PublicKeyComponents {
                n,
                e: &EXPONENT[..],
            }
            .verify(&RSA_PKCS1_2048_8192_SHA256, message, signature),
            None => {
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &self.0).verify(message, signature)
            }
        }
        .is_ok()
    }

    fn modulus(&self) -> Option<&[u8]> {
        let (first, rest) = self.0.split_first()?;
        MODULI.contains(first).then_some(rest)
    }
}

fn length_of(first: u8) -> usize {
    if MODULI.contains(&first) {
        1 + 8 * usize::from(first)
    } else {
        POINT_BYTES
    }
}

impl TryFrom<Unchecked> for PasskeyKey {
    type Error = &'static str;

    fn try_from(Unchecked(bytes): Unchecked) -> Result<Self, Self::Error> {
        let is_whole = bytes
            .first()
            .is_some_and(|first| bytes.len() == length_of(*first));
        is_whole
            .then_some(Self(bytes))
            .ok_or("a passkey's key has the length that its first byte gives")
    }
}

impl Encode for PasskeyKey {
    fn encode_to<T: Output + ?Sized>(&self, output: &mut T) {
        output.write(&self.0);
    }
}

impl Decode for PasskeyKey {
    fn decode<I: Input>(input: &mut I) -> Result<Self, parity_scale_codec::Error> {
        let first = input.read_byte()?;
        let mut rest = vec![0; length_of(first) - 1];
        input.read(&mut rest)?;
        Ok(Self([vec![first], rest].concat()))
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::{
        encoding::AsDer,
        rand::SystemRandom,
        signature::{KeyPair, RSA_PKCS1_SHA256, RSA_PSS_SHA256, RsaEncoding},
    };

    use super::*;

    #[test]
    fn an_rsa_key_takes_only_its_own_pkcs1_signature_of_the_message() {
        let pair = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap();
        let key = PasskeyKey::of_public_key(pair.public_key().as_der().unwrap().as_ref()).unwrap();
        let sign = |padding: &'static dyn RsaEncoding| {
            let mut signature = vec![0; 256];
            pair.sign(padding, &SystemRandom::new(), b"yes", &mut signature)
                .unwrap();
            signature
        };
        let signature = sign(&RSA_PKCS1_SHA256);
        assert!(key.is_well_formed() && key.has_signed(b"yes", &signature));
        assert!(!key.has_signed(b"no", &signature));
        assert!(!key.has_signed(b"yes", &sign(&RSA_PSS_SHA256)));
        assert!(!key.has_signed(b"yes", &[&[0], &signature[..]].concat()));
        assert_eq!(PasskeyKey::decode(&mut &key.encode()[..]).unwrap(), key);
    }

    #[test]
    fn a_key_of_another_length_than_its_first_byte_gives_is_refused() {
        let read = |first: &str, bytes: usize| {
            serde_json::from_value::<PasskeyKey>((first.to_owned() + &"ff".repeat(bytes)).into())
        };
        assert!(read("04", 64).is_ok() && read("20", 256).is_ok());
        assert!(read("04", 256).is_err() && read("20", 64).is_err() && read("", 0).is_err());
    }
}
