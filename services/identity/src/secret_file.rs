//! A secret on disk: `{"version": 1, "kind": …, "secret": HEX}` with mode 0600.
//!
//! The file appears whole or not at all, and is never overwritten. No error quotes it.

use std::{
    fs,
    fs::File,
    io,
    io::Write,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::Path,
};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tenzro_primitives::{Did, Digest};

use crate::IdentityError;

const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum SecretKind {
    #[serde(rename = "p256")]
    P256,
    #[serde(rename = "ed25519_ml_dsa_65")]
    Ed25519MlDsa65,
    #[serde(rename = "hmac_sha256")]
    HmacSha256,
    #[serde(rename = "ed25519")]
    Ed25519,
    /// What a TPM derives the node's keys from, together with its own seed.
    #[serde(rename = "tpm_unique")]
    TpmUnique,
    #[serde(rename = "replica")]
    Replica,
}

pub struct SecretFile<'a> {
    path: &'a Path,
    kind: SecretKind,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    version: u32,
    kind: SecretKind,
    #[serde(with = "const_hex::serde::no_prefix")]
    secret: Vec<u8>,
    /// The root that the key speaks for, if it has replaced an earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    did: Option<Did>,
}

impl<'a> SecretFile<'a> {
    pub fn new(path: &'a Path, kind: SecretKind) -> Self {
        Self { path, kind }
    }

    pub fn read(&self) -> Result<Vec<u8>, IdentityError> {
        Ok(self.read_with_did()?.0)
    }

    pub(crate) fn read_with_did(&self) -> Result<(Vec<u8>, Option<Did>), IdentityError> {
        match serde_json::from_slice(&read_private(self.path)?) {
            Ok(Content {
                version: VERSION,
                kind,
                secret,
                did,
            }) if kind == self.kind => Ok((secret, did)),
            _ => Err(self.malformed()),
        }
    }

    /// It tells the secret from another, and nothing else of it.
    pub fn fingerprint(&self) -> Result<Digest, IdentityError> {
        Ok(Digest::of(
            &[b"tenzro/fingerprint/1", &self.read()?[..]].concat(),
        ))
    }

    pub fn create_if_missing(
        &self,
        generate: impl FnOnce() -> Result<Vec<u8>, IdentityError>,
    ) -> Result<(), IdentityError> {
        self.create_for(None, generate)
    }

    pub(crate) fn create_for(
        &self,
        did: Option<Did>,
        generate: impl FnOnce() -> Result<Vec<u8>, IdentityError>,
    ) -> Result<(), IdentityError> {
        if self.path.try_exists().map_err(|cause| self.failed(cause))? {
            return Ok(());
        }
        let content = Content {
            version: VERSION,
            kind: self.kind,
            secret: generate()?,
            did,
        };
        let bytes = serde_json::to_vec(&content).map_err(|_| self.malformed())?;
        write_durably(self.path, &bytes).map_err(|cause| self.failed(cause))
    }

    /// For a secret that is 32 random bytes.
    pub fn read_or_draw(&self) -> Result<[u8; 32], IdentityError> {
        self.create_if_missing(|| Ok(crate::random_bytes()?.into()))?;
        self.read()?.try_into().map_err(|_| self.malformed())
    }

    pub(crate) fn malformed(&self) -> IdentityError {
        IdentityError::Malformed(self.path.into())
    }

    fn failed(&self, cause: io::Error) -> IdentityError {
        IdentityError::File {
            path: self.path.into(),
            cause,
        }
    }
}

/// Refuses a file that others can read.
pub fn read_private(path: &Path) -> Result<Vec<u8>, IdentityError> {
    let failed = |cause| IdentityError::File {
        path: path.into(),
        cause,
    };
    if fs::metadata(path).map_err(failed)?.permissions().mode() & 0o077 != 0 {
        return Err(IdentityError::Exposed(path.into()));
    }
    fs::read(path).map_err(failed)
}

/// Makes a new file with mode 0600, which a crash leaves whole or absent.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    put_in_place(path, bytes, |file, path| file.persist_noclobber(path))
}

/// As [`write_durably`], over what may be there.
pub fn replace_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    put_in_place(path, bytes, |file, path| file.persist(path))
}

/// Makes a directory with mode 0700 and those above it, so that a crash does not take a file away with its directory.
pub fn create_directory_durably(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path
        .ancestors()
        .take_while(|ancestor| !ancestor.exists())
        .count();
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&path)?;
    path.ancestors()
        .skip(1)
        .take(missing)
        .try_for_each(|parent| File::open(parent)?.sync_all())
}

fn put_in_place(
    path: &Path,
    bytes: &[u8],
    persist: fn(NamedTempFile, &Path) -> Result<File, tempfile::PersistError>,
) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let mut file = NamedTempFile::new_in(directory)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    persist(file, &path)?;
    File::open(directory)?.sync_all()
}
