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
