//! The key that signs packages. Its file has the current secret, and the store every public key so far.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{Json, extract::State, response::IntoResponse};
use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::SigningKey;
use serde_json::json;
use tenzro_evidence::Sha256Name;
use tenzro_identity::{SecretFile, SecretKind};
use tenzro_store::PackageKey;

use super::{Forensics, ForensicsSetup, not_completed};
use crate::RpcError;

/// A key is listed before it signs. Another key than the listed one is taken only if the operator means that.
pub(super) fn load(setup: &ForensicsSetup) -> Result<SigningKey, RpcError> {
    if next_file(setup).exists() {
        return rotate(setup);
    }
    let listed = setup
        .store
        .package_keys()?
        .pop()
        .filter(|_| !setup.may_replace_key);
    let is_listed = |listed: PackageKey| {
        Ok::<_, RpcError>(
            setup.key_file.exists()
                && read_or_draw(&setup.key_file)?.verifying_key().to_bytes() == listed.public,
        )
    };
    if listed.map(is_listed).transpose()? == Some(false) {
        return Err(not_completed(format!(
            "{} is missing or damaged: it is not the key that auditors have pinned. Put it back from a backup, or pass `--accept-loss package.key` to sign with another",
            setup.key_file.display()
        )));
    }
    list(setup, read_or_draw(&setup.key_file)?)
}

/// The new secret has a file of its own until it is listed, so that the next start can finish what a crash cut short.
fn rotate(setup: &ForensicsSetup) -> Result<SigningKey, RpcError> {
    let key = list(setup, read_or_draw(&next_file(setup))?)?;
    std::fs::rename(next_file(setup), &setup.key_file).map_err(not_completed)?;
    Ok(key)
}

fn next_file(setup: &ForensicsSetup) -> PathBuf {
    setup.key_file.with_added_extension("next")
}

fn read_or_draw(path: &Path) -> Result<SigningKey, RpcError> {
    Ok(SigningKey::from_bytes(
        &SecretFile::new(path, SecretKind::Ed25519).read_or_draw()?,
    ))
}

fn list(setup: &ForensicsSetup, key: SigningKey) -> Result<SigningKey, RpcError> {
    setup.store.add_package_key(PackageKey {
        public: key.verifying_key().to_bytes(),
        since: setup.clock.now(),
    })?;
    Ok(key)
}

impl Forensics {
    /// Erases the old secret.
    pub(crate) fn rotate_key(&self) -> Result<Sha256Name, RpcError> {
        let mut key = self.key.write();
        *key = rotate(&self.setup)?;
        Ok(Sha256Name::of(key.verifying_key().as_bytes()))
    }
}

pub(super) async fn current(State(forensics): State<Arc<Forensics>>) -> impl IntoResponse {
    forensics.key.read().verifying_key().to_bytes()
}

pub(super) async fn all(
    State(forensics): State<Arc<Forensics>>,
) -> Result<impl IntoResponse, RpcError> {
    let keys = forensics.setup.store.package_keys()?;
    let view = |(index, key): (usize, &PackageKey)| json!({"public_key": BASE64_STANDARD.encode(key.public), "fingerprint": Sha256Name::of(&key.public), "since": key.since, "current": index + 1 == keys.len()});
    Ok(Json(
        json!({"keys": keys.iter().enumerate().map(view).collect::<Vec<_>>()}),
    ))
}
