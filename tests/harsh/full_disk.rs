//! A file system that really fills up.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

struct Tmpfs(PathBuf);

impl Tmpfs {
    fn mount(path: PathBuf) -> Self {
        fs::create_dir(&path).unwrap();
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=16m", "tmpfs"])
            .arg(&path)
            .status();
        assert!(mount.unwrap().success(), "mounting a tmpfs needs root");
        Self(path)
    }
}

impl Drop for Tmpfs {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

async fn on_a_small_disk() -> (Gateway, Tmpfs) {
    let launch = Launch::configured("");
    let disk = Tmpfs::mount(launch.path("data"));
    (Gateway::launch(launch).await, disk)
}

fn lines(size: usize, count: usize) -> String {
    format!("{}\n", "x".repeat(size)).repeat(count)
}

/// Returns how many messages were accepted.
async fn fill(queue: &Destination, size: usize, at_once: usize) -> usize {
    let lines = lines(size, at_once);
    for batches in 0..1000 {
        let answer = queue.send_lines(&lines).await;
        if answer.status != 200 {
            assert_eq!(answer.problem("storage-full").json()["jmsStatus"], 30);
            return batches * at_once;
        }
    }
    panic!("the disk never filled up");
}

async fn drain_one_by_one(gateway: &Gateway, queue: &Destination, count: usize) {
    for _ in 0..count {
        gateway.settle("ack", &queue.lease().await.ok().receipt()).await.no_content();
    }
    queue.assert_nothing_ready().await;
}

async fn until_sends_work(queue: &Destination) {
    eventually("sends work again", async || queue.send("again").await.status == 200).await;
}

#[tokio::test]
async fn it_refuses_sends_can_be_drained_and_recovers_with_no_restart() {
    let (gateway, _disk) = on_a_small_disk().await;
    let (queue, old) = (gateway.queue(), gateway.queue());
    old.send("never received").await.ok();
    let accepted = fill(&queue, 2000, 50).await;
    assert!(accepted > 6000, "{accepted}");
    gateway.get("/readyz").await.problem("storage-full");
    drain_one_by_one(&gateway, &queue, accepted).await;
    until_sends_work(&queue).await;
    gateway.get("/readyz").await.ok();
    old.poll().await.carries("never received");
}

#[tokio::test]
async fn it_restarts_and_drains_on_a_disk_that_something_else_has_filled() {
    let (mut gateway, disk) = on_a_small_disk().await;
    let queue = gateway.queue();
    queue.send_lines("x\n".repeat(500)).await.counts(500);
    let filler = disk.0.join("filler");
    fs::write(&filler, vec![1; 16 << 20]).unwrap_err();
    gateway.crash_and_restart().await;
    let accepted = fill(&queue, 2000, 50).await;
    drain_one_by_one(&gateway, &queue, 500 + accepted).await;
    fs::remove_file(filler).unwrap();
    until_sends_work(&queue).await;
}

#[tokio::test]
async fn a_purge_of_tiny_messages_behind_a_backlog_does_not_use_up_the_reserve() {
    let (gateway, _disk) = on_a_small_disk().await;
    let (kept, queue) = (gateway.queue(), gateway.queue());
    for _ in 0..40 {
        kept.send_lines(lines(2000, 50)).await.ok();
    }
    let accepted = fill(&queue, 1, 2000).await;
    queue.purge().await.counts(accepted);
    until_sends_work(&queue).await;
    assert_eq!(kept.drain().await.len(), 2000);
}
