//! Decentralised identifiers: `did:tenzro:KIND:HEX`.

use std::{fmt, str::FromStr};

use parity_scale_codec::{Decode, Encode};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Digest;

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
    "a DID is did:tenzro:agent:, did:tenzro:machine:, did:tenzro:validator: or did:tenzro:human: followed by 64 hex digits"
)]
pub struct DidError;

impl Did {
    pub const fn new(kind: DidKind, digest: Digest) -> Self {
        Self { kind, digest }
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
        write!(formatter, "{}{}", self.kind.prefix(), self.digest)
    }
}

impl fmt::Debug for Did {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
