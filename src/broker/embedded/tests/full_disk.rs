//! A full disk refuses sends, and still lets its queues be drained.

use std::sync::Arc;
use std::time::Duration;

use super::workload::keep;
use super::world::{EPOCH, World, poll, queue};
use crate::broker::embedded::Embedded;
use crate::broker::{Broker, Commit, Settlement};
use crate::error::{Kind, Result};
use crate::message::{Address, Message, MessageId};

async fn send(broker: &Embedded, address: &str, count: usize) -> Result<()> {
    let message = Message::new(MessageId(0), Address::parse(address)?, EPOCH);
    let message = Arc::new(Message { body: vec![b'x'; 20].into(), ..message });
    let sends = vec![message; count];
    broker.commit(Commit { sends, ..Commit::default() }).await.map(drop)
}

/// The worst case: tiny messages, acknowledged one at a time, behind one that stays.
#[test]
fn it_can_be_drained_one_acknowledgement_at_a_time_and_then_takes_sends_again() {
    let mut world = World::new(0);
    world.disk.leave_free(700 << 10);
    let fill = async |broker: Arc<Embedded>| {
        send(&broker, "queue/old", 1).await.unwrap();
        let mut sent = 0;
        let refusal = loop {
            match send(&broker, "queue/q", 200).await {
                Ok(()) => sent += 200,
                Err(error) => break error,
            }
        };
        assert_eq!(
            (refusal.kind, broker.ready().unwrap_err().kind),
            (Kind::StorageFull, Kind::StorageFull)
        );
        sent
    };
    let sent = world.live(fill).unwrap();
    world.disk.cut_power();
    let drain = async |broker: Arc<Embedded>| {
        let mut received = 0;
        while let Some(delivery) = broker.receive(poll(&queue("q"), 1)).await.unwrap().pop() {
            assert_eq!(broker.settle(&[keep(delivery)], Settlement::Ack).await, Ok(Vec::new()));
            received += 1;
        }
        assert_eq!(received, sent);
        tokio::time::sleep(Duration::from_secs(1)).await;
        send(&broker, "queue/q", 1).await.unwrap();
        assert_eq!(broker.receive(poll(&queue("old"), 9)).await.unwrap().len(), 1);
    };
    world.live(drain).unwrap();
}

#[test]
fn disk_use_stays_level_behind_a_message_that_is_never_received() {
    let mut world = World::new(0);
    let disk = world.disk.clone();
    let churn = async |broker: Arc<Embedded>| {
        send(&broker, "queue/old", 1).await.unwrap();
        for _ in 0..1000 {
            send(&broker, "queue/q", 1).await.unwrap();
            broker.receive(poll(&queue("q"), 1)).await.unwrap().pop().unwrap().claim.consume();
            assert!(disk.used() < 12 * (64 << 10), "{}", disk.used());
        }
        assert_eq!(broker.receive(poll(&queue("old"), 9)).await.unwrap().len(), 1);
    };
    world.live(churn).unwrap();
}

#[test]
fn a_send_that_waits_behind_the_one_that_fills_the_disk_leaves_the_reserve_alone() {
    let mut world = World::new(0);
    world.disk.leave_free(700 << 10);
    let overfill = async |broker: Arc<Embedded>| {
        // The first is so large that it closes its frame, and the second would fit the reserve.
        let (first, second) =
            tokio::join!(send(&broker, "queue/q", 30_000), send(&broker, "queue/q", 1000));
        assert_eq!([first, second].map(|sent| sent.unwrap_err().kind), [Kind::StorageFull; 2]);
        assert!(broker.receive(poll(&queue("q"), 1)).await.unwrap().is_empty());
    };
    world.live(overfill).unwrap();
}
