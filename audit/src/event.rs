//! What an entry can be about, beside a tool call.

use std::time::Duration;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Digest, Height, RootSignature, Tagged, Timestamp};

use crate::{
    Completion, Loss, MAX_NAME_BYTES, Outcome, Pruning, Severity, ToolCall, call::Surface,
};

/// How long after a call is held it can be approved and made.
pub const HOLD_TIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Event {
    ToolCall(ToolCall),
    Approval(Box<Approval>),
    Grant(Grant),
    Violation(Violation),
    TokenAction(TokenAction),
    AdminAction(AdminAction),
    ModelCall(SelfReport),
    Decision(SelfReport),
    Telemetry(SelfReport),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    ToolCall,
    Approval,
    Grant,
    Violation,
    TokenAction,
    AdminAction,
    ModelCall,
    Decision,
    Telemetry,
}

/// What an approver signs. The held entry's hash covers the agent, the tool, the arguments and the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ruling {
    pub held: Digest,
    pub approver: Did,
    pub granted: bool,
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub ruling: Ruling,
    pub signature: RootSignature,
}

/// An approval is used up. This is on disk before the call that uses it goes upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub held: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Violation {
    /// A pinned tool has another definition now, or none.
    Pin {
        upstream: String,
        tool: String,
        pinned: Digest,
        #[serde(deserialize_with = "Option::deserialize")]
        found: Option<Digest>,
    },
    /// The agent reported the use of a model that its Terms do not allow.
    Model(SelfReport),
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum TokenAction {
    Issued {
        token_id: Digest,
        /// It is a client secret, which gets access tokens and is none itself.
        is_client_secret: bool,
        basis: TokenBasis,
        /// It works only with proofs by one DPoP key.
        is_bound: bool,
        expires_at: Timestamp,
    },
    Revoked {
        token_id: Digest,
        by: Did,
    },
    /// Every token and client secret so far.
    RevokedAll {
        by: Did,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenBasis {
    Root,
    AgentKey,
    /// With its token id.
    ClientSecret(Digest),
    /// A person has signed in at the identity provider, or renewed that.
    Person,
    /// The identity provider has vouched for a person towards their client.
    IdentityAssertion,
    /// A platform has vouched for a program.
    Workload,
}

/// What concerns one root's evidence goes into its session, a stop into the agent's, and the rest into the node's own.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum AdminAction {
    PolicyInForce {
        #[serde(deserialize_with = "Option::deserialize")]
        policy: Option<Digest>,
    },
    Proposed {
        proposal: u32,
    },
    Voted {
        proposal: u32,
        approve: bool,
    },
    KeyRotated {
        key: u32,
    },
    KeyRevoked {
        key: u32,
    },
    Stopped {
        by: Did,
    },
    Resumed {
        by: Did,
    },
    Exported {
        subject: Did,
        /// Nobody has to say who they are where records are open.
        #[serde(deserialize_with = "Option::deserialize")]
        by: Option<Did>,
        #[serde(deserialize_with = "Option::deserialize")]
        purpose: Option<String>,
    },
    PackageExported {
        package_id: String,
        package_hash: Digest,
        records: u64,
        /// The id of the API key. With none, the root itself asked.
        #[serde(deserialize_with = "Option::deserialize")]
        by: Option<Digest>,
        purpose: String,
    },
    ApiKeyCreated {
        key_id: Digest,
        name: String,
        by: Did,
    },
    ApiKeyRevoked {
        key_id: Digest,
        by: Did,
    },
    PackageKeyRotated {
        /// Of the new key.
        fingerprint: Digest,
    },
    /// From a backup whose latest block was this.
    Restored {
        height: Height,
    },
    Lost(Loss),
    Pruned(Pruning),
    LegalHold {
        subject: Did,
        /// With none, it is released.
        #[serde(deserialize_with = "Option::deserialize")]
        reason: Option<String>,
        by: Did,
    },
    /// The node has served so many of the agent's calls, in all, while it had no identity.
    Unrecorded {
        calls: u64,
    },
    /// What an upstream's name stands for from now on.
    UpstreamInForce {
        name: String,
        /// With none, it is no longer served.
        #[serde(deserialize_with = "Option::deserialize")]
        upstream: Option<UpstreamOutline>,
    },
    /// The parts, counted from 1, join to the text that has this SHA-256.
    PolicyText {
        policy: Digest,
        part: u32,
        parts: u32,
        text: String,
    },
    /// The openings and the kept payloads of so many entries are gone from this node.
    Erased {
        subject: Did,
        entries: u64,
        by: Did,
    },
    /// The entry's context commits to the person.
    PersonStopped {
        by: Did,
    },
    PersonResumed {
        by: Did,
    },
}

/// An upstream without its secrets.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UpstreamOutline {
    /// `stdio`, `http`, `a2a` or `llm`.
    pub transport: String,
    /// The command line or the URL, with `…` for each part that could be a secret.
    pub target: String,
    /// Of all of its definition, under a key of the node's. It changes whenever that does.
    pub digest: Digest,
}

