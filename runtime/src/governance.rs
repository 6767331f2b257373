//! What the committee can decide.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_genesis::{Member, Quotas, TpmRoot};
use tenzro_primitives::{Amount, Did, Digest, Height, IdentityLevel};

use crate::{Enrolment, FinalityProgram};

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    /// Proposals are numbered from 0.
    pub number: u32,
    pub change: Change,
    /// It applies at the end of this block or never. With none, it applies in the block that approves it.
    #[serde(deserialize_with = "Option::deserialize")]
    pub at: Option<Height>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Change {
    /// Removes, then adds. So one change can give a member another power.
    Committee {
        remove: Vec<Did>,
        add: Vec<Member>,
    },
    /// For votes and entries alike, and for good.
    RequireHybrid {},
    Set(Setting),
    /// The identities that may record.
    RecordingLevels(Vec<IdentityLevel>),
    TrustTpmRoot(TpmRoot),
    /// By its fingerprint. Nodes that are enrolled under it stay so.
    DistrustTpmRoot(Digest),
    /// With none, the program is withdrawn.
    FinalityProgram(Option<Box<FinalityProgram>>),
    /// Whoever approves vouches for what the chain cannot check.
    Enrol(Box<Enrolment>),
    /// For a node whose identity key is lost or stolen.
    RetireNode {
        node: Did,
        #[serde(deserialize_with = "Option::deserialize")]
        compromised_since: Option<Height>,
    },
    /// Puts an agent in quarantine, or lifts governance's own.
    Quarantine {
        agent: Did,
        quarantined: bool,
    },
    /// Passes on the balance of a revoked root, and all that comes back to it.
    Heir {
        root: Did,
        heir: Did,
    },
}

/// One member of the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    ProtocolVersion(u32),
    EpochMs(u64),
    IdleBlockMs(u64),
    FeePerByte(Amount),
    FreePerMinute(Quotas),
}
