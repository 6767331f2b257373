//! What an entry of format 2 hides: it signs a salted commitment to each part, and the openings are kept apart from it.

use std::collections::BTreeMap;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{Digest, Json, Tagged};

use crate::{Context, Entry, Event, SignedEntry, Violation};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Encode,
    Decode,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    /// Also the input of an agent's own report.
    Arguments,
    /// Also its output.
    Result,
    Inputs,
    Notice,
    Envelope,
    Person,
    Client,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
pub struct Salt(#[serde(with = "const_hex::serde::no_prefix")] pub [u8; 16]);

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
pub struct Opening {
    pub salt: Salt,
    pub digest: Digest,
    /// What the digest is of. A node keeps that for a person and a client, and never for a payload.
    pub text: Option<String>,
}

pub type Openings = BTreeMap<Part, Opening>;

/// A person, as their identity provider names them. The members are in the order of their names, which makes its JSON canonical.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub issuer: String,
    pub subject: String,
}

/// A call's payloads, each as a file of `age`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Payloads {
    pub arguments: Option<Vec<u8>>,
    pub result: Option<Vec<u8>>,
}

/// What an entry is to have beside its event. An entry of format 1 has no room for any of it.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Particulars {
    /// With digests, where the entry will have commitments.
    pub context: Context,
    /// Those of parts whose salt is settled already.
    pub salts: BTreeMap<Part, Salt>,
    pub texts: BTreeMap<Part, String>,
    pub payloads: Payloads,
}

#[derive(Encode)]
struct Commitment(Salt, Digest);

impl Tagged for Commitment {
    const TAG: &'static str = "tenzro/commitment/1";
}

impl Part {
    pub const ALL: &[Self] = strum::VariantArray::VARIANTS;
}

impl Person {
    /// The client of an entry that the person with this subject has caused in the console, and that is about someone else.
    pub fn console_of(subject: &str) -> String {
        format!("the console of {subject}")
    }
}

impl Salt {
    /// That of a call which a model's reply asks for, from the salt of the reply.
    /// A disclosure shows this salt, so the node mixes in a `secret`.
    pub fn of_ask(self, secret: &[u8; 32], place: usize) -> Self {
        let digest = Digest::of(&("tenzro/ask/1", secret, self, place as u32).encode());
        Self(std::array::from_fn(|index| digest.as_bytes()[index]))
    }

    pub fn commit_to(self, digest: Digest) -> Digest {
        Commitment(self, digest).chainless_digest()
    }
}

impl Opening {
    pub(crate) fn of_text(salt: Salt, text: String) -> Self {
        Self {
            salt,
            digest: Digest::of(text.as_bytes()),
            text: Some(text),
        }
    }
}

impl Particulars {
    pub fn name_person(&mut self, person: &Person) {
        self.context.person = Some(self.note_text(Part::Person, person));
    }

    pub fn name_client(&mut self, client: &str) {
        self.context.client = Some(self.note_text(Part::Client, client));
    }

    fn note_text(&mut self, part: Part, value: &(impl Serialize + ?Sized)) -> Digest {
        let text = Json::of(value).to_string();
        let digest = Digest::of(text.as_bytes());
        self.texts.insert(part, text);
        digest
    }
}

impl Entry {
    /// Makes it an entry of format 2, by putting a commitment in the place of each digest.
    pub fn hide<E>(
        &mut self,
        particulars: Particulars,
        mut fresh_salt: impl FnMut() -> Result<Salt, E>,
    ) -> Result<Openings, E> {
        let Particulars {
            context,
            salts,
            mut texts,
            ..
        } = particulars;
        self.context = Some(Box::new(context));
        let mut openings = Openings::new();
        for &part in Part::ALL {
            if let Some(field) = self.field_mut(part) {
                let salt = salts.get(&part).copied().map_or_else(&mut fresh_salt, Ok)?;
                let digest = std::mem::replace(field, salt.commit_to(*field));
                openings.insert(
                    part,
                    Opening {
                        salt,
                        digest,
                        text: texts.remove(&part),
                    },
                );
            }
        }
        Ok(openings)
    }

