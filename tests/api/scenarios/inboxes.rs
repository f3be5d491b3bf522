//! Temporary destinations.

use crate::support::*;

#[tokio::test]
async fn anyone_may_send_and_everything_else_needs_the_key() {
    let gateway = Gateway::start().await;
    let ((inbox, key), (_, other_key)) = (gateway.inbox("15m").await, gateway.inbox("15m").await);
    let suffixed = gateway.at(format!("{}/suffix", inbox.address));
    suffixed.send("kept").await.ok();
    for at in [&inbox, &suffixed] {
        let away = at.move_messages().with("to", gateway.queue().address);
        let asking = gateway.queue().ask("x").with("reply-to", &at.address);
        let put = at.put(json!({}));
        for request in
            [at.poll(), at.browse(), at.purge(), away, at.describe(), put, at.delete(), asking]
        {
            request.clone().await.problem("forbidden").naming("key");
            for wrong in ["", &key[1..], &other_key] {
                request.clone().with("key", wrong).await.problem("forbidden");
            }
        }
    }
    let received = inbox.receive().header("JMS-Key", &key).await.carries("kept");
    received.has("JMS-Destination", &suffixed.address);
    gateway.queue().poll().with("key", &key).await.problem("bad-option");
}

#[tokio::test]
async fn a_deleted_inbox_is_gone_with_what_it_held() {
    let gateway = Gateway::start().await;
    let (inbox, key) = gateway.inbox("15m").await;
    inbox.send("unread").await.ok();
    let waiting = inbox.receive().with("key", &key).with("selector", "a = 1").spawn();
    pause(100).await;
    inbox.delete().with("key", &key).await.no_content();
    waiting.await.unwrap().problem("inbox-gone");
    inbox.poll().with("key", &key).await.problem("inbox-gone");
    gateway.until_gone(&inbox.address).await;
}

#[tokio::test]
async fn an_inbox_ends_when_nobody_receives_however_much_is_sent() {
    let gateway = Gateway::start().await;
    let (inbox, key) = gateway.inbox("3s").await;
    inbox.consume().with("key", &key).with("wait", "4s").await.no_content();
    inbox.send("still open").await.ok();
    gateway.until_gone(&inbox.address).await;
}

#[tokio::test]
async fn inboxes_are_refused_past_their_budget_until_one_ends() {
    let gateway = Gateway::embedded("[limits]\ninbox-memory = '4KiB'").await;
    let ((inbox, key), _) = (gateway.inbox("15m").await, gateway.inbox("15m").await);
    let queue = gateway.queue();
    for request in [gateway.post("/jms/inbox"), queue.ask("x"), queue.ask("x").with("timeout", 0)] {
        request.await.problem("limit-reached").naming("inbox-memory");
    }
    queue.assert_nothing_ready().await;
    inbox.delete().with("key", key).await.no_content();
    gateway.inbox("15m").await;
}
