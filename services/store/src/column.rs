//! The database's columns, each with its keys and its values.

use parity_scale_codec::{Decode, Encode};

/// A column's place in this list is stored and sent, so new ones go at the end.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Encode,
    Decode,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Column {
    /// A name → one of the few single values.
    Meta,
    /// Height → decided block.
    Blocks,
    /// Height → the hand-over in that block.
    Handovers,
    /// Height, then a key of the engine's choosing → an undecided proposal.
    Proposals,
    /// Node key → node of the state tree, both in Borsh.
    TreeNodes,
    /// Key hash, height → state value.
    Values,
    /// Session, first `seq` → committed line.
    Lines,
    /// Session, `seq` → signed entry.
    Entries,
    /// Session, index → hash of the session's tree.
    Hashes,
    /// Number → a call that may have reached a tool and has no entry yet.
    Intents,
    /// Session id → a session with entries that may not be committed.
    Pending,
    /// Mark → the session and `seq` of the entry that it marks.
    Marks,
    /// Time, entry hash → the agent and hash of a held call.
    Held,
    /// Agent → what holds for it on this node.
    Agents,
    /// Agent, token id → nothing.
    Revoked,
    /// Digest → a tool's definition.
    Definitions,
    /// The digest of an upstream agent's task or context → the agent whose it is.
    Owners,
    /// Session, size → the node's signature of the line that ends there.
    Receipts,
    /// Session, `seq` → the chain hash of the entry's record in packages.
    ChainHashes,
    /// Tenant, time, session, `seq` → the entry's class.
    Timeline,
    /// Tenant, the start of a minute → its calls.
    Tallies,
    /// A key's SHA-256 → an API key.
    ApiKeys,
    /// Tenant, package id → what the list says of a package.
    Packages,
    /// Number → a public key that has signed packages.
    PackageKeys,
    /// Passkey id or digest of an RSA passkey's credential id, root → that root.
    Passkeys,
    /// Height → the rows of the state that this block replaced.
    Stale,
    /// Session, `seq` → the entry's time and its openings.
    Openings,
    /// Session, `seq` → the call's payloads, encrypted.
    Payloads,
    /// Kind of row, person → what the node knows of someone who signs in.
    People,
    /// One row: how many batches have been synced.
    Syncs,
    /// Column, the last key → a run of rows that has left the disk.
    Shelves,
    /// Kind of row, member → what the members of a pool tell each other.
    Pool,
    /// Topic → the stamp of the latest fact about it.
    Stamps,
    /// Topic → the stamp of a fact of this member's that the object store lacks.
    Outbox,
    /// Kind of row, number → a hash of the tree of blocks, or the hash of a block.
    BlockLog,
    /// Number → a post that the webhook has not taken yet.
    Posts,
}

impl Column {
    pub(crate) const ALL: &[Self] = strum::VariantArray::VARIANTS;

    /// Whether each member of a pool has its own part of it.
    pub(crate) fn is_spread(self) -> bool {
        matches!(
            self,
            Self::Entries
                | Self::Hashes
                | Self::ChainHashes
                | Self::Receipts
                | Self::Openings
                | Self::Payloads
                | Self::Pending
                | Self::Marks
                | Self::Timeline
                | Self::Tallies
                | Self::Lines
                | Self::Packages
        )
    }

    /// Whether its old rows can leave the disk.
    pub(crate) fn is_shelvable(self) -> bool {
        matches!(
            self,
            Self::Entries
                | Self::Hashes
                | Self::ChainHashes
                | Self::Receipts
                | Self::Openings
                | Self::Payloads
                | Self::Timeline
                | Self::Lines
                | Self::Blocks
        )
    }

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}
