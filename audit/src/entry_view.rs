//! The JSON view of a signed entry: one flat object.
//!
//! Every member is required, also where it is null, so that none can be dropped unnoticed.

use serde::{Deserialize, Serialize};
use tenzro_primitives::{Did, Digest, Height, IdentityLevel, Signature, Timestamp};

use crate::{
    Completion, Entry, EntryKind, Event, KeyNumber, Outcome, Principal, Session, SessionId,
    Severity, SignedEntry, Surface, ToolCall,
};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EntryView {
    version: u32,
    session: SessionId,
    subject: Did,
    node: Did,
    generation: u32,
    seq: u64,
    previous: Digest,
    time: Timestamp,
    height: Height,
    key: KeyNumber,
    identity: IdentityLevel,
    kind: EntryKind,
    severity: Severity,
    decided_at: Timestamp,
    decided_height: Height,
    upstream: String,
    tool: String,
    surface: Surface,
    arguments_digest: Digest,
    principal: Principal,
    #[serde(deserialize_with = "Option::deserialize")]
    approval: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    policy: Option<Digest>,
    outcome: Outcome,
    #[serde(deserialize_with = "Option::deserialize")]
    completion: Option<Completion>,
    #[serde(deserialize_with = "Option::deserialize")]
    result_digest: Option<Digest>,
    hash: Digest,
    signature: Signature,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ViewError {
    #[error("entry format {0} is unsupported; this program reads format {VERSION}")]
    Version(u32),
    #[error("the entry's session is not that of its subject, node and generation")]
    Session,
}

impl From<SignedEntry> for EntryView {
    fn from(
        SignedEntry {
            entry,
            hash,
            signature,
        }: SignedEntry,
    ) -> Self {
        let kind = entry.event.kind();
        let Event::ToolCall(call) = entry.event;
        Self {
            version: VERSION,
            session: entry.session.id(),
            subject: entry.session.subject,
            node: entry.session.node,
            generation: entry.session.generation,
            seq: entry.seq,
            previous: entry.previous,
            time: entry.time,
            height: entry.height,
            key: entry.key,
            identity: entry.identity,
            kind,
            severity: entry.severity,
            decided_at: call.decided_at,
            decided_height: call.decided_height,
            upstream: call.upstream,
            tool: call.tool,
            surface: call.surface,
            arguments_digest: call.arguments_digest,
            principal: call.principal,
            approval: call.approval,
            policy: call.policy,
            outcome: call.outcome,
            completion: call.completion,
            result_digest: call.result_digest,
            hash,
            signature,
        }
    }
}

impl TryFrom<EntryView> for SignedEntry {
    type Error = ViewError;

    fn try_from(view: EntryView) -> Result<Self, ViewError> {
        if view.version != VERSION {
            return Err(ViewError::Version(view.version));
        }
        let session = Session {
            subject: view.subject,
            node: view.node,
            generation: view.generation,
        };
        if session.id() != view.session {
            return Err(ViewError::Session);
        }
        let event = match view.kind {
            EntryKind::ToolCall => Event::ToolCall(ToolCall {
                decided_at: view.decided_at,
                decided_height: view.decided_height,
                upstream: view.upstream,
                tool: view.tool,
                surface: view.surface,
                arguments_digest: view.arguments_digest,
                principal: view.principal,
                approval: view.approval,
                policy: view.policy,
                outcome: view.outcome,
                completion: view.completion,
                result_digest: view.result_digest,
            }),
        };
        let entry = Entry {
            session,
            seq: view.seq,
            previous: view.previous,
            time: view.time,
            height: view.height,
            key: view.key,
            identity: view.identity,
            severity: view.severity,
            event,
        };
        Ok(Self {
            entry,
            hash: view.hash,
            signature: view.signature,
        })
    }
}
