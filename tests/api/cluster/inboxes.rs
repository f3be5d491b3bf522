//! An inbox works through any gateway.

use rustix::process::Signal;

use super::pair;
use crate::support::*;

/// An inbox of `owner`, as `other` reaches it, and a receive from it.
async fn far_inbox(owner: &Gateway, other: &Client) -> (Destination, Request) {
    let (inbox, key) = owner.inbox("1h").await;
    let inbox = other.at(&inbox.address);
    let receive = inbox.receive().with("key", key);
    (inbox, receive)
}

#[tokio::test]
async fn an_inbox_is_used_and_ended_through_another_gateway() {
    let (owner, other) = pair().await;
    let (inbox, key) = owner.inbox("1h").await;
    let far = other.at(&inbox.address);
    let suffixed = format!("{}/a/b", inbox.address);
    other.at(&suffixed).send("a").await.ok();
    far.send("b").await.ok();
    far.poll().await.problem("forbidden");

    let first = far.receive().with("key", &key).await.carries("a");
    first.has("JMS-Destination", &suffixed).lacks("jmsgate-greeting").lacks("jmsgate-handover");
    let receipt = far.lease().with("key", &key).await.carries("b").receipt();
    other.settle("extend", &receipt).with("lease", "1h").await.no_content();
    let own = other.queue().send_and_hold("c").await;
    far.poll().with("key", &key).with("ack", &own).await.no_content();
    other.settle("release", &own).await.problem("lease-lost");

    far.delete().with("key", &key).with("force", true).await.no_content();
    inbox.poll().with("key", &key).await.problem("inbox-gone");
}

#[tokio::test]
async fn a_request_and_its_reply_cross_gateways() {
    let (owner, other) = pair().await;
    let (queue, (inbox, key)) = (owner.queue(), owner.inbox("1h").await);
    let asking = queue.ask("question").with("reply-to", &inbox.address).with("key", key);
    let asking = asking.through(&other).spawn();
    let request = queue.lease().await.carries("question").has("JMS-Reply-To", &inbox.address);
    other.reply(&request, "answer").await.ok();
    asking.await.unwrap().carries("answer");
}

#[tokio::test]
async fn a_forwarded_receive_removes_a_message_once_its_client_has_it() {
    let (owner, other) = pair().await;
    for client in [(*other).clone(), other.http2()] {
        let (inbox, receive) = far_inbox(&owner, &client).await;
        for body in [Vec::new(), noise(10), noise(2 * MIB)] {
            inbox.produce().body(&body).await.ok();
            receive.clone().await.carries(body);
        }
        let key = receive.target().split_once("key=").unwrap().1.to_owned();
        let shown = inbox.describe().with("key", key);
        let is_empty = async || {
            let depth = shown.clone().await.ok().json();
            depth["ready"] == 0 && depth["leased"] == 0
        };
        eventually("the inbox is empty", is_empty).await;
    }
}

#[tokio::test]
async fn a_forwarded_receive_loses_nothing_when_its_client_goes() {
    let (owner, other) = pair().await;
    let (inbox, receive) = far_inbox(&owner, &other).await;
    assert_eq!(receive.clone().open().await.hang_up().await, b"");
    // The first fits in the buffers between the gateways, which must not count as sent.
    for (size, read) in [(100 * KIB, 0), (2 * MIB, MIB), (2 * MIB, 1800 * KIB)] {
        let body = noise(size);
        inbox.produce().body(&body).await.ok();
        let mut connection = receive.clone().open().await;
        assert!(connection.head().await.starts_with("HTTP/1.1 200"));
        connection.read(read).await;
        // Time for the gateways to do the wrong thing.
        pause(50).await;
        drop(connection);
        receive.clone().await.carries(&body).has("JMS-Delivery-Count", "1");
    }
}

#[tokio::test]
async fn an_inbox_ends_with_its_gateway() {
    let (mut owner, other) = pair().await;
    let (inbox, receive) = far_inbox(&owner, &other).await;
    let waiting = receive.spawn();
    pause(100).await;
    owner.kill().await;
    waiting.await.unwrap().problem("inbox-gone");
    other.until_gone(&inbox.address).await;
}

#[tokio::test]
async fn a_stop_ends_a_forwarded_wait() {
    let (owner, mut other) = pair().await;
    let (inbox, receive) = far_inbox(&owner, &other).await;
    let mut waiting = receive.open().await;
    // Connections are accepted in order, so the wait has begun once this is answered.
    inbox.poll().verbatim().await.problem("forbidden");
    other.signal(Signal::TERM);
    waiting.answer().await.no_content();
    other.exits_cleanly().await;
}
