//! The state tree. Its version is the block height.

use std::{fmt::Display, sync::Arc};

use jmt::{
    KeyHash, Sha256Jmt, Version,
    storage::{LeafNode, Node, NodeKey, TreeReader, TreeUpdateBatch},
};
use parity_scale_codec::{Decode, DecodeAll, Encode};
use tenzro_primitives::{Digest, Height};
use tenzro_runtime::{
    Header,
    state::{Changes, Prover, State, StateError, StateKey, StateProof, StateValue, Witness, keys},
};
use tokio::sync::watch;

use crate::{
    StoreError,
    batch::Batch,
    column::Column,
    database::{Database, numbered},
    state_cache::StateCache,
};

pub(crate) const FLOOR_KEY: &[u8] = b"state_floor";

/// A row of the state that a later version has replaced.
#[derive(Encode, Decode)]
pub(crate) enum Stale {
    TreeNode(Vec<u8>),
    Value(Vec<u8>),
}

const BATCH_ROWS: usize = 10_000;

/// The state after one block.
#[derive(Clone, Copy)]
pub struct StateAt<'a> {
    database: &'a Database,
    cache: &'a StateCache,
    height: Height,
}

/// The state after each block that is kept, and which block is the latest.
#[derive(Clone)]
pub struct States {
    pub(crate) database: Arc<Database>,
    pub(crate) cache: Arc<StateCache>,
    pub(crate) tip: watch::Sender<Header>,
}

impl States {
    pub fn at(&self, height: Height) -> StateAt<'_> {
        StateAt {
            database: &self.database,
            cache: &self.cache,
            height,
        }
    }

    pub fn latest(&self) -> StateAt<'_> {
        self.at(self.tip.borrow().height)
    }

    /// The latest block's header.
    pub fn tip(&self) -> Header {
        self.tip.borrow().clone()
    }

    pub fn watch_tip(&self) -> watch::Receiver<Header> {
        self.tip.subscribe()
    }

    /// Call it once the block is stored.
    pub(crate) fn advance(&self, header: &Header, changes: &Changes) {
        self.cache.advance(header.height, changes);
        self.tip.send_replace(header.clone());
    }

    /// The state of an earlier block can no longer be read. That of its committee can, since a peer that syncs needs it.
    pub fn floor(&self) -> Result<Height, StoreError> {
        Ok(self
            .database
            .get(Column::Meta, FLOOR_KEY)?
            .unwrap_or_default())
    }

    /// Keeps the state of `floor` and later blocks. A crash can undo its last steps, and leaves none half done.
    pub fn prune(&self, floor: Height) -> Result<(), StoreError> {
        let start = self.floor()?;
        let floor = floor.min(self.tip().height);
        let mut batch = self.database.batch();
        let mut rows = 0;
        for height in (start.0..floor.0).map(|height| height + 1) {
            let key = numbered(&[], height);
            for stale in self
                .database
                .get::<Vec<Stale>>(Column::Stale, &key)?
                .unwrap_or_default()
            {
                match stale {
                    Stale::TreeNode(key) => batch.delete(Column::TreeNodes, &key)?,
                    Stale::Value(key) => batch.delete(Column::Values, &key)?,
                }
                rows += 1;
            }
            batch.delete(Column::Stale, &key)?;
            if rows >= BATCH_ROWS || height == floor.0 {
                batch.put(Column::Meta, FLOOR_KEY, &Height(height))?;
                std::mem::replace(&mut batch, self.database.batch()).write_unsynced()?;
                rows = 0;
            }
        }
        Ok(())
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

pub(crate) fn storage(error: impl Display) -> StateError {
    StateError::Storage(error.to_string())
}
