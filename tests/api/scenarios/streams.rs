//! Event streams.

use http::Method;
use rustix::process::Signal;

use crate::support::*;

fn leasing(source: &Destination) -> Request {
    source.events().with("lease", "1h")
}

#[tokio::test]
async fn a_topic_stream_opens_with_an_id_and_has_one_envelope_an_event() {
    let gateway = Gateway::start().await;
    for client in [(*gateway).clone(), gateway.http2()] {
        let topic = client.topic();
        let mut events = topic.events().stream().await;
        assert_eq!(events.response.headers()["content-type"], "text/event-stream");
        assert_eq!(events.response.headers()["x-accel-buffering"], "no");
        let opening = events.block().await.unwrap();
        assert!(opening.id.is_some() && opening.data.is_none(), "{opening:?}");

        let body = "two\r\n\nevent: lines é";
        let id = topic.send(body).await.ok().id();
        let envelope = events.carries(&[body]).await.remove(0);
        assert_includes(&envelope, json!({"id": id, "cursor": events.last_id, "receipt": null}));
        topic.poll().with("after", opening.id.unwrap()).await.carries(body);
    }
}

#[tokio::test]
async fn last_event_id_resumes_in_place_of_after() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let start = topic.poll().await.header("JMS-Cursor");
    topic.fill(&["a", "b"]).await;
    let resume = topic.events().with("after", start);
    let mut events = resume.clone().stream().await;
    events.carries(&["a"]).await;
    let resume = resume.header("Last-Event-ID", &events.last_id);
    drop(events);
    topic.send("c").await.ok();
    let mut events = resume.stream().await;
    topic.send("d").await.ok();
    events.carries(&["b", "c", "d"]).await;
}

#[tokio::test]
async fn a_crowd_of_streams_each_get_every_message_in_order() {
    let gateway = Gateway::start().await;
    let topic = gateway.topic();
    let mut crowd = Vec::new();
    for _ in 0..120 {
        crowd.push(topic.events().stream().await);
    }
    let texts: Vec<_> = (0..50).map(|n| n.to_string()).collect();
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    topic.fill(&texts).await;
    for events in &mut crowd {
        events.carries(&texts).await;
    }
}

#[tokio::test]
async fn heartbeats_go_on_and_carry_the_id_past_what_a_selector_refused() {
    let gateway = Gateway::start().await;
    let (topic, queue) = (gateway.topic(), gateway.queue());
    let mut of_topic = topic.events().with("selector", "JMSType = 't'").stream().await;
    let mut of_queue = leasing(&queue).stream().await;
    topic.send("wanted").with("type", "t").await.ok();
    topic.send("refused").await.ok();
    of_topic.carries(&["wanted"]).await;
    assert!(of_topic.block().await.unwrap().comment.is_some());
    assert!(of_topic.block().await.unwrap().data.is_none());
    topic.poll().with("after", &of_topic.last_id).await.no_content();

    for _opening_and_first_beat in 0..2 {
        assert!(of_queue.block().await.unwrap().comment.is_some());
    }
    queue.send("late").await.ok();
    of_queue.carries(&["late"]).await;
}

#[tokio::test]
async fn a_stop_ends_streams_cleanly_and_the_restart_is_a_gap() {
    let mut gateway = Gateway::start().await;
    let (topic, queue) = (gateway.topic(), gateway.queue());
    queue.send("job").await.ok();
    let (mut of_topic, mut of_queue) =
        (topic.events().stream().await, leasing(&queue).stream().await);
    of_queue.carries(&["job"]).await;
    gateway.signal(Signal::TERM);
    assert_eq!((of_topic.next().await, of_queue.next().await), (None, None));
    gateway.exits_cleanly().await;
    gateway.resume().await;
    queue.receive().await.carries("job").has("JMS-Delivery-Count", "1");

    for id in [&of_topic.last_id, "nonsense"] {
        let mut events = topic.events().header("Last-Event-ID", id).stream().await;
        assert_eq!(events.expect("gap").await["code"], "cursor-expired");
        let mut resumed = topic.events().header("Last-Event-ID", &events.last_id).stream().await;
        topic.send(id).await.ok();
        events.carries(&[id]).await;
        resumed.carries(&[id]).await;
    }
}

#[tokio::test]
async fn a_reader_that_stalls_holds_up_no_publisher_and_is_told_what_it_missed() {
    let gateway = Gateway::with_config("[limits]\ntopics-memory = '512KiB'").await;
    let topic = gateway.topic();
    let mut stalled = topic.events().through(&gateway.http2()).stream().await;
    let mut prompt = topic.events().stream().await;
    for n in 0..100 {
        let send = topic.send("x".repeat(64 * KIB)).with("persistent", false);
        send.with("properties", json!({ "n": n })).await.ok();
        assert_eq!(prompt.expect("message").await["properties"]["n"], n);
    }
    let (mut due, mut gaps) = (Some(0), 0);
    while due != Some(100) {
        let (event, data) = stalled.next().await.unwrap();
        let n = data["properties"]["n"].as_u64();
        gaps += usize::from(event == "gap");
        assert!(event == "gap" || due.is_none_or(|due| n == Some(due)), "{n:?} for {due:?}");
        due = n.map(|n| n + 1);
    }
    assert_eq!(gaps, 1);
}

