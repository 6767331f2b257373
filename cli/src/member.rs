//! `member.json`: what one member sends to the others. It holds public keys alone.

use std::path::Path;

use anyhow::{Context, Result};
use parity_scale_codec::Encode;
use serde::{Deserialize, Serialize};
use tenzro_genesis::GenesisNode;
use tenzro_identity::{Location, MachineSigner, SoftwareKey, load_or_create_signing_key};
use tenzro_primitives::{
    ChainIdentity, Did, Digest, IdentityLevel, PublicKey, Scheme, Signature, Tagged,
};

use crate::{data_dir::DataDir, text_file};

const VERSION: u32 = 1;
/// There is no chain yet to sign for.
const NO_CHAIN: ChainIdentity = ChainIdentity {
    chain_id: 0,
    genesis_hash: Digest::ZERO,
};

#[derive(Encode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    pub validator: PublicKey,
    /// Absent for a node that the validators have to challenge first, or that has no identity.
    pub node: Option<GenesisNode>,
    pub root_did: Did,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MemberFile {
    version: u32,
    pub keys: Keys,
    /// By the validator's key. It shows that the file is whole, not whose it is.
    signature: Signature,
}

impl Tagged for Keys {
    const TAG: &'static str = "tenzro/member/1";
}

impl MemberFile {
    /// Makes whichever of a node's keys are missing. With `root`, that root's key is kept elsewhere.
    pub fn create(data_dir: &DataDir, identity: &Location, root: Option<Did>) -> Result<Self> {
        let key = identity.open(&data_dir.keys(), Vec::new())?.key();
        let level = match identity {
            Location::Software => Some(IdentityLevel::Software),
            Location::Pkcs11(_) => Some(IdentityLevel::Declared),
            Location::Tpm(_) | Location::None => None,
        };
        let validator = load_or_create_signing_key(&data_dir.validator_key())?;
        let keys = Keys {
            validator: validator.public().clone(),
            node: level.map(|identity| GenesisNode { key, identity }),
            root_did: match root {
                Some(root) => root,
                None => SoftwareKey::load_or_create(&data_dir.root_key())?.did(),
            },
        };
        Ok(Self {
            version: VERSION,
            signature: validator.sign(&NO_CHAIN.statement(&keys), Scheme::Hybrid),
            keys,
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file: Self = serde_json::from_str(&text_file::read(path)?)
            .with_context(|| format!("{} is not a member file", path.display()))?;
        text_file::check_version(path, file.version, VERSION)?;
        let signed = file.keys.validator.verify(
            &NO_CHAIN.statement(&file.keys),
            &file.signature,
            Scheme::Hybrid,
        );
        signed.with_context(|| {
            format!(
                "{} has been changed since its member made it",
                path.display()
            )
        })?;
        Ok(file)
    }
}
