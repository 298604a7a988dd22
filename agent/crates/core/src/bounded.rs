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
        let excess = self.entries.len() > self.max_entries || self.bytes > self.max_bytes;
        self.pop_oldest_if(|_| excess)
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
    use super::{BoundedLru, Quota};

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
    fn a_quota_is_per_owner_and_comes_back() {
        let mut quota = Quota::new(1);
        quota.take(1);
        assert_eq!((quota.has_room(1), quota.has_room(2)), (false, true));
        quota.give_back(1);
        assert!(quota.has_room(1));
    }
}
