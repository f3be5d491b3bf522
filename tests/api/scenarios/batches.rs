//! Many messages in one send.

use crate::support::*;

#[tokio::test]
async fn a_batch_answers_with_its_ids_in_order() {
    let gateway = Gateway::start().await;
    needs!(gateway, "batches");
    let queue = gateway.queue();
    let batch = queue.send_batch(json!([{ "body": "a" }, { "body": "b" }, { "body": "c" }]));
    let sent = batch.await.counts(3).has("Content-Type", "application/json").json();
    let received = queue.drain_envelopes().await;
    assert_eq!(bodies(&received), ["a", "b", "c"]);
    assert_eq!(sent["ids"], json!(column(&received, "id")));
}

#[tokio::test]
async fn each_line_that_is_not_empty_is_a_message() {
    let gateway = Gateway::start().await;
    needs!(gateway, "batches");
    let queue = gateway.queue();
    queue.send_lines("\na\r\n\r\n b \n\nc").with("priority", 7).await.counts(3);
    for line in ["a", " b ", "c"] {
        queue
            .receive()
            .await
            .carries(line)
            .has("JMS-Priority", "7")
            .has("JMS-Message-Type", "text");
    }
}

#[tokio::test]
async fn a_byte_order_mark_is_no_part_of_a_batch() {
    let gateway = Gateway::start().await;
    needs!(gateway, "batches");
    let queue = gateway.queue();
    queue.send_lines("\u{feff}a\r\nb\r\n").await.counts(2);
    queue.send("\u{feff}[{\"body\":\"c\"}]\r\n").with("batch", "json").await.counts(1);
    assert_eq!(queue.drain().await, ["a", "b", "c"]);
}

#[tokio::test]
async fn an_empty_batch_sends_nothing() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for batch in [queue.send_batch(json!([])), queue.send_lines("\r\n\n")] {
        assert_eq!(batch.await.ok().json(), json!({ "count": 0, "ids": [] }));
    }
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn options_are_defaults_that_an_envelope_overrides() {
    let gateway = Gateway::start().await;
    needs!(gateway, "batches");
    let queue = gateway.queue();
    let own =
        json!({ "body": "b", "priority": 1, "type": "own", "expires": "2999-01-01T00:00:00Z" });
    let batch = queue.send_batch(json!([{ "body": "a" }, own]));
    batch.with("priority", 7).with("type", "shared").with("ttl", "1h").await.counts(2);
    let first =
        queue.receive().await.carries("a").has("JMS-Priority", "7").has("JMS-Type", "shared");
    let second = queue.receive().await.carries("b").has("JMS-Priority", "1").has("JMS-Type", "own");
    assert!(time(&first.header("JMS-Expires")) < time("2999-01-01T00:00:00Z"));
    assert_eq!(time(&second.header("JMS-Expires")), time("2999-01-01T00:00:00Z"));
}

#[tokio::test]
async fn json_is_parsed_whatever_its_content_type() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for content_type in ["application/x-www-form-urlencoded", "text/plain", "image/png"] {
        queue.send_batch(json!([{ "body": "a" }])).content_type(content_type).await.counts(1);
        let receipt = queue.hold("a").await;
        gateway.settle_all("release", &[receipt]).content_type(content_type).await.ok();
        let ack = json!({ "ack": [queue.hold("a").await] });
        gateway.transaction(ack).content_type(content_type).await.counts(0);
    }
}

#[tokio::test]
async fn one_bad_entry_refuses_the_whole_batch() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for bad in [
        json!("not an envelope"),
        json!(null),
        json!({ "bdoy": "misspelt" }),
        json!({ "body": "x", "bodyBase64": "eA==" }),
        json!({ "bodyBase64": "!!!" }),
        json!({ "body": "x", "priority": 10 }),
        json!({ "body": "x", "persistent": "maybe" }),
        json!({ "body": "x", "ttl": 30 }),
        json!({ "body": "x", "ttl": "1s", "delay": "1h" }),
        json!({ "body": "x", "expires": "tomorrow" }),
        json!({ "body": "x", "replyTo": "queue/a,b" }),
        json!({ "body": "x", "properties": { "a": [1] } }),
        json!({ "body": "x", "messageType": "map" }),
        json!({ "body": "x", "contentType": "text/plain\r\nX-Injected: 1" }),
    ] {
        queue.send_batch(json!([{ "body": "good" }, bad, { "body": "good" }])).await.refused(400);
    }
    for malformed in ["", "{}", r#"[{"body":"good"},"#, r#"[{"body":"good"}] []"#] {
        queue.send(malformed).with("batch", "json").await.problem("bad-body");
    }
    queue.send_lines(b"good\ncaf\xE9\n").await.problem("bad-body");
    queue.assert_nothing_ready().await;
}
