//! Finding destinations, and creating them.

use std::hash::Hasher;

use super::ledger::{Alarm, Ledger};
use super::queue::{Queue, Standing};
use super::topics::Hearer;
use super::{QueueId, State, millis};
use crate::broker::SettingsChange;
use crate::broker::embedded::record::{Declaration, Location, Record};
use crate::error::{Error, Kind, Result};
use crate::message::{Address, Name, Source};
use crate::selector::Selector;

/// About what an empty inbox takes, with its handle in the gateway.
const INBOX_BYTES: usize = 2048;

pub fn gone(source: &Source) -> Error {
    match source {
        Source::Inbox(_) => Kind::InboxGone
            .because(format!("{source} has ended or never existed; nobody is waiting there")),
        _ => Kind::NotFound.because(format!(
            "{source} does not exist; check the name, or create it with PUT /jms/destinations/{source}"
        )),
    }
}

impl State {
    pub(super) fn id_of(&self, source: &Source) -> QueueId {
        let mut hasher = self.hasher;
        // No name holds a NUL, so different sources give different bytes.
        for part in [source.kind(), source.name(), source.subscription().map_or("", |name| name)] {
            hasher.write(part.as_bytes());
            hasher.write(&[0]);
        }
        hasher.finish()
    }

    pub(super) fn find(&self, source: &Source) -> Result<&Queue> {
        let queue = self.queues.get(&self.id_of(source));
        queue
            .filter(|queue| queue.source == *source)
            .map(|queue| &**queue)
            .ok_or_else(|| gone(source))
    }

    /// Finds a destination or creates it, whatever the limits, with at least this standing.
    pub(super) fn ensure(
        &mut self,
        source: &Source,
        standing: Standing,
    ) -> (&mut Queue, &mut Ledger) {
        if let Source::Subscription(topic, _) = source {
            self.ensure(&Source::Topic(topic.clone()), Standing::Used);
        }
        let id = self.id_of(source);
        let ledger = &mut self.ledger;
        let queue = self.queues.entry(id).or_insert_with(|| {
            match source {
                Source::Queue(_) | Source::Topic(_) => {
                    self.listed.insert(source.to_plain(), id);
                }
                Source::Subscription(topic, _) => {
                    self.audience.add(topic, Hearer::Subscription(id))
                }
                Source::Inbox(_) => {}
            }
            Box::new(Queue::new(id, source.clone(), ledger.next_serial()))
        });
        if queue.standing < standing {
            self.kept += usize::from(queue.counts_when(standing))
                - usize::from(queue.counts_when(queue.standing));
            queue.standing = standing;
            queue.check_idleness_at(
                ledger,
                ledger.now.steady.saturating_add(millis(self.config.forget_after)),
            );
        }
        queue.last_used = ledger.now.steady;
        (queue, ledger)
    }

    pub(super) fn put_to_use(&mut self, source: &Source) -> (&mut Queue, &mut Ledger) {
        self.ensure(source, Standing::Used)
    }

    pub(super) fn await_queue(&mut self, source: &Source) -> Result<QueueId> {
        self.ensure(source, Standing::Awaited);
        Ok(self.find(source)?.id)
    }

    fn kept_id(&self, source: &Source) -> Option<QueueId> {
        self.find(source)
            .ok()
            .filter(|queue| queue.standing > Standing::Awaited)
            .map(|queue| queue.id)
    }

    fn check_room_for(&self, source: &Source) -> Result<()> {
        if self.queues.get(&self.id_of(source)).is_some_and(|other| other.source != *source) {
            return Err(
                Kind::Conflict.because(format!("the name {source} can't be used; choose another"))
            );
        }
        if self.kept >= self.config.max_destinations {
            return Err(Kind::LimitReached.because(format!(
                "there are already {} destinations; delete some, or raise limits.destinations",
                self.kept
            )));
        }
        Ok(())
    }

    /// The destination that is to take a message, created if that is allowed.
    pub(super) fn admit(&mut self, source: &Source) -> Result<QueueId> {
        match (self.kept_id(source), source) {
            (Some(id), _) => Ok(id),
            (None, Source::Queue(_)) if self.config.auto_create => {
                self.check_room_for(source)?;
                Ok(self.put_to_use(source).0.id)
            }
            (None, _) => Err(gone(source)),
        }
    }

