//! A machine key in a file.

use std::path::Path;

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use tenzro_primitives::{ChainIdentity, Did, MachineKey, MachineSignature, Statement};
use tenzro_runtime::Claim;

use crate::{IdentityError, MachineSigner, SecretFile, SecretKind};

pub struct SoftwareKey {
    pair: EcdsaKeyPair,
    public: MachineKey,
    /// Set if it has replaced a root's earlier key.
    root: Option<Did>,
}

impl SoftwareKey {
    pub fn load(path: &Path) -> Result<Self, IdentityError> {
        let file = SecretFile::new(path, SecretKind::P256);
        let (secret, root) = file.read_with_did()?;
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &secret)
            .map_err(|_| file.malformed())?;
        let point = pair
            .public_key()
            .as_ref()
            .try_into()
            .map_err(|_| file.malformed())?;
        Ok(Self {
            pair,
            public: MachineKey::P256(point),
            root,
        })
    }

    pub fn load_or_create(path: &Path) -> Result<Self, IdentityError> {
        Self::load_or_create_for(path, None)
    }

    /// With `root`, a new key is to replace that root's.
    pub fn load_or_create_for(path: &Path, root: Option<Did>) -> Result<Self, IdentityError> {
        SecretFile::new(path, SecretKind::P256).create_for(root, || {
            let document = EcdsaKeyPair::generate_pkcs8(
                &ECDSA_P256_SHA256_FIXED_SIGNING,
                &SystemRandom::new(),
            );
            Ok(document
                .map_err(|_| IdentityError::Randomness)?
                .as_ref()
                .to_vec())
        })?;
        Self::load(path)
    }
}

impl MachineSigner for SoftwareKey {
    fn key(&self) -> MachineKey {
        self.public.clone()
    }

    fn did(&self) -> Did {
        self.root.unwrap_or_else(|| self.public.did())
    }

    fn claim(&self, _: &ChainIdentity, _: bool) -> Result<Claim, IdentityError> {
        Ok(Claim::Software)
    }

    fn sign(&self, statement: &Statement) -> Result<MachineSignature, IdentityError> {
        let signature = self
            .pair
            .sign(&SystemRandom::new(), statement.as_bytes())
            .ok();
        let bytes = signature.and_then(|signature| signature.as_ref().try_into().ok());
        bytes
            .map(MachineSignature)
            .ok_or_else(|| IdentityError::Signing("ECDSA failed".into()))
    }
}
