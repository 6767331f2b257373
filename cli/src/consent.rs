//! Shows a person what they are about to sign.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use clap::Args;

use crate::root::Root;

#[derive(Args, Clone, Copy)]
pub struct Consent {
    /// Go ahead without asking
    #[arg(long)]
    pub yes: bool,
}

impl Consent {
    /// A passkey's page asks by itself. `what` is printed as it is.
    pub fn ask(self, root: &Root, what: &str) -> Result<()> {
        eprintln!("{what}");
        if self.yes || matches!(root, Root::Person { .. }) {
            return Ok(());
        }
        self.confirm("Sign this?", "nothing was signed")
    }

    /// `otherwise` says what holds without a yes.
    pub fn confirm(self, question: &str, otherwise: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        ensure!(
            io::stdin().is_terminal(),
            "{otherwise}; pass --yes to go ahead"
        );
        eprint!("{question} [y/N] ");
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(
            ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
            "{otherwise}"
        );
        Ok(())
    }
}
