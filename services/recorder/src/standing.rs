//! Whether the node may take on a new call. One that is under way gets its entry regardless.

use std::sync::atomic::Ordering;

use tenzro_runtime::state::{Node, State, keys};

use crate::{RecorderError, Shared};

pub(crate) fn check(shared: &Shared) -> Result<(), RecorderError> {
    check_moment(shared)?;
    check_level(shared)
}

/// What can change between two blocks.
pub(crate) fn check_moment(shared: &Shared) -> Result<(), RecorderError> {
    if shared.is_retiring.load(Ordering::SeqCst) {
        return Err(RecorderError::Retired);
    }
    let setup = &shared.setup;
    if let Some(seconds) = setup.submitter.clock_error_s() {
        return Err(RecorderError::Clock(seconds));
    }
    if let Some(cause) = setup.submitter.hindrance() {
        return Err(RecorderError::Hindered(cause));
    }
    let age = setup
        .max_state_age
        .map(|limit| (setup.clock.now().since(setup.store.tip().time), limit));
    match age {
        Some((age, limit)) if age > limit => Err(RecorderError::Stale {
            age_s: age.as_secs(),
            limit_s: limit.as_secs(),
        }),
        _ => Ok(()),
    }
}

/// What only a block can change.
pub(crate) fn check_level(shared: &Shared) -> Result<(), RecorderError> {
    check_sole_copy(shared, &registration(shared)?)?;
    let level = registration(shared)?.identity;
    let state = shared.setup.store.latest_state();
    let is_admitted = state
        .require(keys::Eras {})?
        .at(state.height())
        .admits(level);
    is_admitted
        .then_some(())
        .ok_or(RecorderError::Barred(level))
}

/// A commit is counted on disk before it is sent, so `record` has to be read before that count is.
pub(crate) fn check_sole_copy(shared: &Shared, record: &Node) -> Result<(), RecorderError> {
    if record.commits > shared.setup.store.lineage.commits_signed(shared.node)? {
        shared.fail(RecorderError::AnotherCopy);
        return Err(RecorderError::AnotherCopy);
    }
    Ok(())
}

/// The node's record, while it may commit.
pub(crate) fn registration(shared: &Shared) -> Result<Node, RecorderError> {
    let record = shared
        .setup
        .store
        .latest_state()
        .get(keys::Node { node: shared.node })?
        .ok_or(RecorderError::NotEnrolled)?;
    record
        .retirement
        .is_none()
        .then_some(record)
        .ok_or(RecorderError::Retired)
}
