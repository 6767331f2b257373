//! The state after one block, by which a new node begins there and not at the genesis.

use jmt::{
    KeyHash, Sha256Jmt,
    storage::{NodeKey, TreeReader},
};
use parity_scale_codec::{Decode, Encode};
use tenzro_primitives::{Digest, Height};
use tenzro_runtime::{
    Block, ChainProof, Handover,
    state::{State, keys},
};

use crate::{
    DecidedBlock, Store, StoreError,
    blocks::{BASE_KEY, TIP_KEY},
    column::Column,
    database::{decode, numbered},
    scan::Scan,
    state::{FLOOR_KEY, storage},
};

const PAGE_BYTES: usize = 1 << 20;

/// Which block a snapshot is of.
#[derive(Encode, Decode)]
pub struct SnapshotHead {
    decided: DecidedBlock,
    /// Those before it.
    handovers: Vec<Handover>,
    /// An index, which is held against the state whenever it is used.
    passkeys: Vec<(Vec<u8>, Vec<u8>)>,
}

/// Values of the state, each after the hash of its key and in the order of those. The last page is empty.
pub type SnapshotPage = Vec<(Digest, Vec<u8>)>;

impl SnapshotHead {
    pub fn height(&self) -> Height {
        self.decided.block.header.height
    }
}

impl Store {
    pub fn snapshot_head(&self, height: Height) -> Result<SnapshotHead, StoreError> {
        let ChainProof { handovers, .. } = self.blocks.chain_proof(height)?;
        let decided = self
            .blocks
            .get(height)?
            .ok_or_else(|| StoreError::Damaged(format!("block {height}")))?;
        let passkeys = self
            .database
            .raw_rows(Column::Passkeys)?
            .map(|row| row.map(|(key, value)| (key.into(), value.into())));
        Ok(SnapshotHead {
            decided,
            handovers,
            passkeys: passkeys.collect::<Result<_, _>>()?,
        })
    }

    pub fn snapshot_page(
        &self,
        height: Height,
        after: Option<Digest>,
    ) -> Result<SnapshotPage, StoreError> {
        let start = after
            .map(|hash| numbered(hash.as_bytes(), u64::MAX))
            .unwrap_or_default();
        let mut page = SnapshotPage::new();
        let mut bytes = 0;
        for row in self
            .database
            .on_disk(&Scan::from(Column::Values, &[], &start))?
        {
            let (key, value) = row?;
            let (hash, version): (Digest, [u8; 8]) = decode(Column::Values, &key)?;
            if u64::from_be_bytes(version) > height.0 {
                continue;
            }
            // A later version of a value takes the place of an earlier one.
            if page.pop_if(|(last, _)| *last == hash).is_none() && bytes >= PAGE_BYTES {
                break;
            }
            bytes += key.len() + value.len();
            page.extend(
                decode::<Option<Vec<u8>>>(Column::Values, &value)?.map(|value| (hash, value)),
            );
        }
        Ok(page)
    }

    /// Fills a store that has only the genesis, and trusts nothing but that. Open it anew afterwards, or delete it if this fails.
    pub fn install<E: From<StoreError>>(
        self,
        head: SnapshotHead,
        mut page_after: impl FnMut(Option<Digest>) -> Result<SnapshotPage, E>,
    ) -> Result<(), E> {
        self.check_head(&head)?;
        let height = head.height();
        let mut root = None;
        let mut after = None;
        loop {
            let page = page_after(after)?;
            let Some(&(last, _)) = page.last() else { break };
            if Some(last) <= after {
                return Err(refused("its pages are out of order").into());
            }
            let grown_from = root.map_or(Height::GENESIS, |_| height);
            root = Some(self.grow_tree(grown_from, height, page)?);
            after = Some(last);
        }
        if root != Some(head.decided.block.header.state_root) {
            return Err(
                refused("its state is not the one that the validators have certified").into(),
            );
        }
        Ok(self.write_head(head)?)
    }

    fn check_head(&self, head: &SnapshotHead) -> Result<(), StoreError> {
        let DecidedBlock { block, certificate } = &head.decided;
        let proof = ChainProof {
            genesis_committee: self.blocks.genesis_committee.clone(),
            handovers: head.handovers.clone(),
            header: block.header.clone(),
            certificate: certificate.clone(),
        };
        proof.verify(&self.anchor()).map_err(refused)?;
        Block::is_whole(block)
            .then_some(())
            .ok_or_else(|| refused("its block lacks transactions"))
    }

    /// Adds a page to the tree as it is at `grown_from`, and returns the root. The library builds each version on the one before.
    fn grow_tree(
        &self,
        grown_from: Height,
        height: Height,
        page: SnapshotPage,
    ) -> Result<Digest, StoreError> {
        let root_key = |version: u64| NodeKey::new(version, std::iter::empty().collect());
        let row_key = |key: &NodeKey| borsh::to_vec(key).map_err(storage);
        let root = self
            .database
            .get_node(&root_key(grown_from.0))
            .map_err(storage)?;
        let mut batch = self.database.batch();
        batch.put(
            Column::TreeNodes,
            &row_key(&root_key(height.0 - 1))?,
            &borsh::to_vec(&root).map_err(storage)?,
        )?;
        batch.write_unsynced()?;

        let values = page
            .into_iter()
            .map(|(hash, value)| (KeyHash(*hash.as_bytes()), Some(value)));
        let (root, update) = Sha256Jmt::new(&*self.database)
            .put_value_set(values, height.0)
            .map_err(storage)?;
        let mut batch = self.database.batch();
        for (key, node) in update.node_batch.nodes() {
            batch.put(
                Column::TreeNodes,
                &row_key(key)?,
                &borsh::to_vec(node).map_err(storage)?,
            )?;
        }
        for ((version, key), value) in update.node_batch.values() {
            batch.put(Column::Values, &numbered(&key.0, *version), value)?;
        }
        batch.write_unsynced().map(|()| Digest::from_bytes(root.0))
    }

    fn write_head(
        &self,
        SnapshotHead {
            decided,
            mut handovers,
            passkeys,
        }: SnapshotHead,
    ) -> Result<(), StoreError> {
        let header = &decided.block.header;
        let next_committee = self.states.at(header.height).require(keys::Committee {})?;
        if next_committee.number != header.committee_number {
            handovers.push(Handover {
                header: header.clone(),
                certificate: decided.certificate.clone(),
                next_committee,
            });
        }
        let mut batch = self.database.batch();
        for handover in &handovers {
            batch.put(
                Column::Handovers,
                &numbered(&[], handover.header.height.0),
                handover,
            )?;
        }
        for (key, value) in &passkeys {
            batch.put_raw(Column::Passkeys, key, value)?;
        }
        batch.put(Column::Blocks, &numbered(&[], header.height.0), &decided)?;
        batch.put(Column::Meta, FLOOR_KEY, &header.height)?;
        batch.put(Column::Meta, BASE_KEY, &header.height)?;
        batch.put(Column::Meta, TIP_KEY, header)?;
        batch.sync()
    }
}

fn refused(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Elsewhere(format!("the snapshot is refused: {cause}"))
}
