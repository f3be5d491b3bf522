//! Rules that the model leaves out: those about time, cost, and writes that are still in flight.

use std::sync::Arc;
use std::time::Duration;

use super::rig::{Rig, message, poll, queue, selector};
use crate::broker::embedded::record::Record;
use crate::broker::embedded::state::{Deadlines, Effect, Progress};
use crate::broker::{Idempotency, Receive, SettingsChange};
use crate::error::Kind;
use crate::message::{Message, Name, Pattern, Source};

const KEY: Idempotency = Idempotency { key: 1, fingerprint: 2 };

fn begin_send(rig: &mut Rig, number: u32, key: Option<Idempotency>) -> Progress {
    rig.state.commit(&[Arc::new(message(number, "queue/q"))], &[], false, key).unwrap()
}

fn ready(rig: &Rig, source: &Source) -> u64 {
    rig.state.describe(source).map_or(0, |description| description.depth.ready)
}

fn subscription(name: &str) -> Source {
    Source::Subscription(Pattern::new("t.>").unwrap(), Name::new(name).unwrap())
}

#[test]
fn a_persistent_message_is_seen_only_once_it_is_durable() {
    let mut rig = Rig::new();
    begin_send(&mut rig, 1, None);
    assert_eq!(ready(&rig, &queue("q")), 0);
    rig.settle();
    assert_eq!(ready(&rig, &queue("q")), 1);
}

#[test]
fn memory_and_replay_agree_on_sends_in_flight_around_a_delete() {
    let mut rig = Rig::new();
    begin_send(&mut rig, 1, None);
    rig.state.delete(&queue("q"), true).unwrap();
    begin_send(&mut rig, 2, None);
    rig.settle();
    assert_eq!(ready(&rig, &queue("q")), 1);
    rig.crash();
    let grants = rig.receive(&Receive { max_messages: 9, ..poll(&queue("q")) });
    assert_eq!(grants.iter().map(|grant| rig.number(&grant.stored)).collect::<Vec<_>>(), [2]);
}

#[test]
fn the_remains_of_a_long_queue_go_in_steps_and_leave_its_successor_alone() {
    let mut rig = Rig::new();
    let due = Some(rig.now.wall + Duration::from_secs(1));
    let delayed = |number| Arc::new(Message { deliver_at: due, ..message(number, "queue/q") });
    rig.state.commit(&(0..1000).map(delayed).collect::<Vec<_>>(), &[], false, None).unwrap();
    rig.settle();
    rig.advance(0);
    rig.state.delete(&queue("q"), true).unwrap();
    rig.state.declare(&queue("q"), None, SettingsChange::default()).unwrap();
    rig.advance(1000);
    assert!(rig.state.live_bytes().len() > 1, "all of it went in one step");

    assert!(rig.receive(&poll(&queue("q"))).is_empty());
    rig.send(message(1000, "queue/q"));
    let grants = rig.receive(&poll(&queue("q")));
    assert_eq!(grants.iter().map(|grant| rig.number(&grant.stored)).collect::<Vec<_>>(), [1000]);
    rig.state.delete(&queue("q"), true).unwrap();
    (0..20).for_each(|_| rig.advance(0));
    assert!(rig.state.live_bytes().is_empty());
    assert_eq!(rig.state.deadlines(), Deadlines { wall: u64::MAX, steady: u64::MAX });
}

#[test]
fn a_message_that_is_being_acknowledged_is_not_carried_forward() {
    let mut rig = Rig::new();
    rig.send(message(1, "queue/q"));
    let lease = rig.receive(&poll(&queue("q")))[0].lease;
    rig.state.commit(&[], &[lease], true, None).unwrap();
    rig.reclaim(1);
    rig.crash();
    assert_eq!(ready(&rig, &queue("q")), 0);
}

