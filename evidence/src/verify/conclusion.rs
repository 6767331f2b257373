//! From what the pass over the log counted to a verdict, and what that rests on.

use tenzro_primitives::{Did, Scheme};
use tenzro_runtime::{
    ChainProof,
    state::{NamedNode, Node, Retirement},
};

use super::{Checks, Request, Stop, record::Context, tally::Tally};
use crate::{
    CheckName, Report, Status, Verdict,
    report::{LIMITS, counted},
};

pub(super) fn conclude(
    checks: &mut Checks,
    tally: Tally,
    context: &Context<'_>,
    chain: &ChainProof,
    request: &Request,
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
        format!("{signed} signed by certified session keys"),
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
        check_hybrid(&tally, context)?;
        checks.pass(
            CheckName::Hybrid,
            "every entry and the block's certificate carry both legs".into(),
        );
    }
    if let Some(key) = context.state.unread() {
        return Err(Stop::Failed(
            CheckName::Subject,
            format!("{key} has nothing to do with the agent"),
        ));
    }
    let scope = scope(context);
    let (mut verdict, mut summary) = if tally.missing.is_empty() {
        checks.pass(
            CheckName::Completeness,
            "every entry that the chain has fixed is here".into(),
        );
        (
            Verdict::Verified,
            format!("{proven}, the whole record of {scope}"),
        )
    } else {
        checks.push(CheckName::Completeness, Status::Fail, tally.shortfall());
        (
            Verdict::Incomplete,
            format!("only a part of the record of {scope}"),
        )
    };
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
        verdict,
        summary,
        entries: tally.proven,
        tool_calls: tally.tool_calls,
        checks: std::mem::take(&mut checks.0),
        missing: tally.missing,
        disowned: tally.disowned,
        findings: tally.findings,
        unlisted: tally.unlisted,
        rests_on: rests_on(context, chain),
        does_not_prove: LIMITS,
    })
}

fn check_hybrid(tally: &Tally, context: &Context<'_>) -> Result<(), Stop> {
    let classical = if context.block.committee().scheme == Scheme::Classical {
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

/// The name is anyone's to choose, so it comes last and in quotes that it cannot close.
fn scope(context: &Context<'_>) -> String {
    let (subject, header) = (context.subject, context.block.header());
    let mut scope = format!(
        "{}, from its creation through {}, as of block {}",
        subject.agent,
        subject.closed_through(header.time),
        header.height
    );
    for (NamedNode { node, .. }, record) in &subject.nodes {
        match record {
            None => scope += &format!("; {node} may serve it and cannot record"),
            Some(Node {
                retirement:
                    Some(Retirement {
                        forced_by: Some(_), ..
                    }),
                closed_through,
                ..
            }) => {
                scope += &format!("; what {node} recorded after {closed_through} may be lost");
            }
            Some(_) => {}
        }
    }
    let naming = subject.terms.first().map(|record| {
        format!(
            ". Its root {} calls it {:?}",
            record.terms.root_did, record.terms.name
        )
    });
    scope + &naming.unwrap_or_default()
}

fn rests_on(context: &Context<'_>, chain: &ChainProof) -> Vec<String> {
    let (committee, header) = (context.block.committee(), context.block.header());
    let mut grounds: Vec<String> = context
        .subject
        .nodes
        .iter()
        .map(|(named, node)| describe(named.node, node.as_ref()))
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
