//! The node's session keys.
//!
//! A key is certified for a range of heights, and the next one when half of that range is used. The
//! ranges overlap, so a rotation stops no call; and a halted chain uses up no heights.

use std::{path::PathBuf, sync::Arc, time::Duration};

use parking_lot::RwLock;
use tenzro_audit::KeyNumber;
use tenzro_identity::{load_or_create_signing_key, load_signing_key};
use tenzro_primitives::{Height, SecretKey};
use tenzro_runtime::{
    Action, KeyCertificate,
    state::{SessionKey, State, keys},
};

use crate::{RecorderError, Shared, TRANSACTION_LIFE};

const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// Holds the newest key that the chain has certified.
#[derive(Default)]
pub(crate) struct Keyring(RwLock<Option<Arc<CertifiedKey>>>);

pub(crate) struct CertifiedKey {
    pub(crate) number: KeyNumber,
    pub(crate) secret: SecretKey,
    record: SessionKey,
}

impl Keyring {
    pub(crate) fn key_at(&self, height: Height) -> Result<Arc<CertifiedKey>, RecorderError> {
        self.0
            .read()
            .clone()
            .filter(|key| key.record.covers(height))
            .ok_or(RecorderError::NoKey(height))
    }
}

/// Returns once there is a key to sign with, and keeps it so.
pub(crate) async fn start(shared: &Arc<Shared>) -> Result<(), RecorderError> {
    load_newest(shared)?;
    if shared
        .keyring
        .key_at(shared.setup.store.tip().height)
        .is_err()
    {
        certify_next(shared).await?;
    }
    tokio::spawn(rotate_on_schedule(shared.clone()));
    Ok(())
}

async fn rotate_on_schedule(shared: Arc<Shared>) {
    let mut tip = shared.setup.store.watch_tip();
    while tip.changed().await.is_ok() {
        while let Err(error) = rotate_if_due(&shared).await {
            tracing::warn!(%error, "the next session key is not certified yet");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

async fn rotate_if_due(shared: &Shared) -> Result<(), RecorderError> {
    // A certificate that was given up on may have landed since.
    load_newest(shared)?;
    let height = shared.setup.store.tip().height;
    let is_fresh =
        |key: Arc<CertifiedKey>| height.0 < key.record.from.0.midpoint(key.record.until.0);
    if !shared.keyring.key_at(height).is_ok_and(is_fresh) {
        certify_next(shared).await?;
    }
    Ok(())
}

async fn certify_next(shared: &Shared) -> Result<(), RecorderError> {
    let setup = &shared.setup;
    let transaction = tokio::task::block_in_place(|| {
        let state = setup.store.latest_state();
        let number = KeyNumber(
            state
                .require(keys::Node { node: shared.node })?
                .session_keys,
        );
        let span = state.require(keys::Rules {})?.key_span_blocks;
        // The secret is on disk before the chain hears of it.
        let key = load_or_create_signing_key(&key_path(shared, number))?
            .public()
            .clone();
        let certificate = KeyCertificate {
            number,
            key,
            from: state.height(),
            until: state.height().plus(span - 1),
        };
        let valid_until = setup.clock.now().plus(TRANSACTION_LIFE);
        Ok::<_, RecorderError>(setup.identity.transaction(
            &setup.store.chain(),
            Action::CertifyKey(certificate),
            valid_until,
        )?)
    })?;
    setup
        .submitter
        .submit(transaction)
        .await
        .map_err(RecorderError::Submit)?;
    load_newest(shared)
}

fn load_newest(shared: &Shared) -> Result<(), RecorderError> {
    let (state, node) = (shared.setup.store.latest_state(), shared.node);
    let Some(number) = state
        .require(keys::Node { node })?
        .session_keys
        .checked_sub(1)
        .map(KeyNumber)
    else {
        return Ok(());
    };
    if shared
        .keyring
        .0
        .read()
        .as_ref()
        .is_some_and(|key| key.number == number)
    {
        return Ok(());
    }
    let record = state.require(keys::SessionKey { node, number })?;
    let path = key_path(shared, number);
    let secret = load_signing_key(&path)?;
    if *secret.public() != record.key {
        return Err(RecorderError::Identity(format!(
            "{} is not the key that the chain certified",
            path.display()
        )));
    }
    *shared.keyring.0.write() = Some(Arc::new(CertifiedKey {
        number,
        secret,
        record,
    }));
    Ok(())
}

fn key_path(shared: &Shared, number: KeyNumber) -> PathBuf {
    shared
        .setup
        .key_directory
        .join(format!("session-{number}.key"))
}
