//! Maps a pack to the record-keeping and oversight provisions of Regulation (EU) 2024/1689.
//!
//! A profile is checked by building it again, so each version's wording is fixed for good, in a module
//! of its own. Better wording is a new version.

mod inventory;
mod v1;

use std::{
    collections::BTreeMap,
    io::{Read, Seek},
};

use serde::Serialize;
use serde_json::{Value, value::RawValue};
use tenzro_genesis::Anchor;
use tenzro_primitives::{Digest, Height, Timestamp, canonical_json};

use crate::{
    FindingKind, ReadError, Report, Request, Scope, read,
    verify::{Proven, inspect},
};
pub(crate) use inventory::Inventory;
use inventory::Item;

const FORMAT: &str = "tenzro-ai-act-profile";
const MAX_BRACKETS: usize = 400_000;
const MAX_COMMAS: usize = 2_000_000;
const VERSION: u64 = 1;

#[derive(Serialize)]
pub struct Profile {
    format: &'static str,
    version: u64,
    pub(crate) regulation: &'static str,
    pub(crate) notice: &'static str,
    anchor: Anchor,
    scope: Scope,
    block: Block,
    /// Whether the pack is whole for its scope.
    complete: bool,
    pub(crate) clauses: Vec<Clause>,
}

#[derive(Serialize)]
struct Block {
    height: Height,
    time: Timestamp,
    hash: Digest,
}

#[derive(Serialize)]
pub(crate) struct Clause {
    pub(crate) clause: &'static str,
    pub(crate) measure: &'static str,
    pub(crate) items: Vec<Item>,
    pub(crate) findings: BTreeMap<FindingKind, u64>,
    pub(crate) establishes: Vec<String>,
    pub(crate) does_not_establish: Vec<String>,
}

/// A profile that someone else made.
pub struct ClaimedProfile(Value);

/// It holds the pack against its own anchor, so it does not say that the chain is the right one. A pack that fails has no profile.
pub fn profile(mut source: impl Read + Seek) -> Result<(Report, Option<Profile>), ReadError> {
    let request = Request::new(read::head(&mut source)?.anchor);
    let mut inventory = Inventory::default();
    let (report, pack) = inspect(&mut source, &request, &mut inventory)?;
    let profile = pack.map(|pack| Profile::new(&pack, &report, &inventory));
    Ok((report, profile))
}

impl Profile {
    pub(crate) fn new(pack: &Proven, report: &Report, inventory: &Inventory) -> Self {
        let header = pack.header();
        let complete = report.is_whole();
        Self {
            format: FORMAT,
            version: VERSION,
            regulation: v1::REGULATION,
            notice: v1::NOTICE,
            anchor: pack.anchor,
            scope: pack.scope,
            block: Block {
                height: header.height,
                time: header.time,
                hash: header.hash(&pack.anchor.chain()),
            },
            complete,
            clauses: v1::clauses(pack, report, inventory),
        }
    }
}

impl ClaimedProfile {
    pub fn parse(text: &str) -> Result<Self, ReadError> {
        let unreadable = |cause: &dyn std::fmt::Display| ReadError::Profile(cause.to_string());
        // As a tree, a small item takes some hundred times its text.
        let count = |mark| text.matches(mark).count();
        if count('{') + count('[') > MAX_BRACKETS || count(',') > MAX_COMMAS {
            return Err(unreadable(&format!(
                "it has over {MAX_BRACKETS} objects and lists, or over {MAX_COMMAS} items"
            )));
        }
        let text: &RawValue = serde_json::from_str(text).map_err(|error| unreadable(&error))?;
        let value: Value = serde_json::from_str(
            canonical_json(text)
                .map_err(|error| unreadable(&error))?
                .get(),
        )
        .map_err(|error| unreadable(&error))?;
        match (value["format"] == FORMAT, value["version"].as_u64()) {
            (true, Some(VERSION)) => Ok(Self(value)),
            (true, Some(version)) => Err(unreadable(&format!(
                "its version {version} is unsupported; get a newer verifier"
            ))),
            _ => Err(unreadable(&format!(
                "its \"format\" is not \"{FORMAT}\", or it has no \"version\""
            ))),
        }
    }

    /// The first place at which it is not the pack's own profile.
    pub(crate) fn difference(&self, rebuilt: &Profile) -> Option<String> {
        difference(
            &self.0,
            &serde_json::to_value(rebuilt).unwrap_or_default(),
            String::new(),
        )
    }
}

fn difference(claimed: &Value, rebuilt: &Value, place: String) -> Option<String> {
    let within = |step: &dyn std::fmt::Display,
                  claimed: Option<&Value>,
                  rebuilt: Option<&Value>| match (claimed, rebuilt) {
        (Some(claimed), Some(rebuilt)) => difference(claimed, rebuilt, format!("{place}/{step}")),
        (Some(_), None) => Some(format!(
            "it claims {place}/{step}, which the pack does not give"
        )),
        (None, _) => Some(format!("it leaves out {place}/{step}")),
    };
    match (claimed, rebuilt) {
        (Value::Object(claimed), Value::Object(rebuilt)) => rebuilt
            .keys()
            .chain(claimed.keys())
            .find_map(|name| within(name, claimed.get(name), rebuilt.get(name))),
        (Value::Array(claimed), Value::Array(rebuilt)) => (0..claimed.len().max(rebuilt.len()))
            .find_map(|index| within(&index, claimed.get(index), rebuilt.get(index))),
        // Some tools write each time that they read in a spelling of their own.
        (Value::String(claimed), Value::String(rebuilt))
            if claimed
                .parse::<Timestamp>()
                .is_ok_and(|time| time.to_string() == *rebuilt) =>
        {
            None
        }
        _ => (claimed != rebuilt).then(|| {
            format!(
                "at {place} it has {:.200}, and the pack gives {:.200}",
                claimed.to_string(),
                rebuilt.to_string()
            )
        }),
    }
}
