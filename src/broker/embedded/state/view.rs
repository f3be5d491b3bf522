//! What one selector has found in one backlog.
//!
//! Properties are on disk, so the state machine can't evaluate a selector by itself. A view hands
//! out messages to be examined, and remembers how far it has come, so that no message is examined
//! again unless it has been away.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::backlog::Backlog;
use crate::broker::embedded::record::Position;
use crate::selector::Selector;

/// How many messages one examination takes. It starts small, for a selector that matches early.
const EXAMINATION_LEN: std::ops::RangeInclusive<usize> = 16..=512;
/// Past this many returned messages, it is cheaper to forget all and start again.
const MAX_RETURNED: usize = 4096;

pub struct View {
    pub selector: Selector,
    /// Hashes of the only correlation ids that it can match, if it names any.
    pub correlations: Option<SmallVec<[u64; 2]>>,
    /// For each lane, the first serial number that has not been handed out.
    unseen: [u64; Position::LANES],
    /// Messages that became ready after their part of the lane was handed out.
    returned: BTreeSet<Position>,
    /// Some may have been taken by other receivers since.
    matches: BTreeSet<Position>,
    examination_len: usize,
}

impl View {
    pub fn new(selector: Selector, correlations: Option<SmallVec<[u64; 2]>>) -> Self {
        Self {
            selector,
            correlations,
            unseen: [0; Position::LANES],
            returned: BTreeSet::new(),
            matches: BTreeSet::new(),
            examination_len: *EXAMINATION_LEN.start(),
        }
    }

    pub fn notice(&mut self, position: Position) {
        if position.serial() >= self.unseen[position.lane()] {
            return;
        }
        // Its delivery count has changed, and with that perhaps the verdict.
        self.matches.remove(&position);
        self.returned.insert(position);
        if self.returned.len() > MAX_RETURNED {
            *self = Self::new(self.selector.clone(), self.correlations.take());
        }
    }

    pub fn add_match(&mut self, position: Position) {
        self.matches.insert(position);
    }

    /// The first ready match, unless a message before it has yet to be examined.
    pub fn first_match(&mut self, backlog: &Backlog) -> Option<Position> {
        while !backlog.is_ready(*self.matches.first()?) {
            self.matches.pop_first();
        }
        let first = *self.matches.first()?;
        let unexamined = self.unexamined(backlog, 1);
        unexamined.first().is_none_or(|other| first < *other).then_some(first)
    }

    /// The next messages to examine. None means that it has seen all.
    pub fn hand_out(&mut self, backlog: &Backlog) -> Vec<Position> {
        let positions = self.unexamined(backlog, self.examination_len);
        for position in &positions {
            self.returned.remove(position);
            let unseen = &mut self.unseen[position.lane()];
            *unseen = (*unseen).max(position.serial() + 1);
        }
        if positions.len() == self.examination_len {
            self.examination_len = (self.examination_len * 4).min(*EXAMINATION_LEN.end());
        }
        positions
    }

    /// The first `count` ready messages that it has no verdict on.
    fn unexamined(&mut self, backlog: &Backlog, count: usize) -> Vec<Position> {
        while self.returned.first().is_some_and(|first| !backlog.is_ready(*first)) {
            self.returned.pop_first();
        }
        let mut found: Vec<_> = self.returned.iter().copied().take(count).collect();
        let mut lane = 0;
        while let Some(next) = backlog.ready_from(Position::in_lane(lane, 0)).next() {
            lane = next.lane();
            let start = Position::in_lane(lane, self.unseen[lane]);
            let in_lane = |position: &Position| position.lane() == lane;
            match &self.correlations {
                None => found.extend(backlog.ready_from(start).take_while(in_lane).take(count)),
                Some(hashes) => found.extend(hashes.iter().flat_map(|hash| {
                    backlog.correlated_from(*hash, start).take_while(in_lane).take(count)
                })),
            }
            lane += 1;
        }
        found.sort_unstable();
        found.dedup();
        found.truncate(count);
        found
    }
}
