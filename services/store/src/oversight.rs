//! What a node keeps for the people who oversee its agents: where approvals are in the log, what is
//! stopped or revoked here, the definitions of pinned tools, and whose an upstream agent's tasks are.

use parity_scale_codec::{Decode, Encode};
use tenzro_audit::{AdminAction, Event, Outcome, SessionId, SignedEntry};
use tenzro_primitives::{Did, Digest, Timestamp};

use crate::{
    Store, StoreError,
    database::{Column, numbered, values},
};

/// Finds the latest entry of some kind about one thing. It derives from the log.
#[derive(Clone, Copy, PartialEq, Eq, Encode)]
pub enum Mark {
    /// These three go by the hash of the held call's entry.
    Held(Digest),
    Ruled(Digest),
    Granted(Digest),
    #[codec(index = 3)]
    Pruned(SessionId),
    #[codec(index = 4)]
    LegalHold(Did),
    #[codec(index = 5)]
    Lost(SessionId),
    /// By the node.
    #[codec(index = 6)]
    Policy(Did),
    /// The last part of a policy's text, by the node and the policy's digest.
    #[codec(index = 7)]
    PolicyText(Did, Digest),
    /// By the node and the digest of the upstream's name.
    #[codec(index = 8)]
    Upstream(Did, Digest),
    /// By the agent.
    #[codec(index = 9)]
    Unrecorded(Did),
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

    /// The latest entry about each subject that has ever been under one.
    pub fn legal_holds(&self) -> Result<Vec<SignedEntry>, StoreError> {
        self.all_marked(Mark::LEGAL_HOLD)
    }

    /// The latest entry about each upstream that has ever been served.
    pub fn upstreams_noted(&self) -> Result<Vec<SignedEntry>, StoreError> {
        self.all_marked(Mark::UPSTREAM)
    }

    pub(crate) fn all_marked(&self, kind: u8) -> Result<Vec<SignedEntry>, StoreError> {
        let places = values(self.database.scan::<(SessionId, u64)>(
            Column::Marks,
            &[kind],
            &[kind],
        )?);
        places
            .filter_map(|place| {
                place
                    .and_then(|(session, seq)| self.entry(session, seq))
                    .transpose()
            })
            .collect()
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
        self.local_agents.get_or_make(agent, || {
            let row: Option<(Did, _)> = self.database.get(Column::Agents, &agent.encode())?;
            Ok(row.map(|(_, local)| local))
        })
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
        let written = self.put_durably(Column::Agents, &agent.encode(), &(agent, local));
        self.local_agents.forget(&agent);
        written.map(|()| local)
    }

    pub fn revoke_token(&self, agent: Did, token_id: Digest) -> Result<(), StoreError> {
        let written = self.put_durably(Column::Revoked, &(agent, token_id).encode(), &());
        self.revocations.forget(&(agent, token_id));
        written
    }

    pub fn is_token_revoked(&self, agent: Did, token_id: Digest) -> Result<bool, StoreError> {
        self.revocations.get_or_make((agent, token_id), || {
            let key = (agent, token_id).encode();
            Ok(self.database.get::<()>(Column::Revoked, &key)?.is_some())
        })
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
        let _editing = self.editing.lock();
        let mut batch = self.database.batch();
        let mut is_new = false;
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

impl Mark {
    pub(crate) const PRUNED: u8 = 3;
    const LEGAL_HOLD: u8 = 4;
    const UPSTREAM: u8 = 8;

    pub fn upstream(node: Did, name: &str) -> Self {
        Self::Upstream(node, Digest::of(name.as_bytes()))
    }

    pub fn of(SignedEntry { entry, hash, .. }: &SignedEntry) -> Option<Self> {
        Some(match &entry.event {
            Event::ToolCall(call) if call.outcome == Outcome::HELD => Self::Held(*hash),
            Event::Approval(approval) => Self::Ruled(approval.ruling.held),
            Event::Grant(grant) => Self::Granted(grant.held),
            Event::AdminAction(AdminAction::Pruned(pruning)) => Self::Pruned(pruning.session),
            Event::AdminAction(AdminAction::LegalHold { subject, .. }) => Self::LegalHold(*subject),
            Event::AdminAction(AdminAction::Lost(loss)) => Self::Lost(loss.session),
            Event::AdminAction(AdminAction::PolicyInForce { .. }) => {
                Self::Policy(entry.session.node)
            }
            Event::AdminAction(AdminAction::PolicyText {
                policy,
                part,
                parts,
                ..
            }) if part == parts => Self::PolicyText(entry.session.node, *policy),
            Event::AdminAction(AdminAction::UpstreamInForce { name, .. }) => {
                Self::upstream(entry.session.node, name)
            }
            Event::AdminAction(AdminAction::Unrecorded { .. }) => {
                Self::Unrecorded(entry.session.subject)
            }
            _ => return None,
        })
    }
}

/// The rows that lead to this entry. They go in its own batch, so that an approval is used up exactly when its grant is on disk.
pub(crate) fn marking_rows(
    signed: &SignedEntry,
) -> impl Iterator<Item = (Column, Vec<u8>, Vec<u8>)> {
    let SignedEntry { entry, hash, .. } = signed;
    let mark = Mark::of(signed);
    let held = (mark == Some(Mark::Held(*hash))).then(|| {
        (
            Column::Held,
            (entry.time.as_millis().to_be_bytes(), hash).encode(),
            (entry.session.subject, hash).encode(),
        )
    });
    mark.map(|mark| {
        (
            Column::Marks,
            mark.encode(),
            (entry.session.id(), entry.seq).encode(),
        )
    })
    .into_iter()
    .chain(held)
}
