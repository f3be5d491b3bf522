//! Backups, and restoring them.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::SMALL_SEGMENTS;
use crate::support::*;

async fn back_up(gateway: &Gateway) -> Result<String, String> {
    let url = format!("http://{}", gateway.address());
    gateway.launch.run(["backup", "--url", &url, "copy"]).await
}

async fn restore_in_place(gateway: &mut Gateway) {
    gateway.kill().await;
    fs::remove_dir_all(gateway.data()).unwrap();
    gateway.launch.run(["restore", "--data", "data", "copy"]).await.unwrap();
    gateway.resume().await;
}

#[tokio::test]
async fn a_backup_under_load_holds_every_message_confirmed_before_it() {
    let mut gateway = Gateway::embedded(SMALL_SEGMENTS).await;
    let (kept, churned) = (gateway.queue(), gateway.queue());
    let confirmed = Arc::new(Mutex::new(BTreeSet::new()));
    let mut load = tokio::task::JoinSet::new();
    for sender in 0..4 {
        let (kept, churned, confirmed) = (kept.clone(), churned.clone(), confirmed.clone());
        load.spawn(async move {
            for number in 0..100_000 {
                let body = format!("{sender}-{number}");
                kept.send(&body).await.ok();
                confirmed.lock().insert(body);
                // Garbage, so that segments are being emptied and deleted during the backup.
                churned.send("x".repeat(20_000)).await.ok();
                churned.poll().await;
            }
        });
    }
    eventually("there is a backlog", async || confirmed.lock().len() > 300).await;
    let before = confirmed.lock().clone();
    back_up(&gateway).await.unwrap();
    load.shutdown().await;

    restore_in_place(&mut gateway).await;
    let restored = kept.drain().await;
    let distinct: BTreeSet<_> = restored.iter().cloned().collect();
    assert_eq!(distinct.len(), restored.len());
    assert_eq!(before.difference(&distinct).count(), 0);
}

#[tokio::test]
async fn settings_subscriptions_and_keys_are_restored_but_acknowledged_messages_are_not() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue().declared(json!({ "maxDeliveries": 3 })).await;
    let topic = gateway.topic();
    let subscription = topic.subscribe("s").await;
    topic.send("published").await.ok();
    let receipt = queue.send_and_hold("acknowledged").await;
    gateway.settle("ack", &receipt).await.no_content();
    queue.send_and_hold("leased").await;
    queue.send("once").key("k").await.ok();
    back_up(&gateway).await.unwrap();

    restore_in_place(&mut gateway).await;
    queue.send("once").key("k").await.ok().has("JMS-Duplicate", "true");
    assert_eq!(queue.describe().await.json()["settings"]["maxDeliveries"], 3);
    assert_eq!(queue.drain().await, ["leased", "once"]);
    assert_eq!(subscription.drain().await, ["published"]);

    let files = fs::read_dir(gateway.data()).unwrap().map(|entry| entry.unwrap().path());
    for path in files.chain([gateway.data(), gateway.launch.path("copy")]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[tokio::test]
async fn a_restore_refuses_a_directory_that_is_in_use_or_not_empty() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    back_up(&gateway).await.unwrap();
    queue.send("newer").await.ok();
    let refusal = gateway.launch.run(["restore", "--data", "data", "copy"]).await.unwrap_err();
    assert!(refusal.contains("another process is using it"), "{refusal}");
    gateway.kill().await;
    for directory in ["data", "."] {
        let refusal =
            gateway.launch.run(["restore", "--data", directory, "copy"]).await.unwrap_err();
        assert!(refusal.contains("not empty"), "{refusal}");
    }
    gateway.resume().await;
    assert_eq!(queue.drain().await, ["newer"]);
}

#[tokio::test]
async fn a_backup_that_is_not_whole_restores_nothing() {
    let gateway = Gateway::embedded("").await;
    gateway.queue().send("text").await.ok();
    back_up(&gateway).await.unwrap();
    let whole = fs::read(gateway.launch.path("copy")).unwrap();
    let mut flipped = whole.clone();
    flipped[40] ^= 1;
    let cut = whole[..whole.len() - 8].to_vec();
    for (bytes, cause) in
        [(flipped, "checksum"), (cut, "cut short"), (b"{}".to_vec(), "not a jmsgate backup")]
    {
        fs::write(gateway.launch.path("bad"), bytes).unwrap();
        let refusal = gateway.launch.run(["restore", "--data", "new", "bad"]).await.unwrap_err();
        assert!(refusal.contains(cause) && !gateway.launch.path("new").exists(), "{refusal}");
    }
}

#[tokio::test]
async fn a_backup_that_fails_leaves_the_last_one_in_place() {
    let gateway = Gateway::embedded("").await;
    gateway.queue().send("text").await.ok();
    back_up(&gateway).await.unwrap();
    let good = fs::read(gateway.launch.path("copy")).unwrap();
    fs::write(gateway.data().join("0000000001.journal"), []).unwrap();
    back_up(&gateway).await.unwrap_err();
    assert_eq!(fs::read(gateway.launch.path("copy")).unwrap(), good);
}

#[tokio::test]
async fn a_backup_goes_through_a_link_and_replaces_only_a_regular_file() {
    let gateway = Gateway::embedded("").await;
    let [copy, target] = ["copy", "target"].map(|name| gateway.launch.path(name));
    fs::write(&target, "older").unwrap();
    std::os::unix::fs::symlink(&target, &copy).unwrap();
    back_up(&gateway).await.unwrap();
    assert!(copy.is_symlink() && fs::read(&target).unwrap().starts_with(b"jmsgateB"));

    fs::remove_file(&copy).unwrap();
    std::os::unix::net::UnixListener::bind(&copy).unwrap();
    assert!(back_up(&gateway).await.unwrap_err().contains("not a regular file"));
}
