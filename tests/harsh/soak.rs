//! Steady work for 20 minutes, behind one message that nobody receives.

use std::fs;
use std::time::{Duration, Instant};

use crate::support::*;
use crate::{MIB, memory};

const MINUTES: usize = 20;

fn disk_use(gateway: &Gateway) -> usize {
    let files =
        fs::read_dir(gateway.data()).unwrap().filter_map(|entry| entry.ok()?.metadata().ok());
    files.map(|file| file.len() as usize).sum::<usize>() / MIB
}

#[tokio::test]
#[ignore = "it takes 20 minutes"]
async fn memory_and_disk_use_stay_level() {
    let gateway = Gateway::embedded("").await;
    let (old, queue, topic) = (gateway.queue(), gateway.queue(), gateway.topic());
    let subscription = topic.subscribe("s").await;
    old.send("never received").await.ok();
    let lines = format!("{}\n", "x".repeat(20_000)).repeat(10);
    let (mut peaks, mut messages) = (Vec::new(), 0);
    for minute in 0..MINUTES {
        let (end, mut peak) = (Instant::now() + Duration::from_secs(60), (0, 0));
        while Instant::now() < end {
            let id = unique_name();
            queue.send_lines(&lines).with("correlation-id", &id).with("ttl", "1h").await.counts(10);
            let selector = format!("JMSCorrelationID = '{id}'");
            let leased = queue.lease().with("selector", selector).await.ok().receipt();
            gateway.settle("release", &leased).await.no_content();
            queue.purge().await.ok();
            topic.send("published").with("group", &id).await.ok();
            gateway.settle("ack", &subscription.hold("published").await).await.no_content();
            messages += 11;
            peak = (peak.0.max(memory(&gateway, "VmRSS")), peak.1.max(disk_use(&gateway)));
            pause(50).await;
        }
        println!(
            "minute {minute}: {messages} messages, {} MiB of memory, {} MiB of disk",
            peak.0, peak.1
        );
        peaks.push(peak);
    }
    let highest =
        |peaks: &[(usize, usize)]| peaks.iter().fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)));
    let (early, late) = (highest(&peaks[..5]), highest(&peaks[5..]));
    assert!(late.0 <= early.0 * 11 / 10 && late.1 <= early.1 * 11 / 10, "{early:?}, then {late:?}");
    old.poll().await.carries("never received");
}
