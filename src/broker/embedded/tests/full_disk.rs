//! A full disk refuses sends, and still lets its queues be drained.

use std::sync::Arc;
use std::time::Duration;

use super::workload::keep;
use super::world::{EPOCH, World, poll, queue};
use crate::broker::embedded::Embedded;
use crate::broker::{Broker, Commit, Fate, Settlement, Sweep};
use crate::error::{Kind, Result};
use crate::message::{Address, Message, MessageId};

fn message(address: &str, body_len: usize) -> Message {
    let message = Message::new(MessageId(0), Address::parse(address).unwrap(), EPOCH);
    Message { body: vec![b'x'; body_len].into(), ..message }
}

async fn send_copies(broker: &Embedded, message: Message, count: usize) -> Result<()> {
    let sends = std::iter::repeat_n(Arc::new(message), count).collect();
    broker.commit(Commit { sends, ..Commit::default() }).await.map(drop)
}

async fn send(broker: &Embedded, address: &str, count: usize) -> Result<()> {
    send_copies(broker, message(address, 20), count).await
}

/// Sends until the disk is full, and returns how many were accepted.
async fn fill(broker: &Embedded, message: Message) -> usize {
    let mut sent = 0;
    let refusal = loop {
        match send_copies(broker, message.clone(), 200).await {
            Ok(()) => sent += 200,
            Err(error) => break error,
        }
    };
    assert_eq!([refusal.kind, broker.ready().unwrap_err().kind], [Kind::StorageFull; 2]);
    sent
}

/// Acknowledges `at_once` at a time, and returns how many there were.
async fn drain(broker: &Embedded, name: &str, at_once: usize) -> usize {
    let mut received = 0;
    loop {
        let deliveries = broker.receive(poll(&queue(name), at_once)).await.unwrap();
        let receipts: Vec<_> = deliveries.into_iter().map(keep).collect();
        if receipts.is_empty() {
            return received;
        }
        assert_eq!(broker.settle(&receipts, Settlement::Ack).await, Ok(Vec::new()));
        received += receipts.len();
    }
}

/// The worst case: tiny messages, acknowledged one at a time, behind one that stays.
#[test]
fn it_can_be_drained_one_acknowledgement_at_a_time_and_then_takes_sends_again() {
    let mut world = World::new(0);
    world.disk.leave_free(700 << 10);
    let first_life = async |broker: Arc<Embedded>| {
        send(&broker, "queue/old", 1).await.unwrap();
        fill(&broker, message("queue/q", 20)).await
    };
    let sent = world.live(first_life).unwrap();
    world.disk.cut_power();
    let second_life = async |broker: Arc<Embedded>| {
        assert_eq!(drain(&broker, "q", 1).await, sent);
        tokio::time::sleep(Duration::from_secs(1)).await;
        send(&broker, "queue/q", 1).await.unwrap();
        assert_eq!(drain(&broker, "old", 9).await, 1);
    };
    world.live(second_life).unwrap();
}

/// The removals take more than the reserve, and no space comes back until all of the backlog
/// before them has been carried forward.
#[test]
fn emptying_a_queue_at_full_speed_behind_a_backlog_does_not_use_up_the_reserve() {
    const KEPT: usize = 8000;
    const TTL: Duration = Duration::from_secs(600);
    for way in ["drain", "purge", "expire"] {
        let mut world = World::new(0);
        world.disk.leave_free(2500 << 10);
        let life = async |broker: Arc<Embedded>| {
            for _ in 0..KEPT / 200 {
                send(&broker, "queue/kept", 200).await.unwrap();
            }
            let expires = Some(EPOCH + TTL);
            let sent = fill(&broker, Message { expires, ..message("queue/q", 0) }).await;
            let purge = Sweep { source: queue("q"), selector: None, max: None, fate: Fate::Purge };
            match way {
                "drain" => assert_eq!(drain(&broker, "q", 1000).await, sent),
                "purge" => assert_eq!(broker.sweep(purge).await, Ok(sent as u64)),
                _ => tokio::time::sleep(TTL).await,
            }
            tokio::time::sleep(Duration::from_secs(60)).await;
            assert_eq!(send(&broker, "queue/q", 1).await, Ok(()), "{way}");
            assert_eq!(drain(&broker, "kept", 1000).await, KEPT);
        };
        world.live(life).unwrap();
    }
}

#[test]
fn deleting_a_long_queue_gives_its_space_back_without_waiting_for_room() {
    let mut world = World::new(0);
    world.disk.leave_free(3 << 20);
    let disk = world.disk.clone();
    let life = async |broker: Arc<Embedded>| {
        assert!(fill(&broker, message("queue/q", 20)).await > 20_000);
        disk.leave_free(100 << 10);
        broker.delete(&queue("q"), true).await.unwrap();
        tokio::time::sleep(Duration::from_secs(1)).await;
        send(&broker, "queue/q", 1).await
    };
    assert_eq!(world.live(life).unwrap(), Ok(()));
}

#[test]
fn a_message_that_there_is_no_room_to_carry_forward_stays_where_it_is() {
    let mut world = World::new(0);
    world.disk.leave_free(1500 << 10);
    let life = async |broker: Arc<Embedded>| {
        send_copies(&broker, message("queue/old", 500 << 10), 1).await.unwrap();
        let refusal = loop {
            match send(&broker, "queue/q", 1).await {
                Ok(()) => drain(&broker, "q", 1).await,
                Err(error) => break error,
            };
        };
        assert_eq!(refusal.kind, Kind::StorageFull, "{refusal}");
        assert_eq!(drain(&broker, "old", 1).await, 1);
        tokio::time::sleep(Duration::from_secs(1)).await;
        send(&broker, "queue/q", 1).await.unwrap();
    };
    world.live(life).unwrap();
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
            tokio::join!(send(&broker, "queue/large", 30_000), send(&broker, "queue/q", 1000));
        assert_eq!([first, second].map(|sent| sent.unwrap_err().kind), [Kind::StorageFull; 2]);
        assert_eq!(broker.describe(&queue("q")).await.unwrap_err().kind, Kind::NotFound);
    };
    world.live(overfill).unwrap();
}
