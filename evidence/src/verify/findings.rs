//! Judges what authentic entries show. Checking is separate from judging: a finding changes no verdict.

use std::time::Duration;

use tenzro_audit::{Completion, Entry, Event, MAX_CALL_TIME};

use tenzro_runtime::check::Doubt;

use super::tally::Tally;
use crate::{Finding, FindingKind, Subject};

/// For a block to reach a node, and for two clocks to differ.
const SLACK: Duration = Duration::from_secs(60);

pub(super) fn judge(subject: &Subject, entry: &Entry, doubt: Option<Doubt>, tally: &mut Tally) {
    if let Some(Doubt::Compromised(compromise)) = doubt {
        tally.disown(entry, compromise);
    }
    let Event::ToolCall(call) = &entry.event;
    let mut find = |kind, what: &str| {
        let detail = format!("the call of {}/{} {what}", call.upstream, call.tool);
        tally.find(Finding {
            kind,
            session: entry.session.id(),
            seq: entry.seq,
            detail,
        });
    };
    let versions = subject
        .terms
        .partition_point(|record| record.height <= call.decided_height);
    let in_force = subject.terms[..versions].last();
    if in_force.map(|record| record.principal()) != Some(call.principal) {
        find(
            FindingKind::WrongPrincipal,
            "does not name the Terms that were in force",
        );
    }
    // The node names the time of its decision, but only a crash delays an entry beyond the longest call.
    let decided_at = match call.completion {
        Some(Completion::Interrupted) => call.decided_at,
        _ => call.decided_at.max(entry.time.minus(MAX_CALL_TIME + SLACK)),
    };
    // A call that ran counts as allowed, whatever its outcome says.
    if let Some(record) =
        in_force.filter(|_| call.outcome.is_allowed() || call.completion.is_some())
    {
        if let Err(breach) =
            record
                .terms
                .cover(&entry.session.node, &call.upstream, &call.tool, decided_at)
        {
            find(
                FindingKind::AllowedOutsideTerms,
                &format!("was allowed, though {breach}"),
            );
        }
        if let Some(next) = subject
            .terms
            .get(versions)
            .filter(|next| decided_at.since(next.time) > SLACK)
        {
            find(
                FindingKind::StaleDecision,
                &format!(
                    "was allowed under Terms that were replaced at {}",
                    next.time
                ),
            );
        }
    }
    match doubt {
        Some(doubt @ Doubt::Barred(_)) => find(
            FindingKind::BarredIdentity,
            &format!("is in doubt: {doubt}"),
        ),
        Some(doubt @ Doubt::LateClassical) => find(
            FindingKind::LateClassicalEntry,
            &format!("is in doubt: {doubt}"),
        ),
        Some(Doubt::Compromised(_)) | None => {}
    }
    if call.completion == Some(Completion::Interrupted) {
        find(
            FindingKind::InterruptedCall,
            "was interrupted, and may have taken effect",
        );
    }
}
