//! SHA-256 digests.

use std::{fmt, str::FromStr};

use parity_scale_codec::{Decode, Encode};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use sha2::{Digest as _, Sha256};

/// A SHA-256 digest. It is written as lower-case hex, and read in either case, with or without `0x`.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Encode,
    Decode,
    SerializeDisplay,
    DeserializeFromStr,
)]
pub struct Digest([u8; 32]);

#[derive(Debug, thiserror::Error)]
#[error("a digest is 64 hex digits, with or without 0x")]
pub struct DigestError;

impl Digest {
    /// Stands for "nothing before this" in the first entry of a session.
    pub const ZERO: Self = Self([0; 32]);

    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    pub const fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl FromStr for Digest {
    type Err = DigestError;

    fn from_str(text: &str) -> Result<Self, DigestError> {
        const_hex::decode_to_array(text)
            .map(Self)
            .map_err(|_| DigestError)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(const_hex::Buffer::<32>::new().format(&self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn every_spelling_reads_as_the_same_digest() {
        let upper = ABC.to_uppercase();
        for text in [ABC.into(), format!("0x{ABC}"), format!("0X{upper}"), upper] {
            assert_eq!(text.parse::<Digest>().unwrap(), Digest::of(b"abc"));
        }
        assert_eq!(Digest::of(b"abc").to_string(), ABC);
    }

    #[test]
    fn a_wrong_length_is_refused() {
        assert!(ABC[2..].parse::<Digest>().is_err());
        assert!(format!("{ABC}00").parse::<Digest>().is_err());
    }
}
