//! Holds callers' receipts against what a pack proves of the chain.

use std::{collections::HashMap, fmt};

use serde::Serialize;
use tenzro_audit::{Entry, Session, SignedEntry};
use tenzro_primitives::{Digest, SignatureError};
use tenzro_runtime::{
    check::{AuditFault, Authentic, check_signature},
    state::{Node, State, keys},
};

use super::Proven;
use crate::Receipt;

/// A receipt without its payloads, so that any number of them fit in memory.
pub struct Claim {
    entry: Option<SignedEntry>,
    difference: Option<&'static str>,
    call: Option<Digest>,
    has_unsigned_words: bool,
}

#[derive(Debug, Serialize)]
pub struct Standing {
    pub status: ReceiptStatus,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReceiptStatus {
    /// The chain has fixed this very entry.
    Committed,
    /// The node signed it, and the chain has fixed another in its place.
    Replaced,
    /// The node signed it, and the chain can no longer take it.
    LeftOut,
    /// The node signed it, but it does not describe the call that is kept with it.
    Mismatched,
    NotAuthentic,
    /// The node answered without a receipt.
    Unsigned,
    /// The chain could still take it, as of the pack's block.
    Pending,
    /// This pack cannot tell.
    Undecided,
}

/// The leaves that the chain has fixed, at the places that receipts name.
#[derive(Default)]
pub(super) struct Leaves {
    wanted: HashMap<(Session, u64), Option<Digest>>,
    /// Those of the open line, which count only once its root is recomputed.
    unproven: Vec<((Session, u64), Digest)>,
}

impl Claim {
    pub fn entry(&self) -> Option<&SignedEntry> {
        self.entry.as_ref()
    }
}

impl From<Receipt> for Claim {
    fn from(receipt: Receipt) -> Self {
        Self {
            difference: receipt.difference(),
            has_unsigned_words: receipt.has_unsigned_words(),
            call: receipt.call.map(|call| call.id),
            entry: receipt.entry,
        }
    }
}

impl Leaves {
    pub(super) fn wanted_by(claims: &[Claim]) -> Self {
        let places = claims
            .iter()
            .filter_map(Claim::entry)
            .map(|signed| ((signed.entry.session, signed.entry.seq), None));
        Self {
            wanted: places.collect(),
            unproven: Vec::new(),
        }
    }

    pub(super) fn see(&mut self, session: Session, position: u64, leaf: Digest) {
        if self.wanted.contains_key(&(session, position)) {
            self.unproven.push(((session, position), leaf));
        }
    }

