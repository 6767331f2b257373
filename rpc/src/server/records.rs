//! An agent's entries on this node, and their proofs.

use std::collections::{BTreeMap, HashSet};

use tenzro_audit::{Session, SessionId, SignedEntry};
use tenzro_primitives::Did;
use tenzro_runtime::{check::Item, state::State};
use tenzro_store::{Store, StoreError};
use tokio::task::block_in_place;

use super::{
    Server, Setup,
    dispatch::{Asker, Serves},
};
use crate::{
    RpcError,
    methods::{GetAuditProof, GetToolCallRecords, HeldSession, ToolCallRecords},
};

const DEFAULT_LIMIT: usize = 256;
const MAX_LIMIT: usize = 4096;
/// So that a search for a rare person answers as quickly as any.
const MAX_SEARCHED: usize = 200_000;

impl Serves<GetToolCallRecords> for Server {
    const TAKES_TURNS: bool = true;

    async fn serve(
        &self,
        params: GetToolCallRecords,
        visitor: &Asker,
    ) -> Result<ToolCallRecords, RpcError> {
        let limit = params.limit.unwrap_or(DEFAULT_LIMIT);
        if limit > MAX_LIMIT {
            return Err(RpcError::new(
                RpcError::BAD_PARAMS,
                format!("\"limit\" is at most {MAX_LIMIT}; page with \"from_seq\""),
            ));
        }
        let Setup {
            node,
            records: store,
            recorder,
            ..
        } = &self.setup;
        self.setup
            .access
            .permissions
            .admit_reader(visitor, params.agent_did)?;
        let session = self.session_of(params.agent_did, params.session)?;
        let first = params.from_seq.unwrap_or(0);
        let people = &self.setup.access.people;
        let subject = params
            .person
            .map(|id| people.subject_for(visitor, &id))
            .transpose()?;
        let (entries, next_seq) = block_in_place(|| match subject {
            Some(subject) => entries_for(store, &subject, session, first, limit),
            None => {
                let entries = store.log.entries(session, first)?.take(limit);
                Ok((
                    entries
                        .map(|signed| store.contents.open(signed?))
                        .collect::<Result<_, _>>()?,
                    None,
                ))
            }
        })?;
        let mut emails = BTreeMap::new();
        for person in entries
            .iter()
            .filter(|_| people.shows_addresses_to(visitor))
            .filter_map(SignedEntry::person)
            .collect::<HashSet<_>>()
        {
            emails.extend(
                people
                    .email_of(&person)?
                    .map(|email| (person.subject, email)),
            );
        }
        Ok(ToolCallRecords {
            next_seq,
            emails,
            agent_did: params.agent_did,
            node: *node,
            recording: recorder.health().is_ok(),
            unrecorded: store.agents.unrecorded(Some(params.agent_did))?,
            sessions: self.held_sessions(params.agent_did)?,
            entries,
        })
    }
}

impl Serves<GetAuditProof> for Server {
    async fn serve(&self, params: GetAuditProof, visitor: &Asker) -> Result<Item, RpcError> {
        let GetAuditProof {
            agent_did,
            seq,
            session,
        } = params;
        self.setup
            .access
            .permissions
            .admit_reader(visitor, agent_did)?;
        let session = session.map_or_else(
            || self.only_session_with(agent_did, seq),
            |asked| Ok(Some(asked)),
        )?;
        let store = &self.setup.records;
        let session = self.session_of(agent_did, session)?;
        if let Some(mut item) = tenzro_export::audit_item(store, session, seq)? {
            item.entry = store.contents.open(item.entry)?;
            return Ok(Item::Audit(Box::new(item)));
        }
        let message = match store.log.entry(session, seq)? {
            Some(_) => format!("entry {seq} is not committed yet; ask again after the next epoch"),
            None if seq < store.prunings.first_kept(session)? => {
                format!("entry {seq} is archived and pruned; ask the node's operator")
            }
            None => format!("the session has no entry {seq}"),
        };
        Err(RpcError::new(RpcError::NOT_FOUND, message))
    }
}

impl Server {
    fn held_sessions(&self, subject: Did) -> Result<Vec<HeldSession>, RpcError> {
        let store = &self.setup.records;
        let describe = |session: SessionId| {
            Ok(HeldSession {
                session,
                first_seq: store.prunings.first_kept(session)?,
                size: store.log.stored_size(session)?,
            })
        };
        store
            .lineage
            .sessions_here(subject, self.setup.node)?
            .iter()
            .map(Session::id)
            .map(describe)
            .collect()
    }

    /// `None` stands for the current session, which comes first. Of earlier ones, or of a pool's, only one may have the entry.
    fn only_session_with(&self, subject: Did, seq: u64) -> Result<Option<SessionId>, RpcError> {
        let mut sessions = self.held_sessions(subject)?;
        let is_alone = self.setup.access.setup.pool.is_none();
        if sessions
            .pop_if(|_| is_alone)
            .is_some_and(|current| seq < current.size)
        {
            return Ok(None);
        }
        sessions.retain(|earlier| seq < earlier.size);
        if sessions.len() > 1 {
            let ids: Vec<String> = sessions
                .iter()
                .map(|earlier| earlier.session.to_string())
                .collect();
            return Err(RpcError::new(
                RpcError::BAD_PARAMS,
                format!(
                    "several sessions have an entry {seq}; name one of {}",
                    ids.join(", ")
                ),
            ));
        }
        Ok(sessions.first().map(|earlier| earlier.session))
    }

    /// In a pool it is the one that has the latest entry, whichever member is asked.
    fn default_session(&self, agent: Did) -> Result<SessionId, RpcError> {
        let store = &self.setup.records;
        let mut latest = (None, self.setup.recorder.session(agent).id());
        if self.setup.access.setup.pool.is_some() {
            for session in store.lineage.sessions_here(agent, self.setup.node)? {
                let last = store.log.last_entry(session.id())?;
                latest = last.map_or(latest, |last| {
                    latest.max((Some(last.entry.time), session.id()))
                });
            }
        }
        Ok(latest.1)
    }

    pub(super) fn session_of(
        &self,
        agent: Did,
        asked: Option<SessionId>,
    ) -> Result<SessionId, RpcError> {
        let store = &self.setup.records;
        let current = self.setup.recorder.session(agent).id();
        let session = asked.map_or_else(|| self.default_session(agent), Ok)?;
        if session == current
            || store
                .log
                .last_entry(session)?
                .is_some_and(|last| last.entry.session.subject == agent)
            || (store.prunings.of(session)?.is_some()
                && store
                    .latest_state()
                    .sessions(agent)?
                    .iter()
                    .any(|listed| listed.id() == session))
        {
            return Ok(session);
        }
        Err(RpcError::new(
            RpcError::NOT_FOUND,
            "this node holds no such session of the agent",
        ))
    }
}

/// With the `seq` at which the search goes on.
fn entries_for(
    store: &Store,
    subject: &str,
    session: SessionId,
    first: u64,
    limit: usize,
) -> Result<(Vec<SignedEntry>, Option<u64>), StoreError> {
    let mut entries = Vec::new();
    for (searched, row) in store.contents.openings(session, first)?.enumerate() {
        let row = row?;
        if searched == MAX_SEARCHED || entries.len() == limit {
            return Ok((entries, Some(row.seq)));
        }
        if row.is_for(subject) {
            entries.extend(
                store
                    .log
                    .entry(session, row.seq)?
                    .map(|signed| SignedEntry {
                        openings: row.openings,
                        ..signed
                    }),
            );
        }
    }
    Ok((entries, None))
}
