//! Each method's params, with its name and the type of its result. `docs/reference/api.md` describes them.

mod client_calls;
mod contents;
mod oversight;
mod people;
mod search;
mod tenants;
mod upkeep;

use std::collections::BTreeMap;

pub use client_calls::*;
pub use contents::*;
pub use oversight::*;
use parity_scale_codec::Encode;
pub use people::*;
pub use search::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
pub use tenants::*;
use tenzro_audit::{Approval, EntryReference, KeyNumber, SessionId, SignedEntry};
use tenzro_genesis::Anchor;
use tenzro_identity::Challenge;
use tenzro_primitives::{Did, Digest, Height, IdentityLevel, Timestamp};
use tenzro_requests::{IssuedToken, SignedTokenRequest};
use tenzro_runtime::{
    Applied, Enrolment, Transaction,
    check::{Answer, Item},
    state::{CertifiedState, EscrowRecord, StateKey},
};
pub use upkeep::*;

pub trait Method: Serialize + DeserializeOwned + Send + 'static {
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned + Send;
}

macro_rules! methods {
    ($($name:literal: $params:ty => $output:ty,)*) => {
        /// Of every method.
        pub const NAMES: &[&str] = &[$($name),*];

        $(impl Method for $params {
            const NAME: &'static str = $name;
            type Output = $output;
        })*
    };
}

methods! {
    "rpc.discover": Discover => Box<RawValue>,
    "eth_chainId": ChainId => String,
    "tenzro_blockNumber": BlockNumber => String,
    "tenzro_getNodeInfo": GetNodeInfo => NodeInfo,
    "tenzro_submitTransaction": SubmitTransaction => Applied,
    "tenzro_issueAccessToken": SignedTokenRequest => IssuedToken,
    "tenzro_verifyEvidence": VerifyEvidence => Answer,
    "tenzro_getToolCallRecords": GetToolCallRecords => ToolCallRecords,
    "tenzro_getAuditProof": GetAuditProof => Item,
    "tenzro_exportEvidencePack": ExportEvidencePack => Box<RawValue>,
    "tenzro_prepareExport": PrepareExport => Height,
    "tenzro_getState": GetState => CertifiedState,
    "tenzro_getEscrows": GetEscrows => Escrows,
    "tenzro_getEnrolment": GetEnrolment => Enrolment,
    "tenzro_answerChallenge": Challenge => Digest,
    "tenzro_rotateSessionKey": RotateSessionKey => KeyNumber,
    "tenzro_revokeSessionKey": RevokeSessionKey => Done,
    "tenzro_retireNode": RetireNode => Done,
    "tenzro_getTokenChallenge": GetTokenChallenge => TokenChallenge,
    "tenzro_revokeTokens": RevokeTokens => Done,
    "tenzro_recordAuditEntry": RecordAuditEntry => EntryReference,
    "tenzro_beginCall": BeginCall => CallBegun,
    "tenzro_endCall": EndCall => EntryReference,
    "tenzro_setAgentStopped": SetAgentStopped => Done,
    "tenzro_getHeldCalls": GetHeldCalls => Vec<SignedEntry>,
    "tenzro_getHeldCall": GetHeldCall => HeldCall,
    "tenzro_submitApproval": Approval => EntryReference,
    "tenzro_getToolDefinitions": GetToolDefinitions => ToolDefinitions,
    "tenzro_getInventory": GetInventory => Box<RawValue>,
    "tenzro_explainDecision": ExplainDecision => Explanation,
    "tenzro_createApiKey": CreateApiKey => IssuedApiKey,
    "tenzro_getApiKeys": GetApiKeys => Vec<ListedApiKey>,
    "tenzro_revokeApiKey": RevokeApiKey => Done,
    "tenzro_createConsoleLink": CreateConsoleLink => String,
    "tenzro_rotatePackageKey": RotatePackageKey => String,
    "tenzro_takeSnapshot": TakeSnapshot => Digest,
    "tenzro_setLegalHold": SetLegalHold => Done,
    "tenzro_getLegalHolds": GetLegalHolds => Vec<SignedEntry>,
    "tenzro_planPruning": PlanPruning => Vec<OldEntries>,
    "tenzro_prune": Prune => Done,
    "tenzro_getOpenings": GetOpenings => Vec<EntryOpenings>,
    "tenzro_getKeptPayloads": GetKeptPayloads => KeptPayloads,
    "tenzro_erase": Erase => Erased,
    "tenzro_getPeople": GetPeople => KnownPeople,
    "tenzro_setPersonStopped": SetPersonStopped => Done,
    "tenzro_hideAddresses": HideAddresses => Vec<String>,
    "tenzro_findAgents": FindAgents => Vec<FoundAgent>,
    "tenzro_getStoppedAgents": GetStoppedAgents => Vec<Did>,
    "tenzro_searchEntries": SearchEntries => FoundEntries,
    "tenzro_getSingleProof": GetSingleProof => Box<RawValue>,
    "tenzro_getCheckpoint": GetCheckpoint => Box<RawValue>,
}

