//! A feed is the one receiving link of a queue and selector, a subscription or an inbox, and the
//! task that owns it. Everything else reaches its [`State`] by sending that task a closure.
//!
//! `attach` opens the link, `waiting` turns receives into credit, `holding` keeps each message
//! from its arrival, and `returning` decides how it leaves.

mod attach;
mod holding;
mod returning;
mod state;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::{SetOnce, mpsc, oneshot};
use tokio::time::Instant;

pub use attach::{Origin, Tap, filtered, temporary};
pub use holding::History;
pub use state::State;

use super::Shared;
use super::mapping::inbox_gone;
use super::protocol::unavailable;
use super::seal::{Purpose, Seal};
use crate::broker::{Custodian, Delivery, Receipt, Receive};
use crate::error::{Error, Kind, Result};
use crate::message::Source;
use crate::selector::Selector;

/// Feeds, receivers, messages and leases all take their numbers from here.
fn next_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

/// What a receipt says.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub feed: u64,
    serial: u64,
    lease: u64,
    pub key: u64,
}

impl Ticket {
    fn receipt(self, seal: &Seal) -> Receipt {
        let fields = [self.feed, self.serial, self.lease, self.key].map(u64::to_le_bytes);
        Receipt(seal.close(Purpose::Receipt, fields.concat()))
    }

    pub fn read(seal: &Seal, receipt: &Receipt) -> Option<Self> {
        let content = seal.open(Purpose::Receipt, receipt.unmarked())?;
        let fields: [[u8; 8]; 4] = content.as_chunks().0.try_into().ok()?;
        let [feed, serial, lease, key] = fields.map(u64::from_le_bytes);
        Some(Self { feed, serial, lease, key })
    }
}

type Command = Box<dyn FnOnce(&mut State) + Send>;

pub struct Feed {
    number: u64,
    shared: Arc<Shared>,
    /// As long as the requests in flight, each of which adds a few.
    commands: mpsc::UnboundedSender<Command>,
    /// Why it failed, or none if it only fell idle.
    end: SetOnce<Option<Error>>,
}

impl Feed {
    pub fn tell(&self, command: impl FnOnce(&mut State) + Send + 'static) {
        let _ = self.commands.send(Box::new(command));
    }

    /// None if the feed has ended.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        self.tell(|state| drop(answer.send(question(state))));
        answered.await.ok()
    }

    /// Gives back all that it holds, and sends `error` to whoever waits.
    pub async fn stop(&self, error: Error) {
        self.tell(|state| state.stop(error));
        self.end.wait().await;
    }

    fn on_claim(&self, receipt: &Receipt, act: fn(&mut State, u64)) {
        if let Some(ticket) = Ticket::read(&self.shared.seal, receipt) {
            self.tell(move |state| state.leased(ticket).into_iter().for_each(|n| act(state, n)));
        }
    }

    async fn run(
        self: &Arc<Self>,
        origin: Origin,
        mut commands: mpsc::UnboundedReceiver<Command>,
    ) -> Result<()> {
        let (tap, mut events) = origin.tap(&self.shared).await?;
        let mut state = State::new(self.clone(), tap);
        let mut alarm = std::pin::pin!(tokio::time::sleep_until(Instant::now()));
        // Whoever started the feed has its first command on the way.
        let mut due = state.first_deadline();
        while !state.is_over() {
            // Moving a timer costs more than waking too early once in a while.
            if due < alarm.deadline() || alarm.is_elapsed() {
                alarm.as_mut().reset(due);
            }
            tokio::select! {
                event = events.next() => state.on_event(event),
                Some(command) = commands.recv() => command(&mut state),
                () = &mut alarm => {}
            }
            for _ in 0..commands.len() {
                commands.try_recv().into_iter().for_each(|command| command(&mut state));
            }
            std::iter::from_fn(|| events.ready()).for_each(|event| state.on_event(event));
            due = state.advance(Instant::now());
        }
        drop(commands);
        let (tap, outcome) = state.finish();
        tap.detach(&mut events).await;
        outcome
    }
}

impl Custodian for Feed {
    fn consume(&self, receipt: &Receipt) {
        self.on_claim(receipt, State::consume);
    }

    fn hand_back(&self, receipt: &Receipt) {
        self.on_claim(receipt, State::hand_back);
    }
}

impl Shared {
    /// The feed of `origin`, which is started if need be.
    pub fn feed(self: &Arc<Self>, origin: Origin) -> Arc<Feed> {
        let key = origin.key();
        let mut feeds = self.feeds.lock();
        if let Some(feed) = feeds.by_source.get(&key) {
            return feed.clone();
        }
        let (commands, inbox) = mpsc::unbounded_channel();
        let (number, shared) = (next_number(), self.clone());
        let feed = Arc::new(Feed { number, shared, commands, end: SetOnce::new() });
        feeds.by_source.insert(key.clone(), feed.clone());
        feeds.by_number.insert(number, feed.clone());
        let this = feed.clone();
        tokio::spawn(async move {
            let outcome = this.run(origin, inbox).await;
            let mut feeds = this.shared.feeds.lock();
            feeds.by_source.remove(&key);
            feeds.by_number.remove(&number);
            let _ = this.end.set(outcome.err());
        });
        feed
    }

    /// The running feeds of `source`, whatever their selectors.
    pub fn feeds_of(&self, source: &Source) -> Vec<Arc<Feed>> {
        let feeds = self.feeds.lock();
        let feeds = feeds.by_source.iter().filter(|((its, _), _)| its == source);
        feeds.map(|(_, feed)| feed.clone()).collect()
    }

    /// Puts a question to a feed, and to its successor if it was just falling idle.
    pub async fn ask_feed<T: Send + 'static>(
        self: &Arc<Self>,
        source: &Source,
        selector: Option<&Selector>,
        question: impl FnOnce(&mut State) -> T + Clone + Send + 'static,
    ) -> Result<(Arc<Feed>, T)> {
        for _ in 0..8 {
            let origin = Origin::Lasting(source.clone(), selector.cloned());
            let feed = match source {
                Source::Inbox(_) => self
                    .feeds
                    .lock()
                    .by_source
                    .get(&origin.key())
                    .cloned()
                    .ok_or_else(inbox_gone)?,
                _ => self.feed(origin),
            };
            if let Some(answer) = feed.ask(question.clone()).await {
                return Ok((feed, answer));
            }
            if let Some(error) = feed.end.wait().await {
                return Err(error.clone());
            }
        }
        Err(unavailable("the link to the broker keeps closing"))
    }

    pub async fn receive(self: &Arc<Self>, receive: Receive) -> Result<Vec<Delivery>> {
        struct InLine(Arc<Feed>, Option<u64>);
        impl Drop for InLine {
            fn drop(&mut self) {
                if let Some(waiter) = self.1 {
                    self.0.tell(move |state| state.withdraw(waiter));
                }
            }
        }
        if self.held_bytes.load(Ordering::Relaxed) > self.config.held_bytes {
            return Err(Kind::LimitReached.because(
                "the messages that are leased fill the gateway's memory; acknowledge some first",
            ));
        }
        let (source, selector) = (receive.source.clone(), receive.selector.clone());
        let line_up = move |state: &mut State| state.line_up(receive);
        let (feed, lined_up) = self.ask_feed(&source, selector.as_ref(), line_up).await?;
        let (waiter, answer) = lined_up?;
        let mut in_line = InLine(feed, Some(waiter));
        let answer = answer.await;
        in_line.1 = None;
        answer.map_err(|_| unavailable("the link to the broker has ended"))?
    }
}
