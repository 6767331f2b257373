//! What holds for an agent on this node alone: a stop, revoked tokens, and how many of its calls have no entry.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use parking_lot::Mutex;
use tenzro_primitives::{Did, Digest};

use crate::{batch::Batch, facts::Topic};
use crate::{
    column::Column,
    database::{Database, values},
    error::StoreError,
    memo::Memo,
};

const UNRECORDED_KEY: &[u8] = b"unrecorded";

/// What holds for an agent on this node alone. An agent has one from its first token on.
#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct LocalAgent {
    pub is_stopped: bool,
    /// Tokens of an earlier generation are revoked.
    pub token_generation: u32,
    /// The latest version of its Terms whose coming expiry was announced.
    pub warned_of: u32,
}

#[derive(Clone)]
pub struct Agents {
    pub(crate) database: Arc<Database>,
    pub(crate) rows: Arc<Memo<Did, Option<LocalAgent>>>,
    pub(crate) revocations: Arc<Memo<(Did, Digest), bool>>,
    /// Held while a row is read, changed and written back.
    pub(crate) editing: Arc<Mutex<()>>,
    pub(crate) stops: tokio::sync::watch::Sender<()>,
}

impl LocalAgent {
    pub(crate) fn stage_sharing(self, batch: &mut Batch<'_>, agent: Did, before: Option<Self>) {
        if self.is_stopped != before.is_some_and(|before| before.is_stopped) {
            batch.share(Topic::Stop(agent), None);
        }
        if before.is_none_or(|before| before.token_generation != self.token_generation) {
            batch.share(
                Topic::TokenGeneration(agent),
                Some(self.token_generation.into()),
            );
        }
    }
}

impl Agents {
    pub fn get(&self, agent: Did) -> Result<Option<LocalAgent>, StoreError> {
        self.rows.get_or_make(agent, || {
            let row: Option<(Did, _)> = self.database.get(Column::Agents, &agent.encode())?;
            Ok(row.map(|(_, local)| local))
        })
    }

    pub fn all(&self) -> Result<Vec<(Did, LocalAgent)>, StoreError> {
        values(self.database.scan(Column::Agents, &[], &[])?).collect()
    }

    pub fn edit(
        &self,
        agent: Did,
        edit: impl FnOnce(&mut LocalAgent),
    ) -> Result<LocalAgent, StoreError> {
        self.edit_in(self.database.batch(), agent, edit)
    }

    /// It is news to a pool even if it changes nothing here, since an older order may still be on its way.
    pub fn set_stopped(&self, agent: Did, is_stopped: bool) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.share(Topic::Stop(agent), None);
        self.edit_in(batch, agent, |local| local.is_stopped = is_stopped)?;
        self.stops.send_replace(());
        Ok(())
    }

    fn edit_in(
        &self,
        mut batch: Batch<'_>,
        agent: Did,
        edit: impl FnOnce(&mut LocalAgent),
    ) -> Result<LocalAgent, StoreError> {
        let _editing = self.editing.lock();
        let before = self.get(agent)?;
        let mut local = before.unwrap_or_default();
        edit(&mut local);
        batch.put(Column::Agents, &agent.encode(), &(agent, local))?;
        local.stage_sharing(&mut batch, agent, before);
        let written = batch.sync();
        self.rows.forget(&agent);
        written.map(|()| local)
    }

    pub fn revoke_token(&self, agent: Did, token_id: Digest) -> Result<(), StoreError> {
        let written = self
            .database
            .put_common(Column::Revoked, &(agent, token_id).encode(), &());
        self.revocations.forget(&(agent, token_id));
        written
    }

    pub fn is_token_revoked(&self, agent: Did, token_id: Digest) -> Result<bool, StoreError> {
        self.revocations.get_or_make((agent, token_id), || {
            let key = (agent, token_id).encode();
            Ok(self.database.get::<()>(Column::Revoked, &key)?.is_some())
        })
    }

    /// It changes whenever an agent or a person may have been stopped.
    pub fn stops(&self) -> &tokio::sync::watch::Sender<()> {
        &self.stops
    }

    /// For rows that another member of the pool has changed.
    pub(crate) fn forget_all(&self) {
        self.revocations.forget_all();
        self.stops.send_replace(());
    }

    /// The count outlives the process. It is not synced, so a power cut can lose its last steps.
    pub fn count_unrecorded(&self, agent: Did) -> Result<(), StoreError> {
        let _editing = self.editing.lock();
        let mut batch = self.database.batch();
        for whose in [None, Some(agent)] {
            batch.put(
                Column::Meta,
                &unrecorded_key(whose),
                &(self.unrecorded(whose)? + 1),
            )?;
        }
        batch.write_unsynced()
    }

    /// Of one agent, or of all.
    pub fn unrecorded(&self, agent: Option<Did>) -> Result<u64, StoreError> {
        Ok(self
            .database
            .get(Column::Meta, &unrecorded_key(agent))?
            .unwrap_or(0))
    }
}

fn unrecorded_key(agent: Option<Did>) -> Vec<u8> {
    [UNRECORDED_KEY, &agent.encode()].concat()
}
