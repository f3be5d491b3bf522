//! What is still true after the process has ended, cleanly or not.

use std::time::Instant;

use crate::support::*;

#[tokio::test]
async fn a_message_survives_a_crash_in_every_detail() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    let batch = json!([
        { "body": "plain" },
        { "bodyBase64": "AAH/", "contentType": "image/png", "priority": 9, "ttl": "1h" },
        { "body": { "a": 1 }, "messageType": "map", "correlationId": "é", "type": "t" },
        { "group": "g", "replyTo": "topic/r", "properties": { "f": { "float": 0.1 }, "s": "" } },
    ]);
    queue.send_batch(batch).await.counts(4);
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let latin = queue.send(b"caf\xE9").content_type("text/plain; charset=ISO-8859-1");
    latin.header("traceparent", trace).with("type", "latin").await.ok();
    let before = queue.browse_all().await;

    for _ in 0..2 {
        gateway.crash_and_restart().await;
        assert_eq!(queue.browse_all().await, before);
    }
    (queue.poll().with("selector", "JMSType = 'latin'").await.carries(b"caf\xE9"))
        .has("Content-Type", "text/plain; charset=ISO-8859-1")
        .has("traceparent", trace);
}

#[tokio::test]
async fn leases_and_their_receipts_survive_a_clean_restart() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    let stale = queue.send_and_hold("acked").await;
    gateway.settle("release", &stale).await.no_content();
    let acked = queue.hold("acked").await;
    let released = queue.send_and_hold("released").await;
    gateway.settle("extend", &released).with("lease", "2h").await.no_content();
    let before = queue.browse_all().await;

    gateway.restart().await;
    gateway.restart().await;
    assert_eq!(queue.browse_all().await, before);
    queue.assert_nothing_ready().await;
    gateway.settle("ack", &stale).await.problem("lease-lost");
    gateway.settle("ack", &acked).await.no_content();
    gateway.settle("release", &released).await.no_content();
    queue.poll().await.carries("released").has("JMS-Delivery-Count", "2");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn clocks_keep_running_through_a_restart() {
    let mut gateway = Gateway::embedded("").await;
    let [leased, delayed, expiring] = [(); 3].map(|()| gateway.queue());
    let start = Instant::now();
    expiring.send("expiring").with("ttl", "900ms").await.ok();
    delayed.send("delayed").with("delay", "1s").await.ok();
    leased.send("leased").await.ok();
    leased.receive().with("lease", "1s").await.ok();

    gateway.restart().await;
    let comes_in_time = async |queue: &Destination, text: &str| {
        queue.receive().await.carries(text);
        assert_waited(start, 1000);
    };
    tokio::join!(comes_in_time(&leased, "leased"), comes_in_time(&delayed, "delayed"));
    expiring.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_message_received_without_a_lease_stays_gone_after_a_clean_restart() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    queue.fill(&["over HTTP/1.1", "over HTTP/2", "kept"]).await;
    queue.receive().await.ok();
    queue.receive().through(&gateway.http2()).await.ok();
    gateway.restart().await;
    assert_eq!(bodies(&queue.browse_all().await), ["kept"]);
}

#[tokio::test]
async fn a_receipt_from_before_a_crash_never_settles_another_message() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    queue.send("fleeting").with("persistent", false).await.ok();
    let old = queue.hold("fleeting").await;

    gateway.crash_and_restart().await;
    queue.drain().await;
    let new = queue.send_and_hold("new").await;
    assert!(matches!(gateway.settle("ack", &old).await.status, 204 | 410));
    gateway.settle("release", &new).await.no_content();
}

#[tokio::test]
async fn a_hand_over_cut_off_by_a_crash_costs_no_message() {
    let mut gateway = Gateway::embedded("").await;
    let (queue, body) = gateway.queue_with_noise(MIB).await;
    let mut reader = queue.receive().open().await;
    reader.head().await;
    gateway.queue().send("syncs the journal").await.ok();
    gateway.crash_and_restart().await;
    queue.receive().await.carries(body);
}

