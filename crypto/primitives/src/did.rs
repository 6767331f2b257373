//! Decentralised identifiers: `did:tenzro:KIND:HEX`.

use std::{fmt, str::FromStr};

use parity_scale_codec::{Decode, Encode};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Digest;

const POOL_PREFIX: &str = "pool:";
const MAX_POOL_NAME_BYTES: usize = 32 - POOL_PREFIX.len();

/// Names an agent, a machine, a validator or a person. The digest derives from what the DID stands for, so nobody
/// assigns it.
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
pub struct Did {
    kind: DidKind,
    digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub enum DidKind {
    Agent,
    Machine,
    Validator,
    Human,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "a DID is did:tenzro:agent:, did:tenzro:machine:, did:tenzro:validator: or did:tenzro:human: followed by 64 hex digits. A pool is pool:NAME, with 1 to 27 letters, digits or hyphens"
)]
pub struct DidError;

impl Did {
    pub const fn new(kind: DidKind, digest: Digest) -> Self {
        Self { kind, digest }
    }

    /// A pool stands where a machine can. In place of a digest it has its name, so no key speaks for it.
    pub fn of_pool(name: &str) -> Option<Self> {
        let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if !(1..=MAX_POOL_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_plain) {
            return None;
        }
        let text = [POOL_PREFIX, name].concat();
        let mut bytes = [0; 32];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Some(Self::new(DidKind::Machine, Digest::from_bytes(bytes)))
    }

    pub fn pool_name(&self) -> Option<&str> {
        let padded = self
            .digest
            .as_bytes()
            .strip_prefix(POOL_PREFIX.as_bytes())?;
        let name = str::from_utf8(padded).ok()?.trim_end_matches('\0');
        (Self::of_pool(name) == Some(*self)).then_some(name)
    }

    pub fn is_pool(&self) -> bool {
        self.pool_name().is_some()
    }

    pub const fn kind(&self) -> DidKind {
        self.kind
    }

    pub const fn digest(&self) -> Digest {
        self.digest
    }
}

impl DidKind {
    const fn prefix(self) -> &'static str {
        match self {
            Self::Agent => "did:tenzro:agent:",
            Self::Machine => "did:tenzro:machine:",
            Self::Validator => "did:tenzro:validator:",
            Self::Human => "did:tenzro:human:",
        }
    }
}

impl FromStr for Did {
    type Err = DidError;

    fn from_str(text: &str) -> Result<Self, DidError> {
        let text = text.to_ascii_lowercase();
        if let Some(name) = text.strip_prefix(POOL_PREFIX) {
            return Self::of_pool(name).ok_or(DidError);
        }

        [
            DidKind::Agent,
            DidKind::Machine,
            DidKind::Validator,
            DidKind::Human,
        ]
        .into_iter()
        .find_map(|kind| {
            Some(Self::new(
                kind,
                text.strip_prefix(kind.prefix())?.parse().ok()?,
            ))
        })
        .ok_or(DidError)
    }
}

impl fmt::Display for Did {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pool_name() {
            Some(name) => write!(formatter, "{POOL_PREFIX}{name}"),
            None => write!(formatter, "{}{}", self.kind.prefix(), self.digest),
        }
    }
}

impl fmt::Debug for Did {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
