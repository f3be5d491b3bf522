//! A feed is a receiving link of a queue and selector, a subscription or an inbox, and the
//! task that owns it. Everything else reaches its [`State`] by sending that task a closure.
//!
//! `attach` opens the link, `receiving` brings a receive to it, `waiting` turns receives into
//! credit, `holding` keeps each message from its arrival, and `returning` decides how it leaves.
//! `sides` gives a busy queue further feeds.

mod attach;
mod holding;
mod receiving;
mod returning;
mod sides;
mod state;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use tokio::sync::{Semaphore, SetOnce, mpsc, oneshot};
use tokio::time::Instant;

pub use attach::{Origin, Tap, filtered, temporary};
pub use holding::History;
pub use state::State;

use self::sides::{MAX_SIDES, Side, Sides};
use super::mapping::inbox_gone;
use super::protocol::unavailable;
use super::recent::Recent;
use super::seal::{Purpose, Seal};
use super::{REMEMBERED, Shared};
use crate::broker::{Custodian, Receipt};
use crate::error::{Error, Result};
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
    feed: u64,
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

/// There is at most one main feed for each.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    source: Source,
    selector: Option<Selector>,
}

impl Key {
    /// Only a queue has a link for each selector.
    pub fn new(source: &Source, selector: Option<&Selector>) -> Self {
        let selector = selector.filter(|_| matches!(source, Source::Queue(_))).cloned();
        Self { source: source.clone(), selector }
    }
}

pub struct Feeds {
    /// The main ones.
    by_key: HashMap<Key, Arc<Feed>>,
    pub by_number: HashMap<u64, Arc<Feed>>,
    /// For side feeds.
    room: Arc<Semaphore>,
    /// The queues that get none.
    confined: Recent<Source, ()>,
}

impl Default for Feeds {
    fn default() -> Self {
        let (by_key, by_number) = Default::default();
        let (room, confined) = (Arc::new(Semaphore::new(MAX_SIDES)), Recent::new(REMEMBERED));
        Self { by_key, by_number, room, confined }
    }
}

pub struct Feed {
    key: Key,
    number: u64,
    sides: Sides,
    side: Option<Side>,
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

    /// None if the feed has ended. If a side feed is left with a message to give back, this waits
    /// until the broker has it.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        self.tell(|state| drop(answer.send((question(state), state.close_if_giving_back()))));
        let (answer, is_closing) = answered.await.ok()?;
        if is_closing {
            self.end.wait().await;
        }
        Some(answer)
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
        let (tap, mut events) = origin.tap(&self.shared, &self.key).await?;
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
    /// The main feed of `key`, which is started from `origin` if need be.
    pub fn feed(self: &Arc<Self>, key: Key, origin: Origin) -> Arc<Feed> {
        let mut feeds = self.feeds.lock();
        if let Some(feed) = feeds.by_key.get(&key) {
            return feed.clone();
        }
        let feed = self.start_feed(&mut feeds, key.clone(), origin, None);
        feeds.by_key.insert(key, feed.clone());
        feed
    }

    fn start_feed(
        self: &Arc<Self>,
        feeds: &mut Feeds,
        key: Key,
        origin: Origin,
        side: Option<Side>,
    ) -> Arc<Feed> {
        let (commands, inbox) = mpsc::unbounded_channel();
        let (number, shared) = (next_number(), self.clone());
        let (sides, end) = Default::default();
        let feed = Arc::new(Feed { key, number, sides, side, shared, commands, end });
        feeds.by_number.insert(number, feed.clone());
        let this = feed.clone();
        tokio::spawn(async move {
            let outcome = this.run(origin, inbox).await;
            let mut feeds = this.shared.feeds.lock();
            if this.side.is_none() {
                feeds.by_key.remove(&this.key);
            }
            feeds.by_number.remove(&number);
            let _ = this.end.set(outcome.err());
        });
        feed
    }

    /// The running feeds of `source`, whatever their selectors.
    pub fn feeds_of(&self, source: &Source) -> Vec<Arc<Feed>> {
        let feeds = self.feeds.lock();
        feeds.by_number.values().filter(|feed| feed.key.source == *source).cloned().collect()
    }

    pub fn feed_of(&self, ticket: Ticket) -> Option<Arc<Feed>> {
        self.feeds.lock().by_number.get(&ticket.feed).cloned()
    }

    /// Where the messages of `receipts` came from.
    pub fn sources_of(&self, receipts: &[Receipt]) -> impl Iterator<Item = Source> {
        let feed_of = |receipt| self.feed_of(Ticket::read(&self.seal, receipt)?);
        receipts.iter().filter_map(feed_of).map(|feed| feed.key.source.clone())
    }

    /// Puts a question to a feed, and to its successor if it was just falling idle.
    pub async fn ask_feed<T: Send + 'static>(
        self: &Arc<Self>,
        source: &Source,
        selector: Option<&Selector>,
        question: impl FnOnce(&mut State) -> T + Clone + Send + 'static,
    ) -> Result<(Arc<Feed>, T)> {
        for _ in 0..8 {
            let key = Key::new(source, selector);
            let feed = match source {
                Source::Inbox(_) => {
                    self.feeds.lock().by_key.get(&key).cloned().ok_or_else(inbox_gone)?
                }
                _ => self.feed(key, Origin::Lasting(selector.cloned())),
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
}
