//! The first half of a commit: checks all of it, reserves room and asks for its records. Receivers
//! see nothing until the second half, in `completion`.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::backlog::{Hold, Resident};
use super::keys::Lookup;
use super::topics::Hearer;
use super::{LeaseId, QueueId, State};
use crate::broker::embedded::record::{Place, Placed, Position, Record};
use crate::broker::{Committed, Idempotency, lease_lost};
use crate::error::{Error, Kind, Result};
use crate::message::{Address, IdRange, Message, MessageId, Source};

/// About what the index of one queue needs for a message that is held in memory.
const RESIDENT_ENTRY_BYTES: usize = 160;
/// A batch's messages times a topic's subscriptions could outgrow the memory, and a frame too.
const MAX_PLACES: usize = 1_000_000;

/// How far a commit has come.
#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    Done(Committed),
    /// It is done when the open batch is durable. If `stores`, a full disk can still refuse it.
    Writing {
        committed: Committed,
        stores: bool,
    },
    /// Another commit with its key is being written. Ask again when the open batch is durable.
    Undecided,
}

/// The second half of a commit, apart from what its records say.
#[derive(Default)]
pub struct Pending {
    pub(super) records: Range<usize>,
    pub(super) residents: Vec<(Placed, Arc<Resident>)>,
    /// Topic messages for listeners, held in memory if they are delayed.
    pub(super) published: Vec<(Arc<Message>, Option<Arc<Resident>>)>,
    pub(super) acks: SmallVec<[LeaseId; 1]>,
    /// How many places its messages take in all queues together.
    pub(super) places: usize,
    /// The queues that were created for its messages.
    pub(super) created: Vec<QueueId>,
}

impl State {
    pub fn commit(
        &mut self,
        sends: &[Arc<Message>],
        acks: &[LeaseId],
        forgive_gone: bool,
        idempotency: Option<Idempotency>,
    ) -> Result<Progress> {
        match idempotency.map(|asked| self.keys.look_up(asked, self.ledger.now.wall)).transpose()? {
            Some(Lookup::Repeat(ids)) => {
                return Ok(Progress::Done(Committed { ids, duplicate: true }));
            }
            Some(Lookup::Unsettled) => return Ok(Progress::Undecided),
            Some(Lookup::New) | None => {}
        }
        let mut pending = Pending::default();
        for ack in acks {
            if self.check_ack(*ack, forgive_gone)? {
                pending.acks.push(*ack);
            }
        }
        let stores = self.accept_all(sends, &mut pending)?;
        // Some other request removed one of the messages, and that must be durable too.
        let mut must_wait = pending.acks.len() < acks.len();
        for ack in &pending.acks {
            self.begin_ack(*ack);
        }
        let first = sends.first().map_or(MessageId(0), |message| message.id);
        let ids = IdRange { first, count: sends.len() as u32 };
        if let Some(idempotency) = idempotency {
            self.keys.add(&mut self.ledger, idempotency, ids);
        }
        pending.records.end = self.ledger.batch.records.len();
        must_wait |= !pending.records.is_empty();
        let committed = Committed { ids, duplicate: false };
        if must_wait {
            self.ledger.batch.commits.push(pending);
            return Ok(Progress::Writing { committed, stores });
        }
        self.complete(pending);
        Ok(Progress::Done(committed))
    }

    /// Whether there is something to remove.
    pub fn check_ack(&mut self, ack: LeaseId, forgive_gone: bool) -> Result<bool> {
        if self.running(ack).is_ok() {
            return Ok(true);
        }
        let backlog = self.queues.get(&ack.queue).map(|queue| &queue.backlog);
        match backlog.filter(|backlog| backlog.entry(ack.position).is_some()) {
            _ if !forgive_gone => Err(lease_lost()),
            None => Ok(false),
            Some(backlog) => match backlog.hold(ack.position) {
                Some(Hold::Leased(lease)) if lease.token == ack.token && lease.settling > 0 => {
                    Ok(true)
                }
                _ => Err(lease_lost()),
            },
        }
    }

    fn begin_ack(&mut self, LeaseId { queue, position, .. }: LeaseId) {
        let Ok((queue, ledger)) = self.open(queue) else { return };
        if let Some(lease) = queue.backlog.lease_mut(position) {
            lease.settling += 1;
        }
        if queue.backlog.is_persistent(position) {
            ledger.log(Record::Remove { source: queue.source.clone(), position });
        }
    }