    /// A topic needs no entry to work, so at the limit it only goes without its totals.
    pub(super) fn count_publication(&mut self, topic: &Address) {
        let source = Source::from(topic);
        if self.kept_id(&source).is_some() || self.check_room_for(&source).is_ok() {
            self.put_to_use(&source).0.totals.sent += 1;
        }
    }

    /// Finds a subscription, or creates it with `selector`.
    pub(super) fn subscribe(
        &mut self,
        source: &Source,
        selector: Option<&Selector>,
    ) -> Result<QueueId> {
        let Ok(queue) = self.find(source) else {
            return self.declare(source, selector, SettingsChange::default());
        };
        queue.check_selector(selector)?;
        Ok(queue.id)
    }

    /// Whether a subscription's creation has yet to reach the disk.
    pub fn is_being_declared(&self, source: &Source) -> bool {
        source.subscription().is_some()
            && self.find(source).is_ok_and(|queue| queue.declaration.is_none())
    }

    pub fn declare(
        &mut self,
        source: &Source,
        selector: Option<&Selector>,
        change: SettingsChange,
    ) -> Result<QueueId> {
        let refusal = match (source, &change.dead_letter_to) {
            (Source::Inbox(_), _) => Some("an inbox has no settings"),
            (Source::Topic(_), _) if change != SettingsChange::default() => {
                Some("a topic holds no messages, so it has no settings; name a subscription")
            }
            (Source::Queue(_) | Source::Topic(_), _) if selector.is_some() => {
                Some("only a subscription has a selector; name one, or leave the selector out")
            }
            (Source::Queue(name), Some(Some(target))) if name == target => {
                Some("a queue can't take its own dead letters; name another in deadLetterTo")
            }
            _ => None,
        };
        if let Some(refusal) = refusal {
            return Err(Kind::BadOption.because(refusal));
        }
        let mut declaration = match self.find(source) {
            Ok(queue) if queue.standing > Standing::Awaited => {
                queue.check_selector(selector)?;
                queue.to_declaration()
            }
            _ => {
                self.check_room_for(source)?;
                self.check_room_on_disk()?;
                let (source, selector) = (source.clone(), selector.cloned());
                Box::new(Declaration { source, settings: Default::default(), selector })
            }
        };
        declaration.settings = change.applied_to(declaration.settings);
        let id = self.apply_declaration(&declaration);
        self.ledger.log(Record::Declare(declaration));
        Ok(id)
    }

    pub(super) fn apply_declaration(&mut self, declaration: &Declaration) -> QueueId {
        let (queue, _) = self.ensure(&declaration.source, Standing::Declared);
        queue.settings.clone_from(&declaration.settings);
        queue.selector.clone_from(&declaration.selector);
        queue.id
    }

    /// A declaration is durable. Its destination may have been deleted meanwhile.
    pub(super) fn declared(&mut self, source: &Source, location: Location) {
        if let Ok((queue, ledger)) = self.open(self.id_of(source))
            && queue.standing == Standing::Declared
        {
            queue.locate_declaration(ledger, Some(location));
        }
    }

    pub fn open_inbox(&mut self, id: Name, owner: Option<&str>) -> Result<()> {
        let owner = owner.map(|name| self.inbox_memory.owner(name));
        let charge = self.inbox_memory.charge(INBOX_BYTES, owner)?;
        self.ensure(&Source::Inbox(id), Standing::Declared).0.charge = Some(charge);
        Ok(())
    }
}

impl Queue {
    /// Whether it counts toward the limit on destinations. Inboxes have a budget of their own.
    pub(super) fn counts_when(&self, standing: Standing) -> bool {
        standing > Standing::Awaited && !matches!(self.source, Source::Inbox(_))
    }

    pub(super) fn check_idleness_at(&mut self, ledger: &mut Ledger, time: u64) {
        if self.standing == Standing::Used && self.forget_at.is_none() {
            self.forget_at = Some(time);
            ledger.steady_alarms.insert((time, Alarm::Forget(self.id)));
        }
    }

    fn check_selector(&self, asked: Option<&Selector>) -> Result<()> {
        if asked.is_none() || asked == self.selector.as_ref() {
            return Ok(());
        }
        Err(Kind::Conflict.because(format!(
            "{} has the selector {:?}; leave the selector out, or delete the subscription first",
            self.source,
            self.selector.as_ref().map_or("", Selector::text)
        )))
    }
}
