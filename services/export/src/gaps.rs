//! Why a node may not have all that happened in a window. It is said before anyone takes silence for an answer.

use std::collections::BTreeSet;

use tenzro_audit::Session;
use tenzro_primitives::Did;
use tenzro_runtime::state::{State, keys};
use tenzro_store::Store;

use crate::{ExportError, Window, lines::line_holding};

/// For a tenant's agents, or for one of them.
pub fn gaps_under(
    store: &Store,
    tenant: Did,
    only: Option<Did>,
    window: Window,
) -> Result<Vec<String>, ExportError> {
    let state = store.latest_state();
    let absent = store.absent_members().into_iter();
    let mut gaps: BTreeSet<String> = absent
        .map(|member| {
            format!("the member {member} of the pool does not answer, and its entries are left out")
        })
        .collect();
    let count = state
        .get(keys::Account { owner: tenant })?
        .map_or(0, |account| account.agents);
    let agents = match only {
        Some(agent) => vec![agent],
        None => (0..count)
            .map(|index| {
                state.require(keys::RootAgent {
                    root: tenant,
                    index,
                })
            })
            .collect::<Result<_, _>>()?,
    };
    for agent in agents {
        let sessions = state.sessions(agent)?;
        for session in &sessions {
            gaps.extend(pruned(store, session, window)?);
            gaps.extend(restored(store, session, &sessions, window)?);
        }
    }
    Ok(gaps.into_iter().collect())
}

fn pruned(store: &Store, session: &Session, window: Window) -> Result<Option<String>, ExportError> {
    let Some(last) = store.prunings.first_kept(session.id())?.checked_sub(1) else {
        return Ok(None);
    };
    let start = line_holding(store, session, 0)?.line.first_time;
    let end = line_holding(store, session, last)?.line.last_time;
    Ok((start <= window.to && window.from <= end).then(|| {
        "entries of this period are archived and pruned, and the operator's archives have them"
            .into()
    }))
}

/// What was lost lies between the last entry that the node still has of an earlier session, and the restore.
fn restored(
    store: &Store,
    session: &Session,
    all: &[Session],
    window: Window,
) -> Result<Option<String>, ExportError> {
    let restored_at = session.restored_at();
    if session.generation == 0
        || restored_at < window.from
        || store.log.stored_size(session.id())? == 0
    {
        return Ok(None);
    }
    let mut known_through = store
        .latest_state()
        .named_since(session.subject, session.node)?;
    for earlier in all
        .iter()
        .filter(|other| other.node == session.node && other.generation < session.generation)
    {
        known_through = known_through.max(
            store
                .log
                .last_entry(earlier.id())?
                .map(|last| last.entry.time),
        );
    }
    let may_lack = known_through <= Some(window.to.min(restored_at.plus_millis(999)));
    Ok(may_lack.then(|| format!("the node was restored from a backup at {restored_at}, and what it had recorded since that backup is lost")))
}
