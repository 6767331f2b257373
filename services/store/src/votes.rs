//! What the consensus engine must find again after a restart: undecided proposals, and its latest vote.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::Height;

use crate::{
    batch::Batch,
    column::Column,
    database::{Database, numbered, values},
    error::StoreError,
};

const VOTE_KEY: &[u8] = b"vote";

/// A vote that this node's validator has sent out.
#[derive(Clone, Debug, Encode, Decode)]
pub struct SentVote {
    pub height: Height,
    /// As the engine's log has it.
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Votes {
    pub(crate) database: Arc<Database>,
}

impl Votes {
    /// Keeps a proposal until its height is decided, so that a restart finds what it voted on.
    pub fn write_proposal(
        &self,
        height: Height,
        id: &impl Encode,
        proposal: &impl Encode,
    ) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.put(
            Column::Proposals,
            &[numbered(&[], height.0), id.encode()].concat(),
            &proposal.encode(),
        )?;
        batch.sync()
    }

    pub fn proposals<T: Decode>(&self, height: Height) -> Result<Vec<T>, StoreError> {
        let prefix = numbered(&[], height.0);
        let damaged = |_| StoreError::Damaged(format!("a proposal for block {height}"));
        let rows = values(
            self.database
                .scan::<Vec<u8>>(Column::Proposals, &prefix, &prefix)?,
        );
        rows.map(|bytes| T::decode(&mut bytes?.as_slice()).map_err(damaged))
            .collect()
    }

    /// It is not synced, so it can lag behind the engine's log of votes and never lead.
    pub fn note(&self, vote: &SentVote) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.put(Column::Meta, VOTE_KEY, vote)?;
        batch.write_unsynced()
    }

    pub fn latest(&self) -> Result<Option<SentVote>, StoreError> {
        self.database.get(Column::Meta, VOTE_KEY)
    }

    /// For a node that gives up its log of votes.
    pub(crate) fn stage_forgetting(batch: &mut Batch<'_>) -> Result<(), StoreError> {
        batch.delete(Column::Meta, VOTE_KEY)
    }
}
