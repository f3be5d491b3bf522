//! The recent messages of one topic name or pattern.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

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
    /// An event stream has read it, so it pays to write each event ahead of the readers.
    pub streamed: AtomicBool,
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
            streamed: AtomicBool::new(false),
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
    pub entries: VecDeque<Arc<Entry>>,
    pub bytes: usize,
    /// It is empty for good, and later messages go unheard.
    pub closed: bool,
}

impl Log {
    pub fn end(&self) -> u64 {
        self.start + self.entries.len() as u64
    }

    pub fn push(&mut self, entry: Entry) {
        if !self.closed {
            self.bytes += entry.footprint();
            self.entries.push_back(Arc::new(entry));
        }
    }

    pub fn drop_oldest(&mut self) {
        if let Some(entry) = self.entries.pop_front() {
            self.bytes -= entry.footprint();
            self.start += 1;
        }
    }
}

/// A message that a window has heard.
pub struct Entry {
    pub message: Arc<Message>,
    /// The place just after it.
    pub cursor: Cursor,
    pub(super) heard: Instant,
    /// If it is a ping, one reply speaks for all readers.
    pub(super) answered: AtomicBool,
    event: Option<Bytes>,
}

impl Entry {
    pub(super) fn new(message: Arc<Message>, cursor: Cursor, streamed: bool) -> Self {
        let mut entry =
            Self { message, cursor, heard: Instant::now(), answered: false.into(), event: None };
        entry.event = streamed.then(|| entry.write_event());
        entry
    }

    /// `cursor` is the text of its own.
    pub fn envelope<'a>(&'a self, cursor: &'a str) -> Envelope<'a> {
        Envelope { cursor: Some(cursor), ..Envelope::delivered(&self.message, 1, None) }
    }

    /// Its event, which all streams share unless it was heard before the first of them.
    pub fn event(&self) -> Cow<'_, Bytes> {
        self.event.as_ref().map_or_else(|| Cow::Owned(self.write_event()), Cow::Borrowed)
    }

    fn write_event(&self) -> Bytes {
        let event = events::of_messages([self.envelope(&self.cursor.to_string())].into_iter());
        // Without spare capacity, so that the budget counts all that it takes.
        event.into_boxed_slice().into()
    }

    pub(super) fn footprint(&self) -> usize {
        size_of::<Self>() + self.message.footprint() + self.event.as_ref().map_or(0, Bytes::len)
    }
}
