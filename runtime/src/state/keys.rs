//! Every key of the state, with the type of its value.
//!
//! A key's place in this list is its first byte in SCALE, so new ones go at the end.

use std::fmt;

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_audit::{KeyNumber, Session, SessionId};
use tenzro_primitives::{Amount, Did, Digest, Tagged};

use super::records;

/// Ties a key to the type of its value.
pub trait Key: Copy + Into<StateKey> {
    type Value;

    fn value_of(value: StateValue) -> Option<Self::Value>;
    fn entry(self, value: Self::Value) -> (StateKey, StateValue);
}

macro_rules! keys {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } => $value:ty,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum StateKey { $($name($name),)* }

        #[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum StateValue { $($name($value),)* }

        impl fmt::Display for StateKey {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self { $(Self::$name(key) => fmt::Debug::fmt(key, formatter),)* }
            }
        }

        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, Serialize, Deserialize)]
            #[serde(deny_unknown_fields)]
            pub struct $name { $(pub $field: $type),* }

            impl From<$name> for StateKey {
                fn from(key: $name) -> Self {
                    Self::$name(key)
                }
            }

            impl Key for $name {
                type Value = $value;

                fn value_of(value: StateValue) -> Option<$value> {
                    match value {
                        StateValue::$name(value) => Some(value),
                        _ => None,
                    }
                }

                fn entry(self, value: $value) -> (StateKey, StateValue) {
                    (self.into(), StateValue::$name(value))
                }
            }
        )*
    };
}

keys! {
    Rules {} => tenzro_genesis::Rules,
    /// The committee that certifies the next block.
    Committee {} => tenzro_genesis::Committee,
    Account { owner: Did } => records::Account,
    /// All fees paid so far.
    Fees {} => Amount,
    Lists { subject: Did } => records::Lists,
    Terms { agent: Did, version: u32 } => records::TermsRecord,
    /// A subject's sessions, in the order in which they were opened.
    SubjectSession { subject: Did, index: u32 } => Session,
    Head { session: SessionId } => records::SessionHead,
    Node { node: Did } => records::Node,
    SessionKey { node: Did, number: KeyNumber } => records::SessionKey,
    Commit { node: Did, number: u64 } => records::CommitRecord,
    /// A root's agents, in the order in which they were made.
    RootAgent { root: Did, index: u32 } => Did,
    Usage { sender: Did } => records::Usage,
    Eras {} => super::Eras,
    TpmRoots {} => Vec<tenzro_genesis::TpmRoot>,
    FinalityProgram {} => Option<Box<crate::FinalityProgram>>,
    Governance {} => super::Governance,
    Proposal { number: u32 } => super::ProposalRecord,
    Root { root: Did } => super::Root,
    Halt { agent: Did, index: u32 } => super::HaltRecord,
    /// The payments that a subject has made, oldest first.
    SubjectPayment { subject: Did, index: u64 } => super::PaymentRecord,
    Payment { payment_id: Digest } => super::PaymentPlace,
    Device { device: Did } => super::Device,
    Escrow { escrow_id: Digest } => super::EscrowRecord,
    /// How many have been opened.
    Escrows {} => u64,
    EscrowAt { index: u64 } => Digest,
    /// What one root has paid another for this evidence. Their agents and devices count as them.
    Paid { payer: Did, payee: Did, evidence: Digest } => super::Paid,
    /// Of the last day.
    Spent { agent: Did } => Vec<super::Outlay>,
    Agenda {} => super::Agenda,
    /// A binary heap, with the earliest at 0.
    Due { index: u64 } => super::Due,
    /// Of a root that was paid before the chain knew it: whether it has signed nothing yet.
    Stranger { root: Did } => bool,
    /// Who gets the money of a revoked root.
    Heir { root: Did } => Did,
    Pool { pool: Did } => records::Pool,
    Peers {} => Vec<records::Peer>,
    History {} => super::History,
}

impl Tagged for StateKey {
    const TAG: &'static str = "tenzro/state-key/1";
}

impl StateKey {
    /// The key's place in the tree.
    pub fn hash(&self) -> jmt::KeyHash {
        jmt::KeyHash(*self.chainless_digest().as_bytes())
    }
}
