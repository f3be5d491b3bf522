//! Messages as JSON.

use crate::support::*;

const ENVELOPE: &str = "application/vnd.jms.envelope+json";

fn full_envelope() -> Value {
    json!({
        "body": "café", "contentType": "text/markdown", "messageType": "text", "priority": 7,
        "persistent": false, "correlationId": "50%25", "replyTo": "queue/answers",
        "type": "note", "group": "g", "properties": { "n": { "long": 5 } },
    })
}

#[tokio::test]
async fn an_envelope_has_only_the_members_that_are_set() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let id = queue.send("hello").await.ok().id();
    let envelope = queue.receive().with("max", 1).await.messages().remove(0);
    let timestamp = envelope["timestamp"].as_str().unwrap();
    assert!(time(timestamp) > time("2020-01-01T00:00:00Z"));
    let expected = json!({
        "id": id, "destination": queue.address, "messageType": "text", "body": "hello",
        "contentType": "text/plain;charset=UTF-8", "timestamp": timestamp, "priority": 4,
        "persistent": true, "deliveryCount": 1,
    });
    assert_eq!(envelope, expected);
}

#[tokio::test]
async fn a_received_envelope_can_be_sent_again_as_it_is() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups");
    let (first, second) = (gateway.queue(), gateway.queue());
    first.send_batch(json!([full_envelope()])).with("ttl", "1h").await.counts(1);
    let original = first.drain_envelopes().await.remove(0);
    assert_includes(&original, full_envelope());

    second.send_batch(json!([original])).await.counts(1);
    let copy = second.drain_envelopes().await.remove(0);
    assert_includes(&copy, full_envelope());
    assert_includes(
        &copy,
        json!({ "destination": second.address, "expires": original["expires"] }),
    );
    first.assert_nothing_ready().await;
}

#[tokio::test]
async fn what_is_not_utf_8_text_travels_as_base64() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    queue.produce().content_type("image/png").body(b"\0\x01\xFF").await.ok();
    let envelopes = queue.drain_envelopes().await;
    let expected = json!({ "bodyBase64": "AAH/", "body": null, "messageType": "bytes" });
    assert_includes(&envelopes[0], expected);

    queue.send_batch(json!(envelopes)).await.counts(1);
    queue.receive().await.carries(b"\0\x01\xFF").has("Content-Type", "image/png");
}

#[tokio::test]
async fn every_type_survives_a_trip_through_an_envelope() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for send in [
        queue.produce(),
        queue.produce().body("untyped"),
        queue.send(""),
        queue.send("quote \" slash \\ nul \0 line \u{2028}"),
        queue.send(b"caf\xE9").content_type("text/plain;charset=ISO-8859-1"),
        queue.send(b"h\0i\0").content_type("text/plain;charset=UTF-16LE"),
        queue.send(r#"{"a":1}"#).content_type("application/vnd.jms.map+json"),
        queue.send("[1]").content_type("application/vnd.jms.stream+json"),
    ] {
        send.clone().await.ok();
        let direct = queue.receive().await.ok();
        send.await.ok();
        queue.send_batch(json!(queue.drain_envelopes().await)).await.counts(1);
        let resent = queue.receive().await.carries(&direct.body);
        for name in ["content-type", "jms-message-type"] {
            assert_eq!(resent.headers.get(name), direct.headers.get(name), "{direct:?}");
        }
    }
}

#[tokio::test]
async fn a_body_that_is_not_a_string_is_kept_digit_for_digit() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for body in [r#"{"z": 1.10, "a": 123456789012345678901234567890}"#, "[1e400]", "0.10", "true"] {
        queue.send(format!(r#"[{{"body":{body}}}]"#)).with("batch", "json").await.counts(1);
        let received = queue.receive().await.carries(body).has("JMS-Message-Type", "text");
        assert!(received.header("Content-Type").starts_with("application/json"));
    }
    queue.send_batch(json!([{ "body": "words" }])).await.counts(1);
    queue.receive().await.carries("words").has("Content-Type", "text/plain;charset=UTF-8");
}

#[tokio::test]
async fn a_sent_envelope_takes_ttl_delay_and_deliver_at() {
    let gateway = Gateway::start().await;
    needs!(gateway, "batches", "delay");
    let queue = gateway.queue();
    let batch = json!([
        { "body": "delayed", "delay": "1h" },
        { "body": "scheduled", "deliverAt": "2099-01-01T00:00:00Z" },
        { "body": "expiring", "ttl": "1h" },
    ]);
    queue.send_batch(batch).await.counts(3);
    let received = queue.drain_envelopes().await;
    assert_eq!(bodies(&received), ["expiring"]);
    assert!(received[0]["expires"].is_string());
}

#[tokio::test]
async fn a_message_whose_headers_would_pass_3_kib_comes_as_an_envelope() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    queue.send("hello").with("property.p", "x".repeat(2 * KIB)).await.ok();
    queue.receive().await.carries("hello");

    // The second is short as UTF-8, and long only once it is escaped for a header.
    for long in ["x".repeat(3 * KIB), "é".repeat(KIB / 2)] {
        queue.send("hello").with("property.p", &long).await.ok();
        let received = queue.lease().await.has("Content-Type", ENVELOPE).lacks("JMS-Properties");
        let envelope = received.json();
        assert_includes(&envelope, json!({ "body": "hello", "properties": { "p": long } }));
        gateway.settle("ack", envelope["receipt"].as_str().unwrap()).await.no_content();
    }
}

#[tokio::test]
async fn the_size_at_which_headers_give_way_is_settable() {
    let gateway = Gateway::with_config("[limits]\nresponse-headers-size = '8KiB'").await;
    let queue = gateway.queue();
    queue.send("hello").with("property.p", "x".repeat(7 * KIB)).await.ok();
    queue.send("hello").with("property.p", "x".repeat(8 * KIB)).await.ok();
    queue.receive().await.carries("hello");
    queue.receive().await.has("Content-Type", ENVELOPE);
}
