//! The log of blocks, as this node signs it.

use std::sync::Arc;

use tenzro_audit::tree::HashSource;
use tenzro_evidence::Cosigned;
use tenzro_notes::{LogHead, NoteKey, NoteSigner, SignedHead, origin_of};
use tenzro_primitives::{Height, SecretKey};
use tenzro_runtime::state::{Prover, State, keys};
use tenzro_store::Store;

use crate::WitnessError;

pub struct PublicLog {
    pub(crate) store: Arc<Store>,
    signer: NoteSigner,
}

impl PublicLog {
    pub fn new(store: Arc<Store>, validator: &SecretKey) -> Result<Arc<Self>, WitnessError> {
        let signer = NoteSigner::of_log(
            &origin_of(store.anchor().genesis_hash),
            &validator.ed25519_seed(),
        )?;
        Ok(Arc::new(Self { store, signer }))
    }

    /// What a witness has to be told.
    pub fn key(&self) -> &NoteKey {
        &self.signer.key
    }

    /// As of the latest block. There is none before the first block of protocol version 2.
    pub fn head(&self) -> Result<Option<SignedHead>, WitnessError> {
        let tip = self.store.tip();
        let history = self.store.states.at(tip.height).get(keys::History {})?;
        let tree = history.and_then(|history| history.tree_of(&tip, &self.store.chain()));
        Ok(tree.map(|tree| {
            self.signer.sign(LogHead {
                origin: self.key().name().into(),
                size: tree.size,
                root: tree.root,
                extension: String::new(),
            })
        }))
    }

    /// The log's size with that block as its last leaf, or 0 if it does not have the block.
    pub(crate) fn size_at(&self, height: Height) -> Result<u64, WitnessError> {
        let history = self.store.states.at(height).get(keys::History {})?;
        Ok(history.map_or(0, |history| height.0 - history.first.0 + 1))
    }

    /// Ties a head of this log to a block under it.
    pub fn cosigned(&self, height: Height, signed: &SignedHead) -> Result<Cosigned, WitnessError> {
        Ok(Cosigned {
            history: self
                .store
                .states
                .at(height)
                .prove(&keys::History {}.into())?,
            head: signed.to_string(),
            path: self
                .store
                .block_log
                .consistency_path(self.size_at(height)?, signed.head.size)?,
        })
    }
}
