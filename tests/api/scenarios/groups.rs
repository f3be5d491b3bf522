//! Message groups: one out at a time, in the order of sending.

use crate::support::*;

async fn queue_with_group(gateway: &Gateway) -> Destination {
    let queue = gateway.queue();
    queue.send("head").with("group", "g").await.ok();
    queue.send("tail").with("group", "g").await.ok();
    queue
}

#[tokio::test]
async fn a_group_has_one_message_out_and_holds_up_nothing_else() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups");
    let queue = queue_with_group(&gateway).await;
    queue.send("other group").with("group", "h").await.ok();
    queue.send("no group").await.ok();

    let out = queue.lease().with("max", 10).await.messages();
    assert_eq!(bodies(&out), ["head", "other group", "no group"]);
    let [waiting] = queue.line_up([queue.receive()]).await;
    gateway.settle("ack", &column(&out, "receipt")[0]).await.no_content();
    waiting.await.unwrap().carries("tail").has("JMS-Group", "g");
}

#[tokio::test]
async fn within_a_group_the_order_of_sending_beats_priority() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups", "one-line");
    let queue = gateway.queue();
    for (body, priority) in [("a", 0), ("b", 9), ("c", 4)] {
        queue.send(body).with("group", "g").with("priority", priority).await.ok();
    }
    for body in ["a", "b", "c"] {
        queue.receive().await.carries(body);
    }
}

#[tokio::test]
async fn a_group_waits_for_a_head_that_is_being_retried() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups");
    let queue = queue_with_group(&gateway).await;
    gateway.settle("release", &queue.hold("head").await).with("delay", "100ms").await.no_content();
    gateway.settle("release", &queue.hold("head").await).with("delay", "1h").await.no_content();
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn dead_lettering_the_head_unblocks_the_group() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups");
    let queue = queue_with_group(&gateway).await;
    gateway.settle("reject", &queue.hold("head").await).await.no_content();
    queue.receive().await.carries("tail");
}

#[tokio::test]
async fn a_head_that_expires_unblocks_the_group() {
    let gateway = Gateway::start().await;
    needs!(gateway, "groups");
    let queue = gateway.queue();
    queue.send("head").with("group", "g").with("ttl", "20ms").await.ok();
    queue.send("tail").with("group", "g").await.ok();
    pause(40).await;
    queue.receive().await.carries("tail");
}
