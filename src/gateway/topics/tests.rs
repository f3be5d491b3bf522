//! What takes a quarter of an hour, or a broker that fails, on a paused clock.

use std::future::ready;
use std::time::Duration;

use tokio::time::sleep;

use super::*;
use crate::message::{Address, Message, MessageId, Timestamp};

const MINUTE: Duration = Duration::from_secs(60);

struct Rig {
    windows: Windows,
    sinks: foldhash::HashMap<&'static str, Sink>,
}

impl Rig {
    fn new(bytes: usize, windows: usize) -> Self {
        Self {
            windows: Windows::new(TopicLimits { bytes, windows }, ""),
            sinks: Default::default(),
        }
    }

    async fn open(&mut self, topic: &'static str) -> Result<Reader> {
        let listen = |sink| {
            self.sinks.insert(topic, sink);
            ready(Ok(Box::new(()) as Guard))
        };
        self.windows.open(&Pattern::new(topic)?, &CancellationToken::new(), listen).await
    }

    fn publish(&self, topic: &str, bytes: usize) {
        let address = Address::parse(&format!("topic/{topic}")).unwrap();
        let message = Message::new(MessageId::generate(), address, Timestamp::now());
        self.sinks[topic](&Arc::new(Message { body: vec![b'x'; bytes].into(), ..message }));
    }

    fn windows_and_bytes(&self) -> (usize, usize) {
        self.windows.0.lock().windows_and_bytes()
    }
}

async fn sizes(reader: &mut Reader) -> Result<Vec<usize>> {
    let entries = reader.take(None, 1000, usize::MAX).await?;
    reader.events(entries.clone()).await?;
    Ok(entries.iter().map(|entry| entry.message.body.len()).collect())
}

#[tokio::test(start_paused = true)]
async fn a_message_is_kept_for_fifteen_minutes() {
    let mut rig = Rig::new(1 << 20, 1);
    let (mut prompt, mut late) = (rig.open("t").await.unwrap(), rig.open("t").await.unwrap());
    rig.publish("t", 1);
    sleep(15 * MINUTE - Duration::from_secs(1)).await;
    rig.publish("t", 2);
    assert_eq!(sizes(&mut prompt).await, Ok(vec![1, 2]));
    sleep(MINUTE).await;
    assert_eq!(sizes(&mut late).await, Err(gap()));
    assert_eq!(sizes(&mut late).await, Ok(vec![2]));
    sleep(60 * MINUTE).await;
    assert_eq!(sizes(&mut prompt).await, Ok(vec![]), "a reader that missed nothing finds no gap");
    assert_eq!(rig.windows_and_bytes(), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_window_outlives_its_last_reader_by_fifteen_minutes() {
    let mut rig = Rig::new(1 << 20, 1);
    let cursor = rig.open("t").await.unwrap().cursor();
    for _ in 0..2 {
        sleep(14 * MINUTE).await;
        assert_eq!(rig.open("t").await.unwrap().seek(cursor), Ok(()));
    }
    sleep(14 * MINUTE).await;
    rig.publish("t", 1);
    sleep(2 * MINUTE).await;
    assert_eq!(rig.windows_and_bytes(), (0, 0));
    assert_eq!(rig.open("t").await.unwrap().seek(cursor), Err(gap()));
}

#[tokio::test]
async fn a_feed_that_the_broker_lost_is_a_gap() {
    let mut rig = Rig::new(1 << 20, 1);
    let mut reader = rig.open("t").await.unwrap();
    rig.sinks.clear();
    reader.more().await;
    assert_eq!(sizes(&mut reader).await, Err(gap()));
    assert_eq!(rig.open("t").await.unwrap().seek(reader.cursor()), Err(gap()));
}

#[tokio::test]
async fn a_feed_that_never_started_leaves_nothing_behind() {
    let (rig, down) = (Rig::new(1 << 20, 1), Kind::BrokerUnavailable.because("down"));
    let (topics, stopping) = (Pattern::new("t").unwrap(), CancellationToken::new());
    let opened = rig.windows.open(&topics, &stopping, |_| ready(Err(down.clone()))).await;
    assert_eq!(opened.err(), Some(down));
    assert_eq!(rig.windows_and_bytes(), (0, 0));
}

#[tokio::test]
async fn only_the_newest_message_is_beyond_the_budget() {
    let mut rig = Rig::new(100_000, 2);
    let (mut quiet, mut busy) = (rig.open("q").await.unwrap(), rig.open("b").await.unwrap());
    rig.publish("q", 10);
    let mut random = fastrand::Rng::with_seed(1);
    for size in std::iter::repeat_with(|| 1 << random.u32(0..19)).take(300) {
        rig.publish("b", size);
        assert_eq!(sizes(&mut busy).await, Ok(vec![size]));
        assert!(rig.windows_and_bytes().1 <= 100_000);
    }
    assert_eq!(sizes(&mut quiet).await, Ok(vec![10]));
}

#[tokio::test]
async fn the_events_that_a_late_stream_writes_count_and_cost_it_no_message() {
    let mut rig = Rig::new(1 << 20, 1);
    let (mut late, _other) = (rig.open("t").await.unwrap(), rig.open("t").await.unwrap());
    (0..100).for_each(|_| rig.publish("t", 9000));
    let before = rig.windows_and_bytes().1;
    for _ in 0..100 {
        let entries = late.take(None, 1, 0).await.unwrap();
        assert!(late.events(entries).await.unwrap().len() > 9000);
        assert!((before + 1..=1 << 20).contains(&rig.windows_and_bytes().1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_ages_out_whole() {
    let mut rig = Rig::new(1 << 30, 1);
    let _reader = rig.open("t").await.unwrap();
    (0..5000).for_each(|_| rig.publish("t", 1));
    sleep(15 * MINUTE + Duration::from_secs(1)).await;
    assert_eq!(rig.windows_and_bytes(), (1, 0));
}
