//! The methods by which operators keep a node's database.

use serde::{Deserialize, Serialize};
use tenzro_audit::Session;
use tenzro_primitives::{Did, Digest, Timestamp};

/// Gives the name of a new directory under `snapshots/` in the data directory. Whoever asked deletes it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TakeSnapshot {
    /// In place of an operator's pass: the name of a file that the caller has put into `snapshots/`, without its `.ticket`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetLegalHold {
    pub subject: Did,
    /// With none, the hold is released.
    pub reason: Option<String>,
}

/// Gives the admin entries of the holds in force.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetLegalHolds {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanPruning {
    pub before: Timestamp,
}

/// The entries of one session that are old enough.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OldEntries {
    pub session: Session,
    pub first: u64,
    pub count: u64,
    pub from: Timestamp,
    pub to: Timestamp,
    /// The agent or the root whose legal hold keeps them.
    pub held_for: Option<Did>,
}

/// Deletes a session's entries from before a time.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prune {
    pub session: Session,
    pub before: Timestamp,
    /// The SHA-256 of the file that has them.
    pub archive: Digest,
}

/// For [`crate::SNAPSHOT_ROUTE`]. Without a height it asks for the head of the latest block's snapshot.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotPart {
    pub height: Option<tenzro_primitives::Height>,
    /// The last hash of the page before.
    pub after: Option<Digest>,
}

/// For [`crate::CLOSE_OUT_ROUTE`], which answers with a line of JSON for each step.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CloseOut {
    pub member: Did,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CloseOutStep {
    Working(String),
    Done,
    Failed(String),
}
