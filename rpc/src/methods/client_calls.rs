//! The methods for a call that an agent's client runs itself.

use serde::{Deserialize, Serialize};
use tenzro_audit::Outcome;
use tenzro_primitives::{Digest, Json};

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BeginCall {
    pub tool: String,
    pub arguments: Option<Json>,
    pub run: Option<String>,
    /// The client's own name for the call, such as the id that the model gave it.
    pub id: Option<String>,
    /// Whether a held call waits for its ruling.
    pub wait: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallBegun {
    /// Null unless the call is allowed.
    pub call: Option<String>,
    pub outcome: Outcome,
    /// Why it may not run, for the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// What an approver rules on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<Digest>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndCall {
    pub call: String,
    /// Null is a result too.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub result: Option<Json>,
    /// In place of a result that is too large to send.
    pub result_digest: Option<Digest>,
    pub is_error: Option<bool>,
    /// What it ran with, if something may have changed them.
    pub arguments: Option<Json>,
}

fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}
