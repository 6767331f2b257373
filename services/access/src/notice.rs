//! What people are told of.

use serde::Serialize;
use tenzro_primitives::{Did, Digest, Timestamp};

/// Something that a person should look at. It holds no payload.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Notice {
    CallHeld {
        agent_did: Did,
        upstream: String,
        tool: String,
        reference: Digest,
    },
    PinChanged {
        agent_did: Did,
        upstream: String,
        tool: String,
        pinned: Digest,
        found: Option<Digest>,
    },
    TermsExpiring {
        agent_did: Did,
        expires_at: Timestamp,
    },
}
