//! From a node's settings to its object store, and from there back to a data directory.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail};
use tenzro_cli::data_dir::DataDir;
use tenzro_export::{ErasureLedger, LEDGER_FILE};
use tenzro_identity::{SecretFile, SecretKind, load_signing_key};
use tenzro_primitives::Timestamp;
use tenzro_replica::{Bucket, Holder, Listing, Location, Replica, Restoration};
use tenzro_store::{RestoreSource, Store};

use crate::{
    db::{backup::listing, outside::Outside},
    settings::Settings,
};

/// An object store, and the key to what a node has in it.
pub struct Destination {
    pub bucket: Bucket,
    pub key: [u8; 32],
}

/// How the store is reached.
pub struct Entrance<'a> {
    pub url: &'a str,
    pub key: &'a Path,
    pub credentials: Option<&'a Path>,
    pub asks_the_machine: bool,
}

impl Entrance<'_> {
    /// A relative directory starts from `base`.
    pub fn open(&self, base: &Path) -> Result<Destination> {
        let key = SecretFile::new(self.key, SecretKind::Replica)
            .read()
            .context("`tenzro db keygen --out FILE` makes a replica's key")?;
        let key = key
            .try_into()
            .ok()
            .context("the replica's key is damaged")?;
        let credentials = self
            .credentials
            .map(read_credentials)
            .transpose()?
            .unwrap_or_default();
        let location = Location::new(self.url, base, credentials, self.asks_the_machine)?;
        Ok(Destination {
            bucket: Bucket::open(location, &key)?,
            key,
        })
    }
}

impl Settings {
    pub fn destination(&self) -> Result<Option<Destination>> {
        let Some(url) = &self.replica else {
            return Ok(None);
        };
        let key = self
            .replica_key
            .as_deref()
            .context("replica needs a replica_key; `tenzro db keygen --out FILE` makes one")?;
        let entrance = Entrance {
            url,
            key,
            credentials: self.replica_credentials.as_deref(),
            asks_the_machine: self.replica_machine_credentials,
        };
        entrance
            .open(
                self.file
                    .as_deref()
                    .and_then(Path::parent)
                    .unwrap_or(Path::new("")),
            )
            .map(Some)
    }

    /// What no server may read. A replica that is a directory is among it.
    pub fn replica_secrets(&self) -> Vec<PathBuf> {
        let base = self
            .file
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""));
        let directory = self
            .replica
            .as_deref()
            .and_then(|text| match reqwest::Url::parse(text) {
                Ok(url) => url.to_file_path().ok().filter(|_| url.scheme() == "file"),
                Err(_) => Some(base.join(text)),
            });
        [
            self.replica_key.clone(),
            self.replica_credentials.clone(),
            directory,
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

/// Lets a command read the rows that have left the disk, by the settings that the node last ran with.
pub fn reach_shelves(data_dir: &DataDir, store: &Store) -> Result<()> {
    if store.shelves.names()?.is_empty() {
        return Ok(());
    }
    let file = std::fs::read_link(data_dir.last_settings()).unwrap_or(data_dir.settings());
    let destination = Settings::read(&file)?
        .destination()?
        .context("old entries are in a replica, and the settings name none")?;
    let validator = load_signing_key(&data_dir.validator_key())?
        .public()
        .validator_did();
    store
        .shelves
        .keep_in(tenzro_replica::archive_of(&destination.bucket, validator));
    Ok(())
}

pub async fn start(
    data_dir: &DataDir,
    store: &Arc<Store>,
    bucket: &Bucket,
    holder: Holder,
    grace: Duration,
    overrules: bool,
) -> Result<Arc<Replica>> {
    let setup = tenzro_replica::Setup {
        bucket: bucket.clone(),
        holder,
        store: store.clone(),
        listing: files_of(data_dir)?,
        scratch: data_dir.snapshots(),
        grace,
        overrules,
    };
    Ok(Replica::start(setup).await?)
}

/// Fills an empty directory. Until the last step it has a backup's mark, and so no node starts on it.
pub async fn restore(
    restoration: &Restoration,
    data_dir: &DataDir,
    progress: impl Fn(u64, u64) + Sync,
) -> Result<Store> {
    tenzro_identity::write_durably(&data_dir.backup_manifest(), b"{}")?;
    restoration.download(data_dir.path(), progress).await?;
    let genesis = data_dir
        .genesis()?
        .context("the replica has no genesis.json")?;
    tokio::task::block_in_place(|| {
        let store = Store::open_as_it_is(&data_dir.database(), &genesis)?;
        store.scrub()?;
        restoration.hand_over_to(&store)?;
        ErasureLedger::of(data_dir.path())?.apply(&store)?;
        store
            .lineage
            .begin_restore(next_whole_second(), RestoreSource::Replica)?;
        // No block was shown before the replica had it, so a node without peers has nothing to catch up on.
        if let Some(restore) = store
            .lineage
            .restore()?
            .filter(|_| !restoration.holder().has_peers)
        {
            store
                .lineage
                .restore_has_synced(restore, restoration.holder().node)?;
        }
        anyhow::Ok(())
    })?;
    std::fs::remove_file(data_dir.backup_manifest())?;
    std::fs::File::open(data_dir.path())?.sync_all()?;
    let store = Store::open(&data_dir.database(), &genesis)?;
    restoration.hand_over_to(&store)?;
    Ok(store)
}

/// A restore is dated in whole seconds. It waits for one, so that nothing from before it has a later time.
pub fn next_whole_second() -> Timestamp {
    let now = Timestamp::from(SystemTime::now());
    let next = Timestamp::from_millis((now.as_millis() / 1000 + 1) * 1000);
    std::thread::sleep(next.since(now));
    next
}

/// What a backup would have.
fn files_of(data_dir: &DataDir) -> Result<Listing> {
    let outside: Vec<_> = Outside::of(data_dir)?
        .listing(&DataDir::new(PathBuf::new()))
        .collect();
    let mut left_out = data_dir.not_for_backups().to_vec();
    left_out.retain(|path| !path.ends_with(LEDGER_FILE));
    let data_dir = data_dir.clone();
    Ok(Box::new(move || {
        let inside =
            listing(data_dir.path(), Path::new(""), &left_out).map_err(io::Error::other)?;
        let named = inside
            .into_iter()
            .chain(outside.clone())
            .map(|(path, name)| (name.display().to_string(), path));
        Ok(named.collect())
    }))
}

/// Lines of `NAME=VALUE`, as in a file for the environment.
fn read_credentials(path: &Path) -> Result<Vec<(String, String)>> {
    let bytes = tenzro_identity::read_private(path)?;
    let mut pairs = Vec::new();
    for (number, line) in (1..).zip(
        String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim),
    ) {
        match line.trim_start_matches("export ").split_once('=') {
            _ if line.is_empty() || line.starts_with(['#', '[']) => {}
            Some((name, value)) => pairs.push((
                name.trim().into(),
                value.trim().trim_matches(['"', '\'']).into(),
            )),
            None => bail!("line {number} of {} is not NAME=VALUE", path.display()),
        }
    }
    Ok(pairs)
}
