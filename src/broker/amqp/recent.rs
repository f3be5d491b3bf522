//! A map that forgets.

use std::hash::Hash;

use foldhash::HashMap;

/// Keeps at least the last `keep` entries, and at most twice as many.
pub struct Recent<K, V> {
    keep: usize,
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K: Eq + Hash, V: Clone> Recent<K, V> {
    pub fn new(keep: usize) -> Self {
        Self { keep, newer: HashMap::default(), older: HashMap::default() }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.newer.get(key).or_else(|| self.older.get(key)).cloned()
    }

    pub fn insert(&mut self, key: K, value: V) {
        if self.newer.len() >= self.keep {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_are_forgotten_and_the_latest_value_wins() {
        let mut recent = Recent::new(2);
        for (key, value) in [(1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (3, 'e')] {
            recent.insert(key, value);
        }
        assert_eq!([1, 2, 3, 4].map(|key| recent.get(&key)), [None, None, Some('e'), Some('d')]);
    }
}
