//! Pings find a receiver, which never sees them.

use std::time::Instant;

use crate::support::*;

#[tokio::test]
async fn a_waiting_receiver_is_answered_for_and_goes_on_waiting() {
    let gateway = Gateway::start().await;
    let (queue, topic) = (gateway.queue(), gateway.topic());
    let subscription = topic.subscribe("s").await;
    for (to, receive) in [
        (&queue, queue.receive()),
        (&queue, queue.receive().with("max", 10)),
        (&queue, queue.lease()),
        (&topic, subscription.receive()),
    ] {
        let receiving = receive.spawn();
        let pong = to.ping().await.ok().json();
        assert!(pong["alive"] == true && pong["roundTripMs"].is_number(), "{pong}");
        to.send("real").await.ok();
        let received = receiving.await.unwrap().ok().text();
        assert!(received.contains("real") && !received.contains("ping"), "{received}");
    }
}

#[tokio::test]
async fn with_no_receiver_a_ping_times_out() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    queue.ping().with("timeout", "100ms").await.problem("reply-timeout");
    queue.ping().with("timeout", 0).await.problem("bad-option");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn pings_from_others_are_answered_and_hide_nothing_behind_them() {
    let gateway = Gateway::start().await;
    let (queue, back) = (gateway.queue(), gateway.queue());
    let flag = json!({ "emessaging_ping_message": true });
    let ping = queue.produce().with("reply-to", &back.address).with("properties", flag);

    let id = ping.clone().await.ok().id();
    queue.send("behind").await.ok();
    queue.poll().await.carries("behind");
    let pong = back.receive().await.has("JMS-Correlation-Id", &id);
    assert_eq!(pong.properties(), json!({ "emessaging_ping_message_reply": true }));

    ping.clone().await.ok();
    queue.send("beside").await.ok();
    assert_eq!(queue.drain().await, ["beside"]);

    ping.await.ok();
    let start = Instant::now();
    queue.consume().with("wait", "300ms").await.no_content();
    assert_waited(start, 300);
    assert_eq!(back.drain().await.len(), 2);
}
