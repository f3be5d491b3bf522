//! Gateways that share a broker, and names that share an address: each could lose or repeat a message.

use crate::support::*;

#[tokio::test]
async fn a_send_arrives_after_another_gateway_has_deleted_the_queue() {
    let (gateway, other) = (Gateway::start().await, Gateway::start().await);
    needs!(gateway, "delete");
    let queue = gateway.queue();
    queue.send("before").await.ok();
    other.at(&queue.address).delete().with("force", true).await.no_content();
    // RabbitMQ may end the link under a send, which is then of unknown outcome.
    eventually("a send is accepted", async || queue.send("after").await.status == 200).await;
    queue.receive().await.carries("after");
}

#[tokio::test]
async fn a_delete_spares_a_message_that_another_gateway_has_leased() {
    let (gateway, other) = (Gateway::start().await, Gateway::start().await);
    needs!(gateway, "delete");
    let queue = gateway.queue();
    let receipt = queue.send_and_hold("leased").await;
    other.at(&queue.address).delete().await.problem("conflict");
    gateway.settle("release", &receipt).await.no_content();
    queue.receive().await.carries("leased");
}

#[tokio::test]
async fn a_copy_goes_where_it_is_sent_when_a_queue_and_a_topic_share_a_name() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let (subscription, queue) =
        (topic.subscribe("s").await, gateway.at(format!("queue/{}", topic.name())));
    queue.send("queued").await.ok();
    topic.send("published").await.ok();
    gateway.settle("reject", &subscription.hold("published").await).await.no_content();
    subscription.dead_letters().move_messages().with("to", &queue.address).await.ok();
    assert_eq!(queue.drain().await, ["queued", "published"]);
    subscription.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_deep_browse_shows_each_message_once_through_either_gateway() {
    if !crate::provider::is("artemis") {
        return; // The others show 400 messages at most.
    }
    let (gateway, other) = (Gateway::start().await, Gateway::start().await);
    let queue = gateway.queue();
    let all = Vec::from_iter((0..4500).map(|n| n.to_string()));
    queue.send_lines(all.join("\n")).await.ok();
    assert_eq!(bodies(&queue.browse_all().await), all);

    let (mut page, mut seen) = (queue.browse(), Vec::new());
    for through in [&gateway, &gateway, &gateway, &other, &gateway] {
        let answer = page.with("max", 1000).through(through).await.ok();
        seen.extend(bodies(&answer.messages()));
        page = queue.browse().with("after", answer.json()["next"].as_str().unwrap_or_default());
    }
    assert_eq!(seen, all);
}
