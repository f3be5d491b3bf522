//! A broker's defaults never turn a failure into a lost message.

use crate::provider::{self, fact};
use crate::support::*;

/// More than any of the brokers allows by default.
const FAILURES: usize = 30;

/// A gateway with these settings for a new queue, which has the broker's defaults and one message.
async fn job_with(settings: &str) -> (Gateway, Destination) {
    let name = unique_name();
    let gateway =
        Gateway::with_config(&format!("[destination.\"queue/{name}\"]\n{settings}")).await;
    if provider::is("rabbitmq") {
        // One that the gateway declared would have no delivery limit.
        let url = format!("{}/api/queues/%2F/{name}", fact("management-url"));
        let quorum = json!({ "durable": true, "arguments": { "x-queue-type": "quorum" } });
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("a client");
        let request = client.put(url).basic_auth("guest", Some("guest")).body(quorum.to_string());
        assert_eq!(request.send().await.expect("an answer").status(), 201);
    }
    let queue = gateway.at(format!("queue/{name}"));
    queue.send("job").await.ok();
    (gateway, queue)
}

/// Leases the job from its queue or its dead-letter queue.
async fn find(queue: &Destination) -> Answer {
    let mut found = None;
    eventually("the job is in its queue or a dead letter", async || {
        for place in [queue.clone(), queue.dead_letters()] {
            let answer = place.poll().with("lease", "1h").await;
            if answer.status != 204 {
                found = Some(answer.carries("job"));
                break;
            }
        }
        found.is_some()
    })
    .await;
    found.expect("the job")
}

#[tokio::test]
async fn a_message_that_is_released_again_and_again_is_kept() {
    for (settings, count, ends_dead) in
        [("", true, true), ("", false, false), ("max-deliveries = 100", true, false)]
    {
        let (gateway, queue) = job_with(settings).await;
        for _ in 0..FAILURES {
            let release = gateway.settle("release", &find(&queue).await.receipt());
            release.with("delay", 0).with("count", count).await.no_content();
        }
        let place = if ends_dead { queue.dead_letters() } else { queue.clone() };
        let job = find(&queue).await.has("JMS-Destination", &place.address);
        if !ends_dead {
            job.has("JMS-Delivery-Count", if count { "31" } else { "1" });
        }
        assert_eq!(queue.drain().await.len() + queue.dead_letters().drain().await.len(), 0);
    }
}

#[tokio::test]
async fn a_message_whose_gateway_is_killed_again_and_again_is_kept() {
    let (mut gateway, queue) = job_with("").await;
    for _ in 0..FAILURES {
        find(&queue).await;
        gateway.crash_and_restart().await;
    }
    find(&queue).await;
}

#[tokio::test]
async fn a_message_whose_lease_runs_out_again_and_again_is_kept() {
    let (_gateway, queue) =
        job_with("max-deliveries = 100\nretry-backoff = { initial = \"0\" }").await;
    for count in 1..=FAILURES {
        let job = queue.receive().with("lease", "1s").await.carries("job");
        job.has("JMS-Delivery-Count", &count.to_string());
    }
    find(&queue).await;
}

#[tokio::test]
async fn settings_come_from_the_config_file() {
    let dead = format!("queue/{}", unique_name());
    let backoff = "retry-backoff = { initial = \"300ms\" }";
    let (gateway, queue) =
        job_with(&format!("max-deliveries = 3\ndead-letter-to = {dead:?}\n{backoff}")).await;
    let start = std::time::Instant::now();
    for _ in 0..3 {
        gateway.settle("release", &queue.hold("job").await).await.no_content();
    }
    assert_waited(start, 300);
    assert_eq!(
        gateway.at(dead).poll().await.carries("job").properties()["dlqOrigin"],
        queue.address
    );
}

#[tokio::test]
async fn a_gateway_takes_only_what_its_clients_ask_for() {
    let (first, second) = (Gateway::start().await, Gateway::start().await);
    let queue = first.queue();
    let elsewhere = second.at(&queue.address);
    queue.consume().with("wait", "50ms").await.no_content();
    queue.fill(&["a", "b", "c"]).await;
    queue.hold("a").await;
    let receipt = queue.hold("b").await;
    assert_eq!(elsewhere.drain().await, ["c"]);
    // Even while the first gateway has another of the queue's messages out.
    first.settle("release", &receipt).await.no_content();
    elsewhere.receive().await.carries("b").has("JMS-Delivery-Count", "2");
}
