//! A data directory's database as of one moment, whether or not its node is running.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use tenzro_genesis::Genesis;
use tenzro_requests::Right;
use tenzro_rpc::methods::TakeSnapshot;
use tenzro_store::Store;

use crate::{cli::Globals, remote::Remote};

/// It is deleted when this is dropped, or else when the node next starts.
pub struct Snapshot {
    pub path: PathBuf,
    pub genesis: Genesis,
}

impl Snapshot {
    pub async fn take(globals: &Globals) -> Result<Self> {
        let data_dir = globals.data_dir()?;
        let genesis = data_dir.genesis_of_database()?;
        let name = match data_dir.try_lock()? {
            Some(_lock) => {
                let name = tenzro_primitives::Digest::from_bytes(tenzro_identity::random_bytes()?);
                fs::create_dir_all(data_dir.snapshots())?;
                Store::open(&data_dir.database(), &genesis)?
                    .snapshot(&data_dir.snapshots().join(name.to_string()))?;
                name
            }
            None => {
                let asked = async {
                    Ok::<_, anyhow::Error>(
                        Remote::connect(globals)
                            .await?
                            .as_operator(Right::Operate)
                            .await?
                            .call(&TakeSnapshot {})
                            .await?,
                    )
                };
                asked.await.with_context(|| {
                    format!("a node is running on {data_dir}, and has to be asked for a snapshot")
                })?
            }
        };
        let path = data_dir.snapshots().join(name.to_string());
        ensure!(
            path.exists(),
            "the node asked does not run on {data_dir}; check --rpc"
        );
        Ok(Self { path, genesis })
    }

    pub fn open(&self) -> Result<Store> {
        Ok(Store::open(&self.path, &self.genesis)?)
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.path);
    }
}
