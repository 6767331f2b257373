//! Builds evidence from the store: packs, checkpoints, and proofs of single entries.

mod merge;
mod pack;
mod proof;

use tenzro_audit::tree::TreeError;
use tenzro_primitives::Did;
use tenzro_runtime::state::StateError;
use tenzro_store::StoreError;

pub use merge::merge;
pub use pack::{Export, checkpoint};
pub use proof::{answer, audit_item};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("the chain knows no agent {0}, and none under it")]
    UnknownAgent(Did),
    #[error(
        "the proofs of so many agents, Terms and keys pass what a verifier reads; export the agents one by one, or a shorter period"
    )]
    TooLarge,
    #[error("the pack cannot be written: {0}")]
    Write(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Tree(#[from] TreeError),
}
