//! Retries, and what becomes of a message that keeps failing.

use std::time::Instant;

use crate::support::*;

async fn fail(gateway: &Gateway, queue: &Destination, text: &str) {
    gateway.settle("release", &queue.hold(text).await).await.no_content();
}

async fn reject(gateway: &Gateway, queue: &Destination, text: &str) {
    gateway.settle("reject", &queue.send_and_hold(text).await).await.no_content();
}

#[tokio::test]
async fn the_first_retry_is_at_once_and_the_second_after_a_second() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    gateway.settle("release", &queue.send_and_hold("job").await).await.no_content();
    let receipt = queue.poll().with("lease", "1h").await.carries("job").receipt();
    let start = Instant::now();
    gateway.settle("release", &receipt).await.no_content();
    queue.receive().await.carries("job").has("JMS-Delivery-Count", "3");
    assert_waited(start, 1000);
}

#[tokio::test]
async fn the_pause_grows_by_its_factor_up_to_its_maximum() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    // Without its maximum, the last pause would be over half an hour.
    let backoff = json!({ "initial": "50ms", "factor": 200, "max": "200ms" });
    let queue = gateway.queue().declared(json!({ "retryBackoff": backoff })).await;
    let mut receipt = queue.send_and_hold("job").await;
    for millis in [0, 50, 200, 200] {
        let start = Instant::now();
        gateway.settle("release", &receipt).await.no_content();
        receipt = queue.hold("job").await;
        assert_waited(start, millis);
    }
}

#[tokio::test]
async fn the_tenth_failure_makes_a_dead_letter_that_says_why() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let send = queue.send("job").with("ttl", "1h").with("type", "t").with("property.mine", "kept");
    let id = send.await.ok().id();
    for count in 1..=10 {
        let receipt = queue.lease().await.has("JMS-Delivery-Count", &count.to_string()).receipt();
        gateway.settle("release", &receipt).with("delay", 0).await.no_content();
    }
    queue.assert_nothing_ready().await;

    let dead = queue.dead_letters().poll().await.carries("job").has("JMS-Message-Id", &id);
    let properties = dead.has("JMS-Type", "t").lacks("JMS-Expires").properties();
    assert_includes(&properties, json!({ "mine": "kept", "dlqOrigin": queue.address }));
    assert!(properties["dlqReason"].is_string(), "{properties}");
}

#[tokio::test]
async fn a_last_lease_that_runs_out_makes_a_dead_letter() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    let queue = gateway.queue().declared(json!({ "maxDeliveries": 1 })).await;
    queue.send("job").await.ok();
    queue.receive().with("lease", "1s").await.carries("job");
    queue.dead_letters().receive().await.carries("job");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_rejection_carries_its_reason() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let (receipt, reason) = (queue.send_and_hold("job").await, "no \"café\"\n100%");
    gateway.settle("reject", &receipt).with("reason", reason).await.no_content();
    let dead = queue.dead_letters().poll().await.carries("job");
    assert_eq!(dead.properties(), json!({ "dlqReason": reason, "dlqOrigin": queue.address }));
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_dead_letter_is_never_dead_lettered_again() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    let queue = gateway.queue();
    let settings = json!({ "maxDeliveries": 1, "retryBackoff": { "initial": "1ms" } });
    let dead = queue.dead_letters().declared(settings).await;
    reject(&gateway, &queue, "job").await;
    for _ in 0..2 {
        gateway.settle("reject", &dead.hold("job").await).await.no_content();
        fail(&gateway, &dead, "job").await;
    }
    assert_eq!(dead.receive().await.carries("job").properties()["dlqOrigin"], queue.address);
    dead.dead_letters().assert_nothing_ready().await;
}

#[tokio::test]
async fn a_full_queue_still_takes_dead_letters() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    let dead = gateway.queue().declared(json!({ "maxMessages": 1 })).await;
    let queue = gateway.queue().declared(json!({ "deadLetterTo": dead.address })).await;
    reject(&gateway, &queue, "a").await;
    reject(&gateway, &queue, "b").await;
    dead.send("c").await.problem("destination-full");
    assert_eq!(dead.drain().await, ["a", "b"]);
    queue.dead_letters().assert_nothing_ready().await;
}

#[tokio::test]
async fn an_expired_message_is_a_dead_letter_only_where_that_was_asked_for() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    let keeping = gateway.queue().declared(json!({ "deadLetterExpired": true })).await;
    let dropping = gateway.queue();
    dropping.send("stale").with("ttl", "20ms").await.ok();
    keeping.send("stale").with("ttl", "20ms").await.ok();
    keeping.dead_letters().receive().await.carries("stale").lacks("JMS-Expires");
    dropping.assert_nothing_ready().await;
    dropping.dead_letters().assert_nothing_ready().await;
}

#[tokio::test]
async fn the_longest_name_has_a_dead_letter_queue_too() {
    let gateway = Gateway::start().await;
    let queue = gateway.at(format!("queue/{:x<255}", unique_name()));
    reject(&gateway, &queue, "job").await;
    queue.dead_letters().receive().await.carries("job");
}

#[tokio::test]
async fn a_move_with_no_target_returns_each_dead_letter_to_its_origin_as_new() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    let dead = gateway.queue();
    let mut origins = Vec::new();
    for text in ["a", "b"] {
        let settings = json!({ "deadLetterTo": dead.address, "maxDeliveries": 1 });
        let queue = gateway.queue().declared(settings).await;
        let id = queue.send(text).with("property.mine", "kept").await.ok().id();
        fail(&gateway, &queue, text).await;
        origins.push((queue, text, id));
    }
    dead.send("from nowhere").await.ok();

    dead.move_messages().await.counts(2);
    for (queue, text, id) in origins {
        let back = queue.poll().await.carries(text).has("JMS-Message-Id", &id);
        assert_eq!(back.has("JMS-Delivery-Count", "1").properties(), json!({ "mine": "kept" }));
    }
    assert_eq!(dead.drain().await, ["from nowhere"]);
}
