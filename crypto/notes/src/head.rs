//! A log's size and root as text, with the signatures under it.

use std::{fmt, str::FromStr};

use base64::prelude::*;
use ed25519_dalek::{Signature, VerifyingKey};
use tenzro_primitives::{Digest, Timestamp, holds_in_ml_dsa_44};

use crate::key::{KeyKind, NoteKey, is_name};

pub const MAX_HEAD_BYTES: usize = 128 << 10;
const MAX_LINES: usize = 64;
/// The last second of the year 9999.
const MAX_SECONDS: u64 = 253_402_300_799;
const LINE_START: &str = "\u{2014} ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogHead {
    /// The log's name.
    pub origin: String,
    pub size: u64,
    pub root: Digest,
    /// The further lines that some logs have. A chain's log has none.
    pub extension: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignedHead {
    pub head: LogHead,
    pub lines: Vec<SignatureLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignatureLine {
    pub(crate) name: String,
    pub(crate) id: [u8; 4],
    pub(crate) signature: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum HeadError {
    #[error("this is not a signed checkpoint of a log")]
    Form,
    #[error("the signature of {0} does not hold")]
    Signature(String),
}

/// The name of a chain's log of blocks.
pub fn origin_of(genesis_hash: Digest) -> String {
    format!("tenzro/{genesis_hash}")
}

impl LogHead {
    pub(crate) fn body(&self) -> String {
        format!(
            "{}\n{}\n{}\n{}",
            self.origin,
            self.size,
            BASE64_STANDARD.encode(self.root.as_bytes()),
            self.extension
        )
    }

    pub(crate) fn cosigned_at(&self, seconds: u64) -> String {
        format!("cosignature/v1\ntime {seconds}\n{}", self.body())
    }

    /// What an ML-DSA-44 key signs.
    fn as_subtree(&self, witness: &str, seconds: u64) -> Option<Vec<u8>> {
        let counted =
            |text: &str| Some([&[u8::try_from(text.len()).ok()?], text.as_bytes()].concat());
        let range = [0, self.size].map(u64::to_be_bytes).concat();
        Some(
            [
                b"subtree/v1\n\0".as_slice(),
                &counted(witness)?,
                &seconds.to_be_bytes(),
                &counted(&self.origin)?,
                &range,
                self.root.as_bytes(),
            ]
            .concat(),
        )
    }

    /// Only the one spelling is taken, since that is what was signed.
    fn parse(body: &str) -> Option<Self> {
        let mut lines = body.splitn(4, '\n');
        let head = Self {
            origin: lines.next()?.into(),
            size: lines.next()?.parse().ok()?,
            root: Digest::from_bytes(
                BASE64_STANDARD
                    .decode(lines.next()?)
                    .ok()?
                    .try_into()
                    .ok()?,
            ),
            extension: lines.next()?.into(),
        };
        (!head.origin.is_empty() && head.body() == body).then_some(head)
    }
}

impl SignedHead {
    /// It fails if a line of this log's key does not hold.
    pub fn is_signed_by(&self, log: &NoteKey) -> Result<bool, HeadError> {
        let mut is_signed = false;
        for line in self.lines.iter().filter(|line| line.is_of(log)) {
            if !holds_in_ed25519(log, self.head.body().as_bytes(), &line.signature) {
                return Err(HeadError::Signature(log.name().into()));
            }
            is_signed = true;
        }
        Ok(is_signed)
    }

    /// The earliest time at which this witness has cosigned. It fails if a line of its key does not hold.
    pub fn cosigned_by(&self, witness: &NoteKey) -> Result<Option<Timestamp>, HeadError> {
        let lines = self.lines.iter().filter(|line| line.is_of(witness));
        let times: Option<Vec<Timestamp>> = lines.map(|line| self.time_of(line, witness)).collect();
        let times = times.ok_or_else(|| HeadError::Signature(witness.name().into()))?;
        Ok(times.into_iter().min())
    }

    /// The end of the second that it names. `None` unless the cosignature holds.
    fn time_of(&self, line: &SignatureLine, witness: &NoteKey) -> Option<Timestamp> {
        let (seconds, signature) = line.signature.split_first_chunk()?;
        let seconds = Some(u64::from_be_bytes(*seconds))
            .filter(|seconds| (1..=MAX_SECONDS).contains(seconds))?;
        let holds = match witness.kind() {
            KeyKind::Log => false,
            KeyKind::Ed25519Witness => holds_in_ed25519(
                witness,
                self.head.cosigned_at(seconds).as_bytes(),
                signature,
            ),
            KeyKind::MlDsaWitness => holds_in_ml_dsa_44(
                witness.public(),
                &self.head.as_subtree(witness.name(), seconds)?,
                signature,
            ),
        };
        // A witness names only the second, and may have signed at its very end.
        holds.then(|| Timestamp::from_millis(seconds * 1000 + 999).min(Timestamp::MAX))
    }
}

fn holds_in_ed25519(key: &NoteKey, message: &[u8], signature: &[u8]) -> bool {
    VerifyingKey::try_from(key.public())
        .and_then(|key| key.verify_strict(message, &Signature::from_slice(signature)?))
        .is_ok()
}

impl SignatureLine {
    pub fn is_of(&self, key: &NoteKey) -> bool {
        self.name == key.name() && self.id == key.id()
    }

    /// Each line ends in a line feed.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, HeadError> {
        let lines = text.strip_suffix('\n').ok_or(HeadError::Form)?.split('\n');
        let lines: Option<Vec<Self>> = lines.map(Self::parse).collect();
        lines
            .filter(|lines| lines.len() <= MAX_LINES)
            .ok_or(HeadError::Form)
    }

    fn parse(line: &str) -> Option<Self> {
        let (name, encoded) = line.strip_prefix(LINE_START)?.split_once(' ')?;
        let bytes = BASE64_STANDARD.decode(encoded).ok()?;
        let (id, signature) = bytes.split_first_chunk()?;
        (is_name(name) && !signature.is_empty()).then(|| Self {
            name: name.into(),
            id: *id,
            signature: signature.into(),
        })
    }
}

impl FromStr for SignedHead {
    type Err = HeadError;

    fn from_str(text: &str) -> Result<Self, HeadError> {
        if text.len() > MAX_HEAD_BYTES || text.contains(|letter| letter < ' ' && letter != '\n') {
            return Err(HeadError::Form);
        }
        let body_end = text.rfind("\n\n").ok_or(HeadError::Form)?;
        Ok(Self {
            head: LogHead::parse(&text[..=body_end]).ok_or(HeadError::Form)?,
            lines: SignatureLine::parse_all(&text[body_end + 2..])?,
        })
    }
}

impl fmt::Display for SignedHead {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}", self.head.body())?;
        self.lines.iter().try_for_each(|line| line.fmt(formatter))
    }
}

impl fmt::Display for SignatureLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let encoded = BASE64_STANDARD.encode([self.id.as_slice(), &self.signature].concat());
        writeln!(formatter, "{LINE_START}{} {encoded}", self.name)
    }
}
