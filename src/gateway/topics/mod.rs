//! Reading topics with no subscription.
//!
//! The first reader of a topic name or pattern opens a window, which the broker feeds. Readers only
//! move a cursor through it. So a publisher never waits for one, a response that is lost takes
//! nothing with it, and a reader that falls too far behind finds a gap and is told so.

mod bookmarks;
mod cursor;
mod keeper;
mod reader;
mod shelf;
#[cfg(test)]
mod tests;
mod window;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

pub(super) use bookmarks::Bookmarks;
pub use bookmarks::Poller;
pub use cursor::Cursor;
pub(super) use reader::{Reader, gap};
pub use shelf::TopicLimits;
pub use window::Entry;

use self::shelf::Shelf;
use super::access::{Caller, Right};
use super::receive::DEFAULT_WAIT;
use super::{Gateway, PAGE_BYTES, ping};
use crate::broker::{Guard, Sink};
use crate::error::{Kind, Result};
use crate::message::{Pattern, Source};
use crate::wire::options::Options;

pub(super) struct Windows(Arc<Mutex<Shelf>>);

impl Windows {
    pub fn new(limits: TopicLimits, mark: &'static str) -> Self {
        Self(Arc::new(Mutex::new(Shelf::new(limits, mark))))
    }

    /// A reader at the end of the window on `topics`. If there is none, `listen` starts its feed.
    async fn open<F: Future<Output = Result<Guard>> + Send + 'static>(
        &self,
        topics: &Pattern,
        stopping: &CancellationToken,
        listen: impl FnOnce(Sink) -> F,
    ) -> Result<Reader> {
        let (window, is_new) = self.0.lock().join(topics, stopping)?;
        if is_new {
            let listening = listen(keeper::sink(self.0.clone(), window.clone()));
            tokio::spawn(keeper::keep(self.0.clone(), window.clone(), listening));
        }
        Reader::at_end(self.0.clone(), window).await
    }
}

/// The outcome of a receive from a topic.
pub struct Heard {
    /// No entry means that the wait is over. The only error is a gap.
    pub entries: Result<Vec<Arc<Entry>>>,
    /// Where to go on from.
    pub cursor: Cursor,
}

impl Gateway {
    /// The topics that a request names, if it reads them with no subscription.
    pub fn unsubscribed(
        &self,
        caller: &Caller,
        named: &Source,
        options: &Options,
    ) -> Result<Option<Pattern>> {
        match self.resolve(caller, Right::Receive, named.clone(), options)? {
            Source::Topic(_) if options.lease.is_some() => Err(Kind::BadOption.because(
                "lease: a topic holds no message for one receiver; leave it out, or add \
                 subscription=<name>",
            )),
            Source::Topic(topics) => Ok(Some(topics)),
            source if options.after.is_some() => Err(Kind::BadOption.because(format!(
                "after: only a topic with no subscription has cursors; leave it out for {source}"
            ))),
            _ => Ok(None),
        }
    }

    /// Waits for the messages that follow `after`, or else for the next to be published.
    /// `topics` come from [`Self::unsubscribed`], which has checked the grant.
    pub async fn hear(
        &self,
        caller: &Caller,
        topics: &Pattern,
        options: &Options,
    ) -> Result<Heard> {
        let after = options.after.as_deref().map(str::parse).transpose()?;
        self.ack_first(options).await?;
        let mut reader = self.reader(topics).await?;
        let source = Source::Topic(topics.clone());
        let entries = match after.map_or(Ok(()), |after| reader.seek(after)) {
            Ok(()) => tokio::select! {
                biased;
                entries = self.wait_for_entries(&mut reader, options) => entries,
                refusal = self.lapse(caller, &source) => return Err(refusal),
            },
            Err(gap) => Err(gap),
        };
        if entries.is_err() && reader.is_closed() {
            reader = self.reader(topics).await?;
        }
        Ok(Heard { entries, cursor: reader.cursor() })
    }

    async fn wait_for_entries(
        &self,
        reader: &mut Reader,
        options: &Options,
    ) -> Result<Vec<Arc<Entry>>> {
        let deadline = Instant::now() + options.wait.unwrap_or(DEFAULT_WAIT);
        let (selector, max) = (options.selector.as_ref(), options.max.unwrap_or(1));
        loop {
            let entries = match reader.take(selector, max, PAGE_BYTES).await {
                Err(_) if self.stopping.is_cancelled() => return Ok(Vec::new()),
                entries => self.without_pings(entries?),
            };
            if !entries.is_empty() || reader.is_at_end() && Instant::now() >= deadline {
                return Ok(entries);
            }
            let _ = timeout_at(deadline, reader.more()).await;
        }
    }

    /// Answers the pings among messages that a receiver was about to get, and leaves them out.
    pub(super) fn without_pings(&self, mut entries: Vec<Arc<Entry>>) -> Vec<Arc<Entry>> {
        for entry in entries.extract_if(.., |entry| ping::is_ping(&entry.message)) {
            if !entry.answered.swap(true, Relaxed) {
                let broker = self.broker.clone();
                tokio::spawn(async move { ping::answer(&*broker, &entry.message).await });
            }
        }
        entries
    }

    pub(super) async fn reader(&self, topics: &Pattern) -> Result<Reader> {
        let listen = |sink| {
            let (broker, topics) = (self.broker.clone(), topics.clone());
            async move { broker.listen(topics, sink).await }
        };
        self.windows.open(topics, &self.stopping, listen).await
    }
}
