//! Clients that do random work, and tell the checker what they were told.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::checker::{Checker, Copy, Verdict};
use super::world::{EPOCH, browse_all, poll, queue};
use crate::broker::embedded::Embedded;
use crate::broker::{
    Broker, Commit, Delivery, Fate, Idempotency, Receive, SettingsChange, Settlement, Sweep,
};
use crate::error::{Kind, Result};
use crate::message::{
    Address, Message, MessageId, Name, Pattern, Properties, Reach, Source, Value,
};
use crate::selector::{Limits, Selector};

const ADDRESSES: [&str; 3] = ["queue/a", "queue/b", "topic/t"];

/// Two queues, a subscription to all of the topic, and one to its priority 9.
fn destinations() -> [(Source, Option<Selector>); 4] {
    let subscription =
        |name| Source::Subscription(Pattern::new("t").unwrap(), Name::new(name).unwrap());
    let urgent = Selector::parse("JMSPriority = 9", Limits::CEILING).ok();
    [
        (queue("a"), None),
        (queue("b"), None),
        (subscription("all"), None),
        (subscription("urgent"), urgent),
    ]
}

fn holders(message: &Message) -> Vec<usize> {
    match &**message.destination.name() {
        "a" => vec![0],
        "b" => vec![1],
        _ if message.priority == 9 => vec![2, 3],
        _ => vec![2],
    }
}

pub async fn declare(broker: &Embedded) -> Result<()> {
    for (source, selector) in destinations() {
        let change = SettingsChange { max_deliveries: Some(999), ..SettingsChange::default() };
        broker.declare(&source, selector, change).await?;
    }
    Ok(())
}

/// Checks the settings and the contents of every destination.
pub async fn audit(broker: &Embedded, checker: &Mutex<Checker>) {
    let mut contents = Vec::new();
    for (source, selector) in destinations() {
        let description = broker.describe(&source).await.expect("a declared destination is lost");
        assert_eq!((description.settings.max_deliveries, description.selector), (999, selector));
        let mut found = broker.browse(browse_all(&source)).await.unwrap().items;
        match broker.browse(browse_all(&Source::Queue(source.dead_letter_queue()))).await {
            Ok(dead_letters) => found.extend(dead_letters.items),
            Err(error) => assert_eq!(error.kind, Kind::NotFound),
        }
        contents.push(found.into_iter().map(|browsed| browsed.message).collect());
    }
    checker.lock().audit(&contents);
}

pub struct Client {
    pub number: usize,
    pub broker: Arc<Embedded>,
    pub checker: Arc<Mutex<Checker>>,
    pub random: fastrand::Rng,
}

impl Client {
    /// Works until it has taken `steps`, or the broker has failed.
    pub async fn work(mut self, steps: u32) {
        for _ in 0..steps {
            let done = match self.random.u8(..21) {
                0..8 => self.commit(Vec::new(), true).await,
                8..18 => self.receive().await,
                18 => self.repeat_with_key().await,
                19 => self.purge_one().await,
                _ => self.redrive().await,
            };
            match done.map_err(|error| (error.kind, error)) {
                Ok(()) | Err((Kind::StorageFull | Kind::LeaseLost | Kind::NotFound, _)) => {}
                Err((
                    Kind::OutcomeUnknown | Kind::BrokerUnavailable | Kind::ShuttingDown,
                    error,
                )) => {
                    return assert!(!error.detail.contains("can't be read"), "{error}");
                }
                Err((_, error)) => panic!("{error}"),
            }
            tokio::time::sleep(Duration::from_millis(self.random.u64(..12))).await;
        }
    }

    fn messages(&mut self, first: u128) -> Vec<Arc<Message>> {
        let count = [1, 1, 2, 5][self.random.usize(..4)];
        let message = |id| {
            let address = Address::parse(ADDRESSES[self.random.usize(..3)]).unwrap();
            let len = [0, 40, 700, 6000][self.random.usize(..4)];
            Arc::new(Message {
                body: (id as u32).to_le_bytes().repeat(len / 4).into(),
                priority: [4, 4, 9][self.random.usize(..3)],
                group: (self.random.u8(..5) == 0).then(|| "g".into()),
                properties: Properties::default().with("n", Value::Long(id as i64)),
                ..Message::new(MessageId(id), address, EPOCH)
            })
        };
        (first..first + count).map(message).collect()
    }

    async fn commit(&mut self, acks: Vec<(Copy, Delivery)>, with_sends: bool) -> Result<()> {
        let first = self.checker.lock().attempts.len() as u128 * 8;
        let sends = if with_sends { self.messages(first) } else { Vec::new() };
        let keyed = with_sends && self.random.bool();
        let (removes, acks) =
            acks.into_iter().map(|(copy, delivery)| (copy, keep(delivery))).unzip();
        let idempotency = keyed.then_some(Idempotency { key: first, fingerprint: first });
        let commit = Commit { sends, acks, forgive_gone: false, may_split: false, idempotency };
        let attempt = self.checker.lock().begin(self.number, &commit, removes, holders);
        let result = self.broker.commit(commit).await;
        match &result {
            Ok(_) => self.checker.lock().decide(attempt, Verdict::Applied),
            Err(error) if error.kind == Kind::OutcomeUnknown => {}
            Err(_) => self.checker.lock().decide(attempt, Verdict::NotApplied),
        }
        result.map(drop)
    }

