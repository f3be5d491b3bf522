//! `send` of one message, `request` and `ping`.

use super::{Cli, relay};
use crate::support::*;

#[tokio::test]
async fn a_body_comes_from_an_argument_a_file_or_standard_input() {
    let (_gateway, cli, queue) = Cli::start().await;
    let sent = cli.run(&["send", &queue.address, "é\n"]).await;
    let received = queue.receive().await.carries("é\n").has("jms-message-type", "text");
    sent.prints(received.id() + "\n");

    cli.write("order.JSON", "{}");
    cli.run(&["send", &queue.address, "--file", "order.JSON"]).await.exits(0);
    queue.receive().await.carries("{}").has("content-type", "application/json");

    cli.pipe(noise(MIB), &["send", &queue.address]).await.exits(0);
    queue.receive().await.carries(noise(MIB)).has("jms-message-type", "bytes");
}

#[tokio::test]
async fn names_and_options_arrive_as_they_were_typed() {
    let (_gateway, cli, _) = Cli::embedded("").await;
    let (address, odd) = ("queue/a b/50%2F+é&", "a+b &c=%41é");
    let flags = [
        ["--property", &format!("{odd}=1")],
        ["--properties", r#"{"n":{"long":5}}"#],
        ["--correlation-id", odd],
        ["--type", odd],
        ["--group", odd],
        ["--reply-to", address],
        ["--priority", "9"],
        ["--persistent", "false"],
        ["--ttl", "1h"],
        ["--delay", "1ms"],
        ["--content-type", "text/csv"],
    ];
    let sent = cli.run(&[&["send", address, "x", "--json"], flags.as_flattened()].concat()).await;
    let received = cli.run(&["receive", address, "--json"]).await.json().remove(0);
    assert!(received["expires"].is_string());
    let expected = json!({
        "id": sent.json()[0]["id"], "destination": address, "replyTo": address, "body": "x",
        "correlationId": odd, "type": odd, "group": odd, "priority": 9, "persistent": false,
        "properties": { "a+b &c": "%41é=1", "n": { "long": 5 } },
        "contentType": "text/csv", "receipt": null,
    });
    assert_includes(&received, expected);
}

#[tokio::test]
async fn each_kind_of_failure_has_its_exit_code() {
    let (gateway, cli, queue) = Cli::embedded("[limits]\nmessage-size = '1KiB'").await;
    let to = &queue.address;
    cli.run(&["send", to, "--file", "missing"]).await.fails(1, "cannot read missing");
    cli.run(&["send", "orders", "x"]).await.fails(2, "start it with queue/");
    cli.run(&["send", to, "x", "--ttl", "5"]).await.fails(2, "a unit");
    cli.pipe(noise(8 * MIB), &["send", to]).await.fails(6, "too-large");
    queue.put(json!({ "maxMessages": 1 })).await.ok();
    Cli::at(relay::faulty(&gateway, None, 0)).run(&["send", to, "x"]).await.fails(7, "504");
    cli.run(&["send", to, "y"]).await.fails(4, "destination-full");
    assert_eq!(queue.drain().await, ["x"]);
}

#[tokio::test]
async fn a_key_makes_a_send_safe_to_repeat() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let send = ["send", &queue.address, "x", "--idempotency-key", "k", "--json"];
    let first = cli.run(&send).await.json().remove(0);
    assert_eq!(first["duplicate"], false);
    assert_eq!(cli.run(&send).await.json(), [json!({ "id": first["id"], "duplicate": true })]);
    assert_eq!(queue.drain().await, ["x"]);
}

#[tokio::test]
async fn a_request_prints_its_reply() {
    let (gateway, cli, queue) = Cli::start().await;
    let asking = cli.spawn(&["request", &queue.address, "question", "--timeout", "1m"]);
    gateway.reply(&queue.lease().await.carries("question"), "answer").await.ok();
    asking.end().await.prints("answer");

    let asking = cli.spawn(&["request", &queue.address, "all", "--timeout=1m", "--replies=2"]);
    let reply_to = gateway.at(queue.receive().await.header("jms-reply-to"));
    reply_to.fill(&["one", "two"]).await;
    asking.end().await.prints("one\ntwo\n");

    cli.run(&["request", &queue.address, "x", "--timeout=50ms"]).await.fails(3, "reply-timeout");
    cli.run(&["request", &queue.address, "x", "--timeout=0"]).await.fails(2, "1ms to 5m");
}

#[tokio::test]
async fn a_ping_says_whether_anybody_is_receiving() {
    let (_gateway, cli, queue) = Cli::start().await;
    let unanswered = cli.run(&["ping", &queue.address, "--timeout=50ms"]).await.exits(3);
    assert_eq!((&*unanswered.text(), &*unanswered.err), ("non-responsive\n", ""));
    let unanswered = cli.run(&["ping", &queue.address, "--timeout=50ms", "--json"]).await.exits(3);
    assert_eq!(unanswered.text(), "{\"alive\":false}\n");

    let _receiver = cli.spawn(&["receive", &queue.address, "--follow"]);
    cli.run(&["ping", &queue.address, "--timeout=1m"]).await.prints("alive\n");
}
