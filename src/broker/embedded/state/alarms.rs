//! What happens as time passes.

use std::collections::BTreeSet;

use super::State;
use super::backlog::Hold;
use super::ledger::Alarm;

/// How many alarms of each kind one step handles, so that a million at once hold nobody up.
const ALARMS_PER_STEP: usize = 64;
/// A step also handles one for each message that has come since the last, so that expiry keeps up
/// with any sender.
const MAX_FOR_ARRIVALS: usize = 4096;

/// The next time that something is due on each clock, or `u64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadlines {
    pub wall: u64,
    pub steady: u64,
}

fn first(alarms: &BTreeSet<(u64, Alarm)>) -> u64 {
    alarms.first().map_or(u64::MAX, |(time, _)| *time)
}

fn pop_due(alarms: &mut BTreeSet<(u64, Alarm)>, now: u64) -> Option<Alarm> {
    (first(alarms) <= now).then(|| alarms.pop_first()).flatten().map(|(_, alarm)| alarm)
}

impl State {
    pub fn deadlines(&self) -> Deadlines {
        let announcements = self.ledger.announcements.first_key_value();
        let announcement = announcements.map_or(u64::MAX, |((time, _), _)| *time);
        Deadlines {
            wall: first(&self.ledger.wall_alarms).min(announcement).min(self.keys.deadline()),
            steady: if self.remains.is_empty() { first(&self.ledger.steady_alarms) } else { 0 },
        }
    }

    /// Does a bounded amount of what is due. [`State::deadlines`] tells whether more is.
    pub fn catch_up(&mut self) {
        let now = self.ledger.now;
        let count =
            ALARMS_PER_STEP + std::mem::take(&mut self.ledger.arrivals).min(MAX_FOR_ARRIVALS);
        for _ in 0..count {
            let steady = pop_due(&mut self.ledger.steady_alarms, now.steady);
            match steady.or_else(|| pop_due(&mut self.ledger.wall_alarms, now.wall.0)) {
                Some(alarm) => self.ring(alarm),
                None => break,
            }
        }
        self.announce_due(count);
        self.keys.forget_expired(&mut self.ledger, count);
        self.clear_remains(count);
    }

    fn ring(&mut self, alarm: Alarm) {
        let (id, position) = match alarm {
            Alarm::Forget(id) => return self.forget_if_idle(id),
            Alarm::Expire(id, at) | Alarm::Due(id, at) | Alarm::LeaseEnd(id, at) => (id, at),
        };
        let Ok((queue, ledger)) = self.open(id) else { return };
        match (alarm, queue.backlog.hold(position)) {
            // It is among the remains of an earlier queue of this name.
            _ if queue.backlog.entry(position).is_none() => {}
            (Alarm::LeaseEnd(..), Some(Hold::Leased(lease))) if lease.settling == 0 => {
                self.retry(id, position, None);
            }
            // A leased message expires when it comes back, if it does.
            (_, Some(Hold::Leased(_))) => {}
            (Alarm::Expire(..), _) => self.expire(id, position),
            _ => queue.set_hold(ledger, position, None),
        }
    }
}
