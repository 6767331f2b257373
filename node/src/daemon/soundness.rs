//! What a node checks of its data directory, so that it never goes on as if a damaged file had always been so.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use tenzro_cli::{data_dir::DataDir, member::MemberFile};
use tenzro_genesis::Genesis;
use tenzro_identity::{Location, SecretFile, SecretKind, load_signing_key};
use tenzro_primitives::{Digest, Height};
use tenzro_runtime::state::{State, keys};
use tenzro_store::{Store, WAY_BACK};
use tokio::{sync::oneshot, time::timeout};

use crate::settings::Settings;

/// How long a start waits for the reading of all tables. A large database is read to its end while the node runs.
const SCRUB_PATIENCE: Duration = Duration::from_secs(3);

/// A file that an operator has given up.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Loss {
    #[value(name = "identity.key", alias = "tpm.key")]
    Identity,
    #[value(name = "package.key")]
    PackageKey,
    #[value(name = "people.key")]
    PeopleKey,
    Packages,
    /// What only the replica has
    Replica,
}

/// A secret whose damage or replacement would otherwise pass for another secret.
struct KnownSecret {
    name: &'static str,
    path: PathBuf,
    kind: SecretKind,
}

/// The log of votes is a second witness of how far the database had got.
pub fn open_store(data_dir: &DataDir, genesis: &Genesis) -> Result<Store> {
    let voting = tenzro_consensus::voting_height(&data_dir.consensus_log());
    Store::open_if(&data_dir.database(), genesis, |latest| {
        let Some(voting) =
            voting.filter(|voting| latest.is_none_or(|latest| *voting > latest.next()))
        else {
            return Ok(());
        };
        let held = latest.map_or("is missing or empty".into(), |latest: Height| {
            format!("ends at block {latest}")
        });
        bail!(
            "{} has votes on block {voting}, and {} {held}, so one of them is damaged or old. {WAY_BACK}",
            data_dir.consensus_log().display(),
            data_dir.database().display()
        )
    })
}

/// Before any missing key is made anew.
pub fn check_keys(
    data_dir: &DataDir,
    settings: &Settings,
    store: &Store,
    given_up: &[Loss],
) -> Result<()> {
    check_validator_key(data_dir, store)?;
    if let Some(identity) = identity_secret(data_dir, settings)
        && !given_up.contains(&Loss::Identity)
        && !have_all_retired(store)?
    {
        identity.check(
            store,
            &format!(
                "or pass `--accept-loss {}` to go on as another node",
                identity.name
            ),
        )?;
    }
    if !given_up.contains(&Loss::PeopleKey) {
        people_secret(data_dir).check(store, "or pass `--accept-loss people.key`, and then apply all Terms that name an address again")?;
    }
    // Deleting it is the way to end every token.
    let token = token_secret(data_dir);
    if token.path.exists() {
        token.check(store, "or delete it, which ends every token")?;
    } else {
        store.fingerprints.forget(token.name)?;
    }
    Ok(())
}

/// Once all of them exist.
pub fn note_keys(data_dir: &DataDir, settings: &Settings, store: &Store) -> Result<()> {
    for secret in identity_secret(data_dir, settings)
        .into_iter()
        .chain([token_secret(data_dir), people_secret(data_dir)])
    {
        store.fingerprints.put(secret.name, secret.fingerprint()?)?;
    }
    Ok(())
}

/// Reads every table and package. The future ends if that finds damage later than a start can wait.
pub async fn scrub(
    data_dir: &DataDir,
    store: Arc<Store>,
    given_up: &[Loss],
) -> Result<impl Future<Output = anyhow::Error> + use<>> {
    let packages = data_dir.packages();
    let gives_up_packages = given_up.contains(&Loss::Packages);
    let (done, mut outcome) = oneshot::channel::<Result<()>>();
    std::thread::Builder::new()
        .name("scrub".into())
        .spawn(move || {
            let read = store.scrub().map_err(anyhow::Error::from).and_then(|()| {
                Ok(tenzro_export::check_packages(
                    &store,
                    &packages,
                    gives_up_packages,
                )?)
            });
            _ = done.send(read);
        })?;
    let later = match timeout(SCRUB_PATIENCE, &mut outcome).await {
        Ok(read) => read?.map(|()| None)?,
        Err(_) => Some(outcome),
    };
    Ok(async move {
        match futures::future::OptionFuture::from(later).await {
            Some(Ok(Err(damage))) => damage,
            _ => std::future::pending().await,
        }
    })
}

/// Another key would have both legs new. One that shares a leg with a known key is that key, damaged.
fn check_validator_key(data_dir: &DataDir, store: &Store) -> Result<()> {
    let path = data_dir.validator_key();
    ensure!(
        path.exists(),
        "{} is missing; put it back from a backup",
        path.display()
    );
    let key = load_signing_key(&path)?;
    let members = store.latest_state().require(keys::Committee {})?.members;
    let own = MemberFile::read(&data_dir.join("member.json")).map(|file| file.keys.validator);
    let mut known = members.into_iter().map(|member| member.key).chain(own);
    ensure!(
        !known.any(|known| known != *key.public() && known.shares_a_leg_with(key.public())),
        "{} is damaged, and no longer this validator's key; put it back from a backup",
        path.display()
    );
    Ok(())
}

fn have_all_retired(store: &Store) -> Result<bool> {
    let identities = store.lineage.identities()?;
    for &node in &identities {
        if store
            .latest_state()
            .get(keys::Node { node })?
            .is_none_or(|record| record.retirement.is_none())
        {
            return Ok(false);
        }
    }
    Ok(!identities.is_empty())
}

fn identity_secret(data_dir: &DataDir, settings: &Settings) -> Option<KnownSecret> {
    let (name, kind) = match settings.identity {
        Location::Software | Location::None => ("identity.key", SecretKind::P256),
        Location::Tpm(_) => ("tpm.key", SecretKind::TpmUnique),
        Location::Pkcs11(_) => return None,
    };
    Some(KnownSecret {
        name,
        path: data_dir.keys().join(name),
        kind,
    })
}

fn token_secret(data_dir: &DataDir) -> KnownSecret {
    KnownSecret {
        name: "token.key",
        path: data_dir.token_key(),
        kind: SecretKind::HmacSha256,
    }
}

fn people_secret(data_dir: &DataDir) -> KnownSecret {
    KnownSecret {
        name: "people.key",
        path: data_dir.people_key(),
        kind: SecretKind::HmacSha256,
    }
}

impl KnownSecret {
    fn fingerprint(&self) -> Result<Digest> {
        SecretFile::new(&self.path, self.kind)
            .fingerprint()
            .context("a key cannot be read")
    }

    fn check(&self, store: &Store, other_way: &str) -> Result<()> {
        let Some(known) = store.fingerprints.get(self.name)? else {
            return Ok(());
        };
        ensure!(
            self.path.exists() && self.fingerprint()? == known,
            "{} is missing or damaged: it is not the key that this node had. Put it back from a backup, {other_way}",
            self.path.display()
        );
        Ok(())
    }
}
