//! The keys that a node or a root holds, and the files that keep them.

mod challenge;
mod cipher;
mod location;
mod pkcs11;
mod secret_file;
mod software;
#[cfg(feature = "tpm")]
mod tpm;

use std::{
    io,
    path::{Path, PathBuf},
};

use tenzro_primitives::{
    ChainIdentity, Did, Digest, MachineKey, MachineSignature, RootSignature, Scheme, SecretKey,
    Statement, Timestamp,
};
use tenzro_runtime::{Action, Authorization, Body, Claim, Enrolment, Transaction};

pub use challenge::Challenge;
pub use cipher::Cipher;
pub use location::Location;
pub use secret_file::{
    SecretFile, SecretKind, create_directory_durably, read_private, replace_durably, write_durably,
};
pub use software::SoftwareKey;

#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("cannot use {path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error(
        "{0} is damaged, or is not a key file of the expected kind and version; put it back from a backup"
    )]
    Malformed(PathBuf),
    #[error("others can read {0}; run chmod 600 on it")]
    Exposed(PathBuf),
    #[error("the system gave no randomness")]
    Randomness,
    #[error("the identity key cannot sign: {0}")]
    Signing(String),
    #[error("an identity is software, none, tpm:TCTI or pkcs11:URI")]
    Location,
    #[error("the TPM: {0}")]
    Tpm(String),
    #[error("the PKCS#11 token: {0}")]
    Token(String),
}

/// The holder of a key that a machine DID derives from.
pub trait MachineSigner: Send + Sync {
    fn key(&self) -> MachineKey;

    /// It may block on a device.
    fn sign(&self, statement: &Statement) -> Result<MachineSignature, IdentityError>;

    /// Where the key is. A TPM is asked to `attest` to that only if the chain trusts any maker.
    fn claim(&self, chain: &ChainIdentity, attest: bool) -> Result<Claim, IdentityError>;

    fn answer(&self, _challenge: &Challenge) -> Result<Digest, IdentityError> {
        Err(IdentityError::Tpm(
            "this node's identity is not in one".into(),
        ))
    }

    fn enrolment(&self, chain: &ChainIdentity, attest: bool) -> Result<Enrolment, IdentityError> {
        let key = self.key();
        let claim = self.claim(chain, attest)?;
        Ok(Enrolment {
            signature: self.sign(&claim.statement(chain, &key))?,
            key,
            claim,
        })
    }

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
        Ok(Transaction {
            authorization: Authorization::Root(self.sign_as_root(&chain.statement(&body))?),
            body,
        })
    }

    fn sign_as_root(&self, statement: &Statement) -> Result<RootSignature, IdentityError> {
        Ok(RootSignature::Machine {
            key: self.key(),
            signature: self.sign(statement)?,
        })
    }
}

/// A proposal or a vote. `scheme` is that of the committee in office.
pub fn validator_transaction(
    key: &SecretKey,
    scheme: Scheme,
    chain: &ChainIdentity,
    action: Action,
    valid_until: Timestamp,
) -> Transaction {
    let body = Body {
        sender: key.public().validator_did(),
        valid_until,
        action,
    };
    let signature = key.sign(&chain.statement(&body), scheme);
    Transaction {
        body,
        authorization: Authorization::Validator { signature },
    }
}

pub fn random_bytes() -> Result<[u8; 32], IdentityError> {
    random_array()
}

pub fn random_array<const COUNT: usize>() -> Result<[u8; COUNT], IdentityError> {
    let mut bytes = [0; COUNT];
    getrandom::fill(&mut bytes).map_err(|_| IdentityError::Randomness)?;
    Ok(bytes)
}

/// Reads a validator's key or a session key.
pub fn load_signing_key(path: &Path) -> Result<SecretKey, IdentityError> {
    let file = SecretFile::new(path, SecretKind::Ed25519MlDsa65);
    let key = SecretKey::from_bytes(&file.read()?)
        .ok()
        .filter(SecretKey::is_sound);
    key.ok_or_else(|| file.malformed())
}

pub fn load_or_create_signing_key(path: &Path) -> Result<SecretKey, IdentityError> {
    SecretFile::new(path, SecretKind::Ed25519MlDsa65)
        .create_if_missing(|| Ok(SecretKey::generate(random_bytes()?).to_bytes()))?;
    load_signing_key(path)
}
