//! Who hears a topic: durable subscriptions, and live listeners.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{QueueId, State};
use crate::message::{Message, Pattern, PatternMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hearer {
    Subscription(QueueId),
    Listener(u64),
}

#[derive(Default)]
pub struct Audience(PatternMap<BTreeSet<Hearer>>);

impl Audience {
    pub fn add(&mut self, pattern: &Pattern, hearer: Hearer) {
        self.0.get_or_default(pattern).insert(hearer);
    }

    pub fn remove(&mut self, pattern: &Pattern, hearer: Hearer) {
        let hearers = self.0.get_or_default(pattern);
        hearers.remove(&hearer);
        if hearers.is_empty() {
            self.0.remove(pattern);
        }
    }

    /// All that hear a message sent to `topic`.
    pub fn of(&self, topic: &str) -> impl Iterator<Item = Hearer> {
        self.0.matching(topic).flatten().copied()
    }

    /// The subscriptions that were made with exactly this name or pattern.
    pub fn subscriptions(&self, pattern: &str) -> impl Iterator<Item = QueueId> {
        self.0.get(pattern).into_iter().flatten().filter_map(|hearer| match hearer {
            Hearer::Subscription(id) => Some(*id),
            Hearer::Listener(_) => None,
        })
    }
}

impl State {
    /// Returns the id that the listener's [`Effect::Announce`](super::Effect)s will carry.
    pub fn listen(&mut self, pattern: &Pattern) -> u64 {
        let listener = self.ledger.next_serial();
        self.audience.add(pattern, Hearer::Listener(listener));
        listener
    }

    pub fn stop_listening(&mut self, pattern: &Pattern, listener: u64) {
        self.audience.remove(pattern, Hearer::Listener(listener));
    }

    pub(super) fn announce(&mut self, message: &Arc<Message>) {
        for hearer in self.audience.of(message.destination.name()) {
            if let Hearer::Listener(listener) = hearer {
                self.ledger.announce(listener, message);
            }
        }
    }

    pub(super) fn announce_due(&mut self, at_most: usize) {
        for _ in 0..at_most {
            match self.ledger.announcements.first_entry() {
                Some(first) if first.key().0 <= self.ledger.now.wall.0 => {
                    let resident = first.remove();
                    self.announce(&resident.message);
                }
                _ => break,
            }
        }
    }
}
