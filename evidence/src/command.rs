//! The offline commands, which `tenzro-verify` and `tenzro` share.

mod anchor;
mod trust;
mod views;

use std::{
    fmt::Display,
    fs::File,
    io,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, SystemTime},
};

pub use anchor::AnchorOptions;
use indicatif::{ProgressBar, ProgressBarIter, ProgressFinish};
use serde::Serialize;
use tenzro_notes::WitnessPolicy;
use tenzro_primitives::{Did, Timestamp};
use trust::{PinOptions, StampOptions};
pub use views::{MatchOptions, ProfileOptions, ReportOptions};

use crate::{
    AnchorFile, Checkpoint, ClaimedProfile, Period, Request, Stamping, Verdict,
    disclosure::ClaimedDisclosure, files, verify,
};

pub const EXIT_CODES: &str =
    "Exit codes: 0 VERIFIED, 1 FAILED, 2 wrong usage or an unreadable or newer file, 3 INCOMPLETE.";

pub const MATCH_EXIT_CODES: &str = "Exit codes: 0 a committed entry matches, 1 none does or the pack fails, 2 wrong usage or an unreadable file, 3 none does, but the pack is incomplete or hides some digests.";
#[derive(clap::Args)]
pub struct PeriodOptions {
    /// The period's start: a date, meaning its start in UTC, or a time with its offset
    #[arg(long, value_name = "T", value_parser = Period::parse_from)]
    from: Option<Timestamp>,
    /// The period's end, which belongs to it. A date means its end in UTC
    #[arg(long, value_name = "T", value_parser = Period::parse_to)]
    to: Option<Timestamp>,
}

#[derive(clap::Args)]
pub struct VerifyOptions {
    #[command(flatten)]
    pack: PackOptions,
    #[command(flatten)]
    pin: PinOptions,
}

#[derive(clap::Args)]
struct PackOptions {
    #[command(flatten)]
    anchor: AnchorOptions,
    /// The witnesses that you trust, and how many have to have cosigned; without that quorum the pack fails
    #[arg(long, value_name = "FILE")]
    witness_policy: Option<PathBuf>,
    /// The agent that you asked for; a pack without it fails
    #[arg(long, value_name = "DID")]
    agent: Option<Did>,
    /// The root whose every agent you asked for; a pack of one is incomplete
    #[arg(long, value_name = "DID")]
    root: Option<Did>,
    #[command(flatten)]
    period: PeriodOptions,
    /// How old the pack may be, such as 24h. Without --to, its period must also reach that far
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    max_age: Option<Duration>,
    /// Fail unless every entry, and the certificate of the pack's block, carries ML-DSA-65 too
    #[arg(long)]
    require_hybrid: bool,
    /// A checkpoint or an earlier pack that you have kept; a pack that does not extend it fails
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// The pack's AI Act profile; one that says anything else than the pack does fails
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// A file that shows what some entries hide; one that does not fit them fails
    #[arg(long, value_name = "FILE")]
    disclosure: Vec<PathBuf>,
    #[command(flatten)]
    stamps: StampOptions,
}

/// A message for the user, with the file that it is about.
struct Failure(String);

impl PeriodOptions {
    pub fn period(&self) -> Period {
        Period {
            from: self.from,
            to: self.to,
        }
    }
}

impl VerifyOptions {
    /// Prints the report, and returns its exit code.
    pub fn run(&self, file: &Path, json: bool) -> ExitCode {
        exit(|| {
            if self.pin.is_given() {
                return self.pin.verify(file, &self.pack.stamps, json);
            }
            let (pack, request) = self.pack.open(file)?;
            let report = verify(pack, &request).map_err(about(file))?;
            print(json, &report, &report).map(|()| code(report.verdict))
        })
    }
}

impl PackOptions {
    /// The digest for a timestamp is of the very file that is then verified.
    fn open(&self, path: &Path) -> Result<(ProgressBarIter<File>, Request), Failure> {
        let anchor = self.anchor.read().map_err(Failure)?;
        let mut pack = open(path)?;
        let stamping = self
            .stamps
            .read(path, || files::digest(&mut pack).map_err(about(path)))?;
        Ok((pack, self.request(anchor, stamping)?))
    }

    fn witness_policy(&self, kept: &AnchorFile) -> Result<Option<WitnessPolicy>, Failure> {
        let Some(path) = &self.witness_policy else {
            return kept.policy().map_err(Failure);
        };
        if kept.witness_policy.is_some() {
            return Err(Failure("the anchor's file has a witness policy too. To use your own, delete `witness_policy` from that file".into()));
        }
        let text = files::read_text(path).map_err(about(path))?;
        text.parse().map(Some).map_err(about(path))
    }

    fn request(&self, kept: AnchorFile, stamping: Stamping) -> Result<Request, Failure> {
        let anchor = kept.anchor();
        let checkpoints = self
            .checkpoint
            .iter()
            .map(|path| Checkpoint::read(open(path)?, &anchor).map_err(about(path)));
        let profile = self.profile.as_ref().map(|path| {
            ClaimedProfile::parse(&files::read_text(path).map_err(about(path))?)
                .map_err(about(path))
        });
        let disclosures = self.disclosure.iter().map(|path| {
            ClaimedDisclosure::parse(&files::read_text(path).map_err(about(path))?)
                .map_err(about(path))
        });
        Ok(Request {
            anchor,
            witness_policy: self.witness_policy(&kept)?,
            disclosures: disclosures.collect::<Result<_, _>>()?,
            agent: self.agent,
            root: self.root,
            period: self.period.period(),
            require_hybrid: self.require_hybrid,
            whole_through: self.max_age.map(|age| {
                SystemTime::now()
                    .checked_sub(age)
                    .map(Timestamp::from)
                    .unwrap_or_default()
            }),
            checkpoints: checkpoints.collect::<Result<_, _>>()?,
            profile: profile.transpose()?,
            stamping,
        })
    }
}

/// With a progress bar that goes when the file does.
fn open(path: &Path) -> Result<ProgressBarIter<File>, Failure> {
    let file = File::open(path).map_err(about(path))?;
    Ok(
        ProgressBar::new(file.metadata().map_err(about(path))?.len())
            .with_finish(ProgressFinish::AndClear)
            .wrap_read(file),
    )
}

fn about<E: Display>(path: &Path) -> impl Fn(E) -> Failure {
    move |error| Failure(format!("{}: {error}", path.display()))
}

fn print(json: bool, value: &impl Serialize, text: impl Display) -> Result<(), Failure> {
    let text = if json {
        serde_json::to_string(value).map_err(about("the output".as_ref()))?
    } else {
        text.to_string()
    };
    writeln!(io::stdout(), "{}", text.trim_end()).map_err(about("the output".as_ref()))
}

fn code(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Verified => 0,
        Verdict::Failed => 1,
        Verdict::Incomplete => 3,
    }
}

fn exit(command: impl FnOnce() -> Result<u8, Failure>) -> ExitCode {
    ExitCode::from(command().unwrap_or_else(|Failure(message)| {
        eprintln!("error: {}", crate::report::brief(&message));
        2
    }))
}
