//! Bounds on what the process as a whole holds.

use futures_util::future::join_all;

use crate::support::*;

const LITTLE_MEMORY: &str = "[limits]\nmessage-size = '512KiB'\nbatch-size = '512KiB'\n\
                             bodies-memory = '1MiB'\noutgoing-memory = '1MiB'";

/// Repeats a request until it meets a limit, and returns how many were accepted.
async fn accepted_before_the_limit(request: impl Fn(usize) -> Request) -> usize {
    for accepted in 0..2000 {
        let answer = request(accepted).await;
        if answer.status != 200 {
            answer.problem("limit-reached");
            return accepted;
        }
    }
    panic!("the limit was never reached");
}

#[tokio::test]
async fn destinations_are_limited_but_dead_letters_always_find_a_queue() {
    let gateway = Gateway::embedded("[limits]\ndestinations = 2").await;
    let [first, second, third] = [(); 3].map(|()| gateway.queue());
    third.assert_nothing_ready().await;
    let receipt = first.send_and_hold("job").await;
    second.put(json!({})).await.ok();
    third.send("x").await.problem("limit-reached");
    third.put(json!({})).await.problem("limit-reached");
    gateway.topic().subscription("s").poll().await.problem("limit-reached");

    second.delete().await.no_content();
    third.send("x").await.ok();
    gateway.settle("reject", &receipt).await.no_content();
    first.dead_letters().poll().await.carries("job");
}

#[tokio::test]
async fn a_refused_send_creates_no_queue() {
    let limits = "[limits]\ndestinations = 2\nnon-persistent-memory = '1MiB'";
    let gateway = Gateway::embedded(limits).await;
    let queues = [(); 3].map(|()| gateway.queue());
    let [waiting] = queues[0].line_up([queues[0].receive()]).await;
    let sends = queues.each_ref().map(|queue| json!({ "destination": queue.address }));
    gateway.transaction(json!({ "send": sends })).await.problem("limit-reached");
    queues[2].send("x".repeat(MIB)).with("persistent", false).await.problem("limit-reached");
    for queue in &queues[1..] {
        queue.describe().await.problem("not-found");
    }
    queues[2].send("there is room").await.ok();
    queues[0].send("awaited").await.ok();
    waiting.await.unwrap().carries("awaited");
}

#[tokio::test]
async fn only_an_undeclared_queue_that_is_empty_and_idle_is_forgotten() {
    let gateway = Gateway::embedded("forget-after = '200ms'").await;
    let declared = gateway.queue().declared(json!({})).await;
    let subscription = gateway.topic().subscribe("s").await;
    let (holding, leasing) = (gateway.queue(), gateway.queue());
    holding.send("x").with("delay", "1h").await.ok();
    leasing.send_and_hold("x").await;
    let emptied = gateway.queue().primed().await;

    eventually("the queue is forgotten", async || emptied.describe().await.status == 404).await;
    for kept in [declared, subscription, holding, leasing] {
        kept.describe().await.ok();
    }
}

#[tokio::test]
async fn non_persistent_messages_have_a_budget_that_receiving_frees() {
    let gateway = Gateway::embedded("[limits]\nnon-persistent-memory = '1MiB'").await;
    let queue = gateway.queue();
    let send = queue.send("x".repeat(100 * KIB));
    let fleeting = send.clone().with("persistent", false);
    assert_eq!(accepted_before_the_limit(|_| fleeting.clone()).await, 10);
    send.await.ok();
    assert_eq!(queue.drain().await.len(), 11);
    fleeting.await.ok();
}

#[tokio::test]
async fn idempotency_keys_have_a_budget_and_none_is_forgotten_early() {
    let gateway = Gateway::embedded("[limits]\nidempotency-memory = '8KiB'").await;
    let queue = gateway.queue();
    let send = |n: usize| queue.send("x").key(&n.to_string());
    let accepted = accepted_before_the_limit(send).await;
    send(0).await.ok().has("JMS-Duplicate", "true");
    queue.send("no key").await.ok();
    assert_eq!(queue.drain().await.len(), accepted + 1);
}

#[tokio::test]
async fn more_bodies_than_fit_in_memory_at_once_all_get_through() {
    let gateway = Gateway::embedded(LITTLE_MEMORY).await;
    let (queue, body) = (gateway.queue(), noise(400 * KIB));
    // The gateway may make a request wait, or refuse it, even before its body is all written.
    let insist = async |request: Request| {
        let served = async || match request.clone().attempt().await {
            Ok(answer) if answer.status == 200 => true,
            Ok(refusal) => refusal.problem("limit-reached").status == 200,
            Err(_) => false,
        };
        eventually("there is room", served).await;
    };
    join_all((0..12).map(|_| insist(queue.produce().body(&body)))).await;
    queue.assert_shows(json!({ "ready": 12 })).await;
    join_all((0..12).map(|_| insist(queue.receive()))).await;
    queue.until_it_shows(json!({ "acked": 12, "bytes": 0 })).await;
}

#[tokio::test]
async fn abandoned_transfers_give_their_memory_back() {
    let gateway = Gateway::embedded(LITTLE_MEMORY).await;
    let (queue, body) = gateway.queue_with_noise(400 * KIB).await;
    for _ in 0..6 {
        let mut upload = queue.produce().body(&body).open_head().await;
        upload.write(&body[..300 * KIB]).await;
        upload.hang_up().await;
        assert!(queue.receive().open().await.head().await.starts_with("HTTP/1.1 200"));
    }
    queue.receive().await.carries(&body);
    queue.produce().body(&body).await.ok();
}

#[tokio::test]
async fn answers_that_are_not_being_read_have_a_budget() {
    let gateway = Gateway::embedded("[limits]\nbodies-memory = '1MiB'").await;
    let (queue, body) = gateway.queue_with_noise(4096 * KIB).await;
    let topic = gateway.topic();
    let cursor = topic.poll().await.header("JMS-Cursor");
    topic.produce().body(&body).await.ok();
    for request in [queue.browse(), topic.poll().with("max", 1).with("after", cursor)] {
        let mut stalled = request.clone().open().await;
        assert!(stalled.head().await.starts_with("HTTP/1.1 200"));
        request.clone().await.problem("limit-reached").lacks("JMS-Cursor");
        drop(stalled);
        eventually("there is room", async || request.clone().await.status == 200).await;
    }
}

#[tokio::test]
async fn a_connection_past_the_limit_is_not_served_until_another_closes() {
    let gateway = Gateway::embedded("[limits]\nconnections = 2").await;
    let mut open = Vec::new();
    for _ in 0..2 {
        let mut connection = gateway.get("/healthz").open().await;
        connection.answer().await.ok();
        open.push(connection);
    }
    let served = async || gateway.get("/healthz").attempt().await.is_ok_and(|a| a.status == 200);
    tokio::select! {
        served = served() => assert!(!served),
        () = pause(200) => {}
    }
    open.clear();
    eventually("a new connection is served", served).await;
}
