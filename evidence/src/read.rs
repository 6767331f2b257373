//! Reads a pack of any length in bounded memory.
//!
//! Member order means nothing, so a list may come before what it is checked against. One pass therefore takes the head
//! and skips both lists, a second takes the state, and a third the log. Where the log comes last, as a node writes it,
//! the verifier's first two passes end before it.

mod text;
mod unpacking;

use std::{
    collections::BTreeMap,
    io::{self, Read, Seek},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{self, DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use tenzro_runtime::state::Witness;

use crate::{CHECKPOINT_FORMAT, FORMAT, Head, VERSION};
use text::Text;
use unpacking::reopen;

const MAX_HEAD_BYTES: usize = 64 << 20;
const MAX_WITNESS_BYTES: usize = 16 << 20;
/// Some seven for each agent of a root.
const MAX_WITNESSES: usize = 10_000_000;
pub const MAX_RECORD_BYTES: usize = 256 << 10;
const MAX_MEMBERS: usize = 64;
const HEAD_MEMBERS: [&str; 6] = ["format", "version", "anchor", "scope", "chain", "state"];

/// The file gives nothing to judge. These are errors, not verdicts.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("this cannot be read as a pack: {0}")]
    Json(#[from] serde_json::Error),
    #[error(
        "this is not an evidence pack: its \"format\" is not \"{FORMAT}\", or it has no \"version\". A signed package takes --pubkey or --fingerprint, not the anchor"
    )]
    NotAPack,
    #[error(
        "pack format {0} is unsupported: this program reads formats 1 to {VERSION}; get a newer verifier"
    )]
    Unsupported(u64),
    #[error("the pack is malformed: {0}")]
    Malformed(String),
    #[error("this cannot be read as a profile: {0}")]
    Profile(String),
    #[error("this cannot be read as a disclosure: {0}")]
    Disclosure(String),
    #[error(
        "this is an item for a node to check. `tenzro agent audit proof DID SEQ --out FILE` writes a proof that needs none"
    )]
    BareItem,
}

/// It checks nothing but the form.
pub fn head(source: &mut (impl Read + Seek)) -> Result<Head, ReadError> {
    head_of(source, &[FORMAT], Pass::Head)
}

/// For a caller who goes on to [`log`], which checks the form of the rest.
pub(crate) fn head_before_log(source: &mut (impl Read + Seek)) -> Result<Head, ReadError> {
    head_of(source, &[FORMAT], Pass::HeadBeforeLog)
}

pub(crate) fn checkpoint(source: &mut (impl Read + Seek)) -> Result<Head, ReadError> {
    head_of(source, &[FORMAT, CHECKPOINT_FORMAT], Pass::Head)
}

