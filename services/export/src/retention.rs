//! Which entries may be pruned.

use std::time::Duration;

use tenzro_audit::{Pruning, Session, tree::HashSource};
use tenzro_primitives::{Did, DidKind, Digest, Timestamp};
use tenzro_runtime::state::{State, keys};
use tenzro_store::Store;

use crate::{
    ExportError,
    lines::{first_line, line_holding},
};

/// Over half a year, whichever months it has.
const MIN_RETENTION: Duration = Duration::from_secs(183 * 24 * 3600);

/// Whole committed lines at the start of what a session still has.
#[derive(Clone, Copy, Debug)]
pub struct Prunable {
    pub session: Session,
    pub first: u64,
    pub count: u64,
    pub from: Timestamp,
    pub to: Timestamp,
}

pub fn check_age(before: Timestamp, now: Timestamp) -> Result<(), ExportError> {
    let latest = now.minus(MIN_RETENTION);
    if before > latest {
        Err(ExportError::TooYoung(latest))
    } else {
        Ok(())
    }
}

/// What is older than `before`. The admin logs are kept for good, since they account for the rest.
pub fn prunable(
    store: &Store,
    session: Session,
    before: Timestamp,
    now: Timestamp,
) -> Result<Option<Prunable>, ExportError> {
    check_age(before, now)?;
    let id = session.id();
    let first = store.prunings.first_kept(session.id())?;
    let held = store.log.stored_size(id)?;
    let committed = store
        .latest_state()
        .get(keys::Head { session: id })?
        .map_or(0, |head| head.size);
    let end = first_line(store, &session, committed, |line| {
        before <= line.last_time || held < line.end()
    })?;
    if session.subject.kind() != DidKind::Agent || end <= first {
        return Ok(None);
    }
    let from = line_holding(store, &session, first)?.line.first_time;
    let to = line_holding(store, &session, end - 1)?.line.last_time;
    Ok(Some(Prunable {
        session,
        first,
        count: end - first,
        from,
        to,
    }))
}

impl Prunable {
    /// What the admin log is to say.
    pub fn pruning(&self, store: &Store, archive: Digest, by: Did) -> Result<Pruning, ExportError> {
        let session = self.session.id();
        let entries = self.first + self.count;
        let last = store.log.entry(session, entries - 1)?.ok_or_else(|| {
            tenzro_store::StoreError::Damaged(format!("entry {} of session {session}", entries - 1))
        })?;
        Ok(Pruning {
            session,
            entries,
            last_hash: last.hash,
            frontier: store
                .log
                .session_tree(session)
                .frontier(entries)?
                .peaks()
                .to_vec(),
            archive,
            by,
        })
    }
}
