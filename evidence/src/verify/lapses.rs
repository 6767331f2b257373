//! Findings that the chain's state shows, and no entry. Each says that calls may have been made which no pack can have,
//! so each is in every pack of the agent, whatever its period.

use std::collections::BTreeSet;

use tenzro_primitives::Did;
use tenzro_runtime::state::{Node, Retirement};

use super::Proven;
use crate::{Finding, FindingKind, Subject};

/// A node's own lapse is found once, with the first subject that names it.
pub(super) fn of(pack: &Proven) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut seen = BTreeSet::new();
    for subject in &pack.subjects.list {
        found.extend(breaks(subject));
        let nodes = subject.nodes.iter().filter(|named| seen.insert(named.node));
        found.extend(nodes.filter_map(|named| of_node(pack, subject, named.node)));
    }
    found
}

fn breaks(subject: &Subject) -> impl Iterator<Item = Finding> {
    let sessions = subject.sessions.iter().map(|(session, _)| session);
    sessions.filter(|session| subject.is_break(session)).map(|session| Finding {
        kind: FindingKind::SessionBreak,
        agent_did: subject.agent,
        node: session.node,
        time: session.restored_at(),
        session: Some(session.id()),
        seq: Some(0),
        detail: format!("node {} was restored from a backup at {}, and what it had done since that backup may be lost", session.node, session.restored_at()),
    })
}

fn of_node(pack: &Proven, subject: &Subject, node: Did) -> Option<Finding> {
    let (kind, time, detail) = match pack.subjects.nodes.get(&node)? {
        None => (
            FindingKind::NodeCannotRecord,
            pack.header().time,
            format!("{node} may serve it and cannot record"),
        ),
        Some(Node {
            retirement: Some(Retirement {
                forced_by: Some(_), ..
            }),
            closed_through,
            ..
        }) => (
            FindingKind::ForcedRetirement,
            *closed_through,
            format!("what {node} recorded after {closed_through} may be lost"),
        ),
        Some(_) => return None,
    };
    Some(Finding {
        kind,
        agent_did: subject.agent,
        node,
        time,
        session: None,
        seq: None,
        detail,
    })
}
