//! From what the pass over the log counted to a verdict, and what that rests on.

use tenzro_primitives::{Did, Scheme};
use tenzro_runtime::state::{Node, Retirement};

use super::{Checks, Proven, Request, Stop, checkpoint::Comparison, summary, tally::Tally};
use crate::{
    CheckName, Report, Status, Verdict,
    report::{LIMITS, counted},
};

pub(super) fn conclude(
    checks: &mut Checks,
    tally: Tally,
    pack: &Proven,
    comparison: &Comparison,
    request: &Request,
    unmet: Vec<String>,
) -> Result<Report, Stop> {
    let [signed, proven] =
        [tally.signed, tally.proven].map(|count| counted(count, "entry", "entries"));
    let lines = counted(tally.lines, "line", "lines");
    checks.pass(
        CheckName::Commitments,
        format!("{lines} committed on chain, and every entry's time fits its line"),
    );
    checks.pass(
        CheckName::Signatures,
        format!("{signed} and each line's session receipt signed by certified session keys"),
    );
    checks.pass(
        CheckName::ChainLinks,
        "every entry links to the one before it, in order of time".into(),
    );
    checks.pass(
        CheckName::SessionRoots,
        format!("{proven} recomputed to the committed roots"),
    );
    if request.require_hybrid {
        check_hybrid(&tally, pack)?;
        checks.pass(
            CheckName::Hybrid,
            "every entry and the block's certificate carry both legs".into(),
        );
    }
    let scope = summary::scope(pack, &tally);
    let shortfall = shortfall(&tally, pack);
    let uncompared = comparison.uncompared();
    if uncompared > 0 {
        let sessions = counted(
            uncompared,
            "session or list of payments",
            "sessions or lists of payments",
        );
        checks.push(CheckName::Checkpoint, Status::Fail, format!("the pack does not show {sessions} at the time of a checkpoint; ask for one whose period takes that in"));
    } else if comparison.checkpoints > 0 {
        checks.pass(
            CheckName::Checkpoint,
            format!(
                "the pack extends {}",
                counted(comparison.checkpoints, "checkpoint", "checkpoints")
            ),
        );
    }
    let extent = summary::extent(pack, &tally);
    let (mut verdict, mut summary) = match &shortfall {
        Some(_) => (
            Verdict::Incomplete,
            format!("only a part of the record of {scope}"),
        ),
        None if uncompared > 0 => (
            Verdict::Incomplete,
            format!("a checkpoint cannot be compared with this record of {scope}"),
        ),
        None if !unmet.is_empty() => (
            Verdict::Incomplete,
            format!(
                "authentic, but less than was asked for: {}. It has {proven}, {extent} of {scope}",
                unmet.join("; ")
            ),
        ),
        None => (Verdict::Verified, format!("{proven}, {extent} of {scope}")),
    };
    match shortfall {
        Some(shortfall) => checks.push(CheckName::Completeness, Status::Fail, shortfall),
        None => checks.pass(
            CheckName::Completeness,
            "every entry that the chain has fixed in the pack's period is here".into(),
        ),
    }
    if tally.disowned_entries > 0 {
        let disowned = counted(tally.disowned_entries, "entry", "entries");
        checks.push(
            CheckName::KeyCompromise,
            Status::Fail,
            format!("{disowned} committed while the key may have been a thief's"),
        );
        let extent = if tally.missing.is_empty() {
            "and no other, in the record"
        } else {
            "and maybe more, in this part of the record"
        };
        (verdict, summary) = (
            Verdict::Failed,
            format!("a thief may have signed {disowned}, {extent} of {scope}"),
        );
    }
    Ok(Report {
        fork: false,
        reason: None,
        vouching: None,
        finding_counts: tally.finding_counts,
        verdict,
        summary,
        entries: tally.proven,
        tool_calls: tally.tool_calls,
        earlier_entries: tally.earlier,
        later_entries: tally.later,
        checks: std::mem::take(&mut checks.0),
        missing: tally.missing,
        disowned: tally.disowned,
        findings: tally.findings,
        unlisted: tally.unlisted,
        rests_on: rests_on(pack),
        does_not_prove: LIMITS,
        disclosed: Vec::new(),
    })
}

fn shortfall(tally: &Tally, pack: &Proven) -> Option<String> {
    let closed = pack.closed_through();
    let period = pack.scope.period;
    let open = period
        .to
        .or(period.from)
        .filter(|reach| *reach > closed)
        .map(|_| {
            format!("the period reaches past {closed}, after which a node can still add entries")
        });
    let lacks: Vec<String> = (!tally.missing.is_empty())
        .then(|| tally.shortfall())
        .into_iter()
        .chain(open)
        .collect();
    (!lacks.is_empty()).then(|| lacks.join("; "))
}

fn check_hybrid(tally: &Tally, pack: &Proven) -> Result<(), Stop> {
    let classical = if pack.committee.scheme == Scheme::Classical {
        "the block's certificate".into()
    } else if tally.classical > 0 {
        counted(tally.classical, "entry", "entries")
    } else {
        return Ok(());
    };
    Err(Stop::Failed(
        CheckName::Hybrid,
        format!("there is no ML-DSA-65 leg on {classical}"),
    ))
}

fn rests_on(pack: &Proven) -> Vec<String> {
    let committee = &pack.committee;
    let header = pack.header();
    let chain = &pack.proof;
    let mut grounds: Vec<String> = pack
        .subjects
        .nodes
        .iter()
        .map(|(did, node)| describe(*did, node.as_ref()))
        .collect();
    grounds.push(format!(
        "a committee of {}, signing with {}",
        counted(committee.members.len(), "validator", "validators"),
        committee.scheme
    ));
    let earlier = [&chain.genesis_committee].into_iter().chain(
        chain
            .handovers
            .iter()
            .map(|handover| &handover.next_committee),
    );
    let earlier: Vec<_> = earlier.take(chain.handovers.len()).collect();
    if let Some(smallest) = earlier
        .iter()
        .map(|committee| committee.members.len())
        .min()
    {
        let classical = earlier
            .iter()
            .filter(|committee| committee.scheme == Scheme::Classical)
            .count();
        grounds.push(format!(
            "{}, the smallest of {}; {classical} handed over with Ed25519 alone",
            counted(earlier.len(), "earlier committee", "earlier committees"),
            counted(smallest, "validator", "validators"),
        ));
    }
    grounds.push(format!(
        "block {}, made at {}; the pack says nothing of later",
        header.height, header.time
    ));
    grounds
}

fn describe(did: Did, node: Option<&Node>) -> String {
    let Some(node) = node else {
        return format!("node {did}, which is not enrolled: no call that it served is here");
    };
    let vouchers = match node.enrolled_by {
        None => "the genesis lists it".into(),
        Some(decision) => format!(
            "{} vouched for it in decision {decision}",
            counted(node.vouched_by.len(), "validator", "validators")
        ),
    };
    let ending = match node.retirement {
        None => String::new(),
        Some(Retirement {
            height,
            forced_by: None,
        }) => format!("; it retired in block {height}"),
        Some(Retirement {
            forced_by: Some(decision),
            ..
        }) => format!("; decision {decision} retired it"),
    };
    format!(
        "node {did}, whose identity is {}; {vouchers}{ending}",
        node.identity.meaning()
    )
}
