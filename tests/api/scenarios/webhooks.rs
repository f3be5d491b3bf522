//! Webhooks, against an endpoint of the test's own.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::hmac;
use rustix::process::Signal;

use crate::support::*;

const KEY: &str = "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

fn config(source: &str, to: SocketAddr, more: &str) -> String {
    format!(
        "[[webhook]]\nsource = '{source}'\nurl = 'http://user:hunter2@{to}/hook?token=hunter2'\n\
         secret = 'whsec_{KEY}'\n{more}\n"
    )
}

/// A new queue with a webhook. A message has three attempts, with next to no backoff.
async fn hooked(to: SocketAddr, more: &str) -> (Gateway, Destination) {
    let source = format!("queue/{}", unique_name());
    let mut config = config(&source, to, more);
    if outside_broker().is_some() {
        config += &format!(
            "[destination.'{source}']\nmax-deliveries = 3\nretry-backoff.initial = '10ms'"
        );
    }
    let gateway = Gateway::with_config(&config).await;
    let queue = gateway.at(source);
    if outside_broker().is_none() {
        queue.put(json!({ "maxDeliveries": 3, "retryBackoff": { "initial": "10ms" } })).await.ok();
    }
    (gateway, queue)
}

#[track_caller]
fn assert_signed(call: &Answer) {
    let [id, timestamp] = ["webhook-id", "webhook-timestamp"].map(|name| call.header(name));
    assert_eq!(id, call.id());
    assert!(
        timestamp.parse::<i64>().expect("seconds").abs_diff(jiff::Timestamp::now().as_second())
            < 300
    );
    let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(KEY).expect("base64"));
    let signed = [format!("{id}.{timestamp}.").as_bytes(), &call.body].concat();
    let signature = format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(&key, &signed)));
    assert_eq!(call.header("webhook-signature"), signature);
}

/// Stops the gateway, so that every delivery is settled, and starts it with no webhook.
async fn unhook(gateway: &mut Gateway) {
    gateway.launch.write_config("");
    gateway.restart().await;
}

