//! The chain's state: typed keys and values in a sparse Merkle tree.
//!
//! The tree hashes its keys, so it cannot prove "all keys under a prefix". Every list therefore has
//! a count in one record and numbered items under keys of their own.

mod decisions;
mod eras;
pub mod keys;
mod records;
mod witness;

use std::collections::BTreeMap;

use tenzro_genesis::{PROTOCOL_VERSION, Rules};

pub use decisions::{Ballot, Governance, ProposalRecord, ProposalStatus};
pub use eras::{Era, Eras};
pub use keys::{Key, StateKey, StateValue};
pub use records::{
    Account, Agent, CommitRecord, Compromise, NamedNode, Node, Retirement, SessionHead, SessionKey,
    TermsRecord, Usage,
};
pub use witness::{
    CertifiedState, ProvenState, Prover, Recording, StateProof, Witness, WitnessError,
};

/// Writes to state. Nothing is ever deleted.
pub type Changes = BTreeMap<StateKey, StateValue>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StateError {
    #[error("the state cannot be read: {0}")]
    Storage(String),
    #[error("there is no proof for {0}")]
    Unproven(StateKey),
    #[error("the chain has no record of {0}")]
    Absent(StateKey),
    #[error("the value of {0} is of another kind")]
    WrongKind(StateKey),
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
            .map(|value| K::value_of(value).ok_or(StateError::WrongKind(key)))
            .transpose()
    }

    /// For a record that has to exist.
    fn require<K: Key>(&self, key: K) -> Result<K::Value, StateError> {
        self.get(key)?.ok_or_else(|| StateError::Absent(key.into()))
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
    fn current_terms(
        &self,
        agent: tenzro_primitives::Did,
    ) -> Result<Option<TermsRecord>, StateError> {
        let record = self.get(keys::Agent { agent })?;
        record
            .map(|record| {
                self.require(keys::Terms {
                    agent,
                    version: record.terms_versions,
                })
            })
            .transpose()
    }
}
