//! Being asked to stop.

use futures_util::future::join_all;
use rustix::process::Signal;

use crate::support::*;

#[tokio::test]
async fn a_signal_ends_long_polls_with_204_and_exits_0_despite_idle_connections() {
    for signal in [Signal::TERM, Signal::INT] {
        // Nothing here may have to wait for this timeout.
        let mut gateway = Gateway::embedded("[limits]\nrequest-timeout = '10m'").await;
        let queue = gateway.queue().primed().await;
        let long_poll = queue.consume().with("wait", "5m");
        let _silent = Connection::open(&gateway).await;
        let mut kept_alive = gateway.get("/healthz").open().await;
        kept_alive.answer().await.ok();
        let waiting = queue.line_up([long_poll.clone(), long_poll.through(&gateway.http2())]).await;

        gateway.signal(signal);
        for receive in waiting {
            receive.await.unwrap().no_content();
        }
        gateway.exits_cleanly().await;
    }
}

#[tokio::test]
async fn under_sigterm_a_send_is_stored_exactly_if_it_was_answered_200() {
    let mut gateway = Gateway::embedded("").await;
    let queue = gateway.queue().primed().await;
    let send_until_refused = async |sender: usize| {
        let mut stored = Vec::new();
        loop {
            let text = format!("{sender}.{}", stored.len());
            match queue.send(&text).attempt().await {
                Ok(answer) if answer.status == 200 => stored.push(text),
                Ok(refusal) => {
                    assert_eq!(refusal.problem("shutting-down").json()["jmsStatus"], 30);
                    return stored;
                }
                Err(_) => return stored,
            }
        }
    };
    let stop = async {
        let busy = async || queue.describe().await.json()["ready"].as_u64() > Some(200);
        eventually("the senders are under way", busy).await;
        gateway.signal(Signal::TERM);
        gateway.exits_cleanly().await;
    };
    let (answered, ()) = tokio::join!(join_all((0..8).map(send_until_refused)), stop);

    gateway.resume().await;
    let (mut answered, mut stored) = (answered.concat(), queue.drain().await);
    answered.sort();
    stored.sort();
    assert_eq!(stored, answered);
}

#[tokio::test]
async fn a_response_under_way_is_finished_after_sigterm() {
    let mut gateway = Gateway::embedded("").await;
    let (queue, body) = gateway.queue_with_noise(MIB).await;
    let mut reader = queue.receive().open().await;
    reader.head().await;
    let [canary] = queue.line_up([queue.receive()]).await;

    gateway.signal(Signal::TERM);
    canary.await.unwrap().no_content();
    assert!(reader.until_closed().await == body);
    gateway.exits_cleanly().await;
    gateway.resume().await;
    assert!(queue.browse_all().await.is_empty());
}

#[tokio::test]
async fn a_client_that_never_reads_neither_blocks_the_exit_nor_costs_its_message() {
    let mut gateway = Gateway::embedded("").await;
    let (queue, body) = gateway.queue_with_noise(MIB).await;
    gateway.restart_impatient().await;
    let mut stalled = queue.receive().open().await;
    stalled.head().await;
    gateway.launch.write_config("");
    gateway.restart().await;
    queue.poll().await.carries(body).has("JMS-Delivery-Count", "1");
}
