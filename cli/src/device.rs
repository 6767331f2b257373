//! `tenzro device`.

mod signer;

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;
use signer::{DeviceFile, Signer};
use tenzro_primitives::{Did, Digest, Timestamp};
use tenzro_runtime::{
    Action, DeviceRequest,
    check::Item,
    state::{Device, keys},
};

use crate::{globals::Globals, remote::Remote, text_file};

#[derive(Subcommand)]
pub enum Command {
    /// On the device: make its key, and print the request with which its owner registers it
    Create {
        /// The root that will register it [default: the one in the data directory]
        #[arg(long, value_name = "DID")]
        owner: Option<Did>,
        /// Where the key lives: software (P-256), ed25519, tpm:TCTI or pkcs11:URI
        #[arg(long, default_value = "software")]
        identity: String,
        /// Sign with ML-DSA-65 as well. That key is a file
        #[arg(long)]
        hybrid: bool,
    },
    /// As its owner: register the device of a request
    Register { request: PathBuf },
    /// On the device: sign a reading, and print it as an item. It needs no node
    Sign {
        /// Its bytes are hashed as they are
        payload: PathBuf,
        /// When it was measured, as 2027-06-30T18:00:00+02:00 [default: now]
        #[arg(long, value_name = "T", value_parser = Timestamp::floor)]
        at: Option<Timestamp>,
    },
    /// Print what the chain holds about a device
    Show { device: Did },
    /// As its owner: end a device for good. None of its readings verifies any more, old ones included
    Revoke { device: Did },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let remote = Remote::connect(globals);
        let data_dir = globals.data_dir()?;
        match self {
            Self::Create {
                owner,
                identity,
                hybrid,
            } => {
                let remote = remote.await?;
                let owner = match owner {
                    Some(owner) => owner,
                    None => remote.root().await?.did(),
                };
                let request = Signer::create(
                    &data_dir,
                    DeviceFile::new(remote.anchor()?, identity, hybrid),
                )?
                .request(owner)?;
                globals.print(&request, serde_json::to_string(&request)?)
            }
            Self::Register { request } => register(globals, &remote.await?, &request).await,
            Self::Sign { payload, at } => {
                let digest = Digest::of(
                    &std::fs::read(&payload)
                        .with_context(|| format!("cannot read {}", payload.display()))?,
                );
                let item = Item::SensorData(
                    Signer::load(&data_dir)?
                        .reading(digest, at.unwrap_or(SystemTime::now().into()))?,
                );
                globals.print(&item, serde_json::to_string(&item)?)
            }
            Self::Show { device } => {
                let record = record(&remote.await?, device).await?;
                let status = record.revoked.map_or(
                    format!("registered in block {}", record.registered.height),
                    |at| format!("revoked in block {}", at.height),
                );
                globals.print(
                    &record,
                    format!(
                        "Device    {device}\nOwner     {}\nIdentity  {}\nStatus    {status}",
                        record.owner,
                        record.identity.meaning()
                    ),
                )
            }
            Self::Revoke { device } => {
                let remote = remote.await?;
                let applied = remote
                    .submit(
                        &remote.root().await?,
                        Action::RevokeDevice(device),
                        &format!("Revoke the device {device} and all its readings, for good."),
                    )
                    .await?;
                globals.print(
                    &json!({"device_did": device, "height": applied.height}),
                    "Revoked.",
                )
            }
        }
    }
}

async fn register(globals: &Globals, remote: &Remote, path: &Path) -> Result<()> {
    let request: DeviceRequest =
        serde_json::from_str(&text_file::read(path)?).with_context(|| {
            format!(
                "{} is not what `tenzro device create` prints",
                path.display()
            )
        })?;
    let device = request.device.key.did();
    remote
        .submit(
            &remote.root().await?,
            Action::RegisterDevice(Box::new(request)),
            &format!("Register the device {device}."),
        )
        .await?;
    globals.print(
        &json!({"device_did": device, "identity": record(remote, device).await?.identity}),
        device,
    )
}

async fn record(remote: &Remote, device: Did) -> Result<Device> {
    remote
        .get(keys::Device { device })
        .await?
        .with_context(|| format!("the chain knows no device {device}"))
}
