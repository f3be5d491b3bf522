//! Limits at their defaults, at their very edge and one past it. Those that depend on the broker are
//! among the scenarios, and the slow ones are in the harsh suite.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::support::*;

#[tokio::test]
async fn an_option_takes_the_ends_of_its_range_and_nothing_beyond() {
    let gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    queue.send_lines("x\n".repeat(2000)).await.ok();
    let extend = gateway.settle("extend", &gateway.queue().send_and_hold("x").await);
    let unanswered = gateway.queue().ask("x").with("timeout", "1ms");
    let leases = (["12h", "1s"], ["43200001ms", "999ms"]);
    let pages = (["1", "1000"], ["0", "1001"]);
    for (request, name, (ends, beyond), status) in [
        (queue.send("x"), "priority", (["0", "9"], ["-1", "10"]), 200),
        (queue.consume(), "wait", (["0", "5m"], ["-1ms", "300001ms"]), 200),
        (queue.poll(), "lease", leases, 200),
        (extend, "lease", leases, 204),
        (queue.poll(), "max", pages, 200),
        (queue.browse(), "max", pages, 200),
        (gateway.get("/jms/destinations"), "max", pages, 200),
        (unanswered, "replies", pages, 504),
        (gateway.post("/jms/inbox"), "idle", (["1s", "7d"], ["999ms", "604800001ms"]), 201),
    ] {
        for (end, beyond) in ends.into_iter().zip(beyond) {
            request.clone().with(name, beyond).await.problem("bad-option").naming(name);
            request.clone().with(name, end).await.is(status);
        }
    }
}

#[tokio::test]
async fn a_request_may_wait_five_minutes() {
    let gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    queue.ask("x").with("timeout", "300001ms").await.problem("bad-option").naming("timeout");
    let asking = queue.ask("x").with("timeout", "5m").spawn();
    gateway.reply(&queue.lease().await, "in time").await.ok();
    asking.await.unwrap().carries("in time");
}

#[tokio::test]
async fn a_setting_takes_the_ends_of_its_range_and_nothing_beyond() {
    let gateway = Gateway::embedded("").await;
    let deliveries = |count: u32| json!({ "maxDeliveries": count });
    let factor = |factor: f64| json!({ "retryBackoff": { "factor": factor } });
    for (end, beyond) in [
        (deliveries(1), deliveries(0)),
        (deliveries(65_535), deliveries(65_536)),
        (factor(1.0), factor(0.999)),
    ] {
        gateway.queue().put(end).await.ok();
        gateway.queue().put(beyond).await.refused(400);
    }
}

#[tokio::test]
async fn a_text_may_take_4_kib() {
    let gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    let ways = |size: usize| {
        let text = format!("text/{}", "x".repeat(size - 5));
        let as_option = |name| queue.send("x").with(name, &text);
        [
            as_option("correlation-id"),
            as_option("type"),
            as_option("group"),
            queue.send_batch(json!([{ "correlationId": text }])),
            queue.send_batch(json!([{ "contentType": text, "body": "x" }])),
            queue.send("x").content_type(&text),
            queue.send("x").key(&text),
        ]
    };
    for (fits, too_long) in ways(4 * KIB).into_iter().zip(ways(4 * KIB + 1)) {
        too_long.await.refused(400).naming("4096");
        fits.await.ok();
        assert_eq!(queue.drain_envelopes().await.len(), 1);
    }
}

