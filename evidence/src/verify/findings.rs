//! Judges what authentic entries show. Checking is separate from judging: a finding changes no verdict.

use std::time::Duration;

use tenzro_audit::{AdminAction, Completion, Entry, MAX_CALL_TIME, ToolCall};
use tenzro_primitives::{Did, Timestamp};
use tenzro_runtime::{
    Terms,
    check::{Authentic, CommittedLine, Doubt},
    state::{State, TermsRecord, keys},
};

use super::{Proven, approvals::Approvals, tally::Tally};
use crate::{Finding, FindingKind, Subject, report::counted};

/// For a block to reach a node, and for two clocks to differ.
pub(super) const SLACK: Duration = Duration::from_secs(60);

/// The longest epoch that governance can set, and five minutes for its commit.
const LATEST_COMMIT: Duration = Duration::from_secs(65 * 60);

type Found = Vec<(FindingKind, String)>;

/// For the entries of one line.
pub(super) struct Judge<'a> {
    pub(super) pack: &'a Proven,
    pub(super) subject: &'a Subject,
    pub(super) line: &'a CommittedLine,
}

impl Judge<'_> {
    /// For every entry, since one outside the period can hold, grant or use an approval.
    pub(super) fn follow(
        &self,
        authentic: &Authentic,
        approvals: &mut Approvals,
        has_no_gap: bool,
    ) -> Found {
        let entry = authentic.entry();
        let mut found = Found::new();

        if let Some(call) = entry.event.call() {
            // The approval may be in what the pack leaves out.
            judge_call(
                self,
                entry,
                call,
                has_no_gap.then_some(approvals),
                &mut found,
            );
        }
        found
    }

    /// The findings of an entry in the period.
    pub(super) fn report(
        &self,
        authentic: &Authentic,
        is_first_of_line: bool,
        mut found: Found,
        tally: &mut Tally,
    ) -> Vec<Finding> {
        let entry = authentic.entry();
        let committed = self.line.commit().time;
        if let Some(AdminAction::Unrecorded { calls }) = entry.admin_action() {
            let calls = counted(*calls, "call", "calls");
            found.push((
                FindingKind::UnrecordedCalls,
                format!("says that the node has served {calls} of this agent without a record"),
            ));
        }
        if is_first_of_line && committed.since(entry.time) > LATEST_COMMIT {
            found.push((FindingKind::LateCommitment, format!("is dated {}, and the node could change it and the rest of its line until {committed}", entry.time)));
        }
        match Doubt::of(authentic, self.line, &self.pack.subjects.eras) {
            Some(Doubt::Compromised(compromise)) => tally.disown(entry, compromise),
            Some(doubt @ Doubt::Barred(_)) => {
                found.push((FindingKind::BarredIdentity, format!("is in doubt: {doubt}")))
            }
            Some(doubt @ Doubt::LateClassical) => found.push((
                FindingKind::LateClassicalEntry,
                format!("is in doubt: {doubt}"),
            )),
            None => {}
        }
        let finding = |(kind, what)| {
            let noun = entry.event.call().map_or("an entry".into(), |call| {
                format!("the call of {}/{}", call.upstream, call.tool)
            });
            Finding {
                kind,
                agent_did: self.subject.agent,
                node: entry.session.node,
                time: entry.time,
                session: Some(entry.session.id()),
                seq: Some(entry.seq),
                detail: format!("{noun} {what}"),
            }
        };
        found.into_iter().map(finding).collect()
    }
}

fn judge_call(
    context: &Judge<'_>,
    entry: &Entry,
    call: &ToolCall,
    approvals: Option<&mut Approvals>,
    found: &mut Found,
) {
    let subject = context.subject;
    let (before, later) = subject.terms.split_at(
        subject
            .terms
            .partition_point(|record| record.height <= call.decided_height),
    );
    if before.last().map(TermsRecord::principal) != Some(call.principal) {
        found.push((
            FindingKind::WrongPrincipal,
            "does not name the Terms that were in force".into(),
        ));
    }
    // The node names the time of its decision, but only a crash delays an entry beyond the longest call.
    let mut decided_at = call.decided_at.max(entry.time.minus(MAX_CALL_TIME + SLACK));
    if call.completion == Some(Completion::Interrupted) {
        decided_at = call.decided_at;
        found.push((
            FindingKind::InterruptedCall,
            "was interrupted, and may have taken effect".into(),
        ));
    }
    // A call that ran counts as allowed, whatever its outcome says.
    let Some(TermsRecord { terms, .. }) = before
        .last()
        .filter(|_| call.outcome.is_allowed() || call.completion.is_some())
    else {
        return;
    };
    let node = entry.session.node;
    let name = pool_of(context, terms, node, decided_at).unwrap_or(node);
    if let Err(breach) = terms.cover(&name, &call.upstream, &call.tool, decided_at) {
        found.push((
            FindingKind::AllowedOutsideTerms,
            format!("was allowed, though {breach}"),
        ));
    }
    if let Some(next) = later
        .first()
        .filter(|next| decided_at.since(next.time) > SLACK)
    {
        found.push((
            FindingKind::StaleDecision,
            format!(
                "was allowed under Terms that were replaced at {}",
                next.time
            ),
        ));
    }
    found.extend(after_halt(subject, terms.root_did, call, decided_at));
    if let Some(approvals) =
        approvals.filter(|_| terms.holds_for_approval(&call.upstream, &call.tool))
        && let Err((kind, lack)) = approvals.spend(context, terms, (entry, call), decided_at)
    {
        found.push((kind, format!("needed an approval, and {lack}")));
    }
}

/// A pool of these Terms that the node was in at the time. Joining one later excuses nothing.
fn pool_of(context: &Judge<'_>, terms: &Terms, node: Did, time: Timestamp) -> Option<Did> {
    let was_in = |pool: &Did| {
        let record = context.pack.state.get(keys::Pool { pool: *pool });
        let mut members = record.into_iter().flatten().flat_map(|pool| pool.members);
        members.any(|member| member.node == node && member.since.since(time) <= SLACK)
    };
    terms
        .nodes
        .iter()
        .copied()
        .filter(|named| named.is_pool())
        .find(was_in)
}

/// A block binds a call that was decided on it, or well after it.
fn after_halt(
    subject: &Subject,
    root: Did,
    call: &ToolCall,
    decided_at: Timestamp,
) -> Option<(FindingKind, String)> {
    let binds = |at: tenzro_runtime::state::Moment| {
        at.height <= call.decided_height || decided_at.since(at.time) > SLACK
    };
    let halts = subject.halts[..subject.halts.partition_point(|record| binds(record.at))]
        .last()
        .map(|record| record.after);
    let is_root_revoked = subject
        .roots
        .get(&root)
        .and_then(|root| root.revoked)
        .is_some_and(binds);
    let halt = halts.unwrap_or_default().halt(is_root_revoked)?;
    Some((
        FindingKind::AllowedAfterHalt,
        format!("was allowed, though {halt}"),
    ))
}
