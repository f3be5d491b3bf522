//! Requests, and the ways in which their replies come back.

use std::time::Instant;

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn a_request_is_answered_with_its_reply() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let asking = queue.ask("question").with("reply-suffix", "a/b").spawn();
    let request = queue.lease().await.carries("question").has("JMS-Persistent", "false");
    assert_eq!(request.header("JMS-Correlation-Id"), request.id());
    let [sent, expires] = ["JMS-Timestamp", "JMS-Expires"].map(|name| time(&request.header(name)));
    assert_eq!(expires.as_second() - sent.as_second(), PATIENCE.as_secs() as i64);
    let reply_to = request.header("JMS-Reply-To");
    assert!(reply_to.starts_with("inbox/") && reply_to.ends_with("/a/b"), "{reply_to}");
    gateway.at(&reply_to).poll().await.problem("forbidden");

    let reply = gateway.reply(&request, "answer").with("property.p", "v").await.ok();
    let answer = asking.await.unwrap().carries("answer").has("JMS-Destination", &reply_to);
    assert_eq!((answer.id(), answer.properties()), (reply.id(), json!({ "p": "v" })));
    answer.has("JMS-Correlation-Id", &request.id());
    gateway.settle("release", &request.receipt()).await.problem("lease-lost");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_private_address_takes_either_id_or_none_but_no_other() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for way in 0..3 {
        let asking = queue.ask("question").with("correlation-id", "it's mine").spawn();
        let request = queue.receive().await.has("JMS-Correlation-Id", "it's mine");
        let back = gateway.at(request.header("JMS-Reply-To"));
        back.send("stray").with("correlation-id", "another's").await.ok();
        let reply = back.send("answer");
        match way {
            0 => reply.with("correlation-id", "it's mine").await.ok(),
            1 => reply.with("correlation-id", request.id()).await.ok(),
            _ => reply.await.ok(),
        };
        asking.await.unwrap().carries("answer");
    }
}

#[tokio::test]
async fn no_reply_is_a_504_and_a_late_one_still_acknowledges() {
    let gateway = Gateway::start().await;
    let (queue, start) = (gateway.queue(), Instant::now());
    let answer = queue.ask("question").with("timeout", "200ms").with("ttl", 0).await;
    assert_eq!(answer.problem("reply-timeout").json()["jmsStatus"], 20);
    assert_waited(start, 200);
    let request = queue.lease().await.lacks("JMS-Expires");
    gateway.until_gone(&request.header("JMS-Reply-To")).await;
    gateway.reply(&request, "late").await.problem("inbox-gone");
    gateway.settle("release", &request.receipt()).await.problem("lease-lost");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_request_that_does_not_block_gets_an_inbox_and_can_be_retried() {
    let gateway = Gateway::start().await;
    needs!(gateway, "idempotency");
    let queue = gateway.queue();
    let ask = queue.ask("question").with("timeout", 0).with("reply-suffix", "/s").key("k");
    let (sent, again) = (ask.clone().await.is(202), ask.await.is(202));
    for name in ["JMS-Message-Id", "JMS-Correlation-Id", "JMS-Reply-To", "JMS-Key"] {
        assert_eq!(sent.header(name), again.header(name));
    }
    again.has("JMS-Duplicate", "true");
    let request = queue.lease().await.has("JMS-Persistent", "true").lacks("JMS-Expires");
    queue.assert_nothing_ready().await;
    gateway.reply(&request, "answer").await.ok();
    let reply =
        gateway.at(sent.header("JMS-Reply-To")).receive().with("key", sent.header("JMS-Key"));
    reply.await.carries("answer").has("JMS-Correlation-Id", &sent.header("JMS-Correlation-Id"));
}

#[tokio::test]
async fn on_the_caller_s_own_address_only_the_reply_that_correlates_is_taken() {
    let gateway = Gateway::start().await;
    needs!(gateway, "selectors");
    let (queue, (inbox, key)) = (gateway.queue(), gateway.inbox("15m").await);
    for (back, key) in [(gateway.queue(), None), (gateway.topic(), None), (inbox, Some(key))] {
        let keyed = |request: Request| key.iter().fold(request, |r, key| r.with("key", key));
        let asking = keyed(queue.ask("question").with("reply-to", &back.address)).spawn();
        let request = queue.lease().await.has("JMS-Reply-To", &back.address);
        back.send("uncorrelated").await.ok();
        back.send("another's").with("correlation-id", "other").await.ok();
        gateway.reply(&request, "answer").await.ok();
        asking.await.unwrap().carries("answer");
        if !back.address.starts_with("topic/") {
            let left = [keyed(back.receive()).await.text(), keyed(back.receive()).await.text()];
            assert_eq!(left, ["uncorrelated", "another's"]);
            keyed(back.poll()).await.no_content();
        }
    }
}

#[tokio::test]
async fn a_caller_that_goes_costs_a_shared_queue_no_reply() {
    let gateway = Gateway::start().await;
    needs!(gateway, "selectors");
    let (queue, back, body) = (gateway.queue(), gateway.queue(), noise(2 * MIB));
    let mut caller = queue.ask("question").with("reply-to", &back.address).open().await;
    let request = queue.lease().await;
    gateway.settle("reply", &request.receipt()).body(&body).await.ok();
    assert!(caller.head().await.starts_with("HTTP/1.1 200"));
    drop(caller);
    back.receive().await.carries(&body).has("JMS-Delivery-Count", "1");
}

#[tokio::test]
async fn a_caller_that_goes_takes_its_private_address_with_it() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let caller = queue.ask("question").with("timeout", "5m").open().await;
    let back = gateway.at(queue.receive().await.header("JMS-Reply-To"));
    drop(caller);
    gateway.until_gone(&back.address).await;
}

