//! Why evidence cannot be built or checked.

use tenzro_audit::tree::TreeError;
use tenzro_consensus::SubmitError;
use tenzro_evidence::MAX_PACKAGE_RECORDS;
use tenzro_identity::IdentityError;
use tenzro_primitives::{Did, Height, Timestamp};
use tenzro_runtime::state::StateError;
use tenzro_store::StoreError;

use crate::window::Window;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("the chain knows no agent {0}, and none under it")]
    UnknownAgent(Did),
    #[error("{} is missing or damaged. Put it back from a backup, or start the node once with `--accept-loss packages`", .0.display())]
    PackageLost(std::path::PathBuf),
    #[error("this node holds no such sequence of yours")]
    UnknownSequence,
    #[error("entries are kept for at least 183 days, so nothing after {0} can be pruned")]
    TooYoung(Timestamp),
    #[error("this node keeps the state of no block before {0}; ask for a later one")]
    StatePruned(Height),
    #[error(
        "the window has {count} records, and a package holds at most {MAX_PACKAGE_RECORDS}; {}",
        advice(split)
    )]
    TooManyRecords {
        count: u64,
        split: Option<[Window; 2]>,
    },
    #[error("{0}")]
    BadQuestion(String),
    #[error("{0}; try again in a second")]
    Busy(String),
    #[error("items[{index}]: {reason}")]
    Unverified { index: usize, reason: String },
    #[error("{} is missing or damaged: it is not the key that auditors have pinned. Put it back from a backup, or pass `--accept-loss package.key` to sign with another", .0.display())]
    PackageKeyLost(std::path::PathBuf),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Submit(#[from] SubmitError),
    #[error(transparent)]
    Identity(#[from] IdentityError),
    #[error("the pack cannot be written: {0}")]
    Write(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Tree(#[from] TreeError),
}

fn advice(split: &Option<[Window; 2]>) -> String {
    match split {
        Some([first, rest]) => format!(
            "split it: export from {} to {}, and go on from {}",
            first.from, first.to, rest.from
        ),
        None => {
            "it cannot be split by time, so export each sequence_id by itself, or a pack".into()
        }
    }
}

pub(crate) fn failed(error: impl std::fmt::Display) -> ExportError {
    ExportError::Failed(error.to_string())
}
