//! The body of `add-checkpoint`, by C2SP's tlog-witness.

use std::fmt;

use base64::prelude::*;
use tenzro_notes::SignedHead;
use tenzro_primitives::Digest;

pub(crate) const ROUTE: &str = "/add-checkpoint";
const MAX_PROOF_LINES: usize = 63;

pub(crate) struct AddCheckpoint {
    /// The size that the witness is thought to have cosigned last.
    pub(crate) old_size: u64,
    pub(crate) proof: Vec<Digest>,
    pub(crate) signed: SignedHead,
}

impl AddCheckpoint {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (preamble, signed) = text.split_once("\n\n")?;
        let mut lines = preamble.split('\n');
        let digits = lines.next()?.strip_prefix("old ")?;
        let old_size = digits
            .parse()
            .ok()
            .filter(|size: &u64| size.to_string() == digits)?;
        let hash = |line| {
            Some(Digest::from_bytes(
                BASE64_STANDARD.decode(line).ok()?.try_into().ok()?,
            ))
        };
        let proof = lines
            .map(hash)
            .collect::<Option<Vec<_>>>()
            .filter(|proof| proof.len() <= MAX_PROOF_LINES)?;
        Some(Self {
            old_size,
            proof,
            signed: signed.parse().ok()?,
        })
    }
}

impl fmt::Display for AddCheckpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "old {}", self.old_size)?;
        self.proof.iter().try_for_each(|hash| {
            writeln!(formatter, "{}", BASE64_STANDARD.encode(hash.as_bytes()))
        })?;
        write!(formatter, "\n{}", self.signed)
    }
}
