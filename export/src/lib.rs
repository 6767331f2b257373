//! Builds evidence from the store: packs, and proofs of single entries.

mod pack;
mod proof;

use tenzro_audit::tree::TreeError;
use tenzro_primitives::Did;
use tenzro_runtime::state::StateError;
use tenzro_store::StoreError;

pub use pack::Export;
pub use proof::{answer, audit_item};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("the chain knows no agent {0}")]
    UnknownAgent(Did),
    #[error("the pack cannot be written: {0}")]
    Write(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Tree(#[from] TreeError),
}
