//! A data directory of each format version, under `tests/fixtures`, must open whole for ever.
//!
//! After a change of format, `cargo test write_the_fixture -- --ignored` adds the new one.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::workload::keep;
use super::world::{EPOCH, World, browse_all, poll, queue};
use crate::broker::embedded::Embedded;
use crate::broker::embedded::journal::{Disk, FORMAT_VERSION, Fault, Recovery};
use crate::broker::{
    Broker, Commit, Idempotency, MessageState, Receipt, Receive, Settings, SettingsChange,
    Settlement,
};
use crate::error::Kind;
use crate::message::{Address, Message, MessageId, MessageType, Name, Pattern, Source, Value};
use crate::selector::{Limits, Selector};

const KEY: Idempotency = Idempotency { key: 11, fingerprint: 12 };
const DAY: Duration = Duration::from_secs(86_400);

fn directory(version: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{version}"))
}

fn plain(id: u128, address: &str) -> Message {
    Message::new(MessageId(id), Address::parse(address).unwrap(), EPOCH)
}

/// One of each type, with every field set.
fn elaborate() -> Vec<Message> {
    let values = [
        Value::Boolean(true),
        Value::Byte(-1),
        Value::Short(-2),
        Value::Int(-3),
        Value::Long(-4),
        Value::Float(0.5),
        Value::Double(0.25),
        Value::String("é".into()),
    ];
    let properties =
        values.into_iter().enumerate().map(|(n, value)| (format!("p{n}").into(), value));
    let message = Message {
        content_type: Some("text/plain".into()),
        body: "body".into(),
        priority: 7,
        expires: Some(EPOCH + 36_500 * DAY),
        correlation_id: Some("c".into()),
        jms_type: Some("t".into()),
        group: Some("g".into()),
        traceparent: Some("00-1-2-01".into()),
        properties: properties.collect(),
        ..plain(0, "queue/kept")
    };
    let vary = |(n, message_type): (usize, MessageType)| Message {
        id: MessageId(n as u128),
        message_type,
        reply_to: Address::parse(["queue/r", "topic/r", "inbox/r/s"][n % 3]).ok(),
        ..message.clone()
    };
    MessageType::ALL.into_iter().enumerate().map(vary).collect()
}

fn settings() -> SettingsChange {
    SettingsChange {
        max_deliveries: Some(5),
        backoff_initial: Some(Duration::from_secs(2)),
        backoff_factor: Some(1.5),
        backoff_max: Some(DAY),
        dead_letter_to: Some(Name::new("graveyard").ok()),
        dead_letter_expired: Some(true),
        max_messages: Some(Some(1000)),
        max_bytes: Some(Some(1 << 40)),
    }
}

fn subscription(name: &str) -> Source {
    Source::Subscription(Pattern::new("t.*").unwrap(), Name::new(name).unwrap())
}

fn selector() -> Option<Selector> {
    Selector::parse("JMSPriority > 1", Limits::CEILING).ok()
}

fn commit(sends: Vec<Message>, idempotency: Option<Idempotency>) -> Commit {
    Commit { sends: sends.into_iter().map(Arc::new).collect(), idempotency, ..Commit::default() }
}

async fn lease(broker: &Embedded, name: &str) -> Receipt {
    let receive = Receive { lease: Some(DAY), ..poll(&queue(name), 1) };
    keep(broker.receive(receive).await.unwrap().remove(0))
}

