//! Long polls, and receiving many at once.

use std::time::Instant;

use futures_util::future::join_all;
use http::Method;

use crate::support::*;

#[tokio::test]
async fn a_receive_answers_204_once_its_wait_is_over() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let start = Instant::now();
    queue.consume().with("wait", "150ms").await.no_content();
    assert_waited(start, 150);
    queue.poll().with("max", 10).await.no_content();
}

#[tokio::test]
async fn a_receive_waits_by_default_even_on_a_queue_that_does_not_exist_yet() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let waiting = queue.consume().spawn();
    pause(100).await;
    queue.send("hello").await.ok();
    waiting.await.unwrap().carries("hello");
}

#[tokio::test]
async fn waiting_receivers_are_served_first_come_first_served() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue().primed().await;
    let waiting =
        queue.line_up([queue.receive(), queue.lease(), queue.receive(), queue.lease()]).await;
    let texts = ["1", "2", "3", "4"];
    queue.fill(&texts).await;
    for (receive, text) in waiting.into_iter().zip(texts) {
        receive.await.unwrap().carries(text);
    }
}

#[tokio::test]
async fn nothing_is_prefetched_for_a_client() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    queue.fill(&["a", "b", "c"]).await;
    let mut idle = queue.receive().open().await;
    idle.answer().await.carries("a");
    assert_eq!(queue.drain().await, ["b", "c"]);
}

#[tokio::test]
async fn max_takes_what_there_is_without_waiting_for_more() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    queue.fill(&["a", "b", "c"]).await;
    assert_eq!(bodies(&queue.receive().with("max", 2).await.messages()), ["a", "b"]);
    // Waiting for more would outlast the client's own timeout.
    let greedy = queue.consume().with("max", 1000).with("wait", "5m");
    assert_eq!(bodies(&greedy.clone().await.messages()), ["c"]);

    let [waiting] = queue.line_up([greedy]).await;
    queue.send("d").await.ok();
    assert_eq!(bodies(&waiting.await.unwrap().messages()), ["d"]);
}

#[tokio::test]
async fn max_stops_at_16_mib_beyond_the_first_message() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let large = "x".repeat(9 * MIB);
    queue.fill(&["small", &large, &large]).await;
    assert_eq!(queue.receive().with("max", 10).await.messages().len(), 2);
    queue.receive().await.carries(large);
}

#[tokio::test]
async fn competing_receivers_get_each_message_once() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let send = async |sender: usize| {
        for n in 0..25 {
            queue.send((sender * 25 + n).to_string()).await.ok();
        }
    };
    let receive = async |_| {
        let mut numbers = Vec::new();
        for _ in 0..25 {
            numbers.push(queue.receive().await.ok().text().parse::<usize>().unwrap());
        }
        numbers
    };
    let (received, _) = tokio::join!(join_all((0..8).map(receive)), join_all((0..8).map(send)));
    let mut received = received.concat();
    received.sort_unstable();
    assert_eq!(received, Vec::from_iter(0..200));
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn get_never_removes_a_message() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let receipt = queue.send_and_hold("held").await;
    queue.send("ready").await.ok();
    for action in ["consumption", "production", "purge", "move"] {
        let refusal = queue.request(Method::GET, action).await.problem("method-not-allowed");
        assert!(refusal.header("Allow").contains("POST"));
        queue.request(Method::HEAD, action).await.is(405);
    }
    gateway.get(&format!("/jms/ack/{receipt}")).await.problem("method-not-allowed");
    gateway.settle("release", &receipt).await.no_content();
    assert_eq!(queue.drain().await, ["held", "ready"]);
}
