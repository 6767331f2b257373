//! The methods for what entries hide.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tenzro_audit::{Openings, SessionId};
use tenzro_primitives::{Did, Timestamp};

/// Gives those of up to [`Self::LIMIT`] entries, from `from_seq` on. An entry whose openings are erased is left out.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetOpenings {
    pub agent_did: Did,
    pub session: Option<SessionId>,
    pub from_seq: u64,
}

#[derive(Serialize, Deserialize)]
pub struct EntryOpenings {
    pub seq: u64,
    pub parts: Openings,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetKeptPayloads {
    pub agent_did: Did,
    pub session: Option<SessionId>,
    pub seq: u64,
}

/// Each is a file of `age`, in Base64.
#[derive(Serialize, Deserialize)]
pub struct KeptPayloads {
    pub arguments: Option<String>,
    pub result: Option<String>,
}

/// It takes an agent or a person, and the other members narrow that.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Erase {
    pub agent_did: Option<Did>,
    pub person: Option<String>,
    pub session: Option<SessionId>,
    pub seqs: Vec<u64>,
    pub from: Option<Timestamp>,
    pub before: Option<Timestamp>,
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Erased {
    pub entries: u64,
    pub agents: Vec<Did>,
    /// Whether the person's address, groups, sign-ins and logins go too.
    pub profile: bool,
    /// The backups in which the erasure could not be noted.
    pub unreached: Vec<PathBuf>,
}

impl GetOpenings {
    pub const LIMIT: usize = 4096;
}