    /// Accepts every message or none. Returns whether any goes to the disk.
    fn accept_all(&mut self, sends: &[Arc<Message>], pending: &mut Pending) -> Result<bool> {
        let (start, size_bound) = (self.ledger.batch.records.len(), self.ledger.batch.size_bound);
        pending.records = start..start;
        if let Err(error) = sends.iter().try_for_each(|message| self.accept(message, pending)) {
            self.ledger.batch.size_bound = size_bound;
            let records = self.ledger.batch.records.split_off(start);
            self.unreserve_all(&records, pending);
            return Err(error);
        }
        Ok(self.ledger.batch.records.len() > start)
    }

    fn accept(&mut self, message: &Arc<Message>, pending: &mut Pending) -> Result<()> {
        let targets = self.route(message, pending)?;
        pending.places += targets.len();
        if pending.places > MAX_PLACES {
            return Err(Kind::TooLarge.because(format!(
                "counted once for each subscription that collects them, there are more than \
                 {MAX_PLACES} messages in this batch; send them in smaller batches"
            )));
        }
        let body_len = message.body.len() as u64;
        let in_inbox = matches!(message.destination, Address::Inbox(_));
        let resident = if targets.is_empty() {
            return Ok(());
        } else if message.persistent && !in_inbox {
            self.check_room_on_disk()?;
            None
        } else {
            Some(self.make_resident(message, targets.len())?)
        };
        if let Some(full) = targets
            .iter()
            .filter_map(|id| self.queues.get(id))
            .find(|queue| !queue.has_room(body_len))
        {
            return Err(full.destination_full());
        }
        let position = Position::new(message.priority, self.ledger.next_serial());
        let mut placed = Placed { message: message.clone(), places: SmallVec::new() };
        for id in targets {
            let (queue, _) = self.open(id)?;
            queue.incoming = (queue.incoming.0 + 1, queue.incoming.1 + body_len);
            let (due, expires) = (message.deliver_at, message.expires);
            let source = queue.source.clone();
            placed.places.push(Place { source, position, deliveries: 0, due, expires, dead: None });
        }
        match resident {
            Some(resident) => pending.residents.push((placed, resident)),
            None => self.ledger.log(Record::Put(placed)),
        }
        Ok(())
    }

    /// The queues that are to hold a message.
    fn route(
        &mut self,
        message: &Arc<Message>,
        pending: &mut Pending,
    ) -> Result<SmallVec<[QueueId; 2]>> {
        let source = Source::from(&message.destination);
        let Address::Topic(topic) = &message.destination else {
            let kept = self.kept;
            let id = self.admit(&source)?;
            pending.created.extend((self.kept > kept).then_some(id));
            return Ok(SmallVec::from_slice(&[id]));
        };
        let (mut targets, mut heard, mut listened) = (SmallVec::new(), false, false);
        for hearer in self.audience.of(topic) {
            heard = true;
            match hearer {
                Hearer::Listener(_) => listened = true,
                Hearer::Subscription(id) => {
                    let selector = self.queues.get(&id).and_then(|queue| queue.selector.as_ref());
                    if selector.is_none_or(|selector| selector.matches(message, 1)) {
                        targets.push(id);
                    }
                }
            }
        }
        if !heard && !self.config.auto_create {
            self.find(&source)?;
        }
        let delayed = listened && message.deliver_at.is_some_and(|due| due > self.ledger.now.wall);
        let resident = delayed.then(|| self.make_resident(message, 1)).transpose()?;
        pending.published.push((message.clone(), resident));
        Ok(targets)
    }

    fn make_resident(&mut self, message: &Arc<Message>, places: usize) -> Result<Arc<Resident>> {
        let bytes = message.footprint() + places * RESIDENT_ENTRY_BYTES;
        let charge = if let Address::Inbox(_) = message.destination {
            let inbox = self.find(&Source::from(&message.destination))?;
            let owner = inbox.charge.as_ref().and_then(|charge| charge.owner.clone());
            self.inbox_memory.charge(bytes, owner)?
        } else {
            self.non_persistent_memory.charge(bytes, None)?
        };
        Ok(Arc::new(Resident { message: message.clone(), _charge: charge }))
    }

    pub fn check_room_on_disk(&self) -> Result<()> {
        if self.disk_full { Err(storage_full()) } else { Ok(()) }
    }
}

pub fn storage_full() -> Error {
    Kind::StorageFull.because(
        "the disk is full, and nothing was sent; receive or purge messages, or free space, and retry",
    )
}
