//! The proof of one entry, in a file that needs no node. `docs/reference/disclosure-format.md` specifies it.

use std::io::{Read, Seek};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenzro_audit::AuditItem;
use tenzro_runtime::{ChainProof, state::Witness};

use crate::{ReadError, VERSION, pack::Cosigned, read};

const FORMAT: &str = "tenzro-proof";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SingleProof {
    format: String,
    version: u32,
    pub chain: ChainProof,
    pub state: Vec<Witness>,
    pub audit: AuditItem,
    #[serde(
        default,
        deserialize_with = "not_empty",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub cosigned: Vec<Cosigned>,
}

impl SingleProof {
    pub fn new(
        chain: ChainProof,
        state: Vec<Witness>,
        audit: AuditItem,
        cosigned: Vec<Cosigned>,
    ) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            chain,
            state,
            audit,
            cosigned,
        }
    }

    /// For a file that is no pack. It checks nothing but the form.
    pub fn read(source: &mut (impl Read + Seek)) -> Result<Self, ReadError> {
        let text = read::whole(source).map_err(|_| ReadError::NotAPack)?;
        let header: Value = serde_json::from_str(&text)?;
        match (header["format"].as_str(), header["version"].as_u64()) {
            (Some(FORMAT), Some(version)) if version == u64::from(VERSION) => {
                serde_json::from_str(&text).map_err(|error| ReadError::Malformed(error.to_string()))
            }
            (Some(FORMAT), Some(version)) => Err(ReadError::Unsupported(version)),
            (None, _) if header["audit"].is_object() => Err(ReadError::BareItem),
            _ => Err(ReadError::NotAPack),
        }
    }
}

fn not_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Cosigned>, D::Error> {
    let heads = Some(Vec::deserialize(deserializer)?).filter(|heads| !heads.is_empty());
    heads.ok_or_else(|| serde::de::Error::custom("an empty list has to be left out"))
}