    /// Repeats a commit with a receipt that can't be acknowledged. So the repeat either is
    /// recognised by its key or fails, and the answer tells whether the key is known.
    async fn repeat_with_key(&mut self) -> Result<()> {
        let (commit, verdict) = {
            let checker = self.checker.lock();
            let attempt = checker.attempts.get(self.random.usize(..=checker.attempts.len()));
            let Some(attempt) =
                attempt.filter(|it| it.idempotency.is_some() && it.verdict != Verdict::Open)
            else {
                return Ok(());
            };
            let lost = crate::broker::embedded::state::LeaseId {
                queue: 0,
                position: Default::default(),
                token: 0,
            };
            let (sends, acks) = (attempt.sends.clone(), vec![self.broker.engine.signer.sign(lost)]);
            (
                Commit {
                    sends,
                    acks,
                    forgive_gone: false,
                    may_split: false,
                    idempotency: attempt.idempotency,
                },
                attempt.verdict,
            )
        };
        let ids: Vec<_> = commit.sends.iter().map(|message| message.id).collect();
        match self.broker.commit(commit).await {
            Ok(answer) => assert!(
                verdict == Verdict::Applied && answer.duplicate && answer.ids.iter().eq(ids),
                "a key was invented"
            ),
            Err(error) if error.kind == Kind::LeaseLost => {
                assert!(verdict == Verdict::NotApplied, "a key is lost")
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn receive(&mut self) -> Result<()> {
        let holder = self.random.usize(..4);
        let source = &destinations()[holder].0;
        let (action, wait) = (self.random.u8(..12), Duration::from_millis(self.random.u64(..20)));
        let lease = (action > 0).then(|| Duration::from_millis(self.random.u64(5..300)));
        let receive = Receive { lease, wait, ..poll(source, self.random.usize(1..7)) };
        let deliveries = self.broker.receive(receive).await?;
        deliveries.iter().for_each(|delivery| self.checker.lock().saw(holder, &delivery.message));
        let taken: Vec<_> =
            deliveries.into_iter().map(|it| ((holder, it.message.id.0), it)).collect();
        let copies = taken.iter().map(|(copy, _)| *copy);
        let settlement = match action {
            _ if taken.is_empty() => return Ok(()),
            0 => {
                self.checker.lock().consumed.extend(copies);
                taken.into_iter().for_each(|(_, delivery)| delivery.claim.consume());
                return Ok(());
            }
            1 => Settlement::Extend { lease: Duration::from_millis(50) },
            2 => Settlement::Release { delay: None, count: self.random.bool() },
            3 => {
                self.checker.lock().displaced.extend(copies);
                Settlement::Reject { reason: None }
            }
            _ => return self.commit(taken, action < 7).await,
        };
        let receipts: Vec<_> = taken.into_iter().map(|(_, delivery)| keep(delivery)).collect();
        self.broker.settle(&receipts, settlement).await.map(drop)
    }

    /// Purges, by a selector, a message that was sent a moment ago.
    async fn purge_one(&mut self) -> Result<()> {
        let (attempt, (holder, id)) = {
            let mut checker = self.checker.lock();
            let recent = checker.attempts.iter().rev().nth(self.random.usize(..8));
            let Some(copy) = recent.and_then(|attempt| attempt.adds.first().copied()) else {
                return Ok(());
            };
            (checker.begin(self.number, &Commit::default(), vec![copy], holders), copy)
        };
        let (source, selector) = (destinations()[holder].0.clone(), format!("n = {id}"));
        let selector = Some(Selector::parse(&selector, Limits::CEILING)?);
        let sweep = Sweep { source, selector, max: None, fate: Fate::Purge };
        let purged = self.broker.sweep(sweep).await? > 0;
        let verdict = if purged { Verdict::Applied } else { Verdict::NotApplied };
        self.checker.lock().decide(attempt, verdict);
        Ok(())
    }

    async fn redrive(&mut self) -> Result<()> {
        let source = Source::Queue(destinations()[self.random.usize(..4)].0.dead_letter_queue());
        self.broker
            .sweep(Sweep {
                source,
                selector: None,
                max: None,
                fate: Fate::MoveToOrigin(Reach::everything()),
            })
            .await
            .map(drop)
    }
}

pub fn keep(delivery: Delivery) -> crate::broker::Receipt {
    let receipt = delivery.claim.receipt().clone();
    delivery.claim.keep();
    receipt
}
