//! What is costly to read or to work out, and the same from one call to the next.

use std::hash::Hash;

use parking_lot::RwLock;
use quick_cache::sync::Cache;

pub struct Memo<K, V> {
    values: Cache<K, V>,
    /// How often something has been forgotten.
    changes: RwLock<u64>,
}

impl<K: Eq + Hash + Clone, V: Clone> Memo<K, V> {
    /// Past `most` values, those that are used least make room.
    pub fn new(most: usize) -> Self {
        Self {
            values: Cache::new(most),
            changes: RwLock::default(),
        }
    }

    /// A failure is not kept, nor a value that a change may have overtaken while it was made.
    pub fn get_or_make<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        if let Some(value) = self.values.get(&key) {
            return Ok(value);
        }
        let before = *self.changes.read();
        let value = make()?;
        let changes = self.changes.read();
        if *changes == before {
            self.values.insert(key, value.clone());
        }
        Ok(value)
    }

    pub(crate) fn forget_all(&self) {
        let mut changes = self.changes.write();
        self.values.clear();
        *changes += 1;
    }

    /// Call it once the change is made, and before anyone hears of it.
    pub(crate) fn forget(&self, key: &K) {
        let mut changes = self.changes.write();
        self.values.remove(key);
        *changes += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_successes_and_no_failure() {
        let memo = Memo::new(9);
        let get = |key, made| memo.get_or_make(key, || made);
        assert_eq!([get(1, Err(())), get(1, Ok(1))], [Err(()), Ok(1)]);
        assert_eq!([get(2, Ok(2)), get(1, Ok(9))], [Ok(2), Ok(1)]);
    }

    #[test]
    fn it_does_not_grow_past_its_size() {
        let memo = Memo::new(9);
        for key in 0..1000 {
            assert_eq!(memo.get_or_make(key, || Ok::<_, ()>(key)), Ok(key));
        }
        assert!(memo.values.len() <= 9);
    }

    #[test]
    fn a_value_that_was_read_before_a_change_does_not_outlast_it() {
        let memo = Memo::new(9);
        let get = |made| memo.get_or_make(1, || Ok::<_, ()>(made));
        let overtaken = memo.get_or_make(1, || {
            memo.forget(&1);
            Ok::<_, ()>("old")
        });
        assert_eq!([overtaken, get("new")], [Ok("old"), Ok("new")]);
        memo.forget(&1);
        assert_eq!(get("newer"), Ok("newer"));
    }
}
