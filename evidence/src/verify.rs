//! The offline verifier. Each step yields what the next one needs, so none can be skipped: the
//! anchor gives a certified block, the block proven state, the state the subject's sessions, and the
//! sessions what the log must hold.

mod approvals;
mod claims;
mod conclusion;
mod findings;
mod log;
mod record;
mod tally;

use std::{
    fmt::Display,
    io::{Read, Seek},
};

use tenzro_genesis::Anchor;
use tenzro_primitives::{Did, Timestamp};
use tenzro_runtime::{
    Certified,
    state::{ProvenState, Witness},
};

use crate::{
    Check, CheckName, Head, ReadError, Report, Status, Subject, VERSION, Verdict, read,
    report::{LIMITS, counted},
};
use claims::Leaves;
pub use claims::{Claim, ReceiptStatus, Standing};
use log::LogCheck;
use record::Context;
use tally::Tally;

/// How much of the log is checked at once, on all cores.
const BATCH_BYTES: usize = 2 << 20;

/// What the auditor trusts, and what they asked for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request {
    pub anchor: Anchor,
    pub agent: Option<Did>,
    /// The pack must be whole at least up to this time.
    pub whole_through: Option<Timestamp>,
    /// Every entry, and the certificate of the pack's block, must carry both legs.
    pub require_hybrid: bool,
}

