//! Holding a message, and the four things to do with its receipt.

use std::time::Instant;

use crate::support::*;

fn every_action(gateway: &Gateway, receipt: &str) -> [Request; 4] {
    let settle = |action| gateway.settle(action, receipt);
    [settle("release"), settle("extend").with("lease", "1h"), settle("reject"), settle("ack")]
}

#[tokio::test]
async fn a_leased_message_is_hidden_until_it_is_acknowledged_on_any_connection() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    queue.send("job").await.ok();
    let receipt = queue.receive().with("lease", "12h").verbatim().await.carries("job").receipt();
    assert!(receipt.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~".contains(c)), "{receipt}");
    queue.assert_nothing_ready().await;

    let [release, extend, reject, ack] = every_action(&gateway, &receipt);
    ack.clone().await.no_content();
    for request in [release, extend, reject] {
        request.await.problem("lease-lost");
    }
    ack.await.no_content();
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_released_message_returns_to_its_place_at_once() {
    let gateway = Gateway::start().await;
    needs!(gateway, "own-place");
    let queue = gateway.queue();
    queue.fill(&["a", "b", "c"]).await;
    for receipt in [queue.hold("a").await, queue.hold("b").await].iter().rev() {
        gateway.settle("release", receipt).await.no_content();
    }
    for (body, count) in [("a", "2"), ("b", "2"), ("c", "1")] {
        queue.poll().await.carries(body).has("JMS-Delivery-Count", count);
    }
}

#[tokio::test]
async fn a_release_can_delay_the_message() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let receipt = queue.send_and_hold("job").await;
    let start = Instant::now();
    gateway.settle("release", &receipt).with("delay", "200ms").await.no_content();
    queue.receive().await.carries("job").has("JMS-Delivery-Count", "2");
    assert_waited(start, 200);
}

#[tokio::test]
async fn a_release_that_does_not_count_spends_no_attempt() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let mut receipt = queue.send_and_hold("job").await;
    for _ in 0..12 {
        let release = gateway.settle("release", &receipt).with("count", false);
        release.clone().await.no_content();
        receipt = queue.poll().with("lease", "1h").await.has("JMS-Delivery-Count", "1").receipt();
        release.await.problem("lease-lost");
    }
}

#[tokio::test]
async fn a_lease_ends_when_it_was_last_set_to() {
    let gateway = Gateway::start().await;
    let runs_out = async |first: &str, extension: Option<&str>, millis| {
        let queue = gateway.queue();
        queue.send("job").await.ok();
        let mut start = Instant::now();
        let receipt = queue.receive().with("lease", first).await.receipt();
        if let Some(lease) = extension {
            start = Instant::now();
            gateway.settle("extend", &receipt).with("lease", lease).await.no_content();
        }
        queue.lease().await.carries("job").has("JMS-Delivery-Count", "2");
        assert_waited(start, millis);
        gateway.settle("ack", &receipt).await.problem("lease-lost");
    };
    let outlives_its_first_term = async {
        let queue = gateway.queue();
        queue.send("job").await.ok();
        // On a machine so slow that the second passes before the extension arrives, try again.
        let receipt = loop {
            let receipt = queue.receive().with("lease", "1s").await.receipt();
            if gateway.settle("extend", &receipt).with("lease", "1h").await.status != 410 {
                break receipt;
            }
        };
        queue.consume().with("wait", "1200ms").await.no_content();
        gateway.settle("release", &receipt).await.no_content();
    };
    tokio::join!(
        runs_out("1s", None, 1000),
        runs_out("1h", Some("1s"), 1000),
        outlives_its_first_term
    );
}

#[tokio::test]
async fn the_receipt_of_an_earlier_lease_changes_nothing() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let stale = queue.send_and_hold("job").await;
    gateway.settle("release", &stale).await.no_content();
    gateway.settle("ack", &stale).await.problem("lease-lost");
    let current = queue.hold("job").await;
    for request in every_action(&gateway, &stale) {
        request.await.problem("lease-lost");
    }
    queue.assert_nothing_ready().await;
    gateway.settle("extend", &current).with("lease", "1h").await.no_content();
}

#[tokio::test]
async fn a_receipt_that_was_never_issued_changes_nothing() {
    let (gateway, other) = tokio::join!(Gateway::start(), Gateway::start());
    let queue = gateway.queue();
    let real = queue.send_and_hold("job").await;
    let foreign = other.queue().send_and_hold("job").await;
    let altered = (0..real.len()).map(|at| {
        let other = if &real[at..=at] == "A" { "B" } else { "A" };
        format!("{}{other}{}", &real[..at], &real[at + 1..])
    });
    let made_up = ["x".into(), "%FF".into(), real[1..].into(), format!("{real}A"), foreign];
    for receipt in altered.chain(made_up) {
        for request in every_action(&gateway, &receipt) {
            request.await.problem("lease-lost");
        }
    }
    gateway.settle("release", &real).await.no_content();
}

#[tokio::test]
async fn each_action_takes_many_receipts_and_lists_those_that_failed() {
    let gateway = Gateway::start().await;
    for (action, ready, dead) in
        [("ack", 0, 0), ("release", 1, 0), ("extend", 0, 0), ("reject", 0, 1)]
    {
        let queues = [gateway.queue(), gateway.queue()];
        let (a, b) = (queues[0].send_and_hold("a").await, queues[1].send_and_hold("b").await);
        let mut request = gateway.settle_all(action, &[&a, "made-up", &b]);
        if action == "extend" {
            request = request.with("lease", "2h");
        }
        let failed = json!([{ "receipt": "made-up", "code": "lease-lost" }]);
        assert_eq!(request.await.ok().json(), json!({ "failed": failed }));
        for queue in queues {
            assert_eq!(queue.drain().await.len(), ready, "{action}");
            assert_eq!(queue.dead_letters().drain().await.len(), dead, "{action}");
        }
    }
}

#[tokio::test]
async fn a_worker_acknowledges_and_receives_in_one_request() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    queue.fill(&["a", "b", "c"]).await;
    let first = queue.hold("a").await;
    queue.lease().with("ack", &first).await.carries("b");
    gateway.settle("release", &first).await.problem("lease-lost");

    queue.lease().with("ack", "made-up").await.problem("lease-lost");
    // A retry of an ack that worked is safe.
    let last = queue.lease().with("ack", &first).await.has("JMS-Delivery-Count", "1").carries("c");
    queue.poll().with("ack", last.receipt()).await.no_content();
    gateway.settle("release", &last.receipt()).await.problem("lease-lost");
}

#[tokio::test]
async fn a_send_with_an_ack_cannot_happen_twice() {
    let gateway = Gateway::start().await;
    needs!(gateway, "transactions");
    let (jobs, results) = (gateway.queue(), gateway.queue());
    let receipt = jobs.send_and_hold("job").await;
    let send = results.send("result").with("ack", &receipt);
    send.clone().await.ok();
    send.await.problem("lease-lost");
    gateway.settle("release", &receipt).await.problem("lease-lost");
    assert_eq!(results.drain().await, ["result"]);
}
