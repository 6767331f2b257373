//! The pack format: one JSON object with the members of [`Head`]; `state`, the witnesses of what
//! [`crate::Subjects::read`] reads and of nothing else; and `log`, a list of [`Record`]s.
//! A checkpoint has no log. `docs/reference/pack-format.md` specifies both.
//!
//! A pack has no signature of its own, and no member that goes unchecked.

use serde::{Deserialize, Serialize};
use tenzro_audit::{Line, Outline, ReceiptSignature, SignedEntry};
use tenzro_genesis::Anchor;
use tenzro_primitives::Digest;
use tenzro_runtime::{ChainProof, state::Witness};

use crate::Scope;

pub const FORMAT: &str = "tenzro-evidence-pack";
pub const CHECKPOINT_FORMAT: &str = "tenzro-checkpoint";
/// An entry says which format it has, so format 1 is read by the same rules.
pub const VERSION: u32 = 2;
pub const MAX_COSIGNED: usize = 32;

/// Everything but the two lists, which have no bound.
#[derive(Debug, Serialize)]
pub struct Head {
    pub format: &'static str,
    pub version: u32,
    /// The chain that the pack claims. The verifier compares it with its own, and trusts only that.
    pub anchor: Anchor,
    pub scope: Scope,
    /// The one block that the pack is true of.
    pub chain: ChainProof,
}

/// The log goes session by session in the chain's order, and each line comes before its entries.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The line just before the period or just after it. It shows that nothing of the period lies beyond.
    Edge(Box<EdgeRecord>),
    Line(Box<LineRecord>),
    /// This record is also a valid `audit` item.
    Entry(Box<SignedEntry>),
    /// An entry that shares a line with the period, and lies outside it.
    Outline(Outline),
    /// The hash of an entry that the exporter left out. It lets the rest of the line be checked.
    Withheld(Digest),
    /// An admin entry in which a node says why it lacks some of the entries. It makes no pack any more complete.
    Gap(Box<SignedEntry>),
    /// The text of an operator's policy that some call names.
    Policy(String),
    Cosigned(Box<Cosigned>),
}

/// A head of the log of blocks that witnesses have signed, with the proof that it has this block and its ancestors.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cosigned {
    pub history: Witness,
    pub head: String,
    pub path: Vec<Digest>,
}

/// A line, with its path to the chain.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EdgeRecord {
    pub line: Line,
    /// The number of the node's commit that holds the line.
    pub commit: u64,
    pub commit_state: Witness,
    pub position: u64,
    /// From the line to the commit's root.
    pub path: Vec<Digest>,
}

/// An [`EdgeRecord`]'s members, and all that it takes to check the line's entries apart from the others.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LineRecord {
    pub line: Line,
    pub commit: u64,
    pub commit_state: Witness,
    pub position: u64,
    pub path: Vec<Digest>,
    /// The frontier of the session's tree before the line's first entry.
    pub frontier: Vec<Digest>,
    pub receipt: ReceiptSignature,
}

impl Record {
    pub fn line(&self) -> Option<&Line> {
        match self {
            Self::Edge(record) => Some(&record.line),
            Self::Line(record) => Some(&record.line),
            _ => None,
        }
    }
}
