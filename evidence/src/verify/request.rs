//! The exporter picks a pack's scope, so the auditor says which they asked for.

use tenzro_genesis::Anchor;
use tenzro_primitives::{Did, Timestamp};

use super::{Checkpoint, Checks, Proven, Stop};
use crate::{
    Check, CheckName, ClaimedProfile, Period, Stamping, Target,
    disclosure::{ClaimedDisclosure, DisclosedCall},
};

/// What the auditor trusts, and what they asked for. A pack that covers more passes.
#[non_exhaustive]
pub struct Request {
    pub anchor: Anchor,
    pub agent: Option<Did>,
    pub root: Option<Did>,
    pub period: Period,
    /// The pack must be no older than this. Unless the period has an end, it must also reach this far.
    pub whole_through: Option<Timestamp>,
    /// Every entry, and the certificate of the pack's block, must carry both legs.
    pub require_hybrid: bool,
    /// The pack must extend each of them.
    pub checkpoints: Vec<Checkpoint>,
    /// It must be the pack's own.
    pub profile: Option<ClaimedProfile>,
    pub stamping: Stamping,
    /// Each must be of entries that the pack proves.
    pub disclosures: Vec<ClaimedDisclosure>,
    /// Its quorum must have cosigned the block.
    pub witness_policy: Option<tenzro_notes::WitnessPolicy>,
}

impl Request {
    /// Asks for nothing but a pack of this chain.
    pub fn new(anchor: Anchor) -> Self {
        Self {
            anchor,
            agent: None,
            root: None,
            period: Period::default(),
            whole_through: None,
            require_hybrid: false,
            checkpoints: Vec::new(),
            profile: None,
            stamping: Stamping::default(),
            disclosures: Vec::new(),
            witness_policy: None,
        }
    }

    /// It is true only once a pack has not failed.
    pub(crate) fn disclosed(&self) -> impl Iterator<Item = &DisclosedCall> {
        self.disclosures.iter().flat_map(ClaimedDisclosure::calls)
    }

    /// A pack about something else fails. One that covers a part of what was asked for gives what it lacks.
    pub(super) fn check(&self, pack: &Proven, checks: &mut Checks) -> Result<Vec<String>, Stop> {
        let outcomes = [
            self.check_subject(pack)?
                .map(|lack| (CheckName::Subject, Err(lack))),
            (self.period != Period::default()).then(|| {
                let holds = self
                    .check_period(pack)
                    .map(|()| "the pack's period takes in the one asked for".into());
                (CheckName::Period, holds)
            }),
            self.whole_through
                .map(|required| (CheckName::Age, self.check_age(pack, required))),
        ];
        let mut unmet = Vec::new();
        for (name, outcome) in outcomes.into_iter().flatten() {
            unmet.extend(outcome.clone().err());
            let Check { status, detail, .. } = Check::of(name, outcome);
            checks.push(name, status, detail);
        }
        Ok(unmet)
    }

    fn check_subject(&self, pack: &Proven) -> Result<Option<String>, Stop> {
        let target = pack.scope.target;
        let other = |asked: Target| {
            Stop::Failed(
                CheckName::Subject,
                format!("the pack is about {target}, not {asked}"),
            )
        };
        if let Some(agent) = self
            .agent
            .filter(|agent| pack.subjects.find(*agent).is_none())
        {
            return Err(other(Target::Agent(agent)));
        }
        match self.root.filter(|root| Target::Root(*root) != target) {
            None => Ok(None),
            Some(root)
                if pack
                    .subjects
                    .list
                    .iter()
                    .all(|subject| subject.root() == Some(root)) =>
            {
                Ok(Some(
                    "the pack has one of the root's agents, and all were asked for".into(),
                ))
            }
            Some(root) => Err(other(Target::Root(root))),
        }
    }

    fn check_age(&self, pack: &Proven, required: Timestamp) -> Result<String, String> {
        let through = self
            .period
            .to
            .map_or(pack.end(), |_| Timestamp::MAX)
            .min(pack.closed_through());
        if through < required {
            return Err(format!("the pack ends at {through}, before {required}"));
        }
        Ok(format!("the pack is whole as of {through}"))
    }

    /// A period with one bound is open at the other, unless the greatest age says how far the pack must reach.
    fn check_period(&self, pack: &Proven) -> Result<(), String> {
        let asked = self.period;
        let given = pack.scope.period;
        let end = pack.end();
        if let Some(start) = given.from.filter(|start| Some(*start) > asked.from) {
            let asked = asked
                .from
                .map_or("the beginning".into(), |from| from.to_string());
            return Err(format!("the pack starts at {start}, after {asked}"));
        }
        if let Some(asked) = asked.to.or(asked.from).filter(|asked| end < *asked) {
            return Err(format!("the pack ends at {end}, before {asked}"));
        }
        if given.to.is_some() && asked.to.is_none() && self.whole_through.is_none() {
            return Err(format!(
                "the pack ends at {end}, and the period asked for has no end"
            ));
        }
        Ok(())
    }
}
