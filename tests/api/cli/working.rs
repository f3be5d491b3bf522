//! `work`

use super::run::Running;
use super::{Cli, relay};
use crate::support::*;

/// Says that it has started, and then waits for a file named `go`, or for its test to end.
const HELD: &str =
    "f=started$(cat); echo > $f; while [ -e $f ] && [ ! -e go ]; do sleep 0.05; done";

fn work(cli: &Cli, queue: &Destination, flags: &[&str], script: &str) -> Running {
    cli.spawn(&[&["work", &queue.address], flags, &["--", "sh", "-c", script]].concat())
}

#[tokio::test]
async fn the_body_is_the_input_and_the_output_is_the_reply() {
    let (_gateway, cli, queue) = Cli::start().await;
    let mut worker = cli.spawn(&["work", &queue.address, "--", "cat"]);
    queue.ask("é").await.carries("é").has("jms-message-type", "text");
    let large = noise(2 * MIB);
    queue.ask(&large).await.carries(&large).has("jms-message-type", "bytes");
    queue.send("nobody asked\n").await.ok();
    assert_eq!(worker.line().await, "nobody asked\n");
    worker.terminate();
    assert_eq!(worker.end().await.prints("").err, "");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn no_shell_sees_the_arguments_or_the_message() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let words = "$JMS_TYPE; touch x *";
    let mut worker = cli.spawn(&["work", &queue.address, "--", "printf", "%s\\n", words]);
    queue.send(noise(MIB).escape_ascii().to_string()).with("type", "$(touch x)").await.ok();
    assert_eq!(worker.line().await.trim_end(), words);
    queue.until_it_shows(json!({ "acked": 1 })).await;
    assert!(!cli.path("x").exists());
}

#[tokio::test]
async fn the_environment_describes_this_message_and_no_other() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let _worker = cli.env("JMS_GROUP", "stale").spawn(&["work", &queue.address, "--", "env"]);
    let request = queue.ask("").with("type", "a\0`b`").with("property.PATH", "/x");
    let environment = request.with("priority", 7).await.ok().text();
    let expected = [
        &format!("JMS_DESTINATION={}", queue.address),
        "JMS_TYPE=a\u{fffd}`b`",
        "JMS_PRIORITY=7",
        "JMS_DELIVERY_COUNT=1",
        "JMS_CONTENT_TYPE=text/plain",
        r#"JMS_PROPERTIES={"PATH":"/x"}"#,
    ];
    for line in expected {
        assert!(environment.lines().any(|found| found == line), "{line} is not in {environment}");
    }
    assert!(!environment.contains("JMS_GROUP") && !environment.contains("PATH=/x\n"));
}

#[tokio::test]
async fn a_failure_is_tried_again_and_sends_no_reply() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let worker = work(&cli, &queue, &[], "echo $JMS_DELIVERY_COUNT; [ $JMS_DELIVERY_COUNT = 2 ]");
    queue.ask("").await.carries("2\n");
    worker.terminate();
    worker.end().await.prints("").says("delivery 1 failed: the command ended with exit status: 1");
}

#[tokio::test]
async fn a_command_that_cannot_be_run_spends_no_delivery() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    queue.send("x").await.ok();
    let work = ["work", &queue.address, "-c", "3", "--", "./missing"];
    cli.run(&work).await.fails(1, "cannot run ./missing");
    queue.receive().await.has("jms-delivery-count", "1");
    cli.run(&["work", "topic/a", "--", "cat"]).await.fails(2, "--subscription");
}

#[tokio::test]
async fn so_many_commands_run_at_once_and_keep_their_leases() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    queue.fill(&["1", "2", "3"]).await;
    let _worker = work(&cli, &queue, &["--concurrency=2", "--lease=5s"], HELD);
    cli.written("started2").await;
    pause(6000).await;
    queue.assert_shows(json!({ "ready": 1, "leased": 2 })).await;
    cli.write("go", "");
    queue.until_it_shows(json!({ "acked": 3, "redelivered": 0 })).await;
}

#[tokio::test]
async fn sigterm_lets_a_command_finish_and_starts_no_other() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    queue.fill(&["1"]).await;
    let worker = work(&cli, &queue, &["--grace=1h", "--concurrency=2"], HELD);
    cli.written("started1").await;
    queue.until_waiting(1).await;
    worker.terminate();
    queue.until_waiting(0).await;
    queue.fill(&["2"]).await;
    cli.write("go", "");
    worker.end().await.prints("");
    queue.assert_shows(json!({ "ready": 1, "leased": 0, "acked": 1 })).await;
}

#[tokio::test]
async fn after_the_grace_a_command_is_ended_and_its_message_handed_back() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    queue.fill(&["1"]).await;
    let worker = work(&cli, &queue, &["--grace=10ms"], &format!("trap '' TERM; ({HELD}); true"));
    cli.written("started1").await;
    worker.terminate();
    // The subshell holds the output open, so this also shows that it has ended.
    worker.end().await.prints("").says("handed back");
    queue.poll().await.carries("1").has("jms-delivery-count", "1");
}

#[tokio::test]
async fn a_worker_outlasts_a_crash_and_a_requester_that_has_gone() {
    let (mut gateway, _, queue) = Cli::embedded("").await;
    let cli = Cli::at(relay::steady(&gateway).await);
    let _worker = cli.spawn(&["work", &queue.address, "--", "cat"]);
    queue.ask("before").await.carries("before");
    gateway.crash_and_restart().await;
    let (inbox, key) = gateway.inbox("1h").await;
    inbox.delete().with("key", key).await.no_content();
    queue.send("late").with("reply-to", &inbox.address).await.ok();
    queue.ask("after").await.carries("after");
    queue.until_it_shows(json!({ "ready": 0, "leased": 0, "delayed": 0, "deadLettered": 0 })).await;
}

#[tokio::test]
async fn a_closed_output_ends_the_worker_and_spends_no_delivery() {
    let (_gateway, cli, queue) = Cli::embedded("").await;
    let mut worker = cli.spawn(&["work", &queue.address, "--", "cat"]);
    worker.close_output();
    queue.fill(&["1"]).await;
    assert_eq!(worker.end().await.exits(141).err, "");
    queue.poll().await.carries("1").has("jms-delivery-count", "1");
}
