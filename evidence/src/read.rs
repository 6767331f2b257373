//! Reads a pack of any length in bounded memory.
//!
//! Member order means nothing, so the log may come before what it is checked against. One pass
//! therefore takes the head and skips the log, and a second takes the log and skips the rest.

use std::{
    cell::Cell,
    collections::BTreeMap,
    fmt,
    io::{self, BufRead, BufReader, Read, Seek},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{
    Deserializer,
    de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{CHECKPOINT_FORMAT, FORMAT, Head, VERSION};

pub const MAX_HEAD_BYTES: usize = 64 << 20;
const MAX_RECORD_BYTES: usize = 256 << 10;
const MAX_MEMBERS: usize = 64;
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
    head_of(source, &[FORMAT])
}

pub(crate) fn checkpoint(source: &mut (impl Read + Seek)) -> Result<Head, ReadError> {
    head_of(source, &[FORMAT, CHECKPOINT_FORMAT])
}

fn head_of(source: &mut (impl Read + Seek), formats: &[&'static str]) -> Result<Head, ReadError> {
    let mut members = Members::default();
    walk(source, &mut Pass::Head(&mut members))?;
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
    if let Some(name) = members.repeated {
        return Err(ReadError::Malformed(format!(
            "the member \"{name}\" is repeated"
        )));
    }
    match members.values.into_keys().next() {
        Some(name) => Err(ReadError::Malformed(format!(
            "the member \"{name}\" is unknown"
        ))),
        None => Ok(head),
    }
}

/// Hands each record of the log to `take`, until that returns false.
pub fn log(
    source: &mut (impl Read + Seek),
    take: &mut dyn FnMut(Box<RawValue>) -> bool,
) -> Result<(), ReadError> {
    let mut stopped = false;
    let walked = walk(
        source,
        &mut Pass::Log(&mut |record| {
            stopped = !take(record);
            !stopped
        }),
    );
    if stopped { Ok(()) } else { walked }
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
    Head(&'a mut Members),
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

fn walk(source: &mut (impl Read + Seek), pass: &mut Pass<'_>) -> Result<(), ReadError> {
    let (source, budget) = (reopen(source)?, Cell::new(MAX_HEAD_BYTES));
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let reader = BufReader::with_capacity(
        BUFFER_BYTES,
        Budgeted {
            inner: text,
            budget: &budget,
        },
    );
    let mut json = serde_json::Deserializer::from_reader(reader);
    json.deserialize_map(PackVisitor {
        pass,
        budget: &budget,
    })?;
    Ok(json.end()?)
}

/// Fails once more has been read than the part at hand may take.
struct Budgeted<'a, R> {
    inner: R,
    budget: &'a Cell<usize>,
}

impl<R: Read> Read for Budgeted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.budget.get() == 0 {
            return Err(io::Error::other(format!(
                "it passes the limit of {} KiB for one record or {} MiB outside the log",
                MAX_RECORD_BYTES >> 10,
                MAX_HEAD_BYTES >> 20
            )));
        }
        let count = self.inner.read(buffer)?;
        self.budget.set(self.budget.get().saturating_sub(count));
        Ok(count)
    }
}

struct PackVisitor<'a, 'b> {
    pass: &'a mut Pass<'b>,
    budget: &'a Cell<usize>,
}

impl<'de> Visitor<'de> for PackVisitor<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        for _ in 0..=MAX_MEMBERS {
            let Some(name) = map.next_key::<String>()? else {
                return Ok(());
            };
            let value = if name == "log" {
                map.next_value_seed(LogVisitor {
                    pass: self.pass,
                    budget: self.budget,
                })?;
                RawValue::NULL.to_owned()
            } else {
                map.next_value()?
            };
            if let Pass::Head(members) = self.pass {
                members.put(name, value);
            }
        }
        Err(de::Error::custom(format!(
            "it has more than {MAX_MEMBERS} members"
        )))
    }
}

struct LogVisitor<'a, 'b> {
    pass: &'a mut Pass<'b>,
    budget: &'a Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for LogVisitor<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for LogVisitor<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of records as \"log\"")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<(), A::Error> {
        let head_budget = self.budget.get();
        loop {
            self.budget.set(MAX_RECORD_BYTES);
            let more = match self.pass {
                Pass::Head(_) => records.next_element::<IgnoredAny>()?.is_some(),
                Pass::Log(take) => match records.next_element()?.map(take) {
                    Some(false) => return Err(de::Error::custom("stopped")),
                    taken => taken.is_some(),
                },
            };
            if !more {
                self.budget.set(head_budget);
                return Ok(());
            }
        }
    }
}
