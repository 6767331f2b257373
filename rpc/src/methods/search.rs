//! The methods by which people find agents and entries.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tenzro_audit::{SessionId, SignedEntry};
use tenzro_primitives::{Did, Digest, Timestamp};

/// Gives the agents of the node's tenants that have this name, or whose DID's digest begins so.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FindAgents {
    pub text: String,
    /// Another root to look under.
    pub root_did: Option<Did>,
}

/// The agent's DID follows from these two.
#[derive(Serialize, Deserialize)]
pub struct FoundAgent {
    pub root_did: Did,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetStoppedAgents {}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchEntries {
    /// One of these two is needed.
    pub agent_did: Option<Did>,
    pub root_did: Option<Did>,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub tool: Option<String>,
    pub outcome: Option<String>,
    pub person: Option<String>,
    pub run: Option<String>,
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct FoundEntries {
    /// Oldest first.
    pub entries: Vec<SignedEntry>,
    /// Of the entries' agents.
    pub names: BTreeMap<Did, String>,
    /// Of their people, by subject.
    pub emails: BTreeMap<String, String>,
    /// Who granted a call, by the hash of its entry.
    pub approvers: BTreeMap<Digest, Did>,
    /// Where the search goes on, unless it has reached the end.
    pub next: Option<String>,
    /// What is pruned or lost of the period, or is on a member of the pool that does not answer.
    pub gaps: Vec<String>,
}

/// Gives the proof of one entry that an auditor verifies offline. The node commits first.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetSingleProof {
    pub agent_did: Did,
    pub seq: u64,
    pub session: Option<SessionId>,
    /// With the entry's openings.
    pub digests: Option<bool>,
}

/// Gives a checkpoint of a root. The node commits first.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetCheckpoint {
    pub root_did: Did,
}