#[test]
fn a_commit_that_a_full_disk_refuses_leaves_its_lease_and_key_as_they_were() {
    let mut rig = Rig::new();
    rig.send(message(1, "queue/q"));
    let lease = rig.receive(&poll(&queue("q")))[0].lease;
    rig.state.commit(&[Arc::new(message(2, "queue/q"))], &[lease], false, Some(KEY)).unwrap();
    assert_eq!(begin_send(&mut rig, 2, Some(KEY)), Progress::Undecided);
    let mut batch = std::mem::take(rig.state.open_batch());
    rig.state.refuse_sends(&mut batch);
    assert_eq!(batch.records, []);
    assert!(rig.state.inspect(lease).is_ok());
    assert!(matches!(begin_send(&mut rig, 2, Some(KEY)), Progress::Writing { .. }));
}

#[test]
fn a_key_outlives_its_segment_and_a_crash_but_not_ten_minutes() {
    let mut rig = Rig::new();
    begin_send(&mut rig, 1, Some(KEY));
    (2..30).for_each(|number| rig.send(message(number, "queue/other")));
    rig.reclaim(3);
    rig.crash();
    rig.advance(599_000);
    assert!(
        matches!(begin_send(&mut rig, 2, Some(KEY)), Progress::Done(first) if first.ids.first.0 == 1)
    );
    rig.advance(1_000);
    assert!(matches!(begin_send(&mut rig, 2, Some(KEY)), Progress::Writing { .. }));
}

#[test]
fn sends_in_flight_count_toward_a_full_queue() {
    let mut rig = Rig::new();
    let change = SettingsChange { max_messages: Some(Some(2)), ..SettingsChange::default() };
    rig.state.declare(&queue("q"), None, change).unwrap();
    begin_send(&mut rig, 1, None);
    let two = [2, 3].map(|number| Arc::new(message(number, "queue/q")));
    assert_eq!(rig.state.commit(&two, &[], false, None).unwrap_err().kind, Kind::DestinationFull);
    rig.send(message(4, "queue/q"));
    assert_eq!(ready(&rig, &queue("q")), 2);
}

#[test]
fn a_group_has_one_message_out_even_when_an_earlier_one_becomes_durable_later() {
    let mut rig = Rig::new();
    let member = |number, persistent| {
        [Arc::new(Message { group: Some("g".into()), persistent, ..message(number, "queue/q") })]
    };
    rig.state.commit(&member(1, true), &[], false, None).unwrap();
    rig.state.commit(&member(2, false), &[], false, None).unwrap();
    rig.state.receive(&poll(&queue("q"))).unwrap();
    assert_eq!(rig.state.finish().len(), 1);
    rig.settle();
    assert!(rig.receive(&poll(&queue("q"))).is_empty());
}

#[test]
fn setting_the_wall_clock_ends_no_lease() {
    let mut rig = Rig::new();
    rig.send(message(1, "queue/q"));
    let lease = rig.receive(&poll(&queue("q")))[0].lease;
    rig.now.wall = rig.now.wall + Duration::from_secs(86_400);
    rig.advance(999);
    assert!(rig.state.inspect(lease).is_ok());
    rig.advance(1);
    assert_eq!(rig.state.inspect(lease).unwrap_err().kind, Kind::LeaseLost);
}

#[test]
fn only_an_undeclared_queue_that_is_empty_and_idle_is_forgotten() {
    let mut rig = Rig::new();
    rig.state.declare(&queue("declared"), None, SettingsChange::default()).unwrap();
    rig.send(message(1, "queue/holding"));
    rig.send(message(2, "queue/drained"));
    let lease = rig.receive(&poll(&queue("drained")))[0].lease;
    rig.state.consume(lease).unwrap();
    rig.receive(&poll(&queue("unknown")));
    let exist = |rig: &Rig| {
        ["declared", "holding", "drained", "unknown"]
            .map(|name| rig.state.describe(&queue(name)).is_ok())
    };
    assert_eq!(exist(&rig), [true, true, true, false]);
    rig.advance(15 * 60_000);
    assert_eq!(exist(&rig), [true, true, false, false]);
}

#[test]
fn a_selector_examines_each_message_once_however_often_it_polls() {
    let mut rig = Rig::new();
    (0..5_000).for_each(|number| rig.send(message(number, "queue/q")));
    let nothing = Receive { selector: Some(selector("colour = 'red'")), ..poll(&queue("q")) };
    for _ in 0..3 {
        assert!(rig.receive(&nothing).is_empty());
    }
    assert_eq!(rig.examined, 5_000);
    rig.send(Message { priority: 9, ..message(5_000, "queue/q") });
    assert!(rig.receive(&nothing).is_empty());
    assert_eq!(rig.examined, 5_001);
}

