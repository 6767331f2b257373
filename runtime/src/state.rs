//! The chain's state: typed keys and values in a sparse Merkle tree.
//!
//! The tree hashes its keys, so it cannot prove "all keys under a prefix". Every list therefore has
//! a count in one record and numbered items under keys of their own.

mod decisions;
mod eras;
mod history;
pub mod keys;
mod money;
mod oversight;
mod records;
mod root_bytes;
mod witness;

use std::collections::BTreeMap;

use tenzro_audit::{Owner, Session};
use tenzro_genesis::{PROTOCOL_VERSION, Rules};
use tenzro_primitives::{DeviceKey, Did, Timestamp};

pub use decisions::{Ballot, Governance, ProposalRecord, ProposalStatus};
pub use eras::{Era, Eras};
pub use history::History;
pub use keys::{Key, StateKey, StateValue};
pub use money::{
    Agenda, Device, Due, Errand, EscrowRecord, EscrowStatus, Outlay, Paid, PaymentPlace,
    PaymentRecord, Taking,
};
pub use oversight::{Halt, HaltRecord, Halts, HeldKey, HeldPasskey, Moment, Root, SignerError};
pub use records::{
    Account, CommitRecord, Compromise, Lists, NamedNode, Node, Peer, Pool, Retirement, SessionHead,
    SessionKey, TermsRecord, Usage,
};
pub use witness::{
    CertifiedState, ProvenState, Prover, Recording, StateProof, StateRoot, Witness, WitnessError,
};

/// Writes to state. Nothing is ever deleted.
pub type Changes = BTreeMap<StateKey, StateValue>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StateError {
    #[error("the state cannot be read: {0}")]
    Storage(String),
    #[error("there is no proof for {0}")]
    Unproven(Box<StateKey>),
    #[error("the chain has no record of {0}")]
    Absent(Box<StateKey>),
    #[error("the value of {0} is of another kind")]
    WrongKind(Box<StateKey>),
    #[error(
        "the chain has moved to protocol version {0}, and this program knows {PROTOCOL_VERSION}; upgrade it, and start it on the same data directory"
    )]
    UnknownProtocol(u32),
}

/// The state after one block.
pub trait State {
    fn read(&self, key: &StateKey) -> Result<Option<StateValue>, StateError>;

    fn get<K: Key>(&self, key: K) -> Result<Option<K::Value>, StateError> {
        let key = key.into();
        let value = self.read(&key)?;
        value
            .map(|value| K::value_of(value).ok_or_else(|| StateError::WrongKind(key.into())))
            .transpose()
    }

    /// For a record that has to exist.
    fn require<K: Key>(&self, key: K) -> Result<K::Value, StateError> {
        self.get(key)?
            .ok_or_else(|| StateError::Absent(Box::new(key.into())))
    }

    /// The rules of the next block, if this program can follow them.
    fn known_rules(&self) -> Result<Rules, StateError> {
        let rules = self.require(keys::Rules {})?;
        match rules.protocol_version {
            1..=PROTOCOL_VERSION => Ok(rules),
            unknown => Err(StateError::UnknownProtocol(unknown)),
        }
    }

    /// The newest version of an agent's Terms.
    fn current_terms(&self, agent: Did) -> Result<Option<TermsRecord>, StateError> {
        let version = self
            .get(keys::Lists { subject: agent })?
            .map_or(0, |lists| lists.terms_versions);
        (version > 0)
            .then(|| self.require(keys::Terms { agent, version }))
            .transpose()
    }

    /// Those that have had a commit, in the order in which they were opened.
    fn sessions(&self, subject: Did) -> Result<Vec<Session>, StateError> {
        let count = self
            .get(keys::Lists { subject })?
            .map_or(0, |lists| lists.sessions);
        (0..count)
            .map(|index| self.require(keys::SubjectSession { subject, index }))
            .collect()
    }

    /// The nodes that may open a session of this subject. A pool stands for its members.
    fn nodes_of(&self, lists: &Lists) -> Result<Vec<NamedNode>, StateError> {
        let mut nodes = Vec::<NamedNode>::new();
        for named in &lists.nodes {
            let pool = named
                .node
                .is_pool()
                .then(|| self.get(keys::Pool { pool: named.node }));
            let members = pool
                .transpose()?
                .flatten()
                .map_or(vec![*named], |pool| pool.members);
            for NamedNode { node, since } in members {
                let since = since.max(named.since);
                match nodes.iter_mut().find(|known| known.node == node) {
                    Some(known) => known.since = known.since.min(since),
                    None => nodes.push(NamedNode { node, since }),
                }
            }
        }
        Ok(nodes)
    }

    /// From when on the node may record for this subject, if it may.
    fn named_since(&self, subject: Did, node: Did) -> Result<Option<Timestamp>, StateError> {
        let nodes = self.nodes_of(&self.get(keys::Lists { subject })?.unwrap_or_default())?;
        Ok(nodes
            .iter()
            .find(|named| named.node == node)
            .map(|named| named.since))
    }

    /// What these Terms call the node: a pool that it is in, or else its own DID.
    fn name_in(&self, terms: &crate::Terms, node: Did) -> Result<Did, StateError> {
        for &pool in terms.nodes.iter().filter(|named| named.is_pool()) {
            if self
                .get(keys::Pool { pool })?
                .is_some_and(|record| record.has(node))
            {
                return Ok(pool);
            }
        }
        Ok(node)
    }

    /// Whose a subject's sessions are.
    fn owner(&self, subject: Did) -> Result<Owner, StateError> {
        Ok(match self.current_terms(subject)? {
            Some(TermsRecord { terms, .. }) => Owner {
                tenant: terms.root_did,
                role: terms.name,
            },
            None => Owner {
                tenant: subject,
                role: Owner::ADMIN.into(),
            },
        })
    }

    /// From when on a block has something to do by itself.
    fn next_due(&self) -> Result<Option<Timestamp>, StateError> {
        if self.require(keys::Rules {})?.protocol_version < 2 {
            return Ok(None);
        }
        let agenda = self.get(keys::Agenda {})?.unwrap_or_default();
        if agenda.escrows_seen < self.get(keys::Escrows {})?.unwrap_or_default() {
            return Ok(Some(Timestamp::default()));
        }
        let first = (agenda.dues > 0).then(|| self.require(keys::Due { index: 0 }));
        Ok(first.transpose()?.map(|due| due.after.plus_millis(1)))
    }

    fn root(&self, root: Did) -> Result<Root, StateError> {
        Ok(self.get(keys::Root { root })?.unwrap_or_default())
    }

    /// The node that has a device's key as its identity.
    fn enrolment_of(&self, key: &DeviceKey) -> Result<Option<Node>, StateError> {
        key.machine_key()
            .map_or(Ok(None), |key| self.get(keys::Node { node: key.did() }))
    }

    fn halts(&self, agent: Did) -> Result<Halts, StateError> {
        let last = self
            .get(keys::Lists { subject: agent })?
            .and_then(|lists| lists.halts.checked_sub(1));
        Ok(last
            .map(|index| self.require(keys::Halt { agent, index }))
            .transpose()?
            .map(|record| record.after)
            .unwrap_or_default())
    }

    /// Why the agent of these Terms may do nothing, if that is so.
    fn halt(&self, terms: &crate::Terms) -> Result<Option<Halt>, StateError> {
        Ok(self
            .halts(terms.agent_did())?
            .halt(self.root(terms.root_did)?.revoked.is_some()))
    }
}
