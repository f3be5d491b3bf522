//! The six JMS message types, and how `Content-Type` picks one.

use crate::support::*;

const MAP: &str = "application/vnd.jms.map+json";
const STREAM: &str = "application/vnd.jms.stream+json";

#[tokio::test]
async fn the_content_type_picks_the_type_and_both_it_and_the_body_come_back() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let cases: [(&str, &[u8], &str); 14] = [
        ("text/plain", "café".as_bytes(), "text"),
        ("text/plain", b"", "text"),
        ("Text/CSV; header=present", b"\xEF\xBB\xBFa,b\r\n", "text"),
        ("application/json", b"{ \"n\" : 1.10 }", "text"),
        ("application/json", b"not even JSON", "text"),
        ("application/cloudevents+json", b"{}", "text"),
        ("application/xml", b"<a/>", "text"),
        ("image/svg+xml", b"<svg/>", "text"),
        ("application/x-www-form-urlencoded", b"priority=9&a=%41+b", "text"),
        ("text/plain", b"caf\xE9", "bytes"),
        ("application/json", b"\xFF", "bytes"),
        ("application/octet-stream", b"plain words", "bytes"),
        ("image/png", b"\x89PNG\0\r\n", "bytes"),
        ("multipart/form-data; boundary=AbC", b"--AbC--", "bytes"),
    ];
    for (content_type, body, message_type) in cases {
        queue.produce().content_type(content_type).body(body).await.ok();
        (queue.receive().await.carries(body))
            .has("Content-Type", content_type)
            .has("JMS-Message-Type", message_type)
            .has("JMS-Priority", "4");
    }
}

#[tokio::test]
async fn with_no_content_type_a_body_is_bytes_and_no_body_is_headers_only() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    queue.produce().body("hello").await.ok();
    queue.receive().await.carries("hello").has("JMS-Message-Type", "bytes");
    queue.produce().with("type", "tick").await.ok();
    queue.receive().await.carries("").has("JMS-Message-Type", "message").has("JMS-Type", "tick");
}

#[tokio::test]
async fn text_in_another_charset_is_still_the_same_text() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let cases: [(&str, &[u8], &str); 3] = [
        ("ISO-8859-1", b"caf\xE9", "café"),
        ("\"utf-16le\"", b"h\0\xE9\0", "hé"),
        ("Shift_JIS", b"\x93\xFA\x96\x7B", "日本"),
    ];
    for (charset, body, text) in cases {
        let content_type = format!("text/plain; charset={charset}");
        queue.produce().content_type(&content_type).body(body).await.ok();
        let received = queue.receive().await.has("JMS-Message-Type", "text");
        // An outside broker holds text as Unicode, and says so.
        match received.header("Content-Type") {
            same if same == content_type => received.carries(body),
            _ => received.carries(text).has("Content-Type", "text/plain;charset=UTF-8"),
        };
    }
}

#[tokio::test]
async fn maps_and_streams_hold_typed_values() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let map = json!({
        "text": "é", "n": 5, "big": { "long": 5 }, "rate": 1.5, "ok": true,
        "nothing": null, "letter": { "char": "x" }, "blob": { "bytes": "AAH/" },
    });
    let has_bytes = gateway.has_all(&["stream-bytes"]).await;
    let values = map.as_object().unwrap().values();
    let stream =
        values.filter(|value| has_bytes || value.get("bytes").is_none()).cloned().collect();
    for (content_type, body, message_type) in [(MAP, map, "map"), (STREAM, stream, "stream")] {
        queue.produce().json(body.clone()).content_type(content_type).await.ok();
        let received = queue.receive().await.has("Content-Type", content_type);
        assert_eq!(received.has("JMS-Message-Type", message_type).json(), body);
    }
}

#[tokio::test]
async fn a_serialised_object_is_opaque() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let (content_type, body) =
        ("application/x-java-serialized-object", b"\xAC\xED\0\x05 cut short");
    queue.produce().content_type(content_type).body(body).await.ok();
    let received = queue.receive().await.carries(body);
    received.has("Content-Type", content_type).has("JMS-Message-Type", "object");
}

#[tokio::test]
async fn the_message_type_option_overrides_the_content_type() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for (message_type, content_type, body) in [
        ("bytes", "text/plain", "hello"),
        ("text", "application/yaml", "a: 1"),
        ("map", "application/json", r#"{"a":1}"#),
        ("stream", "application/json", "[1]"),
        ("message", "text/plain", ""),
    ] {
        let send = queue.send(body).content_type(content_type);
        send.with("message-type", message_type).await.ok();
        queue.receive().await.carries(body).has("JMS-Message-Type", message_type);
    }
}

#[tokio::test]
async fn a_body_that_is_not_what_it_claims_is_refused() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let cases: [(&str, &[u8]); 13] = [
        ("text/plain;charset=UTF-8", b"caf\xE9"),
        ("text/plain;charset=US-ASCII", b"caf\xE9"),
        ("text/plain;charset=UTF-16LE", b"odd"),
        ("text/plain;charset=Shift_JIS", b"\x93"),
        (MAP, b""),
        (MAP, b"{\"a\":"),
        (MAP, b"[1]"),
        (MAP, br#"{"a":[1]}"#),
        (MAP, br#"{"a":{"char":"xy"}}"#),
        (MAP, br#"{"a":{"bytes":"!"}}"#),
        (STREAM, b"{}"),
        (STREAM, br#"[{"byte":128}]"#),
        (STREAM, b"[1] trailing"),
    ];
    for (content_type, body) in cases {
        queue.produce().content_type(content_type).body(body).await.problem("bad-body");
    }
    queue.send("words").with("message-type", "map").await.problem("bad-body");
    queue.send("a body").with("message-type", "message").await.refused(400);
    queue.assert_nothing_ready().await;
}
