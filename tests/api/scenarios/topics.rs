//! Receives from a topic with no subscription.

use crate::support::*;

fn cursor(answer: &Answer) -> String {
    answer.header("JMS-Cursor")
}

/// Starts to listen, and returns the cursor of this moment.
async fn mark(topic: &Destination) -> String {
    cursor(&topic.poll().await.no_content())
}

/// Follows cursors until `count` messages have come. Returns their envelopes and the last cursor.
async fn follow(receive: Request, from: &str, count: usize) -> (Vec<Value>, String) {
    let (mut envelopes, mut after) = (Vec::new(), from.to_owned());
    while envelopes.len() < count {
        let answer = receive.clone().with("after", &after).with("max", 1000).await;
        envelopes.extend(answer.messages());
        after = cursor(&answer);
    }
    (envelopes, after)
}

#[tokio::test]
async fn every_waiting_receiver_gets_the_next_message_and_none_from_before() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let start = mark(&topic).await;
    topic.send("before").await.ok();
    follow(topic.receive(), &start, 1).await;
    let waiting = [topic.receive().spawn(), topic.receive().spawn()];
    eventually("both have a message", async || {
        topic.send("next").with("type", "news").await.ok();
        waiting.iter().all(|receive| receive.is_finished())
    })
    .await;
    for receive in waiting {
        let answer = receive.await.unwrap().carries("next").has("JMS-Type", "news");
        let answer = answer.has("JMS-Destination", &topic.address).lacks("JMS-Receipt");
        assert_ne!(cursor(&answer.has("JMS-Delivery-Count", "1")), start);
    }
}

#[tokio::test]
async fn a_cursor_goes_on_with_no_gap_and_a_lost_answer_can_be_asked_for_again() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let mut after = mark(&topic).await;
    topic.fill(&["a", "b", "c"]).await;
    for body in ["a", "b", "c"] {
        let receive = topic.receive().with("after", &after);
        after = cursor(&receive.clone().await.carries(body));
        receive.await.carries(body).has("JMS-Cursor", &after);
    }
    let timed_out = topic.consume().with("after", &after).with("wait", "50ms").await;
    timed_out.no_content().has("JMS-Cursor", &after);
}

#[tokio::test]
async fn max_gives_envelopes_that_each_have_a_cursor() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let start = mark(&topic).await;
    topic.fill(&["a", "b", "c"]).await;
    follow(topic.receive(), &start, 3).await;
    let answer = topic.poll().with("after", start).with("max", 2).await;
    assert_eq!(bodies(&answer.messages()), ["a", "b"]);
    let cursors = column(&answer.messages(), "cursor");
    assert_eq!(cursors[1], cursor(&answer));
    topic.poll().with("after", &cursors[0]).await.carries("b");
    topic.poll().with("after", &cursors[1]).await.carries("c");
}

#[tokio::test]
async fn a_selector_finds_its_message_behind_many_others() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let start = mark(&topic).await;
    for _ in 0..600 {
        topic.send("other").with("persistent", false).await.ok();
    }
    topic.send("wanted").with("type", "t").await.ok();
    let (_, end) = follow(topic.receive(), &start, 601).await;
    let poll = topic.poll().with("after", start);
    poll.clone().with("selector", "JMSType = 't'").await.carries("wanted");
    poll.with("selector", "JMSType = 'u'").await.no_content().has("JMS-Cursor", &end);
}

#[tokio::test]
async fn wildcards_stand_for_one_word_or_for_the_rest() {
    let gateway = Gateway::start().await;
    let root = gateway.topic().address;
    let [one, rest] = ["*", "%3E"].map(|wildcard| gateway.at(format!("{root}.{wildcard}")));
    let (from_one, from_rest) = (mark(&one).await, mark(&rest).await);
    for name in ["x", ".eu.fr", ".eu"] {
        gateway.at(format!("{root}{name}")).send(name).await.ok();
    }
    let answer = one.receive().with("after", from_one).await.carries(".eu");
    answer.has("JMS-Destination", &format!("{root}.eu"));
    let mut heard = bodies(&follow(rest.receive(), &from_rest, 2).await.0);
    heard.sort();
    assert_eq!(heard, [".eu", ".eu.fr"]);
}

#[tokio::test]
async fn a_message_that_expires_in_the_window_is_never_delivered() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let start = mark(&topic).await;
    topic.send("stale").with("ttl", "200ms").await.ok();
    topic.send("fresh").await.ok();
    pause(250).await;
    topic.receive().with("after", start).await.carries("fresh");
}

#[tokio::test]
async fn a_cursor_that_cannot_be_served_is_refused_with_one_that_can() {
    let mut gateway = Gateway::start().await;
    let (topic, other) = (gateway.topic(), gateway.topic());
    let (old, foreign) = (mark(&topic).await, mark(&other).await);
    topic.poll().with("after", foreign).await.problem("cursor-expired");
    gateway.restart().await;
    let refusal = topic.poll().with("after", old).await.problem("cursor-expired");
    topic.send("a").await.ok();
    topic.receive().with("after", cursor(&refusal)).await.carries("a");
}

#[tokio::test]
async fn a_busy_topic_loses_its_oldest_messages_and_spares_a_quiet_one() {
    let gateway = Gateway::with_config("[limits]\ntopics-memory = '64KiB'").await;
    let (busy, quiet) = (gateway.topic(), gateway.topic());
    let (from_busy, from_quiet) = (mark(&busy).await, mark(&quiet).await);
    quiet.send("kept").await.ok();
    let mut after = from_busy.clone();
    // The first is larger than the whole budget.
    for size in [200, 20, 20, 20, 20, 20] {
        busy.produce().body(noise(size * KIB)).await.ok();
        after = cursor(&busy.receive().with("after", after).await.carries(noise(size * KIB)));
    }
    busy.poll().with("after", from_busy).await.problem("cursor-expired");
    quiet.receive().with("after", from_quiet).await.carries("kept");
}

#[tokio::test]
async fn at_the_limit_on_windows_only_one_with_no_listener_gives_way() {
    let gateway = Gateway::with_config("[limits]\ntopic-windows = 2").await;
    let [unread, first, second] = [(); 3].map(|()| gateway.topic());
    let old = mark(&unread).await;
    let (mut kept, closed) = (first.events().stream().await, second.events().stream().await);
    unread.poll().await.problem("limit-reached").naming("topic-windows");
    drop(closed);
    eventually("there is room", async || unread.poll().await.status == 204).await;
    unread.poll().with("after", old).await.problem("cursor-expired");
    first.send("a").await.ok();
    kept.carries(&["a"]).await;
}

#[tokio::test]
async fn options_that_have_no_meaning_here_are_refused() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let start = mark(&topic).await;
    topic.lease().await.problem("bad-option").naming("subscription");
    topic.poll().with("after", "nonsense").await.problem("bad-option").naming("JMS-Cursor");
    for source in [gateway.queue(), topic.subscription("s")] {
        source.poll().with("after", &start).await.problem("bad-option").naming("after");
    }
}

#[tokio::test]
async fn a_ping_is_answered_only_for_a_receiver_that_would_get_it() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let start = mark(&topic).await;
    let ping = topic.request(http::Method::POST, "ping");
    ping.clone().with("timeout", "100ms").await.is(504);
    let waiting = topic.receive().with("after", start).spawn();
    ping.await.ok();
    topic.send("a").await.ok();
    waiting.await.unwrap().carries("a");
}
