//! Finds a session's committed lines in the store.

use tenzro_audit::{Line, Session};
use tenzro_store::{Store, StoreError, StoredLine};

/// Where the first line starts that `holds` is true of, or else `size`. It is true of all later lines too.
pub(crate) fn first_line(
    store: &Store,
    session: &Session,
    size: u64,
    holds: impl Fn(&Line) -> bool,
) -> Result<u64, StoreError> {
    let mut low = 0;
    let mut high = size;
    while low < high {
        let line = line_holding(store, session, low.midpoint(high))?.line;
        (low, high) = if holds(&line) {
            (low, line.first)
        } else {
            (line.end(), high)
        };
    }
    Ok(low)
}

pub(crate) fn line_holding(
    store: &Store,
    session: &Session,
    seq: u64,
) -> Result<StoredLine, StoreError> {
    store
        .blocks
        .line_holding(session.id(), seq)?
        .ok_or_else(|| {
            StoreError::Damaged(format!(
                "the line of entry {seq} of session {}",
                session.id()
            ))
        })
}
