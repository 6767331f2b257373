//! Writes a pack, one record a line, without holding its log in memory.

use std::io::{self, Write};

use tenzro_audit::{EntryKind, Session, tree::HashSource};
use tenzro_evidence::{FORMAT, Head, LineRecord, Record, Scope, Subject, VERSION};
use tenzro_primitives::Did;
use tenzro_runtime::state::{Prover, Recording, SessionHead, State, keys};
use tenzro_store::{Store, StoredLine};

use crate::ExportError;

/// An agent's pack as of the block that was the latest when this was made. Calls that are recorded
/// meanwhile do not touch it.
pub struct Export {
    head: Head,
    sessions: Vec<(Session, SessionHead)>,
    tool_calls: bool,
}

impl Export {
    /// Without `tool_calls` the pack holds only their hashes, and is incomplete.
    pub fn prepare(store: &Store, agent: Did, tool_calls: bool) -> Result<Self, ExportError> {
        let state = store.latest_state();
        state
            .get(keys::Lists { subject: agent })?
            .ok_or(ExportError::UnknownAgent(agent))?;
        let recording = Recording::new(&state);
        let sessions = Subject::read(&recording, agent)?.sessions;

        let head = Head {
            format: FORMAT,
            version: VERSION,
            anchor: store.anchor(),
            scope: Scope { agent_did: agent },
            chain: store.chain_proof(state.height())?,
            state: recording.into_witnesses()?,
        };
        Ok(Self {
            head,
            sessions,
            tool_calls,
        })
    }

    pub fn write(&self, store: &Store, output: &mut impl Write) -> Result<(), ExportError> {
        let mut head = serde_json::to_vec(&self.head).map_err(io::Error::from)?;
        // The log goes inside the head's closing brace.
        head.pop();
        output.write_all(&head)?;
        output.write_all(b",\"log\":[")?;
        let mut separator = "\n";
        let mut write = |record: Record| {
            output.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            Ok(serde_json::to_writer(&mut *output, &record)?)
        };
        for (session, head) in &self.sessions {
            self.write_session(store, session, head.size, &mut write)?;
        }
        output.write_all(b"\n]}\n")?;
        Ok(output.flush()?)
    }

    fn write_session(
        &self,
        store: &Store,
        session: &Session,
        size: u64,
        write: &mut impl FnMut(Record) -> io::Result<()>,
    ) -> Result<(), ExportError> {
        let mut lines = store.lines(session.id())?;
        let mut line_end = 0;
        // Another node's session has no entries here, and so stays out.
        for signed in store.entries(session.id(), 0)? {
            let signed = signed?;
            if signed.entry.seq >= size {
                break;
            }
            while signed.entry.seq >= line_end
                && let Some(stored) = lines.next().transpose()?
            {
                line_end = stored.line.end();
                write(self.line_record(store, stored)?)?;
            }
            let withheld = !self.tool_calls && signed.entry.event.kind() == EntryKind::ToolCall;
            write(if withheld {
                Record::Withheld(signed.hash)
            } else {
                Record::Entry(Box::new(signed))
            })?;
        }
        Ok(())
    }

    fn line_record(&self, store: &Store, stored: StoredLine) -> Result<Record, ExportError> {
        let StoredLine {
            line,
            commit,
            position,
            path,
        } = stored;
        let key = keys::Commit {
            node: line.session.node,
            number: commit,
        };
        let commit_state = store
            .state_at(self.head.chain.header.height)
            .prove(&key.into())?;
        let frontier = store
            .session_tree(line.session.id())
            .frontier(line.first)?
            .peaks()
            .to_vec();
        Ok(Record::Line(Box::new(LineRecord {
            line,
            commit,
            commit_state,
            position,
            path,
            frontier,
        })))
    }
}
