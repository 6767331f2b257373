//! What the committee can decide.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_genesis::{Member, Quotas, TpmRoot};
use tenzro_primitives::{Amount, Did, Digest, Height, IdentityLevel};

use crate::Enrolment;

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

/// The RISC Zero program whose Groth16 receipts count as finality proofs.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FinalityProgram {
    image_id: Digest,
    control_root: Digest,
    bn254_control_id_be: Digest,
    verifying_key: VerifyingKey,
}

/// Coordinates are big-endian. G1 is `x, y`, and G2 is `x.c1, x.c0, y.c1, y.c0`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct VerifyingKey {
    alpha_g1: Point<64>,
    beta_g2: Point<128>,
    gamma_g2: Point<128>,
    delta_g2: Point<128>,
    /// One more than there are public inputs.
    ic: [Point<64>; 6],
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
struct Point<const BYTES: usize>(#[serde(with = "const_hex::serde::no_prefix")] [u8; BYTES]);

impl FinalityProgram {
    pub fn image_id(&self) -> Digest {
        self.image_id
    }
}
