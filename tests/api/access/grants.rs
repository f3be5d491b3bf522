//! Grants apply to every address that a request names, once aliases are resolved.

use super::{root, token};
use crate::support::*;

const ALIASES: &str =
    "[alias]\n'queue/shop.door' = 'queue/vault'\n'queue/jms/In' = 'queue/shop.in'\n";

/// The gateway, a client that may do everything, and one with these `grants`.
async fn start(grants: &str) -> (Gateway, Client, Client) {
    let gateway = Gateway::embedded(&[ALIASES, &root(), &token("shop", grants)].concat()).await;
    let (root, shop) = (gateway.bearing("root-secret"), gateway.bearing("shop-secret"));
    (gateway, root, shop)
}

#[tokio::test]
async fn a_send_needs_a_grant_on_each_address_in_it() {
    let (_gateway, root, shop) = start("send = ['queue/shop.*']").await;
    let own = shop.at("queue/shop.in");
    for other in ["queue/vault", "queue/shop.door", "queue/shop.in.x", "topic/shop.in"] {
        let both = json!([{ "destination": own.address }, { "destination": other }]);
        for request in [
            shop.at(other).send("x"),
            shop.at(other).send_batch(json!([])),
            own.send("x").with("reply-to", other),
            own.send_batch(json!([{}, { "replyTo": other }])),
            shop.transaction(json!({ "send": both })),
            own.request(http::Method::POST, "request").with("timeout", 0).with("reply-to", other),
        ] {
            request.await.problem("forbidden").naming("send grant");
        }
    }
    assert_eq!(root.get("/jms/destinations").await.json()["destinations"], json!([]));
    shop.at("queue/jms/In").send("by alias").with("reply-to", "queue/shop.out").await.ok();
    root.at("queue/shop.in").receive().await.carries("by alias");
}

#[tokio::test]
async fn a_wildcard_receive_needs_a_grant_that_covers_all_of_it() {
    let (_gateway, _, shop) = start("receive = ['topic/a.*', 'topic/b.>', 'queue/shop.>']").await;
    let poll = |pattern| shop.at(format!("topic/{pattern}")).subscription("s").poll();
    for covered in ["a.x", "a.*", "b.%3E", "b.*.y", "b.x.%3E"] {
        poll(covered).await.no_content();
    }
    for wider in ["a.%3E", "*.x", "%3E", "a.*.*", "b", "*"] {
        poll(wider).await.problem("forbidden");
    }
    shop.at("queue/shop.door").poll().await.problem("forbidden").naming("queue/vault");
}

#[tokio::test]
async fn moving_messages_needs_a_send_grant_where_they_go() {
    let (_gateway, root, shop) = start("manage = ['queue/dead']\nsend = ['queue/shop.*']").await;
    let dead = shop.at("queue/dead");
    for other in ["queue/vault", "queue/shop.door"] {
        dead.put(json!({ "deadLetterTo": other })).await.problem("forbidden");
        dead.move_messages().with("to", other).await.problem("forbidden");
    }
    dead.put(json!({ "deadLetterTo": "queue/shop.in" })).await.ok();
    for origin in ["queue/vault", "queue/shop.in"] {
        let origin = root.at(origin).declared(json!({ "deadLetterTo": "queue/dead" })).await;
        root.settle("reject", &origin.send_and_hold("bad").await).await.no_content();
    }
    dead.move_messages().await.problem("forbidden").naming("queue/vault");
    dead.move_messages().with("selector", "dlqOrigin = 'queue/shop.in'").await.counts(1);
    root.at("queue/vault").assert_nothing_ready().await;
    root.at("queue/dead").move_messages().await.counts(1);
}

