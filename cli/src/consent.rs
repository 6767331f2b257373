//! Shows a person what they are about to sign.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use clap::Args;

use crate::root::Root;

#[derive(Args, Clone, Copy)]
pub struct Consent {
    /// Sign without asking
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
        ensure!(
            io::stdin().is_terminal(),
            "nothing was signed; pass --yes to sign this"
        );
        eprint!("Sign this? [y/N] ");
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(
            ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
            "nothing was signed"
        );
        Ok(())
    }
}
