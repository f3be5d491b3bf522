//! Runs the state machine: one lock around it, the time going in, and its effects coming out.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

use foldhash::fast::RandomState;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, SetOnce, oneshot};

use super::host::Host;
use super::journal::Store;
use super::loader::{Loader, Pin};
use super::receipt::Signer;
use super::state::{Batch, Deadlines, Effect, Examination, Grant, State, Stored, WaiterId};
use crate::broker::{Claim, Custodian, Receipt, Sink};
use crate::error::{Error, Kind, Result};
use crate::message::Message;
use crate::metrics::Timings;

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

/// All that the lock guards.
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
    /// Resolves when all that has been done so far is durable.
    pub fn flush(&mut self) -> Flush {
        self.state.open_batch().urgent = true;
        self.flush.clone()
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
    fn address(&mut self, effect: Effect) -> Option<Action> {
        Some(match effect {
            Effect::Deliver { waiter, grants } => {
                Action::Deliver(self.receivers.remove(&waiter), grants, self.pin.clone())
            }
            Effect::Examine(examination) => Action::Examine(examination, self.pin.clone()),
            Effect::Announce { listener, message } => {
                Action::Announce(self.listeners.get(&listener)?.clone(), message)
            }
            Effect::LeaseEnded { token } => Action::Wake(self.watchers.remove(&token)?),
        })
    }
}

enum Action {
    Deliver(Option<oneshot::Sender<Result<Granted>>>, Result<Vec<Grant>>, Pin),
    Examine(Examination, Pin),
    Announce(Sink, Arc<Message>),
    Wake(Vec<oneshot::Sender<()>>),
}

pub struct Engine {
    me: Weak<Self>,
    shared: Mutex<Shared>,
    runtime: Handle,
    pub host: Host,
    pub signer: Signer,
    pub store: Arc<Store>,
    pub loader: Loader,
    pub wake_pump: Notify,
    pub wake_alarms: Notify,
    pub wake_reclaimer: Notify,
    pub failure: SetOnce<Error>,
    pub syncs: Timings,
}

impl Engine {
    pub fn new(
        state: State,
        host: Host,
        signer: Signer,
        store: Arc<Store>,
        loader: Loader,
    ) -> Arc<Self> {
        let (pin, unpinned) = oneshot::channel();
        let shared = Shared {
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
        };
        Arc::new_cyclic(|me| Self {
            me: me.clone(),
            shared: Mutex::new(shared),
            host,
            runtime: Handle::current(),
            syncs: Timings::default(),
            signer,
            store,
            loader,
            wake_pump: Notify::new(),
            wake_alarms: Notify::new(),
            wake_reclaimer: Notify::new(),
            failure: SetOnce::new(),
        })
    }

    /// Runs one step of the state machine, unless the broker has stopped.
    pub fn run<T>(&self, commands: impl FnOnce(&mut Shared) -> Result<T>) -> Result<T> {
        let mut shared = self.shared.lock();
        if let Some(reason) = &shared.stopped {
            return Err(reason.clone());
        }
        shared.state.begin(self.host.now());
        shared.state.disk_full = self.store.is_full();
        let result = commands(&mut shared);
        let effects = shared.state.finish();
        let actions: Vec<_> =
            effects.into_iter().filter_map(|effect| shared.address(effect)).collect();
        if shared.state.open_batch().size_bound >= MAX_BATCH_BYTES {
            let batch = shared.close_batch(Batch::default());
            shared.closed.push_back(batch);
        }
        let wake_pump = shared.pressure() >= shared.pump_wants;
        if wake_pump {
            shared.pump_wants = Pressure::Never;
        }
        let due = shared.state.deadlines();
        let wake_alarms = due.wall < shared.armed.wall || due.steady < shared.armed.steady;
        if wake_alarms {
            shared.armed = Deadlines { wall: 0, steady: 0 };
        }
        drop(shared);

        if wake_pump {
            self.wake_pump.notify_one();
        }
        if wake_alarms {
            self.wake_alarms.notify_one();
        }
        actions.into_iter().for_each(|action| self.perform(action));
        result
    }

    /// As [`Engine::run`], for commands that can't fail and don't matter once the broker has stopped.
    pub fn tell(&self, commands: impl FnOnce(&mut Shared)) {
        let _ = self.run(|shared| {
            commands(shared);
            Ok(())
        });
    }

    /// As [`Engine::run`], and then waits until what was done is durable.
    pub async fn run_durably<T>(
        &self,
        commands: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let (result, flush) =
            self.run(|shared| Ok((commands(&mut shared.state)?, shared.flush())))?;
        match flush.wait().await {
            Outcome::Durable | Outcome::SendsRefused => Ok(result),
            Outcome::Failed(error) => Err(error.clone()),
        }
    }

    fn perform(&self, action: Action) {
        let Some(me) = self.me.upgrade() else { return };
        match action {
            Action::Deliver(receiver, grants, pin) => {
                let claim = |Grant { lease, stored }| {
                    (Claim::new(self.signer.sign(lease), me.clone()), stored)
                };
                let granted = grants.map(|grants| {
                    let (claims, messages) = grants.into_iter().map(claim).unzip();
                    Granted { claims, messages, pin }
                });
                // If the receiver has just gone, the claims are dropped and the messages go back.
                if let Some(receiver) = receiver {
                    let _ = receiver.send(granted);
                }
            }
            Action::Examine(examination, pin) => {
                self.runtime.spawn(async move {
                    let verdicts = me
                        .loader
                        .verdicts(&examination.selector, &examination.messages, &pin)
                        .await;
                    me.tell(|shared| shared.state.examined(examination, &verdicts));
                });
            }
            Action::Announce(sink, message) => sink(&message),
            Action::Wake(watchers) => drop(watchers),
        }
    }
}

impl Custodian for Engine {
    fn consume(&self, receipt: &Receipt) {
        let _ = self
            .signer
            .verify(receipt)
            .and_then(|lease| self.run(|shared| shared.state.consume(lease)));
    }

    fn hand_back(&self, receipt: &Receipt) {
        let release = |lease| self.run(|shared| shared.state.release(lease, None, false));
        let _ = self.signer.verify(receipt).and_then(release);
    }
}
