//! What tells this directory from its copies: snapshots, restores, and the commits that it has signed.

use std::sync::Arc;

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::Session;
use tenzro_primitives::{Did, Height, Timestamp};
use tenzro_runtime::state::{State, keys};

use crate::{
    StoreError,
    api_keys::ApiKeys,
    column::Column,
    database::{Database, values},
    log::{COMMITS_KEY, Log, commits_key},
    state::States,
    votes::Votes,
};

const GENERATION_KEY: &[u8] = b"generation";
const RESTORE_KEY: &[u8] = b"restore";
const UNCONFIRMED_KEY: &[u8] = b"unconfirmed";

/// A restore that the node has yet to finish.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Restore {
    /// The backup's latest block.
    pub height: Height,
    /// Whether the store has caught up with the chain since.
    pub is_synced: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RestoreSource {
    /// It lacks what was revoked after it was made.
    Backup,
    Replica,
}

#[derive(Clone)]
pub struct Lineage {
    pub(crate) database: Arc<Database>,
    pub(crate) states: States,
    pub(crate) log: Log,
    pub(crate) api_keys: ApiKeys,
    pub(crate) generation: u32,
}

impl Lineage {
    /// The session that a node writes `subject`'s entries into.
    pub fn session(&self, subject: Did, node: Did) -> Session {
        Session {
            subject,
            node,
            generation: self.generation,
        }
    }

    /// The original may have signed any `seq` of any session since this copy was taken, and so may an earlier restore of
    /// it. So from now on sessions have a generation that neither had: the time, in seconds.
    pub fn begin_restore(&self, now: Timestamp, source: RestoreSource) -> Result<(), StoreError> {
        let generation = u32::try_from(now.as_millis() / 1000)
            .unwrap_or(u32::MAX)
            .max(self.generation.saturating_add(1));
        let mut batch = self.database.batch();
        batch.put(Column::Meta, GENERATION_KEY, &generation)?;
        batch.put(
            Column::Meta,
            RESTORE_KEY,
            &Restore {
                height: self.states.tip().height,
                is_synced: false,
            },
        )?;
        if source == RestoreSource::Backup {
            self.api_keys.stage_revocations(&mut batch, now)?;
        }
        Votes::stage_forgetting(&mut batch)?;
        batch.sync()
    }

    pub fn restore(&self) -> Result<Option<Restore>, StoreError> {
        self.database.get(Column::Meta, RESTORE_KEY)
    }

    /// Takes the original's commits as this directory's own.
    pub fn restore_has_synced(&self, restore: Restore, node: Did) -> Result<(), StoreError> {
        let state = self.states.latest();
        let mut batch = self.database.batch();
        for session in self.log.pending_sessions()? {
            if state
                .get(keys::Head {
                    session: session.id(),
                })?
                .map_or(0, |head| head.size)
                >= self.log.stored_size(session.id())?
            {
                batch.delete(Column::Pending, &session.id().encode())?;
            }
        }
        let on_chain = state
            .get(keys::Node { node })?
            .map_or(0, |record| record.commits);
        // One that is signed and not on chain can still land, from a stored proposal or from a peer.
        let commits = on_chain.max(self.commits_signed(node)?);
        batch.put(Column::Meta, &commits_key(node), &(node, commits))?;
        batch.put(
            Column::Meta,
            RESTORE_KEY,
            &Restore {
                is_synced: true,
                ..restore
            },
        )?;
        batch.sync()
    }

    /// A restored node without peers cannot learn who was revoked after its backup. So no agent with Terms from before
    /// is trusted until a person has vouched for it again.
    pub fn doubt_agents(&self, agents: &[Did]) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        for agent in agents {
            batch.put(
                Column::Meta,
                &unconfirmed_key(*agent),
                &self.states.tip().height,
            )?;
        }
        batch.sync()
    }

    /// New Terms confirm an agent too.
    pub fn is_unconfirmed(&self, agent: Did) -> Result<bool, StoreError> {
        let Some(restored) = self
            .database
            .get::<Height>(Column::Meta, &unconfirmed_key(agent))?
        else {
            return Ok(false);
        };
        Ok(self
            .states
            .latest()
            .current_terms(agent)?
            .is_some_and(|terms| terms.height <= restored))
    }

    pub fn confirm(&self, agent: Did) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        if self.is_unconfirmed(agent)? {
            batch.delete(Column::Meta, &unconfirmed_key(agent))?;
        }
        batch.sync()
    }

    /// A subject's sessions on this node, and on its earlier identities, that have entries here. The current one is last, and always there.
    pub fn sessions_here(&self, subject: Did, node: Did) -> Result<Vec<Session>, StoreError> {
        self.sessions_among(subject, node, &self.log.pending_sessions()?)
    }

    /// The same for one of many subjects. Reading the `pending` sessions takes time with every agent that has ever called.
    pub fn sessions_among(
        &self,
        subject: Did,
        node: Did,
        pending: &[Session],
    ) -> Result<Vec<Session>, StoreError> {
        let current = self.session(subject, node);
        let committed = self.states.latest().sessions(subject)?;
        let mut sessions = Vec::new();
        for session in committed.into_iter().chain(pending.iter().copied()) {
            let is_new =
                session.subject == subject && session != current && !sessions.contains(&session);
            if is_new && self.log.stored_size(session.id())? > 0 {
                sessions.push(session);
            }
        }
        sessions.push(current);
        Ok(sessions)
    }

    pub fn end_restore(&self) -> Result<(), StoreError> {
        let mut batch = self.database.batch();
        batch.delete(Column::Meta, RESTORE_KEY)?;
        batch.sync()
    }

    /// If the chain has more of the node's commits than this, another copy made them.
    pub fn commits_signed(&self, node: Did) -> Result<u64, StoreError> {
        Ok(self
            .database
            .get::<(Did, u64)>(Column::Meta, &commits_key(node))?
            .map_or(0, |(_, count)| count))
    }

    /// The identities that have committed from this directory.
    pub fn identities(&self) -> Result<Vec<Did>, StoreError> {
        values(
            self.database
                .scan::<(Did, u64)>(Column::Meta, COMMITS_KEY, COMMITS_KEY)?,
        )
        .map(|row| Ok(row?.0))
        .collect()
    }
}

pub(crate) fn generation(database: &Database) -> Result<u32, StoreError> {
    Ok(database.get(Column::Meta, GENERATION_KEY)?.unwrap_or(0))
}

fn unconfirmed_key(agent: Did) -> Vec<u8> {
    [UNCONFIRMED_KEY, &agent.encode()].concat()
}
