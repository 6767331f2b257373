//! Why an entry that is signed and committed should still release no payment.

use std::time::Duration;

use tenzro_primitives::{IdentityLevel, Scheme};

use super::{Authentic, CommittedLine};
use crate::state::{Compromise, Eras};

/// How long after the recording rules change a node may still commit what it wrote under the old
/// ones. An entry's height is the node's own say, so without this the old rules would never end.
const GRACE: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("its key is declared compromised since block {}, and it was committed no earlier", .0.since)]
    Compromised(Compromise),
    #[error(
        "{0} identities could not record when it was written, or for a day before it was committed"
    )]
    Barred(IdentityLevel),
    #[error(
        "it has no ML-DSA-65 leg, and was committed over a day after the switch to hybrid records"
    )]
    LateClassical,
}

impl Doubt {
    pub fn of(authentic: &Authentic, line: &CommittedLine, eras: &Eras) -> Option<Self> {
        let entry = authentic.entry();
        let commit = line.commit();
        if let Some(compromise) = authentic
            .compromise
            .filter(|compromise| commit.height >= compromise.since)
        {
            return Some(Self::Compromised(compromise));
        }
        let binding =
            eras.last_that(|era| era.from <= entry.height || era.time.plus(GRACE) < commit.time);
        if !binding.admits(entry.identity) {
            Some(Self::Barred(entry.identity))
        } else if binding.scheme == Scheme::Hybrid && authentic.scheme() == Scheme::Classical {
            Some(Self::LateClassical)
        } else {
            None
        }
    }
}
