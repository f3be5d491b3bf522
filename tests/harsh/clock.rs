//! The wall clock jumps under the real binary, by way of libfaketime.

use std::time::Instant;

use crate::support::*;

fn with_faketime(config: &str) -> Launch {
    Launch::configured(config).env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
}

async fn with_a_wall_clock_to_set(config: &str) -> Gateway {
    let launch = with_faketime(config)
        .env("FAKETIME_TIMESTAMP_FILE", "clock")
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    launch.write("clock", "+0");
    Gateway::launch(launch).await
}

fn set_clock(gateway: &Gateway, offset: &str) {
    // Renamed into place, so that the gateway never reads half a file.
    gateway.launch.write("next", offset);
    std::fs::rename(gateway.launch.path("next"), gateway.launch.path("clock")).unwrap();
}

#[tokio::test]
async fn a_jump_of_the_wall_clock_moves_expiry_and_ends_no_lease() {
    let gateway = with_a_wall_clock_to_set("").await;
    let (leased, expiring) = (gateway.queue(), gateway.queue());
    let receipt = leased.send_and_hold("held").await;
    expiring.send("stale").with("ttl", "1d").await.ok();
    for jump in ["+2d", "-2d"] {
        set_clock(&gateway, jump);
        // This also shows that the clock did jump, which needs libfaketime to be installed.
        expiring.assert_nothing_ready().await;
        leased.assert_nothing_ready().await;
    }
    gateway.settle("extend", &receipt).with("lease", "1m").await.no_content();
}

#[tokio::test]
async fn a_key_lasts_ten_minutes_and_a_ticket_an_hour() {
    let token = "[[token]]\nname = 't'\nsecret = 's'\nsend = ['topic/>']\nreceive = ['topic/>']";
    let gateway = with_a_wall_clock_to_set(token).await;
    // An absolute time stands still.
    let set_time = |time| set_clock(&gateway, &format!("2040-01-01 {time}"));
    set_time("00:00:00");
    let topic = gateway.bearing("s").topic();
    let send = topic.send("x").key("k");
    send.clone().await.ok();
    let ticket = topic.request(http::Method::POST, "ticket").await.ok().json()["ticket"].take();
    let listen = gateway.at(&topic.address).events().with("ticket", ticket.as_str().unwrap());

    set_time("00:09:59");
    send.clone().await.ok().has("JMS-Duplicate", "true");
    set_time("00:10:00");
    send.await.ok().lacks("JMS-Duplicate");
    set_time("00:59:59");
    listen.clone().stream().await;
    set_time("01:00:00");
    listen.await.problem("unauthenticated");
}

#[tokio::test]
async fn a_client_may_pause_for_30_seconds_and_no_longer() {
    let gateway = Gateway::launch(with_faketime("").env("FAKETIME", "+0 x10")).await;
    let send = gateway.queue().send("hello");
    let whole = [send.head(), b"hello".into()].concat();
    let cut_off_after = async |length: usize| {
        let start = Instant::now();
        let mut connection = Connection::open(&gateway).await;
        connection.write(&whole[..length]).await;
        let answer = connection.until_closed().await;
        assert_waited(start, 3000);
        String::from_utf8(answer).unwrap()
    };
    let (in_head, in_body) = tokio::join!(cut_off_after(20), cut_off_after(whole.len() - 1));
    assert!(in_head.is_empty() && in_body.contains("paused for 30s"), "{in_head} {in_body}");
}
