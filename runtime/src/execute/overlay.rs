//! Writes that are not yet part of the state beneath them.

use crate::state::{Changes, Key, State, StateError, StateKey, StateValue};

pub(super) struct Overlay<'a, S> {
    base: &'a S,
    changes: Changes,
}

impl<'a, S> Overlay<'a, S> {
    pub(super) fn new(base: &'a S) -> Self {
        Self {
            base,
            changes: Changes::new(),
        }
    }

    pub(super) fn put<K: Key>(&mut self, key: K, value: K::Value) {
        self.changes.extend([key.entry(value)]);
    }

    pub(super) fn extend(&mut self, changes: Changes) {
        self.changes.extend(changes);
    }

    pub(super) fn into_changes(self) -> Changes {
        self.changes
    }
}

impl<S: State> State for Overlay<'_, S> {
    fn read(&self, key: &StateKey) -> Result<Option<StateValue>, StateError> {
        match self.changes.get(key) {
            Some(value) => Ok(Some(value.clone())),
            None => self.base.read(key),
        }
    }
}
