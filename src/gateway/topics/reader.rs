//! One receive's or stream's way through a window. It holds nothing but its place.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::task::yield_now;

use super::Cursor;
use super::shelf::Shelf;
use super::window::{Entry, Window};
use crate::error::{Error, Kind, Result};
use crate::message::Timestamp;
use crate::offload::compute;
use crate::selector::Selector;

/// How many messages a selector is tried on before the reader's caller hears from it.
const STEP: usize = 256;
/// How long a reader that is behind goes on before other requests get a turn.
const TURN: Duration = Duration::from_micros(200);

pub struct Reader {
    shelf: Arc<Mutex<Shelf>>,
    window: Arc<Window>,
    position: u64,
    turn_began: Instant,
}

pub fn gap() -> Error {
    Kind::CursorExpired.because(
        "messages after this cursor may have been missed: they are no longer kept, the gateway \
         restarted or lost its broker, or the cursor is another topic's; catch up some other way \
         and go on from the new cursor, or use a subscription",
    )
}

impl Reader {
    /// At the end of a window that the shelf has already counted it for, once that is being fed.
    pub(super) async fn at_end(shelf: Arc<Mutex<Shelf>>, window: Arc<Window>) -> Result<Self> {
        let position = window.log.read().end();
        let reader = Self { shelf, window, position, turn_began: Instant::now() };
        reader.window.fed.wait().await.clone()?;
        Ok(reader)
    }

    pub fn cursor(&self) -> Cursor {
        self.window.cursor(self.position)
    }

    /// Goes back to `cursor`. If it was never this window's, the reader stays where it is.
    pub fn seek(&mut self, cursor: Cursor) -> Result<()> {
        if cursor.window != self.window.id || cursor.position > self.window.log.read().end() {
            return Err(gap());
        }
        self.position = cursor.position;
        self.ahead(0).map(drop)
    }

    pub fn is_closed(&self) -> bool {
        self.window.log.read().closed
    }

    pub fn is_at_end(&self) -> bool {
        let log = self.window.log.read();
        !log.closed && self.position == log.end()
    }

    /// Resolves when [`Self::take`] has something to look at or to report.
    pub async fn more(&mut self) {
        let window = self.window.clone();
        let woken = window.wake_readers.notified();
        if self.is_at_end() {
            woken.await;
            self.turn_began = Instant::now();
        } else {
            self.take_turns().await;
        }
    }

    async fn take_turns(&mut self) {
        if self.turn_began.elapsed() > TURN {
            yield_now().await;
            self.turn_began = Instant::now();
        }
    }

    /// Takes one step, and returns the messages that are wanted. Only a single one may pass
    /// `max_bytes`. After an error the reader is at the oldest message, unless its window is closed.
    pub async fn take(
        &mut self,
        selector: Option<&Selector>,
        max_messages: usize,
        max_bytes: usize,
    ) -> Result<Vec<Arc<Entry>>> {
        let step = if selector.is_some() { STEP.max(max_messages) } else { max_messages };
        let (mut wanted, mut bytes) = (Vec::new(), 0);
        for entry in self.ahead(step)? {
            let (message, size) = (&entry.message, entry.message.footprint());
            if wanted.len() == max_messages || !wanted.is_empty() && bytes + size > max_bytes {
                break;
            }
            self.position += 1;
            let expired = message.expires.is_some() && message.is_expired(Timestamp::now());
            if !expired && selector.is_none_or(|selector| selector.matches(message, 1)) {
                bytes += size;
                wanted.push(entry);
            }
            if selector.is_some() {
                self.take_turns().await;
            }
        }
        Ok(wanted)
    }

    fn ahead(&mut self, most: usize) -> Result<Vec<Arc<Entry>>> {
        let log = self.window.log.read();
        let ahead = log.after(self.position).map(|ahead| ahead.take(most).cloned().collect());
        self.position = self.position.max(log.start);
        ahead.ok_or_else(gap)
    }

    /// The events of `entries`, one after the other. With other readers about, each is kept.
    pub async fn events(&self, entries: Vec<Arc<Entry>>) -> Result<Bytes> {
        let unwritten = entries.iter().filter(|entry| entry.event.get().is_none());
        let bytes = unwritten.map(|entry| entry.message.footprint()).sum();
        let (shelf, window) = (self.shelf.clone(), self.window.clone());
        let event = move |entry: &Arc<Entry>| match entry.event.get() {
            Some(event) => event.clone(),
            None if window.readers.load(Relaxed) == 1 => entry.write_event(),
            None => {
                let event = entry.event.get_or_init(|| entry.write_event());
                shelf.lock().count(&window, entry.cursor.position);
                event.clone()
            }
        };
        let joined = move || match &entries[..] {
            [only] => Ok(event(only)),
            all => Ok(all.iter().map(event).collect::<Vec<_>>().concat().into()),
        };
        compute(bytes, joined).await
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.shelf.lock().leave(&self.window);
    }
}
