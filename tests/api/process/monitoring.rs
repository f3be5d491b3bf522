//! Metrics, logs and request ids.

use crate::support::metrics::{scrape, value};
use crate::support::*;

const TOKENS: &str = "[[token]]\nname = 'all'\nsecret = 'all-secret'\n\
    send = ['queue/>', 'topic/>']\nreceive = ['queue/>', 'topic/>']\n\
    [[token]]\nname = 'shop'\nsecret = 'shop-secret'\nsend = ['queue/shop.>']\n\
    [[token]]\nname = 'prometheus'\nsecret = 'prometheus-secret'\nmonitor = ['queue/>', 'topic/>']\n";

#[tokio::test]
async fn metrics_follow_the_messages_of_a_queue() {
    let gateway = Gateway::embedded("").await;
    let queue = gateway.at("queue/q");
    queue.fill(&["acked", "dead", "leased", "ready"]).await;
    queue.send("later").with("delay", "1h").await.ok();
    gateway.settle("ack", &queue.hold("acked").await).await.no_content();
    gateway.settle("release", &queue.hold("dead").await).await.no_content();
    gateway.settle("reject", &queue.hold("dead").await).await.no_content();
    queue.hold("leased").await;
    pause(20).await;

    let metrics = scrape(&gateway).await;
    let of_queue = |name| value(&metrics, &format!("{name}{{destination=\"queue/q\"}}"));
    for (name, expected) in [
        ("messages_ready", 1.0),
        ("messages_leased", 1.0),
        ("messages_delayed", 1.0),
        ("body_bytes", 16.0),
        ("messages_sent_total", 5.0),
        ("messages_acked_total", 1.0),
        ("messages_redelivered_total", 1.0),
        ("messages_dead_lettered_total", 1.0),
        ("messages_expired_total", 0.0),
    ] {
        assert_eq!(of_queue(name), Some(expected), "{name} in {metrics}");
    }
    assert!(of_queue("oldest_message_age_seconds") >= Some(0.01));
    assert_eq!(value(&metrics, r#"messages_ready{destination="queue/DLQ.q"}"#), Some(1.0));
    assert!(value(&metrics, "sync_duration_seconds_count") >= Some(5.0));
    assert!(value(&metrics, "journal_bytes") > Some(0.0));
}

#[tokio::test]
async fn any_broker_reports_its_state() {
    let gateway = Gateway::start().await;
    gateway.queue().send("x").await.ok();
    let metrics = scrape(&gateway).await;
    assert_eq!(value(&metrics, "ready"), Some(1.0));
    let own = ["sync_duration_seconds_count", "amqp_connections"];
    assert!(own.iter().any(|series| value(&metrics, series) >= Some(1.0)), "{metrics}");
}

#[tokio::test]
async fn requests_are_counted_by_route_and_status_and_never_by_path() {
    let gateway = Gateway::embedded("").await;
    gateway.queue().send("x").await.ok();
    gateway.queue().send("x").await.ok();
    gateway.queue().send("x").with("priority", 10).await.problem("bad-option");
    gateway.get("/nowhere").await.problem("not-found");
    let metrics = scrape(&gateway).await;
    for (route, status, count) in
        [("send", "2xx", 2.0), ("send", "4xx", 1.0), ("other", "4xx", 1.0)]
    {
        let labels = format!(r#"{{route="{route}",status="{status}"}}"#);
        assert_eq!(
            value(&metrics, &format!("request_duration_seconds_count{labels}")),
            Some(count)
        );
    }
    assert_eq!(metrics.matches("request_duration_seconds_count").count(), 3);
}

#[tokio::test]
async fn a_name_stays_text_in_a_label() {
    let gateway = Gateway::embedded("").await;
    let topic = gateway.at("topic/a%22%7D%5Cb");
    topic.subscribe("é").await;
    topic.send("x").await.ok();
    let series = r#"messages_ready{destination="topic/a\"}\\b",subscription="é"}"#;
    assert_eq!(value(&scrape(&gateway).await, series), Some(1.0));
}

#[tokio::test]
async fn past_the_limit_only_the_fullest_destinations_are_shown() {
    let gateway = Gateway::embedded("[limits]\nmetrics-destinations = 2").await;
    let to = |n| json!({ "destination": format!("queue/q{n:04}"), "body": "x" });
    let sends: Vec<_> = (0..1200).chain([7, 1100]).map(to).collect();
    gateway.transaction(json!({ "send": sends })).await.ok();
    let metrics = scrape(&gateway).await;
    let ready = metrics.lines().filter_map(|line| line.strip_prefix("jmsgate_messages_ready"));
    let expected = [r#"{destination="queue/q0007"} 2.0"#, r#"{destination="queue/q1100"} 2.0"#];
    assert_eq!(ready.collect::<Vec<_>>(), expected);
    assert_eq!(value(&metrics, "destinations_omitted"), Some(1198.0));
}

#[tokio::test]
async fn metrics_show_only_what_the_caller_may_see() {
    let gateway = Gateway::embedded(TOKENS).await;
    let all = gateway.bearing("all-secret");
    all.at("queue/shop.orders").send("x").await.ok();
    all.at("queue/payroll").send("x").await.ok();
    gateway.get("/metrics").await.is(401);

    let whole = scrape(&gateway.bearing("prometheus-secret")).await;
    let part = scrape(&gateway.bearing("shop-secret")).await;
    assert!(scrape(&all).await.contains("journal_bytes"));
    assert!(part.contains("queue/shop.orders"));
    for hidden in ["payroll", "request_duration", "sync_duration", "journal_bytes"] {
        assert!(whole.contains(hidden) && !part.contains(hidden), "{hidden}");
    }
}

#[tokio::test]
async fn every_error_has_an_id_and_a_sane_one_is_kept() {
    let gateway = Gateway::embedded("").await;
    let id = "X-Request-Id";
    gateway.get("/healthz").header(id, "Root=1-abc").await.ok().has(id, "Root=1-abc");
    gateway.get("/nowhere").header(id, "mine").await.has(id, "mine");
    let mut made = std::collections::HashSet::new();
    for refused in [
        gateway.get("/nowhere"),
        gateway.get("/healthz").header("Origin", "https://other.example"),
        gateway.get("/nowhere").header(id, "a\" status=200"),
        gateway.get("/nowhere").header(id, "a".repeat(129)),
    ] {
        let new = refused.await.header(id);
        assert!(new.len() == 36 && made.insert(new));
    }
}

#[tokio::test]
async fn requests_are_logged_only_as_the_level_asks() {
    for (config, expected) in [("", 0), ("log-level = 'debug'", 1), ("log-level = 'trace'", 2)] {
        let gateway = Gateway::embedded(config).await;
        gateway.get("/healthz").await.ok();
        let id = gateway.get("/nowhere").await.header("X-Request-Id");
        let log = gateway.log();
        assert_eq!(log.matches("request_id").count(), expected, "{log}");
        assert_eq!(log.contains(&id), expected > 0);
    }
}

#[tokio::test]
async fn the_fullest_log_is_json_and_quotes_no_request() {
    let launch = Launch::configured(TOKENS).args(["--log-format", "json"]);
    let gateway = Gateway::launch(launch.env("JMSGATE_LOG_LEVEL", "TRACE")).await;
    let client = gateway.http2().bearing("all-secret");
    let queue = client.at("queue/q");
    queue.send("private-body").with("property.card", "private-query").await.ok();
    let receipt = queue.hold("private-body").await;
    client.settle("ack", &receipt).await.no_content();
    client.get(&format!("/jms/ack/{receipt}")).await.problem("method-not-allowed");
    gateway.get("/jms/events/topic/t").with("ticket", "private-ticket").await.is(401);
    let refused = queue.send("x").with("priority", "private-value").header("X-Request-Id", "r-1");
    refused.await.problem("bad-option");

    let log = gateway.log();
    for secret in ["private-", "all-secret", &receipt] {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
    let lines: Vec<Value> =
        log.lines().map(|line| serde_json::from_str(line).expect("JSON")).collect();
    assert_includes(
        lines.last().expect("a line"),
        json!({ "request_id": "r-1", "route": "send", "status": 400, "code": "bad-option" }),
    );
}

#[tokio::test]
async fn a_trace_context_reaches_every_kind_of_receiver() {
    let gateway = Gateway::start().await;
    let trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    let topic = gateway.topic();
    let subscription = topic.subscribe("s").await;
    let cursor = topic.poll().await.no_content().header("JMS-Cursor");
    topic.send("x").header("traceparent", trace).await.ok();

    topic.receive().with("after", cursor).await.has("traceparent", trace);
    let leased = subscription.lease().await.has("traceparent", trace);
    gateway.settle("reject", &leased.receipt()).await.no_content();
    let dead_letters = subscription.dead_letters().receive().with("max", 1).await.messages();
    assert_eq!(column(&dead_letters, "traceparent"), [trace]);
}
