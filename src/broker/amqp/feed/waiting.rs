//! The line of receivers. The broker gets credit only for what they are asking for right now.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::next_number;
use super::state::{Alarm, State};
use crate::broker::{Delivery, Receive};
use crate::error::{Error, Kind, Result};
use crate::message::{Source, Timestamp};
use crate::selector::Selector;

/// How many messages may be parked, behind their groups or past an inbox's selectors, before the
/// feed stops looking for one that can be handed out.
const MAX_PARKED: usize = 1000;

type Answer = Result<Vec<Delivery>>;
/// A waiter's number, and where its answer comes.
pub(super) type Place = (u64, oneshot::Receiver<Answer>);

pub(super) struct Waiter {
    max_messages: usize,
    max_bytes: usize,
    lease: Option<Duration>,
    /// Only an inbox is filtered here, since its messages have nowhere else to go.
    selector: Option<Selector>,
    deadline: Instant,
    deliveries: Vec<Delivery>,
    /// Of the messages after the first.
    bytes: usize,
    answer: oneshot::Sender<Answer>,
}

impl Waiter {
    pub fn is_there(&self) -> bool {
        !self.answer.is_closed()
    }

    /// One message, and then as many more like the last as would fit.
    fn wants(&self) -> usize {
        let Some(last) = self.deliveries.last() else { return 1 };
        let fitting = self.max_bytes.saturating_sub(self.bytes) / last.message.body.len().max(1);
        let rest = self.max_messages.saturating_sub(self.deliveries.len());
        // Growing by steps bounds the surplus if later messages are far larger.
        rest.min(fitting).min(16 * self.deliveries.len()).max(1)
    }
}

impl State {
    /// Refuses a selector other than a subscription's own.
    pub fn check_selector(&self, selector: Option<&Selector>) -> Result<()> {
        let source @ Source::Subscription(..) = &self.tap.source else { return Ok(()) };
        let text =
            |selector: Option<&Selector>| selector.map_or("", |one| one.text().trim()).to_owned();
        if selector.is_none() || text(selector) == text(self.tap.selector.as_ref()) {
            return Ok(());
        }
        self.tap.peer.dialect.require("subscription-selectors")?;
        Err(Kind::Conflict.because(format!(
            "{source} has the selector {:?}; leave the selector out, or delete the subscription \
             and create it anew",
            text(self.tap.selector.as_ref())
        )))
    }

    pub(super) fn line_up(&mut self, receive: Receive) -> Result<Place> {
        self.check_selector(receive.selector.as_ref())?;
        let (number, deadline) = (next_number(), Instant::now() + receive.wait);
        let (answer, answered) = oneshot::channel();
        let waiter = Waiter {
            max_messages: receive.max_messages,
            max_bytes: receive.max_bytes,
            lease: receive.lease,
            selector: receive.selector.filter(|_| self.is_inbox()),
            deadline,
            deliveries: Vec::new(),
            bytes: 0,
            answer,
        };
        self.waiters.insert(number, waiter);
        self.alarms.insert((deadline, Alarm::Waiter(number)));
        Ok((number, answered))
    }

    fn take_waiter(&mut self, number: u64) -> Option<Waiter> {
        let waiter = self.waiters.remove(&number)?;
        self.alarms.remove(&(waiter.deadline, Alarm::Waiter(number)));
        self.closing.remove(&number);
        Some(waiter)
    }

    pub(super) fn withdraw(&mut self, number: u64) {
        self.take_waiter(number);
    }

    fn answer(&mut self, number: u64) {
        if let Some(waiter) = self.take_waiter(number) {
            let _ = waiter.answer.send(Ok(waiter.deliveries));
        }
    }

    pub(super) fn turn_all_away(&mut self, error: &Error) {
        for waiter in std::mem::take(&mut self.waiters).into_values() {
            let _ = waiter.answer.send(Err(error.clone()));
        }
    }

    pub fn waiting(&self) -> usize {
        self.waiters.len()
    }

    pub(super) fn serve(&mut self, now: Instant) {
        // Dropping an expired message makes the next of its group ready, which comes later.
        let mut after = 0;
        while let Some(&serial) = self.ready.range(after..).next() {
            self.offer(serial, now);
            after = serial + 1;
        }
        let is_full = self.parked >= MAX_PARKED;
        if self.credit.has_run_dry() {
            std::mem::take(&mut self.probing).into_iter().for_each(|waiter| self.answer(waiter));
        }
        if is_full || self.feed.side.is_some() {
            std::mem::take(&mut self.closing).into_iter().for_each(|waiter| self.answer(waiter));
        }
        if self.feed.side.is_some() {
            self.ask_for_one(now);
        } else if !self.credit.is_draining() {
            self.ask_broker(is_full, now);
        }
    }

    fn offer(&mut self, serial: u64, now: Instant) {
        let Some(held) = self.held.get(&serial) else { return };
        let (message, count) = (held.message.clone(), held.attempts.saturating_add(1));
        if message.is_expired(Timestamp::now()) {
            return self.expire(serial);
        }
        let is_taker = |waiter: &Waiter| {
            waiter.is_there()
                && waiter.selector.as_ref().is_none_or(|own| own.matches(&message, count))
        };
        while let Some((&number, waiter)) = self.waiters.iter().find(|(_, one)| is_taker(one)) {
            let bytes = if waiter.deliveries.is_empty() { 0 } else { message.body.len() };
            if waiter.bytes + bytes > waiter.max_bytes {
                self.answer(number);
                continue;
            }
            let ends = waiter.lease.map(|lease| now + lease);
            let delivery = self.lend(serial, ends);
            let Some(waiter) = self.waiters.get_mut(&number) else { return };
            waiter.bytes += bytes;
            waiter.deliveries.extend(delivery);
            if waiter.deliveries.len() >= waiter.max_messages {
                self.answer(number);
            } else {
                self.closing.insert(number);
            }
            return;
        }
        self.on_unwanted(serial, now);
    }

    fn ask_broker(&mut self, is_full: bool, now: Instant) {
        let closing = self.closing.iter().filter_map(|number| self.waiters.get(number));
        let further: usize = closing.map(|waiter| waiter.wants() - 1).sum();
        let wanted = if is_full { 0 } else { self.waiters.len() + further };
        let wanted = u32::try_from(wanted).unwrap_or(u32::MAX);
        // A drain is also the one way to take credit back that every broker follows.
        let drain = !self.closing.is_empty() || self.credit.outstanding > wanted;
        self.credit.ask(&self.tap.link, wanted, drain, now);
        self.probing = self.closing.iter().copied().collect();
    }
}
