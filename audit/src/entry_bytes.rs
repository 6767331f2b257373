//! An entry in SCALE, and its hash. Format 2 hashes in two steps, so that an outline can stand in for the entry.

use parity_scale_codec::{Decode, Encode, Error, Input, Output};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{ChainIdentity, Digest, Height, Statement, Tagged, Timestamp, sparse};

use crate::{Context, Entry, Session};

/// An entry's place and time, without anything that it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outline {
    pub seq: u64,
    pub previous: Digest,
    pub time: Timestamp,
    pub height: Height,
    /// The digest of the rest.
    pub body: Digest,
}

#[derive(Encode)]
struct InSession<'a>(Session, &'a Outline);

#[derive(Encode)]
struct OfFormat1<'a>(&'a Entry);

struct Body<'a>(&'a Entry);

impl Tagged for InSession<'_> {
    const TAG: &'static str = "tenzro/entry-outline/1";
}

impl Tagged for OfFormat1<'_> {
    const TAG: &'static str = "tenzro/entry/1";
}

impl Tagged for Body<'_> {
    const TAG: &'static str = "tenzro/entry-body/1";
}

impl Outline {
    pub fn statement(&self, chain: &ChainIdentity, session: Session) -> Statement {
        chain.statement(&InSession(session, self))
    }
}

impl Entry {
    /// Its hash, and what is signed.
    pub fn statement(&self, chain: &ChainIdentity) -> Statement {
        match self.outline() {
            Some(outline) => outline.statement(chain, self.session),
            None => chain.statement(&OfFormat1(self)),
        }
    }

    /// An entry of format 1 has none.
    pub fn outline(&self) -> Option<Outline> {
        self.context.is_some().then(|| Outline {
            seq: self.seq,
            previous: self.previous,
            time: self.time,
            height: self.height,
            body: Body(self).chainless_digest(),
        })
    }
}

/// Room for nearly every call.
const USUAL_BYTES: usize = 512;

impl Encode for Body<'_> {
    fn size_hint(&self) -> usize {
        USUAL_BYTES
    }

    fn encode_to<T: Output + ?Sized>(&self, output: &mut T) {
        let Self(entry) = self;
        (entry.key, entry.identity, entry.severity, &entry.event).encode_to(output);
        if let Some(context) = &entry.context {
            context.encode_to(output);
        }
    }
}

impl Encode for Entry {
    fn size_hint(&self) -> usize {
        USUAL_BYTES
    }

    fn encode_to<T: Output + ?Sized>(&self, output: &mut T) {
        if self.context.is_some() {
            output.push_byte(sparse::FORMAT_2_MARK);
        }
        (
            self.session,
            self.seq,
            self.previous,
            self.time,
            self.height,
            Body(self),
        )
            .encode_to(output);
    }
}

impl Decode for Entry {
    fn decode<I: Input>(input: &mut I) -> Result<Self, Error> {
        let (subject, is_format_2) = sparse::leading_did(input)?;
        let (node, generation, seq, previous, time, height) = Decode::decode(input)?;
        let (key, identity, severity, event) = Decode::decode(input)?;
        let context = is_format_2
            .then(|| Context::decode(input).map(Box::new))
            .transpose()?;
        let session = Session {
            subject,
            node,
            generation,
        };
        Ok(Self {
            session,
            seq,
            previous,
            time,
            height,
            key,
            identity,
            severity,
            event,
            context,
        })
    }
}
