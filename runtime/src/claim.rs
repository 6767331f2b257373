//! What a claim on an escrow opens of a hidden entry: the parts whose digests the condition names, and no other.

use tenzro_audit::{Opening, Part, Salt};
use tenzro_primitives::Digest;

use crate::{Action, Condition, Mismatch, OpeningClaim, check::Item};

impl Action {
    /// `evidence` may have any openings. Only those that the condition needs go into the action.
    pub fn claim(
        escrow_id: Digest,
        condition: &Condition,
        evidence: Item,
    ) -> Result<Self, Mismatch> {
        let arguments_salt = salt_for(Part::Arguments, condition, &evidence)?;
        let result_salt = salt_for(Part::Result, condition, &evidence)?;
        Ok(match arguments_salt.or(result_salt) {
            Some(_) => Self::ReleaseEscrowOpening(OpeningClaim {
                escrow_id,
                evidence,
                arguments_salt,
                result_salt,
            }),
            None => Self::ReleaseEscrow {
                escrow_id,
                evidence,
            },
        })
    }
}

impl OpeningClaim {
    /// The evidence, with the openings that the salts and the condition make.
    pub(crate) fn opened(&self, condition: &Condition) -> Result<Item, Mismatch> {
        let Item::Audit(mut item) = self.evidence.clone() else {
            return Err(Mismatch::OpensTooMuch);
        };
        item.entry.openings.clear();
        for (part, salt) in [
            (Part::Arguments, self.arguments_salt),
            (Part::Result, self.result_salt),
        ] {
            let Some(salt) = salt else { continue };
            let digest = named(part, condition).ok_or(Mismatch::OpensTooMuch)?;
            if !item.entry.entry.is_opened_by(part, Some(salt), digest) {
                return Err(Mismatch::of(part));
            }
            item.entry.openings.insert(
                part,
                Opening {
                    salt,
                    digest,
                    text: None,
                },
            );
        }
        Ok(Item::Audit(item))
    }
}

impl Mismatch {
    pub(crate) fn of(part: Part) -> Self {
        Self::Other(if part == Part::Result {
            "result"
        } else {
            "set of arguments"
        })
    }
}

fn salt_for(part: Part, condition: &Condition, evidence: &Item) -> Result<Option<Salt>, Mismatch> {
    let (Some(digest), Item::Audit(item)) = (named(part, condition), evidence) else {
        return Ok(None);
    };
    match item.entry.openings.get(&part) {
        Some(opening) if opening.digest == digest => Ok(Some(opening.salt)),
        Some(_) => Err(Mismatch::of(part)),
        None if item.entry.hides(part) => Err(Mismatch::Unopened),
        None => Ok(None),
    }
}

fn named(part: Part, condition: &Condition) -> Option<Digest> {
    match (condition, part) {
        (Condition::ToolCall(call), Part::Arguments) => call.arguments_digest,
        (Condition::ToolCall(call), Part::Result) => call.result_digest,
        _ => None,
    }
}
