//! The receivers that wait on one queue, in a line for each selector.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use smallvec::{SmallVec, smallvec};

use super::WaiterId;
use super::view::View;
use crate::broker::embedded::record::Position;
use crate::selector::Selector;

/// How many selectors with no receiver are remembered, so that a poll need not scan again.
const MAX_IDLE_LINES: usize = 64;

/// A serial number, or [`PLAIN`].
pub type LineId = u64;
/// The line of the receivers with no selector.
pub const PLAIN: LineId = 0;

#[derive(Clone, Copy, Debug)]
pub struct Waiter {
    pub max_messages: usize,
    pub max_bytes: usize,
    pub lease: Option<Duration>,
}

#[derive(Default)]
pub struct Line {
    /// Ids rise, so this is the order of arrival.
    pub waiters: BTreeMap<WaiterId, Waiter>,
    /// Waiters to be answered as soon as it is certain that there is nothing for them.
    pub impatient: Vec<WaiterId>,
    pub view: Option<Box<View>>,
    pub examining: bool,
}

#[derive(Default)]
pub struct Receivers {
    plain: Line,
    selective: BTreeMap<LineId, Line>,
    by_selector: HashMap<Selector, LineId>,
    /// Selective lines by the correlation hashes that they can match, or by `None` if any.
    by_correlation: BTreeSet<(Option<u64>, LineId)>,
    /// Selective lines with no waiter, oldest first.
    idle: VecDeque<LineId>,
    /// Selective lines that may have something to do.
    pub stirred: BTreeSet<LineId>,
    /// Lines whose examinations the later ones wait for, by their first waiters.
    pub ahead: BTreeSet<(WaiterId, LineId)>,
    count: u64,
}

fn index_keys(view: &View) -> SmallVec<[Option<u64>; 2]> {
    match &view.correlations {
        Some(hashes) => hashes.iter().copied().map(Some).collect(),
        None => smallvec![None],
    }
}

impl Receivers {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn line(&mut self, id: LineId) -> Option<&mut Line> {
        if id == PLAIN { Some(&mut self.plain) } else { self.selective.get_mut(&id) }
    }

    pub fn first_waiter(&mut self, line: LineId) -> Option<WaiterId> {
        self.line(line)?.waiters.first_key_value().map(|(id, _)| *id)
    }

    pub fn line_of(&self, selector: &Selector) -> Option<LineId> {
        self.by_selector.get(selector).copied()
    }

    pub fn open_line(&mut self, id: LineId, view: View) -> LineId {
        self.by_selector.insert(view.selector.clone(), id);
        self.by_correlation.extend(index_keys(&view).into_iter().map(|key| (key, id)));
        self.selective.insert(id, Line { view: Some(Box::new(view)), ..Line::default() });
        id
    }

    pub fn join(&mut self, line_id: LineId, id: WaiterId, waiter: Waiter) {
        let Some(line) = self.line(line_id) else { return };
        line.waiters.insert(id, waiter);
        self.count += 1;
        if line_id != PLAIN {
            self.idle.retain(|idle| *idle != line_id);
            self.stirred.insert(line_id);
        }
    }

    pub fn hurry(&mut self, line_id: LineId, id: WaiterId) {
        if let Some(line) = self.line(line_id) {
            line.impatient.push(id);
            self.stirred.insert(line_id);
        }
    }

    pub fn leave(&mut self, line_id: LineId, id: WaiterId) -> Option<Waiter> {
        let line = self.line(line_id)?;
        let waiter = line.waiters.remove(&id)?;
        line.impatient.retain(|other| *other != id);
        if line.waiters.is_empty() && line_id != PLAIN {
            self.idle.push_back(line_id);
            self.close_an_idle_line();
        }
        self.count -= 1;
        Some(waiter)
    }

    /// A line on correlation ids goes first: it has the index, so it never needs to scan.
    fn close_an_idle_line(&mut self) {
        let indexed = |id: &LineId| !self.by_correlation.contains(&(None, *id));
        if self.idle.len() > MAX_IDLE_LINES
            && let Some(id) = self.idle.remove(self.idle.iter().position(indexed).unwrap_or(0))
            && let Some(Line { view: Some(view), .. }) = self.selective.remove(&id)
        {
            self.by_selector.remove(&view.selector);
            for key in index_keys(&view) {
                self.by_correlation.remove(&(key, id));
            }
        }
    }

    pub fn waiters(&self) -> impl Iterator<Item = WaiterId> {
        let lines = self.selective.values().chain([&self.plain]);
        lines.flat_map(|line| line.waiters.keys().copied())
    }

    /// Tells the lines that might select a message that it has become ready.
    pub fn notice(&mut self, position: Position, correlation: Option<u64>) {
        if self.selective.is_empty() {
            return;
        }
        for key in [None].into_iter().chain(correlation.map(Some)) {
            for (_, id) in self.by_correlation.range((key, 0)..=(key, LineId::MAX)) {
                if let Some(Line { view: Some(view), waiters, .. }) = self.selective.get_mut(id) {
                    view.notice(position);
                    if !waiters.is_empty() {
                        self.stirred.insert(*id);
                    }
                }
            }
        }
    }
}
