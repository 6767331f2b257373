//! Proofs of single entries, and answers to `tenzro_verifyEvidence`.

use tenzro_audit::{AuditItem, Inclusion, SessionId};
use tenzro_runtime::state::{State, keys};
use tenzro_runtime::{
    check,
    check::{Answer, AnswerProof, Item},
    state::Recording,
};
use tenzro_store::{Store, StoredLine};

use crate::ExportError;

/// An entry of this node with its path to the chain, or `None` until it is committed.
pub fn audit_item(
    store: &Store,
    session: SessionId,
    seq: u64,
) -> Result<Option<AuditItem>, ExportError> {
    let (Some(entry), Some(stored)) = (
        store.log.entry(session, seq)?,
        store.blocks.line_holding(session, seq)?,
    ) else {
        return Ok(None);
    };
    let StoredLine {
        line,
        commit,
        position,
        path,
    } = stored;
    // Its block may be stored, and not shown yet.
    if store
        .latest_state()
        .get(keys::Head { session })?
        .is_none_or(|head| head.size < line.end())
    {
        return Ok(None);
    }
    let entry_path = store.log.inclusion_path(session, seq, line.end())?;
    Ok(Some(AuditItem {
        entry,
        inclusion: Some(Inclusion {
            entry_path,
            line,
            commit,
            position,
            line_path: path,
        }),
    }))
}

/// Checks the items at the latest block. An entry that comes without its path gets it from
/// this node's log, if it is there.
pub fn answer(
    store: &Store,
    mut items: Vec<Item>,
    with_proof: bool,
) -> Result<Answer, ExportError> {
    for item in &mut items {
        if let Item::Audit(item) = item
            && item.inclusion.is_none()
        {
            let entry = &item.entry.entry;
            let known = audit_item(store, entry.session.id(), entry.seq)?;
            // The path of another entry would tell a stranger about it.
            item.inclusion = known
                .filter(|known| known.entry.hash == item.entry.hash)
                .and_then(|known| known.inclusion);
        }
    }
    let header = store.tip();
    let state = store.states.at(header.height);
    let recording = Recording::new(&state);
    let mut answer = check::answer(&store.chain(), &recording, &header, &items)?;
    if with_proof {
        answer.proof = Some(AnswerProof {
            chain: store.blocks.chain_proof(header.height)?,
            state: recording.into_witnesses()?,
            items,
        });
    }
    Ok(answer)
}