/// Gives an OpenRPC document.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Discover {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChainId {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlockNumber {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetNodeInfo {}

/// What a node says of itself. None of it is proven.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeInfo {
    pub anchor: Anchor,
    pub node: Did,
    /// The pool that it is in, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<Did>,
    /// What its peers know it by, if it has a network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer_key: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_url: Option<String>,
    /// With which it signs the log of blocks.
    #[serde(default)]
    pub log_key: Option<String>,
    /// Null while the chain has no registration of the node.
    pub identity: Option<IdentityLevel>,
    pub recording: bool,
    /// Whether anyone may read its records.
    pub open_records: bool,
    /// How many calls it has served without a record.
    pub unrecorded: u64,
    /// Null for a node that has no network.
    pub peers: Option<usize>,
    pub height: Height,
    pub block_time: Timestamp,
    /// By the node's clock.
    pub time: Timestamp,
    pub version: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubmitTransaction {
    /// Its SCALE form.
    #[serde(with = "const_hex::serde::no_prefix")]
    pub(crate) transaction: Vec<u8>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct VerifyEvidence {
    pub items: Vec<Box<RawValue>>,
    pub strict: Option<bool>,
    pub proof: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct GetToolCallRecords {
    pub agent_did: Did,
    pub limit: Option<usize>,
    pub from_seq: Option<u64>,
    pub session: Option<SessionId>,
    /// Only those of the person with this e-mail address or subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCallRecords {
    pub agent_did: Did,
    pub node: Did,
    pub recording: bool,
    /// How many of the agent's calls the node has served without a record.
    pub unrecorded: u64,
    pub entries: Vec<SignedEntry>,
    /// Those of which this node holds entries, oldest first, and the current one last. A restore begins a new one.
    #[serde(default)]
    pub sessions: Vec<HeldSession>,
    /// Where a search for a person goes on, unless it has reached the session's end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_seq: Option<u64>,
    /// The addresses of the entries' people, by their subjects. No entry commits to them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub emails: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldSession {
    pub session: SessionId,
    /// The entries before this `seq` are pruned.
    pub first_seq: u64,
    pub size: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct GetAuditProof {
    pub agent_did: Did,
    pub seq: u64,
    pub session: Option<SessionId>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ExportEvidencePack {
    pub agent_did: Option<Did>,
    pub root_did: Option<Did>,
    pub tool_calls: Option<bool>,
    /// With the entries' openings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digests: Option<bool>,
    /// Names this person in their entries, and opens no other entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    pub from: Option<String>,
    pub to: Option<String>,
    pub purpose: Option<String>,
    /// The block that the pack is to be true of. Without it, the node commits what it holds and takes the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub height: Option<Height>,
}

/// Has the node commit what it holds, and gives a block that has it all.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PrepareExport {
    /// An agent or a root whose records the caller may read.
    pub(crate) subject: Did,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetState {
    pub(crate) keys: Vec<StateKey>,
    /// Has an idle chain make a block first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fresh: Option<bool>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct GetEscrows {
    /// Escrows are numbered from 0, in the order in which they were opened.
    pub from: Option<u64>,
    /// Only those for which work can still be done.
    pub open: Option<bool>,
}

/// None of it is proven.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Escrows {
    pub escrows: Vec<EscrowRecord>,
    /// The `from` of the next page. A page can be empty and have one.
    pub next: Option<u64>,
    pub count: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetEnrolment {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RotateSessionKey {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevokeSessionKey {
    pub key: KeyNumber,
    pub compromised_since: Height,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RetireNode {}

/// It holds, as of this block.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Done {
    pub height: Height,
}

impl NodeInfo {
    /// What Terms, tokens and passes call the node: its pool, if it is in one.
    pub fn name(&self) -> Did {
        self.pool.unwrap_or(self.node)
    }
}

impl GetState {
    pub const MAX_KEYS: usize = 256;

    pub fn new(keys: Vec<StateKey>) -> Self {
        Self { keys, fresh: None }
    }
}

impl SubmitTransaction {
    pub fn new(transaction: &Transaction) -> Self {
        Self {
            transaction: transaction.encode(),
        }
    }
}

impl VerifyEvidence {
    pub fn new(items: Vec<Box<RawValue>>) -> Self {
        Self {
            items,
            ..Self::default()
        }
    }
}

impl GetToolCallRecords {
    pub fn new(agent_did: Did) -> Self {
        Self {
            agent_did,
            limit: None,
            from_seq: None,
            person: None,
            session: None,
        }
    }
}

impl GetAuditProof {
    pub fn new(agent_did: Did, seq: u64) -> Self {
        Self {
            agent_did,
            seq,
            session: None,
        }
    }
}

impl PrepareExport {
    pub fn new(subject: Did) -> Self {
        Self { subject }
    }
}

impl ExportEvidencePack {
    /// The agent's whole pack, with its tool calls.
    pub fn of_agent(agent: Did) -> Self {
        Self {
            agent_did: Some(agent),
            tool_calls: Some(true),
            ..Self::default()
        }
    }
}
