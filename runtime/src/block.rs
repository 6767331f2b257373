//! Blocks and their headers.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_audit::tree::MemoryTree;
use tenzro_genesis::Genesis;
use tenzro_primitives::{ChainIdentity, Digest, Height, Tagged, Timestamp};

use crate::Transaction;

/// The most that a block's transactions may take. Malachite sends a block as one message of 4 MiB.
pub const MAX_BLOCK_BYTES: usize = 2 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Block {
    pub header: Header,
    pub transactions: Vec<Transaction>,
}

/// Validators execute before they vote, so one certificate over this covers the state as well.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    /// The rules that this block was executed under.
    pub protocol_version: u32,
    pub height: Height,
    /// Later than its parent's.
    pub time: Timestamp,
    pub parent: Digest,
    pub transactions_root: Digest,
    /// The state after this block.
    pub state_root: Digest,
    /// The committee that certifies this block.
    pub committee_number: u32,
    /// The committee that certifies the next one.
    pub next_committee_root: Digest,
}

impl Tagged for Header {
    const TAG: &'static str = "tenzro/header/1";
}

impl Header {
    /// What block 1 follows. Nobody certifies it.
    pub fn genesis(genesis: &Genesis, state_root: Digest) -> Self {
        Self {
            protocol_version: genesis.rules.protocol_version,
            height: Height::GENESIS,
            time: genesis.time,
            parent: Digest::ZERO,
            transactions_root: transactions_root(&[]),
            state_root,
            committee_number: 0,
            next_committee_root: genesis.committee.root(),
        }
    }

    pub fn hash(&self, chain: &ChainIdentity) -> Digest {
        chain.statement(self).digest()
    }
}

impl Block {
    /// Whether these are the transactions that the header speaks of.
    pub fn is_whole(&self) -> bool {
        self.header.transactions_root == transactions_root(&self.transactions)
    }
}

pub(crate) fn transactions_root(transactions: &[Transaction]) -> Digest {
    let leaves = transactions
        .iter()
        .map(|transaction| Digest::of(&transaction.encode()));
    leaves.collect::<MemoryTree>().head().root
}
