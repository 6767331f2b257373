//! What is costly to read or to work out, and the same from one call to the next.

use std::{collections::HashMap, hash::Hash};

use parking_lot::RwLock;

pub struct Memo<K, V> {
    /// Past this many it starts anew.
    most: usize,
    kept: RwLock<Kept<K, V>>,
}

struct Kept<K, V> {
    values: HashMap<K, V>,
    /// How often something has been forgotten.
    changes: u64,
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn new(most: usize) -> Self {
        Self {
            most,
            kept: RwLock::new(Kept {
                values: HashMap::new(),
                changes: 0,
            }),
        }
    }

    /// A failure is not kept, nor a value that a change may have overtaken while it was made.
    pub fn get_or_make<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        let kept = self.kept.read();
        if let Some(value) = kept.values.get(&key) {
            return Ok(value.clone());
        }
        let changes = kept.changes;
        drop(kept);
        let value = make()?;
        let mut kept = self.kept.write();
        if kept.values.len() >= self.most {
            kept.values.clear();
        }
        if kept.changes == changes {
            kept.values.insert(key, value.clone());
        }
        Ok(value)
    }

    /// Call it once the change is made, and before anyone hears of it.
    pub(crate) fn forget(&self, key: &K) {
        let mut kept = self.kept.write();
        kept.values.remove(key);
        kept.changes += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_successes_until_it_is_full() {
        let memo = Memo::new(2);
        let get = |key, made| memo.get_or_make(key, || made);
        assert_eq!([get(1, Err(())), get(1, Ok(1))], [Err(()), Ok(1)]);
        assert_eq!([get(2, Ok(2)), get(1, Ok(9))], [Ok(2), Ok(1)]);
        assert_eq!([get(3, Ok(3)), get(1, Ok(9))], [Ok(3), Ok(9)]);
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
