//! Random work, given to both the state machine and the naive model, which must agree throughout.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::model::{Ask, BACKOFF, Held, MAX_DELIVERIES, Model};
use super::rig::{EPOCH, Rig, message, poll, queue, selector};
use crate::broker::embedded::record::Position;
use crate::broker::embedded::state::{LeaseId, Ticket};
use crate::broker::{Fate, MessageState, Receive, SettingsChange};
use crate::message::{Message, Properties, Reach, Source, Timestamp, Value};

#[derive(Clone, Debug)]
enum Step {
    Send {
        priority: u8,
        group: Option<u8>,
        red: bool,
        persistent: bool,
        delay: u64,
        ttl: Option<u64>,
    },
    Receive {
        ask: Ask,
        wait: bool,
    },
    Cancel(usize),
    /// On one of the last receipts, whether or not its lease has ended.
    Settle(usize, Action),
    Advance(u64),
    Redrive,
    Purge,
    Reclaim(u32),
    Crash,
}

#[derive(Clone, Debug)]
enum Action {
    Ack,
    Release(Option<u64>, bool),
    Extend(u64),
    Reject,
}

fn step() -> impl Strategy<Value = Step> {
    use proptest::bool::{ANY, weighted};
    use proptest::option::weighted as maybe;
    let send = (
        3..6_u8,
        maybe(0.4, 0..2_u8),
        ANY,
        weighted(0.8),
        maybe(0.2, 1..99_u64),
        maybe(0.2, 99..300_u64),
    );
    let receive = (weighted(0.2), weighted(0.3), 1..4_usize, 1..120_u64, weighted(0.3));
    let action = prop_oneof![
        Just(Action::Ack),
        (maybe(0.3, 0..60_u64), weighted(0.7))
            .prop_map(|(delay, count)| Action::Release(delay, count)),
        (1..120_u64).prop_map(Action::Extend),
        Just(Action::Reject),
    ];
    prop_oneof![
        20 => send.prop_map(|(priority, group, red, persistent, delay, ttl)| {
            Step::Send { priority, group, red, persistent, delay: delay.unwrap_or(0), ttl }
        }),
        24 => receive.prop_map(|(dead_letters, red_only, max, lease, wait)| {
            // With a selector, a receive may return before it has found all that it could take.
            let max = if red_only { 1 } else { max };
            Step::Receive { ask: Ask { dead_letters, red_only, max, lease }, wait }
        }),
        2 => (0..4_usize).prop_map(Step::Cancel),
        20 => (0..5_usize, action).prop_map(|(age, action)| Step::Settle(age, action)),
        12 => (1..70_u64).prop_map(Step::Advance),
        2 => Just(Step::Redrive),
        1 => Just(Step::Purge),
        4 => (1..4_u32).prop_map(Step::Reclaim),
        2 => Just(Step::Crash),
    ]
}

fn source(dead_letters: bool) -> Source {
    queue(if dead_letters { "DLQ.q" } else { "q" })
}

struct Receipt {
    lease: LeaseId,
    number: u32,
    /// Whether the model still has the lease.
    running: bool,
}

struct Pair {
    rig: Rig,
    model: Model,
    sent: u32,
    waiting: Vec<(Ticket, Ask, bool)>,
    receipts: Vec<Receipt>,
}

impl Pair {
    fn new() -> Self {
        let mut rig = Rig::new();
        let change = SettingsChange {
            max_deliveries: Some(MAX_DELIVERIES),
            backoff_initial: Some(Duration::from_millis(BACKOFF)),
            backoff_max: Some(Duration::from_millis(8 * BACKOFF)),
            ..SettingsChange::default()
        };
        for dead_letters in [false, true] {
            rig.state.declare(&source(dead_letters), None, change.clone()).unwrap();
        }
        rig.settle();
        Self { rig, model: Model::default(), sent: 0, waiting: Vec::new(), receipts: Vec::new() }
    }

    fn apply(&mut self, step: Step) {
        match step {
            Step::Send { priority, group, red, persistent, delay, ttl } => {
                self.sent += 1;
                let (number, due, expires) =
                    (self.sent, self.model.now + delay, ttl.map(|ttl| self.model.now + ttl));
                self.send(Held {
                    number,
                    priority,
                    group,
                    red,
                    persistent,
                    due,
                    expires,
                    deliveries: 0,
                    lease_ends: None,
                });
            }
            Step::Receive { ask, wait } => {
                let receive = Receive {
                    selector: ask.red_only.then(|| selector("red")),
                    max_messages: ask.max,
                    lease: Some(Duration::from_millis(ask.lease)),
                    wait: Duration::from_secs(wait.into()),
                    ..poll(&source(ask.dead_letters))
                };
                self.waiting.push((self.rig.state.receive(&receive).unwrap(), ask, wait));
            }
            Step::Cancel(index) if index < self.waiting.len() => {
                self.rig.state.cancel(self.waiting.remove(index).0)
            }
            Step::Settle(age, action) if age < self.receipts.len() => {
                self.settle(self.receipts.len() - 1 - age, action)
            }
            Step::Cancel(_) | Step::Settle(..) => {}
            Step::Advance(millis) => {
                self.rig.advance(millis);
                self.model.advance(millis);
            }
            Step::Redrive => {
                self.sweep(true, &Fate::MoveToOrigin(Reach::everything()));
                self.model.redrive();
            }
            Step::Purge => {
                self.sweep(false, &Fate::Purge);
                self.model.purge();
            }
            Step::Reclaim(segments) => self.rig.reclaim(segments),
            Step::Crash => {
                self.waiting.clear();
                self.rig.crash();
                self.model.crash();
            }
        }
        self.rig.settle();
    }

