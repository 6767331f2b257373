//! The items of `tenzro_verifyEvidence`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;
use tenzro_audit::AuditItem;
use tenzro_primitives::{Did, Digest};

pub const MAX_ITEMS: usize = 16;

/// Kinds that the protocol names and this version does not check.
const NOT_BUILT: [&str; 3] = ["settlement", "sensor_data", "finality_proof"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    Audit(Box<AuditItem>),
    Terms(TermsItem),
    Document(Document),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Audit,
    Terms,
    Document,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TermsItem {
    pub agent_did: Did,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub kind: DocumentKind,
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    #[error("items[{index}] must be an object with one key: audit, terms or document")]
    NotOneKey { index: usize },
    #[error("items[{index}]: this version cannot check {kind} items")]
    NotBuilt { index: usize, kind: String },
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
        let mut members: BTreeMap<String, IgnoredAny> =
            serde_json::from_str(item.get()).unwrap_or_default();
        let (kind, _) = members
            .pop_first()
            .filter(|_| members.is_empty())
            .ok_or(ItemError::NotOneKey { index })?;
        if NOT_BUILT.contains(&kind.as_str()) {
            return Err(ItemError::NotBuilt { index, kind });
        }
        serde_json::from_str(item.get()).map_err(|cause| ItemError::Malformed { index, cause })
    }
}
