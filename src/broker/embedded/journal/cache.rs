//! Recent bytes of the journal: frames as they were written, and blocks as they were read.
//!
//! Keeping whole frames costs a send nothing, and lets a receiver that keeps up never wait for
//! the disk.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::disk::BLOCK;
use crate::broker::embedded::record::Location;

/// A segment and an offset.
type Key = (u32, u32);

pub struct Cache {
    blocks: BTreeMap<Key, Bytes>,
    /// Oldest first, each with what it is charged.
    ages: VecDeque<(Key, usize)>,
    used: usize,
    capacity: usize,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self { blocks: BTreeMap::new(), ages: VecDeque::new(), used: 0, capacity }
    }

    /// `footprint` is the memory that `bytes` keep alive. A block that would push out much of the
    /// rest is not kept.
    pub fn insert(&mut self, at: Location, bytes: Bytes, footprint: usize) {
        let charge = footprint.max(BLOCK);
        if charge > self.capacity / 2 || bytes.is_empty() {
            return;
        }
        self.used += charge;
        while self.used > self.capacity
            && let Some((key, charge)) = self.ages.pop_front()
        {
            self.blocks.remove(&key);
            self.used -= charge;
        }
        self.blocks.insert((at.segment, at.offset), bytes);
        self.ages.push_back(((at.segment, at.offset), charge));
    }

    /// The last block of the segment that starts at or before `at`, and how far before.
    pub fn nearest(&self, at: Location) -> Option<(&Bytes, usize)> {
        let ((_, offset), block) =
            self.blocks.range((at.segment, 0)..=(at.segment, at.offset)).next_back()?;
        Some((block, (at.offset - offset) as usize))
    }

    /// As [`Self::nearest`], if that block has all of the bytes.
    pub fn block_with(&self, at: Location) -> Option<(Bytes, usize)> {
        let (block, start) = self.nearest(at)?;
        (start + at.len as usize <= block.len()).then(|| (block.clone(), start))
    }
}
