//! Why the recorder cannot record.

use tenzro_audit::{SessionId, tree::TreeError};
use tenzro_identity::IdentityError;
use tenzro_primitives::{Height, IdentityLevel};
use tenzro_runtime::{LineRefusal, state::StateError};
use tenzro_store::StoreError;

/// One failure answers every caller of a batch, so this holds its causes as text.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RecorderError {
    #[error("{0}; mend the disk and restart the node")]
    Storage(String),
    #[error("{0}")]
    Identity(String),
    #[error("no session key is certified for height {0}")]
    NoKey(Height),
    #[error("the chain did not take the node's transaction: {0}")]
    Submit(String),
    #[error(
        "the chain holds entries of session {0} that this log lacks; if the data directory is an old copy, stop the node and run `tenzro db restore --in-place`"
    )]
    ChainAhead(SessionId),
    #[error(
        "the chain has a commit of this node that this data directory did not make; a second copy is running, or this one is old. Stop this one, and if it is to be the only one, run `tenzro db restore --in-place`"
    )]
    AnotherCopy,
    #[error("the chain refused a line of session {session}: {refusal}")]
    LineRefused {
        session: SessionId,
        refusal: LineRefusal,
    },
    #[error("{0}")]
    Hindered(String),
    #[error("the recorder has stopped")]
    Stopped,
    #[error(
        "the recorder is starting; in a network it waits until it has caught up with its peers"
    )]
    Starting,
    #[error("the node has no identity, so it records nothing")]
    NoIdentity,
    #[error(
        "this node has recorded before, so it serves no call without an identity: its packs would not show them. Start it with its identity, or use another data directory"
    )]
    Lapsed,
    #[error("the node's clock is {} s {} the chain's, which would take none of its commits; set the clock, and restart the node", .0.unsigned_abs(), if *.0 > 0 { "ahead of" } else { "behind" })]
    Clock(i64),
    #[error(
        "the node is not enrolled; its validators do that with `tenzro governance propose enrol`"
    )]
    NotEnrolled,
    #[error("the node's identity is retired; start the node with another")]
    Retired,
    #[error("{0} identities may not record on this chain")]
    Barred(IdentityLevel),
    #[error(
        "the node's latest block is {age_s} s old, and max_state_age is {limit_s} s; it is catching up or cut off, or the chain is halted"
    )]
    Stale { age_s: u64, limit_s: u64 },
    #[error("calls are still under way, or the chain is halted; nothing has changed")]
    Busy,
}

impl RecorderError {
    /// Whether it leaves the log as it was, so that the next attempt may do better.
    pub(crate) fn can_pass(&self) -> bool {
        !matches!(
            self,
            Self::Storage(_)
                | Self::Identity(_)
                | Self::ChainAhead(_)
                | Self::AnotherCopy
                | Self::LineRefused { .. }
                | Self::Stopped
        )
    }
}

impl From<StoreError> for RecorderError {
    fn from(error: StoreError) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<StateError> for RecorderError {
    fn from(error: StateError) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<TreeError> for RecorderError {
    fn from(error: TreeError) -> Self {
        Self::Storage(error.to_string())
    }
}

impl From<IdentityError> for RecorderError {
    fn from(error: IdentityError) -> Self {
        Self::Identity(error.to_string())
    }
}
