//! Terms as people write them: one short TOML file an agent, named after it. `docs/guides/terms.md` gives the members.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tenzro_primitives::{Amount, Did, Digest, MachineKey, Timestamp};
use tenzro_runtime::{Pin, Spending, Terms, Workload};

use crate::text_file;

const MAX_FILES: usize = 4096;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TermsFile {
    /// For a name that no file can have, such as one with a slash.
    name: Option<String>,
    allow: Vec<String>,
    skills: Vec<String>,
    models: Vec<String>,
    needs_approval: Vec<String>,
    approvers: Vec<Did>,
    expires: Option<toml::Value>,
    calls_per_hour: Option<u32>,
    tokens_per_day: Option<u64>,
    spending: Option<SpendingFile>,
    keep_payloads: Vec<String>,
    payload_recipients: Vec<String>,
    users: Vec<String>,
    workloads: Vec<Workload>,
    // Commands set these three, so a file that leaves one out leaves it as it is.
    nodes: Option<Vec<Did>>,
    pins: Option<BTreeMap<String, Digest>>,
    keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SpendingFile {
    per_payment: Number,
    per_day: Number,
}

/// TOML's integers end at 2^63.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number")]
enum Number {
    Small(u64),
    Text(Amount),
}

#[derive(Deserialize)]
struct Key(#[serde(with = "const_hex::serde::no_prefix")] [u8; 65]);

/// By the agents' names. Each path is a file, or a directory of them.
pub fn read_all(paths: &[PathBuf]) -> Result<BTreeMap<String, TermsFile>> {
    let listed = paths
        .iter()
        .map(|path| files_at(path))
        .collect::<Result<Vec<_>>>()?
        .concat();
    ensure!(
        listed.len() <= MAX_FILES,
        "these are more than {MAX_FILES} files"
    );
    let mut files = BTreeMap::new();
    for path in listed {
        let name = path.file_stem().and_then(OsStr::to_str);
        let name =
            name.with_context(|| format!("the name of {} is not Unicode", path.display()))?;
        let file: TermsFile = text_file::read_toml(&path)?;
        let name = file.name.clone().unwrap_or(name.into());
        let earlier = files.insert(name.clone(), file);
        ensure!(earlier.is_none(), "two files are for the agent {name:?}");
    }
    Ok(files)
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    let cannot_read = || format!("cannot read {}", path.display());
    if !fs::metadata(path).with_context(cannot_read)?.is_dir() {
        ensure!(
            is_toml(path),
            "name {} after its agent, as NAME.toml",
            path.display()
        );
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path).with_context(cannot_read)? {
        let entry = entry?;
        // Editors and archivers leave hidden files.
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        files.extend(Some(entry.path()).filter(|path| is_toml(path) && !is_hidden));
    }
    ensure!(!files.is_empty(), "{} has no .toml file", path.display());
    Ok(files)
}

fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

impl TermsFile {
    pub fn names_keys(&self) -> bool {
        self.keys.is_some()
    }

    /// `base` is what the agent has now, or starts with.
    pub fn into_terms(self, base: Terms) -> Result<Terms> {
        let pins = self
            .pins
            .map(|pins| pins.into_iter().map(pin).collect::<Result<_>>())
            .transpose()?;
        if !self.payload_recipients.is_empty() {
            tenzro_access::check_recipients(&self.payload_recipients)?;
        }
        Ok(Terms {
            allow: self.allow,
            keep_payloads: self.keep_payloads,
            users: self.users,
            workloads: self.workloads,
            payload_recipients: self.payload_recipients,
            skills: self.skills,
            models: self.models,
            needs_approval: self.needs_approval,
            approvers: self.approvers,
            expires_at: self.expires.as_ref().map(expiry).transpose()?,
            calls_per_hour: self.calls_per_hour,
            tokens_per_day: self.tokens_per_day,
            spending: self.spending.map(|spending| Spending {
                per_payment: spending.per_payment.into(),
                per_day: spending.per_day.into(),
            }),
            nodes: self.nodes.unwrap_or(base.nodes),
            pins: pins.unwrap_or(base.pins),
            keys: self.keys.map_or(base.keys, |keys| {
                keys.into_iter()
                    .map(|key| MachineKey::P256(key.0))
                    .collect()
            }),
            ..base
        })
    }
}

fn pin((name, digest): (String, Digest)) -> Result<Pin> {
    let (upstream, tool) = name
        .split_once('/')
        .with_context(|| format!("the pin {name:?} must be named \"upstream/tool\""))?;
    Ok(Pin {
        upstream: upstream.into(),
        tool: tool.into(),
        digest,
    })
}

/// A date alone means its start in UTC. A time without an offset could mean any of a day's hours.
fn expiry(value: &toml::Value) -> Result<Timestamp> {
    let text = value
        .as_datetime()
        .map(ToString::to_string)
        .or(value.as_str().map(|text| text.trim().into()))
        .unwrap_or_default();
    match text
        .parse()
        .or_else(|_| format!("{text}T00:00:00Z").parse())
    {
        Ok(time) => Ok(time),
        Err(_) => bail!(
            "write expires as a date such as 2027-06-30, or a time with its offset such as 2027-06-30T18:00:00+02:00"
        ),
    }
}

impl From<Number> for Amount {
    fn from(number: Number) -> Self {
        match number {
            Number::Small(units) => Self(units.into()),
            Number::Text(amount) => amount,
        }
    }
}
