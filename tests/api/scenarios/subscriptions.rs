//! Durable subscriptions to topics.

use crate::support::*;

#[tokio::test]
async fn each_subscription_gets_what_was_published_since_it_was_created() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    topic.send("to nobody").await.ok();
    let by_put = topic.subscribe("by-put").await;
    let id = topic.send("first").await.ok().id();
    let by_receive = topic.subscription("by-receive");
    by_receive.assert_nothing_ready().await;
    topic.send("second").await.ok();
    gateway.at(format!("queue/{}", topic.name())).send("to a namesake").await.ok();

    let first = by_put.receive().await.carries("first");
    first.has("JMS-Message-Id", &id).has("JMS-Destination", &topic.address);
    assert_eq!(by_put.drain().await, ["second"]);
    assert_eq!(by_receive.drain().await, ["second"]);
}

#[tokio::test]
async fn consumers_of_one_subscription_share_it() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let shared = topic.subscribe("shared").await;
    let [first, second] = shared.line_up([shared.receive(), shared.receive()]).await;
    topic.fill(&["a", "b"]).await;
    first.await.unwrap().carries("a");
    second.await.unwrap().carries("b");
    shared.assert_nothing_ready().await;
}

#[tokio::test]
async fn priority_delay_and_groups_work_as_in_a_queue() {
    let gateway = Gateway::start().await;
    needs!(gateway, "delay");
    let topic = gateway.topic();
    let subscriptions = [topic.subscribe("a").await, topic.subscribe("b").await];
    topic.send("delayed").with("delay", "1h").await.ok();
    topic.send_lines("head\ntail").with("group", "g").await.counts(2);
    topic.send("urgent").with("priority", 9).await.ok();
    for subscription in subscriptions {
        let out = subscription.lease().with("max", 10).await.messages();
        assert_eq!(bodies(&out), ["urgent", "head"]);
    }
}

