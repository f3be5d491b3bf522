//! `Idempotency-Key`.

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn a_repeat_sends_nothing_and_gets_the_first_answer() {
    let gateway = Gateway::start().await;
    needs!(gateway, "idempotency");
    let queue = gateway.queue();
    // A relative time differs between the two, which must not make them different requests.
    let send = queue.send("once").key("k").with("ttl", "1h");
    let id = send.clone().await.ok().lacks("JMS-Duplicate").id();
    for remaining in [&["once"][..], &[]] {
        pause(5).await;
        send.clone().await.carries("").has("JMS-Duplicate", "true").has("JMS-Message-Id", &id);
        assert_eq!(queue.drain().await, remaining);
    }
}

#[tokio::test]
async fn repeats_that_race_send_once() {
    let gateway = Gateway::start().await;
    needs!(gateway, "idempotency");
    let queue = gateway.queue();
    let answers = join_all((0..16).map(|_| queue.send("once").key("k").into_future())).await;
    assert!(answers.iter().all(|answer| answer.id() == answers[0].id()));
    let firsts = answers.iter().filter(|answer| !answer.headers.contains_key("jms-duplicate"));
    assert_eq!(firsts.count(), 1);
    assert_eq!(queue.drain().await, ["once"]);
}

#[tokio::test]
async fn the_same_key_on_another_request_is_refused() {
    let gateway = Gateway::start().await;
    needs!(gateway, "idempotency");
    let queue = gateway.queue();
    let send = queue.send("first").key("k");
    send.clone().await.ok();
    for other in [
        send.clone().body("second"),
        send.clone().with("priority", 9),
        send.clone().header("JMS-Type", "other"),
        send.clone().with("property.a", 1),
        send.clone().with("ttl", "1h"),
        send.clone().content_type("text/html"),
    ] {
        other.await.problem("idempotency-mismatch");
    }
    assert_eq!(queue.drain().await, ["first"]);
}

#[tokio::test]
async fn a_key_is_scoped_to_its_address() {
    let gateway = Gateway::start().await;
    needs!(gateway, "idempotency");
    for (queue, body) in [(gateway.queue(), "a"), (gateway.queue(), "b")] {
        queue.send(body).key("k").await.ok().lacks("JMS-Duplicate");
        queue.send(body).key("K").await.ok().lacks("JMS-Duplicate");
        assert_eq!(queue.drain().await, [body, body]);
    }
}

#[tokio::test]
async fn a_refused_send_does_not_use_up_its_key() {
    let gateway = Gateway::start().await;
    needs!(gateway, "idempotency", "transactions");
    let queue = gateway.queue();
    queue.send("x").key("k").with("priority", 10).await.problem("bad-option");
    queue.send("x").key("k").with("ack", "never-issued").await.problem("lease-lost");
    queue.send("x").key("k").await.ok().lacks("JMS-Duplicate");
    assert_eq!(queue.drain().await, ["x"]);
}

#[tokio::test]
async fn batches_transactions_and_sends_with_an_ack_repeat_safely() {
    let gateway = Gateway::start().await;
    needs!(gateway, "batches", "idempotency");
    let (inbound, queue) = (gateway.queue(), gateway.queue());
    let receipts = [inbound.send_and_hold("1").await, inbound.send_and_hold("2").await];
    let send = json!([{ "destination": queue.address, "body": "c" }]);
    for request in [
        queue.send_lines("a\nb"),
        gateway.transaction(json!({ "send": send, "ack": [receipts[0]] })),
        queue.send("d").with("ack", &receipts[1]),
    ] {
        let request = request.key(&unique_name());
        let first = request.clone().await.ok();
        request.await.carries(first.body).has("JMS-Duplicate", "true");
    }
    assert_eq!(queue.drain().await, ["a", "b", "c", "d"]);
}
