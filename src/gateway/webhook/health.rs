//! Whose fault a failed delivery is: the message's, which spends an attempt, or the endpoint's,
//! which pauses the webhook. There is no I/O here, and no clock.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// When so many different messages fail in a row, it is not because of what is in them.
const OUTAGE_STREAK: u32 = 3;
/// The most pauses for which a message stands aside so that others are tried.
const MAX_TURNS_ASIDE: u32 = 20;
const MAX_REMEMBERED: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// No connection, so the endpoint never saw the message.
    Unreachable,
    /// It asks for fewer requests.
    Throttled,
    /// It, or a proxy before it, says that it is out of service.
    Unavailable,
    /// It may be broken for all messages, or only by this one.
    Unclear,
    /// It works, and finds fault with this message.
    Refused,
}

/// How to release the message.
#[derive(Debug, PartialEq, Eq)]
pub struct Verdict {
    pub count: bool,
    pub delay: Option<Duration>,
}

#[derive(Default)]
pub struct Health {
    /// How many deliveries have shown that the endpoint works.
    proofs: u64,
    /// For the hash of each id that has failed, `proofs` at its last failure.
    failed: HashMap<u64, u64>,
    /// How many different messages have failed since the last proof.
    streak: u32,
    /// The last pause, unless there has been a proof since.
    backoff: Option<Duration>,
    paused_until: Option<Instant>,
}

impl Health {
    /// While it is, deliveries go one at a time.
    pub fn is_down(&self) -> bool {
        self.backoff.is_some()
    }

    pub fn pause_end(&self, now: Instant) -> Option<Instant> {
        self.paused_until.filter(|end| *end > now)
    }

    pub fn works(&mut self) {
        self.proofs += 1;
        self.streak = 0;
        self.backoff = None;
    }

    pub fn judge(
        &mut self,
        id: &str,
        fault: Fault,
        retry_after: Option<Duration>,
        now: Instant,
    ) -> Verdict {
        let turns_aside = match fault {
            Fault::Unreachable => {
                self.pause(None, now);
                return Verdict { count: false, delay: Some(Duration::ZERO) };
            }
            Fault::Refused => {
                self.works();
                None
            }
            Fault::Throttled => Some(1),
            Fault::Unavailable => (!self.fails_while_others_pass(id)).then_some(1),
            Fault::Unclear => (!self.fails_while_others_pass(id) && self.streak >= OUTAGE_STREAK)
                .then(|| self.streak.saturating_mul(2).min(MAX_TURNS_ASIDE)),
        };
        let Some(turns_aside) = turns_aside else {
            return Verdict { count: true, delay: retry_after };
        };
        // It outlasts the pause, so that a bad message at the head cannot pass for an outage.
        let (pause, backoff) = self.pause(retry_after, now);
        Verdict { count: false, delay: Some(pause + backoff * turns_aside) }
    }

    /// Notes a failure, and says whether the endpoint has worked since this message's last one.
    fn fails_while_others_pass(&mut self, id: &str) -> bool {
        if self.failed.len() >= MAX_REMEMBERED {
            self.failed.clear();
        }
        let last = self.failed.insert(self.failed.hasher().hash_one(id), self.proofs);
        self.streak = self.streak.saturating_add((last != Some(self.proofs)).into());
        last.is_some_and(|last| last < self.proofs)
    }

    /// Returns what is left of the pause, and the backoff.
    fn pause(&mut self, asked: Option<Duration>, now: Instant) -> (Duration, Duration) {
        let backoff = match (self.backoff, self.pause_end(now)) {
            (None, _) => FIRST_PAUSE,
            // This delivery began before the pause, so its failure is no news.
            (Some(last), Some(_)) => last,
            (Some(last), None) => (last * 2).min(LONGEST_PAUSE),
        };
        let end = now + backoff.max(asked.unwrap_or_default());
        let end = self.paused_until.map_or(end, |earlier| earlier.max(end));
        (self.backoff, self.paused_until) = (Some(backoff), Some(end));
        (end - now, backoff)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(health: &mut Health, id: &str, fault: Fault) -> bool {
        health.judge(id, fault, None, Instant::now()).count
    }

    #[test]
    fn an_outage_spends_nothing_and_its_pauses_double() {
        for fault in [Fault::Unreachable, Fault::Throttled, Fault::Unavailable] {
            let (mut health, mut now) = (Health::default(), Instant::now());
            for seconds in [1, 2, 4, 8, 16, 30, 30] {
                assert!(!health.judge("a", fault, None, now).count);
                assert!(!health.judge("b", fault, None, now).count);
                now += Duration::from_secs(seconds);
                assert_eq!(health.paused_until, Some(now));
            }
            health.works();
            assert!(!health.is_down());
        }
    }

    #[test]
    fn an_unclear_failure_is_the_message_s_until_a_third_one_has_it() {
        let mut health = Health::default();
        let counted = ["a", "a", "a", "b", "a", "c", "a", "d"]
            .map(|id| counts(&mut health, id, Fault::Unclear));
        assert_eq!(counted, [true, true, true, true, true, false, false, false]);
    }

    #[test]
    fn a_message_that_fails_while_others_pass_is_to_blame() {
        let mut health = Health::default();
        assert!(!counts(&mut health, "poison", Fault::Unavailable));
        health.works();
        assert!(counts(&mut health, "poison", Fault::Unavailable));
        assert!(!counts(&mut health, "poison", Fault::Unavailable));
    }

    #[test]
    fn refusals_never_pass_for_an_outage() {
        let mut health = Health::default();
        assert!((0..10).all(|id| counts(&mut health, &id.to_string(), Fault::Refused)));
        assert!(!health.is_down());
    }
}
