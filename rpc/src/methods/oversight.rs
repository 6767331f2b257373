//! The methods by which agents sign in and report, and people oversee them.

use serde::{Deserialize, Serialize};
use tenzro_audit::{Confidence, Outcome, SignedEntry};
use tenzro_primitives::{Did, Digest, Json};
use tenzro_requests::TokenRequest;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetTokenChallenge {
    pub agent_did: Did,
}

#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct TokenChallenge {
    pub request: TokenRequest,
    /// What to sign, for a client that does not work it out from the request.
    pub statement: Digest,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevokeTokens {
    pub agent_did: Did,
    /// With none, all of the agent's tokens and client secrets so far.
    pub token_id: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordAuditEntry {
    pub kind: ReportKind,
    pub action: String,
    pub input_hash: Digest,
    pub output_hash: Digest,
    pub model_id: Option<String>,
    pub confidence: Option<Confidence>,
}

/// An agent can report nothing else, so it cannot pass its word off as the node's.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReportKind {
    ModelCall,
    Decision,
    Telemetry,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetAgentStopped {
    pub agent_did: Did,
    pub stopped: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetHeldCalls {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetHeldCall {
    pub reference: Digest,
}

#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldCall {
    pub entry: SignedEntry,
    /// Null once the node has forgotten them.
    pub arguments: Option<Json>,
    /// That of its person. The entry does not commit to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetToolDefinitions {
    pub agent_did: Did,
}

#[derive(Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolDefinitions {
    /// The tools that the agent's Terms allow or pin, as they are now.
    pub offered: Vec<ToolDefinition>,
    /// Its pinned tools as they were, where the node has seen them so.
    pub pinned: Vec<ToolDefinition>,
    /// Each upstream, with the reason if it did not answer.
    pub upstreams: std::collections::BTreeMap<String, Option<String>>,
}

#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolDefinition {
    pub upstream: String,
    pub tool: String,
    pub definition: Json,
}

/// Gives the names of all that the node's servers and A2A agents offer.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetInventory {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExplainDecision {
    pub agent_did: Did,
    pub upstream: String,
    pub tool: String,
    pub arguments: Option<Json>,
    /// Cedar text to try in place of the policy in force.
    pub policy: Option<String>,
    /// The e-mail address or the subject of someone who has signed in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    pub outcome: Outcome,
    pub explanation: String,
    pub policy: Option<Digest>,
}
