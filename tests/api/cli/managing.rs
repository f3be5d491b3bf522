//! `list`, `browse`, `purge`, `redrive` and `bench`.

use super::{Cli, numbered};
use crate::support::*;

#[tokio::test]
async fn list_shows_every_page_and_addresses_that_other_commands_take() {
    let (gateway, cli, _) = Cli::embedded("").await;
    let sends = (0..1005).map(|n| json!({ "destination": format!("queue/{n:04}"), "body": "x" }));
    gateway.transaction(json!({ "send": sends.collect::<Value>() })).await.ok();
    gateway.at("topic/t").subscribe("s").await;
    gateway.at("topic/t").fill(&["a", "b"]).await;

    let queues = cli.run(&["list", "queue/", "--json"]).await.json();
    assert_eq!(queues.len(), 1005);
    assert_includes(&queues[1004], json!({ "address": "queue/1004", "ready": 1 }));

    cli.run(&["list", "0001"]).await.prints("").says("put queue/");

    let table = cli.run(&["list", "topic/"]).await.exits(0).says("READY").text();
    let row: Vec<_> = table.lines().last().expect("a row").split_whitespace().collect();
    assert_eq!((row[0], row[row.len() - 1]), ("2", "topic/t?subscription=s"));
    cli.run(&["receive", "topic/t?subscription=s", "--all"]).await.prints("a\nb\n");
}

#[tokio::test]
async fn browse_shows_as_many_as_asked_and_changes_nothing() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let text = numbered(1005, 0);
    queue.send_lines(&text).await.ok();
    let all = cli.run(&["browse", &queue.address, "--all", "--json"]).await.json();
    assert_eq!(bodies(&all), Vec::from_iter(text.lines()));
    let table = cli.run(&["browse", &queue.address]).await.exits(0).says("There are more").text();
    assert_eq!(table.lines().count(), 100);
    assert!(table.starts_with(all[0]["id"].as_str().expect("an id")));
    queue.assert_shows(json!({ "ready": 1005, "leased": 0 })).await;
}

#[tokio::test]
async fn nothing_that_is_shown_can_command_a_terminal() {
    let (gateway, cli, _) = Cli::embedded("").await;
    let orders = "\x1b]0;title\x07\r\n\u{9b}2J\x7f\u{202e}\x08";
    let (queue, address) = (gateway.at("queue/a%E2%80%AEb"), "queue/a\u{202e}b");
    queue.send(orders).with("type", orders).with("property.p", orders).await.ok();
    for command in [&["browse", address][..], &["list"]] {
        for format in [&[][..], &["--json"]] {
            let shown = cli.run(&[command, format].concat()).await.exits(0).text();
            let line = shown.strip_suffix('\n').expect("a line");
            assert!(line.chars().all(|c| matches!(c, ' '..='~')), "{line:?}");
        }
    }
    let table = cli.run(&["browse", address]).await.text();
    assert!(table.contains(r"\u{1b}]0;title\u{7}\r\n"), "{table}");
    let shown = cli.run(&["browse", address, "--json"]).await.json();
    let expected = json!({ "body": orders, "type": orders, "properties": { "p": orders } });
    assert_includes(&shown[0], expected);
}

#[tokio::test]
async fn purge_removes_what_matches_and_never_guesses() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    queue.fill(&["a", "b"]).await;
    queue.send("c").with("priority", 9).await.ok();
    cli.run(&["purge", &queue.address, "--selector", ""]).await.fails(2, "it is empty");
    cli.run(&["purge", &queue.address, "--subscription", "s"]).await.fails(2, "topic/NAME");
    cli.run(&["purge", &queue.address, "--selector", "JMSPriority = 9"]).await.prints("1\n");
    cli.run(&["purge", &queue.address, "--json"]).await.prints("{\"count\":2}\n");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn redrive_returns_dead_letters_or_moves_them_elsewhere() {
    let (gateway, cli, queue) = Cli::embedded("").await;
    for text in ["a", "b", "c"] {
        gateway.settle("reject", &queue.send_and_hold(text).await).await.no_content();
    }
    let (dead, other) = (queue.dead_letters().address, gateway.queue());
    cli.run(&["redrive", &queue.address]).await.says(&dead);
    cli.run(&["redrive", &dead, "--max=1", "--to", &other.address]).await.prints("1\n");
    cli.run(&["redrive", &dead]).await.prints("2\n");
    assert_eq!(other.drain().await, ["a"]);
    assert_eq!(queue.drain().await, ["b", "c"]);
}

#[tokio::test]
async fn bench_reports_both_phases_and_leaves_nothing() {
    let (_gateway, cli, _) = Cli::embedded("").await;
    for batch in ["--batch=1", "--batch=7"] {
        let figures = cli.run(&["bench", "-n", "50", "-c", "3", batch, "--json"]).await.json();
        assert_eq!(column(&figures, "phase"), ["send", "receive"]);
        for phase in figures {
            let number = |name: &str| phase[name].as_f64().expect("a number");
            assert_eq!((number("messagesPerSecond") * number("seconds")).round(), 50.0);
            assert!(0.0 < number("p50Ms") && number("p50Ms") <= number("p99Ms"));
        }
    }
    cli.run(&["list"]).await.prints("");
}
