//! What a payer decides on.

use serde::{Deserialize, Serialize};
use tenzro_audit::{Completion, Confidence, EntryKind, Outcome, SessionId, Surface};
use tenzro_primitives::{Did, Digest, Height, IdentityLevel, Timestamp};

use crate::state::PaymentRecord;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Facts {
    Entry(Box<EntryFacts>),
    Terms(TermsFacts),
    Payment(Box<PaymentRecord>),
    Reading(ReadingFacts),
    Proof(ProofFacts),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadingFacts {
    pub device_did: Did,
    pub owner: Did,
    pub identity: IdentityLevel,
    pub payload_digest: Digest,
    /// The device's own word.
    pub measured_at_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProofFacts {
    pub image_id: Digest,
    pub journal_digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryFacts {
    /// The session's subject. For an admin action it can be a root or a node.
    pub agent_did: Did,
    pub kind: EntryKind,
    pub node: Did,
    pub identity: IdentityLevel,
    pub session: SessionId,
    pub seq: u64,
    pub time: Timestamp,
    pub committed_height: Height,
    pub self_reported: bool,
    #[serde(flatten)]
    pub call: Option<CallFacts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<ReportFacts>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportFacts {
    pub action: String,
    /// Both are null where the item hides them.
    pub input_hash: Option<Digest>,
    pub output_hash: Option<Digest>,
    pub model_id: Option<String>,
    pub confidence: Option<Confidence>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallFacts {
    pub decided_height: Height,
    pub upstream: String,
    pub tool: String,
    pub outcome: Outcome,
    pub completion: Option<Completion>,
    pub surface: Surface,
    /// Each of the three is null where the item hides it.
    pub arguments_digest: Option<Digest>,
    pub result_digest: Option<Digest>,
    pub inputs_digest: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TermsFacts {
    pub agent_did: Did,
    pub root_did: Did,
    pub version: u32,
    pub status: TermsStatus,
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TermsStatus {
    InForce,
    Expired,
    Quarantined,
    Revoked,
}
