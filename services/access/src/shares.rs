//! Keeps one sender from taking what others need.

use std::{collections::HashMap, hash::Hash, mem, sync::Arc};

use parking_lot::Mutex;

/// Something that all senders have only so much of, and each one less.
///
/// No sender gets more than it leaves free. So each greedy one takes at most half of what is left, and a few cannot take it all.
pub struct Shares<K> {
    of_all: usize,
    of_one: usize,
    used: Mutex<Used<K>>,
}

/// By all senders, and by each.
type Used<K> = (usize, HashMap<K, usize>);

/// It is given back when this is dropped.
pub struct Share<K: Copy + Eq + Hash> {
    shares: Arc<Shares<K>>,
    sender: K,
    amount: usize,
}

impl<K: Copy + Eq + Hash> Shares<K> {
    pub fn new(of_all: usize, of_one: usize) -> Arc<Self> {
        Arc::new(Self {
            of_all,
            of_one,
            used: Mutex::default(),
        })
    }

    /// One of them.
    pub fn take(self: &Arc<Self>, sender: K) -> Option<Share<K>> {
        let mut share = self.begin(sender);
        share.resize(1).map(|()| share)
    }

    /// Whether this sender has to give something back before it gets more.
    pub fn is_overdrawn_by(&self, sender: K) -> bool {
        let (all, each) = &*self.used.lock();
        each.get(&sender)
            .is_some_and(|used| *used > self.of_one || *all > self.of_all)
    }

    /// For what exists already, and so cannot be refused.
    pub fn overdraw(self: &Arc<Self>, sender: K, amount: usize) -> Share<K> {
        let (all, each) = &mut *self.used.lock();
        *all += amount;
        *each.entry(sender).or_default() += amount;
        Share {
            shares: self.clone(),
            sender,
            amount,
        }
    }

    /// An empty share.
    pub fn begin(self: &Arc<Self>, sender: K) -> Share<K> {
        Share {
            shares: self.clone(),
            sender,
            amount: 0,
        }
    }
}

impl<K: Copy + Eq + Hash> Share<K> {
    /// A share that is refused is emptied in the same step, or two that grow at once could both be refused where one fits.
    pub fn resize(&mut self, amount: usize) -> Option<()> {
        if amount == self.amount {
            return Some(());
        }
        let used = &mut *self.shares.used.lock();
        let before = mem::take(&mut self.amount);
        give_back(used, self.sender, before);
        let (all, each) = used;
        let own = each.get(&self.sender).unwrap_or(&0) + amount;
        let left = self.shares.of_all.saturating_sub(*all + amount);
        if amount > before && own > self.shares.of_one.min(left) {
            return None;
        }
        if amount > 0 {
            *all += amount;
            each.insert(self.sender, own);
        }
        self.amount = amount;
        Some(())
    }
}

impl<K: Copy + Eq + Hash> Drop for Share<K> {
    fn drop(&mut self) {
        if self.amount > 0 {
            give_back(&mut self.shares.used.lock(), self.sender, self.amount);
        }
    }
}

fn give_back<K: Eq + Hash>((all, each): &mut Used<K>, sender: K, amount: usize) {
    *all -= amount;
    match each.get_mut(&sender) {
        Some(used) if *used > amount => *used -= amount,
        _ => _ = each.remove(&sender),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_share_makes_room_before_it_is_dropped() {
        let shares = Shares::new(100, 10);
        let mut first = shares.begin('a');
        let mut second = shares.begin('a');
        assert_eq!((first.resize(5), second.resize(5)), (Some(()), Some(())));
        assert_eq!((first.resize(6), second.resize(10)), (None, Some(())));
        drop(first);
        assert!(shares.take('a').is_none());
        drop(second);
        assert!(shares.take('a').is_some());
    }

    #[test]
    fn greedy_senders_leave_room_for_another() {
        let shares = Shares::new(128, 100);
        let greedy: Vec<Vec<_>> = (0..5)
            .map(|sender| std::iter::from_fn(|| shares.take(sender)).collect())
            .collect();
        assert_eq!(
            greedy.iter().map(Vec::len).collect::<Vec<_>>(),
            [64, 32, 16, 8, 4]
        );
        assert!(shares.take(5).is_some());
    }

    #[test]
    fn a_share_that_shrinks_gives_the_rest_back() {
        let shares = Shares::new(100, 10);
        let mut first = shares.begin('a');
        assert_eq!((first.resize(10), first.resize(4)), (Some(()), Some(())));
        assert_eq!(
            (shares.begin('a').resize(7), shares.begin('a').resize(6)),
            (None, Some(()))
        );
    }
}
