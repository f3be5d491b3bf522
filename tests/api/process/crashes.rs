//! `kill -9` in the middle of everything, again and again.

use parking_lot::Mutex;

use super::SMALL_SEGMENTS;
use super::disk::segments;
use super::ledger::{Change, Ledger, body};
use crate::support::*;

const ROUNDS: u64 = 20;

/// Senders hold back beyond this, so that most of the journal is garbage to be reclaimed.
const BACKLOG: usize = 200;

/// Each of its loops runs until a request goes unanswered.
struct Load {
    client: Client,
    work: Destination,
    results: Destination,
    ledger: Mutex<Ledger>,
}

impl Load {
    async fn change(&self, request: Request, change: Change) -> Option<Answer> {
        let Ok(answer) = request.attempt().await else {
            self.ledger.lock().unanswered(change);
            return None;
        };
        assert!(matches!(answer.status, 200 | 204), "{answer:?}");
        self.ledger.lock().answered(change);
        Some(answer)
    }

    fn sends(&self, count: u64) -> Change {
        Change { sends: self.ledger.lock().new_labels(count), acks: Vec::new() }
    }

    async fn room(&self) -> Option<()> {
        while self.ledger.lock().backlog() > BACKLOG {
            self.client.get("/healthz").attempt().await.ok()?;
            pause(2).await;
        }
        Some(())
    }

    /// The labels and receipts of up to `max` messages.
    async fn lease(&self, queue: &Destination, max: usize) -> Option<(Vec<u64>, Vec<String>)> {
        let messages = queue.lease().with("max", max).attempt().await.ok()?.messages();
        let labels = bodies(&messages).iter().map(|text| self.ledger.lock().saw(text)).collect();
        Some((labels, column(&messages, "receipt")))
    }

    async fn send(&self, count: u64) -> Option<()> {
        loop {
            self.room().await?;
            let change = self.sends(count);
            let text = Vec::from_iter(change.sends.iter().copied().map(body)).join("\n");
            let send = if count == 1 { self.work.send(text) } else { self.work.send_lines(text) };
            self.change(send, change).await?;
        }
    }

    /// Leaves in `attempts` each request, with its id if it was answered.
    async fn send_with_keys(
        &self,
        attempts: &mut Vec<(Request, Change, Option<String>)>,
    ) -> Option<()> {
        loop {
            self.room().await?;
            let change = self.sends(1);
            let send = self.work.send(body(change.sends[0])).key(&change.sends[0].to_string());
            let answer = self.change(send.clone(), change.clone()).await;
            attempts.push((send, change, answer.as_ref().map(Answer::id)));
            answer?;
        }
    }

    async fn acknowledge(&self, queue: &Destination, max: usize) -> Option<()> {
        loop {
            let (acks, receipts) = self.lease(queue, max).await?;
            let ack = match &receipts[..] {
                [receipt] => self.client.settle("ack", receipt),
                many => self.client.settle_all("ack", many),
            };
            let answer = self.change(ack, Change { sends: Vec::new(), acks }).await?;
            assert!(answer.status == 204 || answer.json()["failed"] == json!([]), "{answer:?}");
        }
    }

    async fn transact(&self) -> Option<()> {
        loop {
            let (acks, receipts) = self.lease(&self.work, 2).await?;
            let change = Change { acks, ..self.sends(2) };
            let send = Vec::from_iter([&self.work, &self.results].iter().zip(&change.sends).map(
                |(queue, label)| json!({ "destination": queue.address, "body": body(*label) }),
            ));
            let transaction = self.client.transaction(json!({ "send": send, "ack": receipts }));
            self.change(transaction, change).await?;
        }
    }

    async fn audit(&self, idle: &Destination) {
        let mut held = Vec::new();
        for queue in [&self.work, &self.results, idle] {
            held.extend(bodies(&queue.browse_all().await));
        }
        self.ledger.lock().audit(&held);
    }
}

#[tokio::test]
async fn twenty_crashes_under_load_lose_nothing_and_bring_nothing_back() {
    let mut gateway = Gateway::embedded(SMALL_SEGMENTS).await;
    let declared = async || gateway.queue().declared(json!({ "maxDeliveries": 1000 })).await;
    // Nobody reads `idle`, so its messages have to be carried from segment to segment.
    let (work, results, idle) = (declared().await, declared().await, declared().await);
    let load = Load { client: gateway.clone(), work, results, ledger: Mutex::default() };
    let mut random = fastrand::Rng::with_seed(1);
    let mut oldest_segment = None;

    for round in 0..ROUNDS {
        let change = load.sends(1);
        load.change(idle.send(body(change.sends[0])), change).await.unwrap();
        oldest_segment = oldest_segment.or(segments(&gateway).into_iter().min());

        let mut keyed = Vec::new();
        let enough = load.ledger.lock().acks() + random.usize(50..400);
        let crash = async {
            eventually("enough is acked", async || load.ledger.lock().acks() >= enough).await;
            gateway.kill().await;
        };
        tokio::join!(
            crash,
            load.send(1),
            load.send(1),
            load.send(7),
            load.send_with_keys(&mut keyed),
            load.transact(),
            load.acknowledge(&load.work, 1),
            load.acknowledge(&load.work, 10),
            load.acknowledge(&load.results, 3),
        );

        gateway.launch.write_config(&format!("{SMALL_SEGMENTS}direct-io = {}", round % 3 != 0));
        gateway.resume().await;
        load.audit(&idle).await;
        // The next audit finds any of these that was stored a second time.
        for (send, change, first_id) in keyed.into_iter().rev().take(3) {
            let repeat = load.change(send, change).await.unwrap();
            if let Some(id) = first_id {
                repeat.has("JMS-Duplicate", "true").has("JMS-Message-Id", &id);
            }
        }
    }

    load.audit(&idle).await;
    let labels = Vec::from_iter(idle.drain().await.iter().map(|text| load.ledger.lock().saw(text)));
    assert!(labels.len() as u64 == ROUNDS && labels.is_sorted(), "{labels:?}");
    assert!(!oldest_segment.unwrap().exists(), "no space was reclaimed, so that went untested");
}
