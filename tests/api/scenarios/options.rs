//! Options as query parameters and as headers, and the headers of a received message.

use crate::support::*;

const OPTIONS: [(&str, &str); 7] = [
    ("correlation-id", "order-17"),
    ("type", "invoice"),
    ("reply-to", "queue/answers"),
    ("priority", "9"),
    ("persistent", "false"),
    ("group", "customer-3"),
    ("properties", r#"{"n":5}"#),
];

#[tokio::test]
async fn a_plain_message_has_the_default_headers_and_no_others() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let before = jiff::Timestamp::now().as_millisecond();
    let sent = queue.send("hello").await.carries("");
    let id = sent.has("Content-Type", "text/plain;charset=UTF-8").has("Content-Length", "0").id();
    let after = jiff::Timestamp::now().as_millisecond();
    assert!(uuid::Uuid::parse_str(id.strip_prefix("ID:").unwrap()).is_ok(), "{id}");

    let received = (queue.receive().await.carries("hello"))
        .has("JMS-Message-Id", &id)
        .has("JMS-Destination", &queue.address)
        .has("JMS-Message-Type", "text")
        .has("JMS-Priority", "4")
        .has("JMS-Persistent", "true")
        .has("JMS-Delivery-Count", "1");
    let timestamp = time(&received.header("JMS-Timestamp")).as_millisecond();
    assert!((before - 10..=after + 10).contains(&timestamp), "{received:?}");
    let jms_headers = received.headers.keys().filter(|name| name.as_str().starts_with("jms-"));
    assert_eq!(jms_headers.count(), 7, "{received:?}");
}

#[tokio::test]
async fn an_option_is_a_query_parameter_or_a_header_or_both_if_they_agree() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups");
    for (in_query, in_header) in [(true, false), (false, true), (true, true)] {
        let queue = gateway.queue();
        let mut send = queue.send("hello");
        for (name, value) in OPTIONS {
            if in_query {
                send = send.with(name, value);
            }
            if in_header {
                send = send.header(&format!("JMS-{name}"), value);
            }
        }
        send.await.ok();
        let received = queue.receive().await.carries("hello");
        for (name, value) in OPTIONS {
            assert_eq!(received.header(&format!("JMS-{name}")), value);
        }
    }
}

#[tokio::test]
async fn receive_options_are_headers_too() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    queue.consume().header("JMS-Wait", "0").await.no_content();
    queue.send("hello").await.ok();
    let receipt = queue.consume().header("JMS-Lease", "1h").await.carries("hello").receipt();
    queue.poll().header("JMS-Ack", &receipt).await.no_content();
    gateway.settle("release", &receipt).await.problem("lease-lost");
}

#[tokio::test]
async fn an_option_given_twice_must_agree() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let in_query =
        |query: &str| gateway.post(&format!("/jms/production/{}?{query}", queue.address));
    let mixed = queue.send("x").with("priority", 1).header("JMS-Priority", "2");
    for request in [mixed, in_query("priority=1&priority=2")] {
        request.await.problem("bad-option").naming("priority");
    }
    queue.assert_nothing_ready().await;
    in_query("priority=1&priority=1").await.ok();
}

#[tokio::test]
async fn an_unknown_parameter_is_named_with_the_nearest_known_one() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let answer = queue.send("x").with("priorty", 9).await;
    answer.problem("bad-option").naming("priorty").naming("priority");
    queue.poll().with("leese", "1m").await.problem("bad-option").naming("leese").naming("lease");
    queue.assert_nothing_ready().await;

    queue.send("cache-busted").with("_", 1_700_000_000).await.ok();
    queue.receive().with("_", "").await.carries("cache-busted");
}

#[tokio::test]
async fn a_received_message_can_be_forwarded_with_all_its_headers() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups");
    let (first, second) = (gateway.queue(), gateway.queue());
    let send =
        OPTIONS.iter().fold(first.send("hello"), |send, (name, value)| send.with(name, value));
    send.with("ttl", "1h").with("type", "50% café").await.ok();
    let original = first.lease().await.ok();

    let mut forward = second.produce().body(&original.body);
    for (name, value) in &original.headers {
        forward = forward.header(name.as_str(), value);
    }
    forward.await.ok();

    let copy = second.receive().await.carries("hello").has("JMS-Destination", &second.address);
    assert_ne!(copy.id(), original.id());
    for name in OPTIONS.map(|(name, _)| name).into_iter().chain(["expires", "message-type"]) {
        let name = format!("JMS-{name}");
        assert_eq!(copy.header(&name), original.header(&name));
    }
}

#[tokio::test]
async fn text_is_decoded_once_and_encoded_again_for_headers() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let (text, encoded) = ("é%41\r\nX-Injected:1", "%C3%A9%2541%0D%0AX-Injected:1");
    for send in [
        queue.send("x").with("correlation-id", text),
        queue.send("x").header("JMS-Correlation-Id", encoded),
        queue.send("x").header("JMS-Correlation-Id", "é%2541%0D%0AX-Injected:1"),
        queue.send_batch(json!([{ "body": "x", "correlationId": text }])),
    ] {
        send.clone().await.ok();
        queue.receive().await.has("JMS-Correlation-Id", encoded).lacks("X-Injected");
        send.await.ok();
        assert_eq!(column(&queue.drain_envelopes().await, "correlationId"), [text]);
    }
}

#[tokio::test]
async fn a_duration_takes_any_unit() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let seconds =
        [("90500ms", 90.5), ("300s", 300.), ("5m", 300.), ("12h", 43200.), ("7d", 604800.)];
    for (ttl, seconds) in seconds {
        queue.send("x").with("ttl", ttl).await.ok();
        let received = queue.receive().await.ok();
        let [sent, expires] = ["JMS-Timestamp", "JMS-Expires"].map(|h| time(&received.header(h)));
        assert_eq!(expires.duration_since(sent).as_secs_f64(), seconds, "{ttl}");
    }
}

#[tokio::test]
async fn the_senders_trace_context_reaches_the_receiver() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    queue.send("traced").header("traceparent", trace).await.ok();
    queue.send("untraced").await.ok();
    queue.receive().await.carries("traced").has("traceparent", trace);
    queue.receive().await.carries("untraced").lacks("traceparent");
}
