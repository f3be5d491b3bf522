//! Limits that only an outside broker has.

use crate::support::*;

#[tokio::test]
async fn receives_are_refused_while_leased_messages_pass_their_memory() {
    let gateway = Gateway::with_config("[limits]\nleased-memory = '1MiB'").await;
    let (queue, body) = (gateway.queue(), "x".repeat(335 * KIB));
    queue.fill(&[&*body; 5]).await;
    // Three stay just within the limit, so a fourth is let through.
    let mut receipts = Vec::new();
    for _ in 0..4 {
        receipts.push(queue.hold(&body).await);
    }
    queue.lease().await.problem("limit-reached");
    gateway.settle("ack", &receipts[0]).await.no_content();
    queue.hold(&body).await;
}

#[tokio::test]
async fn a_purge_by_selector_takes_all_that_match_or_says_that_it_could_not() {
    let gateway = Gateway::start().await;
    needs!(gateway, "selectors");
    let queue = gateway.queue();
    let some = |count, kind| queue.send_lines("x\n".repeat(count)).with("type", kind);
    let purge = |kind| queue.purge().with("selector", format!("JMSType = '{kind}'"));
    for (count, kind) in [(3, "stale"), (1000, "fresh"), (5, "stale")] {
        some(count, kind).await.ok();
    }
    if crate::provider::is("activemq") {
        purge("stale").await.problem("unsupported-by-broker").naming("after 3 messages");
        purge("fresh").await.counts(1000);
        purge("stale").await.counts(5);
    } else {
        purge("stale").await.counts(8);
    }
}