    fn send(&mut self, held: Held) {
        let time = |millis| Timestamp(EPOCH + millis);
        self.rig.send(Message {
            priority: held.priority,
            persistent: held.persistent,
            group: held.group.map(|group| group.to_string().into()),
            deliver_at: Some(time(held.due)),
            expires: held.expires.map(time),
            properties: Properties::default().with("red", Value::Boolean(held.red)),
            ..message(held.number, "queue/q")
        });
        self.model.lists[0].push(held);
    }

    fn settle(&mut self, index: usize, action: Action) {
        let Receipt { lease, number, running } = self.receipts[index];
        let (state, millis) = (&mut self.rig.state, Duration::from_millis);
        let result = match action {
            Action::Ack => state.commit(&[], &[lease], false, None).map(drop),
            Action::Release(delay, count) => state.release(lease, delay.map(millis), count),
            Action::Extend(by) => state.extend(lease, millis(by)),
            Action::Reject => state.reject(lease, None),
        };
        assert_eq!(result.is_ok(), running, "{action:?} of message {number}");
        match action {
            _ if !running => {}
            Action::Ack => drop(self.model.remove(number)),
            Action::Release(delay, count) => self.model.release(number, delay, count),
            Action::Extend(by) => self.model.get(number).lease_ends = Some(self.model.now + by),
            Action::Reject => self.model.reject(number),
        }
    }

    fn sweep(&mut self, dead_letters: bool, fate: &Fate) {
        let (state, source) = (&mut self.rig.state, source(dead_letters));
        for stored in state.oldest(&source, 0..state.horizon(), usize::MAX).unwrap() {
            state.sweep(&source, stored.place.position, fate).unwrap();
        }
    }

    /// Serves the model's receivers in the order they came, and expects the same of the real ones.
    fn compare_answers(&mut self) {
        let leased = |number| {
            self.model
                .lists
                .iter()
                .flatten()
                .any(|held| held.number == number && held.lease_ends.is_some())
        };
        self.receipts.iter_mut().for_each(|receipt| receipt.running &= leased(receipt.number));
        self.waiting.retain(|(ticket, ask, wait)| {
            let expected = Some(self.model.receive(*ask)).filter(|got| !got.is_empty() || !wait);
            let grants = self.rig.answers.remove(&ticket.waiter);
            let got = grants.as_ref().map(|grants| {
                grants
                    .iter()
                    .map(|grant| (self.rig.number(&grant.stored), grant.stored.place.deliveries))
                    .collect()
            });
            assert_eq!(got, expected, "{ask:?}");
            self.receipts.extend(grants.iter().flatten().map(|grant| Receipt {
                lease: grant.lease,
                number: self.rig.number(&grant.stored),
                running: true,
            }));
            got.is_none()
        });
    }

    fn compare_contents(&self, dead_letters: bool) {
        let expected = self.model.in_delivery_order(dead_letters).into_iter().map(|held| {
            let state = match held.lease_ends {
                Some(ends) => MessageState::Leased { ends: Some(Timestamp(EPOCH + ends)) },
                None if held.due > self.model.now => MessageState::Delayed,
                None => MessageState::Ready,
            };
            (held.number, held.deliveries, state)
        });
        let expected: Vec<_> = expected.collect();
        let source = source(dead_letters);
        let found = self.rig.state.peek(&source, Position::default(), usize::MAX).unwrap();
        let found = found
            .iter()
            .map(|(stored, state)| (self.rig.number(stored), stored.place.deliveries, *state));
        assert_eq!(found.collect::<Vec<_>>(), expected, "{source}");

        let depth = self.rig.state.describe(&source).unwrap().depth;
        let count =
            |wanted| expected.iter().filter(|(_, _, state)| *state == wanted).count() as u64;
        assert_eq!(
            (depth.ready, depth.delayed),
            (count(MessageState::Ready), count(MessageState::Delayed))
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_state_machine_agrees_with_the_model(steps in proptest::collection::vec(step(), 1..150)) {
        let mut pair = Pair::new();
        for step in steps {
            pair.apply(step);
            pair.compare_answers();
            pair.compare_contents(false);
            pair.compare_contents(true);
        }
        // Nothing may leak: with both queues gone, no byte is live and no alarm is set.
        for (ticket, ..) in pair.waiting {
            pair.rig.state.cancel(ticket);
        }
        for dead_letters in [false, true] {
            pair.rig.state.delete(&source(dead_letters), true).unwrap();
        }
        let deadlines = pair.rig.state.deadlines();
        prop_assert_eq!((deadlines.wall, deadlines.steady), (u64::MAX, u64::MAX));
        prop_assert!(pair.rig.state.live_bytes().is_empty());
    }
}
