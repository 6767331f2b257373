//! Signed packages, format version 2. `docs/reference/package-format.md` specifies them.
//!
//! A package rests on its signer's key alone. It proves neither what the chain holds nor that nothing was left out.

mod report;
mod verify;

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::{Signer, SigningKey};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use tenzro_audit::{ChainRecord, SessionId};
use tenzro_primitives::{Did, Digest, DigestError, Timestamp, canonical_json, digest_without};
use tenzro_timestamp::Token;

pub use report::PackageReport;
pub use verify::{PackageError, PackageRequest, verify_package};

pub const MAX_PACKAGE_RECORDS: u64 = 10_000;
const VERSION: u64 = 2;
/// The members that the package's hash leaves out.
const UNSIGNED: [&str; 2] = ["signature", "timestamp_proof"];

/// A package's hash or a key's fingerprint. It is written as `sha256:HEX`, and read with or without that prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Sha256Name(pub Digest);

/// What the node was asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackageScope {
    pub tenant_id: Did,
    pub from: Timestamp,
    pub to: Timestamp,
    /// With none, it is every session of the tenant's agents.
    pub sequence_id: Option<SessionId>,
}

/// What a package says about its records.
pub struct PackageCover {
    pub package_id: String,
    pub purpose: String,
    pub scope: PackageScope,
    /// Why the scope may have had records that are not here.
    pub gaps: Vec<String>,
    pub chain_intact: bool,
}

/// What is signed.
#[derive(Serialize, Deserialize)]
struct Content {
    version: u64,
    package_id: String,
    purpose: String,
    /// The published format has neither of these two.
    #[serde(default)]
    scope: Option<PackageScope>,
    #[serde(default)]
    gaps: Vec<String>,
    record_count: u64,
    chain_intact: bool,
    records: Vec<ChainRecord>,
    merkle_root: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Seal {
    algorithm: Option<String>,
    package_hash: Sha256Name,
    public_key: String,
    public_key_fingerprint: Sha256Name,
    value: String,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum TimestampProof {
    Rfc3161 { token: String },
}

/// One that has been signed, and can still get its timestamp.
#[derive(Serialize)]
pub struct Package {
    #[serde(flatten)]
    content: Content,
    signature: Seal,
    timestamp_proof: Option<TimestampProof>,
}

impl Package {
    pub fn sign(
        cover: PackageCover,
        records: Vec<ChainRecord>,
        key: &SigningKey,
    ) -> Result<Self, PackageError> {
        let PackageCover {
            package_id,
            purpose,
            scope,
            gaps,
            chain_intact,
        } = cover;
        let content = Content {
            version: VERSION,
            package_id,
            purpose,
            scope: Some(scope),
            gaps,
            record_count: records.len() as u64,
            chain_intact,
            merkle_root: merkle_root(&records),
            records,
        };
        let hash = digest_without(&to_raw_value(&content)?, &UNSIGNED)?;
        let public = key.verifying_key().to_bytes();
        let signature = Seal {
            algorithm: Some("ed25519".into()),
            package_hash: Sha256Name(hash),
            public_key: BASE64_STANDARD.encode(public),
            public_key_fingerprint: Sha256Name::of(&public),
            value: BASE64_STANDARD.encode(key.sign(hash.as_bytes()).to_bytes()),
        };
        Ok(Self {
            content,
            signature,
            timestamp_proof: None,
        })
    }

    pub fn hash(&self) -> Sha256Name {
        self.signature.package_hash
    }

    pub fn fingerprint(&self) -> Sha256Name {
        self.signature.public_key_fingerprint
    }

    pub fn attach(&mut self, token: &Token) {
        self.timestamp_proof = Some(TimestampProof::Rfc3161 {
            token: BASE64_STANDARD.encode(token.as_der()),
        });
    }

    /// In canonical form, so that a verifier's JSON library has no number to spell differently.
    pub fn to_json(&self) -> Result<Box<RawValue>, PackageError> {
        Ok(canonical_json(&to_raw_value(self)?)?)
    }
}

/// What a package's file gives, whatever its signature says.
pub fn package_hash(file: &[u8]) -> Option<Digest> {
    digest_without(serde_json::from_slice::<&RawValue>(file).ok()?, &UNSIGNED).ok()
}

/// `[a, b, c]` and `[a, b, c, c]` have one root. The signed `record_count` tells them apart.
fn merkle_root(records: &[ChainRecord]) -> String {
    let hash = |text: String| blake3::hash(text.as_bytes()).to_hex();
    let mut level: Vec<_> = records
        .iter()
        .map(|record| hash(format!("\0{}", record.chain_hash)))
        .collect();
    while level.len() > 1 {
        level = level
            .chunks(2)
            .map(|pair| hash(format!("\x01{}\n{}\n", pair[0], pair[pair.len() - 1])))
            .collect();
    }
    level.first().map(ToString::to_string).unwrap_or_default()
}

impl Sha256Name {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Digest::of(bytes))
    }
}

impl fmt::Display for Sha256Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sha256:{}", self.0)
    }
}

impl FromStr for Sha256Name {
    type Err = DigestError;

    fn from_str(text: &str) -> Result<Self, DigestError> {
        let text = text.trim().to_ascii_lowercase();
        text.strip_prefix("sha256:")
            .unwrap_or(&text)
            .parse()
            .map(Self)
    }
}
