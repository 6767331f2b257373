//! The words in which a verdict says what was shown, and what was not.

use std::collections::BTreeSet;

use super::{Proven, lapses, tally::Tally};
use crate::{FindingKind, Target, report::counted};

/// The findings list the rest.
const MAX_LAPSES_NAMED: usize = 3;

/// For a pack that lacks nothing of its own scope. It is the whole record only if nothing lies outside it, or may be lost.
pub(super) fn extent(pack: &Proven, tally: &Tally) -> &'static str {
    let has_unrecorded = tally
        .finding_counts
        .contains_key(&FindingKind::UnrecordedCalls);
    if tally.earlier > 0 || tally.later > 0 {
        "all that the chain has for one period"
    } else if has_unrecorded || !doubts(pack).is_empty() {
        "all that the chain has"
    } else {
        "the whole record"
    }
}

/// The name is anyone's to choose, so it comes last and in quotes that it cannot close.
pub(super) fn scope(pack: &Proven, tally: &Tally) -> String {
    let start = pack
        .scope
        .period
        .from
        .map_or("its creation".into(), |from| from.to_string());
    let period = format!(
        "from {start} through {}, as of block {}",
        pack.end(),
        pack.header().height
    );
    let mut clauses = vec![format!("{}, {period}", subject(pack))];
    for (count, side) in [(tally.earlier, "earlier"), (tally.later, "later")] {
        let entries = counted(
            count,
            &format!("{side} entry lies"),
            &format!("{side} entries lie"),
        );
        clauses.extend((count > 0).then(|| format!("{entries} outside this period")));
    }
    clauses.extend(doubts(pack).into_iter().take(MAX_LAPSES_NAMED));
    if tally
        .finding_counts
        .contains_key(&FindingKind::UnrecordedCalls)
    {
        clauses.push("a node says that it has served calls without a record".into());
    }
    clauses.join("; ") + &naming(pack).unwrap_or_default()
}

fn subject(pack: &Proven) -> String {
    match pack.scope.target {
        Target::Agent(did) if is_admin_log(pack) => format!("the admin log of {did}"),
        target => target.to_string(),
    }
}

fn is_admin_log(pack: &Proven) -> bool {
    pack.subjects
        .list
        .iter()
        .all(|subject| subject.root().is_none())
}

/// A restore from before the Terms named the node is no finding. An agent of the same name may still have been lost in it.
fn doubts(pack: &Proven) -> BTreeSet<String> {
    let sessions = pack
        .subjects
        .sessions()
        .filter(|(subject, session, _)| session.generation > 0 && !subject.is_break(session));
    let restores = sessions.map(|(_, session, _)| {
        format!(
            "node {} was restored from a backup at {}, and nothing is known of the time before",
            session.node,
            session.restored_at()
        )
    });
    lapses::of(pack)
        .into_iter()
        .map(|finding| finding.detail)
        .chain(restores)
        .collect()
}

fn naming(pack: &Proven) -> Option<String> {
    let subjects = &pack.subjects.list;
    Some(match pack.scope.target {
        Target::Agent(_) if is_admin_log(pack) => {
            ". An admin log has no calls: for those of a root's agents, export with --root".into()
        }
        Target::Agent(_) => format!(
            ". Its root {} calls it {:?}",
            subjects.first()?.root()?,
            subjects.first()?.name()?
        ),
        Target::Root(_) => format!(". It has {}", counted(subjects.len(), "agent", "agents")),
    })
}
