//! `receive`

use super::{Cli, numbered, relay};
use crate::support::*;

#[tokio::test]
async fn one_message_is_printed_exactly() {
    let (gateway, cli, _) = Cli::start().await;
    let (queue, body) = gateway.queue_with_noise(100 * KIB).await;
    queue.fill(&["", "last"]).await;
    let receive = ["receive", &queue.address];
    cli.run(&receive).await.prints(body);
    cli.run(&receive).await.prints("");
    cli.run(&receive).await.prints("last");
    cli.run(&["receive", &queue.address, "--wait", "0"]).await.fails(3, "no message came");
    cli.run(&["receive", &queue.address, "--all"]).await.prints("");
}

#[tokio::test]
async fn a_limit_and_a_selector_leave_the_rest_untouched() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    queue.send_lines(numbered(20, 0)).await.ok();
    queue.send("two\nlines").with("type", "odd").await.ok();
    let odd = cli.run(&["receive", &queue.address, "--all", "--selector", "JMSType = 'odd'"]).await;
    odd.prints("two\nlines\n").says("--json");
    cli.run(&["receive", &queue.address, "--max", "7"]).await.prints(numbered(7, 0));
    queue.assert_shows(json!({ "ready": 13, "leased": 0 })).await;
    cli.run(&["receive", &queue.address, "--selector", "a ="]).await.fails(6, "bad-selector");
}

#[tokio::test]
async fn all_takes_the_whole_of_a_group() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    queue.send_lines(numbered(20, 0)).with("group", "g").await.ok();
    cli.run(&["receive", &queue.address, "--all"]).await.prints(numbered(20, 0));
}

/// What is left must be the end of `text`, with no delivery counted. Returns how much was taken.
async fn taken_from(queue: &Destination, text: &str) -> usize {
    queue.assert_shows(json!({ "leased": 0 })).await;
    let left = queue.drain_envelopes().await;
    assert!(left.iter().all(|message| message["deliveryCount"] == 1));
    let left = bodies(&left).join("\n") + "\n";
    text.strip_suffix(&left).expect("the end of the text").len()
}

#[tokio::test]
async fn a_closed_pipe_loses_nothing_that_could_not_be_written() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let mut receiving = cli.spawn(&["receive", &queue.address]);
    receiving.close_output();
    let text = numbered(2000, KIB);
    queue.send_lines(&text).await.ok();
    assert_eq!(receiving.end().await.exits(141).err, "");

    let mut receiving = cli.spawn(&["receive", &queue.address, "--all"]);
    assert_eq!(receiving.line().await, numbered(1, KIB));
    receiving.close_output();
    receiving.end().await.exits(141);
    // The most that a pipe and its reader's buffer hold on any system.
    assert!((KIB..=MIB + 8 * KIB).contains(&taken_from(&queue, &text).await));
}

#[tokio::test]
async fn a_signal_acknowledges_what_was_written_and_hands_back_the_rest() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let text = numbered(2000, KIB);
    queue.send_lines(&text).await.ok();
    let mut receiving = cli.spawn(&["receive", &queue.address, "--all"]);
    let first = receiving.line().await;
    receiving.terminate();
    let printed = first + &receiving.end().await.exits(130).text();
    assert_eq!(printed, text[..taken_from(&queue, &text).await]);
}

#[tokio::test]
async fn nothing_is_printed_past_a_page_that_was_cut_off() {
    let (gateway, _, queue) = Cli::embedded("").await;
    let text = numbered(5000, KIB);
    queue.send_lines(&text).await.ok();
    let cli = Cli::at(relay::cutting(&gateway, MIB as u64).await);
    let printed = cli.run(&["receive", &queue.address, "--all"]).await.exits(7).text();
    assert!(!printed.is_empty() && text.starts_with(&printed));
    queue.assert_shows(json!({ "acked": printed.lines().count() })).await;
}

#[tokio::test]
async fn leases_outlast_a_reader_that_pauses() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let text = numbered(2000, KIB);
    queue.send_lines(&text).await.ok();
    let mut receiving = cli.spawn(&["receive", &queue.address, "--all", "--lease", "5s"]);
    let first = receiving.line().await;
    pause(6000).await;
    receiving.end().await.prints(&text[first.len()..]);
    queue.assert_shows(json!({ "acked": 2000, "redelivered": 0 })).await;
}

#[tokio::test]
async fn follow_goes_on_through_a_restart() {
    let mut gateway = Gateway::embedded("").await;
    let topic = gateway.topic();
    let subscription = topic.subscribe("s").await;
    let cli = Cli::at(relay::steady(&gateway).await);
    let mut following = cli.spawn(&["receive", &topic.address, "--subscription=s", "--follow"]);
    topic.send("before").await.ok();
    assert_eq!(following.line().await, "before\n");
    subscription.until_it_shows(json!({ "acked": 1 })).await;
    gateway.crash_and_restart().await;
    topic.send("after").await.ok();
    assert_eq!(following.line().await, "after\n");
    following.terminate();
    following.end().await.prints("");
    subscription.assert_shows(json!({ "ready": 0, "leased": 0 })).await;
}

#[tokio::test]
async fn a_topic_is_followed_with_no_gap() {
    let (gateway, cli, _) = Cli::embedded("").await;
    cli.run(&["receive", "topic/a.*", "--all"]).await.fails(2, "--subscription");
    let mut following = cli.spawn(&["receive", "topic/a.*", "--follow"]);
    let topic = gateway.at("topic/a.b");
    let heard = async || topic.request(http::Method::POST, "ping").with("timeout", "200ms").await;
    eventually("it listens", async || heard().await.status == 200).await;
    let text = numbered(50, 0);
    topic.send_lines(&text).await.ok();
    for line in text.split_inclusive('\n') {
        assert_eq!(following.line().await, line);
    }
}
