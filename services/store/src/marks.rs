//! Where the entries are that the node looks up: approvals, legal holds, and what is in force.

use parity_scale_codec::Encode;
use tenzro_audit::{AdminAction, Event, Outcome, SessionId, SignedEntry};
use tenzro_primitives::{Did, Digest};

use crate::column::Column;

/// Finds the latest entry of some kind about one thing. It derives from the log.
#[derive(Clone, Copy, PartialEq, Eq, Encode, parity_scale_codec::Decode)]
pub enum Mark {
    /// These three go by the hash of the held call's entry.
    Held(Digest),
    Ruled(Digest),
    Granted(Digest),
    #[codec(index = 3)]
    Pruned(SessionId),
    #[codec(index = 4)]
    LegalHold(Did),
    #[codec(index = 5)]
    Lost(SessionId),
    /// By the node.
    #[codec(index = 6)]
    Policy(Did),
    /// The last part of a policy's text, by the node and the policy's digest.
    #[codec(index = 7)]
    PolicyText(Did, Digest),
    /// By the node and the digest of the upstream's name.
    #[codec(index = 8)]
    Upstream(Did, Digest),
    /// By the agent.
    #[codec(index = 9)]
    Unrecorded(Did),
}

impl Mark {
    pub(crate) const PRUNED: u8 = 3;
    pub(crate) const LEGAL_HOLD: u8 = 4;
    pub(crate) const UPSTREAM: u8 = 8;

    pub fn upstream(node: Did, name: &str) -> Self {
        Self::Upstream(node, Digest::of(name.as_bytes()))
    }

    pub fn of(SignedEntry { entry, hash, .. }: &SignedEntry) -> Option<Self> {
        Some(match &entry.event {
            Event::ToolCall(call) if call.outcome == Outcome::HELD => Self::Held(*hash),
            Event::Approval(approval) => Self::Ruled(approval.ruling.held),
            Event::Grant(grant) => Self::Granted(grant.held),
            Event::AdminAction(AdminAction::Pruned(pruning)) => Self::Pruned(pruning.session),
            Event::AdminAction(AdminAction::LegalHold { subject, .. }) => Self::LegalHold(*subject),
            Event::AdminAction(AdminAction::Lost(loss)) => Self::Lost(loss.session),
            Event::AdminAction(AdminAction::PolicyInForce { .. }) => {
                Self::Policy(entry.session.node)
            }
            Event::AdminAction(AdminAction::PolicyText {
                policy,
                part,
                parts,
                ..
            }) if part == parts => Self::PolicyText(entry.session.node, *policy),
            Event::AdminAction(AdminAction::UpstreamInForce { name, .. }) => {
                Self::upstream(entry.session.node, name)
            }
            Event::AdminAction(AdminAction::Unrecorded { .. }) => {
                Self::Unrecorded(entry.session.subject)
            }
            _ => return None,
        })
    }
}

/// The rows that lead to this entry. They go in its own batch, so that an approval is used up exactly when its grant is on disk.
pub(crate) fn marking_rows(
    signed: &SignedEntry,
) -> impl Iterator<Item = (Column, Vec<u8>, Vec<u8>)> {
    let SignedEntry { entry, hash, .. } = signed;
    let mark = Mark::of(signed);
    let held = (mark == Some(Mark::Held(*hash))).then(|| {
        (
            Column::Held,
            (entry.time.as_millis().to_be_bytes(), hash).encode(),
            (entry.session.subject, hash).encode(),
        )
    });
    mark.map(|mark| {
        (
            Column::Marks,
            mark.encode(),
            (entry.session.id(), entry.seq).encode(),
        )
    })
    .into_iter()
    .chain(held)
}
