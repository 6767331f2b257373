//! Approvals as a whole pool has them. A held call stays with the member that holds it, which alone can use up its grant.

use tenzro_audit::{Approval, SignedEntry};
use tenzro_pool::Question;
use tenzro_primitives::{Did, Digest, Json};

use crate::{
    AccessError, Mandate,
    approvals::{Approvals, MAX_LISTED},
    questions::{HasHold, ListHolds, Rule, ShowHold},
    repeats::Sameness,
};

/// What tells one call from another, for finding its approval.
pub struct Repeat<'a> {
    pub upstream: &'a str,
    pub tool: &'a str,
    pub arguments_digest: Digest,
    pub presented: Option<&'a str>,
}

impl Approvals {
    /// The calls that wait for a ruling and that `person` may rule on or is the root of, oldest first.
    pub fn held_calls(&self, person: Did) -> Result<Vec<SignedEntry>, AccessError> {
        let mut calls = self.held_calls_here(person)?;
        calls.extend(
            self.ask_others(&ListHolds(person))
                .flatten()
                .map(SignedEntry::from),
        );
        calls.sort_by_key(|held| held.entry.time);
        calls.truncate(MAX_LISTED);
        Ok(calls)
    }

    /// One such call, with its arguments unless the node has forgotten them.
    pub fn held_call(
        &self,
        person: Did,
        reference: Digest,
    ) -> Result<(SignedEntry, Option<Json>), AccessError> {
        match self.held_call_here(person, reference) {
            Err(AccessError::UnknownHold) => {}
            here => return here,
        }
        let (held, arguments) = self
            .ask_others(&ShowHold { person, reference })
            .flatten()
            .next()
            .ok_or_else(|| self.unknown_hold())?;
        Ok((
            held.into(),
            arguments.and_then(|text| Json::from_string(text).ok()),
        ))
    }

    /// Records an approver's ruling. It must run to its end.
    pub async fn rule(&self, approval: Approval) -> Result<Option<SignedEntry>, AccessError> {
        let pool = match (self.rule_here(approval.clone()).await, &self.setup.pool) {
            (Err(AccessError::UnknownHold), Some(pool)) => pool,
            (here, _) => return here,
        };
        let answers = pool.members.answers(&Rule(approval)).await;
        answers
            .into_iter()
            .find_map(|(_, answer)| answer)
            .ok_or_else(|| self.unknown_hold())?
            .map_err(AccessError::Elsewhere)
    }

    /// The other member that has to decide this call, since it holds its approval.
    pub async fn holder_of(
        &self,
        mandate: &Mandate,
        repeat: Repeat<'_>,
    ) -> Result<Option<Did>, AccessError> {
        let Some(pool) = self
            .setup
            .pool
            .as_ref()
            .filter(|_| mandate.needs_approval(repeat.upstream, repeat.tool))
        else {
            return Ok(None);
        };
        let question = HasHold {
            call: Sameness::of(
                mandate,
                repeat.upstream,
                repeat.tool,
                repeat.arguments_digest,
            ),
            presented: repeat.presented.and_then(|text| text.parse().ok()),
        };
        if self.has_hold_for(question.call, question.presented)? {
            return Ok(None);
        }
        let is_ready = |member: Did| {
            pool.members
                .presence_of(member)
                .is_some_and(|presence| presence.is_ready)
        };
        Ok(pool
            .members
            .answers(&question)
            .await
            .into_iter()
            .find(|(member, holds)| *holds && is_ready(*member))
            .map(|(member, _)| member))
    }

    fn ask_others<Q: Question>(&self, question: &Q) -> impl Iterator<Item = Q::Answer> + use<Q> {
        let answers = self
            .setup
            .pool
            .as_ref()
            .map(|pool| pool.members.block_on(pool.members.answers(question)));
        answers.into_iter().flatten().map(|(_, answer)| answer)
    }

    /// A member that does not answer may have it.
    fn unknown_hold(&self) -> AccessError {
        self.setup
            .check_all_present()
            .err()
            .unwrap_or(AccessError::UnknownHold)
    }
}