fn head_of(
    source: &mut (impl Read + Seek),
    formats: &[&'static str],
    pass: Pass<'_>,
) -> Result<Head, ReadError> {
    let mut members = walk(source, pass)?.unwrap_or_default();
    let version = members.take::<u64>("version").ok();
    let format = members.take::<String>("format").ok();
    let format = *formats
        .iter()
        .find(|known| Some(**known) == format.as_deref())
        .ok_or(ReadError::NotAPack)?;
    let version = version.ok_or(ReadError::NotAPack)?;
    let version = (1..=VERSION)
        .find(|known| u64::from(*known) == version)
        .ok_or(ReadError::Unsupported(version))?;
    let head = Head {
        format,
        version,
        anchor: members.take("anchor")?,
        scope: members.take("scope")?,
        chain: members.take("chain")?,
    };
    members.take::<Vec<IgnoredAny>>("state")?;
    if format == FORMAT {
        members
            .take::<IgnoredAny>("log")
            .map_err(|_| ReadError::Json(de::Error::missing_field("log")))?;
    }
    members.check_spent().map(|()| head)
}

/// The text of a file that has no lists to stream.
pub(crate) fn whole(source: &mut (impl Read + Seek)) -> io::Result<String> {
    crate::files::decode(&crate::files::read_bounded(reopen(source)?)?)
}

/// Hands each witness to `take`, until that fails. [`head`] has checked that there is such a list.
pub fn state<E: From<ReadError>>(
    source: &mut (impl Read + Seek),
    mut take: impl FnMut(Witness) -> Result<(), E>,
) -> Result<(), E> {
    let mut outcome = Ok(());
    let mut parse = |text: Box<RawValue>| {
        let witness = serde_json::from_str(text.get())
            .map_err(|error| ReadError::Malformed(format!("in \"state\": {error}")));
        outcome = witness.map_err(E::from).and_then(&mut take);
        outcome.is_ok()
    };
    walk(source, Pass::State(&mut parse))?;
    outcome
}

/// Hands each record of the log to `take`, until that returns false.
pub fn log(
    source: &mut (impl Read + Seek),
    take: &mut dyn FnMut(Box<RawValue>) -> bool,
) -> Result<(), ReadError> {
    let Some(mut members) = walk(source, Pass::Log(take))? else {
        return Ok(());
    };
    members
        .values
        .retain(|name, _| name != "log" && !HEAD_MEMBERS.contains(&name.as_str()));
    members.check_spent()
}

#[derive(Default)]
struct Members {
    values: BTreeMap<String, Box<RawValue>>,
    repeated: Option<String>,
}

impl Members {
    fn put(&mut self, name: String, value: Box<RawValue>) {
        if self.values.insert(name.clone(), value).is_some() {
            self.repeated = Some(name);
        }
    }

    fn check_spent(self) -> Result<(), ReadError> {
        let repeated = self.repeated.map(|name| (name, "repeated"));
        match repeated.or(self.values.into_keys().next().map(|name| (name, "unknown"))) {
            Some((name, fault)) => Err(ReadError::Malformed(format!(
                "the member \"{name}\" is {fault}"
            ))),
            None => Ok(()),
        }
    }

    fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, ReadError> {
        let value = self
            .values
            .remove(name)
            .ok_or_else(|| ReadError::Malformed(format!("the member \"{name}\" is missing")))?;
        serde_json::from_str(value.get())
            .map_err(|error| ReadError::Malformed(format!("in \"{name}\": {error}")))
    }
}

enum Pass<'a> {
    Head,
    HeadBeforeLog,
    State(Take<'a>),
    Log(Take<'a>),
}

/// It returns false once it wants no more.
type Take<'a> = &'a mut dyn FnMut(Box<RawValue>) -> bool;

/// How long an item of a list may be, and how many there may be.
struct Bounds {
    bytes: usize,
    items: usize,
}

const OF_STATE: Bounds = Bounds {
    bytes: MAX_WITNESS_BYTES,
    items: MAX_WITNESSES,
};
const OF_LOG: Bounds = Bounds {
    bytes: MAX_RECORD_BYTES,
    items: usize::MAX,
};

/// The members, with both lists empty; or `None` if the pass has had what it wanted.
fn walk(source: &mut (impl Read + Seek), mut pass: Pass<'_>) -> Result<Option<Members>, ReadError> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(reopen(source)?);
    let mut text = Text::new(decoded);
    let mut members = Members::default();
    text.expect(b'{', "a JSON object")?;
    for count in 0..=MAX_MEMBERS {
        if !text.has_item(b'}', count == 0)? {
            return text.end().map(|()| Some(members));
        }
        let name: String = text.value()?;
        text.expect(b':', "a colon")?;
        if name == "state" && text.eat(b'[')? {
            members.put(name, RawValue::from_string("[]".into())?);
            if let Pass::State(take) = &mut pass {
                return walk_list(&mut text, &OF_STATE, Some(take)).map(|_| None);
            }
            walk_list(&mut text, &OF_STATE, None)?;
            continue;
        }
        if name != "log" {
            members.put(name, text.value()?);
            continue;
        }
        members.put(name, RawValue::NULL.to_owned());
        if matches!(pass, Pass::HeadBeforeLog)
            && HEAD_MEMBERS
                .iter()
                .all(|name| members.values.contains_key(*name))
        {
            return Ok(Some(members));
        }
        text.expect(b'[', "a list of records as \"log\"")?;
        let take = match &mut pass {
            Pass::Log(take) => Some(&mut **take as Take<'_>),
            _ => None,
        };
        if !walk_list(&mut text, &OF_LOG, take)? {
            return Ok(None);
        }
    }
    Err(text.malformed(&format!("it has more than {MAX_MEMBERS} members")))
}

/// From after the opening bracket. False if its items are no longer wanted.
fn walk_list(
    text: &mut Text<impl Read>,
    bounds: &Bounds,
    mut take: Option<Take<'_>>,
) -> Result<bool, ReadError> {
    let left_for_head = text.deadline.saturating_sub(text.position());
    for count in 0..=bounds.items {
        text.deadline = text.position() + bounds.bytes as u64;
        if !text.has_item(b']', count == 0)? {
            text.deadline = text.position() + left_for_head;
            return Ok(true);
        }
        let is_wanted = match &mut take {
            Some(take) => take(text.value()?),
            None => text.value::<IgnoredAny>().map(|_| true)?,
        };
        if !is_wanted {
            return Ok(false);
        }
    }
    Err(text.malformed(&format!("a list has more than {} items", bounds.items)))
}
