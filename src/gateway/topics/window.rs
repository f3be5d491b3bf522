//! The recent messages of one topic name or pattern.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::RwLock;
use tokio::sync::{Notify, SetOnce};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Cursor;
use crate::error::Result;
use crate::message::{Message, Pattern};
use crate::wire::envelope::Envelope;
use crate::wire::events;

pub struct Window {
    pub id: u64,
    mark: &'static str,
    pub topics: Pattern,
    /// Changed only through the shelf, which counts its bytes.
    pub log: RwLock<Log>,
    pub readers: AtomicUsize,
    /// Whether the broker has started to feed it.
    pub fed: SetOnce<Result<()>>,
    /// Wakes the keeper, which decides when to wake the readers.
    pub arrival: Notify,
    pub wake_readers: Notify,
    /// Has the keeper close it.
    pub ending: CancellationToken,
}

impl Window {
    pub fn cursor(&self, position: u64) -> Cursor {
        Cursor { window: self.id, position, mark: self.mark }
    }

    pub fn new(id: u64, mark: &'static str, topics: Pattern, ending: CancellationToken) -> Self {
        Self {
            id,
            mark,
            topics,
            log: RwLock::default(),
            readers: AtomicUsize::new(0),
            fed: SetOnce::new(),
            arrival: Notify::new(),
            wake_readers: Notify::new(),
            ending,
        }
    }
}

#[derive(Default)]
pub struct Log {
    /// How many messages have been dropped from the front.
    pub start: u64,
    /// Each with what it adds to `bytes`.
    entries: VecDeque<(Arc<Entry>, usize)>,
    pub bytes: usize,
    /// It is empty for good, and later messages go unheard.
    pub closed: bool,
}

impl Log {
    pub fn closed() -> Self {
        Self { closed: true, ..Self::default() }
    }

    pub fn end(&self) -> u64 {
        self.start + self.entries.len() as u64
    }

    /// The entries after `position`, or None if that is no longer kept.
    pub fn after(&self, position: u64) -> Option<impl Iterator<Item = &Arc<Entry>>> {
        let passed = position.checked_sub(self.start).filter(|_| !self.closed)?;
        Some(self.entries.range(passed as usize..).map(|(entry, _)| entry))
    }

    /// The entry adds nothing to `bytes` until it is counted.
    pub fn push(&mut self, message: Arc<Message>, cursor: Cursor) {
        if !self.closed {
            let (heard, answered, event) = (Instant::now(), false.into(), OnceLock::new());
            let entry = Entry { message, cursor, heard, answered, event };
            self.entries.push_back((Arc::new(entry), 0));
        }
    }

    /// Brings `bytes` up to date with the entry just before `position`, if that is still kept.
    pub fn count(&mut self, position: u64) {
        let index = position.checked_sub(self.start + 1);
        if let Some((entry, bytes)) = index.and_then(|index| self.entries.get_mut(index as usize)) {
            let now = entry.footprint();
            self.bytes += now - std::mem::replace(bytes, now);
        }
    }

    pub fn drop_oldest(&mut self) {
        if let Some((_, bytes)) = self.entries.pop_front() {
            self.bytes -= bytes;
            self.start += 1;
        }
    }

    /// Drops up to `most` entries that are at least `age` old, and says whether that was all of them.
    pub fn drop_aged(&mut self, age: Duration, most: usize) -> bool {
        let now = Instant::now();
        let oldest = self.entries.iter().take(most);
        let aged = oldest.take_while(|(entry, _)| now - entry.heard >= age).count();
        (0..aged).for_each(|_| self.drop_oldest());
        if self.entries.capacity() > 4 * self.entries.len() {
            self.entries.shrink_to(2 * self.entries.len());
        }
        aged < most
    }
}

/// A message that a window has heard.
pub struct Entry {
    pub message: Arc<Message>,
    /// The place just after it.
    pub cursor: Cursor,
    heard: Instant,
    /// If it is a ping, one reply speaks for all readers.
    pub(super) answered: AtomicBool,
    /// Written by the first stream that needs it, for all of them.
    pub(super) event: OnceLock<Bytes>,
}

impl Entry {
    /// `cursor` is the text of its own.
    pub fn envelope<'a>(&'a self, cursor: &'a str) -> Envelope<'a> {
        Envelope { cursor: Some(cursor), ..Envelope::delivered(&self.message, 1, None) }
    }

    pub(super) fn write_event(&self) -> Bytes {
        let event = events::of_messages([self.envelope(&self.cursor.to_string())].into_iter());
        // Without spare capacity, so that the budget counts all that it takes.
        event.into_boxed_slice().into()
    }

    fn footprint(&self) -> usize {
        size_of::<Self>() + self.message.footprint() + self.event.get().map_or(0, Bytes::len)
    }
}