async fn fill(broker: &Embedded) -> Receipt {
    broker.commit(commit(elaborate(), None)).await.unwrap();
    // Enough garbage for those to be carried forward.
    for id in 100..130 {
        broker.commit(commit(vec![plain(id, "queue/deleted")], None)).await.unwrap();
        broker.delete(&queue("deleted"), true).await.unwrap();
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    broker.declare(&queue("work"), None, settings()).await.unwrap();
    for source in
        [subscription("a"), subscription("b"), Source::Topic(Pattern::new("declared").unwrap())]
    {
        let selector = selector().filter(|_| source.subscription().is_some());
        broker.declare(&source, selector, SettingsChange::default()).await.unwrap();
    }
    let sends = (10..14)
        .map(|id| plain(id, "queue/work"))
        .chain([plain(14, "topic/t.x"), plain(15, "queue/deleted")]);
    broker.commit(commit(sends.collect(), Some(KEY))).await.unwrap();
    broker.delete(&queue("deleted"), true).await.unwrap();
    let release = Settlement::Release { delay: Some(DAY), count: true };
    for how in [Settlement::Ack, release, Settlement::Reject { reason: Some("why".into()) }] {
        broker.settle(&[lease(broker, "work").await], how).await.unwrap();
    }
    lease(broker, "work").await
}

/// `receipt` is that of the running lease, unless a crash has ended it.
async fn expect_whole(broker: &Embedded, receipt: Option<Receipt>) {
    let browse = async |source: Source| broker.browse(browse_all(&source)).await.unwrap().items;
    let kept: Vec<_> =
        browse(queue("kept")).await.iter().map(|found| Message::clone(&found.message)).collect();
    assert_eq!(kept, elaborate());

    let work = browse(queue("work")).await;
    assert_eq!(
        work.iter().map(|found| (found.message.id.0, found.count)).collect::<Vec<_>>(),
        [(11, 2), (13, if receipt.is_some() { 1 } else { 2 })]
    );
    assert_eq!(work[0].state, MessageState::Delayed);
    let extended = broker.settle(receipt.as_slice(), Settlement::Extend { lease: DAY }).await;
    assert_eq!(extended, Ok(Vec::new()));
    assert_eq!(
        broker.describe(&queue("work")).await.unwrap().settings,
        settings().applied_to(Settings::default())
    );

    let dead = browse(queue("graveyard")).await.remove(0).message;
    let why = ["dlqReason", "dlqOrigin"].map(|name| dead.properties.get(name).cloned());
    assert_eq!(
        (dead.id.0, why),
        (12, ["why", "queue/work"].map(|text| Some(Value::String(text.into()))))
    );

    for source in [subscription("a"), subscription("b")] {
        assert_eq!(broker.describe(&source).await.unwrap().selector, selector());
        assert_eq!(*browse(source).await.remove(0).message, plain(14, "topic/t.x"));
    }
    assert!(broker.describe(&Source::Topic(Pattern::new("declared").unwrap())).await.is_ok());
    assert_eq!(broker.describe(&queue("deleted")).await.unwrap_err().kind, Kind::NotFound);

    let repeat = broker.commit(commit(vec![plain(99, "queue/work")], Some(KEY))).await.unwrap();
    assert_eq!((repeat.duplicate, repeat.ids.first.0, repeat.ids.count), (true, 10, 6));
}

/// A world whose disk holds a fixture, and the receipt of the lease that is running in it.
fn load(version: u32, seed: u64) -> (World, Receipt) {
    let world = World::new(seed);
    for entry in fs::read_dir(directory(version)).expect("each format version has a fixture") {
        let entry = entry.unwrap();
        let file = world.disk.create(entry.file_name().to_str().unwrap(), false).unwrap();
        file.write_at(&fs::read(entry.path()).unwrap(), 0).and_then(|()| file.sync()).unwrap();
    }
    world.disk.sync().unwrap();
    (world, Receipt(fs::read_to_string(directory(version).join("receipt.txt")).unwrap()))
}

#[test]
fn every_fixture_opens_whole() {
    for version in 1..=FORMAT_VERSION {
        let (mut world, receipt) = load(version, 0);
        world.live(async |broker| expect_whole(&broker, Some(receipt)).await).unwrap();
    }
}

/// Whatever a later version does to old data, it will do in that start.
#[test]
fn a_power_cut_at_any_step_of_the_first_start_on_a_fixture_loses_nothing() {
    for (version, seed) in (1..=FORMAT_VERSION).flat_map(|v| (0..8).map(move |seed| (v, seed))) {
        for operations in 0.. {
            let (mut world, receipt) = load(version, seed);
            world.disk.plan(Fault::Stop, operations);
            let started = world.live(async |_| ()).is_ok();
            world.disk.cut_power();
            let check = async |broker: Arc<Embedded>| {
                let leased = broker.describe(&queue("work")).await.unwrap().depth.leased > 0;
                expect_whole(&broker, leased.then_some(receipt)).await;
            };
            world.live(check).unwrap();
            if started {
                break;
            }
        }
    }
}

#[test]
fn the_newest_fixture_has_every_kind_of_record() {
    let mut kinds = HashSet::new();
    let recovery = Recovery::begin(Arc::new(load(FORMAT_VERSION, 0).0.disk)).unwrap();
    recovery.replay(0, |record, _| kinds.extend([std::mem::discriminant(&record)])).unwrap();
    assert_eq!(kinds.len(), 9);
}

#[test]
#[ignore = "it adds a fixture to the source tree"]
fn write_the_fixture() {
    let mut world = World::new(0);
    let make = async |broker: Arc<Embedded>| {
        let receipt = fill(&broker).await;
        broker.close().await.unwrap();
        receipt
    };
    let receipt = world.live(make).unwrap();
    let directory = directory(FORMAT_VERSION);
    fs::create_dir(&directory).expect("a fixture that exists is never written again");
    for (name, bytes) in world.disk.contents().into_iter().filter(|(name, _)| name != "reserve") {
        fs::write(directory.join(name), bytes).unwrap();
    }
    fs::write(directory.join("receipt.txt"), receipt.0).unwrap();
}