/// What an agent says of itself. The node vouches only for who said it, and when.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SelfReport {
    pub action: String,
    pub input_hash: Digest,
    pub output_hash: Digest,
    #[serde(deserialize_with = "Option::deserialize")]
    pub model_id: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub confidence: Option<Confidence>,
}

/// A number from 0 to 1, kept as the bits of its double so that it hashes exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(into = "f64", try_from = "f64")]
pub struct Confidence(u64);

impl Tagged for Ruling {
    const TAG: &'static str = "tenzro/ruling/1";
}

impl Event {
    pub fn kind(&self) -> EntryKind {
        match self {
            Self::ToolCall(call) if call.surface == Surface::Llm => EntryKind::ModelCall,
            Self::ToolCall(_) => EntryKind::ToolCall,
            Self::Approval(_) => EntryKind::Approval,
            Self::Grant(_) => EntryKind::Grant,
            Self::Violation(_) => EntryKind::Violation,
            Self::TokenAction(_) => EntryKind::TokenAction,
            Self::AdminAction(_) => EntryKind::AdminAction,
            Self::ModelCall(_) => EntryKind::ModelCall,
            Self::Decision(_) => EntryKind::Decision,
            Self::Telemetry(_) => EntryKind::Telemetry,
        }
    }

    pub fn severity(&self) -> Severity {
        match self {
            Self::ToolCall(
                ToolCall {
                    outcome: Outcome::Refused { .. },
                    ..
                }
                | ToolCall {
                    completion: Some(Completion::Interrupted),
                    ..
                },
            )
            | Self::Violation(_) => Severity::Warning,
            _ => Severity::Info,
        }
    }

    pub fn call(&self) -> Option<&ToolCall> {
        match self {
            Self::ToolCall(call) => Some(call),
            _ => None,
        }
    }

    /// Whether only the agent says how it came out.
    pub fn is_self_reported(&self) -> bool {
        self.self_report().is_some()
            || self
                .call()
                .is_some_and(|call| call.surface == Surface::Client)
    }

    pub fn self_report(&self) -> Option<&SelfReport> {
        match self {
            Self::ModelCall(report)
            | Self::Decision(report)
            | Self::Telemetry(report)
            | Self::Violation(Violation::Model(report)) => Some(report),
            _ => None,
        }
    }
}

impl SelfReport {
    pub fn is_bounded(&self) -> bool {
        [&self.action]
            .into_iter()
            .chain(&self.model_id)
            .all(|name| (1..=MAX_NAME_BYTES).contains(&name.len()))
    }
}

impl From<Confidence> for f64 {
    fn from(confidence: Confidence) -> Self {
        Self::from_bits(confidence.0)
    }
}

impl TryFrom<f64> for Confidence {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        (0.0..=1.0)
            .contains(&number)
            .then(|| Self(number.abs().to_bits()))
            .ok_or("a confidence is from 0 to 1")
    }
}
