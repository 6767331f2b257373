//! The values in state.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_audit::{Principal, tree::TreeHead};
use tenzro_genesis::Quotas;
use tenzro_primitives::{
    Amount, Did, Digest, Height, IdentityLevel, MachineKey, PublicKey, Tagged, Timestamp,
};

use crate::Terms;

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    pub balance: Amount,

    /// How many agents its owner is the root of.
    pub agents: u32,
}

/// How much of its free quotas a sender has used in one minute of block time.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    pub minute: u64,
    pub used: Quotas,
}

/// The counts that make a subject's lists provably whole. A subject is an agent, or a root or a node with its admin log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lists {
    pub terms_versions: u32,
    pub halts: u32,
    pub sessions: u32,
    /// Those that it has made.
    pub payments: u64,
    /// Every node that some version of the Terms names. Only they may open a session.
    pub nodes: Vec<NamedNode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedNode {
    pub node: Did,
    /// When Terms first named it. Its entries are no earlier, or they could land in a period that a pack showed as whole.
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TermsRecord {
    pub terms: Terms,
    /// The id of the transaction in which the root signed them.
    pub approval_digest: Digest,
    /// The block from which they hold.
    pub height: Height,
    pub time: Timestamp,
}

/// How far a session is committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionHead {
    pub size: u64,
    pub root: Digest,
    pub last_time: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub key: MachineKey,
    pub identity: IdentityLevel,
    pub session_keys: u32,
    pub commits: u64,
    /// Every entry up to this time is committed, or never can be.
    pub closed_through: Timestamp,
    /// The decision that enrolled it. A node of the genesis has none.
    #[serde(deserialize_with = "Option::deserialize")]
    pub enrolled_by: Option<u32>,
    /// The validators who approved that decision, and so vouch for what the chain cannot check.
    pub vouched_by: Vec<Did>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub retirement: Option<Retirement>,
    /// Of the identity key, and so of every session key.
    #[serde(deserialize_with = "Option::deserialize")]
    pub compromise: Option<Compromise>,
    /// Every decision that has named it.
    pub decisions: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retirement {
    pub height: Height,
    /// The decision that forced it. A node that retires by itself commits its backlog first.
    #[serde(deserialize_with = "Option::deserialize")]
    pub forced_by: Option<u32>,
}

/// A key may have signed for a thief. This goes by the commit's height, since a thief can give an entry any.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize,
)]
#[serde(deny_unknown_fields)]
pub struct Compromise {
    pub since: Height,
    /// The block in which that was said.
    pub declared: Height,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionKey {
    pub key: PublicKey,
    pub from: Height,
    pub until: Height,
    pub certified_at: Timestamp,
    #[serde(deserialize_with = "Option::deserialize")]
    pub compromise: Option<Compromise>,
}

/// A node's epoch root: the tree over the lines that the chain accepted from one commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommitRecord {
    pub lines: u64,
    pub root: Digest,
    pub height: Height,
    pub time: Timestamp,
}

/// Nodes that Terms can name together.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    /// Whose signature takes a node in.
    pub keeper: Did,
    /// Each with the time at which it joined. One that leaves retires, and stays listed.
    pub members: Vec<NamedNode>,
}

impl Pool {
    pub fn has(&self, node: Did) -> bool {
        self.members.iter().any(|member| member.node == node)
    }
}

/// A node that may connect to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Peer {
    pub node: Did,
    /// The Ed25519 leg of its validator key.
    pub key: Digest,
}

impl Tagged for TermsRecord {
    const TAG: &'static str = "tenzro/terms/1";
}

impl TermsRecord {
    pub fn principal(&self) -> Principal {
        Principal {
            root_did: self.terms.root_did,
            terms_version: self.terms.version,
            approval_digest: self.approval_digest,
        }
    }
}

impl Lists {
    pub(crate) fn named(&self, node: Did) -> Option<NamedNode> {
        self.nodes.iter().copied().find(|named| named.node == node)
    }
}

impl Node {
    pub(crate) fn new(key: MachineKey, identity: IdentityLevel, time: Timestamp) -> Self {
        Self {
            key,
            identity,
            session_keys: 0,
            commits: 0,
            closed_through: time,
            enrolled_by: None,
            vouched_by: Vec::new(),
            retirement: None,
            compromise: None,
            decisions: Vec::new(),
        }
    }
}

impl SessionHead {
    pub fn tree(&self) -> TreeHead {
        TreeHead {
            size: self.size,
            root: self.root,
        }
    }
}

impl SessionKey {
    pub fn covers(&self, height: Height) -> bool {
        (self.from..=self.until).contains(&height)
    }
}

impl CommitRecord {
    pub fn tree(&self) -> TreeHead {
        TreeHead {
            size: self.lines,
            root: self.root,
        }
    }
}
