//! What a node has beyond its own machine: a replica, and a pool.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use parity_scale_codec::Encode;
use tenzro_cli::{data_dir::DataDir, url::web_url};
use tenzro_identity::{
    SecretFile, SecretKind, SoftwareKey, load_signing_key, read_private, write_durably,
};
use tenzro_pool::Pool;
use tenzro_primitives::{Did, Digest};
use tenzro_replica::{Bucket, Holder, Replica};
use tenzro_store::Store;

use super::soundness::Loss;
use crate::{
    replica::{self, Destination},
    settings::Settings,
};

/// The object that has the keys which all members share.
const KEYS: &str = "keys";

pub struct Company {
    pub bucket: Option<Bucket>,
    pub replica: Option<Arc<Replica>>,
    pub pool: Option<Arc<Pool>>,
}

/// The same, as the settings ask for it.
pub struct Plan {
    destination: Option<Destination>,
    pool: Option<(Did, reqwest::Url)>,
}

impl Plan {
    pub fn of(settings: &Settings) -> Result<Self> {
        let pool = settings.pool.as_ref().map(|pool| {
            ensure!(
                settings.replica.is_some() && settings.network.is_some(),
                "a member of a pool needs a replica and a [network]"
            );
            let name = Did::of_pool(&pool.name.to_ascii_lowercase())
                .context("a pool's name has 1 to 27 letters, digits or hyphens")?;
            let url = pool
                .url
                .as_deref()
                .context("[pool] needs the url at which the other members reach this one")?;
            Ok((name, web_url(url, "the url of [pool]")?))
        });
        Ok(Self {
            pool: pool.transpose()?,
            destination: settings.destination()?,
        })
    }

    /// The first member gives the pool its keys, and each later one takes them.
    pub async fn share_keys(&self, data_dir: &DataDir) -> Result<()> {
        let (Some(destination), Some((name, _))) = (&self.destination, &self.pool) else {
            return Ok(());
        };
        let folder = folder_of(&destination.bucket, *name);
        if folder.get::<Vec<Vec<u8>>>(KEYS).await?.is_none() {
            folder.create(KEYS, &draw_keys(data_dir)?).await?;
        }
        let shared: Vec<Vec<u8>> = folder
            .get(KEYS)
            .await?
            .context("the pool's keys are gone from the replica")?;
        for (path, content) in shared_files(data_dir).iter().zip(shared) {
            if !path.exists() {
                write_durably(path, &content)?;
            }
            ensure!(
                read_private(path)? == content,
                "{} is not the key of {name}, so this node has run outside the pool. Set a new member up in a new directory",
                path.display()
            );
        }
        Ok(())
    }

    pub async fn start(
        self,
        data_dir: &DataDir,
        settings: &Settings,
        store: &Arc<Store>,
        given_up: &[Loss],
    ) -> Result<Company> {
        let Some(Destination { bucket, key }) = self.destination else {
            ensure!(
                store.shelves.names()?.is_empty(),
                "old entries of this node are in its replica, and the settings name none. Name it again, or make a backup, which has them all, and restore that"
            );
            return Ok(Company {
                bucket: None,
                replica: None,
                pool: None,
            });
        };
        let node = settings.open_identity(data_dir)?.did();
        let holder = Holder {
            validator: load_signing_key(&data_dir.validator_key())?
                .public()
                .validator_did(),
            node,
            genesis_hash: store.anchor().genesis_hash,
            has_peers: settings.network.is_some(),
            label: settings
                .replica_label
                .as_ref()
                .map(|label| Digest::of(label.as_bytes())),
        };
        tracing::info!("the node brings its replica up to date");
        let replica = replica::start(
            data_dir,
            store,
            &bucket,
            holder,
            settings.replica_grace,
            given_up.contains(&Loss::Replica),
        )
        .await?;

        let pool = match self.pool {
            None => None,
            Some((name, url)) => {
                let secret = *Digest::of(&("tenzro/pool-secret/1", key, name).encode()).as_bytes();
                Some(
                    Pool::start(tenzro_pool::Setup {
                        name,
                        node,
                        url,
                        secret,
                        store: store.clone(),
                        bucket: folder_of(&bucket, name),
                    })
                    .await?,
                )
            }
        };
        Ok(Company {
            bucket: Some(bucket),
            replica: Some(replica),
            pool,
        })
    }
}

impl Company {
    /// For reading entries.
    pub fn records(&self, store: &Arc<Store>) -> Arc<Store> {
        self.pool
            .as_ref()
            .map_or(store, |pool| &pool.records)
            .clone()
    }

    /// Returns if another copy of the node takes over the replica.
    pub async fn fenced(&self) -> anyhow::Error {
        match &self.replica {
            Some(replica) => replica.fenced().await.into(),
            None => std::future::pending().await,
        }
    }
}

fn folder_of(bucket: &Bucket, pool: Did) -> Bucket {
    bucket
        .within("pools")
        .within(pool.pool_name().unwrap_or_default())
}

fn shared_files(data_dir: &DataDir) -> [PathBuf; 4] {
    [
        data_dir.pool_key(),
        data_dir.token_key(),
        data_dir.people_key(),
        data_dir.package_key(),
    ]
}

/// Two members that start at once may both get here, so the keys that the node lacks are drawn aside.
fn draw_keys(data_dir: &DataDir) -> Result<Vec<Vec<u8>>> {
    let scratch = tempfile::tempdir_in(data_dir.path())?;
    let drawn = DataDir::new(scratch.path().into());
    drawn.create()?;
    SoftwareKey::load_or_create(&drawn.pool_key())?;
    for (path, kind) in [
        (drawn.token_key(), SecretKind::HmacSha256),
        (drawn.people_key(), SecretKind::HmacSha256),
        (drawn.package_key(), SecretKind::Ed25519),
    ] {
        SecretFile::new(&path, kind).read_or_draw()?;
    }
    let sources = shared_files(data_dir).into_iter().zip(shared_files(&drawn));
    sources
        .map(|(own, new)| Ok(read_private(if own.exists() { &own } else { &new })?))
        .collect()
}
