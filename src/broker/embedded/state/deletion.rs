//! How destinations end: deleted, or forgotten when nobody uses them.

use super::directory::gone;
use super::ledger::Alarm;
use super::queue::Standing;
use super::topics::Hearer;
use super::{Effect, QueueId, State, millis};
use crate::broker::embedded::record::Record;
use crate::error::{Kind, Result};
use crate::message::Source;

/// A destination with more messages than this loses the rest in later steps.
const DROPPED_AT_ONCE: usize = 64;

impl State {
    /// Deletes a destination, and with a topic its subscriptions.
    pub fn delete(&mut self, source: &Source, force: bool) -> Result<()> {
        let mut doomed = Vec::new();
        if let Source::Topic(pattern) = source {
            doomed.extend(self.audience.subscriptions(pattern));
        }
        doomed.push(self.find(source)?.id);
        let mut queues = doomed.iter().filter_map(|id| self.queues.get(id));
        if let Some(queue) = queues.find(|queue| !force && !queue.is_empty()) {
            return Err(Kind::Conflict.because(format!(
                "{} still holds messages; receive or purge them, or add force=true",
                queue.source
            )));
        }
        for id in doomed {
            match self.wipe(id) {
                None | Some(Source::Inbox(_)) => {}
                Some(source) => self.ledger.log(Record::Delete { source }),
            }
        }
        Ok(())
    }

    /// Drops a destination with all that it holds. Receivers go on waiting on a queue, as they
    /// would on any unknown one.
    pub(super) fn wipe(&mut self, id: QueueId) -> Option<Source> {
        let mut old = self.queues.remove(&id)?;
        let ledger = &mut self.ledger;
        let (source, receivers) = (old.source.clone(), std::mem::take(&mut old.receivers));
        old.drop_messages(ledger, DROPPED_AT_ONCE);
        old.locate_declaration(ledger, None);
        if let Some(time) = old.forget_at {
            ledger.steady_alarms.remove(&(time, Alarm::Forget(id)));
        }
        self.kept -= usize::from(old.counts_when(old.standing));
        if old.backlog.len() > 0 {
            self.remains.push(*old);
        }
        match &source {
            Source::Queue(_) | Source::Topic(_) => drop(self.listed.remove(&source.to_plain())),
            Source::Subscription(topic, _) => self.audience.remove(topic, Hearer::Subscription(id)),
            Source::Inbox(_) => {}
        }
        if matches!(source, Source::Queue(_)) && receivers.count() > 0 {
            self.ensure(&source, Standing::Awaited).0.receivers = receivers;
            self.ledger.touch(id);
        } else {
            let refuse = |waiter| Effect::Deliver { waiter, grants: Err(gone(&source)) };
            self.ledger.effects.extend(receivers.waiters().map(refuse));
        }
        Some(source)
    }

    /// Drops some more of the messages of a destination that was deleted. False if there are none.
    pub fn clear_remains(&mut self, at_most: usize) -> bool {
        let Some(old) = self.remains.last_mut() else { return false };
        old.drop_messages(&mut self.ledger, at_most);
        if old.backlog.len() == 0 {
            self.remains.pop();
            self.ledger.effects.push(Effect::Vacated);
        }
        true
    }

    pub(super) fn forget_if_unawaited(&mut self, id: QueueId) {
        let queue = self.queues.get(&id);
        if queue.is_some_and(|queue| {
            queue.standing == Standing::Awaited && queue.receivers.count() == 0
        }) {
            self.wipe(id);
        }
    }

    /// The send that a queue was created for has been refused.
    pub(super) fn forget_if_unused(&mut self, id: QueueId) {
        if self.queues.get(&id).is_some_and(|queue| {
            queue.standing == Standing::Used && queue.is_empty() && queue.totals.sent == 0
        }) {
            self.wipe(id);
        }
    }

    pub(super) fn forget_if_idle(&mut self, id: QueueId) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        queue.forget_at = None;
        let subscribed = matches!(&queue.source, Source::Topic(topic) if self.audience.subscriptions(topic).next().is_some());
        let now = self.ledger.now.steady;
        let busy = subscribed || !queue.is_empty() || queue.receivers.count() > 0;
        // A busy one is looked at again no sooner than in a second, however short the setting.
        let idle_since = if busy { now + 1000 } else { queue.last_used };
        let deadline = idle_since.saturating_add(millis(self.config.forget_after));
        if deadline > now {
            queue.check_idleness_at(&mut self.ledger, deadline);
        } else if queue.standing == Standing::Used {
            self.wipe(id);
        }
    }
}
