//! The log of all earlier blocks. With it, a block's own state says what its ancestors are.

use parity_scale_codec::{Decode, Encode};
use serde::{Deserialize, Serialize};
use tenzro_audit::tree::{Frontier, TreeHead};
use tenzro_primitives::{ChainIdentity, Digest, Height};

use crate::Header;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct History {
    /// The block in the log's first leaf.
    pub first: Height,
    /// The frontier of the log, up to the parent of the block whose state this is.
    pub peaks: Vec<Digest>,
}

impl History {
    /// The history in the state of the block after `parent`. `earlier` is that in the parent's own state.
    pub(crate) fn after(
        earlier: Option<Self>,
        parent: Height,
        parent_hash: Digest,
    ) -> Option<Self> {
        let (first, mut frontier) = match earlier {
            Some(earlier) => (earlier.first, earlier.frontier_before(parent)?),
            None => (parent, Frontier::default()),
        };
        frontier.push(&parent_hash);
        Some(Self {
            first,
            peaks: frontier.peaks().into(),
        })
    }

    /// `None` unless this can be the history in the state of that block.
    pub fn frontier_before(&self, block: Height) -> Option<Frontier> {
        let size = block.0.checked_sub(self.first.0).filter(|size| *size > 0)?;
        Frontier::resume(size, self.peaks.clone())
    }

    /// The log with that block as its last leaf.
    pub fn tree_of(&self, block: &Header, chain: &ChainIdentity) -> Option<TreeHead> {
        let mut frontier = self.frontier_before(block.height)?;
        frontier.push(&block.hash(chain));
        Some(frontier.head())
    }
}
