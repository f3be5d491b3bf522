//! The limits that take a while to reach, at their defaults: each at its edge, and one past it.

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn a_batch_may_hold_10_000_messages_in_64_mib() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    let mut lines = format!("{}\n", "x".repeat(6700)).repeat(9999).into_bytes();
    lines.resize(64 * MIB + 1, b'y');
    // With no length announced, the gateway has to count.
    let chunked = [format!("{:x}\r\n", lines.len()).as_bytes(), &lines].concat();
    let too_large = queue.send_lines(chunked).header("Transfer-Encoding", "chunked");
    too_large.verbatim().await.problem("too-large");
    queue.send_lines(&lines[..64 * MIB]).await.counts(10_000);
    gateway.crash_and_restart().await;
    queue.assert_shows(json!({ "ready": 10_000, "bytes": 64 * MIB - 9999 })).await;
}

#[tokio::test]
async fn a_message_may_inflate_to_16_mib_and_a_receive_take_as_much_beyond_its_first() {
    let gateway = Gateway::embedded("").await;
    let queue = gateway.queue();
    let inflating_to =
        |size| queue.send(gzip(&vec![b'x'; size])).header("Content-Encoding", "gzip");
    inflating_to(16 * MIB + 1).await.problem("too-large");
    // A message counts with its headers.
    for size in [16 * MIB, 16 * MIB - KIB, KIB] {
        inflating_to(size).await.ok();
    }
    let received = bodies(&queue.receive().with("max", 10).await.messages());
    assert_eq!(Vec::from_iter(received.iter().map(String::len)), [16 * MIB, 16 * MIB - KIB]);
}

#[tokio::test]
async fn there_may_be_100_000_destinations() {
    let gateway = Gateway::embedded("").await;
    let create = |numbers: std::ops::Range<usize>| {
        let sends = numbers.map(|number| json!({ "destination": format!("queue/{number}") }));
        gateway.transaction(json!({ "send": Vec::from_iter(sends) }))
    };
    create(0..10_001).await.problem("too-large");
    for first in (0..100_000).step_by(10_000) {
        create(first..first + 10_000).await.counts(10_000);
    }
    create(99_999..100_001).await.problem("limit-reached").naming("100000 destinations");
    gateway.at("queue/0").delete().with("force", true).await.no_content();
    create(99_999..100_001).await.counts(2);
}

#[tokio::test]
async fn subscriptions_may_multiply_a_batch_to_a_million() {
    let gateway = Gateway::embedded("").await;
    let (queue, topic) = (gateway.queue(), gateway.topic());
    let names = Vec::from_iter((0..500).map(|number| number.to_string()));
    let subscriptions = join_all(names.iter().map(|name| topic.subscribe(name))).await;
    let mut sends = vec![json!({ "destination": topic.address }); 2001];
    sends[0] = json!({ "destination": queue.address });
    gateway.transaction(json!({ "send": sends })).await.problem("too-large");
    gateway.transaction(json!({ "send": sends[1..] })).await.counts(2000);
    subscriptions[499].assert_shows(json!({ "ready": 2000 })).await;
}

/// Each message takes a little more than its body, so the last MiB does not fit.
#[tokio::test]
async fn non_persistent_messages_may_take_256_mib_and_inboxes_128() {
    let gateway = Gateway::embedded("").await;
    for (destination, mebibytes, key) in [
        (gateway.queue(), 256, "non-persistent-memory"),
        (gateway.inbox("1h").await.0, 128, "inbox-memory"),
    ] {
        let send = destination.produce().body(noise(MIB)).with("persistent", false);
        for _ in 1..mebibytes {
            send.clone().await.ok();
        }
        send.await.problem("limit-reached").naming(key);
    }
}

#[tokio::test]
async fn topics_keep_256_mib_besides_the_newest_message() {
    let gateway = Gateway::embedded("").await;
    let topic = gateway.topic();
    let from_the_start = topic.poll().with("after", topic.poll().await.header("JMS-Cursor"));
    let publish = topic.produce().body(noise(MIB)).with("persistent", false);
    for _ in 0..255 {
        publish.clone().await.ok();
    }
    from_the_start.clone().await.ok();
    for _ in 255..257 {
        publish.clone().await.ok();
    }
    from_the_start.await.problem("cursor-expired");
}

#[tokio::test]
async fn bodies_that_are_arriving_may_take_256_mib() {
    let gateway = Gateway::embedded("").await;
    let (topic, body) = (gateway.topic(), noise(16 * MIB));
    let (upload, mut unfinished) = (topic.produce().body(&body), Vec::new());
    for _ in 0..16 {
        let mut connection = upload.open_head().await;
        connection.write(&body[1..]).await;
        unfinished.push(connection);
    }
    // The first 16 KiB of each is free, which leaves 256 KiB.
    let another = |size| topic.produce().body(noise(size));
    another(272 * KIB).await.ok();
    another(272 * KIB + 1).await.problem("limit-reached").naming("bodies-memory");
    for mut connection in unfinished {
        connection.write("x").await;
        connection.answer().await.ok();
    }
}

#[tokio::test]
async fn messages_on_their_way_to_receivers_may_take_128_mib() {
    let gateway = Gateway::embedded("").await;
    let (queue, mut stalled) = (gateway.queue(), Vec::new());
    let send = queue.produce().body(noise(16 * MIB));
    for _ in 0..8 {
        send.clone().await.ok();
    }
    let (other, body) = gateway.queue_with_noise(64 * KIB).await;
    for _ in 0..8 {
        let mut connection = queue.receive().open().await;
        assert!(connection.head().await.starts_with("HTTP/1.1 200"));
        stalled.push(connection);
    }
    other.poll().await.problem("limit-reached").naming("outgoing-memory");
    stalled.pop();
    other.receive().await.carries(body);
}

#[tokio::test]
async fn topics_may_have_10_000_consumers_of_activemq_s_api() {
    let gateway = Gateway::embedded("activemq-api = true").await;
    let poll = gateway.get("/api/message/t").with("type", "topic").with("readTimeout", 0);
    let poll_as = async |id: usize| poll.clone().with("clientId", id).await;
    for first in (0..10_000).step_by(20) {
        let answers = join_all((first..first + 20).map(poll_as)).await;
        answers.into_iter().for_each(|answer| drop(answer.no_content()));
    }
    poll_as(10_000).await.problem("limit-reached");
    poll_as(0).await.no_content();
}
