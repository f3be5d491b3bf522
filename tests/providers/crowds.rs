//! Many workers at once.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::support::*;

const WORKERS: usize = 32;

/// Leases and acknowledges one message at a time, `each` for each worker.
async fn work_off(gateway: &Gateway, queue: &Destination, each: usize) -> Vec<String> {
    let done = Mutex::new(Vec::new());
    let work = async |_| {
        for _ in 0..each {
            let job = queue.lease().await.ok();
            done.lock().push(job.text());
            gateway.settle("ack", &job.receipt()).await.no_content();
        }
    };
    join_all((0..WORKERS).map(work)).await;
    done.into_inner()
}

#[tokio::test]
async fn groups_keep_their_order_among_many_workers() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups");
    let queue = gateway.queue();
    // Those with no group come first, so the workers are in full swing when the groups begin.
    let message = |n: usize| match n.checked_sub(WORKERS * 10) {
        None => json!({ "body": "plain" }),
        Some(n) => json!({ "body": format!("{}:{n:04}", n % 8), "group": format!("g{}", n % 8) }),
    };
    queue.send_batch((0..WORKERS * 20).map(message).collect()).await.ok();
    let done = work_off(&gateway, &queue, 20).await;
    for group in 0..8 {
        let its = Vec::from_iter(done.iter().filter(|job| job.starts_with(&format!("{group}:"))));
        assert!(its.len() == WORKERS * 10 / 8 && its.is_sorted(), "{its:?}");
    }
}

#[tokio::test]
async fn receipts_of_several_receives_share_a_transaction_beside_many_workers() {
    let gateway = Gateway::start().await;
    needs!(gateway, "transactions");
    let (queue, rounds) = (gateway.queue(), 10);
    let all = Vec::from_iter((0..WORKERS * 20 + 2 * (rounds + 1)).map(|n| n.to_string()));
    queue.send_lines(all.join("\n")).await.ok();
    let pair = async || {
        let jobs = [queue.lease().await.ok(), queue.lease().await.ok()];
        gateway.transaction(json!({ "ack": jobs.each_ref().map(Answer::receipt) })).await.ok();
        jobs.map(|job| job.text())
    };
    let mut done = Vec::from(pair().await);
    let pairs = async {
        for _ in 0..rounds {
            done.extend(pair().await);
        }
    };
    let (alone, ()) = tokio::join!(work_off(&gateway, &queue, 20), pairs);
    assert_eq!(BTreeSet::from_iter(done.iter().chain(&alone)), BTreeSet::from_iter(&all));
}

#[tokio::test]
async fn workers_that_come_and_go_get_each_message_once() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let work = async |worker: usize| {
        let mut done = Vec::new();
        for number in 0..20 {
            queue.send(format!("{worker}-{number}")).await.ok();
            // There is a message for each worker that gets here, so none waits for long.
            let first = queue.lease().await.ok();
            gateway.settle("release", &first.receipt()).with("count", false).await.no_content();
            let job = queue.lease().await.ok();
            gateway.settle("ack", &job.receipt()).await.no_content();
            done.push(job.text());
        }
        done
    };
    let done = futures_util::future::join_all((0..64).map(work)).await.concat();
    assert_eq!(std::collections::BTreeSet::from_iter(&done).len(), 64 * 20);
    queue.assert_nothing_ready().await;
}
