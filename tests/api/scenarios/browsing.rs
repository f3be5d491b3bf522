//! Looking at messages and destinations without touching them.

use std::time::Duration;

use crate::support::*;

#[tokio::test]
async fn browsing_shows_each_state_and_changes_nothing() {
    let gateway = Gateway::start().await;
    needs!(gateway, "full-view");
    let queue = gateway.queue();
    let before = jiff::Timestamp::now();
    let receipt = queue.send_and_hold("leased").await;
    queue.send("delayed").with("delay", "1h").await.ok();
    queue.send("ready").await.ok();

    let mut seen = queue.browse().await.messages();
    assert_eq!(queue.browse().await.messages(), seen);
    seen.sort_by_key(|envelope| envelope["body"].to_string());
    assert_eq!(bodies(&seen), ["delayed", "leased", "ready"]);
    for envelope in &seen {
        assert_includes(envelope, json!({ "state": envelope["body"], "receipt": null }));
        assert_eq!(envelope["leaseEnds"].is_string(), envelope["state"] == "leased");
    }
    assert!(time(seen[1]["leaseEnds"].as_str().unwrap()) > before + Duration::from_secs(3599));

    queue.poll().await.carries("ready").has("JMS-Delivery-Count", "1");
    gateway.settle("release", &receipt).await.no_content();
    gateway.queue().send_batch(json!(seen)).await.counts(3);
}

#[tokio::test]
async fn a_browse_comes_in_pages_with_next_only_while_there_is_more() {
    let gateway = Gateway::start().await;
    needs!(gateway, "batches");
    let queue = gateway.queue();
    let texts: Vec<String> = (0..150).map(|n| n.to_string()).collect();
    queue.send_lines(texts.join("\n")).await.counts(150);
    for (browse, sizes) in [
        (queue.browse(), &[100, 50][..]),
        (queue.browse().with("max", 50), &[50, 50, 50]),
        (queue.browse().with("max", 150), &[150]),
    ] {
        let pages = browse.pages("messages").await;
        assert_eq!(Vec::from_iter(pages.iter().map(Vec::len)), sizes);
        assert_eq!(bodies(&pages.concat()), texts);
    }
}

#[tokio::test]
async fn a_cursor_outlives_the_messages_before_it() {
    let gateway = Gateway::start().await;
    needs!(gateway, "browse");
    let queue = gateway.queue();
    queue.fill(&["a", "b", "c", "d"]).await;
    let next = queue.browse().with("max", 2).await.json()["next"].take();
    assert_eq!(queue.receive().with("max", 2).await.messages().len(), 2);
    let rest = queue.browse().with("after", next.as_str().unwrap()).await.messages();
    assert_eq!(bodies(&rest), ["c", "d"]);
}

#[tokio::test]
async fn destinations_are_listed_by_prefix_in_pages() {
    let gateway = Gateway::start().await;
    needs!(gateway, "list");
    let prefix = gateway.queue().address;
    let addresses = ["a", "b", "c"].map(|ending| format!("{prefix}.{ending}"));
    for address in addresses.iter().rev().chain([&gateway.queue().address]) {
        gateway.at(address).send("x").await.ok();
    }
    let listing = gateway.get("/jms/destinations").with("prefix", &prefix).with("max", 2);
    let pages = listing.pages("destinations").await;
    assert_eq!(Vec::from_iter(pages.iter().map(Vec::len)), [2, 1]);
    assert_eq!(column(&pages.concat(), "address"), addresses);
}

#[tokio::test]
async fn a_description_counts_what_is_there_and_what_has_happened() {
    let gateway = Gateway::start().await;
    needs!(gateway, "full-view");
    let queue = gateway.queue();
    gateway.settle("reject", &queue.send_and_hold("rejected").await).await.no_content();
    gateway.settle("release", &queue.send_and_hold("retried").await).await.no_content();
    gateway.settle("ack", &queue.hold("retried").await).await.no_content();
    queue.send_and_hold("1").await;
    queue.send("22").with("delay", "1h").await.ok();
    queue.send("expired").with("ttl", "1ms").await.ok();
    queue.fill(&["333", "4444"]).await;
    pause(50).await;

    queue.until_it_shows(json!({ "expired": 1 })).await;
    let now = json!({ "ready": 2, "leased": 1, "delayed": 1, "bytes": 10, "waiting": 0 });
    queue.assert_shows(now).await;
    queue.assert_shows(json!({ "sent": 7, "acked": 1, "redelivered": 1, "deadLettered": 1 })).await;
    let description = queue.describe().await.json();
    assert_eq!(description["address"], queue.address);
    assert!(description["oldestAgeMs"].as_u64().unwrap() >= 40, "{description}");
}

#[tokio::test]
async fn looking_at_or_waiting_on_an_unknown_queue_leaves_nothing_behind() {
    let gateway = Gateway::start().await;
    needs!(gateway, "no-trace");
    let queue = gateway.queue();
    queue.consume().with("wait", "20ms").await.no_content();
    queue.assert_nothing_ready().await;
    queue.describe().await.problem("not-found");
    let listing = gateway.get("/jms/destinations").with("prefix", &queue.address).await;
    assert_eq!(listing.ok().json(), json!({ "destinations": [] }));
}