/// Why verification ended early.
enum Stop {
    Failed(CheckName, String),
    Unreadable(ReadError),
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Request {
    /// Asks for nothing but a pack of this chain.
    pub fn new(anchor: Anchor) -> Self {
        Self {
            anchor,
            agent: None,
            whole_through: None,
            require_hybrid: false,
        }
    }
}

pub fn verify(mut source: impl Read + Seek, request: &Request) -> Result<Report, ReadError> {
    let mut checks = Checks::default();
    match run(&mut source, request, &[], &mut checks) {
        Ok((report, _)) => Ok(report),
        Err(Stop::Failed(name, detail)) => Ok(checks.into_failure(name, detail)),
        Err(Stop::Unreadable(error)) => Err(error),
    }
}

/// The standing of each claim, in order. A pack that fails, for whatever reason, decides none.
pub fn check_receipts(
    mut source: impl Read + Seek,
    anchor: Anchor,
    claims: &[Claim],
) -> Result<Vec<Standing>, ReadError> {
    let cause = match run(
        &mut source,
        &Request::new(anchor),
        claims,
        &mut Checks::default(),
    ) {
        Ok((report, _)) if report.verdict == Verdict::Failed => report.summary,
        Ok((_, standings)) => return Ok(standings),
        Err(Stop::Failed(_, detail)) => detail,
        Err(Stop::Unreadable(error)) => return Err(error),
    };
    Ok(claims
        .iter()
        .map(|_| ReceiptStatus::Undecided.because(format!("the pack fails: {cause}")))
        .collect())
}

fn run(
    source: &mut (impl Read + Seek),
    request: &Request,
    claims: &[Claim],
    checks: &mut Checks,
) -> Result<(Report, Vec<Standing>), Stop> {
    let Head {
        anchor,
        scope,
        chain,
        state,
        ..
    } = read::head(source)?;
    checks.pass(
        CheckName::Format,
        format!("evidence pack, format {VERSION}"),
    );
    check_anchor(&anchor, &request.anchor, checks)?;
    let block = chain
        .verify(&request.anchor)
        .map_err(failed(CheckName::Certificate))?;
    checks.pass(
        CheckName::Certificate,
        format!(
            "block {} is certified by {} of {}, after {}",
            block.header().height,
            chain.certificate.signers.len(),
            counted(block.committee().members.len(), "validator", "validators"),
            counted(
                chain.handovers.len(),
                "committee change",
                "committee changes"
            ),
        ),
    );
    let (state, subject) = check_subject(block, state, scope.agent_did, request, checks)?;
    let context = Context {
        chain: request.anchor.chain(),
        block,
        state: &state,
        subject: &subject,
    };
    let mut leaves = Leaves::wanted_by(claims);
    let tally = check_log(source, &context, &mut leaves)?;
    let report = conclusion::conclude(checks, tally, &context, &chain, request)?;
    Ok((report, claims::judge(&context, &leaves, claims)))
}

fn check_anchor(claimed: &Anchor, trusted: &Anchor, checks: &mut Checks) -> Result<(), Stop> {
    let differences = [
        (claimed.chain_id != trusted.chain_id, "chain id"),
        (claimed.genesis_hash != trusted.genesis_hash, "genesis hash"),
        (
            claimed.genesis_committee_root != trusted.genesis_committee_root,
            "genesis committee root",
        ),
    ];
    if let Some((_, part)) = differences.iter().find(|(differs, _)| *differs) {
        return Err(Stop::Failed(
            CheckName::Anchor,
            format!("the pack is from another chain: its {part} is not the one given"),
        ));
    }
    checks.pass(
        CheckName::Anchor,
        format!(
            "chain {}, genesis {}",
            trusted.chain_id, trusted.genesis_hash
        ),
    );
    Ok(())
}

fn check_subject(
    block: Certified<'_>,
    witnesses: Vec<Witness>,
    agent: Did,
    request: &Request,
    checks: &mut Checks,
) -> Result<(ProvenState, Subject), Stop> {
    let records = witnesses.len();
    let state = ProvenState::new(block, witnesses).map_err(failed(CheckName::StateProofs))?;
    checks.pass(
        CheckName::StateProofs,
        format!("{records} records reach the certified state root"),
    );
    if let Some(asked) = request.agent.filter(|asked| *asked != agent) {
        return Err(Stop::Failed(
            CheckName::Subject,
            format!("the pack is about {agent}, not {asked}"),
        ));
    }
    let subject = Subject::read(&state, agent).map_err(failed(CheckName::Subject))?;

    checks.pass(
        CheckName::Subject,
        format!(
            "the chain lists {}, {}, {} and {} for the subject",
            counted(subject.terms.len(), "version of Terms", "versions of Terms"),
            counted(subject.halts.len(), "halt or lift", "halts and lifts"),
            counted(subject.nodes.len(), "node", "nodes"),
            counted(subject.sessions.len(), "session", "sessions"),
        ),
    );
    if let Some(required) = request.whole_through {
        let through = subject.closed_through(block.header().time);
        if through < required {
            return Err(Stop::Failed(
                CheckName::Age,
                format!("the pack ends at {through}, before {required}"),
            ));
        }
        checks.pass(CheckName::Age, format!("the pack ends at {through}"));
    }
    Ok((state, subject))
}

fn check_log(
    source: &mut (impl Read + Seek),
    context: &Context<'_>,
    leaves: &mut Leaves,
) -> Result<Tally, Stop> {
    let mut log = LogCheck::new(context, leaves);
    let (mut batch, mut bytes, mut outcome) = (Vec::new(), 0, Ok(()));
    read::log(source, &mut |record| {
        // The constant stands for what a record costs besides its text.
        bytes += record.get().len() + 256;
        batch.push(record);
        if bytes >= BATCH_BYTES {
            outcome = log.take(&std::mem::take(&mut batch));
            bytes = 0;
        }
        outcome.is_ok()
    })?;
    outcome?;
    log.take(&batch)?;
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

    fn into_failure(mut self, name: CheckName, detail: String) -> Report {
        self.push(name, Status::Fail, detail);
        Report {
            verdict: Verdict::Failed,
            summary: format!(
                "the check \"{}\" does not hold; rely on nothing in this pack",
                <&str>::from(name)
            ),
            entries: 0,
            tool_calls: 0,
            checks: self.0,
            missing: Vec::new(),
            disowned: Vec::new(),
            findings: Vec::new(),
            unlisted: 0,
            rests_on: Vec::new(),
            does_not_prove: LIMITS,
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
