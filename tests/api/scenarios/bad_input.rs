//! Requests that make no sense get a problem document and change nothing.
//!
//! Bad names, properties, message bodies, batches and settings are with their own topics.

use http::Method;

use crate::support::*;

const BAD_DURATIONS: &[&str] =
    &["30", "", "-1s", "s", "1 fortnight", "1e3s", "99999999999999999999d", "9999999999999999d"];
const BAD_TIMES: &[&str] = &["tomorrow", "1700000000", "2099-01-01", "2099-01-01T00:00:00"];

async fn assert_refuses(request: Request, options: &[(&str, &[&str])]) {
    for (name, values) in options {
        for value in *values {
            request.clone().with(name, value).await.problem("bad-option").naming(name);
        }
    }
}

#[tokio::test]
async fn a_send_with_a_bad_option_stores_nothing() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let options: &[(&str, &[&str])] = &[
        ("priority", &["10", "-1", "high", "4.5", "", "256"]),
        ("persistent", &["maybe"]),
        ("ttl", BAD_DURATIONS),
        ("delay", BAD_DURATIONS),
        ("expires", BAD_TIMES),
        ("deliver-at", BAD_TIMES),
        ("message-type", &["video"]),
        ("batch", &["xml"]),
        ("lease", &["1m"]),
    ];
    assert_refuses(queue.send("x"), options).await;
    for address in ["answers", "queue/", "queue/a,b", "topic/prices.*"] {
        queue.send("x").with("reply-to", address).await.refused(400);
    }
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_receive_with_a_bad_option_takes_and_acknowledges_nothing() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let receipt = queue.send_and_hold("held").await;
    queue.send("ready").await.ok();
    let options: &[(&str, &[&str])] = &[
        ("wait", BAD_DURATIONS),
        ("wait", &["300001ms"]),
        ("lease", BAD_DURATIONS),
        ("lease", &["0", "999ms", "43200001ms"]),
        ("max", &["0", "1001", "-1", "all"]),
        ("subscription", &["on-a-queue"]),
    ];
    assert_refuses(queue.poll().with("ack", &receipt), options).await;
    queue.poll().await.carries("ready").has("JMS-Delivery-Count", "1");
    gateway.settle("release", &receipt).await.no_content();
}

#[tokio::test]
async fn a_bad_settlement_leaves_the_lease_as_it_was() {
    let gateway = Gateway::start().await;
    let receipt = gateway.queue().send_and_hold("held").await;
    let settle = |action| gateway.settle(action, &receipt);
    assert_refuses(settle("release"), &[("delay", BAD_DURATIONS), ("count", &["maybe"])]).await;
    assert_refuses(settle("extend"), &[("lease", &["30", "999ms", "13h"])]).await;
    assert_refuses(settle("ack"), &[("delay", &["1s"])]).await;
    settle("extend").await.problem("bad-option").naming("lease");
    for body in [json!({}), json!({ "receipts": receipt }), json!({ "receipts": [receipt, 1] })] {
        gateway.post("/jms/ack").json(body).await.problem("bad-body");
    }
    settle("release").await.no_content();
}

#[tokio::test]
async fn management_with_a_bad_option_removes_nothing() {
    let gateway = Gateway::start().await;
    needs!(gateway, "browse");
    let queue = gateway.queue();
    queue.send("kept").await.ok();
    assert_refuses(queue.purge(), &[("selecter", &["a = 1"])]).await;
    assert_refuses(queue.delete(), &[("force", &["maybe"])]).await;
    assert_refuses(queue.browse(), &[("max", &["0", "all"]), ("after", &["no cursor"])]).await;
    assert_refuses(gateway.get("/jms/destinations"), &[("max", &["0"])]).await;
    queue.move_messages().with("to", "nowhere").await.refused(400);
    assert_eq!(queue.drain().await, ["kept"]);
}

#[tokio::test]
async fn text_that_is_not_utf_8_is_refused() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    for request in [
        queue.send("x").header("JMS-Type", b"caf\xE9"),
        queue.send("x").header("JMS-Type", "caf%E9"),
        queue.send("x").header("JMS-Properties", b"{\"a\":\"caf\xE9\"}"),
        gateway.post(&format!("/jms/production/{}?type=caf%E9", queue.address)),
    ] {
        request.await.problem("bad-option");
    }
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn an_encoding_that_is_unknown_or_broken_is_refused() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let encoded = |encoding, body: &[u8]| queue.send(body).header("Content-Encoding", encoding);
    let whole = gzip(b"hello");
    encoded("br", b"hello").await.problem("unsupported-media-type").naming("gzip");
    encoded("gzip", b"hello").await.problem("bad-body");
    encoded("gzip", &whole[..whole.len() - 4]).await.problem("bad-body");
    let klingon = queue.send("x").content_type("text/plain;charset=klingon");
    klingon.await.problem("unsupported-media-type").naming("klingon");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn json_nested_without_end_is_refused() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let abyss = "[".repeat(200_000);
    for request in [
        queue.send_batch(json!([])),
        queue.produce().content_type("application/vnd.jms.stream+json"),
        gateway.post("/jms/transaction"),
    ] {
        request.body(&abyss).await.problem("bad-body");
    }
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_body_that_is_cut_short_is_not_a_message() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let chunked = queue.send("").header("Transfer-Encoding", "chunked");
    for (request, part) in [
        (queue.send("0123456789"), "01234"),
        (chunked.clone(), "5\r\n01234\r\n"),
        (chunked, "5\r\n01234\r\nnot a chunk\r\n"),
    ] {
        let mut connection = request.open_head().await;
        connection.write(part).await;
        assert!(!connection.hang_up().await.starts_with(b"HTTP/1.1 200"));
    }
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn the_router_answers_with_problem_documents_too() {
    let gateway = Gateway::start().await;
    for path in ["/nowhere", "/jms", "/jms/prodution/queue/a"] {
        gateway.post(path).await.problem("not-found");
    }
    let queue = gateway.queue();
    for request in [
        queue.request(Method::PUT, "production"),
        queue.request(Method::POST, "browse"),
        queue.request(Method::PATCH, "destinations"),
        gateway.get("/jms/transaction"),
        gateway.post("/healthz"),
    ] {
        assert!(request.await.problem("method-not-allowed").headers.contains_key("allow"));
    }
}
