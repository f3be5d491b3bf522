//! Each limit at its edge, and one past it.

use crate::support::*;

#[tokio::test]
async fn a_message_may_be_16_mib() {
    let gateway = Gateway::start().await;
    needs!(gateway, "full-size");
    let queue = gateway.queue();
    let largest = noise(16 * MIB);
    queue.produce().body(&largest).await.ok();
    queue.receive().await.carries(largest);

    // Refused on its head alone, without asking for the body.
    let announced = queue.produce().header("Content-Length", (16 * MIB + 1).to_string());
    announced.header("Expect", "100-continue").verbatim().await.problem("too-large");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn the_message_size_holds_however_the_message_arrives() {
    let gateway = Gateway::with_config("[limits]\nmessage-size = 1000").await;
    let queue = gateway.queue();
    let ways = |size: usize| {
        let body = "x".repeat(size);
        let chunks = format!("{size:x}\r\n{body}\r\n0\r\n\r\n");
        [
            queue.send(&body),
            queue.send(chunks).header("Transfer-Encoding", "chunked"),
            queue.send(gzip(body.as_bytes())).header("Content-Encoding", "gzip"),
            queue.send_lines(format!("{body}\r\n")),
            queue.send_batch(json!([{ "body": body }])),
            gateway
                .transaction(json!({ "send": [{ "destination": queue.address, "body": body }] })),
        ]
    };
    for (fits, too_large) in ways(1000).into_iter().zip(ways(1001)) {
        fits.verbatim().await.ok();
        too_large.verbatim().await.problem("too-large");
        assert_eq!(queue.drain().await, ["x".repeat(1000)]);
    }
}

#[tokio::test]
async fn a_small_gzip_body_that_inflates_hugely_is_refused() {
    let gateway = Gateway::with_config("[limits]\nmessage-size = '2MiB'").await;
    let queue = gateway.queue();
    let body = gzip(&vec![0; MIB]).repeat(64);
    assert!(body.len() < 2 * MIB);
    queue.produce().body(body).header("Content-Encoding", "gzip").await.problem("too-large");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_batch_may_hold_10_000_messages_and_a_receive_1000() {
    let gateway = Gateway::start().await;
    needs!(gateway, "batches");
    let queue = gateway.queue();
    queue.send_lines("x\n".repeat(10_001)).await.problem("too-large");
    queue.assert_nothing_ready().await;
    queue.send_lines("x\n".repeat(10_000)).await.counts(10_000);
    assert_eq!(queue.receive().with("max", 1000).await.messages().len(), 1000);
}

#[tokio::test]
async fn a_batch_may_take_64_mib() {
    let gateway = Gateway::start().await;
    for (size, status) in [(64 * MIB, 100), (64 * MIB + 1, 413)] {
        let announced = gateway.queue().send_lines("").header("Content-Length", size.to_string());
        announced.header("Expect", "100-continue").verbatim().await.is(status);
    }
}

#[tokio::test]
async fn the_limits_of_a_batch_are_settable() {
    let limits = "[limits]\nmessage-size = 600\nbatch-messages = 2\nbatch-size = 1000";
    let gateway = Gateway::with_config(limits).await;
    needs!(gateway, "batches");
    let queue = gateway.queue();
    let envelopes = |count| vec![json!({ "destination": queue.address, "body": "x" }); count];
    let lines = |size: usize| format!("{}\n{}", "x".repeat(500), "x".repeat(size - 501));
    let transaction = |count| gateway.transaction(json!({ "send": envelopes(count) }));
    for (fits, too_large) in [
        (queue.send_batch(json!(envelopes(2))), queue.send_batch(json!(envelopes(3)))),
        (transaction(2), transaction(3)),
        (queue.send_lines(lines(1000)), queue.send_lines(lines(1001))),
    ] {
        fits.await.counts(2);
        too_large.await.problem("too-large");
        assert_eq!(queue.drain().await.len(), 2);
    }
}

#[tokio::test]
async fn properties_may_take_64_kib_or_what_is_set() {
    for (config, limit) in [("", 64 * KIB), ("[limits]\nproperties-size = '1KiB'", KIB)] {
        let gateway = Gateway::with_config(config).await;
        let queue = gateway.queue();
        // How much a property's name and type count for is left open.
        let (fits, too_large) =
            (json!({ "p": "x".repeat(limit - 16) }), json!({ "p": "x".repeat(limit) }));
        let in_header = |value: &Value| queue.send("x").header("JMS-Properties", value.to_string());
        let in_envelope = |value: &Value| queue.send_batch(json!([{ "properties": value }]));
        in_header(&too_large).await.problem("too-large");
        in_envelope(&too_large).await.problem("too-large");
        in_header(&fits).await.ok();
        in_envelope(&fits).await.ok();
        let received = queue.drain_envelopes().await;
        assert!(received.len() == 2 && received.iter().all(|one| one["properties"] == fits));
    }
}

#[tokio::test]
async fn a_selector_may_take_8_kib_and_64_levels_or_what_is_set() {
    let smaller = "[limits]\nselector-size = 100\nselector-depth = 5";
    for (config, size, depth) in [("", 8 * KIB, 64), (smaller, 100, 5)] {
        let gateway = Gateway::with_config(config).await;
        needs!(gateway, "selectors");
        let select = |selector: String| gateway.queue().poll().with("selector", selector);
        let long = |size: usize| format!("a = '{}'", "x".repeat(size - 6));
        let deep = |depth: usize| format!("{}a{}", "(".repeat(depth), ")".repeat(depth));
        select(long(size)).await.no_content();
        select(deep(depth)).await.no_content();
        select(long(size + 1)).await.problem("too-large");
        select(deep(depth + 1)).await.problem("bad-selector");
    }
}

#[tokio::test]
async fn a_request_that_stalls_is_cut_off_but_a_long_poll_is_no_stall() {
    let gateway = Gateway::with_config("[limits]\nrequest-timeout = '2s'").await;
    let queue = gateway.queue();
    let whole = [queue.send("hello").head(), b"hello".into()].concat();
    let stalls_after = async |length: usize| {
        let mut connection = Connection::open(&gateway).await;
        connection.write(&whole[..length]).await;
        assert!(!connection.until_closed().await.starts_with(b"HTTP/1.1 200"));
    };
    let long_poll = async |client: &Client| {
        queue.consume().with("wait", "2500ms").through(client).await.no_content();
    };
    let http2 = gateway.http2();
    tokio::join!(
        stalls_after(0),
        stalls_after(20),
        stalls_after(whole.len() - 1),
        long_poll(&gateway),
        long_poll(&http2)
    );
}
