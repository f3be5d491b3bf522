//! All windows, and the two limits that they share.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::window::{Log, Window};
use crate::error::{Kind, Result};
use crate::message::{Message, Pattern};

/// How long a window keeps a message, and how long it outlives its last reader.
pub const RETENTION: Duration = Duration::from_secs(15 * 60);
/// How many messages are freed before other requests get a turn.
const AGEING_STEP: usize = 2000;

#[derive(Clone, Copy, Debug)]
pub struct TopicLimits {
    pub bytes: usize,
    pub windows: usize,
}

impl Default for TopicLimits {
    fn default() -> Self {
        Self { bytes: 256 << 20, windows: 100_000 }
    }
}

/// Its lock is taken before a window's, and never held while the broker is called.
#[derive(Default)]
pub struct Shelf {
    limits: TopicLimits,
    mark: &'static str,
    bytes: usize,
    /// The window and position of the last message to come. It is counted only when the next one
    /// does, so that one of any size reaches the readers who wait for it.
    newest: (Weak<Window>, u64),
    open: HashMap<Pattern, Arc<Window>>,
    /// Those that hold anything, by their bytes and id.
    by_size: BTreeMap<(usize, u64), Arc<Window>>,
    /// Those with no reader, by the time when the last one left and their id.
    unread: BTreeMap<(Instant, u64), Arc<Window>>,
    unread_since: HashMap<u64, Instant>,
}

impl Shelf {
    pub fn new(limits: TopicLimits, mark: &'static str) -> Self {
        Self { limits, mark, ..Self::default() }
    }

    /// Counts one more reader of `topics`. Also says whether the window is new, and needs a keeper.
    pub fn join(
        &mut self,
        topics: &Pattern,
        stopping: &CancellationToken,
    ) -> Result<(Arc<Window>, bool)> {
        let known = self.open.get(topics).cloned();
        let is_new = known.is_none();
        let window = known.map_or_else(|| self.add(topics, stopping), Ok)?;
        window.readers.fetch_add(1, Relaxed);
        self.unlist_as_unread(&window);
        Ok((window, is_new))
    }

    fn add(&mut self, topics: &Pattern, stopping: &CancellationToken) -> Result<Arc<Window>> {
        if self.open.len() >= self.limits.windows {
            let longest_unread = self.unread.values().next().cloned().ok_or_else(|| {
                Kind::LimitReached.because(format!(
                    "{} topics have listeners; close some, or raise limits.topic-windows",
                    self.limits.windows
                ))
            })?;
            self.close(&longest_unread);
        }
        let id = getrandom::u64().map_err(|e| Kind::BrokerUnavailable.because(e.to_string()))?;
        let window = Arc::new(Window::new(id, self.mark, topics.clone(), stopping.child_token()));
        self.open.insert(topics.clone(), window.clone());
        Ok(window)
    }

    pub fn leave(&mut self, window: &Arc<Window>) {
        if window.readers.fetch_sub(1, Relaxed) == 1 && !window.log.read().closed {
            let now = Instant::now();
            self.unread.insert((now, window.id), window.clone());
            self.unread_since.insert(window.id, now);
        }
    }

    pub fn push(&mut self, window: &Arc<Window>, message: Arc<Message>) {
        let mut log = window.log.write();
        let position = log.end() + 1;
        log.push(message, window.cursor(position));
        drop(log);
        let before = std::mem::replace(&mut self.newest, (Arc::downgrade(window), position));
        if let Some(window) = before.0.upgrade() {
            self.count(&window, before.1);
        }
    }

    /// Counts the entry just before `position` as it is now, and makes room for it. The largest
    /// window gives way, so a busy topic spares quiet ones.
    pub fn count(&mut self, window: &Arc<Window>, position: u64) {
        if (self.newest.0.as_ptr(), self.newest.1) != (Arc::as_ptr(window), position) {
            self.change(window, |log| log.count(position));
        }
        while self.bytes > self.limits.bytes
            && let Some(largest) = self.by_size.values().next_back().cloned()
        {
            self.change(&largest, Log::drop_oldest);
        }
    }

    /// Drops some of what has been kept for long enough, which may be the whole window. Says
    /// whether it is done.
    pub fn age(&mut self, window: &Arc<Window>) -> bool {
        let since = self.unread_since.get(&window.id);
        let abandoned = since.is_some_and(|since| since.elapsed() >= RETENTION);
        let age = if abandoned { Duration::ZERO } else { RETENTION };
        let done = self.change(window, |log| log.drop_aged(age, AGEING_STEP));
        if done && abandoned {
            self.close(window);
        }
        done
    }

    pub fn close(&mut self, window: &Arc<Window>) {
        if !self.change(window, |log| std::mem::replace(log, Log::closed())).closed {
            self.open.remove(&window.topics);
            self.unlist_as_unread(window);
            window.ending.cancel();
            window.wake_readers.notify_waiters();
        }
    }

    fn unlist_as_unread(&mut self, window: &Window) {
        if let Some(since) = self.unread_since.remove(&window.id) {
            self.unread.remove(&(since, window.id));
        }
    }

    fn change<T>(&mut self, window: &Arc<Window>, change: impl FnOnce(&mut Log) -> T) -> T {
        let mut log = window.log.write();
        self.by_size.remove(&(log.bytes, window.id));
        self.bytes -= log.bytes;
        let outcome = change(&mut log);
        self.bytes += log.bytes;
        if log.bytes > 0 {
            self.by_size.insert((log.bytes, window.id), window.clone());
        }
        outcome
    }

    #[cfg(test)]
    pub fn windows_and_bytes(&self) -> (usize, usize) {
        (self.open.len(), self.bytes)
    }
}
