//! Which message comes when: priority, expiry and delay.

use std::time::{Duration, Instant};

use crate::support::*;

#[tokio::test]
async fn higher_priority_comes_first_then_the_oldest() {
    let gateway = Gateway::start().await;
    needs!(gateway, "priority-order");
    let queue = gateway.queue();
    for (body, priority) in [("0", 0), ("4a", 4), ("9a", 9), ("5", 5), ("9b", 9)] {
        queue.send(body).with("priority", priority).await.ok();
    }
    queue.send("4b").await.ok();
    assert_eq!(queue.drain().await, ["9a", "9b", "5", "4a", "4b", "0"]);
}

#[tokio::test]
async fn persistent_and_other_messages_share_one_order() {
    let gateway = Gateway::start().await;
    needs!(gateway, "mixed-order");
    let queue = gateway.queue();
    for (body, persistent) in [("a", true), ("b", false), ("c", true), ("d", false)] {
        queue.send(body).with("persistent", persistent).await.ok();
    }
    assert_eq!(queue.drain().await, ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn an_expired_message_is_never_delivered() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    queue.send("by ttl").with("ttl", "50ms").await.ok();
    queue.send("by time").with("expires", "2001-01-01T00:00:00Z").await.ok();
    queue.send("lasting").with("expires", "2999-01-01T02:00:00+02:00").await.ok();
    queue.send("for ever").with("ttl", 0).await.ok();
    pause(70).await;

    let lasting = queue.receive().await.carries("lasting");
    assert_eq!(time(&lasting.header("JMS-Expires")), time("2999-01-01T00:00:00Z"));
    queue.receive().await.carries("for ever").lacks("JMS-Expires");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_delayed_message_waits_and_holds_up_no_other() {
    let gateway = Gateway::start().await;
    needs!(gateway, "delay");
    let queue = gateway.queue();
    queue.send("later").with("delay", "1h").with("priority", 9).await.ok();
    queue.send("much later").with("deliver-at", "2099-01-01T00:00:00Z").await.ok();
    queue.send("overdue").with("deliver-at", "2001-01-01T00:00:00Z").await.ok();
    queue.send("now").with("delay", 0).await.ok();
    assert_eq!(queue.drain().await, ["overdue", "now"]);
}

#[tokio::test]
async fn a_delayed_message_reaches_a_waiting_receiver_when_it_is_due() {
    let gateway = Gateway::start().await;
    needs!(gateway, "delay");
    let queue = gateway.queue();
    queue.send("not this one").with("delay", "1h").await.ok();

    let start = Instant::now();
    queue.send("by delay").with("delay", "200ms").await.ok();
    queue.receive().await.carries("by delay").has("JMS-Delivery-Count", "1");
    assert_waited(start, 200);

    let start = Instant::now();
    let due = jiff::Timestamp::now() + Duration::from_millis(200);
    queue.send("by time").with("deliver-at", due).await.ok();
    queue.receive().await.carries("by time");
    assert_waited(start, 200);
}

#[tokio::test]
async fn times_that_contradict_each_other_are_refused() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let (sooner, later) = ("2098-01-01T00:00:00Z", "2099-01-01T00:00:00Z");
    for [first, second] in [
        [("delay", "2h"), ("ttl", "1h")],
        [("deliver-at", later), ("expires", sooner)],
        [("deliver-at", later), ("ttl", "1h")],
        [("ttl", "1h"), ("expires", later)],
        [("delay", "1h"), ("deliver-at", later)],
    ] {
        let send = queue.send("x").with(first.0, first.1).with(second.0, second.1);
        send.await.problem("bad-option");
    }
    queue.assert_nothing_ready().await;
}