#[test]
fn a_receive_by_correlation_id_examines_no_other_message() {
    let mut rig = Rig::new();
    for number in 0..1_000 {
        rig.send(Message {
            correlation_id: Some(number.to_string().into()),
            ..message(number, "queue/q")
        });
    }
    let grants = rig.receive(&Receive {
        selector: Some(selector("JMSCorrelationID = '700'")),
        ..poll(&queue("q"))
    });
    assert_eq!((rig.number(&grants[0].stored), rig.examined), (700, 1));
}

#[test]
fn a_message_that_could_not_be_read_is_examined_again() {
    let mut rig = Rig::new();
    rig.send(message(1, "queue/q"));
    let all = Receive { selector: Some(selector("TRUE")), ..poll(&queue("q")) };
    rig.state.receive(&all).unwrap();
    let Some(Effect::Examine(examination)) = rig.state.finish().pop() else { panic!() };
    rig.state.examined(examination, &[Err(Kind::BrokerUnavailable.because("no descriptor"))]);
    rig.settle();
    rig.advance(10_000);
    assert_eq!(rig.receive(&all).len(), 1);
}

#[test]
fn the_earlier_selector_gets_the_message_even_if_its_verdict_comes_later() {
    let mut rig = Rig::new();
    let tickets = ["TRUE", "1 = 1"].map(|text| {
        let receive =
            Receive { selector: Some(selector(text)), wait: Duration::MAX, ..poll(&queue("q")) };
        rig.state.receive(&receive).unwrap()
    });
    rig.settle();
    let sent = Arc::new(Message { persistent: false, ..message(1, "queue/q") });
    rig.state.commit(&[sent], &[], false, None).unwrap();
    for effect in rig.state.finish().into_iter().rev() {
        let Effect::Examine(examination) = effect else { panic!() };
        rig.state.examined(examination, &[Ok(true)]);
        rig.settle();
    }
    assert_eq!(Vec::from_iter(rig.answers.into_keys()), [tickets[0].waiter]);
}

#[test]
fn a_returned_message_is_examined_again() {
    let mut rig = Rig::new();
    rig.send(message(1, "queue/q"));
    let retried =
        Receive { selector: Some(selector("JMSXDeliveryCount > 1")), ..poll(&queue("q")) };
    assert!(rig.receive(&retried).is_empty());
    rig.receive(&poll(&queue("q")));
    rig.advance(1_000);
    assert_eq!(rig.receive(&retried).len(), 1);
}

#[test]
fn subscriptions_share_one_record_even_when_it_is_carried_forward() {
    let mut rig = Rig::new();
    let subscriptions = ["a", "b", "c"].map(subscription);
    for source in &subscriptions {
        rig.receive(&poll(source));
    }
    rig.send(message(1, "topic/t.x"));
    (2..20).for_each(|number| rig.send(message(number, "queue/other")));
    rig.reclaim(1);
    let holders = rig.records().filter_map(|record| match record {
        Record::Put(placed) | Record::Copy(placed) if placed.message.id.0 == 1 => {
            Some(placed.places.len())
        }
        _ => None,
    });
    assert_eq!(holders.collect::<Vec<_>>(), [3]);
    rig.crash();
    assert_eq!(subscriptions.map(|source| ready(&rig, &source)), [1; 3]);
}

#[test]
fn subscriptions_cannot_multiply_a_batch_past_a_million_places() {
    let mut rig = Rig::new();
    for name in 0..1000 {
        let source = subscription(&name.to_string());
        rig.state.declare(&source, None, SettingsChange::default()).unwrap();
    }
    rig.settle();
    let sends: Vec<_> = (0..1001).map(|number| Arc::new(message(number, "topic/t.a"))).collect();
    assert_eq!(rig.state.commit(&sends, &[], false, None).unwrap_err().kind, Kind::TooLarge);
    assert!(rig.state.open_batch().records.is_empty());
    // Only a subscription for which no room is still reserved can be deleted without force.
    rig.state.delete(&subscription("0"), false).unwrap();
}
