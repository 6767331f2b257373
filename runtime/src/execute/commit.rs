//! A node fixes its sessions on chain.
//!
//! Every validator checks that a line extends its session's head, so not even the node's own key
//! can rewrite what is committed. Lines are judged one by one: a bad one costs no other agent its
//! evidence.

use tenzro_audit::{
    Commit, CommitLine, Line, MAX_COMMIT_LINES, SessionId,
    tree::{MemoryTree, TreeHead},
};
use tenzro_primitives::{Did, Timestamp};

use super::{AcceptedCommit, Context, LineRefusal, Overlay, TransactionError};
use crate::state::{CommitRecord, NamedNode, Node, SessionHead, State, StateError, keys};

/// Every session is listed in every pack of its agent, so no node may open them without end.
const MAX_GENERATIONS: usize = 64;

pub(super) fn commit(
    context: &Context,
    state: &mut Overlay<'_, impl State>,
    node: Did,
    commit: &Commit,
    refused: &mut Vec<(SessionId, LineRefusal)>,
) -> Result<AcceptedCommit, TransactionError> {
    let record = super::nodes::active_node(state, node)?;
    check_commit(context, &record, commit)?;
    let mut lines = Vec::new();
    for candidate in &commit.lines {
        match take_line(state, node, record.closed_through, candidate)? {
            Ok(()) => lines.push(candidate.line.clone()),
            Err(refusal) => refused.push((candidate.line.session.id(), refusal)),
        }
    }
    let tree: MemoryTree = lines
        .iter()
        .map(|line| context.chain.statement(line).digest())
        .collect();
    let TreeHead { size, root } = tree.head();
    let number = commit.number;
    state.put(
        keys::Commit { node, number },
        CommitRecord {
            lines: size,
            root,
            height: context.height,
            time: context.time,
        },
    );
    state.put(
        keys::Node { node },
        Node {
            commits: number + 1,
            closed_through: commit.closed_through,
            ..record
        },
    );
    Ok(AcceptedCommit {
        node,
        number,
        lines,
    })
}

fn check_commit(context: &Context, node: &Node, commit: &Commit) -> Result<(), TransactionError> {
    if commit.number != node.commits {
        return Err(TransactionError::CommitNumber {
            expected: node.commits,
            found: commit.number,
        });
    }
    if commit.lines.len() > MAX_COMMIT_LINES {
        return Err(TransactionError::TooManyLines);
    }
    if commit.closed_through < node.closed_through {
        return Err(TransactionError::Reopens);
    }
    // A line from a fast clock will be good later. Refusing it alone would close its time for
    // good, so the whole commit waits.
    let latest = context.time.plus(context.rules.clock_skew());
    if commit.closed_through > latest
        || commit
            .lines
            .iter()
            .any(|candidate| candidate.line.last_time > latest)
    {
        return Err(TransactionError::AheadOfTheChain);
    }
    Ok(())
}

fn take_line(
    state: &mut Overlay<'_, impl State>,
    node: Did,
    closed_through: Timestamp,
    CommitLine { line, consistency }: &CommitLine,
) -> Result<Result<(), LineRefusal>, StateError> {
    let key = keys::Head {
        session: line.session.id(),
    };
    let old = state.get(key)?;
    let new = SessionHead {
        size: line.end(),
        root: line.root,
        last_time: line.last_time,
    };
    let old_tree = old.map_or(TreeHead::EMPTY, |head| head.tree());
    let verdict = if line.session.node != node {
        Err(LineRefusal::AnotherNode)
    } else if line.count == 0 {
        Err(LineRefusal::Empty)
    } else if line.first != old_tree.size {
        Err(LineRefusal::NotNext)
    } else if !new.tree().extends(&old_tree, consistency) {
        Err(LineRefusal::DoesNotExtend)
    } else if line.first_time <= closed_through {
        Err(LineRefusal::BackDated)
    } else if goes_back(line, old.as_ref()) {
        Err(LineRefusal::TimeGoesBack)
    } else if old.is_none() {
        open_session(state, line)?
    } else {
        Ok(())
    };
    Ok(verdict.map(|()| state.put(key, new)))
}

fn goes_back(line: &Line, head: Option<&SessionHead>) -> bool {
    line.last_time < line.first_time || head.is_some_and(|head| line.first_time < head.last_time)
}

/// A stranger who could open a session would make the agent's packs incomplete forever.
fn open_session(
    state: &mut Overlay<'_, impl State>,
    line: &Line,
) -> Result<Result<(), LineRefusal>, StateError> {
    let session = line.session;
    let subject = line.session.subject;
    let mut record = state.get(keys::Lists { subject })?.unwrap_or_default();
    // A node keeps its own admin log.
    if subject == session.node && record.named(subject).is_none() {
        record.nodes.push(NamedNode {
            node: subject,
            since: line.first_time,
        });
    }
    let nodes = state.nodes_of(&record)?;
    match nodes.iter().find(|named| named.node == session.node) {
        None => return Ok(Err(LineRefusal::NotNamed)),
        Some(named) if line.first_time < named.since => return Ok(Err(LineRefusal::BeforeNamed)),
        Some(_) => {}
    }
    // Generation 0 can be opened only once, so it needs no count.
    if session.generation > 0 {
        let restored = state
            .sessions(subject)?
            .into_iter()
            .filter(|other| other.node == session.node && other.generation > 0);
        if restored.count() + 1 >= MAX_GENERATIONS {
            return Ok(Err(LineRefusal::TooManyGenerations));
        }
    }
    state.put(
        keys::SubjectSession {
            subject,
            index: record.sessions,
        },
        session,
    );
    record.sessions += 1;
    state.put(keys::Lists { subject }, record);
    Ok(Ok(()))
}
