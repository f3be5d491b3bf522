//! The broker goes away.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::provider::{control, until_readiness_is};
use crate::support::*;

type Accepted = Arc<Mutex<BTreeSet<String>>>;

async fn keep_sending(to: Destination, sender: usize, accepted: Accepted) {
    for number in 0.. {
        let body = format!("{sender}-{number}");
        let answer = to.send(&body).await;
        if answer.status == 200 {
            accepted.lock().insert(body);
        } else {
            let said = (answer.status, answer.json()["jmsStatus"].as_u64());
            assert!(matches!(said, (503, Some(30)) | (502, Some(31))), "{answer:?}");
            pause(20).await;
        }
    }
}

async fn until_more_are_accepted(accepted: &[Accepted]) {
    for accepted in accepted {
        let before = accepted.lock().len();
        eventually("sends are accepted", async || accepted.lock().len() > before + 200).await;
    }
}

#[tokio::test]
async fn a_broker_that_is_killed_under_load_loses_no_accepted_send_and_no_subscription() {
    let gateway = Gateway::start().await;
    let (queue, topic, held) = (gateway.queue(), gateway.topic(), gateway.queue());
    let (waited_on, idle) = (topic.subscribe("waited-on").await, topic.subscribe("idle").await);
    let receipt = held.send_and_hold("leased").await;
    let waiting = gateway.queue().receive().spawn();
    let (accepted, stop) = ([Accepted::default(), Accepted::default()], CancellationToken::new());
    let mut senders = tokio::task::JoinSet::new();
    for (sender, (to, accepted)) in
        [&queue, &topic].iter().zip(&accepted).cycle().take(16).enumerate()
    {
        let sending = keep_sending((*to).clone(), sender, accepted.clone());
        senders.spawn(stop.clone().run_until_cancelled_owned(sending));
    }
    waited_on.lease().await.ok();

    until_more_are_accepted(&accepted).await;
    control("kill").await;
    until_readiness_is(&gateway, 503).await;
    waiting.await.unwrap().problem("broker-unavailable");
    control("restart").await;
    until_more_are_accepted(&accepted).await;
    stop.cancel();
    senders.join_all().await;

    gateway.settle("ack", &receipt).await.problem("lease-lost");
    held.receive().await.carries("leased");
    for (source, accepted) in
        [(queue, &accepted[0]), (waited_on, &accepted[1]), (idle, &accepted[1])]
    {
        let mut missing = accepted.lock().clone();
        // A broker that is still loading its queue may say that it has nothing yet.
        eventually("every accepted send is received", async || {
            source.drain().await.iter().for_each(|body| _ = missing.remove(body));
            missing.is_empty()
        })
        .await;
    }
}

/// Left to itself, RabbitMQ loses the queue that was declared last, for up to a second.
#[tokio::test]
async fn a_broker_that_is_killed_right_after_a_queues_first_sends_keeps_them() {
    let gateway = Gateway::start().await;
    let (queue, sent) = (gateway.queue(), ["a", "b", "c", "d"]);
    for answer in futures_util::future::join_all(sent.map(|text| queue.send(text).spawn())).await {
        answer.unwrap().ok();
    }
    control("restart").await;
    eventually("a send is accepted", async || queue.send("after").await.status == 200).await;
    let kept = BTreeSet::from_iter(queue.drain().await);
    assert!(sent.iter().all(|text| kept.contains(*text)), "{kept:?}");
}

#[tokio::test]
async fn a_gateway_starts_with_no_broker_and_one_request_brings_it_back() {
    control("kill").await;
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    gateway.get("/healthz").await.ok();
    gateway.get("/readyz").await.is(503);
    assert_eq!(queue.send("early").await.problem("broker-unavailable").json()["jmsStatus"], 30);
    // By now it has stopped trying by itself.
    pause(2000).await;
    control("restart").await;
    eventually("a send is accepted", async || queue.send("late").await.status == 200).await;
    gateway.get("/readyz").await.ok();
    assert_eq!(queue.drain().await, ["late"]);
}

#[tokio::test]
async fn a_subscription_outlives_its_gateway_however_that_ends() {
    let mut gateway = Gateway::start().await;
    let topic = gateway.topic();
    let subscription = topic.subscribe("s").await;
    topic.fill(&["a", "b"]).await;
    subscription.hold("a").await;
    gateway.restart().await;
    subscription.lease().await.ok();
    gateway.crash_and_restart().await;
    topic.send("c").await.ok();
    let mut all = vec![subscription.receive().await.ok().text()];
    all.extend(subscription.drain().await);
    all.sort();
    assert_eq!(all, ["a", "b", "c"]);
}

#[tokio::test]
async fn a_key_holds_across_gateways_where_the_broker_detects_duplicates() {
    let (gateway, other) = (Gateway::start().await, Gateway::start().await);
    needs!(gateway, "idempotency");
    let queue = gateway.queue();
    let batch = queue.send_lines("a\nb").key("k");
    let first = batch.clone().await.ok().lacks("JMS-Duplicate");
    batch.through(&other).await.carries(first.body).has("JMS-Duplicate", "true");
    assert_eq!(queue.drain().await, ["a", "b"]);
}
