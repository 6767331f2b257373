//! The values that have been read at the latest block. Every call reads the same few, and a read of the database is a seek.

use std::collections::HashMap;

use parity_scale_codec::Encode;
use parking_lot::RwLock;
use tenzro_primitives::Height;
use tenzro_runtime::state::{Changes, StateKey, StateValue};

/// Past this it starts anew.
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct StateCache(RwLock<Values>);

#[derive(Default)]
struct Values {
    height: Height,
    bytes: usize,
    by_key: HashMap<StateKey, Option<Box<StateValue>>>,
}

impl StateCache {
    /// `read` gives the value at `height`.
    pub(crate) fn get_or_read<E>(
        &self,
        height: Height,
        key: &StateKey,
        read: impl FnOnce() -> Result<Option<StateValue>, E>,
    ) -> Result<Option<StateValue>, E> {
        let values = self.0.read();
        let is_latest = values.height == height;
        if let Some(value) = values.by_key.get(key).filter(|_| is_latest) {
            return Ok(value.as_deref().cloned());
        }
        drop(values);
        let value = read()?;
        if is_latest {
            self.0.write().keep(height, *key, &value);
        }
        Ok(value)
    }

    /// Call it once the block is stored, and before anyone hears of it.
    pub(crate) fn advance(&self, height: Height, changes: &Changes) {
        let mut values = self.0.write();
        values.height = height;
        changes
            .keys()
            .for_each(|key| drop(values.by_key.remove(key)));
    }
}

impl Values {
    /// A block may have come since the value was read.
    fn keep(&mut self, height: Height, key: StateKey, value: &Option<StateValue>) {
        if self.height != height {
            return;
        }
        if self.bytes > MAX_BYTES {
            (self.bytes, self.by_key) = (0, HashMap::new());
        }
        self.bytes += size_of::<(StateKey, StateValue)>() + value.encoded_size();
        self.by_key.insert(key, value.clone().map(Box::new));
    }
}

#[cfg(test)]
mod tests {
    use tenzro_runtime::state::{Key, keys};

    use super::*;

    #[test]
    fn a_value_serves_only_its_own_height_and_ends_with_the_block_that_changes_it() {
        let cache = StateCache::default();
        let (key, _) = keys::Escrows {}.entry(0);
        let read = |height, stored| {
            cache.get_or_read(Height(height), &key, || {
                Ok::<_, ()>(Some(StateValue::Escrows(stored)))
            })
        };
        let value = |count| Ok(Some(StateValue::Escrows(count)));
        assert_eq!((read(0, 1), read(0, 9)), (value(1), value(1)));
        cache.advance(Height(1), &Changes::new());
        assert_eq!((read(1, 9), read(0, 7)), (value(1), value(7)));
        cache.advance(Height(2), &[keys::Escrows {}.entry(2)].into());
        let overtaken = cache.get_or_read(Height(2), &key, || {
            cache.advance(Height(3), &[keys::Escrows {}.entry(3)].into());
            value(2)
        });
        assert_eq!((overtaken, read(3, 3)), (value(2), value(3)));
    }
}
