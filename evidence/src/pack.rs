//! The pack format: one JSON object with the members of [`Head`], and `log`, a list of [`Record`]s.
//!
//! A pack has no signature of its own, and no member that goes unchecked.

use serde::{Deserialize, Serialize};
use tenzro_audit::{Line, SignedEntry};
use tenzro_genesis::Anchor;
use tenzro_primitives::{Did, Digest};
use tenzro_runtime::{ChainProof, state::Witness};

pub const FORMAT: &str = "tenzro-evidence-pack";
pub const VERSION: u32 = 1;

/// Everything but the log.
#[derive(Debug, Serialize)]
pub struct Head {
    pub format: &'static str,
    pub version: u32,
    /// The chain that the pack claims. The verifier compares it with its own, and trusts only that.
    pub anchor: Anchor,
    pub scope: Scope,
    /// The one block that the pack is true of.
    pub chain: ChainProof,
    /// What [`crate::Subject::read`] reads, and nothing else.
    pub state: Vec<Witness>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    pub agent_did: Did,
}

/// The log goes session by session in the chain's order, and each line comes before its entries.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Line(Box<LineRecord>),
    /// This record is also a valid `audit` item.
    Entry(Box<SignedEntry>),
    /// The hash of an entry that the exporter left out. It lets the rest of the line be checked.
    Withheld(Digest),
}

/// A committed line, with all that it takes to check it apart from the others.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LineRecord {
    pub line: Line,
    /// The number of the node's commit that holds the line.
    pub commit: u64,
    pub commit_state: Witness,
    pub position: u64,
    /// From the line to the commit's root.
    pub path: Vec<Digest>,
    /// The frontier of the session's tree before the line's first entry.
    pub frontier: Vec<Digest>,
}
