//! The methods by which a root gets at its forensics and its console.

use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Digest, Timestamp};

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CreateApiKey {
    /// An operator can name another root than its own.
    pub root_did: Option<Did>,
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct IssuedApiKey {
    pub api_key: String,
    pub key_id: Digest,
    pub root_did: Did,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetApiKeys {
    pub root_did: Option<Did>,
}

#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct ListedApiKey {
    pub key_id: Digest,
    pub name: String,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevokeApiKey {
    pub root_did: Option<Did>,
    pub key_id: Digest,
}

/// Gives the path and fragment of a link that works once.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateConsoleLink {}

/// Gives the new key's fingerprint.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RotatePackageKey {}
