//! Reads a pack of any length in bounded memory.
//!
//! Member order means nothing, so the log may come before what it is checked against. One pass
//! therefore takes the head and skips the log, and a second takes the log. Where the log comes last, as a node
//! writes it, the verifier's first pass ends there.

mod text;

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Seek},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{self, DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use crate::{CHECKPOINT_FORMAT, FORMAT, Head, VERSION};
use text::Text;

pub const MAX_HEAD_BYTES: usize = 64 << 20;
const MAX_RECORD_BYTES: usize = 256 << 10;
const MAX_MEMBERS: usize = 64;
const HEAD_MEMBERS: [&str; 6] = ["format", "version", "anchor", "scope", "chain", "state"];
const BUFFER_BYTES: usize = 32 << 10;
/// 128 MiB, the most that `zstd` itself takes unasked.
const MAX_WINDOW_LOG: u32 = 27;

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
        "pack format {0} is unsupported: this program reads format {VERSION}; get a newer verifier"
    )]
    Unsupported(u64),
    #[error("the pack is malformed: {0}")]
    Malformed(String),
    #[error("this cannot be read as a profile: {0}")]
    Profile(String),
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
    let (version, format) = (
        members.take::<u64>("version").ok(),
        members.take::<String>("format").ok(),
    );
    let format = *formats
        .iter()
        .find(|known| Some(**known) == format.as_deref())
        .ok_or(ReadError::NotAPack)?;
    if version != Some(VERSION.into()) {
        return Err(version.map_or(ReadError::NotAPack, ReadError::Unsupported));
    }
    let head = Head {
        format,
        version: VERSION,
        anchor: members.take("anchor")?,
        scope: members.take("scope")?,
        chain: members.take("chain")?,
        state: members.take("state")?,
    };
    if format == FORMAT {
        members
            .take::<IgnoredAny>("log")
            .map_err(|_| ReadError::Json(de::Error::missing_field("log")))?;
    }
    members.check_spent().map(|()| head)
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
    Log(&'a mut dyn FnMut(Box<RawValue>) -> bool),
}

/// The file from its start, unpacked if it begins with a frame of Zstandard.
fn reopen<'a>(source: &'a mut (impl Read + Seek)) -> io::Result<Box<dyn Read + 'a>> {
    source.rewind().map_err(|cause| {
        io::Error::other(format!(
            "a pack is read twice, so it must be a file: {cause}"
        ))
    })?;
    let mut source = BufReader::with_capacity(BUFFER_BYTES, source);
    if !matches!(
        source.fill_buf()?,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]
    ) {
        return Ok(Box::new(source));
    }
    let mut unpacked = zstd::Decoder::with_buffer(source)?;
    unpacked.window_log_max(MAX_WINDOW_LOG)?;
    Ok(Box::new(unpacked))
}

/// The members, with null for the log; or `None` if its records are no longer wanted.
fn walk(source: &mut (impl Read + Seek), mut pass: Pass<'_>) -> Result<Option<Members>, ReadError> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(reopen(source)?);
    let (mut text, mut members) = (Text::new(decoded), Members::default());
    text.expect(b'{', "a JSON object")?;
    for count in 0..=MAX_MEMBERS {
        if !text.has_item(b'}', count == 0)? {
            return text.end().map(|()| Some(members));
        }
        let name: String = text.value()?;
        text.expect(b':', "a colon")?;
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
        if !walk_log(&mut text, &mut pass)? {
            return Ok(None);
        }
    }
    Err(text.malformed(&format!("it has more than {MAX_MEMBERS} members")))
}

/// False if its records are no longer wanted.
fn walk_log(text: &mut Text<impl Read>, pass: &mut Pass<'_>) -> Result<bool, ReadError> {
    text.expect(b'[', "a list of records as \"log\"")?;
    let (left_for_head, mut is_first) = (text.deadline.saturating_sub(text.position()), true);
    loop {
        text.deadline = text.position() + MAX_RECORD_BYTES as u64;
        if !text.has_item(b']', std::mem::take(&mut is_first))? {
            text.deadline = text.position() + left_for_head;
            return Ok(true);
        }
        match pass {
            Pass::Log(take) => {
                if !take(text.value()?) {
                    return Ok(false);
                }
            }
            Pass::Head | Pass::HeadBeforeLog => _ = text.value::<IgnoredAny>()?,
        }
    }
}
