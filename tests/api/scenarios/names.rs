//! How a path names a destination.

use crate::support::*;

#[tokio::test]
async fn a_name_is_the_rest_of_the_path_less_one_trailing_slash() {
    let gateway = Gateway::start().await;
    let base = gateway.queue().address;
    for spelling in ["/MyQueue", "%2FMyQueue", "/MyQueue/", "/My%51ueue"] {
        gateway.at(format!("{base}{spelling}")).send(spelling).await.ok();
        let address = format!("{base}/MyQueue");
        gateway.at(&address).receive().await.carries(spelling).has("JMS-Destination", &address);
    }
}

#[tokio::test]
async fn names_that_look_alike_are_different_queues() {
    let gateway = Gateway::start().await;
    let base = gateway.queue().address;
    let endings = ["A", "a", "%2541", "a+b", "a%20b"];
    for ending in endings {
        gateway.at(format!("{base}{ending}")).send(ending).await.ok();
    }
    for ending in endings {
        assert_eq!(gateway.at(format!("{base}{ending}")).drain().await, [ending]);
    }
}

#[tokio::test]
async fn an_address_in_a_header_can_be_pasted_into_a_path() {
    let gateway = Gateway::start().await;
    let base = gateway.queue().address;
    for ending in ["caf%C3%A9", "a%20b", "100%25", "%2541", "a%5Cb", "%22%3C%7B", "a+b&c=d;e:f@g"] {
        let queue = gateway.at(format!("{base}{ending}"));
        queue.send("first").header("JMS-Reply-To", &queue.address).await.ok();
        let first = queue.receive().await.carries("first");
        for header in ["JMS-Destination", "JMS-Reply-To"] {
            gateway.at(first.header(header)).send(header).await.ok();
            assert_eq!(queue.drain().await, [header], "{first:?}");
        }
    }
}

#[tokio::test]
async fn a_name_is_at_most_255_bytes() {
    let gateway = Gateway::start().await;
    let base = unique_name();
    let longest = format!("queue/{base}{}", "%C3%A9".repeat((255 - base.len()) / 2));
    gateway.at(&longest).send("fits").await.ok();
    gateway.at(&longest).receive().await.carries("fits");
    gateway.at(longest + "x").send("too long").await.problem("bad-name").naming("255");
}

#[tokio::test]
async fn names_that_providers_give_meaning_to_are_refused() {
    let gateway = Gateway::start().await;
    let characters = ["a%00b", "a%0Ab", "a%7Fb", "a%C2%85b", "a,b", "a%3Fb", "a%23b", "*", "a.%3E"];
    let sequences = ["a::b", "a://b", "a%FFb"];
    let segments = ["a//b", "a//", "/a", ".", "..", "a/./b", "a/../b", "a/%2E%2E", "..%2Fa"];
    for name in [&characters[..], &sequences, &segments].concat() {
        let queue = gateway.at(format!("queue/{name}"));
        for request in [queue.send("x"), queue.poll(), queue.put(json!({})), queue.browse()] {
            request.verbatim().await.problem("bad-name");
        }
    }
}

#[tokio::test]
async fn an_address_needs_a_kind_and_a_name() {
    let gateway = Gateway::start().await;
    for address in ["queue/", "queue", "orders", "stack/orders"] {
        gateway.at(address).send("x").await.problem("bad-name");
    }
}

#[tokio::test]
async fn an_alias_stands_for_the_real_name_everywhere() {
    let real = format!("queue/{}", unique_name());
    let gateway = Gateway::with_config(&format!("[alias]\n'queue/jms/MyQueue' = '{real}'")).await;
    let (alias, real) = (gateway.at("queue/jms/MyQueue"), gateway.at(real));

    alias.send("to the alias").with("reply-to", &alias.address).await.ok();
    let received = real.receive().await.carries("to the alias");
    received.has("JMS-Destination", &real.address).has("JMS-Reply-To", &real.address);

    real.send("to the real one").await.ok();
    alias.receive().await.carries("to the real one");

    let send = json!([{ "destination": alias.address, "body": "in a transaction" }]);
    gateway.transaction(json!({ "send": send })).await.counts(1);
    real.receive().await.carries("in a transaction");
}
