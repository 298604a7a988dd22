//! Tables whose keys come from outside, and so must not grow without limit.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashlink::LinkedHashMap;

/// A map that remembers the order of use, and is bounded in entries and in the bytes they hold.
#[derive(Debug)]
pub struct BoundedLru<K, V> {
    entries: LinkedHashMap<K, (V, usize), RandomState>,
    bytes: usize,
    max_entries: usize,
    max_bytes: usize,
}

impl<K: Hash + Eq, V> BoundedLru<K, V> {
    /// An empty map with these limits.
    pub fn new(max_entries: usize, max_bytes: usize) -> Self {
        Self { entries: LinkedHashMap::default(), bytes: 0, max_entries, max_bytes }
    }

    /// Looks `key` up, and marks it as the most recently used.
    pub fn touch(&mut self, key: &K) -> Option<&mut V> {
        self.entries.to_back(key).map(|(value, _)| value)
    }

    /// Looks `key` up, which does not count as using it.
    pub fn peek(&self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|(value, _)| value)
    }

    /// The same, for a change that does not alter its size.
    pub fn peek_mut(&mut self, key: &K) -> Option<&mut V> {
        self.entries.get_mut(key).map(|(value, _)| value)
    }

    /// Whether there is an entry, which does not count as using it.
    pub fn contains(&self, key: &K) -> bool {
        self.entries.contains_key(key)
    }

    /// Adds or replaces an entry that holds `bytes`. Follow with [`Self::pop_excess`].
    pub fn insert(&mut self, key: K, value: V, bytes: usize) {
        let replaced = self.entries.insert(key, (value, bytes));
        self.bytes = self.bytes + bytes - replaced.map_or(0, |(_, bytes)| bytes);
    }

    /// Adds or replaces an entry, and drops those that no longer fit.
    pub fn cache(&mut self, key: K, value: V, bytes: usize) {
        self.insert(key, value, bytes);
        while self.pop_excess().is_some() {}
    }

    /// Takes an entry out.
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (value, bytes) = self.entries.remove(key)?;
        self.bytes -= bytes;
        Some(value)
    }

    /// Takes out the least recently used entry, if a limit is exceeded.
    pub fn pop_excess(&mut self) -> Option<(K, V)> {
        let excess = self.has_excess();
        self.pop_oldest_if(|_| excess)
    }

    fn has_excess(&self) -> bool {
        self.entries.len() > self.max_entries || self.bytes > self.max_bytes
    }

    /// Takes out the least recently used entry, if `condition` holds for it.
    pub fn pop_oldest_if(&mut self, condition: impl FnOnce(&V) -> bool) -> Option<(K, V)> {
        self.entries.front().filter(|(_, (value, _))| condition(value))?;
        let (key, (value, bytes)) = self.entries.pop_front()?;
        self.bytes -= bytes;
        Some((key, value))
    }

    /// Drops the entries for which `keep` does not hold.
    pub fn retain(&mut self, keep: impl Fn(&V) -> bool) {
        self.entries.retain(|_, (value, bytes)| {
            let kept = keep(value);
            self.bytes -= if kept { 0 } else { *bytes };
            kept
        });
    }

    /// The entries, least recently used first.
    pub fn entries(&self) -> impl Iterator<Item = (&K, &V)> {
        self.entries.iter().map(|(key, (value, _))| (key, value))
    }

    /// The values, least recently used first.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> {
        self.entries.values().map(|(value, _)| value)
    }

    /// The values, least recently used first.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.values_mut().map(|(value, _)| value)
    }

    /// How many entries there are.
    pub fn count(&self) -> usize {
        self.entries.len()
    }
}

/// A [`BoundedLru`] that tenants share. Once it is full, a tenant that holds more than a sixteenth
/// makes room from its own entries, so that it cannot push out another's.
#[derive(Debug)]
pub struct FairLru<K, V> {
    all: BoundedLru<K, (V, u64)>,
    /// Each tenant's keys, in the order in which they were put in.
    shares: HashMap<u64, BoundedLru<K, ()>>,
}

impl<K: Hash + Eq + Copy, V> FairLru<K, V> {
    const SHARES: usize = 16;

    /// An empty map with these limits.
    pub fn new(max_entries: usize, max_bytes: usize) -> Self {
        Self { all: BoundedLru::new(max_entries, max_bytes), shares: HashMap::default() }
    }

