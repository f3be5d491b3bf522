//! What a feed knows, and when it has nothing left to do.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use super::holding::Held;
use super::waiting::Waiter;
use super::{Feed, Tap};
use crate::broker::amqp::mapping::inbox_gone;
use crate::broker::amqp::peer::Peer;
use crate::broker::amqp::protocol::{Credit, Event, Lapse};
use crate::broker::{Settings, Totals};
use crate::error::{Error, Result};
use crate::message::{Source, Text};

/// How long an idle link is kept for the next request.
const LINGER: Duration = Duration::from_secs(30);
/// The same for one that may keep other consumers from a group, from a whole subscription, or
/// from messages that the broker has set aside for it beyond its credit.
const SHORT_LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Alarm {
    Waiter(u64),
    Held(u64),
}

pub struct State {
    pub(super) feed: Arc<Feed>,
    pub(super) tap: Tap,
    pub(super) settings: Settings,
    pub(super) alarms: BTreeSet<(Instant, Alarm)>,

    /// In the order they came.
    pub(super) waiters: BTreeMap<u64, Waiter>,
    /// The waiters that are to be answered once the broker has said that it has no more.
    pub(super) closing: BTreeSet<u64>,
    /// Those of them that the latest drain was made for.
    pub(super) probing: Vec<u64>,
    pub(super) credit: Credit,

    /// In the order they came.
    pub(super) held: BTreeMap<u64, Held>,
    /// Those that could be handed out now.
    pub(super) ready: BTreeSet<u64>,
    /// Only the first of each group is ever ready or out.
    pub(super) groups: HashMap<Text, VecDeque<u64>>,
    /// How many of the held are ready or waiting for their turn.
    pub(super) parked: usize,
    pub(super) has_seen_groups: bool,
    pub totals: Totals,

    idle_since: Option<Instant>,
    outcome: Option<Result<()>>,
}

impl State {
    pub(super) fn new(feed: Arc<Feed>, tap: Tap) -> Self {
        // A side feed never asks in a way that the broker could lose track of.
        let lapse = if feed.side.is_some() { Lapse::None } else { tap.peer.dialect.lapse };
        Self {
            settings: feed.shared.config.settings(&tap.source),
            credit: Credit::new(lapse),
            feed,
            tap,
            alarms: BTreeSet::new(),
            waiters: BTreeMap::new(),
            closing: BTreeSet::new(),
            probing: Vec::new(),
            held: BTreeMap::new(),
            ready: BTreeSet::new(),
            groups: HashMap::default(),
            parked: 0,
            has_seen_groups: false,
            totals: Totals::default(),
            idle_since: None,
            outcome: None,
        }
    }

    pub fn peer(&self) -> Arc<Peer> {
        self.tap.peer.clone()
    }

    pub(super) fn is_inbox(&self) -> bool {
        matches!(self.tap.source, Source::Inbox(_))
    }

    pub(super) fn on_event(&mut self, event: Event) {
        self.credit.count(&event);
        match event {
            Event::Message(arrival) => self.admit(arrival),
            Event::Drained(_) => {}
            Event::Ended(_) if self.is_inbox() => self.stop(inbox_gone()),
            Event::Ended(error) => self.stop(error),
        }
    }

    pub fn stop(&mut self, error: Error) {
        self.outcome.get_or_insert(Err(error));
    }

    pub(super) fn close(&mut self) {
        self.outcome.get_or_insert(Ok(()));
    }

    pub(super) fn is_over(&self) -> bool {
        self.outcome.is_some()
    }

    pub(super) fn first_deadline(&self) -> Instant {
        Instant::now() + SHORT_LINGER
    }

    /// Does all that is due, and returns when to look again.
    pub(super) fn advance(&mut self, now: Instant) -> Instant {
        while let Some((_, alarm)) = self.alarms.first().copied().filter(|(due, _)| *due <= now) {
            self.alarms.pop_first();
            match alarm {
                Alarm::Waiter(waiter) => drop(self.closing.insert(waiter)),
                Alarm::Held(serial) => self.on_alarm(serial),
            }
        }
        if !self.is_over() {
            self.serve(now);
        }
        let drain = self.credit.chase(&self.tap.link, now).unwrap_or_else(|error| {
            self.stop(error);
            None
        });
        let alarm = self.alarms.first().map(|(due, _)| *due);
        let idle = self.idle_deadline(now);
        if idle.is_some_and(|deadline| deadline <= now) {
            self.close();
        }
        [alarm, drain, idle].into_iter().flatten().min().unwrap_or(now + LINGER)
    }

    fn idle_deadline(&mut self, now: Instant) -> Option<Instant> {
        let is_in_use = !self.waiters.is_empty() || self.held.len() > self.parked;
        if is_in_use || self.credit.is_draining() || self.is_inbox() {
            self.idle_since = None;
            return None;
        }
        if self.idle_since.is_none() {
            self.on_idle();
        }
        let may_hoard = self.has_seen_groups || self.tap.peer.dialect.lapse == Lapse::Credit;
        let linger = match (self.tap.owns_connection, self.parked, may_hoard) {
            (false, 0, false) => LINGER,
            (false, 1.., _) => Duration::ZERO,
            _ => SHORT_LINGER,
        };
        Some(*self.idle_since.get_or_insert(now) + linger)
    }

    pub(super) fn finish(mut self) -> (Tap, Result<()>) {
        let outcome = self.outcome.take().unwrap_or(Ok(()));
        if let Err(error) = &outcome {
            self.turn_all_away(error);
        }
        self.let_all_go();
        (self.tap, outcome)
    }
}
