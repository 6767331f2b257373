//! A program that its platform vouches for.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub issuer: String,
    /// In Terms it is a glob.
    pub subject: String,
}

impl Workload {
    /// Whether this rule of some Terms takes in that program.
    pub fn covers(&self, program: &Self) -> bool {
        self.issuer == program.issuer && super::matches(&self.subject, &program.subject)
    }

    /// All customers of a platform can share one issuer, so a pattern has to begin with a whole name.
    pub(super) fn names_an_owner(&self) -> bool {
        let Some((fixed, _)) = self.subject.split_once(['*', '?']) else {
            return true;
        };
        fixed.matches([':', '/']).count() >= 2
    }
}

#[cfg(test)]
mod tests {
    use super::Workload;

    #[test]
    fn a_pattern_that_strangers_could_fit_is_refused() {
        let holds = |subject: &str| {
            Workload {
                issuer: "https://ci.example".into(),
                subject: subject.into(),
            }
            .names_an_owner()
        };
        assert!(
            [
                "build",
                "repo:acme/*",
                "repo:acme@17/app@4:*",
                "system:serviceaccount:prod:*"
            ]
            .into_iter()
            .all(holds)
        );
        assert!(
            ![
                "*",
                "repo:*",
                "repo:acme*",
                "repo:*/app:ref:main",
                "repo:acm?/*"
            ]
            .into_iter()
            .any(holds)
        );
    }
}