    /// Adds or replaces an entry that holds `bytes`. Returns the keys that were dropped for it.
    pub fn insert(&mut self, tenant: u64, key: K, value: V, bytes: usize) -> Vec<K> {
        if self.all.peek(&key).is_some_and(|(_, owner)| *owner != tenant) {
            self.remove(&key);
        }
        let limits = (self.all.max_entries / Self::SHARES, self.all.max_bytes / Self::SHARES);
        let share =
            self.shares.entry(tenant).or_insert_with(|| BoundedLru::new(limits.0, limits.1));
        share.insert(key, (), bytes);
        self.all.insert(key, (value, tenant), bytes);
        let mut dropped = Vec::new();
        while self.all.has_excess() {
            let own = self.shares.get(&tenant).filter(|it| it.has_excess() && it.count() > 1);
            let own = own.and_then(|share| share.entries().next()).map(|(key, ())| key);
            let Some(&oldest) = own.or_else(|| Some(self.all.entries().next()?.0)) else { break };
            self.remove(&oldest);
            dropped.push(oldest);
        }
        dropped
    }

    fn remove(&mut self, key: &K) {
        let Some((_, tenant)) = self.all.remove(key) else { return };
        if let Entry::Occupied(mut share) = self.shares.entry(tenant) {
            share.get_mut().remove(key);
            if share.get().count() == 0 {
                share.remove();
            }
        }
    }

    /// Looks `key` up, and marks it as the most recently used.
    pub fn touch(&mut self, key: &K) -> Option<&mut V> {
        self.all.touch(key).map(|(value, _)| value)
    }

    /// Looks `key` up, which does not count as using it.
    pub fn peek(&self, key: &K) -> Option<&V> {
        self.all.peek(key).map(|(value, _)| value)
    }

    /// The entries of `tenant`, the latest first.
    pub fn of_tenant(&self, tenant: u64) -> impl Iterator<Item = (&K, &V)> {
        let keys = self.shares.get(&tenant).into_iter().flat_map(|it| it.entries.keys().rev());
        keys.filter_map(|key| Some((key, self.peek(key)?)))
    }
}

/// Counts the entries that each owner has in a table, so that none can take it all.
#[derive(Debug)]
pub struct Quota {
    used: HashMap<u64, usize>,
    limit: usize,
}

impl Quota {
    /// A quota of `limit` entries an owner.
    pub fn new(limit: usize) -> Self {
        Self { used: HashMap::default(), limit }
    }

    /// Whether `owner` may have another entry.
    pub fn has_room(&self, owner: u64) -> bool {
        self.used.get(&owner).is_none_or(|&used| used < self.limit)
    }

    /// The owner that has the most entries, if it would still have no fewer than `other` after
    /// giving one to that.
    pub fn richer_than(&self, other: u64) -> Option<u64> {
        let own = self.used.get(&other).copied().unwrap_or(0);
        let (&richest, &most) = self.used.iter().max_by_key(|(_, used)| **used)?;
        (most > own + 1).then_some(richest)
    }

    /// Whether `owner` has no entry.
    pub fn is_new(&self, owner: u64) -> bool {
        !self.used.contains_key(&owner)
    }

    /// Counts an entry.
    pub fn take(&mut self, owner: u64) {
        *self.used.entry(owner).or_default() += 1;
    }

    /// Counts an entry's removal.
    pub fn give_back(&mut self, owner: u64) {
        if let Entry::Occupied(mut used) = self.used.entry(owner) {
            *used.get_mut() -= 1;
            if *used.get() == 0 {
                used.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{BoundedLru, FairLru, Quota};

    #[test]
    fn the_least_recently_used_entry_goes_first() {
        let mut map = BoundedLru::new(2, 100);
        map.cache('a', (), 10);
        map.cache('b', (), 10);
        map.touch(&'a');
        map.cache('c', (), 10);
        assert!(map.touch(&'b').is_none());
        map.cache('c', (), 91);
        assert!(map.touch(&'a').is_none(), "over the limit on bytes");
        assert!(map.touch(&'c').is_some());
    }

    #[test]
    fn tenants_that_flood_a_fair_table_push_out_only_their_own() {
        for (max_entries, max_bytes) in [(160, usize::MAX), (usize::MAX, 1600)] {
            let mut map = FairLru::new(max_entries, max_bytes);
            map.insert(99, 0, (), 10);
            let dropped: usize = (1..10_000).map(|n| map.insert(n % 12, n, (), 10).len()).sum();
            assert_eq!(dropped, 10_000 - 160);
            assert!(map.peek(&0).is_some());
            // Tenants come and go, and those that have gone must not keep their places.
            (10_000..11_000).for_each(|n| drop(map.insert(n, n, (), 10)));
            assert_eq!((map.peek(&0), map.shares.len()), (None, 160));
        }
    }

    #[test]
    fn a_quota_is_per_owner_and_comes_back() {
        let mut quota = Quota::new(1);
        quota.take(1);
        assert_eq!((quota.has_room(1), quota.has_room(2)), (false, true));
        quota.give_back(1);
        assert!(quota.has_room(1));
    }
}
