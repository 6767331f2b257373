//! The values that have been read at the latest block. Every call reads the same few, and a read of the database is a seek.

use std::sync::Arc;

use parity_scale_codec::Encode;
use parking_lot::RwLock;
use quick_cache::{Weighter, sync::Cache};
use tenzro_primitives::Height;
use tenzro_runtime::state::{Changes, StateKey, StateValue};

const MAX_BYTES: u64 = 8 << 20;
const USUAL_VALUE_BYTES: u64 = 1024;

type Value = Option<Arc<StateValue>>;

pub(crate) struct StateCache {
    /// The values are those of this block for as long as it is read-locked.
    height: RwLock<Height>,
    values: Cache<StateKey, Value, BySize>,
}

#[derive(Clone)]
struct BySize;

impl StateCache {
    pub(crate) fn at(height: Height) -> Self {
        let values =
            Cache::with_weighter((MAX_BYTES / USUAL_VALUE_BYTES) as usize, MAX_BYTES, BySize);
        Self {
            height: height.into(),
            values,
        }
    }

    /// `read` gives the value at `height`.
    pub(crate) fn get_or_read<E>(
        &self,
        height: Height,
        key: &StateKey,
        read: impl FnOnce() -> Result<Option<StateValue>, E>,
    ) -> Result<Option<StateValue>, E> {
        if let Some(value) = self.if_latest(height, || self.values.get(key)).flatten() {
            return Ok(value.as_deref().cloned());
        }
        let value = read()?;
        // A block may have come meanwhile.
        self.if_latest(height, || {
            self.values.insert(*key, value.clone().map(Arc::new))
        });
        Ok(value)
    }

    /// Call it once the block is stored, and before anyone hears of it.
    pub(crate) fn advance(&self, height: Height, changes: &Changes) {
        let mut latest = self.height.write();
        *latest = height;
        changes.keys().for_each(|key| drop(self.values.remove(key)));
    }

    fn if_latest<T>(&self, height: Height, work: impl FnOnce() -> T) -> Option<T> {
        let latest = self.height.read();
        (*latest == height).then(work)
    }
}

impl Weighter<StateKey, Value> for BySize {
    fn weight(&self, _: &StateKey, value: &Value) -> u64 {
        (size_of::<(StateKey, StateValue)>() + value.encoded_size()) as u64
    }
}

#[cfg(test)]
mod tests {
    use tenzro_runtime::state::{Key, keys};

    use super::*;

    #[test]
    fn a_value_serves_only_its_own_height_and_ends_with_the_block_that_changes_it() {
        let cache = StateCache::at(Height::GENESIS);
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
