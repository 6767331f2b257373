//! Terms in SCALE. Those without a clause of format 2 have the bytes of format 1.

use parity_scale_codec::{Decode, Encode, EncodeLike, Error, Input, Output};
use tenzro_primitives::sparse;

use super::Terms;

impl Terms {
    pub(crate) fn need_format_2(&self) -> bool {
        self.later_clauses().is_some()
    }

    fn later_clauses(&self) -> Option<Vec<u8>> {
        sparse::encode(&[
            &self.keep_payloads,
            &self.payload_recipients,
            &self.users,
            &self.workloads,
            &self.tokens_per_day,
        ])
    }
}

impl EncodeLike for Terms {}

impl Encode for Terms {
    fn encode_to<T: Output + ?Sized>(&self, output: &mut T) {
        let later_clauses = self.later_clauses();
        if later_clauses.is_some() {
            output.push_byte(sparse::FORMAT_2_MARK);
        }
        (
            &self.root_did,
            &self.name,
            &self.version,
            &self.allow,
            &self.skills,
            &self.pins,
            &self.nodes,
            &self.models,
            &self.expires_at,
            &self.calls_per_hour,
            &self.spending,
            &self.needs_approval,
            &self.approvers,
            &self.keys,
        )
            .encode_to(output);
        output.write(&later_clauses.unwrap_or_default());
    }
}

impl Decode for Terms {
    fn decode<I: Input>(input: &mut I) -> Result<Self, Error> {
        let (root_did, has_later_clauses) = sparse::leading_did(input)?;
        let mut terms = Self::new(root_did, Decode::decode(input)?);
        (terms.version, terms.allow, terms.skills, terms.pins) = Decode::decode(input)?;
        (
            terms.nodes,
            terms.models,
            terms.expires_at,
            terms.calls_per_hour,
        ) = Decode::decode(input)?;
        (
            terms.spending,
            terms.needs_approval,
            terms.approvers,
            terms.keys,
        ) = Decode::decode(input)?;
        if !has_later_clauses {
            return Ok(terms);
        }
        let mut clauses = sparse::Reader::new(input)?;
        if clauses.is_empty() {
            return Err("Terms are marked as of format 2, and have no such clause".into());
        }
        terms.keep_payloads = clauses.field()?;
        terms.payload_recipients = clauses.field()?;
        terms.users = clauses.field()?;
        terms.workloads = clauses.field()?;
        terms.tokens_per_day = clauses.field()?;
        clauses.end().map(|()| terms)
    }
}
