//! The key of the device whose data directory this is.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tenzro_genesis::Anchor;
use tenzro_identity::{Location, MachineSigner, load_or_create_signing_key};
use tenzro_primitives::{
    ClassicalKey, DeviceKey, DeviceSignature, Did, Digest, MachineKey, Scheme, SecretKey,
    Statement, Timestamp,
};
use tenzro_runtime::{DeviceClaim, DeviceRequest, Reading};

use crate::{data_dir::DataDir, text_file};

const VERSION: u32 = 1;
const FILE: &str = "device.json";

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeviceFile {
    version: u32,
    anchor: Anchor,
    identity: String,
    hybrid: bool,
}

pub(super) struct Signer {
    file: DeviceFile,
    /// With none, the classical leg is that of `soft`.
    machine: Option<(Location, Arc<dyn MachineSigner>)>,
    soft: SecretKey,
}

impl DeviceFile {
    pub(super) fn new(anchor: Anchor, identity: String, hybrid: bool) -> Self {
        Self {
            version: VERSION,
            anchor,
            identity,
            hybrid,
        }
    }
}

impl Signer {
    /// With the same options again, it gives the same device.
    pub(super) fn create(data_dir: &DataDir, file: DeviceFile) -> Result<Self> {
        data_dir
            .create()
            .with_context(|| format!("cannot use {data_dir}"))?;
        if data_dir.join(FILE).exists() {
            let signer = Self::load(data_dir)?;
            ensure!(
                signer.file == file,
                "{data_dir} is another device's already; pass another --data-dir"
            );
            return Ok(signer);
        }
        let signer = Self::open(data_dir, file)?;
        text_file::create(
            &data_dir.join(FILE),
            &serde_json::to_string_pretty(&signer.file)?,
        )?;
        Ok(signer)
    }

    pub(super) fn load(data_dir: &DataDir) -> Result<Self> {
        let path = data_dir.join(FILE);
        ensure!(
            path.exists(),
            "{data_dir} has no device; run `tenzro device create`"
        );
        let file: DeviceFile = serde_json::from_str(&text_file::read(&path)?)
            .with_context(|| path.display().to_string())?;
        text_file::check_version(&path, file.version, VERSION)?;
        Self::open(data_dir, file)
    }

    fn open(data_dir: &DataDir, file: DeviceFile) -> Result<Self> {
        let machine = if file.identity.eq_ignore_ascii_case("ed25519") {
            None
        } else {
            let location = file
                .identity
                .parse::<Location>()
                .ok()
                .filter(|location| *location != Location::None);
            let location = location
                .context("a device's identity is software, ed25519, tpm:TCTI or pkcs11:URI")?;
            let key = location.open(&data_dir.keys(), Vec::new())?;
            Some((location, key))
        };
        Ok(Self {
            file,
            machine,
            soft: load_or_create_signing_key(&data_dir.keys().join("device.key"))?,
        })
    }

    pub(super) fn request(&self, owner: Did) -> Result<DeviceRequest> {
        let in_hardware = self
            .machine
            .as_ref()
            .is_some_and(|(location, _)| *location != Location::Software);
        let device = DeviceClaim {
            key: self.key(),
            owner,
            in_hardware,
        };
        Ok(DeviceRequest {
            signature: self.sign(&self.file.anchor.chain().statement(&device))?,
            device,
        })
    }

    pub(super) fn reading(&self, payload_digest: Digest, time: Timestamp) -> Result<Reading> {
        let unsigned = Reading {
            device_did: self.key().did(),
            payload_digest,
            measured_at_ms: time.as_millis(),
            signature: DeviceSignature(Vec::new()),
        };
        Ok(Reading {
            signature: self.sign(&unsigned.statement(&self.file.anchor.chain()))?,
            ..unsigned
        })
    }

    fn key(&self) -> DeviceKey {
        let (ed25519, ml_dsa_65) = self.soft.public().legs();
        let classical = match self.machine.as_ref().map(|(_, machine)| machine.key()) {
            Some(MachineKey::P256(point)) => ClassicalKey::P256(point),
            None => ClassicalKey::Ed25519(ed25519),
        };
        DeviceKey {
            classical,
            ml_dsa_65: if self.file.hybrid {
                ml_dsa_65.into()
            } else {
                Vec::new()
            },
        }
    }

    fn sign(&self, statement: &Statement) -> Result<DeviceSignature> {
        let soft = self.soft.sign(
            statement,
            if self.file.hybrid {
                Scheme::Hybrid
            } else {
                Scheme::Classical
            },
        );
        let (mut first, second) = soft.legs();
        if let Some((_, machine)) = &self.machine {
            first = machine.sign(statement)?.0;
        }
        Ok(DeviceSignature([&first, second].concat()))
    }
}
