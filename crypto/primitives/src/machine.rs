//! The long-lived keys that machine DIDs derive from.

use std::{fmt, str::FromStr};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::{Did, DidKind, Statement, Tagged};

/// A machine's public key. It is P-256 because a TPM has no Ed25519.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MachineKey {
    /// An uncompressed SEC 1 point.
    P256(#[serde(with = "const_hex::serde::no_prefix")] [u8; 65]),
}

/// ECDSA with SHA-256 over a statement's 32 bytes, as `r ‖ s`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
pub struct MachineSignature(#[serde(with = "const_hex::serde::no_prefix")] pub [u8; 64]);

/// How much is known of where a node's identity key lives.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum IdentityLevel {
    /// A file, which whoever reads the disk can copy.
    Software,
    /// The operator says that it is in hardware, and nothing shows it.
    Declared,
    /// Attested by a TPM that is itself software.
    Emulated,
    /// Attested by a TPM from a trusted maker.
    Attested,
}

impl Tagged for MachineKey {
    const TAG: &'static str = "tenzro/machine-key/1";
}

impl MachineKey {
    pub fn did(&self) -> Did {
        Did::new(DidKind::Machine, self.chainless_digest())
    }

    #[must_use]
    pub fn has_signed(&self, statement: &Statement, signature: &MachineSignature) -> bool {
        let Self::P256(point) = self;
        // The library also takes the hybrid point form, which would give one key a second DID.
        point[0] == 4
            && UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point)
                .verify(statement.as_bytes(), &signature.0)
                .is_ok()
    }
}

impl IdentityLevel {
    pub const ALL: [Self; 4] = [
        Self::Software,
        Self::Declared,
        Self::Emulated,
        Self::Attested,
    ];

    /// What the level says of a key, to follow "its identity is".
    pub const fn meaning(self) -> &'static str {
        match self {
            Self::Software => "a software key, which whoever reads its disk can copy",
            Self::Declared => "declared to be in hardware, which nothing shows",
            Self::Emulated => "in an emulated TPM, which is software",
            Self::Attested => "attested to be in a TPM",
        }
    }
}

impl FromStr for IdentityLevel {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let level = Self::ALL
            .into_iter()
            .find(|level| level.to_string().eq_ignore_ascii_case(text));
        level.ok_or("a level is software, declared, emulated or attested")
    }
}

impl fmt::Display for IdentityLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Software => "software",
            Self::Declared => "declared",
            Self::Emulated => "emulated",
            Self::Attested => "attested",
        })
    }
}
