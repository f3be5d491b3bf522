//! `send --lines`

use super::{Cli, numbered, relay};
use crate::support::*;

#[tokio::test]
async fn a_file_of_many_batches_comes_out_as_it_went_in() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let text = numbered(11_000, 0) + &numbered(3000, KIB) + &numbered(4, MIB);
    cli.write("in.jsonl", &text);
    let sent = cli.run(&["send", &queue.address, "--lines", "--file", "in.jsonl"]).await;
    assert_eq!(sent.prints("14004\n").err, "");
    let first = queue.browse().with("max", 1).await.messages().remove(0);
    assert_eq!(first["contentType"], "application/json");
    assert_eq!(cli.run(&["receive", &queue.address, "--all"]).await.prints(text).err, "");
    queue.assert_shows(json!({ "ready": 0, "leased": 0, "acked": 14_004 })).await;
}

#[tokio::test]
async fn how_a_file_was_saved_changes_nothing() {
    let (_gateway, cli, queue) = Cli::start().await;
    let send = ["send", &queue.address, "--lines", "--json"];
    for text in ["a\n b\n", "a\n b", "\u{feff}a\r\n b\r\n", "\u{feff} \n\r\na\n\n \t\r\n b\r\n\n "]
    {
        cli.pipe(text, &send).await.prints("{\"count\":2}\n");
        assert_eq!(queue.drain().await, ["a", " b"]);
    }
    for text in ["", "\r\n\n", "\u{feff}"] {
        cli.pipe(text, &send).await.prints("{\"count\":0}\n");
    }
    cli.write("array.json", "\n[\n1\n]");
    cli.run(&[&send[..], &["--file", "array.json"]].concat()).await.fails(1, "line 2 is not JSON");
    cli.pipe("a\rb\r", &send).await.fails(1, "CR alone");
    cli.pipe(b"\xff\xfea\0\n\0b\0\n\0", &send).await.fails(6, "save them as UTF-8");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn batches_shrink_to_the_limits_and_no_line_is_changed_by_starting_one() {
    let (_gateway, cli, queue) = Cli::embedded("[limits]\nbatch-messages = 1").await;
    let bytes = b"a\n\xef\xbb\xbfb\n\xff\xfec\n\xe9\n";
    cli.pipe(bytes, &["send", &queue.address, "--lines"]).await.prints("4\n");
    cli.run(&["receive", &queue.address, "--all"]).await.prints(bytes);
}

#[tokio::test]
async fn a_refused_line_is_named_and_can_be_passed_over() {
    let (_gateway, cli, queue) = Cli::embedded("[limits]\nmessage-size = 100").await;
    cli.write("in", format!("a\n\nb\nc\n{}\nd\ne", "x".repeat(101)));
    let send = ["send", &queue.address, "--lines", "--file", "in"];
    let refused = cli.run(&send).await.fails(6, "error: line 5: there are more than 100 bytes");
    refused.says("--from-line 5");
    cli.run(&[&send[..], &["--from-line", "6"]].concat()).await.prints("2\n");
    assert_eq!(queue.drain().await, ["a", "b", "c", "d", "e"]);
}

#[tokio::test]
async fn a_batch_that_is_on_its_way_is_not_stored_after_a_refused_line() {
    let (_gateway, cli, queue) = Cli::embedded("[limits]\nmessage-size = \"2KiB\"").await;
    let before = numbered(3000, KIB);
    cli.write("in", [&*before, &numbered(1, 3 * KIB), &numbered(5000, KIB)].concat());
    let refused = cli.run(&["send", &queue.address, "--lines", "--file", "in"]).await;
    refused.fails(6, "--from-line 3001");
    cli.run(&["receive", &queue.address, "--all"]).await.prints(before);
}

#[tokio::test]
async fn a_batch_that_is_on_its_way_neither_overtakes_nor_starves_the_one_before() {
    let (_gateway, cli, queue) = Cli::embedded("[limits]\nbodies-memory = \"1MiB\"").await;
    let text = numbered(5000, KIB);
    cli.write("in", &text);
    cli.run(&["send", &queue.address, "--lines", "--file", "in"]).await.prints("5000\n");
    cli.run(&["receive", &queue.address, "--all"]).await.prints(text);
}

#[tokio::test]
async fn large_batches_keep_their_order_when_an_answer_is_lost() {
    let (gateway, cli, queue) = Cli::embedded("").await;
    let (relayed, text) = (Cli::at(relay::faulty(&gateway, None, 2)), numbered(8000, KIB));
    relayed.write("in", &text);
    let sent = relayed.run(&["send", &queue.address, "--lines", "--file", "in"]).await;
    sent.prints("8000\n").says("again");
    cli.run(&["receive", &queue.address, "--all"]).await.prints(text);
}

#[tokio::test]
async fn a_full_queue_is_waited_for() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let queue = queue.declared(json!({ "maxMessages": 2 })).await;
    let sending = cli.spawn(&["send", &queue.address, "--lines", "a\nb\nc\n"]);
    queue.until_it_shows(json!({ "ready": 2 })).await;
    for body in ["a", "b", "c"] {
        queue.receive().await.carries(body);
    }
    sending.end().await.prints("3\n");
}

#[tokio::test]
async fn a_batch_whose_answer_is_lost_is_stored_once() {
    let (gateway, _, queue) = Cli::embedded("").await;
    let queue = queue.declared(json!({ "maxMessages": 3 })).await;
    let cli = Cli::at(relay::faulty(&gateway, None, 1));
    cli.run(&["send", &queue.address, "--lines", "a\nb\nc\n"]).await.prints("3\n").says("again");
    assert_eq!(queue.drain().await, ["a", "b", "c"]);
}

#[tokio::test]
async fn with_no_batches_or_no_keys_lines_go_singly() {
    let (gateway, _, queue) = Cli::embedded("").await;
    let send = ["send", &queue.address, "--lines", "a\n\nb\nc\n"];
    Cli::at(relay::faulty(&gateway, Some("batches"), 2))
        .run(&send)
        .await
        .prints("3\n")
        .says("again");
    assert_eq!(queue.drain().await, ["a", "b", "c"]);

    let doubtful = Cli::at(relay::faulty(&gateway, Some("idempotency"), 2)).run(&send).await;
    doubtful.fails(7, "line 3 may or may not have been sent").says("--from-line 4");
    assert_eq!(queue.drain().await, ["a", "b"]);
}

#[tokio::test]
async fn a_slow_writer_is_followed_through_a_crash_and_until_a_signal() {
    let (mut gateway, _, queue) = Cli::embedded("").await;
    let mut sending =
        Cli::at(relay::steady(&gateway).await).spawn(&["send", &queue.address, "--lines"]);
    sending.feed("a\nb").await;
    queue.until_it_shows(json!({ "ready": 1 })).await;
    gateway.kill().await;
    sending.feed("c\nd\ne").await;
    gateway.resume().await;
    queue.until_it_shows(json!({ "ready": 3 })).await;
    sending.terminate();
    sending.exited().await.fails(130, "--from-line 4");
    assert_eq!(queue.drain().await, ["a", "bc", "d"]);
}
