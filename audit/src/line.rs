//! What a node fixes on chain each epoch, and the path from an entry to it.

use std::ops::Range;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_primitives::{
    ChainIdentity, Digest, Height, Scheme, SecretKey, Signature, Statement, Tagged, Timestamp,
};

use crate::{KeyNumber, Session, SignedEntry};

/// The most lines in one commit. An epoch with more goes in several, and only the last of them
/// raises the closed-through time.
pub const MAX_COMMIT_LINES: usize = 512;

/// The entries that a session gained since its last line. A session's lines tile it without gaps.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    pub session: Session,
    /// The `seq` of the first of these entries.
    pub first: u64,
    /// How many there are.
    pub count: u64,
    /// The root of the whole session, at the size `first + count`.
    pub root: Digest,
    pub first_time: Timestamp,
    pub last_time: Timestamp,
}

/// With its line, a session receipt: the node's own word for a session's size and root at a time,
/// which holds without the committee's.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReceiptSignature {
    /// The node's latest block when it signed.
    pub height: Height,
    pub key: KeyNumber,
    pub signature: Signature,
}

#[derive(Encode)]
struct SessionReceipt(Session, u64, Digest, Timestamp, Height, KeyNumber);

/// A line with the proof that it extends its session's committed head.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct CommitLine {
    pub line: Line,
    pub consistency: Vec<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Commit {
    /// A node's commits are numbered from 0, so none applies twice.
    pub number: u64,
    /// The node promises that every later line starts after this time.
    pub closed_through: Timestamp,
    pub lines: Vec<CommitLine>,
}

/// The `audit` item of `tenzro_verifyEvidence`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AuditItem {
    pub entry: SignedEntry,
    /// With it any node can check the entry; without it only the node that holds the session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inclusion: Option<Inclusion>,
}

/// The path from an entry to the root of one of its node's commits.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inclusion {
    /// From the entry to the line's root.
    pub entry_path: Vec<Digest>,
    pub line: Line,
    /// The number of the commit that holds the line.
    pub commit: u64,
    /// The line's place among those that the chain accepted from that commit.
    pub position: u64,
    /// From the line to the commit's root.
    pub line_path: Vec<Digest>,
}

impl Tagged for Line {
    const TAG: &'static str = "tenzro/line/1";
}

impl Tagged for SessionReceipt {
    const TAG: &'static str = "tenzro/session-receipt/1";
}

impl Line {
    pub fn receipt_statement(
        &self,
        chain: &ChainIdentity,
        height: Height,
        key: KeyNumber,
    ) -> Statement {
        chain.statement(&SessionReceipt(
            self.session,
            self.end(),
            self.root,
            self.last_time,
            height,
            key,
        ))
    }

    pub fn sign_receipt(
        &self,
        chain: &ChainIdentity,
        height: Height,
        key: KeyNumber,
        secret: &SecretKey,
        scheme: Scheme,
    ) -> ReceiptSignature {
        ReceiptSignature {
            height,
            key,
            signature: secret.sign(&self.receipt_statement(chain, height, key), scheme),
        }
    }

    /// The size of the session once these entries are in it.
    pub fn end(&self) -> u64 {
        self.first.saturating_add(self.count)
    }

    pub fn seqs(&self) -> Range<u64> {
        self.first..self.end()
    }
}
