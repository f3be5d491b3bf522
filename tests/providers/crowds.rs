//! Many clients at once. On ActiveMQ, they spread over several connections.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::provider;
use crate::relay::Relay;
use crate::support::*;

const WORKERS: usize = 32;

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{number:05}")).collect()
}

/// Sends each with a request of its own.
async fn send_at_once(queue: &Destination, texts: &[String]) {
    let send = async |texts: &[String]| {
        for text in texts {
            queue.send(text).await.ok();
        }
    };
    join_all(texts.chunks(texts.len().div_ceil(WORKERS)).map(send)).await;
}

fn sorted(mut texts: Vec<String>) -> Vec<String> {
    texts.sort();
    texts
}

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
    let all = numbers(WORKERS * 20 + 2 * (rounds + 1));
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
    assert_eq!(sorted([done, alone].concat()), all);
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
    let done = join_all((0..64).map(work)).await.concat();
    assert_eq!(BTreeSet::from_iter(&done).len(), 64 * 20);
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn workers_that_stop_leave_no_message_out_of_another_gateways_reach() {
    let (one, other) = (Gateway::start().await, Gateway::start().await);
    let (queue, all) = (one.queue(), numbers(WORKERS * 40));
    // They outrun the senders, so their credit often goes unused.
    let (mut done, ()) = tokio::join!(work_off(&one, &queue, 30), send_at_once(&queue, &all));
    let there = other.at(&queue.address);
    while done.len() < all.len() {
        done.push(there.consume().with("wait", "10s").await.ok().text());
    }
    assert_eq!(sorted(done), all);
}

#[tokio::test]
async fn many_receivers_without_leases_get_each_message_once() {
    let mut gateway = Gateway::start().await;
    let (queue, all) = (gateway.queue(), numbers(WORKERS * 20));
    send_at_once(&queue, &all).await;
    let take = async |_| {
        let mut taken = Vec::new();
        for _ in 0..20 {
            taken.push(queue.receive().await.ok().text());
        }
        taken
    };
    assert_eq!(sorted(join_all((0..WORKERS).map(take)).await.concat()), all);
    gateway.restart().await;
    gateway.at(&queue.address).assert_nothing_ready().await;
}

async fn metric(gateway: &Gateway, series: &str) -> f64 {
    metrics::value(&metrics::scrape(gateway).await, series).expect("the series is there")
}

/// As [`last_leases`], and on ActiveMQ over several links. A busy machine may need a few tries.
async fn leases_of_a_crowd(gateway: &Gateway, queue: &Destination) -> Vec<Answer> {
    for _ in 0..10 {
        let kept = last_leases(gateway, queue).await;
        if !provider::is("activemq") {
            return kept;
        }
        // Until the links that hold nothing have closed.
        pause(1500).await;
        if metric(gateway, "amqp_consumers").await > 1.0 {
            return kept;
        }
        gateway.settle_all("ack", &receipts(&kept)).await.ok();
    }
    panic!("the workers always share one link");
}

/// A lease for each worker, taken while the others are acknowledging. Nothing else is left.
async fn last_leases(gateway: &Gateway, queue: &Destination) -> Vec<Answer> {
    let all = numbers(WORKERS * 31);
    send_at_once(queue, &all).await;
    let work = async |worker: usize| {
        let mut done = Vec::new();
        for _ in 0..20 + worker % 10 {
            let job = queue.lease().await.ok();
            gateway.settle("ack", &job.receipt()).await.no_content();
            done.push(job.text());
        }
        (done, queue.lease().await.ok())
    };
    let (done, kept): (Vec<_>, Vec<_>) = join_all((0..WORKERS).map(work)).await.into_iter().unzip();
    let mut seen = [done.concat(), texts(&kept)].concat();
    while seen.len() < all.len() {
        seen.push(queue.receive().await.has("jms-delivery-count", "1").text());
    }
    assert_eq!(sorted(seen), all);
    kept
}

fn texts(jobs: &[Answer]) -> Vec<String> {
    sorted(jobs.iter().map(Answer::text).collect())
}

fn receipts(jobs: &[Answer]) -> Vec<String> {
    jobs.iter().map(Answer::receipt).collect()
}

