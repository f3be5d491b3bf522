//! One receive's or stream's way through a window. It holds nothing but its place.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::Cursor;
use super::shelf::Shelf;
use super::window::{Entry, Window};
use crate::error::{Error, Kind, Result};
use crate::message::Timestamp;
use crate::selector::Selector;

/// How many messages one step looks at, so that a selector which matches none holds nobody up.
const STEP: usize = 256;

pub struct Reader {
    pub(super) shelf: Arc<Mutex<Shelf>>,
    pub(super) window: Arc<Window>,
    pub(super) position: u64,
}

pub fn gap() -> Error {
    Kind::CursorExpired.because(
        "messages after this cursor may have been missed: they are no longer kept, the gateway \
         restarted or lost its broker, or the cursor is another topic's; catch up some other way \
         and go on from the new cursor, or use a subscription",
    )
}

impl Reader {
    pub fn cursor(&self) -> Cursor {
        self.window.cursor(self.position)
    }

    /// Goes back to `cursor`. If it was never this window's, the reader stays where it is.
    pub fn seek(&mut self, cursor: Cursor) -> Result<()> {
        if cursor.window != self.window.id || cursor.position > self.window.log.read().end() {
            return Err(gap());
        }
        self.position = cursor.position;
        self.take(None, 0, 0).map(drop)
    }

    pub fn will_stream(&self) {
        self.window.streamed.store(true, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.window.log.read().closed
    }

    pub fn is_at_end(&self) -> bool {
        let log = self.window.log.read();
        !log.closed && self.position == log.end()
    }

    /// Resolves when [`Self::take`] has something to look at or to report.
    pub async fn more(&self) {
        let woken = self.window.wake_readers.notified();
        if self.is_at_end() { woken.await } else { tokio::task::coop::consume_budget().await }
    }

    /// Takes one step, and returns the messages that are wanted. `max_bytes` bounds those after the
    /// first. After an error the reader is at the oldest message, unless its window is closed.
    pub fn take(
        &mut self,
        selector: Option<&Selector>,
        max_messages: usize,
        max_bytes: usize,
    ) -> Result<Vec<Arc<Entry>>> {
        let log = self.window.log.read();
        if log.closed || self.position < log.start {
            self.position = self.position.max(log.start);
            return Err(gap());
        }
        let ahead = log.entries.range((self.position - log.start) as usize..);
        let step = if selector.is_some() { STEP.max(max_messages) } else { max_messages };
        let mut entries: Vec<_> = ahead.take(step).cloned().collect();
        drop(log);

        let (mut count, mut bytes, mut full) = (0, 0, false);
        entries.retain(|entry| {
            let message = &entry.message;
            full |= count == max_messages || count > 0 && bytes + message.footprint() > max_bytes;
            if full {
                return false;
            }
            self.position += 1;
            let expired = message.expires.is_some() && message.is_expired(Timestamp::now());
            let wanted = !expired && selector.is_none_or(|selector| selector.matches(message, 1));
            if wanted {
                bytes += if count > 0 { message.footprint() } else { 0 };
                count += 1;
            }
            wanted
        });
        Ok(entries)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.shelf.lock().leave(&self.window);
    }
}
