//! One record in a session's log.

use std::fmt;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{
    ChainIdentity, Digest, Height, IdentityLevel, Scheme, SecretKey, Signature, Timestamp,
};

use crate::{Context, Event, Openings, Session, SessionId, entry_view::EntryView};

/// The hash and the signature cover every field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub session: Session,
    pub seq: u64,
    /// The hash of the entry before, or zero for the first.
    pub previous: Digest,
    /// When it was written. It never goes back within a session.
    pub time: Timestamp,
    /// The node's latest block when it was written. It never goes back either.
    pub height: Height,
    /// Which of the node's session keys signed it.
    pub key: KeyNumber,
    /// What the node's identity rests on.
    pub identity: IdentityLevel,
    pub severity: Severity,
    pub event: Event,
    /// Present in format 2, where each digest of a payload in the event is a commitment to that digest.
    pub context: Option<Box<Context>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Warning,
}

/// A node's session keys are numbered from 0, in the order in which it certified them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, Serialize, Deserialize,
)]
pub struct KeyNumber(pub u32);

/// An entry as it is handed out. `hash` is only a claim until a verifier has recomputed it.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(into = "EntryView", try_from = "EntryView")]
pub struct SignedEntry {
    pub entry: Entry,
    pub hash: Digest,
    pub signature: Signature,
    /// They are outside the hash, and are neither stored with the entry nor put on chain with it.
    #[codec(skip)]
    pub openings: Openings,
}

/// Where an entry is, as a caller is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryReference {
    pub session: SessionId,
    pub seq: u64,
    pub hash: Digest,
}

impl Entry {
    pub fn sign(self, chain: &ChainIdentity, key: &SecretKey, scheme: Scheme) -> SignedEntry {
        let statement = self.statement(chain);
        SignedEntry {
            entry: self,
            hash: statement.digest(),
            signature: key.sign(&statement, scheme),
            openings: Openings::new(),
        }
    }
}

impl SignedEntry {
    pub fn reference(&self) -> EntryReference {
        EntryReference {
            session: self.entry.session.id(),
            seq: self.entry.seq,
            hash: self.hash,
        }
    }
}

impl fmt::Display for KeyNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
