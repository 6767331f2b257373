//! What an entry says of a tool call.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Digest, Height, Timestamp};

/// The longest name of an upstream or a tool.
pub const MAX_NAME_BYTES: usize = 256;
/// The longest approval that a caller can present.
pub const MAX_APPROVAL_BYTES: usize = 4096;

/// A node gives up on a call after this long.
pub const MAX_CALL_TIME: std::time::Duration = std::time::Duration::from_secs(3600);

/// A call, allowed or not. It holds digests of the payloads, or in format 2 commitments to those, and never the payloads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    /// When the node decided. A slow call is written after calls that were decided later.
    pub decided_at: Timestamp,
    /// The block whose state the decision read.
    pub decided_height: Height,
    pub upstream: String,
    /// The upstream's own name for the tool.
    pub tool: String,
    pub surface: Surface,
    pub arguments_digest: Digest,
    pub principal: Principal,
    /// As the caller presented it, valid or not.
    pub approval: Option<String>,
    /// The digest of the operator's access policy, if one was in force.
    pub policy: Option<Digest>,
    pub outcome: Outcome,
    /// Absent if the call did not run.
    pub completion: Option<Completion>,
    /// Absent if the caller got no result.
    pub result_digest: Option<Digest>,
    /// Covers what the caller answered the server during the call. Absent if it answered nothing, or that was lost in a crash.
    /// For a call that the client ran, it is of the arguments that it ran with, if those were others.
    pub inputs_digest: Option<Digest>,
    /// Of what the node told the caller in place of a result. See [`notice_digest`].
    pub notice_digest: Option<Digest>,
}

/// How a call that ran came out.
#[derive(Clone, Copy)]
pub struct Ending {
    pub completion: Completion,
    pub result_digest: Option<Digest>,
    pub inputs_digest: Option<Digest>,
    pub notice_digest: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Surface {
    Mcp,
    McpCompact,
    A2a,
    /// A call of a model.
    Llm,
    /// The client ran the call, and reported its result.
    Client,
}

/// On whose authority the agent acted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Principal {
    pub root_did: Did,
    pub terms_version: u32,
    pub approval_digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case", deny_unknown_fields)]
pub enum Outcome {
    // The braces make serde refuse unknown members, which it would skip for a unit variant.
    Allowed {},
    Refused {
        reason: RefusalReason,
        /// The clause of the Terms, or the rule, that refused.
        rule: String,
    },
    /// It waits for a person's approval, and did not run.
    Held {},
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RefusalReason {
    /// The agent's Terms do not allow the call.
    Terms,
    /// The name leads to no upstream of this node.
    UnknownTool,
    /// The tool is not as it was pinned, or that cannot be told.
    Pin,
    /// The operator's access policy.
    Policy,
    /// The approval that was presented does not hold.
    Approval,
    /// The agent is quarantined, revoked, or stopped on this node.
    Halt,
}

/// How a call that ran ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Completion {
    Ok,
    /// The tool reported a failure, or could not be reached.
    Error,
    /// The caller cancelled or hung up. The tool may have acted.
    Cancelled,
    /// The node or the upstream stopped before a result came. The tool may have acted.
    Interrupted,
    /// An A2A task waits for more from its caller, or has shown only a part of its result.
    Unfinished,
}

impl ToolCall {
    /// The call as it stands once it has ended.
    pub fn ended(self, ending: Ending) -> Self {
        let Ending {
            completion,
            result_digest,
            inputs_digest,
            notice_digest,
        } = ending;
        Self {
            completion: Some(completion),
            result_digest,
            inputs_digest,
            notice_digest,
            ..self
        }
    }
}

impl Ending {
    pub fn new(completion: Completion, result_digest: Option<Digest>) -> Self {
        Self {
            completion,
            result_digest,
            inputs_digest: None,
            notice_digest: None,
        }
    }
}

/// A held call's notice quotes the hash of its own entry, which no digest in that entry can cover. So that is left out.
pub fn notice_digest(text: &str, entry_hash: Option<Digest>) -> Digest {
    let text = entry_hash.map_or(text.into(), |hash| text.replacen(&hash.to_string(), "", 1));
    Digest::of(text.as_bytes())
}

impl Outcome {
    pub const ALLOWED: Self = Self::Allowed {};

    pub const HELD: Self = Self::Held {};

    pub fn is_allowed(&self) -> bool {
        *self == Self::ALLOWED
    }
}
