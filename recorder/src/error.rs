//! Why the recorder cannot record.

use tenzro_audit::{SessionId, tree::TreeError};
use tenzro_identity::IdentityError;
use tenzro_primitives::Height;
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
        "the chain holds entries of session {0} that this log lacks; the data directory is an old copy, or a second copy of the node has run"
    )]
    ChainAhead(SessionId),
    #[error("the chain refused a line of session {session}: {refusal}")]
    LineRefused {
        session: SessionId,
        refusal: LineRefusal,
    },
    #[error("the recorder has stopped")]
    Stopped,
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
