//! The sessions that a node holds, and how far each has to reach.

use std::ops::Range;

use tenzro_audit::{Owner, Session, tree::TreeHead};
use tenzro_primitives::{Did, Timestamp};
use tenzro_runtime::{
    check::{check_line, check_signature},
    state::{State, StateError, keys},
};
use tenzro_store::{Mark, Store, StoredLine};

use super::Log;
use crate::lines::line_holding;

pub(crate) struct Sequence {
    pub(crate) session: Session,
    pub(crate) owner: Owner,
    /// As far as the log or the chain reaches, without what the admin log says is pruned or lost.
    pub(crate) seqs: Range<u64>,
    /// What the chain has fixed of it.
    pub(crate) head: Option<TreeHead>,
    pub(crate) lost: u64,
    /// Of the last entry that the chain has fixed.
    pub(crate) last_time: Timestamp,
}

impl Sequence {
    /// With the entry on either side, whose times show that no more belong to it.
    pub(crate) fn around(&self, range: &Range<u64>) -> Range<u64> {
        range.start.saturating_sub(1).max(self.seqs.start)
            ..self.seqs.end.min(range.end.saturating_add(1))
    }

    /// `None` if it is another node's.
    pub(crate) fn read(
        store: &Store,
        state: &impl State,
        node: Did,
        session: Session,
    ) -> Result<Option<Self>, StateError> {
        let id = session.id();
        let owner = state.owner(session.subject)?;
        let stored = store.log.stored_size(id).map_err(storage)?;
        let head = state.get(keys::Head { session: id })?;
        // A node that has moved to another identity still holds the sessions of the old one.
        if session.node != node && stored == 0 {
            return Ok(None);
        }
        let accounted = |mark| accounted_gap(store, state, node, owner.tenant, mark);
        let pruned = accounted(Mark::Pruned(id))?.unwrap_or_default();
        let lost = accounted(Mark::Lost(id))?;
        let committed = head.map_or(0, |head| head.size);
        let lost = lost.filter(|lost| lost.end == committed && !lost.is_empty());
        Ok(Some(Self {
            seqs: pruned.end..stored.max(lost.as_ref().map_or(committed, |lost| lost.start)),
            head: match &lost {
                Some(lost) => last_line_before(store, state, session, lost.start)?,
                None => head.map(|head| head.tree()),
            },
            lost: lost.map_or(0, |lost| lost.end - lost.start),
            last_time: head.map(|head| head.last_time).unwrap_or_default(),
            session,
            owner,
        }))
    }
}

/// Also how many there are on other nodes.
pub(crate) fn sequences(
    store: &Store,
    state: &impl State,
    node: Did,
    logs: &[Log],
) -> Result<(Vec<Sequence>, u64), StateError> {
    let mut found = Vec::new();
    let mut elsewhere = 0;
    let pending = store.log.pending_sessions().map_err(storage)?;
    for subject in subjects(state, logs)? {
        for session in sessions(store, state, node, subject, &pending)? {
            match Sequence::read(store, state, node, session)? {
                Some(sequence) if sequence.seqs.end + sequence.lost > 0 => found.push(sequence),
                Some(_) => {}
                None => elsewhere += 1,
            }
        }
    }
    Ok((found, elsewhere))
}

/// Those on chain, and those that have had no commit yet.
fn sessions(
    store: &Store,
    state: &impl State,
    node: Did,
    subject: Did,
    pending: &[Session],
) -> Result<Vec<Session>, StateError> {
    let mut sessions = state.sessions(subject)?;
    for session in store
        .lineage
        .sessions_among(subject, node, pending)
        .map_err(storage)?
    {
        if !sessions.contains(&session) {
            sessions.push(session);
        }
    }
    Ok(sessions)
}

fn subjects(state: &impl State, logs: &[Log]) -> Result<Vec<Did>, StateError> {
    let mut subjects = Vec::new();
    for log in logs {
        match *log {
            Log::Of(subject) => subjects.push(subject),
            Log::Agents(root) => {
                for index in 0..state
                    .get(keys::Account { owner: root })?
                    .map_or(0, |account| account.agents)
                {
                    subjects.push(state.require(keys::RootAgent { root, index })?);
                }
            }
        }
    }
    Ok(subjects)
}

/// Only a signed entry in the tenant's own admin log accounts for a gap, or an edit could pass for one.
fn accounted_gap(
    store: &Store,
    state: &impl State,
    node: Did,
    tenant: Did,
    mark: Mark,
) -> Result<Option<Range<u64>>, StateError> {
    let Some(signed) = store.log.marked(mark).ok().flatten() else {
        return Ok(None);
    };
    let is_in_place = store
        .log
        .entry(signed.entry.session.id(), signed.entry.seq)
        .is_ok_and(|stored| stored.as_ref() == Some(&signed));
    let is_among = |pending: &[Session]| {
        sessions(store, state, node, tenant, pending)
            .map(|known| known.contains(&signed.entry.session))
    };
    let is_in_admin_log = is_in_place
        && (is_among(&[])? || is_among(&store.log.pending_sessions().map_err(storage)?)?);
    let is_marked_so = Mark::of(&signed) == Some(mark);
    let authentic = check_signature(&store.chain(), state, signed)
        .ok()
        .filter(|_| is_in_admin_log && is_marked_so);
    Ok(authentic
        .and_then(|authentic| authentic.entry().gap())
        .map(|gap| gap.seqs))
}

/// The tree of the last committed line that ends by `size`.
fn last_line_before(
    store: &Store,
    state: &impl State,
    session: Session,
    size: u64,
) -> Result<Option<TreeHead>, StateError> {
    let holding = |seq| line_holding(store, &session, seq).map_err(storage);
    let Some(last) = holding(size)?.line.first.checked_sub(1) else {
        return Ok(None);
    };
    let StoredLine {
        line,
        commit,
        position,
        path,
    } = holding(last)?;
    check_line(&store.chain(), state, line, commit, position, &path)
        .map(|line| Some(line.tree()))
        .map_err(storage)
}

fn storage(error: impl ToString) -> StateError {
    StateError::Storage(error.to_string())
}