#[tokio::test]
async fn at_most_max_are_unacknowledged_and_closing_releases_them() {
    let gateway = Gateway::start().await;
    let (queue, topic) = (gateway.queue(), gateway.topic());
    for (sink, source) in [(&queue, &queue), (&topic, &topic.subscribe("s").await)] {
        sink.fill(&["a", "b", "c", "d"]).await;
        let mut events = leasing(source).with("max", 2).stream().await;
        let receipts = column(&events.carries(&["a", "b"]).await, "receipt");
        assert_eq!(events.last_id, "");
        let receipt = source.hold("c").await;
        gateway.settle("ack", &receipts[0]).await.no_content();
        events.carries(&["d"]).await;
        drop(events);
        let mut again = Vec::new();
        for _ in 0..2 {
            again.push(source.lease().await.has("JMS-Delivery-Count", "2").text());
        }
        again.sort();
        assert_eq!(again, ["b", "d"]);
        gateway.settle("ack", &receipts[1]).await.problem("lease-lost");
        gateway.settle("ack", &receipt).await.no_content();
    }
}

#[tokio::test]
async fn ten_are_unacknowledged_by_default() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let mut events = leasing(&queue).stream().await;
    queue.fill(&["x"; 10]).await;
    queue.send("eleventh").await.ok();
    events.carries(&["x"; 10]).await;
    queue.hold("eleventh").await;
}

#[tokio::test]
async fn a_lease_that_runs_out_makes_room_and_its_message_comes_again() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let mut events = queue.events().with("lease", "1s").with("max", 1).stream().await;
    queue.send("a").await.ok();
    assert_eq!(events.carries(&["a", "a"]).await[1]["deliveryCount"], 2);
}

#[tokio::test]
async fn an_event_that_never_reached_its_client_costs_no_attempt() {
    let gateway = Gateway::start().await;
    let (queue, body) = gateway.queue_with_noise(2 * MIB).await;
    let mut connection = leasing(&queue).open().await;
    connection.head().await;
    drop(connection);
    queue.receive().await.carries(body).has("JMS-Delivery-Count", "1");
}

#[tokio::test]
async fn neither_get_nor_head_takes_a_message() {
    let gateway = Gateway::start().await;
    let queue = gateway.queue();
    let receipt = queue.send_and_hold("held").await;
    queue.send("a").await.ok();
    queue.events().await.problem("bad-option").naming("lease");
    leasing(&queue).with("ack", &receipt).await.problem("bad-option").naming("ack");
    leasing(&gateway.topic()).await.problem("bad-option").naming("subscription");
    let head = queue.request(Method::HEAD, "events");
    head.clone().await.is(400);
    head.with("lease", "1h").await.ok().has("Content-Type", "text/event-stream");
    queue.receive().await.carries("a").has("JMS-Delivery-Count", "1");
    gateway.settle("release", &receipt).await.no_content();
}

#[tokio::test]
async fn an_inbox_needs_its_key_and_its_end_is_announced() {
    let gateway = Gateway::start().await;
    let created = gateway.post("/jms/inbox").await.is(201).json();
    let [address, key] = ["address", "key"].map(|name| created[name].as_str().unwrap());
    let inbox = gateway.at(address);
    leasing(&inbox).await.problem("forbidden");
    let mut events = leasing(&inbox).with("key", key).stream().await;
    inbox.send("a").await.ok();
    events.carries(&["a"]).await;
    inbox.delete().with("key", key).with("force", true).await.no_content();
    assert_eq!(events.expect("problem").await["code"], "inbox-gone");
    assert_eq!(events.next().await, None);
}

#[tokio::test]
async fn a_ping_is_answered_for_a_stream_and_never_shown() {
    let gateway = Gateway::start().await;
    let (topic, queue) = (gateway.topic(), gateway.queue());
    for (destination, stream) in [(&topic, topic.events()), (&queue, leasing(&queue))] {
        let mut events = stream.stream().await;
        destination.request(Method::POST, "ping").await.ok();
        destination.send("a").await.ok();
        events.carries(&["a"]).await;
    }
}

#[tokio::test]
async fn large_events_keep_their_place_among_small_ones() {
    let gateway = Gateway::start().await;
    let large = "a \"large\" one\n".repeat(70_000);
    let bodies = ["first", &large, "between", &large, "last"];
    let (topic, queue) = (gateway.topic(), gateway.queue());
    let streams = [topic.events(), topic.events(), queue.events().with("lease", "1m")];
    let streams = futures_util::future::join_all(streams.map(Request::stream)).await;
    for body in bodies {
        topic.send(body).await.ok();
        queue.send(body).await.ok();
    }
    for mut stream in streams {
        stream.carries(&bodies).await;
    }
}
