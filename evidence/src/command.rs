//! The verifier's command line, which `tenzro-verify` and `tenzro` share.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
    process::ExitCode,
    time::{Duration, SystemTime},
};

use indicatif::ProgressBar;
use tenzro_genesis::Anchor;
use tenzro_primitives::{Did, Digest, Timestamp, printable};

use crate::{ReadError, Report, Request, Verdict, verify};

pub const EXIT_CODES: &str =
    "Exit codes: 0 VERIFIED, 1 FAILED, 2 wrong usage or an unreadable or newer file, 3 INCOMPLETE.";

#[derive(clap::Args)]
pub struct AnchorOptions {
    /// From the genesis anchor. Get all three from a source that you trust, never from the pack
    #[arg(long, value_name = "N")]
    chain_id: u32,
    /// From the genesis anchor
    #[arg(long, value_name = "HEX")]
    genesis_hash: Digest,
    /// From the genesis anchor
    #[arg(long, value_name = "HEX")]
    genesis_committee_root: Digest,
}

#[derive(clap::Args)]
pub struct VerifyOptions {
    #[command(flatten)]
    anchor: AnchorOptions,
    /// The agent that you asked for; a pack about another one fails
    #[arg(long, value_name = "DID")]
    agent: Option<Did>,
    /// How far back the pack's period may end, such as 24h; an older pack fails
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    max_age: Option<Duration>,
    /// Fail unless every entry, and the certificate of the pack's block, carries ML-DSA-65 too
    #[arg(long)]
    require_hybrid: bool,
}

impl AnchorOptions {
    pub fn anchor(&self) -> Anchor {
        Anchor {
            chain_id: self.chain_id,
            genesis_hash: self.genesis_hash,
            genesis_committee_root: self.genesis_committee_root,
        }
    }
}

impl VerifyOptions {
    /// Prints the report, and returns its exit code.
    pub fn run(&self, file: &Path, json: bool) -> ExitCode {
        let printed = self.report(file).and_then(|report| {
            let mut output = io::stdout().lock();
            if json {
                writeln!(output, "{}", serde_json::to_string(&report)?)?;
            } else {
                write!(output, "{report}")?;
            }
            Ok(report.verdict)
        });
        ExitCode::from(match printed {
            Ok(Verdict::Verified) => 0,
            Ok(Verdict::Failed) => 1,
            Ok(Verdict::Incomplete) => 3,
            Err(error) => {
                eprintln!(
                    "error: {}",
                    printable(&format!("{}: {error}", file.display()))
                );
                2
            }
        })
    }

    fn report(&self, file: &Path) -> Result<Report, ReadError> {
        let request = Request {
            anchor: self.anchor.anchor(),
            agent: self.agent,
            require_hybrid: self.require_hybrid,
            whole_through: self.max_age.map(|age| {
                SystemTime::now()
                    .checked_sub(age)
                    .map(Timestamp::from)
                    .unwrap_or_default()
            }),
        };
        let file = File::open(file)?;
        let progress = ProgressBar::new(file.metadata()?.len());
        let report = verify(progress.wrap_read(file), &request);
        progress.finish_and_clear();
        report
    }
}
