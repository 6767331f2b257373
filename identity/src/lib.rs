//! The keys that a node or a root holds, and the files that keep them.

mod secret_file;
mod software;

use std::{
    io,
    path::{Path, PathBuf},
};

use tenzro_primitives::{
    ChainIdentity, Did, MachineKey, MachineSignature, SecretKey, Statement, Timestamp,
};
use tenzro_runtime::{Action, Authorization, Body, Transaction};

pub use secret_file::{SecretFile, SecretKind, write_durably};
pub use software::SoftwareKey;

#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("cannot use {path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("{0} is not a key file of the expected kind and version")]
    Malformed(PathBuf),
    #[error("others can read {0}; run chmod 600 on it")]
    Exposed(PathBuf),
    #[error("the system gave no randomness")]
    Randomness,
    #[error("the identity key cannot sign: {0}")]
    Signing(String),
}

/// The holder of a key that a machine DID derives from.
pub trait MachineSigner: Send + Sync {
    fn key(&self) -> MachineKey;

    /// It may block on a device.
    fn sign(&self, statement: &Statement) -> Result<MachineSignature, IdentityError>;

    fn did(&self) -> Did {
        self.key().did()
    }

    fn transaction(
        &self,
        chain: &ChainIdentity,
        action: Action,
        valid_until: Timestamp,
    ) -> Result<Transaction, IdentityError> {
        let body = Body {
            sender: self.did(),
            valid_until,
            action,
        };
        let signature = self.sign(&chain.statement(&body))?;
        Ok(Transaction {
            body,
            authorization: Authorization::Machine {
                key: self.key(),
                signature,
            },
        })
    }
}

pub fn random_bytes() -> Result<[u8; 32], IdentityError> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|_| IdentityError::Randomness)?;
    Ok(bytes)
}

/// Reads a validator's key or a session key.
pub fn load_signing_key(path: &Path) -> Result<SecretKey, IdentityError> {
    let file = SecretFile::new(path, SecretKind::Ed25519MlDsa65);
    SecretKey::from_bytes(&file.read()?).map_err(|_| file.malformed())
}

pub fn load_or_create_signing_key(path: &Path) -> Result<SecretKey, IdentityError> {
    SecretFile::new(path, SecretKind::Ed25519MlDsa65)
        .create_if_missing(|| Ok(SecretKey::generate(random_bytes()?).to_bytes()))?;
    load_signing_key(path)
}
