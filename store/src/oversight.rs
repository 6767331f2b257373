//! What a node keeps for the people who oversee its agents: where approvals are in the log, what is
//! stopped or revoked here, the definitions of pinned tools, and whose an upstream agent's tasks are.

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::{Event, Outcome, SessionId, SignedEntry};
use tenzro_primitives::{Did, Digest, Timestamp};

use crate::{
    Store, StoreError,
    database::{Batch, Column, numbered, values},
};

/// An entry that concerns one held call, by the hash of that call's entry. It derives from the log.
#[derive(Clone, Copy, Encode)]
pub enum Mark {
    Held(Digest),
    Ruled(Digest),
    Granted(Digest),
}

/// What holds for an agent on this node alone. An agent has one from its first token on.
#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct LocalAgent {
    pub is_stopped: bool,
    /// Tokens of an earlier generation are revoked.
    pub token_generation: u32,
    /// The latest version of its Terms whose coming expiry was announced.
    pub warned_of: u32,
}

impl Store {
    pub fn marked(&self, mark: Mark) -> Result<Option<SignedEntry>, StoreError> {
        let place: Option<(SessionId, u64)> = self.database.get(Column::Marks, &mark.encode())?;
        Ok(place
            .map(|(session, seq)| self.entry(session, seq))
            .transpose()?
            .flatten())
    }

    /// The agents and the entries' hashes of the calls that were held from `time` on, oldest first.
    pub fn held_since(
        &self,
        time: Timestamp,
    ) -> Result<impl Iterator<Item = Result<(Did, Digest), StoreError>>, StoreError> {
        Ok(values(self.database.scan(
            Column::Held,
            &[],
            &numbered(&[], time.as_millis()),
        )?))
    }

    pub fn local_agent(&self, agent: Did) -> Result<Option<LocalAgent>, StoreError> {
        let row: Option<(Did, LocalAgent)> = self.database.get(Column::Agents, &agent.encode())?;
        Ok(row.map(|(_, local)| local))
    }

    pub fn local_agents(&self) -> Result<Vec<(Did, LocalAgent)>, StoreError> {
        values(self.database.scan(Column::Agents, &[], &[])?).collect()
    }

    pub fn edit_local_agent(
        &self,
        agent: Did,
        edit: impl FnOnce(&mut LocalAgent),
    ) -> Result<LocalAgent, StoreError> {
        let _editing = self.editing.lock();
        let mut local = self.local_agent(agent)?.unwrap_or_default();
        edit(&mut local);
        self.put_durably(Column::Agents, &agent.encode(), &(agent, local))
            .map(|()| local)
    }

    pub fn revoke_token(&self, agent: Did, token_id: Digest) -> Result<(), StoreError> {
        self.put_durably(Column::Revoked, &(agent, token_id).encode(), &())
    }

    pub fn is_token_revoked(&self, agent: Did, token_id: Digest) -> Result<bool, StoreError> {
        Ok(self
            .database
            .get::<()>(Column::Revoked, &(agent, token_id).encode())?
            .is_some())
    }

    /// Keeps a tool's definition, so that a later one can be compared with it.
    pub fn keep_definition(&self, digest: Digest, text: &str) -> Result<(), StoreError> {
        match self.definition(digest)? {
            Some(_) => Ok(()),
            None => self.put_durably(Column::Definitions, digest.as_bytes(), &text),
        }
    }

    pub fn definition(&self, digest: Digest) -> Result<Option<String>, StoreError> {
        self.database.get(Column::Definitions, digest.as_bytes())
    }

    pub fn owner(&self, key: Digest) -> Result<Option<Did>, StoreError> {
        self.database.get(Column::Owners, key.as_bytes())
    }

    /// Gives the agent those of the keys that have no owner yet.
    pub fn claim(&self, agent: Did, keys: &[Digest]) -> Result<(), StoreError> {
        let (_editing, mut batch, mut is_new) = (self.editing.lock(), self.database.batch(), false);
        for key in keys {
            if self.owner(*key)?.is_none() {
                batch.put(Column::Owners, key.as_bytes(), &agent)?;
                is_new = true;
            }
        }
        if is_new { batch.sync() } else { Ok(()) }
    }

    pub(crate) fn put_durably(
        &self,
        column: Column,
        key: &[u8],
        value: &impl Encode,
    ) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.put(column, key, value)?;
        batch.sync()
    }
}

/// In the entry's own batch, so that an approval is used up exactly when its grant is on disk.
pub(crate) fn stage_marks(
    batch: &mut Batch<'_>,
    SignedEntry { entry, hash, .. }: &SignedEntry,
) -> Result<(), StoreError> {
    let mark = match &entry.event {
        Event::ToolCall(call) if call.outcome == Outcome::HELD => {
            let key = [numbered(&[], entry.time.as_millis()), hash.encode()].concat();
            batch.put(Column::Held, &key, &(entry.session.subject, hash))?;
            Mark::Held(*hash)
        }
        Event::Approval(approval) => Mark::Ruled(approval.ruling.held),
        Event::Grant(grant) => Mark::Granted(grant.held),
        _ => return Ok(()),
    };
    batch.put(
        Column::Marks,
        &mark.encode(),
        &(entry.session.id(), entry.seq),
    )
}
