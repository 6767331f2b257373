//! The chain's blocks as a transparency log: it is published, outside witnesses cosign it, and this program can be such a witness.

mod cosigning;
mod log;
mod request;
mod server;
mod tiles;

pub use cosigning::{COSIGNING_PATIENCE, Witness, WitnessStatus, Witnesses};
pub use log::PublicLog;
pub use server::WitnessServer;

#[derive(Debug, thiserror::Error)]
pub enum WitnessError {
    #[error(transparent)]
    Store(#[from] tenzro_store::StoreError),
    #[error(transparent)]
    State(#[from] tenzro_runtime::state::StateError),
    #[error(transparent)]
    Tree(#[from] tenzro_audit::tree::TreeError),
    #[error(transparent)]
    Key(#[from] tenzro_notes::KeyError),
    #[error(transparent)]
    Secret(#[from] tenzro_identity::IdentityError),
    #[error("a witness cannot be asked: {0}")]
    Client(#[from] reqwest::Error),
    #[error("cannot use {0}: {1}")]
    File(std::path::PathBuf, String),
}
