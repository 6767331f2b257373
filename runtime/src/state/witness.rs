//! State as an outsider sees it: values with their proofs.
//!
//! A prover runs some reading code over a [`Recording`] and hands out what it read. A verifier runs
//! the same code over a [`ProvenState`]. So the verifier derives every key itself, and a key without
//! a proof is an error, never an absence.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, Ordering},
};

use jmt::{RootHash, proof::SparseMerkleProof};
use parity_scale_codec::Encode;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::{State, StateError, StateKey, StateValue};
use crate::{Certified, ChainProof};

/// A value, or its absence, with the proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Witness {
    pub key: StateKey,
    #[serde(deserialize_with = "Option::deserialize")]
    pub value: Option<StateValue>,
    pub proof: StateProof,
}

/// A `jmt` proof in its Borsh form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateProof(#[serde(with = "const_hex::serde::no_prefix")] pub Vec<u8>);

/// Some of a block's state, with all that it takes to check it from the genesis anchor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CertifiedState {
    pub chain: ChainProof,
    pub state: Vec<Witness>,
}

/// State that can prove what it reads.
pub trait Prover: State {
    fn prove(&self, key: &StateKey) -> Result<Witness, StateError>;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WitnessError {
    #[error("the proof for {0} does not reach the certified state root")]
    Proof(StateKey),
    #[error("{0} is given twice")]
    Repeated(StateKey),
}

/// Notes which keys are read through it.
pub struct Recording<'a, P> {
    state: &'a P,
    keys: RefCell<BTreeSet<StateKey>>,
}

impl<'a, P: Prover> Recording<'a, P> {
    pub fn new(state: &'a P) -> Self {
        Self {
            state,
            keys: RefCell::default(),
        }
    }

    pub fn into_keys(self) -> BTreeSet<StateKey> {
        self.keys.into_inner()
    }

    pub fn into_witnesses(self) -> Result<Vec<Witness>, StateError> {
        self.keys
            .into_inner()
            .iter()
            .map(|key| self.state.prove(key))
            .collect()
    }
}

impl<P: Prover> State for Recording<'_, P> {
    fn read(&self, key: &StateKey) -> Result<Option<StateValue>, StateError> {
        self.keys.borrow_mut().insert(*key);
        self.state.read(key)
    }
}

/// The part of a certified block's state that witnesses prove.
pub struct ProvenState {
    root: StateRoot,
    values: BTreeMap<StateKey, (Option<Box<StateValue>>, AtomicBool)>,
}

/// That of a certified block. Nothing else makes one.
#[derive(Clone, Copy)]
pub struct StateRoot(RootHash);

impl From<Certified<'_>> for StateRoot {
    fn from(block: Certified<'_>) -> Self {
        Self(RootHash(*block.header().state_root.as_bytes()))
    }
}

impl ProvenState {
    pub fn new(block: impl Into<StateRoot>, witnesses: Vec<Witness>) -> Result<Self, WitnessError> {
        let mut state = Self {
            root: block.into(),
            values: BTreeMap::new(),
        };
        witnesses
            .into_iter()
            .try_for_each(|witness| state.add(witness))?;
        Ok(state)
    }

    /// It keeps the value, and drops the proof.
    pub fn add(&mut self, Witness { key, value, proof }: Witness) -> Result<(), WitnessError> {
        let proof: SparseMerkleProof<Sha256> =
            borsh::from_slice(&proof.0).map_err(|_| WitnessError::Proof(key))?;
        proof
            .verify(self.root.0, key.hash(), value.as_ref().map(Encode::encode))
            .map_err(|_| WitnessError::Proof(key))?;
        match self
            .values
            .insert(key, (value.map(Box::new), AtomicBool::new(false)))
        {
            Some(_) => Err(WitnessError::Repeated(key)),
            None => Ok(()),
        }
    }

    pub fn records(&self) -> usize {
        self.values.len()
    }

    /// A key that was proven and that nothing has asked for.
    pub fn unread(&self) -> Option<StateKey> {
        self.values
            .iter()
            .find(|(_, (_, read))| !read.load(Ordering::Relaxed))
            .map(|(key, _)| *key)
    }
}

impl State for ProvenState {
    fn read(&self, key: &StateKey) -> Result<Option<StateValue>, StateError> {
        let (value, read) = self
            .values
            .get(key)
            .ok_or_else(|| StateError::Unproven(Box::new(*key)))?;
        // Every core reads the same few values, and a write would take their cache line from the others.
        if !read.load(Ordering::Relaxed) {
            read.store(true, Ordering::Relaxed);
        }
        Ok(value.as_deref().cloned())
    }
}
