//! An ordered map for the index of a deep backlog.
//!
//! Positions arrive almost in order, which leaves a `BTreeMap`'s nodes half empty. This keeps its
//! entries in runs that appending fills completely, so an entry costs no more than its own size.

use std::collections::{BTreeMap, VecDeque};

use crate::broker::embedded::record::Position;

const RUN_LEN: usize = 256;

type Run<V> = VecDeque<(Position, V)>;

pub struct DenseMap<V> {
    /// Each run is sorted and not empty. Its key is above all of the run before it, and not above
    /// any of its own.
    runs: BTreeMap<Position, Run<V>>,
    len: usize,
}

impl<V> Default for DenseMap<V> {
    fn default() -> Self {
        Self { runs: BTreeMap::new(), len: 0 }
    }
}

/// As a binary search, but quick at the two ends, where a queue does nearly all its work, and
/// among the consecutive positions of a batch.
fn search<V>(run: &Run<V>, key: Position) -> Result<usize, usize> {
    let guess = run.front().map_or(0, |(first, _)| key.0.wrapping_sub(first.0) as usize);
    match (run.get(guess), run.back()) {
        (Some((found, _)), _) if *found == key => Ok(guess),
        (_, Some((last, _))) if *last < key => Err(run.len()),
        _ => run.binary_search_by_key(&key, |(key, _)| *key),
    }
}

fn spans<V>(run: &Run<V>, key: Position) -> bool {
    run.front()
        .zip(run.back())
        .is_some_and(|((first, _), (last, _))| (*first..=*last).contains(&key))
}

impl<V> DenseMap<V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn first(&self) -> Option<Position> {
        self.runs.first_key_value().and_then(|(_, run)| run.front()).map(|(key, _)| *key)
    }

    /// The run in which `key` belongs. Those at the two ends are found without a search.
    fn run(&self, key: Position) -> Option<(&Position, &Run<V>)> {
        let last = self.runs.last_key_value().filter(|(bound, _)| **bound <= key);
        let first = || self.runs.first_key_value().filter(|(_, run)| spans(run, key));
        last.or_else(first).or_else(|| self.runs.range(..=key).next_back())
    }

    fn run_mut(&mut self, key: Position) -> Option<(Position, &mut Run<V>)> {
        let entry = if *self.runs.last_key_value()?.0 <= key {
            self.runs.last_entry()?
        } else if spans(self.runs.first_key_value()?.1, key) {
            self.runs.first_entry()?
        } else {
            return self.runs.range_mut(..=key).next_back().map(|(bound, run)| (*bound, run));
        };
        Some((*entry.key(), entry.into_mut()))
    }

    pub fn get(&self, key: Position) -> Option<&V> {
        let (_, run) = self.run(key)?;
        Some(&run[search(run, key).ok()?].1)
    }

    pub fn get_mut(&mut self, key: Position) -> Option<&mut V> {
        let (_, run) = self.run_mut(key)?;
        let index = search(run, key).ok()?;
        Some(&mut run[index].1)
    }

    pub fn insert(&mut self, key: Position, value: V) {
        let Some((_, run)) = self.run_mut(key) else {
            self.runs.insert(Position::default(), Run::from([(key, value)]));
            self.len += 1;
            return;
        };
        let index = match search(run, key) {
            Ok(index) => return run[index].1 = value,
            Err(index) => index,
        };
        if run.len() < RUN_LEN {
            run.insert(index, (key, value));
        } else if index == RUN_LEN {
            self.runs.insert(key, Run::from([(key, value)]));
        } else {
            // Splitting here and not in the middle lets one priority's lane go on appending.
            let rest = run.split_off(index);
            run.push_back((key, value));
            self.runs.insert(rest[0].0, rest);
        }
        self.len += 1;
    }

    pub fn remove(&mut self, key: Position) -> Option<V> {
        let (bound, run) = self.run_mut(key)?;
        let (_, value) = run.remove(search(run, key).ok()?)?;
        if run.is_empty() {
            self.runs.remove(&bound);
        } else if run.len() * 16 < run.capacity() {
            run.shrink_to_fit();
        }
        self.len -= 1;
        Some(value)
    }

    /// The entries from `start` on, in order.
    pub fn iter_from(&self, start: Position) -> impl Iterator<Item = (Position, &V)> {
        let bound = self.run(start).map_or(start, |(bound, _)| *bound);
        self.runs
            .range(bound..)
            .flat_map(move |(_, run)| run.range(search(run, start).unwrap_or_else(|index| index)..))
            .map(|(key, value)| (*key, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_btree_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut dense, mut plain) = (DenseMap::default(), BTreeMap::new());
        for step in 0..40_000 {
            let key = Position(random.u64(..3_000));
            let filling = step / 10_000 % 2 == 0;
            if random.u8(..10) < if filling { 9 } else { 1 } {
                dense.insert(key, step);
                plain.insert(key, step);
            } else {
                assert_eq!(dense.remove(key), plain.remove(&key));
            }
            let probe = Position(random.u64(..3_000));
            assert_eq!(dense.get(probe), plain.get(&probe));
            let expected = plain.range(probe..).map(|(key, value)| (*key, value)).take(3);
            assert!(dense.iter_from(probe).take(3).eq(expected));
            assert_eq!((dense.len(), dense.first()), (plain.len(), plain.keys().next().copied()));
        }
    }

    #[test]
    fn appending_to_several_lanes_fills_the_runs() {
        let mut dense = DenseMap::default();
        for serial in 0..100_000 {
            dense.insert(Position::new((serial % 3) as u8, serial), ());
        }
        let capacity: usize = dense.runs.values().map(Run::capacity).sum();
        assert!(capacity < 102_000, "{capacity}");
    }
}
