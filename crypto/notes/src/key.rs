//! The public keys of logs and witnesses, written as `NAME+ID+KEY`.

use std::{fmt, str::FromStr};

use base64::prelude::*;
use tenzro_primitives::Digest;

const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoteKey {
    name: String,
    kind: KeyKind,
    public: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    Log = 0x01,
    Ed25519Witness = 0x04,
    MlDsaWitness = 0x06,
}

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("a key is written as NAME+ID+KEY")]
    Form,
    #[error("a key's name has 1 to {MAX_NAME_BYTES} bytes, and neither white space nor +")]
    Name,
    #[error("the key is not a log's Ed25519 key, nor a witness's Ed25519 or ML-DSA-44 key")]
    Kind,
    #[error("the key's id does not fit its name and its bytes; copy it again")]
    Id,
    #[error("this is a log's key, and a witness's is needed")]
    OfALog,
    #[error("this is a witness's key, and a log's is needed")]
    OfAWitness,
}

impl NoteKey {
    pub fn new(name: &str, kind: KeyKind, public: &[u8]) -> Result<Self, KeyError> {
        let length = if kind == KeyKind::MlDsaWitness {
            1312
        } else {
            32
        };
        if !is_name(name) {
            return Err(KeyError::Name);
        }
        if public.len() != length {
            return Err(KeyError::Kind);
        }
        Ok(Self {
            name: name.into(),
            kind,
            public: public.into(),
        })
    }

    pub fn of_log(text: &str) -> Result<Self, KeyError> {
        let key: Self = text.parse()?;
        (key.kind == KeyKind::Log)
            .then_some(key)
            .ok_or(KeyError::OfAWitness)
    }

    pub fn of_witness(text: &str) -> Result<Self, KeyError> {
        let key: Self = text.parse()?;
        (key.kind != KeyKind::Log)
            .then_some(key)
            .ok_or(KeyError::OfALog)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn kind(&self) -> KeyKind {
        self.kind
    }

    pub fn public(&self) -> &[u8] {
        &self.public
    }

    pub(crate) fn id(&self) -> [u8; 4] {
        let digest = Digest::of(&[self.name.as_bytes(), b"\n", &self.typed()].concat());
        std::array::from_fn(|place| digest.as_bytes()[place])
    }

    fn typed(&self) -> Vec<u8> {
        [&[self.kind as u8], self.public.as_slice()].concat()
    }
}

pub(crate) fn is_name(text: &str) -> bool {
    let is_barred = |letter: char| letter.is_whitespace() || letter.is_control() || letter == '+';
    (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.contains(is_barred)
}

impl FromStr for NoteKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let (name, rest) = text.trim_ascii().split_once('+').ok_or(KeyError::Form)?;
        let (id, encoded) = rest.split_once('+').ok_or(KeyError::Form)?;
        let bytes = BASE64_STANDARD
            .decode(encoded)
            .map_err(|_| KeyError::Form)?;
        let (kind, public) = bytes.split_first().ok_or(KeyError::Form)?;
        let kinds = [KeyKind::Log, KeyKind::Ed25519Witness, KeyKind::MlDsaWitness];
        let kind = kinds.into_iter().find(|known| *known as u8 == *kind);
        let key = Self::new(name, kind.ok_or(KeyError::Kind)?, public)?;
        id.eq_ignore_ascii_case(&const_hex::encode(key.id()))
            .then_some(key)
            .ok_or(KeyError::Id)
    }
}

impl fmt::Display for NoteKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}+{}+{}",
            self.name,
            const_hex::encode(self.id()),
            BASE64_STANDARD.encode(self.typed())
        )
    }
}
