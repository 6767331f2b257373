//! The items of `tenzro_verifyEvidence`.

use std::collections::BTreeMap;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;
use tenzro_audit::AuditItem;
use tenzro_primitives::{Did, Digest};

use crate::Reading;

pub const MAX_ITEMS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    Audit(Box<AuditItem>),
    Terms(TermsItem),
    Settlement(Settlement),
    SensorData(Reading),
    FinalityProof(FinalityProof),
    Document(Document),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Audit,
    Terms,
    Settlement,
    SensorData,
    FinalityProof,
    Document,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TermsItem {
    pub agent_did: Did,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settlement {
    pub payment_id: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FinalityProof {
    #[serde(with = "const_hex::serde::no_prefix")]
    pub journal: Vec<u8>,
    #[serde(with = "const_hex::serde::no_prefix")]
    pub seal: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub kind: DocumentKind,
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DocumentKind {
    Mandate,
    Receipt,
    EvidencePack,
    Delivery,
}

#[derive(Debug, thiserror::Error)]
pub enum ItemError {
    #[error("a call checks 1 to {MAX_ITEMS} items, not {0}")]
    Count(usize),
    #[error(
        "items[{index}] must be an object with one key: audit, terms, settlement, sensor_data, finality_proof or document"
    )]
    NotOneKey { index: usize },

    #[error("items[{index}]: {cause}")]
    Malformed {
        index: usize,
        cause: serde_json::Error,
    },
}

pub fn parse_items(items: &[Box<RawValue>]) -> Result<Vec<Item>, ItemError> {
    if !(1..=MAX_ITEMS).contains(&items.len()) {
        return Err(ItemError::Count(items.len()));
    }
    items
        .iter()
        .enumerate()
        .map(|(index, item)| Item::parse(index, item))
        .collect()
}

impl Item {
    /// `index` is the item's place in its list, for the error to name.
    pub fn parse(index: usize, item: &RawValue) -> Result<Self, ItemError> {
        serde_json::from_str(item.get()).map_err(|cause| {
            let members: BTreeMap<String, IgnoredAny> =
                serde_json::from_str(item.get()).unwrap_or_default();
            match members.len() {
                1 => ItemError::Malformed { index, cause },
                _ => ItemError::NotOneKey { index },
            }
        })
    }

    /// As it is once it has been through a transaction's bytes.
    pub fn without_openings(&self) -> Self {
        let mut item = self.clone();
        if let Self::Audit(item) = &mut item {
            item.entry.openings.clear();
        }
        item
    }

    pub fn kind(&self) -> ItemKind {
        match self {
            Self::Audit(_) => ItemKind::Audit,
            Self::Terms(_) => ItemKind::Terms,
            Self::Settlement(_) => ItemKind::Settlement,
            Self::SensorData(_) => ItemKind::SensorData,
            Self::FinalityProof(_) => ItemKind::FinalityProof,
            Self::Document(_) => ItemKind::Document,
        }
    }
}
