//! Damaged data is reported, never skipped, and `repair` recovers the rest.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use super::SMALL_SEGMENTS;
use super::disk::{send_4_mib, until_space_is_freed};
use crate::support::*;

const BLOCK: usize = 4096;
/// With small segments, a frame for each of these makes segments of 15, 15 and 10.
const SENT: usize = 40;

fn body(number: usize) -> String {
    format!("message {number}")
}

async fn stopped_gateway() -> (Gateway, Destination) {
    let mut gateway = Gateway::embedded(SMALL_SEGMENTS).await;
    let queue = gateway.queue();
    for number in 0..SENT {
        queue.send(body(number)).await.ok();
    }
    stop(&mut gateway).await;
    (gateway, queue)
}

async fn stop(gateway: &mut Gateway) {
    gateway.signal(Signal::TERM);
    gateway.exits_cleanly().await;
}

fn segment(gateway: &Gateway, number: u32) -> PathBuf {
    gateway.data().join(format!("{number:010}.journal"))
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn flip_in(path: &Path, text: &str) {
    edit(path, |bytes| {
        let at = memchr::memmem::find(bytes, text.as_bytes()).unwrap();
        bytes[at] ^= 1;
    });
}

fn contents(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Expects start and `verify` to report `damage`. Then repairs, serves the result, and returns
/// what `repair` said.
async fn report_and_repair(gateway: &mut Gateway, damage: &str) -> String {
    let before = contents(&gateway.data());
    let refusal = gateway.launch.refusal().await;
    assert!(refusal.contains(damage) && refusal.contains("jmsgate repair"), "{refusal}");
    let verdict = gateway.launch.run(["verify", "--data", "data"]).await.unwrap_err();
    assert!(verdict.contains(damage), "{verdict}");
    let report = gateway.launch.run(["repair", "--data", "data", "repaired"]).await.unwrap();
    assert!(contents(&gateway.data()) == before, "the damaged directory has changed");
    fs::remove_dir_all(gateway.data()).unwrap();
    fs::rename(gateway.launch.path("repaired"), gateway.data()).unwrap();
    gateway.resume().await;
    report
}

fn all_but(lost: std::ops::Range<usize>) -> Vec<String> {
    (0..SENT).filter(|number| !lost.contains(number)).map(body).collect()
}

#[tokio::test]
async fn a_flipped_byte_costs_one_message() {
    let (mut gateway, queue) = stopped_gateway().await;
    flip_in(&segment(&gateway, 2), &body(16));
    let report =
        report_and_repair(&mut gateway, "0000000002.journal is damaged at offset 8192").await;
    assert!(report.contains("not recovered: 0000000002.journal at offset 8192"), "{report}");
    assert_eq!(queue.drain().await, all_but(16..17));
}

#[tokio::test]
async fn the_rest_of_a_damaged_batch_is_recovered() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    queue.send_lines("first\nsecond\nthird").await.counts(3);
    stop(&mut gateway).await;
    flip_in(&segment(&gateway, 1), "second");
    let report =
        report_and_repair(&mut gateway, "0000000001.journal is damaged at offset 4096").await;
    assert!(report.contains("intact messages taken from it: 2"), "{report}");
    assert_eq!(queue.drain().await, ["first", "third"]);
}

#[tokio::test]
async fn what_follows_a_lost_block_in_a_batch_is_set_aside_unless_it_was_acknowledged() {
    let mut gateway = Gateway::embedded("").await;
    let (queue, doubtful) = (gateway.queue(), gateway.at("queue/DLQ.repair"));
    let sent: Vec<_> = (0..200).map(|number| format!("{:<100}", body(number))).collect();
    queue.send_lines(sent.join("\n")).await.counts(200);
    let receipts = column(&queue.lease().with("max", 200).await.messages(), "receipt");
    gateway.settle_all("ack", &receipts[150..]).await.ok();
    stop(&mut gateway).await;
    edit(&segment(&gateway, 1), |bytes| bytes[2 * BLOCK..3 * BLOCK].fill(0));
    let report = report_and_repair(&mut gateway, "is damaged at offset 4096").await;
    assert!(report.contains("look for those in queue/DLQ.repair"), "{report}");

    let before = queue.drain().await;
    let why = json!({ "dlqReason": "repair", "dlqOrigin": queue.address });
    assert_eq!(doubtful.browse_all().await[0]["properties"], why);
    doubtful.move_messages().await.ok();
    let after = queue.drain().await;
    assert!(sent.starts_with(&before) && sent[..150].ends_with(&after), "{before:?} {after:?}");
    // Each takes over 150 bytes, and the two at the ends of the block are partly in it.
    assert!(150 - before.len() - after.len() <= BLOCK / 150 + 2, "{before:?} {after:?}");
}

#[tokio::test]
async fn a_truncated_segment_costs_what_was_cut_off() {
    let (mut gateway, queue) = stopped_gateway().await;
    edit(&segment(&gateway, 3), |bytes| bytes.truncate(8 * BLOCK + 30));
    let report =
        report_and_repair(&mut gateway, "0000000003.journal is damaged at offset 32768").await;
    assert!(report.contains("at offset 32768: the file is cut short"), "{report}");
    assert_eq!(queue.drain().await, all_but(37..40));
}

#[tokio::test]
async fn a_missing_segment_costs_its_own_messages() {
    for (number, lost) in [(1, 0..15), (2, 15..30), (3, 30..40)] {
        let (mut gateway, queue) = stopped_gateway().await;
        fs::remove_file(segment(&gateway, number)).unwrap();
        let damage = format!("{number}.journal is damaged at offset 0: the file is missing");
        let report = report_and_repair(&mut gateway, &damage).await;
        assert!(report.contains(&format!("{number}.journal at offset 0: the file is missing")));
        assert_eq!(queue.drain().await, all_but(lost));
    }
}

#[tokio::test]
async fn a_lost_manifest_and_header_cost_nothing() {
    let (mut gateway, queue) = stopped_gateway().await;
    edit(&gateway.data().join("manifest"), |bytes| bytes[20] ^= 1);
    edit(&segment(&gateway, 2), |bytes| bytes[..BLOCK].fill(0));
    report_and_repair(&mut gateway, "manifest is damaged").await;
    assert_eq!(queue.drain().await, all_but(0..0));
}

#[tokio::test]
async fn damage_after_the_start_is_not_delivered_and_blocks_nothing() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    queue.fill(&[&body(0), &body(1)]).await;
    // So that they are no longer in memory.
    gateway.restart().await;
    flip_in(&segment(&gateway, 1), &body(0));
    queue.poll().await.problem("broker-unavailable").naming("0000000001.journal");
    queue.poll().await.carries(body(1));
}