#[tokio::test]
async fn a_listing_shows_only_what_the_caller_has_a_grant_on() {
    let grants = "send = ['queue/a.1']\nreceive = ['queue/c.*']\nmanage = ['topic/>']";
    let (_gateway, root, shop) = start(grants).await;
    let hidden = (0..1200).map(|n| format!("queue/b.{n}"));
    let names = ["queue/a.0", "queue/a.1", "queue/c.1", "queue/d"].map(String::from);
    let sends: Vec<_> = hidden.chain(names).map(|to| json!({ "destination": to })).collect();
    root.transaction(json!({ "send": sends })).await.ok();
    let pages = shop.get("/jms/destinations").with("max", 1).pages("destinations").await;
    let pages: Vec<_> = pages.iter().map(|page| column(page, "address")).collect();
    assert_eq!(pages, [["queue/a.1"], ["queue/c.1"]]);
    let first = shop.get("/jms/destinations").with("max", 1).await;
    assert_eq!(first.json()["next"], "queue/a.1");
    for existing_or_not in ["queue/d", "queue/e"] {
        shop.at(existing_or_not).describe().await.problem("forbidden");
    }
}

#[tokio::test]
async fn a_receipt_entitles_its_holder_to_settle_and_to_reply_once() {
    let (gateway, root, shop) = start("").await;
    let (work, answers) = (root.queue(), root.queue());
    let receipt = work.send_and_hold("job").await;
    gateway.settle("ack", &receipt).await.problem("unauthenticated");
    shop.settle("ack", &receipt).await.no_content();

    work.send("question").with("reply-to", &answers.address).await.ok();
    let reply = shop.settle("reply", &work.hold("question").await).body("answer");
    reply.clone().with("reply-to", &work.address).await.problem("forbidden");
    reply.clone().await.ok();
    reply.await.problem("lease-lost");
    assert_eq!(answers.drain().await, ["answer"]);
}

#[tokio::test]
async fn waiting_for_a_reply_on_a_queue_needs_a_receive_grant() {
    let (_gateway, root, shop) = start("send = ['queue/>']").await;
    let answers = root.queue();
    answers.send("for another").with("correlation-id", "7").await.ok();
    let request = shop.queue().request(http::Method::POST, "request");
    let request = request.with("reply-to", &answers.address).with("correlation-id", "7");
    request.clone().await.problem("forbidden").naming("receive grant");
    request.with("timeout", 0).await.is(202);
    assert_eq!(answers.drain().await, ["for another"]);
}

#[tokio::test]
async fn an_inbox_takes_its_key_and_no_grant() {
    let (gateway, root, shop) = start("").await;
    let inbox = shop.post("/jms/inbox").await.is(201).json();
    let [address, key] = ["address", "key"].map(|name| inbox[name].as_str().expect("text"));
    gateway.at(address).send("x").await.problem("unauthenticated");
    shop.at(address).send("hello").await.ok();
    let theirs = root.at(address);
    for request in [theirs.poll(), theirs.browse(), theirs.purge(), theirs.delete()] {
        request.await.problem("forbidden");
    }
    shop.at(address).receive().with("key", key).await.carries("hello");
}

#[tokio::test]
async fn an_idempotency_key_belongs_to_its_caller() {
    let (_gateway, root, shop) = start("send = ['queue/q']").await;
    let first = root.at("queue/q").send("root's").key("k").await.ok();
    let second = shop.at("queue/q").send("shop's").key("k").await.ok().lacks("JMS-Duplicate");
    assert_ne!(first.id(), second.id());
    assert_eq!(shop.at("queue/q").send("shop's").key("k").await.ok().id(), second.id());
}

#[tokio::test]
async fn one_caller_s_inboxes_leave_room_for_those_of_others() {
    let config = ["[limits]\ninbox-memory = '256KiB'\n", &root(), &token("shop", "")].concat();
    let gateway = Gateway::embedded(&config).await;
    let (root, shop) = (gateway.bearing("root-secret"), gateway.bearing("shop-secret"));
    let (hoard, key) = shop.inbox("15m").await;
    // Whoever sends it, a message counts against the creator of its inbox.
    let fill = async |size| root.at(&hoard.address).send("x".repeat(size)).await;
    fill(200 * KIB).await.problem("limit-reached").naming("share");
    fill(189 * KIB).await.ok();
    shop.post("/jms/inbox").await.problem("limit-reached").naming("share");

    root.inbox("15m").await.0.send("x".repeat(40 * KIB)).await.ok();
    hoard.delete().with("key", key).await.no_content();
    shop.inbox("15m").await.0.send("x".repeat(100 * KIB)).await.ok();
}