#[tokio::test]
async fn a_message_is_posted_signed_with_the_headers_of_a_receive_and_acknowledged() {
    let mut endpoint = Endpoint::start();
    let (mut gateway, queue) = hooked(endpoint.address, "").await;
    queue.ping().await.ok();
    let id = queue.send("order").with("type", "new").await.ok().id();
    let call = endpoint.answer(204).await.carries("order").has("JMS-Message-Id", &id);
    assert_signed(&call);
    call.has("JMS-Type", "new")
        .has("JMS-Destination", &queue.address)
        .has("Content-Type", "text/plain;charset=UTF-8")
        .has("Authorization", "Basic dXNlcjpodW50ZXIy")
        .lacks("JMS-Receipt");

    queue.send("long").with("property.p", "v".repeat(4 * KIB)).await.ok();
    let call = endpoint.answer(200).await.has("Content-Type", "application/vnd.jms.envelope+json");
    assert_signed(&call);
    unhook(&mut gateway).await;
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_subscription_collects_from_the_start_and_concurrency_bounds_the_calls() {
    let (mut endpoint, topic) = (Endpoint::start(), format!("topic/{}", unique_name()));
    let more = "subscription = 's'\nconcurrency = 2";
    let gateway = Gateway::with_config(&config(&topic, endpoint.address, more)).await;
    gateway.at(topic).fill(&["a", "b", "c"]).await;
    let ((_, first), _second) = (endpoint.next().await, endpoint.next().await);
    pause(200).await;
    endpoint.assert_no_call();
    first.status(200);
    endpoint.answer(200).await.carries("c");
}

#[tokio::test]
async fn the_response_becomes_the_reply_unless_it_is_too_large() {
    let mut endpoint = Endpoint::start();
    let (_gateway, queue) = hooked(endpoint.address, "[limits]\nmessage-size = '1KiB'").await;
    let asking = queue.ask("question").spawn();
    endpoint.next().await.1.with(200, &[], noise(KIB + 1));
    let (call, responder) = endpoint.next().await;
    responder.with(200, &[("Content-Type", "application/json"), ("JMS-Type", "t")], "[42]");
    let reply = asking.await.unwrap().carries("[42]").has("Content-Type", "application/json");
    reply.has("JMS-Type", "t").has("JMS-Correlation-Id", &call.id());
}

#[tokio::test]
async fn a_poison_message_is_dead_lettered_and_no_redirect_is_followed() {
    let (mut endpoint, elsewhere) = (Endpoint::start(), Endpoint::start());
    let (_gateway, queue) = hooked(endpoint.address, "timeout = '2s'").await;
    queue.send("poison").await.ok();
    let location = format!("http://{}/", elsewhere.address);
    endpoint.next().await.1.with(307, &[("Location", &location)], "");
    endpoint.answer(500).await.has("JMS-Delivery-Count", "2");
    let _unanswered = endpoint.next().await;
    queue.dead_letters().receive().await.carries("poison");
    elsewhere.assert_no_call();
}

#[tokio::test]
async fn retry_after_is_honoured() {
    let mut endpoint = Endpoint::start();
    let (_gateway, queue) = hooked(endpoint.address, "").await;
    for (status, count) in [(409, "2"), (429, "1")] {
        queue.send("later").await.ok();
        let ((_, responder), start) = (endpoint.next().await, Instant::now());
        responder.with(status, &[("Retry-After", "3")], "");
        endpoint.answer(200).await.has("JMS-Delivery-Count", count);
        assert_waited(start, 3000);
    }
}

#[tokio::test]
async fn an_unreachable_endpoint_spends_no_attempt_and_its_url_stays_out_of_the_log() {
    let closed = ClosedEndpoint::reserve();
    let (gateway, queue) = hooked(closed.address(), "concurrency = 1").await;
    queue.fill(&["a", "b", "c"]).await;
    eventually("it pauses", async || gateway.log().contains("is paused")).await;
    pause(1500).await;
    let mut endpoint = closed.open();
    let mut delivered = BTreeSet::new();
    for _ in 0..3 {
        delivered.insert(endpoint.answer(200).await.has("JMS-Delivery-Count", "1").text());
    }
    assert_eq!(delivered.len(), 3);
    let log = gateway.log();
    assert!(!log.contains("hunter2") && !log.contains(KEY), "{log}");
}

#[tokio::test]
async fn an_endpoint_that_fails_for_all_is_paused_and_gets_the_backlog_later() {
    let mut endpoint = Endpoint::start();
    let (_gateway, queue) = hooked(endpoint.address, "concurrency = 1").await;
    queue.fill(&["a", "b", "c"]).await;
    let start = Instant::now();
    endpoint.answer(503).await;
    endpoint.answer(502).await;
    let mut delivered = BTreeSet::new();
    for _ in 0..3 {
        delivered.insert(endpoint.answer(200).await.has("JMS-Delivery-Count", "1").text());
    }
    assert_waited(start, 3000);
    assert_eq!(delivered.len(), 3);
}

#[tokio::test]
async fn a_stop_finishes_the_calls_that_it_can_and_hands_back_the_rest() {
    let mut endpoint = Endpoint::start();
    let (mut gateway, queue) = hooked(endpoint.address, "concurrency = 2").await;
    queue.fill(&["a", "b"]).await;
    let ((_, quick), (slow, _never)) = (endpoint.next().await, endpoint.next().await);
    gateway.signal(Signal::TERM);
    eventually("it stops", async || gateway.log().contains("stopping")).await;
    quick.status(200);
    gateway.exits_cleanly().await;
    gateway.launch.write_config("");
    gateway.resume().await;
    queue.receive().await.carries(&slow.body);
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn a_proxy_in_the_environment_is_not_used() {
    let (mut endpoint, proxy) = (Endpoint::start(), Endpoint::start());
    let launch = Launch::configured(&config("queue/q", endpoint.address, ""));
    let launch = launch.env("ALL_PROXY", &format!("http://{}", proxy.address));
    let gateway = Gateway::launch(launch.env("NO_PROXY", "").env("no_proxy", "")).await;
    gateway.at("queue/q").send("direct").await.ok();
    endpoint.answer(200).await.carries("direct");
    proxy.assert_no_call();
}

#[tokio::test]
async fn a_bad_webhook_stops_start_up_without_quoting_a_secret() {
    let good = config("queue/q", ClosedEndpoint::reserve().address(), "");
    for (config, named) in [
        (good.replace("queue/q", "topic/t"), "needs a subscription"),
        (good.replace("http:", "ftp:"), "not an HTTP URL"),
        (good.replace(KEY, "hunter2"), "openssl rand"),
        (good.clone() + "subscription = 's'", "only a topic"),
        (good.clone() + "timeout = '2h'", "1h or less"),
        (good.clone() + "concurrency = 0", "from 1 to 1000"),
    ] {
        let log = Launch::configured(&config).refusal().await;
        assert!(log.contains(named) && !log.contains("hunter2") && !log.contains(KEY), "{log}");
    }
}