#[tokio::test]
async fn settings_and_management_survive_a_crash() {
    let mut gateway = Gateway::embedded("").await;
    let settings = json!({
        "maxDeliveries": 3, "maxMessages": 9, "maxBytes": 99, "deadLetterExpired": true,
        "deadLetterTo": "queue/morgue",
        "retryBackoff": { "initial": "2s", "factor": 1.5, "max": "1m" },
    });
    let declared = gateway.queue().declared(settings.clone()).await;
    let [deleted, purged, source, target] = [(); 4].map(|()| gateway.queue());
    for queue in [&deleted, &purged, &source] {
        queue.fill(&["a", "b"]).await;
    }
    deleted.delete().with("force", true).await.no_content();
    purged.purge().await.counts(2);
    source.move_messages().with("to", &target.address).with("max", 1).await.counts(1);

    gateway.crash_and_restart().await;
    declared.assert_shows(json!({ "settings": settings })).await;
    deleted.describe().await.problem("not-found");
    purged.assert_nothing_ready().await;
    source.assert_shows(json!({ "ready": 1, "bytes": 1, "sent": 0 })).await;
    assert_eq!(source.drain().await, ["b"]);
    assert_eq!(target.drain().await, ["a"]);
}

#[tokio::test]
async fn delays_counts_groups_and_dead_letters_survive_a_crash() {
    let mut gateway = Gateway::embedded("").await;
    let [waiting, retried, failed] = [(); 3].map(|()| gateway.queue());
    let receipt = waiting.send_and_hold("put off").await;
    gateway.settle("release", &receipt).with("delay", "1h").await.no_content();
    waiting.send("delayed").with("delay", "1h").await.ok();
    retried.send_lines("head\ntail").with("group", "g").await.counts(2);
    gateway.settle("release", &retried.hold("head").await).await.no_content();
    let receipt = failed.send_and_hold("poison").await;
    gateway.settle("reject", &receipt).with("reason", "why").await.no_content();
    gateway.queue().send("syncs the journal").await.ok();

    gateway.crash_and_restart().await;
    waiting.assert_shows(json!({ "ready": 0, "delayed": 2 })).await;
    retried.lease().await.carries("head").has("JMS-Delivery-Count", "2");
    retried.assert_nothing_ready().await;
    failed.assert_nothing_ready().await;
    let dead = failed.dead_letters().browse_all().await;
    assert_eq!(dead[0]["properties"], json!({ "dlqReason": "why", "dlqOrigin": failed.address }));
    failed.dead_letters().move_messages().await.counts(1);

    gateway.crash_and_restart().await;
    failed.dead_letters().assert_nothing_ready().await;
    failed.poll().await.carries("poison").lacks("JMS-Properties");
}

#[tokio::test]
async fn idempotency_keys_survive_a_crash_even_when_their_messages_are_gone() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    let send = json!([{ "destination": queue.address, "body": "d" }]);
    let mut firsts = Vec::new();
    for request in [
        queue.send("a").key("single"),
        queue.send_lines("b\nc").key("batch"),
        gateway.transaction(json!({ "send": send })).key("transaction"),
    ] {
        firsts.push((request.clone().await.ok(), request));
    }
    assert_eq!(queue.drain().await, ["a", "b", "c", "d"]);

    gateway.crash_and_restart().await;
    for (first, request) in firsts {
        let repeat = request.await.carries(&first.body).has("JMS-Duplicate", "true");
        assert_eq!(repeat.headers.get("jms-message-id"), first.headers.get("jms-message-id"));
    }
    queue.send("other").key("single").await.problem("idempotency-mismatch");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn subscriptions_and_their_places_survive_a_crash() {
    let mut gateway = Gateway::embedded("").await;
    let topic = gateway.at("topic/prices.eu");
    let (ahead, deleted) = (topic.subscribe("ahead").await, topic.subscribe("deleted").await);
    let wildcard = gateway.at("topic/prices.*").subscribe("wildcard").await;
    let selective = topic.subscription("selective");
    selective.poll().with("selector", "JMSPriority > 4").await.no_content();
    topic.send("a").with("priority", 5).await.ok();
    topic.send("b").await.ok();
    gateway.settle("ack", &ahead.hold("a").await).await.no_content();
    deleted.delete().with("force", true).await.no_content();
    let late = topic.subscribe("late").await;

    gateway.crash_and_restart().await;
    topic.send("c").await.ok();
    assert_eq!(ahead.drain().await, ["b", "c"]);
    assert_eq!(wildcard.drain().await, ["a", "b", "c"]);
    assert_eq!(selective.drain().await, ["a"]);
    assert_eq!(late.drain().await, ["c"]);
    deleted.describe().await.problem("not-found");
}

#[tokio::test]
async fn browsing_shows_when_a_stored_message_is_due() {
    let gateway = Gateway::embedded("").await;
    let (queue, due) = (gateway.queue(), "2999-01-31T12:00:00.000Z");
    queue.send("later").with("deliver-at", due).await.ok();
    assert_eq!(column(&queue.browse().await.messages(), "deliverAt"), [due]);
}