#[tokio::test]
async fn a_transaction_of_a_crowds_leases_is_done_whole_or_ends_them_all() {
    let gateway = Gateway::start().await;
    needs!(gateway, "transactions");
    let (queue, results) = (gateway.queue(), gateway.queue());
    let mut kept = leases_of_a_crowd(&gateway, &queue).await;
    let finish = |jobs: &[Answer]| {
        let send = [json!({ "destination": results.address, "body": "sum" })];
        gateway.transaction(json!({ "ack": receipts(jobs), "send": send }))
    };
    let mut answer = finish(&kept).await;
    if provider::is("activemq") && answer.status != 200 {
        answer.problem("lease-lost").naming("receive the messages again");
        results.assert_nothing_ready().await;
        let before = texts(&kept);
        for job in &mut kept {
            *job = queue.lease().await.has("jms-delivery-count", "1");
        }
        assert_eq!(texts(&kept), before);
        answer = finish(&kept).await;
    }
    answer.ok();
    assert_eq!(results.drain().await, ["sum"]);
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_crowds_leases_are_browsed_in_one_order_and_purged_while_they_rest() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let kept = leases_of_a_crowd(&gateway, &queue).await;
    if gateway.has_all(&["browse"]).await {
        let pages = queue.browse().with("max", 5).pages("messages").await;
        assert_eq!(sorted(bodies(&pages.concat())), texts(&kept));
    }
    gateway.settle_all("release", &receipts(&kept)).with("delay", "1h").await.ok();
    queue.purge().await.counts(WORKERS);
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn each_of_a_crowds_leases_has_taken_effect_when_it_is_answered() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let kept = leases_of_a_crowd(&gateway, &queue).await;
    let (released, rest) = kept.split_at(WORKERS / 2);
    let (rejected, lapsing) = rest.split_at(WORKERS / 4);
    for job in released {
        gateway.settle("release", &job.receipt()).await.no_content();
        let again = if provider::is("activemq") { queue.poll() } else { queue.receive() };
        again.await.carries(job.text()).has("jms-delivery-count", "2");
    }
    gateway.settle_all("reject", &receipts(rejected)).await.ok();
    assert_eq!(sorted(queue.dead_letters().drain().await), texts(rejected));
    for job in lapsing {
        gateway.settle("extend", &job.receipt()).with("lease", "1s").await.no_content();
    }
    let again = join_all(lapsing.iter().map(async |_| queue.receive().await.ok())).await;
    assert_eq!(texts(&again), texts(lapsing));
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn losing_further_connections_ends_only_their_leases() {
    if !provider::is("activemq") {
        return; // The only one that has any.
    }
    let relay = Relay::start().await;
    let gateway = provider::gateway_at(&relay.url, "").await;
    let queue = gateway.queue();
    let kept = leases_of_a_crowd(&gateway, &queue).await;
    relay.cut_all_but_the_oldest();
    eventually("one is left", async || metric(&gateway, "amqp_connections").await == 1.0).await;
    assert_eq!(metric(&gateway, "amqp_connections_lost_total").await, 0.0);

    let mut lost = Vec::new();
    for job in &kept {
        let answer = gateway.settle("ack", &job.receipt()).await;
        if answer.status != 204 {
            answer.problem("lease-lost");
            lost.push(job.text());
        }
    }
    assert!(!lost.is_empty());
    let again = join_all(lost.iter().map(async |_| queue.receive().await.ok())).await;
    assert_eq!(texts(&again), sorted(lost));
    let more = numbers(WORKERS * 10);
    send_at_once(&queue, &more).await;
    assert_eq!(sorted(work_off(&gateway, &queue, 10).await), more);
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_long_group_that_begins_amid_many_workers_holds_up_nothing_behind_it() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups");
    let queue = gateway.queue();
    let plain = || std::iter::repeat_n(json!({ "body": "plain" }), WORKERS * 20);
    let group = (0..600).map(|n| json!({ "body": n.to_string(), "group": "long" }));
    queue.send_batch(plain().chain(group).chain(plain()).collect()).await.ok();
    let work = async |_| {
        for _ in 0..40 {
            let mut job = queue.lease().await.ok();
            if job.text() == "0" {
                job = queue.lease().await.ok();
            }
            gateway.settle("ack", &job.carries("plain").receipt()).await.no_content();
        }
    };
    join_all((0..WORKERS).map(work)).await;
}

#[tokio::test]
async fn many_responders_answer_many_callers() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let call = async |caller: usize| {
        for number in 0..10 {
            let text = format!("{caller}-{number}");
            queue.ask(&text).with("persistent", true).await.carries(&text);
        }
    };
    let respond = async |_| {
        for _ in 0..10 {
            let request = queue.lease().await.ok();
            gateway.reply(&request, &request.text()).await.ok();
        }
    };
    tokio::join!(join_all((0..WORKERS).map(call)), join_all((0..WORKERS).map(respond)));
    queue.assert_nothing_ready().await;
}
