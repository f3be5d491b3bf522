//! What the one lock guards: the state machine, its unwritten batches, and who waits on them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use foldhash::fast::RandomState;
use tokio::sync::{SetOnce, oneshot};

use super::loader::Pin;
use super::state::{Batch, Deadlines, Effect, Examination, Grant, State, Stored, WaiterId};
use crate::broker::{Claim, Sink};
use crate::error::{Error, Kind, Result};
use crate::message::Message;

/// The open batch is closed at this size, which bounds a frame and the memory to encode it.
const MAX_BATCH_BYTES: usize = 8 << 20;
/// Sends are refused while this much waits for the disk.
const MAX_UNWRITTEN_BYTES: usize = 512 << 20;

/// How a batch ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    Durable,
    /// The disk was full: it is durable without the commits that stored messages.
    SendsRefused,
    Failed(Error),
}

/// Resolves when a batch has been written. All who wait for one batch share it.
pub type Flush = Arc<SetOnce<Outcome>>;

/// Leased messages that are yet to be read. Dropping this hands them back.
pub struct Granted {
    pub claims: Vec<Claim>,
    pub messages: Vec<Stored>,
    pub pin: Pin,
}

pub struct Shared {
    pub state: State,
    pub receivers: HashMap<WaiterId, oneshot::Sender<Result<Granted>>, RandomState>,
    pub listeners: HashMap<u64, Sink, RandomState>,
    /// By lease token. Dropping the senders wakes the watchers.
    pub watchers: HashMap<u64, Vec<oneshot::Sender<()>>, RandomState>,
    pin: Pin,
    /// Resolves when `pin` and all its clones are gone.
    unpinned: oneshot::Receiver<()>,
    /// Batches that are closed and not yet written, oldest first.
    closed: VecDeque<(Batch, Flush)>,
    /// Of the open batch.
    flush: Flush,
    /// Why nothing can be changed any more.
    pub stopped: Option<Error>,
    /// What the alarm task is sleeping until.
    pub armed: Deadlines,
    /// The least that would make the pump want to be woken.
    pub pump_wants: Pressure,
}

/// How much there is to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    None,
    Lazy,
    Urgent,
    /// More than there ever is: the pump is at work and will look again by itself.
    Never,
}

impl Shared {
    pub fn new(state: State) -> Self {
        let (pin, unpinned) = oneshot::channel();
        Self {
            state,
            receivers: HashMap::default(),
            listeners: HashMap::default(),
            watchers: HashMap::default(),
            pin: Arc::new(pin),
            unpinned,
            closed: VecDeque::new(),
            flush: Flush::default(),
            stopped: None,
            armed: Deadlines { wall: 0, steady: 0 },
            pump_wants: Pressure::Never,
        }
    }

    /// Resolves when all that has been done so far is durable.
    pub fn flush(&mut self) -> Flush {
        self.state.open_batch().urgent = true;
        self.flush.clone()
    }

    /// How many wait for the open batch.
    pub fn requests_in_batch(&self) -> usize {
        Arc::strong_count(&self.flush) - 1
    }

    pub fn pin(&self) -> Pin {
        self.pin.clone()
    }

    /// Resolves when every pin that has been taken so far is gone.
    pub fn await_pins(&mut self) -> oneshot::Receiver<()> {
        let (pin, unpinned) = oneshot::channel();
        self.pin = Arc::new(pin);
        std::mem::replace(&mut self.unpinned, unpinned)
    }

    pub fn pressure(&mut self) -> Pressure {
        let open = self.state.open_batch();
        match (open.urgent || !self.closed.is_empty(), open.records.is_empty()) {
            (true, _) => Pressure::Urgent,
            (false, false) => Pressure::Lazy,
            (false, true) => Pressure::None,
        }
    }

    pub fn unwritten_bytes(&mut self) -> usize {
        let closed: usize = self.closed.iter().map(|(batch, _)| batch.size_bound).sum();
        closed + self.state.open_batch().size_bound
    }

    pub fn check_backlog_of_writes(&mut self) -> Result<()> {
        if self.unwritten_bytes() > MAX_UNWRITTEN_BYTES {
            return Err(
                Kind::LimitReached.because("the disk can't keep up with the sends; retry shortly")
            );
        }
        Ok(())
    }

    /// The oldest batch. `spare` is an empty one, whose allocations are used again.
    pub fn take_batch(&mut self, spare: Batch) -> (Batch, Flush) {
        self.closed.pop_front().unwrap_or_else(|| self.close_batch(spare))
    }

    pub fn close_batch_if_large(&mut self) {
        if self.state.open_batch().size_bound >= MAX_BATCH_BYTES {
            let batch = self.close_batch(Batch::default());
            self.closed.push_back(batch);
        }
    }

    fn close_batch(&mut self, next: Batch) -> (Batch, Flush) {
        (std::mem::replace(self.state.open_batch(), next), std::mem::take(&mut self.flush))
    }

    /// Nothing more will be written: answers everybody who waits for a write or a message.
    pub fn stop(&mut self, reason: Error, unwritten: &Error) {
        self.stopped = Some(reason);
        self.receivers.clear();
        self.watchers.clear();
        let flushes = self.closed.drain(..).map(|(_, flush)| flush);
        for flush in flushes.chain([self.flush.clone()]) {
            let _ = flush.set(Outcome::Failed(unwritten.clone()));
        }
    }

    /// Finds whom an effect concerns, so that it can be carried out after the lock is gone.
    pub fn address(&mut self, effect: Effect) -> Option<Action> {
        Some(match effect {
            Effect::Deliver { waiter, grants } => {
                Action::Deliver(self.receivers.remove(&waiter), grants, self.pin.clone())
            }
            Effect::Examine(examination) => Action::Examine(examination, self.pin.clone()),
            Effect::Announce { listener, message } => {
                Action::Announce(self.listeners.get(&listener)?.clone(), message)
            }
            Effect::LeaseEnded { token } => Action::Wake(self.watchers.remove(&token)?),
            Effect::Vacated => Action::Reclaim,
        })
    }
}

pub enum Action {
    Deliver(Option<oneshot::Sender<Result<Granted>>>, Result<Vec<Grant>>, Pin),
    Examine(Examination, Pin),
    Announce(Sink, Arc<Message>),
    Wake(Vec<oneshot::Sender<()>>),
    Reclaim,
}
