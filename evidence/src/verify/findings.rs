//! Judges what authentic entries show. Checking is separate from judging: a finding changes no verdict.

use tenzro_audit::{Completion, Entry, Event};

use tenzro_runtime::check::Doubt;

use super::tally::Tally;
use crate::{Finding, FindingKind, Subject};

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
    // A call that ran counts as allowed, whatever its outcome says.
    if let Some(record) =
        in_force.filter(|_| call.outcome.is_allowed() || call.completion.is_some())
        && let Err(breach) = record.terms.cover(
            &entry.session.node,
            &call.upstream,
            &call.tool,
            call.decided_at,
        )
    {
        find(
            FindingKind::AllowedOutsideTerms,
            &format!("was allowed, though {breach}"),
        );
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
