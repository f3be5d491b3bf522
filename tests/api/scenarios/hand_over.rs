//! A receive without a lease costs no message when its client goes away.

use crate::support::*;

async fn assert_comes_back_uncounted(queue: &Destination, body: &[u8]) {
    queue.receive().await.carries(body).has("JMS-Delivery-Count", "1");
}

async fn assert_abandoning_takes_nothing(queue: &Destination, long_poll: Connection) {
    queue.until_waiting(1).await;
    drop(long_poll);
    queue.until_waiting(0).await;
    queue.send("kept").await.ok();
    assert_comes_back_uncounted(queue, b"kept").await;
}

#[tokio::test]
async fn an_abandoned_long_poll_takes_nothing() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue().primed().await;
    for receive in [queue.receive(), queue.lease(), queue.receive().with("max", 10)] {
        assert_abandoning_takes_nothing(&queue, receive.open().await).await;
    }
}

#[tokio::test]
async fn an_abandoned_http_2_long_poll_takes_nothing() {
    let gateway = Gateway::start().await;
    let queue = gateway.http2().queue().primed().await;

    let [stream] = queue.line_up([queue.receive()]).await;
    stream.abort();
    queue.until_waiting(0).await;

    let mut connection = Connection::open(&gateway).await;
    connection.post_over_http2(&queue.receive().target()).await;
    assert_abandoning_takes_nothing(&queue, connection).await;
}

#[tokio::test]
async fn a_response_dropped_partway_returns_the_message() {
    let gateway = Gateway::start().await;
    // The first would fit in the gateway's send buffer, which must not count as sent.
    for (size, read) in [(200 * KIB, 0), (2 * MIB, 0), (2 * MIB, MIB), (2 * MIB, 1800 * KIB)] {
        let (queue, body) = gateway.queue_with_noise(size).await;
        let mut connection = queue.receive().open().await;
        assert!(connection.head().await.starts_with("HTTP/1.1 200"));
        connection.read(read).await;
        // Time for the gateway to do the wrong thing.
        pause(50).await;
        queue.assert_nothing_ready().await;
        drop(connection);
        assert_comes_back_uncounted(&queue, &body).await;
    }
}

#[tokio::test]
async fn a_dropped_batch_returns_every_message_in_order() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let large = "x".repeat(MIB);
    queue.fill(&["first", &large, "last"]).await;
    let mut connection = queue.receive().with("max", 3).open().await;
    connection.read(KIB).await;
    drop(connection);
    for body in ["first", &large, "last"] {
        assert_comes_back_uncounted(&queue, body.as_bytes()).await;
    }
}

#[tokio::test]
async fn hand_overs_that_fail_never_make_a_dead_letter() {
    let gateway = Gateway::start().await;
    let (queue, body) = gateway.queue_with_noise(512 * KIB).await;
    for _ in 0..12 {
        assert!(queue.receive().open().await.head().await.starts_with("HTTP/1.1 200"));
    }
    assert_comes_back_uncounted(&queue, &body).await;
}

#[tokio::test]
async fn an_http_2_stream_reset_partway_returns_the_message() {
    let gateway = Gateway::start().await;
    let http2 = gateway.http2();
    for size in [200 * KIB, 2 * MIB] {
        let (queue, body) = gateway.queue_with_noise(size).await;
        let mut response = queue.receive().through(&http2).begin().await.unwrap();
        assert!(response.chunk().await.unwrap().is_some());
        // Another stream that ends well says nothing about this one.
        http2.get("/healthz").await.ok();
        drop(response);
        assert_comes_back_uncounted(&queue, &body).await;
    }
}

#[tokio::test]
async fn an_http_2_connection_dropped_partway_returns_the_message() {
    let gateway = Gateway::start().await;
    for size in [200 * KIB, 2 * MIB] {
        let (queue, body) = gateway.queue_with_noise(size).await;
        let mut connection = Connection::open(&gateway).await;
        connection.post_over_http2(&queue.receive().target()).await;
        connection.read(4 * KIB).await;
        pause(50).await;
        drop(connection);
        assert_comes_back_uncounted(&queue, &body).await;
    }
}

#[tokio::test]
async fn a_client_that_stops_reading_loses_its_message_to_the_next() {
    let mut gateway = Gateway::start().await;
    let mut queues = Vec::new();
    for _ in 0..3 {
        queues.push(gateway.queue_with_noise(MIB).await.0);
    }
    gateway.restart_impatient().await;

    let mut http1 = queues[0].receive().open().await;
    http1.head().await;
    let mut http2_socket = Connection::open(&gateway).await;
    http2_socket.post_over_http2(&queues[1].receive().target()).await;
    http2_socket.read(4 * KIB).await;
    let http2_window = queues[2].receive().through(&gateway.http2()).begin().await.unwrap();

    for queue in &queues {
        // On a loaded machine this reader may be cut off as well, and then tries again.
        let comes_back = async || {
            let answer = queue.receive().attempt().await;
            answer.map(|answer| answer.carries(noise(MIB)).has("JMS-Delivery-Count", "1")).is_ok()
        };
        eventually("the message comes back", comes_back).await;
    }
    assert!(http1.until_closed().await.len() < MIB);
    assert!(http2_window.bytes().await.is_err());
}

#[tokio::test]
async fn a_response_read_in_full_removes_the_message() {
    let gateway = Gateway::start().await;
    for size in [10, MIB] {
        let (queue, body) = gateway.queue_with_noise(size).await;
        queue.receive().verbatim().await.carries(&body);
        queue.produce().body(&body).await.ok();
        queue.receive().through(&gateway.http2()).await.carries(&body);
        queue.consume().with("wait", "100ms").await.no_content();
    }
}
