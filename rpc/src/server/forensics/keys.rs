//! The key that signs packages. Its file has the current secret, and the store every public key so far.

use std::sync::Arc;

use axum::{Json, extract::State, response::IntoResponse};
use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::SigningKey;
use serde_json::json;
use tenzro_evidence::Sha256Name;
use tenzro_identity::{SecretFile, SecretKind};
use tenzro_store::PackageKey;

use super::{Forensics, ForensicsSetup, not_completed};
use crate::RpcError;

/// A key is listed before it signs. One that is new, because the file was lost or a rotation was cut short, is listed here too.
pub(super) fn load(setup: &ForensicsSetup) -> Result<SigningKey, RpcError> {
    let key = SigningKey::from_bytes(
        &SecretFile::new(&setup.key_file, SecretKind::Ed25519).read_or_draw()?,
    );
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
        std::fs::remove_file(&self.setup.key_file)
            .or_else(|error| {
                if error.kind() == std::io::ErrorKind::NotFound {
                    Ok(())
                } else {
                    Err(error)
                }
            })
            .map_err(not_completed)?;
        *key = load(&self.setup)?;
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
