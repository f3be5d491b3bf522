//! Declaring, deleting, purging and moving.

use crate::support::*;

#[tokio::test]
async fn put_changes_only_the_settings_given_and_answers_as_get_does() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    let queue = gateway.queue();
    let created = queue.put(json!({})).body("").await.ok().json();
    assert_eq!(created, queue.describe().await.json());
    assert_includes(
        &created["settings"],
        json!({ "maxDeliveries": 10, "deadLetterExpired": false }),
    );
    let backoff = &created["settings"]["retryBackoff"];
    assert_includes(backoff, json!({ "initial": "1s", "max": "5m" }));
    assert_eq!(backoff["factor"].as_f64(), Some(2.0));

    let first = json!({ "maxDeliveries": 3, "maxBytes": 1000, "deadLetterTo": "queue/morgue" });
    let second = json!({ "maxMessages": 5, "deadLetterExpired": true });
    queue.put(first.clone()).await.ok();
    let settings =
        queue.put(second.clone()).content_type("text/plain").await.json()["settings"].take();
    assert_includes(&settings, first);
    assert_includes(&settings, second);

    let copy = gateway.queue().put(settings.clone()).await.ok().json();
    assert_eq!(copy["settings"], settings);
}

#[tokio::test]
async fn bad_settings_create_nothing() {
    let gateway = Gateway::start().await;
    needs!(gateway, "describe");
    let queue = gateway.queue();
    for settings in [
        json!([1]),
        json!({ "maxDeliverys": 3 }),
        json!({ "maxDeliveries": 0 }),
        json!({ "maxDeliveries": "many" }),
        json!({ "maxMessages": -1 }),
        json!({ "retryBackoff": { "initial": 5 } }),
        json!({ "retryBackoff": { "factor": 0 } }),
        json!({ "deadLetterTo": "queue/a,b" }),
    ] {
        queue.put(settings).await.refused(400);
    }
    queue.describe().await.problem("not-found");
}

#[tokio::test]
async fn a_full_queue_refuses_sends_and_drops_nothing() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    for limit in [json!({ "maxMessages": 2 }), json!({ "maxBytes": 4 })] {
        let queue = gateway.queue().declared(limit).await;
        let receipt = queue.send_and_hold("aa").await;
        queue.send_lines("b\ncc").await.problem("destination-full");
        queue.send("bb").await.ok();
        queue.send("c").await.problem("destination-full");
        gateway.settle("ack", &receipt).await.no_content();
        queue.send("dd").await.ok();
        assert_eq!(queue.drain().await, ["bb", "dd"]);
    }
}

#[tokio::test]
async fn null_lifts_a_limit() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    let queue = gateway.queue();
    queue.fill(&["a", "b"]).await;
    queue.put(json!({ "maxMessages": 1 })).await.ok();
    queue.send("refused").await.problem("destination-full");
    queue.put(json!({ "maxMessages": null })).await.ok();
    queue.send("c").await.ok();
    assert_eq!(queue.drain().await, ["a", "b", "c"]);
}

#[tokio::test]
async fn only_force_deletes_a_queue_that_holds_messages() {
    let gateway = Gateway::start().await;
    needs!(gateway, "describe");
    let queue = gateway.queue().declared(json!({})).await;
    queue.delete().await.no_content();
    queue.describe().await.problem("not-found");

    let receipt = queue.send_and_hold("leased").await;
    queue.delete().await.problem("conflict").naming("force");
    queue.send("ready").await.ok();
    queue.delete().with("force", false).await.problem("conflict");
    queue.delete().with("force", true).await.no_content();
    queue.describe().await.problem("not-found");

    let newer = queue.send_and_hold("in a new queue of that name").await;
    gateway.settle("release", &receipt).await.problem("lease-lost");
    gateway.settle("ack", &newer).await.no_content();
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn purge_removes_all_but_leased_messages() {
    let gateway = Gateway::start().await;
    needs!(gateway, "delay");
    let queue = gateway.queue();
    let receipt = queue.send_and_hold("leased").await;
    queue.send("delayed").with("delay", "1h").await.ok();
    queue.send_lines("head\ntail").with("group", "g").await.counts(2);
    queue.purge().await.counts(3);
    queue.purge().await.counts(0);
    gateway.settle("release", &receipt).await.no_content();
    queue.send("same group").with("group", "g").await.ok();
    assert_eq!(queue.drain().await, ["leased", "same group"]);
}

#[tokio::test]
async fn move_keeps_ids_and_order_and_resets_delivery_counts() {
    let gateway = Gateway::start().await;
    let (from, to) = (gateway.queue(), gateway.queue());
    let leased = from.send_and_hold("leased").await;
    let id = from.send("a").await.ok().id();
    gateway.settle("release", &from.hold("a").await).await.no_content();
    from.fill(&["b", "c"]).await;

    let request = from.move_messages().with("to", &to.address);
    request.clone().with("max", 1).await.counts(1);
    let moved = to.poll().await.carries("a").has("JMS-Message-Id", &id);
    moved.has("JMS-Delivery-Count", "1").has("JMS-Destination", &to.address);
    request.await.counts(2);
    assert_eq!(to.drain().await, ["b", "c"]);
    gateway.settle("release", &leased).await.no_content();
    assert_eq!(from.drain().await, ["leased"]);
}

#[tokio::test]
async fn a_move_into_a_full_queue_loses_nothing() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    let (from, to) = (gateway.queue(), gateway.queue().declared(json!({ "maxMessages": 1 })).await);
    to.send("resident").await.ok();
    from.fill(&["a", "b"]).await;
    from.move_messages().with("to", &to.address).await.problem("destination-full");
    assert_eq!(from.drain().await, ["a", "b"]);
    assert_eq!(to.drain().await, ["resident"]);
}

#[tokio::test]
async fn without_auto_create_only_declared_queues_take_sends() {
    let gateway = Gateway::with_config("auto-create = false").await;
    needs!(gateway, "no-trace");
    let queue = gateway.queue();
    queue.send("early").await.problem("not-found");
    queue.put(json!({})).await.ok();
    gateway.settle("reject", &queue.send_and_hold("job").await).await.no_content();
    assert_eq!(queue.dead_letters().drain().await, ["job"]);
}

#[tokio::test]
async fn a_blank_selector_takes_nothing_in_a_purge_or_a_move() {
    let gateway = Gateway::start().await;
    let (queue, other) = (gateway.queue(), gateway.queue());
    queue.send("kept").await.ok();
    for sweep in [queue.purge(), queue.move_messages().with("to", &other.address)] {
        for blank in ["", " "] {
            sweep.clone().with("selector", blank).await.problem("bad-option").naming("blank");
        }
        sweep.header("jms-selector", "").await.problem("bad-option");
    }
    queue.receive().with("selector", " ").await.carries("kept");
}