#[tokio::test]
async fn properties_may_take_exactly_64_kib_as_json() {
    let gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    for (size, status) in [(64 * KIB, 200), (64 * KIB + 1, 413)] {
        let properties = json!({ "p": "x".repeat(size - r#"{"p":""}"#.len()) });
        queue.send("x").header("JMS-Properties", properties.to_string()).await.is(status);
        queue.send_batch(json!([{ "properties": properties }])).await.is(status);
    }
    queue.assert_shows(json!({ "ready": 2 })).await;
}

#[tokio::test]
async fn a_topic_and_its_subscription_may_each_have_255_bytes_and_still_have_dead_letters() {
    let gateway = Gateway::embedded("").await;
    let topic = |size| gateway.at(format!("topic/{}", "t".repeat(size)));
    topic(256).send("x").await.problem("bad-name");
    topic(255).subscription(&"s".repeat(256)).poll().await.refused(400).naming("255");
    let subscription = topic(255).subscribe(&"s".repeat(255)).await;
    topic(255).send("x").await.ok();
    gateway.settle("reject", &subscription.hold("x").await).await.no_content();
    subscription.dead_letters().poll().await.carries("x");
}

#[tokio::test]
async fn a_list_may_hold_10_000_receipts() {
    let gateway = Gateway::embedded("").await;
    let receipt = gateway.queue().send_and_hold("x").await;
    gateway.settle_all("ack", &vec![&receipt; 10_001]).await.problem("too-large");
    gateway.transaction(json!({ "ack": vec![&receipt; 10_001] })).await.problem("too-large");
    let acked = gateway.settle_all("ack", &vec![&receipt; 10_000]).await.ok();
    assert_eq!(acked.json(), json!({ "failed": [] }));
}

#[tokio::test]
async fn the_longest_head_of_a_response_stays_within_3_kib() {
    let gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    let (mut fits, mut too_long, mut longest) = (0, 3 * KIB, 0);
    while fits + 1 < too_long {
        let size = usize::midpoint(fits, too_long);
        queue.send("x").with("property.p", "x".repeat(size)).await.ok();
        let head = queue.lease().open().await.head().await;
        match head.contains("jms-properties") {
            true => (fits, longest) = (size, head.len()),
            false => too_long = size,
        }
    }
    assert!((3 * KIB - 100..=3 * KIB).contains(&longest), "{longest}");
}

#[tokio::test]
async fn the_head_of_a_request_has_its_limits() {
    let gateway = Gateway::embedded("").await;
    let padded = |size: usize| gateway.get(&format!("/healthz?_={}", "x".repeat(size - 11)));
    padded(65_534).verbatim().await.ok();
    padded(65_535).verbatim().await.is(414);

    // HTTP/2 counts 32 bytes for each field besides.
    let with_header = |size| gateway.get("/healthz").header("X-Padding", "x".repeat(size));
    with_header(256 * KIB).verbatim().await.ok();
    with_header(255 * KIB).through(&gateway.http2()).await.ok();
    let refused = with_header(256 * KIB).through(&gateway.http2()).attempt().await;
    assert!(refused.as_ref().map_or(true, |answer| answer.status == 431), "{refused:?}");

    for (size, kept) in [(128, true), (129, false)] {
        let id = "a".repeat(size);
        let answer = gateway.get("/nowhere").header("X-Request-Id", &id).await;
        assert_eq!(answer.header("X-Request-Id") == id, kept);
    }
}

#[tokio::test]
async fn a_credential_may_take_16_kib_with_its_scheme() {
    let [fits, too_long] = [0, 1].map(|more| "s".repeat(16 * KIB - "Bearer ".len() + more));
    let token =
        |secret| format!("[[token]]\nname = 't'\nsecret = '{secret}'\nsend = ['queue/>']\n");
    let gateway = Gateway::embedded(&(token(&fits) + &token(&too_long))).await;
    gateway.bearing(&fits).queue().send("x").await.ok();
    gateway.bearing(&too_long).queue().send("x").await.problem("unauthenticated").naming("16 KiB");
}

#[tokio::test]
async fn an_http_2_connection_carries_1024_requests_at_once() {
    let gateway = Gateway::embedded("").await;
    let (queue, http2) = (gateway.queue().primed().await, gateway.http2());
    // So that the client knows the limit.
    http2.get("/healthz").await.ok();
    let receives = Vec::from_iter((0..1025).map(|_| queue.receive().through(&http2).spawn()));
    queue.until_waiting(1024).await;
    queue.send("x").await.ok();
    queue.until_it_shows(json!({ "acked": 2, "waiting": 1024 })).await;
    queue.send_lines("x\n".repeat(1024)).await.ok();
    for receive in receives {
        receive.await.unwrap().carries("x");
    }
}

#[tokio::test]
async fn the_metrics_show_1000_destinations() {
    let gateway = Gateway::embedded("").await;
    for (count, omitted) in [(1000, 0.0), (1, 1.0)] {
        let sends = (0..count).map(|_| json!({ "destination": gateway.queue().address }));
        gateway.transaction(json!({ "send": Vec::from_iter(sends) })).await.counts(count);
        let metrics = metrics::scrape(&gateway).await;
        assert_eq!(metrics.matches("\njmsgate_messages_ready{").count(), 1000);
        assert_eq!(metrics::value(&metrics, "destinations_omitted"), Some(omitted));
    }
}

#[tokio::test]
async fn a_key_of_the_configuration_takes_its_furthest_value_and_no_further() {
    const GIB: usize = 1024 * MIB;
    const WEBHOOK: &str = "[[webhook]]\nsource = 'queue/q'\nurl = 'http://127.0.0.1/'";
    let highest = |table: &str, key: &str, most: usize| {
        [most, most + 1].map(|value| format!("{table}\n{key} = {value}"))
    };
    let texts = |template: &str, values: [String; 2]| values.map(|it| template.replace('$', &it));
    let of_length = |sizes: [usize; 2]| sizes.map(|size| "x".repeat(size));
    let member = "cluster-secret = 'known to all the gateways'\nadvertise = 'http://$.example:88'";
    for [furthest, further] in [
        highest("[limits]", "message-size", GIB),
        highest("[limits]", "batch-messages", 100_000),
        highest("[limits]", "batch-size", GIB),
        highest("[limits]", "properties-size", 16 * MIB),
        highest("[limits]", "selector-size", MIB),
        highest("[limits]", "selector-depth", 256),
        highest("[limits]", "response-headers-size", MIB),
        highest("[limits]", "metrics-destinations", 100_000),
        highest("[storage]", "segment-size", GIB),
        highest(WEBHOOK, "concurrency", 1000),
        texts("[storage]\nsegment-size = $", ["65536", "65535"].map(String::from)),
        texts(&format!("{WEBHOOK}\ntimeout = '$'"), ["1h", "3600001ms"].map(String::from)),
        texts(
            &format!("{WEBHOOK}\nsecret = 'whsec_$'"),
            of_length([24, 23]).map(|key| BASE64_STANDARD.encode(key)),
        ),
        texts("[jwt]\naudience = 'a'\nsecret = '$'", of_length([32, 31])),
        texts("advertise = 'http://127.0.0.1:0'\ncluster-secret = '$'", of_length([16, 15])),
        texts(member, of_length([72, 73].map(|size| size - "http://.example:88".len()))),
    ] {
        assert_eq!(Launch::configured(&furthest).check().await, Ok(()), "{furthest}");
        assert!(Launch::configured(&further).check().await.is_err(), "{further}");
    }
}