#[tokio::test]
async fn an_unreadable_message_keeps_its_disk_space_and_says_so_until_it_is_purged() {
    let mut gateway = Gateway::embedded(SMALL_SEGMENTS).await;
    let (queue, other, busy) = (gateway.queue(), gateway.queue(), gateway.queue());
    queue.fill(&[&body(0), &body(1)]).await;
    other.send("kept").await.ok();
    gateway.restart().await;
    flip_in(&segment(&gateway, 1), &body(0));
    send_4_mib(&busy).await;
    busy.purge().await.ok();
    let complaint = format!(
        "can't reclaim disk space: a message of {} can't be read: 0000000001.journal is damaged",
        queue.address
    );
    eventually("it is logged", async || gateway.log().contains(&complaint)).await;
    queue.browse().await.problem("broker-unavailable").naming("receive the others there and purge");

    assert_eq!(bodies(&queue.receive().with("max", 10).await.messages()), [body(1)]);
    queue.until_it_shows(json!({ "leased": 0 })).await;
    queue.purge().await.counts(1);
    until_space_is_freed(&gateway).await;
    gateway.restart().await;
    assert_eq!(other.drain().await, ["kept"]);
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched_by_every_command() {
    let (gateway, _) = stopped_gateway().await;
    fs::remove_file(gateway.data().join("lock")).unwrap();
    edit(&gateway.data().join("manifest"), |bytes| bytes[8] = 200);
    let before = contents(&gateway.data());
    for refusal in [
        gateway.launch.refusal().await,
        gateway.launch.run(["verify", "--data", "data"]).await.unwrap_err(),
        gateway.launch.run(["repair", "--data", "data", "repaired"]).await.unwrap_err(),
    ] {
        assert!(refusal.contains("version 200"), "{refusal}");
    }
    assert!(contents(&gateway.data()) == before);
}

#[tokio::test]
async fn verify_counts_a_sound_directory_and_refuses_any_other() {
    let (mut gateway, _) = stopped_gateway().await;
    let verdict = gateway.launch.run(["verify", "--data", "data"]).await.unwrap();
    assert_eq!(verdict, "data is sound. Destinations: 1. Messages: 40.\n");
    for other in ["typo", "."] {
        let refusal = gateway.launch.run(["verify", "--data", other]).await.unwrap_err();
        assert!(refusal.contains("no jmsgate data"), "{refusal}");
    }
    gateway.resume().await;
    let refusal = gateway.launch.run(["verify", "--data", "data"]).await.unwrap_err();
    assert!(refusal.contains("another process is using it"), "{refusal}");
}