#[tokio::test]
async fn one_subscriptions_failures_are_its_own() {
    let gateway = Gateway::start().await;
    needs!(gateway, "subscription-moves");
    let topic = gateway.topic();
    let (failing, healthy) = (topic.subscribe("failing").await, topic.subscribe("healthy").await);
    topic.send("event").await.ok();
    gateway.settle("release", &failing.hold("event").await).await.no_content();
    gateway.settle("reject", &failing.hold("event").await).await.no_content();
    let untouched = healthy.receive().await.carries("event");
    untouched.has("JMS-Delivery-Count", "1").lacks("JMS-Properties");

    failing.dead_letters().move_messages().await.counts(1);
    failing.poll().await.carries("event").has("JMS-Delivery-Count", "1").lacks("JMS-Properties");
    healthy.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_selector_given_at_creation_filters_what_is_collected() {
    let gateway = Gateway::start().await;
    needs!(gateway, "subscription-selectors");
    let topic = gateway.topic();
    let (by_receive, by_put) = (topic.subscription("by-receive"), topic.subscription("by-put"));
    by_receive.poll().with("selector", "n > 1").await.no_content();
    by_put.put(json!({})).with("selector", "n > 1").await.ok();
    for n in 1..=3 {
        topic.send(n.to_string()).with("properties", json!({ "n": n })).await.ok();
    }
    for subscription in [by_receive, by_put] {
        subscription.poll().with("selector", "n > 2").await.problem("conflict");
        subscription.put(json!({})).with("selector", "n > 2").await.problem("conflict");
        subscription.poll().with("selector", "n > 1").await.carries("2");
        assert_eq!(subscription.drain().await, ["3"]);
    }
}

#[tokio::test]
async fn wildcards_match_one_word_or_the_rest() {
    let gateway = Gateway::start().await;
    let base = gateway.topic().address;
    let topic = |ending: &str| gateway.at(format!("{base}{ending}"));
    let cases = [
        (".*", &[".eu", ".us"][..]),
        (".*.gold", &[".eu.gold"]),
        (".%3E", &[".eu", ".us", ".eu.gold", ".eu.gold.bid"]),
        (".eu.%3E", &[".eu.gold", ".eu.gold.bid"]),
    ];
    for (pattern, _) in cases {
        topic(pattern).subscription("s").assert_nothing_ready().await;
    }
    for ending in ["", "x.eu", ".eu", ".us", ".eu.gold", ".eu.gold.bid"] {
        topic(ending).send(ending).await.ok();
    }
    for (pattern, endings) in cases {
        let received = topic(pattern).subscription("s").drain_envelopes().await;
        assert_eq!(bodies(&received), endings, "{pattern}");
        let origins = Vec::from_iter(endings.iter().map(|ending| topic(ending).address));
        assert_eq!(column(&received, "destination"), origins);
        topic(pattern).send("x").await.problem("bad-name");
    }
    for misplaced in [".%3E.gold", ".e*"] {
        topic(misplaced).subscription("s").poll().await.problem("bad-name");
    }
}

#[tokio::test]
async fn a_wildcard_subscription_has_dead_letters_too() {
    let gateway = Gateway::start().await;
    needs!(gateway, "subscription-moves");
    let base = gateway.topic().address;
    let subscription = gateway.at(format!("{base}.*")).subscribe("s").await;
    gateway.at(format!("{base}.eu")).send("event").await.ok();
    gateway.settle("reject", &subscription.hold("event").await).await.no_content();
    // A queue's name can't hold a wildcard, so an underscore stands in for it.
    let dead = gateway.at(format!("{base}._")).subscription("s").dead_letters();
    dead.move_messages().await.counts(1);
    subscription.poll().await.carries("event");
}

#[tokio::test]
async fn a_subscription_is_browsed_and_managed_like_a_queue() {
    let gateway = Gateway::start().await;
    needs!(gateway, "browse", "describe");
    let (topic, queue) = (gateway.topic(), gateway.queue());
    let (managed, other) = (topic.subscribe("managed").await, topic.subscribe("other").await);
    topic.fill(&["a", "b", "c"]).await;
    assert_eq!(bodies(&managed.browse().await.messages()), ["a", "b", "c"]);
    managed.assert_shows(json!({ "ready": 3 })).await;
    if gateway.has_all(&["full-view"]).await {
        managed.assert_shows(json!({ "bytes": 3 })).await;
    }
    let listed = topic.describe().await.ok().json()["subscriptions"].take();
    assert_eq!(listed.as_array().map(Vec::len), Some(2), "{listed}");
    assert!(listed.to_string().contains("\"managed\""), "{listed}");

    managed.move_messages().with("to", &queue.address).with("max", 1).await.counts(1);
    managed.purge().await.counts(2);
    assert_eq!(queue.drain().await, ["a"]);
    assert_eq!(other.drain().await, ["a", "b", "c"]);
}

#[tokio::test]
async fn a_full_subscription_refuses_the_publish_for_all() {
    let gateway = Gateway::start().await;
    needs!(gateway, "settings");
    let topic = gateway.topic();
    let roomy = topic.subscribe("roomy").await;
    topic.subscription("tight").declared(json!({ "maxMessages": 1 })).await;
    topic.send("a").await.ok();
    topic.send("b").await.problem("destination-full");
    assert_eq!(roomy.drain().await, ["a"]);
}

#[tokio::test]
async fn a_deleted_subscription_collects_no_more() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let (deleted, kept) = (topic.subscribe("deleted").await, topic.subscribe("kept").await);
    topic.send("before").await.ok();
    deleted.delete().await.problem("conflict");
    deleted.delete().with("force", true).await.no_content();
    topic.send("after").await.ok();
    deleted.assert_nothing_ready().await;
    assert_eq!(kept.drain().await, ["before", "after"]);
}

#[tokio::test]
async fn a_subscription_can_select_on_headers() {
    let gateway = Gateway::start().await;
    needs!(gateway, "subscription-selectors");
    let (topic, selector) = (gateway.topic(), "JMSPriority > 4 AND JMSDeliveryMode = 'PERSISTENT'");
    let subscription = topic.subscription("s");
    subscription.put(json!({})).with("selector", selector).await.ok();
    topic.send("dull").await.ok();
    topic.send("urgent").with("priority", 9).await.ok();
    subscription.poll().with("selector", selector).await.carries("urgent");
    subscription.assert_shows(json!({ "selector": selector, "ready": 0 })).await;
}
