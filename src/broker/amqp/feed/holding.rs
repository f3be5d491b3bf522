//! The messages that the broker has sent and we have not settled.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::state::{Alarm, State};
use super::{Ticket, next_number};
use crate::broker::amqp::mapping::Incoming;
use crate::broker::amqp::protocol::Arrival;
use crate::broker::{Browsed, Claim, Delivery, MessageState};
use crate::message::{Message, Source, Timestamp};

/// What this gateway last knew of a message that it no longer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    Attempts(u32),
    Gone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hold {
    /// Ready, or waiting for its turn in its group.
    Parked,
    Leased(u64),
    /// Waiting out a delay or a backoff.
    Resting,
    /// Set aside for an acknowledgement that is under way.
    Reserved,
}

pub(super) struct Held {
    pub message: Arc<Message>,
    /// How many of its deliveries have failed.
    pub attempts: u32,
    pub arrival: Arrival,
    key: u64,
    pub returns: u32,
    pub origin: Option<Source>,
    /// Whether a delivery has failed that the broker has not heard of.
    pub has_failed: bool,
    pub hold: Hold,
    pub alarm: Option<Instant>,
    /// Dropped when the lease ends.
    watchers: Vec<oneshot::Sender<()>>,
}

fn weight(arrival: &Arrival) -> usize {
    arrival.payload.len() + size_of::<Held>() + size_of::<Message>()
}

impl State {
    pub(super) fn admit(&mut self, arrival: Arrival) {
        let (shared, dialect) = (&self.feed.shared, self.tap.peer.dialect);
        let Incoming { message, mut attempts, returns, origin, is_stray } =
            shared.mapping(dialect).decode(&arrival.payload, &self.tap.source);
        let key = shared.key(&self.tap.source, &message);
        let mut histories = shared.histories.lock();
        match histories.get(&key) {
            // ActiveMQ counts a detach, which is how we give it a message back.
            Some(History::Attempts(ours)) if dialect.strands_released => attempts = ours,
            Some(History::Attempts(ours)) => attempts = attempts.max(ours),
            Some(History::Gone) => histories.insert(key, History::Attempts(attempts)),
            None => {}
        }
        drop(histories);
        shared.held_bytes.fetch_add(weight(&arrival), Ordering::Relaxed);

        self.steer(&message);
        let (serial, group) = (next_number(), message.group.clone());
        let (has_failed, hold, alarm, watchers) = (false, Hold::Reserved, None, Vec::new());
        let held = Held {
            message,
            attempts,
            arrival,
            key,
            returns,
            origin,
            has_failed,
            hold,
            alarm,
            watchers,
        };
        self.held.insert(serial, held);
        if let Some(group) = group {
            self.groups.entry(group).or_default().push_back(serial);
            self.has_seen_groups = true;
        }
        self.put(serial, Hold::Parked, None);
        if self.is_over() {
            return;
        }
        if is_stray {
            self.consume(serial);
        } else if self.is_exhausted(serial) {
            self.dead_letter(serial, "max-deliveries".into());
        } else if returns >= dialect.endangered_at {
            self.renew(serial);
        }
    }

    /// The one place where a hold changes.
    pub(super) fn put(&mut self, serial: u64, hold: Hold, alarm: Option<Instant>) {
        let Some(held) = self.held.get_mut(&serial) else { return };
        if let Some(old) = std::mem::replace(&mut held.alarm, alarm) {
            self.alarms.remove(&(old, Alarm::Held(serial)));
        }
        self.alarms.extend(alarm.map(|due| (due, Alarm::Held(serial))));
        if std::mem::replace(&mut held.hold, hold) == Hold::Parked {
            self.parked -= 1;
            self.ready.remove(&serial);
        }
        if hold == Hold::Parked {
            self.parked += 1;
            let group = held.message.group.as_ref().and_then(|group| self.groups.get(group));
            if group.is_none_or(|group| group.front() == Some(&serial)) {
                self.ready.insert(serial);
            }
        }
        if matches!(hold, Hold::Parked | Hold::Resting) {
            held.watchers.clear();
        }
    }

    pub(super) fn remove(&mut self, serial: u64, is_gone: bool) -> Option<Held> {
        self.put(serial, Hold::Reserved, None);
        let held = self.held.remove(&serial)?;
        if let Some(name) = &held.message.group
            && let Some(group) = self.groups.get_mut(name)
        {
            group.retain(|member| *member != serial);
            let is_parked =
                |next: &&u64| self.held.get(next).is_some_and(|next| next.hold == Hold::Parked);
            self.ready.extend(group.front().filter(is_parked));
            if group.is_empty() {
                self.groups.remove(name);
            }
        }
        let shared = &self.feed.shared;
        shared.held_bytes.fetch_sub(weight(&held.arrival), Ordering::Relaxed);
        let history = if is_gone { History::Gone } else { History::Attempts(held.attempts) };
        shared.histories.lock().insert(held.key, history);
        Some(held)
    }

    pub(super) fn lend(&mut self, serial: u64, ends: Option<Instant>) -> Option<Delivery> {
        let lease = next_number();
        self.put(serial, Hold::Leased(lease), ends);
        let held = self.held.get(&serial)?;
        self.totals.redelivered += u64::from(held.attempts > 0);
        let ticket = Ticket { feed: self.feed.number, serial, lease, key: held.key };
        let claim = Claim::new(ticket.receipt(&self.feed.shared.seal), self.feed.clone());
        Some(Delivery {
            message: held.message.clone(),
            count: held.attempts.saturating_add(1),
            claim,
        })
    }

    /// The message's serial number, if this lease of it is still running.
    pub fn leased(&self, ticket: Ticket) -> Option<u64> {
        let held = self.held.get(&ticket.serial)?;
        let is_running = held.alarm.is_none_or(|ends| ends > Instant::now());
        (held.hold == Hold::Leased(ticket.lease) && is_running).then_some(ticket.serial)
    }

    pub fn message(&mut self, serial: u64) -> Option<Arc<Message>> {
        self.held.get(&serial).map(|held| held.message.clone())
    }

    /// Its bytes as they came, and where it came from if it is a dead letter.
    pub fn original(&mut self, serial: u64) -> Option<(bytes::Bytes, Option<Source>)> {
        self.held.get(&serial).map(|held| (held.arrival.payload.clone(), held.origin.clone()))
    }

    pub fn watch(&mut self, serial: u64) -> oneshot::Receiver<()> {
        let (watcher, ended) = oneshot::channel();
        if let Some(held) = self.held.get_mut(&serial) {
            held.watchers.retain(|watcher| !watcher.is_closed());
            held.watchers.push(watcher);
        }
        ended
    }

    /// Each with its serial number, which orders those of several feeds too.
    pub fn survey(&mut self) -> Vec<(u64, Browsed)> {
        let (now, wall) = (Instant::now(), Timestamp::now());
        let browsed = self.held.values().map(|held| {
            let state = match held.hold {
                Hold::Parked => MessageState::Ready,
                Hold::Resting => MessageState::Delayed,
                Hold::Leased(_) | Hold::Reserved => {
                    MessageState::Leased { ends: held.alarm.map(|ends| wall + (ends - now)) }
                }
            };
            Browsed { message: held.message.clone(), count: held.attempts.saturating_add(1), state }
        });
        self.held.keys().copied().zip(browsed).collect()
    }
}
