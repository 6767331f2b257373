//! The exporter picks a pack's scope, so the auditor says which they asked for.

use tenzro_genesis::Anchor;
use tenzro_primitives::{Did, Timestamp};

use super::{Checkpoint, Checks, Proven, Stop};
use crate::{CheckName, ClaimedProfile, Period, Stamping, Target};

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
        }
    }

    pub(super) fn check(&self, pack: &Proven, checks: &mut Checks) -> Result<(), Stop> {
        let (target, end) = (pack.scope.target, pack.end());
        let other_agent = self
            .agent
            .filter(|agent| pack.subjects.find(*agent).is_none())
            .map(Target::Agent);
        if let Some(asked) =
            other_agent.or(self.root.map(Target::Root).filter(|root| *root != target))
        {
            return Err(Stop::Failed(
                CheckName::Subject,
                format!("the pack is about {target}, not {asked}"),
            ));
        }
        if self.period != Period::default() {
            self.check_period(pack)
                .map_err(|detail| Stop::Failed(CheckName::Period, detail))?;
            checks.pass(
                CheckName::Period,
                "the pack's period takes in the one asked for".into(),
            );
        }
        if let Some(required) = self.whole_through {
            let through = self
                .period
                .to
                .map_or(end, |_| Timestamp::MAX)
                .min(pack.closed_through());
            if through < required {
                return Err(Stop::Failed(
                    CheckName::Age,
                    format!("the pack ends at {through}, before {required}"),
                ));
            }
            checks.pass(CheckName::Age, format!("the pack is whole as of {through}"));
        }
        Ok(())
    }

    /// A period with one bound is open at the other, unless the greatest age says how far the pack must reach.
    fn check_period(&self, pack: &Proven) -> Result<(), String> {
        let (asked, given, end) = (self.period, pack.scope.period, pack.end());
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
