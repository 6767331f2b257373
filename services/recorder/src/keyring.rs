//! The node's session keys.
//!
//! A key is certified for a range of heights, and the next one when half of that range or all of its
//! time is used. The old key is retired only once the new one signs, so a rotation stops no call; and
//! a halted chain uses up no heights.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use parking_lot::RwLock;
use tenzro_audit::KeyNumber;
use tenzro_identity::{load_or_create_signing_key, load_signing_key};
use tenzro_primitives::{Height, SecretKey};
use tenzro_runtime::{
    Action, KeyCertificate,
    state::{SessionKey, State, keys},
};
use tokio::{sync::Mutex, task::block_in_place};

use crate::{RecorderError, Shared, standing};

const RETRY_PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Keyring {
    /// The newest key that the chain has certified.
    newest: RwLock<Option<Arc<CertifiedKey>>>,
    /// Held while keys are changed.
    changing: Mutex<()>,
}

pub(crate) struct CertifiedKey {
    pub(crate) number: KeyNumber,
    pub(crate) secret: SecretKey,
    record: SessionKey,
}

impl Keyring {
    pub(crate) fn key_at(&self, height: Height) -> Result<Arc<CertifiedKey>, RecorderError> {
        let newest = self.newest.read().clone();
        newest
            .filter(|key| key.record.covers(height) && key.record.compromise.is_none())
            .ok_or(RecorderError::NoKey(height))
    }
}

/// Returns once there is a key to sign with.
pub(crate) async fn ensure_key(shared: &Shared) -> Result<(), RecorderError> {
    let _changing = shared.keyring.changing.lock().await;
    load_newest(shared)?;
    if shared
        .keyring
        .key_at(shared.setup.store.tip().height)
        .is_err()
    {
        certify_next(shared).await?;
    }
    Ok(())
}

pub(crate) async fn rotate_on_schedule(shared: Arc<Shared>) {
    let mut tip = shared.setup.store.watch_tip();
    while tip.changed().await.is_ok() {
        if let Err(error) = rotate_if_due(&shared).await {
            tracing::warn!(%error, "the session key is due for rotation, and stays for now");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

/// Returns the number of the new key.
pub(crate) async fn rotate(shared: &Shared) -> Result<KeyNumber, RecorderError> {
    let _changing = shared.keyring.changing.lock().await;
    let number = certify_next(shared).await?;
    retire_previous(shared).await?;
    Ok(number)
}

pub(crate) async fn revoke(
    shared: &Shared,
    number: KeyNumber,
    since: Height,
) -> Result<(), RecorderError> {
    let _changing = shared.keyring.changing.lock().await;
    let is_in_use = shared
        .keyring
        .newest
        .read()
        .as_ref()
        .is_some_and(|key| key.number == number);
    // A node that can get no new key must still be able to disown this one.
    if is_in_use && let Err(error) = certify_next(shared).await {
        tracing::warn!(%error, "the compromised key has no successor");
    }
    shared
        .submit(Action::EndKey {
            number,
            compromised_since: Some(since),
        })
        .await?;
    load_newest(shared)
}

async fn rotate_if_due(shared: &Shared) -> Result<(), RecorderError> {
    let _changing = shared.keyring.changing.lock().await;
    // A certificate that was given up on may have landed since.
    load_newest(shared)?;
    if standing::check(shared).is_err() {
        return Ok(());
    }
    let tip = shared.setup.store.tip();
    let is_fresh = |key: Arc<CertifiedKey>| {
        let SessionKey {
            from,
            until,
            certified_at,
            ..
        } = key.record;
        tip.height.0 < from.0.midpoint(until.0)
            && tip.time.since(certified_at) < shared.setup.key_life
    };
    if !shared.keyring.key_at(tip.height).is_ok_and(is_fresh) {
        certify_next(shared).await?;
    }
    retire_previous(shared).await
}

async fn certify_next(shared: &Shared) -> Result<KeyNumber, RecorderError> {
    let state = shared.setup.store.latest_state();
    let number = KeyNumber(standing::registration(shared)?.session_keys);
    let span = state.require(keys::Rules {})?.key_span_blocks;
    // The secret is on disk before the chain hears of it.
    let key = block_in_place(|| load_or_create_signing_key(&key_path(shared, number)))?
        .public()
        .clone();
    let certificate = KeyCertificate {
        number,
        key,
        from: state.height(),
        until: state.height().plus(span - 1),
    };
    shared.submit(Action::CertifyKey(certificate)).await?;
    load_newest(shared).map(|()| number)
}

/// The old secret goes last, so that a crash on the way is taken up again.
async fn retire_previous(shared: &Shared) -> Result<(), RecorderError> {
    let newest = shared
        .keyring
        .newest
        .read()
        .as_ref()
        .map_or(0, |key| key.number.0);
    let kept: Vec<_> = (0..newest)
        .rev()
        .map(KeyNumber)
        .take_while(|number| {
            key_path(shared, *number).exists() || is_in_force(shared, *number).unwrap_or(false)
        })
        .collect();
    for number in kept.into_iter().rev() {
        if is_in_force(shared, number)? {
            shared
                .submit(Action::EndKey {
                    number,
                    compromised_since: None,
                })
                .await?;
        }
        let erased = Some(key_path(shared, number))
            .filter(|path| path.exists())
            .map_or(Ok(()), fs::remove_file);
        erased.map_err(|error| {
            RecorderError::Identity(format!("session key {number} cannot be erased: {error}"))
        })?;
    }
    Ok(())
}

fn is_in_force(shared: &Shared, number: KeyNumber) -> Result<bool, RecorderError> {
    let state = shared.setup.store.latest_state();
    Ok(state
        .require(keys::SessionKey {
            node: shared.node,
            number,
        })?
        .until
        > state.height().next())
}

fn load_newest(shared: &Shared) -> Result<(), RecorderError> {
    let state = shared.setup.store.latest_state();
    let node = shared.node;
    let Some(number) = state
        .require(keys::Node { node })?
        .session_keys
        .checked_sub(1)
        .map(KeyNumber)
    else {
        return Ok(());
    };
    let record = state.require(keys::SessionKey { node, number })?;
    if shared
        .keyring
        .newest
        .read()
        .as_ref()
        .is_some_and(|key| key.record == record)
    {
        return Ok(());
    }
    let path = key_path(shared, number);
    // A key from after the backup is lost, and gets a successor. One that a second copy certifies is not this copy's business.
    if !path.exists()
        && (shared.setup.store.lineage.restore()?.is_some()
            || shared.keyring.newest.read().is_some())
    {
        return Ok(());
    }
    let secret = load_signing_key(&path)
        .ok()
        .filter(|secret| *secret.public() == record.key);
    let secret = secret.ok_or_else(|| unusable(&path))?;
    *shared.keyring.newest.write() = Some(Arc::new(CertifiedKey {
        number,
        secret,
        record,
    }));
    Ok(())
}

/// The name has the start of the node's DID in it, since a node can move to another identity.
fn key_path(shared: &Shared, number: KeyNumber) -> PathBuf {
    shared.setup.key_directory.join(format!(
        "session-{:.16}-{number}.key",
        shared.node.digest().to_string()
    ))
}

fn unusable(path: &std::path::Path) -> RecorderError {
    let cause = match load_signing_key(path) {
        Ok(_) => format!("{} is not the key that the chain certified", path.display()),
        Err(error) => error.to_string(),
    };
    RecorderError::Identity(format!(
        "{cause}. If no backup has this session key, delete the file and run `tenzro db restore --in-place`"
    ))
}
