//! What happens as time passes.

use std::collections::BTreeSet;

use super::State;
use super::backlog::Hold;
use super::ledger::Alarm;

/// How many alarms of each kind one step handles, so that a million at once hold nobody up.
const ALARMS_PER_STEP: usize = 512;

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
            steady: first(&self.ledger.steady_alarms),
        }
    }

    /// Does a bounded amount of what is due. [`State::deadlines`] tells whether more is.
    pub fn catch_up(&mut self) {
        let now = self.ledger.now;
        for _ in 0..ALARMS_PER_STEP {
            let steady = pop_due(&mut self.ledger.steady_alarms, now.steady);
            match steady.or_else(|| pop_due(&mut self.ledger.wall_alarms, now.wall.0)) {
                Some(alarm) => self.ring(alarm),
                None => break,
            }
        }
        self.announce_due(ALARMS_PER_STEP);
        self.keys.forget_expired(&mut self.ledger, ALARMS_PER_STEP);
    }

    fn ring(&mut self, alarm: Alarm) {
        let (id, position) = match alarm {
            Alarm::Forget(id) => return self.forget_if_idle(id),
            Alarm::Expire(id, at) | Alarm::Due(id, at) | Alarm::LeaseEnd(id, at) => (id, at),
        };
        let Ok((queue, ledger)) = self.open(id) else { return };
        match (alarm, queue.backlog.hold(position)) {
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