#[tokio::test]
async fn replies_are_gathered_until_there_are_enough_or_the_time_is_up() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let responders = [topic.subscribe("a").await, topic.subscribe("b").await];
    for (wanted, timeout) in [(2, "1m"), (3, "5s")] {
        let asking = topic.ask("who?").with("replies", wanted).with("timeout", timeout).spawn();
        for (responder, name) in responders.iter().zip(["a", "b"]) {
            gateway.reply(&responder.lease().await, name).await.ok();
        }
        assert_eq!(bodies(&asking.await.unwrap().messages()), ["a", "b"]);
    }
    topic.ask("who?").with("replies", 2).with("timeout", "50ms").await.problem("reply-timeout");
}

#[tokio::test]
async fn a_reply_can_be_retried_with_its_key_once_the_lease_is_gone() {
    let gateway = Gateway::start().await;
    needs!(gateway, "idempotency");
    let (queue, back) = (gateway.queue(), gateway.queue());
    queue.send("question").with("reply-to", &back.address).await.ok();
    let request = queue.lease().await;
    let first = gateway.reply(&request, "answer").key("k").await.ok().lacks("JMS-Duplicate");
    let again = gateway.reply(&request, "answer").key("k").await.ok();
    again.has("JMS-Duplicate", "true").has("JMS-Message-Id", &first.id());
    gateway.reply(&request, "changed").key("k").await.problem("idempotency-mismatch");
    gateway.reply(&request, "answer").key("new").await.problem("lease-lost");
    gateway.reply(&request, "answer").await.problem("lease-lost");
    back.receive().await.carries("answer").has("JMS-Correlation-Id", &request.id());
    back.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_blocking_request_is_sent_once_for_its_key() {
    let gateway = Gateway::start().await;
    needs!(gateway, "idempotency");
    let (queue, back) = (gateway.queue(), gateway.queue());
    let private = queue.ask("private").with("timeout", "50ms").key("a");
    private.clone().await.problem("reply-timeout");
    private.await.problem("conflict").naming("reply-to");

    let queue = gateway.queue();
    let own = queue.ask("own").with("reply-to", &back.address).with("ttl", 0).key("b");
    own.clone().with("timeout", "50ms").await.problem("reply-timeout");
    gateway.reply(&queue.lease().await, "answer").await.ok();
    own.await.carries("answer");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn what_cannot_work_is_refused_and_changes_nothing() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let (ask, own) = (|| queue.ask("x"), || queue.ask("x").with("reply-to", "queue/back"));
    ask().with("timeout", "6m").await.problem("bad-option").naming("timeout");
    ask().with("timeout", 0).with("replies", 2).await.problem("bad-option").naming("replies");
    ask().with("batch", "lines").await.problem("bad-option").naming("batch");
    ask().with("key", "k").await.problem("bad-option").naming("key");
    ask().with("reply-suffix", "../x").await.problem("bad-name").naming("reply-suffix");
    own().with("reply-suffix", "x").await.problem("bad-option").naming("reply-suffix");
    own().with("kind", "topic").await.problem("bad-option").naming("kind");
    queue.assert_nothing_ready().await;

    let receipt = queue.send_and_hold("asks nothing").await;
    gateway.settle("reply", &receipt).body("x").await.problem("conflict");
    gateway.settle("release", &receipt).await.no_content();
    gateway.settle("reply", "made-up").body("x").await.problem("lease-lost");
}

/// The budget has room for the inboxes of one round, and for only a fifth more.
#[tokio::test]
async fn a_thousand_callers_each_get_their_own_reply_or_none_and_leave_nothing_behind() {
    const CALLERS: usize = 1000;
    let gateway = Gateway::with_config("[limits]\ninbox-memory = '2400KiB'").await;
    let (callers, queue) = (gateway.http2(), gateway.queue());
    let is_late = |number: usize| number % 5 == 4;
    for round in 0..3 {
        let ask = |number| {
            let timeout = if is_late(number) { "1s" } else { "100s" };
            let ask = queue.ask(format!("{round}.{number}")).with("timeout", timeout);
            ask.with("ttl", 0).through(&callers).spawn()
        };
        let asking: Vec<_> = (0..CALLERS).map(ask).collect();
        let mut requests = Vec::new();
        while requests.len() < CALLERS {
            requests.extend(queue.receive().with("max", CALLERS).await.messages());
        }
        fastrand::Rng::with_seed(round).shuffle(&mut requests);
        let [texts, ids, addresses] = ["body", "id", "replyTo"].map(|name| column(&requests, name));
        for (place, text) in texts.iter().enumerate() {
            let number: usize = text[2..].parse().unwrap();
            let (back, id) = (gateway.at(&addresses[place]), &ids[place]);
            let reply = back.send(format!("re {text}"));
            match number % 5 {
                0 => drop(reply.await.ok()),
                1 => {
                    let other = &ids[(place + 1) % CALLERS];
                    back.send("another's").with("correlation-id", other).await.ok();
                    reply.with("correlation-id", id).await.ok();
                }
                2 => {
                    reply.with("correlation-id", id).await.ok();
                    let twice = back.send("twice").with("correlation-id", id).await;
                    assert!(matches!(twice.status, 200 | 410), "{twice:?}");
                }
                3 => drop(reply.with("correlation-id", id).await.ok()),
                _ => {}
            }
        }
        for (number, answer) in join_all(asking).await.into_iter().enumerate() {
            match answer.unwrap() {
                answer if is_late(number) => answer.problem("reply-timeout"),
                answer => answer.carries(format!("re {round}.{number}")),
            };
        }
        for address in &addresses {
            gateway.until_gone(address).await;
        }
    }
}
