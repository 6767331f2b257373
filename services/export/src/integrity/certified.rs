//! The store's state, with no trust in the store.

use std::collections::BTreeMap;

use parking_lot::RwLock;
use tenzro_primitives::Height;
use tenzro_runtime::state::{
    ProvenState, Prover, State, StateError, StateKey, StateRoot, StateValue,
};
use tenzro_store::{StateAt, Store};

pub(crate) struct CertifiedState<'a> {
    stored: StateAt<'a>,
    /// Nobody certifies genesis, which has no session either.
    root: Option<StateRoot>,
    /// What the check of every signature reads.
    keys: RwLock<BTreeMap<StateKey, Option<StateValue>>>,
}

impl<'a> CertifiedState<'a> {
    pub(crate) fn new(store: &'a Store, height: Height) -> Result<Self, StateError> {
        let root = (height > Height::GENESIS).then(|| {
            let proof = store.blocks.chain_proof(height).map_err(fault)?;
            proof
                .verify(&store.anchor())
                .map(StateRoot::from)
                .map_err(fault)
        });
        Ok(Self {
            stored: store.states.at(height),
            root: root.transpose()?,
            keys: RwLock::default(),
        })
    }
}

impl State for CertifiedState<'_> {
    fn read(&self, key: &StateKey) -> Result<Option<StateValue>, StateError> {
        if let Some(value) = self.keys.read().get(key) {
            return Ok(value.clone());
        }
        let value = match self.root {
            Some(root) => ProvenState::new(root, vec![self.stored.prove(key)?])
                .map_err(fault)?
                .read(key)?,
            None => self.stored.read(key)?,
        };
        if matches!(
            key,
            StateKey::Node(_) | StateKey::SessionKey(_) | StateKey::Eras(_)
        ) {
            self.keys.write().insert(*key, value.clone());
        }
        Ok(value)
    }
}

fn fault(error: impl ToString) -> StateError {
    StateError::Storage(error.to_string())
}
