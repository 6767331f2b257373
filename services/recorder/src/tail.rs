//! The end of one session: all that it takes to append to it.

use tenzro_audit::{
    ChainHash, Owner, Session,
    tree::{Frontier, HashSource},
};
use tenzro_primitives::Digest;
use tenzro_runtime::state::{State, keys};
use tenzro_store::Store;

use crate::RecorderError;

pub(crate) struct Tail {
    pub(crate) frontier: Frontier,
    pub(crate) last_hash: Digest,
    pub(crate) last_chain_hash: Option<ChainHash>,
    pub(crate) owner: Owner,
    /// Whether the store lists the session as having something to commit.
    pub(crate) is_pending: bool,
}

impl Tail {
    /// Refuses a log that the chain is ahead of. Appending to it would sign a `seq` a second time.
    pub(crate) fn load(store: &Store, session: Session) -> Result<Self, RecorderError> {
        let owner = store.latest_state().owner(session.subject)?;
        let session = session.id();
        let (size, last_hash) = match store.log.last_entry(session)? {
            Some(last) => (last.entry.seq + 1, last.hash),
            None => store
                .prunings
                .of(session)?
                .map_or((0, Digest::ZERO), |pruning| {
                    (pruning.entries, pruning.last_hash)
                }),
        };
        let tree = store.log.session_tree(session);
        if let Some(head) = store.latest_state().get(keys::Head { session })?
            && (head.size > size || tree.frontier(head.size)?.head() != head.tree())
        {
            return Err(RecorderError::ChainAhead(session));
        }
        Ok(Self {
            frontier: tree.frontier(size)?,
            last_hash,
            last_chain_hash: size
                .checked_sub(1)
                .map(|seq| store.log.chain_hash(session, seq))
                .transpose()?
                .flatten(),
            owner,
            is_pending: false,
        })
    }
}
