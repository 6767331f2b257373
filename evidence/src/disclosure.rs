//! A file that shows what some entries hide. `docs/reference/disclosure-format.md` specifies it.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use tenzro_audit::{Entry, Opening, Openings, Part, Person, Salt, SessionId, SignedEntry};
use tenzro_primitives::Digest;

use crate::{ReadError, VERSION};

const FORMAT: &str = "tenzro-disclosure";

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Disclosure {
    format: String,
    version: u32,
    pub calls: Vec<DisclosedCall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DisclosedCall {
    pub session: SessionId,
    pub seq: u64,
    pub hash: Digest,
    #[serde(with = "serde_with::rust::maps_duplicate_key_is_error")]
    pub parts: BTreeMap<Part, Shown>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shown {
    /// An entry of format 1 has none.
    #[serde(deserialize_with = "Option::deserialize")]
    pub salt: Option<Salt>,
    pub digest: Digest,
    /// The part's canonical form.
    #[serde(deserialize_with = "Option::deserialize")]
    pub text: Option<String>,
}

/// A disclosure as it was handed over. One that is malformed fails the pack that it comes with.
pub struct ClaimedDisclosure(pub(crate) Result<Vec<DisclosedCall>, String>);

impl Disclosure {
    pub fn new(calls: Vec<DisclosedCall>) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            calls,
        }
    }

    fn into_calls(self) -> Result<Vec<DisclosedCall>, String> {
        let places: HashSet<_> = self
            .calls
            .iter()
            .map(|call| (call.session, call.seq))
            .collect();
        if self.calls.is_empty() || self.calls.iter().any(|call| call.parts.is_empty()) {
            Err("it shows nothing, or nothing of some call".into())
        } else if places.len() < self.calls.len() {
            Err("it has a call twice".into())
        } else {
            Ok(self.calls)
        }
    }
}

impl ClaimedDisclosure {
    pub fn parse(text: &str) -> Result<Self, ReadError> {
        let header: serde_json::Value =
            serde_json::from_str(text).map_err(|error| ReadError::Disclosure(error.to_string()))?;
        if header["format"] != FORMAT || header["version"] != VERSION {
            return Err(ReadError::Disclosure(format!(
                "its \"format\" is not \"{FORMAT}\", or its \"version\" is not {VERSION}"
            )));
        }
        // serde would read a struct from an array too.
        let mut calls = header["calls"].as_array().into_iter().flatten();
        let is_of_objects = |call: &serde_json::Value| {
            call["parts"]
                .as_object()
                .is_some_and(|parts| parts.values().all(serde_json::Value::is_object))
        };
        if !calls.all(is_of_objects) {
            return Ok(Self(Err(
                "a call or one of its parts is not an object".into()
            )));
        }
        let disclosure =
            serde_json::from_str::<Disclosure>(text).map_err(|error| error.to_string());
        Ok(Self(disclosure.and_then(Disclosure::into_calls)))
    }

    pub(crate) fn calls(&self) -> &[DisclosedCall] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl DisclosedCall {
    /// With each part that the entry shows, and no payload yet.
    pub fn of(signed: &SignedEntry) -> Self {
        let shown = |&part: &Part| {
            let opening = signed.openings.get(&part);
            let salt = opening.map(|opening| opening.salt);
            let text = opening.and_then(|opening| opening.text.clone());
            Some((
                part,
                Shown {
                    salt,
                    digest: signed.digest_of(part)?,
                    text,
                },
            ))
        };
        Self {
            session: signed.entry.session.id(),
            seq: signed.entry.seq,
            hash: signed.hash,
            parts: Part::ALL.iter().filter_map(shown).collect(),
        }
    }

    /// By the entry's hash. Several disclosures may each show something of one call.
    pub(crate) fn merged<'a>(calls: impl IntoIterator<Item = &'a Self>) -> HashMap<Digest, Self> {
        let mut merged = HashMap::<Digest, Self>::new();
        for call in calls {
            let known = merged.entry(call.hash).or_insert_with(|| call.clone());
            for (part, shown) in &call.parts {
                if known.text_of(*part).is_none() {
                    known.parts.insert(*part, shown.clone());
                }
            }
        }
        merged
    }

    /// The first part that is not the entry's.
    pub fn false_part(&self, entry: &Entry) -> Option<Part> {
        let is_true = |part: Part, shown: &Shown| {
            entry.is_opened_by(part, shown.salt, shown.digest)
                && shown
                    .text
                    .as_ref()
                    .is_none_or(|text| Digest::of(text.as_bytes()) == shown.digest)
        };
        self.parts
            .iter()
            .find(|(part, shown)| !is_true(**part, shown))
            .map(|(part, _)| *part)
    }

    pub(crate) fn openings(&self) -> Openings {
        let opening = |(part, shown): (&Part, &Shown)| {
            // An entry shows a person or a client only by their text.
            let is_named = matches!(part, Part::Person | Part::Client);
            let text = if is_named {
                Some(shown.text.clone()?)
            } else {
                None
            };
            Some((
                *part,
                Opening {
                    salt: shown.salt?,
                    digest: shown.digest,
                    text,
                },
            ))
        };
        self.parts.iter().filter_map(opening).collect()
    }

    pub(crate) fn person(&self) -> Option<Person> {
        serde_json::from_str(self.text_of(Part::Person)?).ok()
    }

    pub(crate) fn text_of(&self, part: Part) -> Option<&str> {
        self.parts.get(&part)?.text.as_deref()
    }
}
