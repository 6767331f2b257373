//! Keeps one sender from taking what others need.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use parking_lot::Mutex;

/// Something that all senders have only so much of, and each one less.
pub struct Shares<K> {
    of_all: usize,
    of_one: usize,
    used: Mutex<(usize, HashMap<K, usize>)>,
}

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
        share.grow_to(1).map(|()| share)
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
    pub fn grow_to(&mut self, amount: usize) -> Option<()> {
        let more = amount.saturating_sub(self.amount);
        if more > 0 {
            let (all, each) = &mut *self.shares.used.lock();
            if *all + more > self.shares.of_all
                || each.get(&self.sender).unwrap_or(&0) + more > self.shares.of_one
            {
                return None;
            }
            *all += more;
            *each.entry(self.sender).or_default() += more;
            self.amount = amount;
        }
        Some(())
    }
}

impl<K: Copy + Eq + Hash> Drop for Share<K> {
    fn drop(&mut self) {
        if self.amount > 0 {
            let (all, each) = &mut *self.shares.used.lock();
            *all -= self.amount;
            match each.get_mut(&self.sender) {
                Some(used) if *used > self.amount => *used -= self.amount,
                _ => _ = each.remove(&self.sender),
            }
        }
    }
}
