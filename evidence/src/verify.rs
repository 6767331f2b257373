//! The offline verifier. Each step yields what the next one needs, so none can be skipped: the
//! anchor gives a certified block, the block proven state, the state the subjects' sessions, and the
//! sessions what the log must hold.

mod approvals;
mod checkpoint;
mod claims;
mod conclusion;
mod continuity;
mod disclosed;
mod findings;
mod head;
mod lapses;
mod log;
mod reason;
mod record;
mod request;
mod single;
mod summary;
mod tally;
mod vouching;

use std::{
    collections::VecDeque,
    fmt::Display,
    io,
    io::{Read, Seek},
    sync::mpsc,
};

pub use checkpoint::Checkpoint;
use checkpoint::Comparison;
use claims::Leaves;
pub use claims::{Claim, ReceiptStatus, Standing};
use disclosed::Sought;
pub(crate) use head::Proven;
use log::LogCheck;
use rayon::prelude::*;
pub use request::Request;
use serde_json::value::RawValue;
use tally::Tally;
use tenzro_audit::SignedEntry;
use tenzro_primitives::Digest;
pub use vouching::{Voucher, Vouching};

use crate::{
    Check, CheckName, Finding, Profile, ReadError, Report, Status, Subject, Verdict,
    profile::Inventory, read,
};

/// How much of the log is checked at once, on all cores.
const BATCH_BYTES: usize = 2 << 20;
const BATCHES_UNDER_WAY: usize = 2;

/// Sees a pack as it is verified. What it has seen counts for nothing if the verdict is a failure.
pub(crate) trait Observer {
    /// An entry in the period whose signature holds.
    fn entry(&mut self, subject: &Subject, entry: &SignedEntry);

    /// That entry is the first ruling on its held call that an approver has signed.
    fn ruling(&mut self, _entry: &tenzro_audit::Entry) {}

    /// The entries since the last call did, or did not, reach their line's root.
    fn line_closed(&mut self, _is_proven: bool) {}

    /// Also one that the report has no room to list.
    fn finding(&mut self, _finding: &Finding) {}

    /// The text of a policy that some call names.
    fn policy(&mut self, _digest: Digest, _text: &str) {}
}

impl Observer for () {
    fn entry(&mut self, _: &Subject, _: &SignedEntry) {}
}

impl Observer for (&mut dyn Observer, Inventory, Sought) {
    fn entry(&mut self, subject: &Subject, entry: &SignedEntry) {
        self.0.entry(subject, entry);
        self.1.entry(subject, entry);
        self.2.entry(subject, entry);
    }

    fn line_closed(&mut self, is_proven: bool) {
        self.0.line_closed(is_proven);
        self.1.line_closed(is_proven);
        self.2.line_closed(is_proven);
    }

    fn ruling(&mut self, entry: &tenzro_audit::Entry) {
        self.0.ruling(entry);
    }

    fn finding(&mut self, finding: &Finding) {
        self.0.finding(finding);
    }

    fn policy(&mut self, digest: Digest, text: &str) {
        self.0.policy(digest, text);
    }
}

/// Why verification ended early.
enum Stop {
    Failed(CheckName, String),
    Fork(String),
    Unreadable(ReadError),
}

#[derive(Default)]
struct Checks(Vec<Check>);

/// It takes a pack, or the proof of one entry.
pub fn verify(mut source: impl Read + Seek, request: &Request) -> Result<Report, ReadError> {
    match observe(&mut source, request, &mut (), &mut Leaves::default()) {
        Err(ReadError::NotAPack) => {
            let mut checks = Checks::default();
            single::run(&mut source, request, &mut checks).or_else(|stop| checks.stopped_by(stop))
        }
        of_pack => Ok(of_pack?.0),
    }
}

/// The report, and what the pack proves of the chain unless it has failed.
pub(crate) fn inspect(
    source: &mut (impl Read + Seek),
    request: &Request,
    observer: &mut dyn Observer,
) -> Result<(Report, Option<Proven>), ReadError> {
    observe(source, request, observer, &mut Leaves::default())
}

/// The standing of each claim, in order. A pack that fails, for whatever reason, decides none.
pub fn check_receipts(
    mut source: impl Read + Seek,
    request: &Request,
    claims: &[Claim],
) -> Result<Vec<Standing>, ReadError> {
    let mut leaves = Leaves::wanted_by(claims);
    Ok(match observe(&mut source, request, &mut (), &mut leaves)? {
        (_, Some(proven)) => claims::judge(&proven, &leaves, claims),
        (report, None) => {
            let cause = report.checks.last().map_or("", |check| &check.detail);
            claims
                .iter()
                .map(|_| ReceiptStatus::Undecided.because(format!("the pack fails: {cause}")))
                .collect()
        }
    })
}

fn observe(
    source: &mut (impl Read + Seek),
    request: &Request,
    observer: &mut dyn Observer,
    leaves: &mut Leaves,
) -> Result<(Report, Option<Proven>), ReadError> {
    let mut checks = Checks::default();
    match run(source, request, observer, leaves, &mut checks) {
        Ok((report, _)) if report.verdict == Verdict::Failed => Ok((report, None)),
        Ok((report, proven)) => Ok((report, Some(proven))),
        Err(stop) => Ok((checks.stopped_by(stop)?, None)),
    }
}

