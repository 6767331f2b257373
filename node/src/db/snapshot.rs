//! A data directory's database as of one moment, whether or not its node is running.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use tenzro_cli::{data_dir::DataDir, globals::Globals};
use tenzro_genesis::Genesis;
use tenzro_primitives::Digest;
use tenzro_rpc::methods::TakeSnapshot;
use tenzro_store::Store;

/// It is deleted when this is dropped, or else when the node next starts.
pub struct Snapshot {
    pub path: PathBuf,
    pub genesis: Genesis,
}

impl Snapshot {
    pub async fn take(globals: &Globals) -> Result<Self> {
        let data_dir = globals.data_dir()?;
        let genesis = data_dir.genesis_of_database()?;
        let lock = data_dir.try_lock()?;
        fs::create_dir_all(data_dir.snapshots())?;
        let mut name = Digest::from_bytes(tenzro_identity::random_bytes()?);
        if lock.is_some() {
            Store::open(&data_dir.database(), &genesis)?
                .snapshot(&data_dir.snapshots().join(name.to_string()))?;
        } else {
            name = ask_node(globals, &data_dir, name).await.with_context(|| {
                format!("a node is running on {data_dir}, and has to be asked for a snapshot")
            })?;
        }
        let path = data_dir.snapshots().join(name.to_string());
        Ok(Self { path, genesis })
    }

    pub fn open(&self) -> Result<Store> {
        Ok(Store::open(&self.path, &self.genesis)?)
    }
}

/// It needs no root: a file in the data directory shows that the caller could read all of it anyway.
async fn ask_node(globals: &Globals, data_dir: &DataDir, ticket: Digest) -> Result<Digest> {
    let client = globals.client()?;
    let file = data_dir.snapshots().join(format!("{ticket}.ticket"));
    fs::write(&file, "")?;
    let answer = client
        .call(&TakeSnapshot {
            ticket: Some(ticket),
        })
        .await;
    _ = fs::remove_file(file);
    Ok(answer?)
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.path);
    }
}
