//! Whether an entry is its node's, and whether the chain has fixed it.

use tenzro_audit::{
    Entry, Inclusion, KeyNumber, Line, Part, ReceiptSignature, SignedEntry, tree::TreeHead,
};
use tenzro_primitives::{
    ChainIdentity, Did, Digest, Height, IdentityLevel, Scheme, Signature, SignatureError,
    Statement, Timestamp,
};

use super::Doubt;
use crate::state::{CommitRecord, Compromise, Node, SessionKey, State, StateError, keys};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuditFault {
    #[error("the entry's hash is not that of its content")]
    Hash,
    #[error("what is shown of its {0} is not what the entry commits to")]
    Opening(Part),
    #[error("the entry's node is not registered")]
    UnknownNode,
    #[error(
        "the entry claims that its identity is {claimed}, and the chain has it as {registered}"
    )]
    Identity {
        claimed: IdentityLevel,
        registered: IdentityLevel,
    },
    #[error("the node certified no session key {0}")]
    UnknownKey(KeyNumber),
    #[error("session key {key} is not certified for height {height}")]
    KeyNotInForce { key: KeyNumber, height: Height },
    #[error(transparent)]
    Signature(#[from] SignatureError),
    #[error("the entry was written before its decision was made")]
    DecidedLater,
    #[error(
        "the entry is not committed, or this node does not hold its session; send it with its inclusion proof"
    )]
    NoInclusion,
    #[error("the node has made no commit {0}")]
    UnknownCommit(u64),
    #[error("the line does not reach the root of the node's commit {0}")]
    LineNotCommitted(u64),
    #[error("the entry does not belong to its line")]
    OutsideLine,
    #[error("the entry's time does not fit its line's")]
    TimeOutsideLine,
    #[error("the entry names a block that came after its commit")]
    HeightAfterCommit,
    #[error("the entry does not reach its line's root")]
    NotInTree,
    #[error(transparent)]
    Doubt(#[from] Doubt),
    #[error(transparent)]
    State(#[from] StateError),
}

/// An entry whose hash and signature held. Only [`check_signature`] makes one.
pub struct Authentic {
    signed: SignedEntry,
    /// The earliest that touches its key.
    pub(super) compromise: Option<Compromise>,
}

/// A line that the chain accepted. Only [`check_line`] makes one.
pub struct CommittedLine {
    line: Line,
    commit: CommitRecord,
}

/// Checks that a key which the entry's node certified for the entry's height signed all of it.
pub fn check_signature(
    chain: &ChainIdentity,
    state: &impl State,
    signed: SignedEntry,
) -> Result<Authentic, AuditFault> {
    let Entry {
        session,
        key,
        height,
        identity,
        time,
        event,
        ..
    } = &signed.entry;
    let node = session.node;
    let key = *key;
    let height = *height;
    let statement = signed.entry.statement(chain);
    if statement.digest() != signed.hash {
        return Err(AuditFault::Hash);
    }
    if let Some(part) = signed.false_opening() {
        return Err(AuditFault::Opening(part));
    }
    let registration = state
        .get(keys::Node { node })?
        .ok_or(AuditFault::UnknownNode)?;
    if registration.identity != *identity {
        return Err(AuditFault::Identity {
            claimed: *identity,
            registered: registration.identity,
        });
    }
    let session_key = check_key(
        state,
        (node, &registration),
        key,
        height,
        &statement,
        &signed.signature,
    )?;
    if event
        .call()
        .is_some_and(|call| call.decided_at > *time || call.decided_height > height)
    {
        return Err(AuditFault::DecidedLater);
    }
    let compromise = registration
        .compromise
        .into_iter()
        .chain(session_key.compromise)
        .min();
    Ok(Authentic { signed, compromise })
}

/// Checks that the line's node signed its session's size and root.
pub fn check_session_receipt(
    chain: &ChainIdentity,
    state: &impl State,
    line: &Line,
    receipt: &ReceiptSignature,
) -> Result<(), AuditFault> {
    let node = line.session.node;
    let ReceiptSignature {
        height,
        key,
        signature,
    } = receipt;
    let registration = state
        .get(keys::Node { node })?
        .ok_or(AuditFault::UnknownNode)?;
    check_key(
        state,
        (node, &registration),
        *key,
        *height,
        &line.receipt_statement(chain, *height, *key),
        signature,
    )
    .map(drop)
}

fn check_key(
    state: &impl State,
    (node, registration): (Did, &Node),
    key: KeyNumber,
    height: Height,
    statement: &Statement,
    signature: &Signature,
) -> Result<SessionKey, AuditFault> {
    if key.0 >= registration.session_keys {
        return Err(AuditFault::UnknownKey(key));
    }
    let session_key = state.require(keys::SessionKey { node, number: key })?;
    if !session_key.covers(height) {
        return Err(AuditFault::KeyNotInForce { key, height });
    }
    session_key.key.verify(
        statement,
        signature,
        state.require(keys::Eras {})?.at(height).scheme,
    )?;
    Ok(session_key)
}

/// Checks that `line` is leaf `position` of its node's commit `number`.
pub fn check_line(
    chain: &ChainIdentity,
    state: &impl State,
    line: Line,
    number: u64,
    position: u64,
    path: &[Digest],
) -> Result<CommittedLine, AuditFault> {
    let commit = state
        .get(keys::Commit {
            node: line.session.node,
            number,
        })?
        .ok_or(AuditFault::UnknownCommit(number))?;
    if !commit
        .tree()
        .includes(&chain.statement(&line).digest(), position, path)
    {
        return Err(AuditFault::LineNotCommitted(number));
    }
    Ok(CommittedLine { line, commit })
}

/// Checks that the chain has fixed the entry, and that nothing puts it in doubt.
pub fn check_inclusion(
    chain: &ChainIdentity,
    state: &impl State,
    entry: &Authentic,
    inclusion: &Inclusion,
) -> Result<CommittedLine, AuditFault> {
    let Inclusion {
        entry_path,
        line,
        commit,
        position,
        line_path,
    } = inclusion;
    let line = check_line(chain, state, line.clone(), *commit, *position, line_path)?;
    line.admits(entry)?;
    if !line
        .tree()
        .includes(&entry.hash(), entry.entry().seq, entry_path)
    {
        return Err(AuditFault::NotInTree);
    }
    if let Some(doubt) = Doubt::of(entry, &line, &state.require(keys::Eras {})?) {
        return Err(doubt.into());
    }
    Ok(line)
}

impl Authentic {
    pub fn entry(&self) -> &Entry {
        &self.signed.entry
    }

    pub fn signed(&self) -> &SignedEntry {
        &self.signed
    }

    pub fn scheme(&self) -> Scheme {
        self.signed.signature.scheme()
    }

    pub fn hash(&self) -> Digest {
        self.signed.hash
    }
}

impl CommittedLine {
    pub fn line(&self) -> &Line {
        &self.line
    }

    pub fn commit(&self) -> &CommitRecord {
        &self.commit
    }

    pub fn tree(&self) -> TreeHead {
        TreeHead {
            size: self.line.end(),
            root: self.line.root,
        }
    }

    /// Holds an entry's place, time and height against the line. The chain sees only the line, so
    /// this is what stops a back-dated entry inside an honest-looking one.
    pub fn admits(&self, entry: &Authentic) -> Result<(), AuditFault> {
        let entry = entry.entry();
        if entry.session != self.line.session {
            return Err(AuditFault::OutsideLine);
        }
        self.has_room_for(entry.seq, entry.time, entry.height)
    }

    /// The same for an entry of this line's session, of which no more is known.
    pub fn has_room_for(
        &self,
        seq: u64,
        time: Timestamp,
        height: Height,
    ) -> Result<(), AuditFault> {
        let line = &self.line;
        if !line.seqs().contains(&seq) {
            return Err(AuditFault::OutsideLine);
        }
        if !(line.first_time..=line.last_time).contains(&time)
            || (seq == line.first && time != line.first_time)
            || (seq + 1 == line.end() && time != line.last_time)
        {
            return Err(AuditFault::TimeOutsideLine);
        }
        if height >= self.commit.height {
            return Err(AuditFault::HeightAfterCommit);
        }
        Ok(())
    }
}