    /// What the entry signs of a part: its commitment, or in format 1 its digest.
    pub fn field(&self, part: Part) -> Option<Digest> {
        let call = self.event.call();
        let report = self.event.self_report();
        let context = self.context.as_deref();
        match part {
            Part::Arguments => call
                .map(|call| call.arguments_digest)
                .or(report.map(|report| report.input_hash)),
            Part::Result => call
                .and_then(|call| call.result_digest)
                .or(report.map(|report| report.output_hash)),
            Part::Inputs => call?.inputs_digest,
            Part::Notice => call?.notice_digest,
            Part::Envelope => context?.envelope,
            Part::Person => context?.person,
            Part::Client => context?.client,
        }
    }

    /// Whether the part has this digest. `salt` is `None` for format 1.
    pub fn is_opened_by(&self, part: Part, salt: Option<Salt>, digest: Digest) -> bool {
        salt.is_some() == self.context.is_some()
            && self.field(part) == Some(salt.map_or(digest, |salt| salt.commit_to(digest)))
    }

    fn field_mut(&mut self, part: Part) -> Option<&mut Digest> {
        let context = self.context.as_deref_mut();
        match (part, &mut self.event) {
            (Part::Envelope, _) => context?.envelope.as_mut(),
            (Part::Person, _) => context?.person.as_mut(),
            (Part::Client, _) => context?.client.as_mut(),
            (Part::Arguments, Event::ToolCall(call)) => Some(&mut call.arguments_digest),
            (Part::Result, Event::ToolCall(call)) => call.result_digest.as_mut(),
            (Part::Inputs, Event::ToolCall(call)) => call.inputs_digest.as_mut(),
            (Part::Notice, Event::ToolCall(call)) => call.notice_digest.as_mut(),
            (
                _,
                Event::ModelCall(report)
                | Event::Decision(report)
                | Event::Telemetry(report)
                | Event::Violation(Violation::Model(report)),
            ) => match part {
                Part::Arguments => Some(&mut report.input_hash),
                Part::Result => Some(&mut report.output_hash),
                _ => None,
            },
            _ => None,
        }
    }
}

impl SignedEntry {
    /// `None` if the entry has no such part, or it is not opened. An opening is only a claim until [`Self::false_opening`] has been asked.
    pub fn digest_of(&self, part: Part) -> Option<Digest> {
        match self.entry.context {
            Some(_) => self.openings.get(&part).map(|opening| opening.digest),
            None => self.entry.field(part),
        }
    }

    /// Whether it has the part, and does not show it.
    pub fn hides(&self, part: Part) -> bool {
        self.entry.field(part).is_some() && self.digest_of(part).is_none()
    }

    pub fn person(&self) -> Option<Person> {
        serde_json::from_str(self.openings.get(&Part::Person)?.text.as_ref()?).ok()
    }

    pub fn client(&self) -> Option<String> {
        serde_json::from_str(self.openings.get(&Part::Client)?.text.as_ref()?).ok()
    }

    pub fn false_opening(&self) -> Option<Part> {
        let is_true = |part: Part, opening: &Opening| {
            self.entry
                .is_opened_by(part, Some(opening.salt), opening.digest)
                && opening
                    .text
                    .as_ref()
                    .is_none_or(|text| Digest::of(text.as_bytes()) == opening.digest)
        };
        self.openings
            .iter()
            .find(|(part, opening)| !is_true(**part, opening))
            .map(|(part, _)| *part)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_salt_of_an_ask_does_not_follow_from_the_disclosed_salt_of_its_reply() {
        let disclosed = Salt([1; _]);
        let own = disclosed.of_ask(&[2; 32], 0);
        assert!(own == disclosed.of_ask(&[2; 32], 0));
        assert!(own != disclosed.of_ask(&[3; 32], 0));
        assert!(own != disclosed.of_ask(&[2; 32], 1));
    }
}
