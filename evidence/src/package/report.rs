//! What the verifier says of a package.

use std::fmt;

use serde::Serialize;

use super::{PackageScope, Sha256Name};
use crate::{Check, Verdict, report::list};

pub(super) const LIMITS: [&str; 3] = [
    "that nothing was left out before a session's first record or after its last, or that no session was",
    "that the holder of the key recorded the truth, or did not sign another account of the same time",
    "what the inputs or outputs were; only whoever holds them can show that they match",
];

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct PackageReport {
    /// It is `Incomplete` only if the package says so itself.
    pub verdict: Verdict,
    pub summary: String,
    pub records: u64,
    /// As it is signed, unless the package fails or states none.
    pub scope: Option<PackageScope>,
    /// As worked out from the content.
    pub package_hash: Option<Sha256Name>,
    pub checks: Vec<Check>,
    pub does_not_prove: [&'static str; 3],
}

impl fmt::Display for PackageReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.checks
            .iter()
            .try_for_each(|check| writeln!(formatter, "{check}"))?;
        writeln!(
            formatter,
            "\n{}: {}",
            self.verdict,
            crate::report::brief(&self.summary)
        )?;
        if self.verdict != Verdict::Failed {
            list(formatter, "No package proves", &self.does_not_prove)?;
        }
        Ok(())
    }
}
