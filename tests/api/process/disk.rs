//! The data directory: who may use it, and how much room it takes.

use std::fs;
use std::path::PathBuf;

use super::SMALL_SEGMENTS;
use crate::support::*;

fn files(gateway: &Gateway) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(gateway.data()).expect("list the data directory");
    entries.map(|entry| entry.expect("an entry").path())
}

pub fn segments(gateway: &Gateway) -> Vec<PathBuf> {
    files(gateway).filter(|path| path.extension().is_some_and(|end| end == "journal")).collect()
}

fn journal_size(gateway: &Gateway) -> usize {
    // A segment may be freed between the listing and the look at it.
    let sizes = segments(gateway).into_iter().filter_map(|path| fs::metadata(path).ok());
    sizes.map(|metadata| metadata.len() as usize).sum()
}

pub async fn send_4_mib(destination: &Destination) {
    let lines = format!("{}\n", "x".repeat(4 * KIB)).repeat(16);
    for _ in 0..64 {
        destination.send_lines(&lines).await.counts(16);
    }
}

pub async fn until_space_is_freed(gateway: &Gateway) {
    eventually("the journal shrinks", async || journal_size(gateway) < MIB).await;
}

#[tokio::test]
async fn a_drain_frees_the_disk_and_keeps_what_still_lives_there() {
    let mut gateway = Gateway::embedded(SMALL_SEGMENTS).await;
    let (topic, busy) = (gateway.topic(), gateway.queue());
    let subscription = topic.subscribe("s").await;
    topic.send("old event").await.ok();
    let old = gateway.queue().declared(json!({ "maxDeliveries": 7 })).await;
    let keyed = old.send("old").key("k");
    let id = keyed.clone().await.ok().id();
    gateway.settle("release", &old.hold("old").await).await.no_content();

    send_4_mib(&busy).await;
    old.send("newer").await.ok();
    assert!(journal_size(&gateway) >= 4 * MIB);
    assert_eq!(busy.drain().await.len(), 1024);
    until_space_is_freed(&gateway).await;
    assert_eq!(bodies(&old.browse_all().await), ["old", "newer"]);

    gateway.crash_and_restart().await;
    busy.assert_nothing_ready().await;
    keyed.await.has("JMS-Duplicate", "true");
    assert_eq!(old.describe().await.json()["settings"]["maxDeliveries"], 7);
    old.poll().await.carries("old").has("JMS-Message-Id", &id).has("JMS-Delivery-Count", "2");
    assert_eq!(old.drain().await, ["newer"]);
    assert_eq!(subscription.drain().await, ["old event"]);
}

#[tokio::test]
async fn purging_and_deleting_free_the_disk_around_a_leased_message() {
    let gateway = Gateway::embedded(SMALL_SEGMENTS).await;
    let (held, queue) = (gateway.queue(), gateway.queue());
    let receipt = held.send_and_hold("held").await;
    for removal in [queue.purge(), queue.delete().with("force", true)] {
        send_4_mib(&queue).await;
        assert!(removal.await.status < 300);
        until_space_is_freed(&gateway).await;
    }
    gateway.settle("release", &receipt).await.no_content();
    held.poll().await.carries("held");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_segment_that_was_read_from_is_closed_when_it_is_freed() {
    let mut gateway = Gateway::embedded(SMALL_SEGMENTS).await;
    let queue = gateway.queue();
    send_4_mib(&queue).await;
    gateway.restart().await;
    let queue = gateway.at(&queue.address);
    queue.poll().await.ok();
    queue.purge().await.counts(1023);
    until_space_is_freed(&gateway).await;
    let open = fs::read_dir(format!("/proc/{}/fd", gateway.pid().as_raw_pid())).unwrap();
    for file in open.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok()) {
        assert!(!file.to_string_lossy().ends_with(".journal (deleted)"), "{file:?}");
    }
}

#[tokio::test]
async fn a_message_held_by_100_subscriptions_is_stored_once() {
    let mut gateway = Gateway::embedded(SMALL_SEGMENTS).await;
    let topic = gateway.topic();
    let mut subscriptions = Vec::new();
    for n in 0..100 {
        subscriptions.push(topic.subscribe(&format!("s{n}")).await);
    }
    let (before, body) = (journal_size(&gateway), noise(MIB));
    topic.produce().body(&body).await.ok();
    gateway.crash_and_restart().await;
    let growth = journal_size(&gateway).saturating_sub(before);
    assert!(growth < 3 * MIB, "the journal grew by {growth} bytes");

    let last = subscriptions.pop().unwrap();
    subscriptions.pop().unwrap().poll().await.carries(&body);
    for subscription in subscriptions {
        subscription.purge().await.counts(1);
    }
    last.poll().await.carries(&body);
}

#[tokio::test]
async fn a_backlog_larger_than_the_cache_is_read_from_disk() {
    for direct_io in [true, false] {
        let config = format!("{SMALL_SEGMENTS}cache-size = '64KiB'\ndirect-io = {direct_io}");
        let gateway = Gateway::embedded(&config).await;
        let queue = gateway.queue();
        // Around the sizes of a sector, a page and a segment.
        let sizes = [1, 511, 512, 513, 4095, 4096, 4097, 64 * KIB, 300 * KIB, 2, 100 * KIB];
        for size in sizes {
            queue.produce().body(noise(size)).await.ok();
        }
        for size in sizes {
            queue.poll().await.carries(noise(size));
        }
    }
}

#[tokio::test]
async fn names_never_become_file_names() {
    let gateway = Gateway::embedded("").await;
    for name in ["manifest", "lock", "telltale", "telltale/below"] {
        gateway.at(format!("queue/{name}")).send(name).await.ok();
    }
    for path in files(&gateway) {
        assert!(path.is_file() && !path.to_string_lossy().contains("telltale"), "{path:?}");
    }
    assert_eq!(gateway.at("queue/manifest").drain().await, ["manifest"]);
}

#[tokio::test]
async fn a_second_process_is_refused_the_data_directory() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    queue.send("before").await.ok();
    let refusal = gateway.launch.refusal().await;
    assert!(refusal.contains("data") && refusal.contains("another"), "{refusal}");
    queue.send("after").await.ok();
    gateway.crash_and_restart().await;
    assert_eq!(queue.drain().await, ["before", "after"]);
}