    pub(super) fn close_line(&mut self, is_proven: bool) {
        let proven = self.unproven.drain(..).filter(|_| is_proven);
        self.wanted
            .extend(proven.map(|(place, leaf)| (place, Some(leaf))));
    }
}

pub(super) fn judge(context: &Proven, leaves: &Leaves, claims: &[Claim]) -> Vec<Standing> {
    let mut calls = HashMap::new();
    let judge_one = |claim: &Claim| {
        let (authentic, node) = match authenticate(context, claim) {
            Ok(found) => found,
            Err(standing) => return standing,
        };
        let mut standing = locate(context, leaves, &authentic, node);
        let is_reused = claim
            .call
            .is_some_and(|call| *calls.entry(authentic.hash()).or_insert(call) != call);
        let mismatch = claim
            .difference
            .map(|part| format!("the entry and the kept call differ in their {part}"));
        if let Some(mismatch) =
            mismatch.or_else(|| is_reused.then(|| "another kept call has the same entry".into()))
        {
            standing.detail = format!("{mismatch}; {}", standing.detail);
            if !standing.status.is_fault() {
                standing.status = ReceiptStatus::Mismatched;
            }
        }
        if claim.has_unsigned_words {
            standing.detail += "; the entry signs the outcome, and not the node's words about it";
        }
        let key = context.state.get(keys::SessionKey {
            node: authentic.entry().session.node,
            number: authentic.entry().key,
        });
        if node.compromise.is_some()
            || key.is_ok_and(|key| key.is_some_and(|key| key.compromise.is_some()))
        {
            standing.detail += "; the node has since declared the key compromised";
        }
        standing
    };
    claims.iter().map(judge_one).collect()
}

fn authenticate<'a>(context: &'a Proven, claim: &Claim) -> Result<(Authentic, &'a Node), Standing> {
    let signed = claim.entry().ok_or_else(Standing::unsigned)?;
    let session = signed.entry.session;
    let Some(subject) = context.subjects.find(session.subject) else {
        return Err(ReceiptStatus::Undecided.because(format!(
            "it is about {}, and the pack is not",
            session.subject
        )));
    };
    let node = subject
        .nodes
        .iter()
        .find(|named| named.node == session.node)
        .and_then(|named| context.subjects.nodes.get(&named.node)?.as_ref());
    let node = node.ok_or_else(|| {
        ReceiptStatus::Undecided.because(format!(
            "the pack does not know {} as a node of the agent",
            session.node
        ))
    })?;
    match check_signature(&context.chain, &context.state, signed.clone()) {
        Ok(authentic) => Ok((authentic, node)),
        // A later block may have certified the key, or required the second leg.
        Err(AuditFault::UnknownKey(_) | AuditFault::Signature(SignatureError::SpareLeg))
            if signed.entry.height >= context.header().height =>
        {
            Err(ReceiptStatus::Undecided
                .because("it is signed in a way that is newer than the pack; use a later one"))
        }
        Err(fault) => Err(ReceiptStatus::NotAuthentic.because(fault)),
    }
}

fn locate(context: &Proven, leaves: &Leaves, authentic: &Authentic, node: &Node) -> Standing {
    let &Entry {
        session, seq, time, ..
    } = authentic.entry();
    let place = format!("entry {seq} of session {}", session.id());
    let head = context
        .subjects
        .find(session.subject)
        .into_iter()
        .flat_map(|subject| &subject.sessions)
        .find(|(listed, _)| *listed == session);
    match leaves.wanted.get(&(session, seq)).copied().flatten() {
        Some(leaf) if leaf == authentic.hash() => {
            ReceiptStatus::Committed.because(format!("it is {place}"))
        }
        Some(leaf) => ReceiptStatus::Replaced.because(format!(
            "{} signed it as {place}, and committed {leaf} there",
            session.node
        )),
        None if head.is_some_and(|(_, head)| seq < head.size) => {
            ReceiptStatus::Undecided.because(format!("the pack does not prove {place}"))
        }
        None if node.retirement.is_some() => ReceiptStatus::LeftOut.because(format!(
            "{} signed it as {place}, and retired without it",
            session.node
        )),
        None if time <= node.closed_through => ReceiptStatus::LeftOut.because(format!(
            "{} signed it as {place} at {time}, and closed its log through {} without it",
            session.node, node.closed_through
        )),
        None => ReceiptStatus::Pending.because(format!(
            "it is dated {time}, and the node has closed its log through {}",
            node.closed_through
        )),
    }
}

impl Standing {
    /// That of a receipt without an entry, which needs no pack.
    pub fn unsigned() -> Self {
        ReceiptStatus::Unsigned.because("the node answered without a receipt")
    }
}

impl ReceiptStatus {
    /// Whether something is wrong that no later pack can put right.
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Committed | Self::Pending | Self::Undecided)
    }

    pub(super) fn because(self, detail: impl ToString) -> Standing {
        Standing {
            status: self,
            detail: detail.to_string(),
        }
    }
}

impl fmt::Display for ReceiptStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Committed => "COMMITTED",
            Self::Replaced => "REPLACED",
            Self::LeftOut => "LEFT OUT",
            Self::Mismatched => "MISMATCHED",
            Self::NotAuthentic => "NOT AUTHENTIC",
            Self::Unsigned => "UNSIGNED",
            Self::Pending => "PENDING",
            Self::Undecided => "UNDECIDED",
        })
    }
}