fn run(
    source: &mut (impl Read + Seek),
    request: &Request,
    observer: &mut dyn Observer,
    leaves: &mut Leaves,
    checks: &mut Checks,
) -> Result<(Report, Proven), Stop> {
    let head = read::head_before_log(source)?;
    checks.pass(
        CheckName::Format,
        format!("evidence pack, format {}", head.version),
    );
    let proven = Proven::of(source, head, &request.anchor, checks)?;
    let unmet = request.check(&proven, checks)?;
    checks.stamp(request)?;
    let mut comparison = Comparison::begin(&request.checkpoints, &proven)?;
    let mut observers = (observer, Inventory::default(), Sought::by(request));
    let mut tally = check_log(
        source,
        &proven,
        LogCheck::new(&proven, &mut comparison, leaves, &mut observers),
    )?;
    let disclosed = observers.2.check(request, checks)?;
    let cosigned = std::mem::take(&mut tally.cosigned);
    let vouching = proven
        .block()
        .vouching(cosigned, request.witness_policy.as_ref(), checks)?;
    let mut report = conclusion::conclude(checks, tally, &proven, &comparison, request, unmet)?;
    if report.verdict == Verdict::Failed {
        report.reason = Some(reason::of(CheckName::KeyCompromise, ""));
    } else {
        (report.disclosed, report.vouching) = (disclosed, Some(vouching));
    }
    if let Some(claimed) = &request.profile {
        let difference = claimed.difference(&Profile::new(&proven, &report, &observers.1));
        checks.0 = std::mem::take(&mut report.checks);
        difference.map_or(Ok(()), |difference| {
            Err(Stop::Failed(
                CheckName::Profile,
                format!("the profile is not the pack's: {difference}"),
            ))
        })?;
        checks.pass(
            CheckName::Profile,
            "the profile says what the pack does, and nothing else".into(),
        );
        report.checks = std::mem::take(&mut checks.0);
    }
    Ok((report, proven))
}

/// The cores check some batches' records, each by itself, while this thread reads the next and follows the last in order.
fn check_log(
    source: &mut (impl Read + Seek),
    pack: &Proven,
    mut log: LogCheck<'_>,
) -> Result<Tally, Stop> {
    rayon::in_place_scope_fifo(|scope| {
        let mut under_way = VecDeque::new();
        let mut hand_over = |batch: Vec<Box<RawValue>>, left_under_way: usize| {
            let (done, checked) = mpsc::channel::<Vec<_>>();
            scope.spawn_fifo(move |_| {
                drop(
                    done.send(
                        batch
                            .into_par_iter()
                            .map(|record| pack.check(&record))
                            .collect(),
                    ),
                )
            });
            under_way.push_back(checked);
            let oldest = under_way.len().saturating_sub(left_under_way);
            under_way.drain(..oldest).try_for_each(|checked| {
                log.take(
                    checked
                        .recv()
                        .map_err(|_| ReadError::Io(io::Error::other("a check was cut short")))?,
                )
            })
        };
        let mut batch = Vec::new();
        let mut bytes = 0;
        let mut outcome = Ok(());
        read::log(source, &mut |record| {
            // The constant stands for what a record costs besides its text.
            bytes += record.get().len() + 256;
            batch.push(record);
            if bytes >= BATCH_BYTES {
                (outcome, bytes) = (hand_over(std::mem::take(&mut batch), BATCHES_UNDER_WAY), 0);
            }
            outcome.is_ok()
        })?;
        outcome.and_then(|()| hand_over(batch, 0))
    })?;
    log.finish()
}

fn failed<E: Display>(name: CheckName) -> impl FnOnce(E) -> Stop {
    move |error| Stop::Failed(name, error.to_string())
}

impl Checks {
    fn pass(&mut self, name: CheckName, detail: String) {
        self.push(name, Status::Pass, detail);
    }

    fn push(&mut self, name: CheckName, status: Status, detail: String) {
        self.0.retain(|check| check.name != name);
        self.0.push(Check {
            name,
            status,
            detail,
        });
    }

    fn stamp(&mut self, request: &Request) -> Result<(), Stop> {
        match request.stamping.check_pack() {
            Some(Check {
                name,
                status: Status::Fail,
                detail,
            }) => return Err(Stop::Failed(name, detail)),
            check => self.0.extend(check),
        }
        Ok(())
    }

    fn stopped_by(self, stop: Stop) -> Result<Report, ReadError> {
        match stop {
            Stop::Failed(name, detail) => {
                let summary = format!(
                    "the check \"{}\" does not hold; rely on nothing in this pack",
                    <&str>::from(name)
                );
                Ok(self.into_failure(name, detail, summary))
            }
            Stop::Fork(detail) => {
                let summary = "this chain's validators have certified two histories; keep the pack and the checkpoint, which together prove it";
                Ok(Report {
                    fork: true,
                    ..self.into_failure(CheckName::Checkpoint, detail, summary.into())
                })
            }
            Stop::Unreadable(error) => Err(error),
        }
    }

    fn into_failure(mut self, name: CheckName, detail: String, summary: String) -> Report {
        let reason = Some(reason::of(name, &detail));
        self.push(name, Status::Fail, detail);
        Report {
            reason,
            ..Report::failure(summary, self.0)
        }
    }
}

impl From<ReadError> for Stop {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Malformed(detail) => Self::Failed(CheckName::Format, detail),
            other => Self::Unreadable(other),
        }
    }
}
