//! The state tree. Its version is the block height.

use std::fmt::Display;

use jmt::{
    KeyHash, Sha256Jmt, Version,
    storage::{LeafNode, Node, NodeKey, TreeReader, TreeUpdateBatch},
};
use parity_scale_codec::{DecodeAll, Encode};
use tenzro_primitives::{Digest, Height};
use tenzro_runtime::state::{
    Changes, Prover, State, StateError, StateKey, StateProof, StateValue, Witness, keys,
};

use crate::{
    Store, StoreError,
    database::{Batch, Column, Database, numbered},
    pruning::Stale,
    state_cache::StateCache,
};

/// The state after one block.
#[derive(Clone, Copy)]
pub struct StateAt<'a> {
    database: &'a Database,
    cache: &'a StateCache,
    height: Height,
}

impl Store {
    pub fn state_at(&self, height: Height) -> StateAt<'_> {
        StateAt {
            database: &self.database,
            cache: &self.state_cache,
            height,
        }
    }

    pub fn latest_state(&self) -> StateAt<'_> {
        self.state_at(self.tip.borrow().height)
    }
}

impl StateAt<'_> {
    pub fn height(&self) -> Height {
        self.height
    }

    /// The root that the next block has if it makes these changes. Nothing is written.
    pub fn root_after(&self, changes: &Changes) -> Result<Digest, StateError> {
        Ok(update(self.database, self.height.next(), changes)?.0)
    }
}

impl State for StateAt<'_> {
    fn read(&self, key: &StateKey) -> Result<Option<StateValue>, StateError> {
        self.cache.get_or_read(self.height, key, || {
            decode(
                self.database
                    .get_value_option(self.height.0, key.hash())
                    .map_err(storage)?,
            )
        })
    }
}

impl Prover for StateAt<'_> {
    fn prove(&self, key: &StateKey) -> Result<Witness, StateError> {
        let (value, proof) = Sha256Jmt::new(self.database)
            .get_with_proof(key.hash(), self.height.0)
            .map_err(storage)?;
        Ok(Witness {
            key: *key,
            value: decode(value)?,
            proof: StateProof(borsh::to_vec(&proof).map_err(storage)?),
        })
    }
}

/// Adds the state of `height` to a batch, and returns its root.
pub(crate) fn stage(
    database: &Database,
    batch: &mut Batch<'_>,
    height: Height,
    changes: &Changes,
) -> Result<Digest, StoreError> {
    let (root, update) = update(database, height, changes)?;
    for (key, node) in update.node_batch.nodes() {
        let key = borsh::to_vec(key).map_err(storage)?;
        let node = borsh::to_vec(node).map_err(storage)?;
        batch.put(Column::TreeNodes, &key, &node)?;
    }
    let nodes = update
        .stale_node_index_batch
        .iter()
        .map(|index| borsh::to_vec(&index.node_key).map(Stale::TreeNode));
    let mut stale: Vec<Stale> = nodes.collect::<Result<_, _>>().map_err(storage)?;
    let committee = StateKey::from(keys::Committee {}).hash();
    for ((version, key), value) in update.node_batch.values() {
        let replaced = database
            .last_number(Column::Values, &key.0)?
            .filter(|earlier| earlier < version && *key != committee);
        stale.extend(replaced.map(|earlier| Stale::Value(numbered(&key.0, earlier))));
        batch.put(Column::Values, &numbered(&key.0, *version), value)?;
    }
    if height > Height::GENESIS {
        batch.put(Column::Stale, &numbered(&[], height.0), &stale)?;
    }
    Ok(root)
}

fn update(
    database: &Database,
    height: Height,
    changes: &Changes,
) -> Result<(Digest, TreeUpdateBatch), StateError> {
    let values = changes
        .iter()
        .map(|(key, value)| (key.hash(), Some(value.encode())));
    let (root, update) = Sha256Jmt::new(database)
        .put_value_set(values, height.0)
        .map_err(storage)?;
    Ok((Digest::from_bytes(root.0), update))
}

impl TreeReader for Database {
    fn get_node_option(&self, key: &NodeKey) -> anyhow::Result<Option<Node>> {
        let bytes: Option<Vec<u8>> = self.get(Column::TreeNodes, &borsh::to_vec(key)?)?;
        Ok(bytes.map(|bytes| borsh::from_slice(&bytes)).transpose()?)
    }

    fn get_value_option(&self, version: Version, key: KeyHash) -> anyhow::Result<Option<Vec<u8>>> {
        Ok(self
            .at_or_before::<Option<Vec<u8>>>(Column::Values, &key.0, version)?
            .flatten())
    }

    fn get_rightmost_leaf(&self) -> anyhow::Result<Option<(NodeKey, LeafNode)>> {
        anyhow::bail!("this store does not restore trees from snapshots")
    }
}

fn decode(bytes: Option<Vec<u8>>) -> Result<Option<StateValue>, StateError> {
    bytes
        .map(|bytes| StateValue::decode_all(&mut bytes.as_slice()).map_err(storage))
        .transpose()
}

fn storage(error: impl Display) -> StateError {
    StateError::Storage(error.to_string())
}
