//! A broker accepts a message that it has nowhere to put, so each of these could lose one.

use crate::provider;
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
async fn a_subscription_cannot_be_read_as_a_queue() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let subscription = topic.subscribe("s").await;
    topic.send("published").await.ok();
    for name in ["s@{}:global", "s@{}"].map(|name| name.replace("{}", topic.name())) {
        assert_ne!(gateway.at(format!("queue/{name}")).poll().await.status, 200);
    }
    subscription.receive().await.carries("published");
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
async fn nothing_is_sent_or_moved_to_the_management_address() {
    if !provider::is("artemis") {
        return; // On the others it is a queue like any other.
    }
    let gateway = Gateway::start().await;
    let (queue, management) = (gateway.queue(), gateway.at("queue/activemq.management"));
    management.send("x").await.problem("bad-name");
    queue.send("kept").await.ok();
    queue.move_messages().with("to", &management.address).await.problem("bad-name");
    queue.receive().await.carries("kept");
}
