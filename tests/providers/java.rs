//! JMS programs with the broker's own Java client, from `providers/src`, beside HTTP clients.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

use crate::provider::{self, fact, gateway_at};
use crate::support::*;

const TEXT: &str = "grüße, 世界 🙂";
/// ActiveMQ garbles an emoji on its way to Java, anywhere but in a text body.
const PLAIN: &str = "grüße, 世界";
/// The string "object", as Java serialises it.
const OBJECT: &[u8] = b"\xac\xed\0\x05t\0\x06object";

async fn gateway() -> Gateway {
    gateway_at(&fact("converting-url"), "allow-object-messages = true").await
}

struct Program {
    _child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Program {
    fn start(name: &str, at: &Destination, more: &[&str]) -> Self {
        let mut child = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/providers/client.sh"))
            .arg(provider::path(""))
            .args([name, &at.address])
            .args(more)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect("run client.sh");
        let output = BufReader::new(child.stdout.take().expect("a pipe")).lines();
        Self { _child: child, output }
    }

    async fn responder(at: &Destination) -> Self {
        let mut program = Self::start("respond", at, &[]);
        assert_eq!(program.line().await, "ready");
        program
    }

    async fn line(&mut self) -> String {
        let line = timeout(PATIENCE, self.output.next_line()).await.expect("a line in time");
        line.expect("read its output").expect("another line")
    }
}

/// What follows are the values in `Samples.java`.
fn properties(string: &str) -> Value {
    json!({
        "aBoolean": true, "aByte": { "byte": -8 }, "aShort": { "short": 16 }, "anInt": 32,
        "aLong": { "long": 64 }, "aFloat": { "float": 1.5 }, "aDouble": 0.1, "aString": string,
    })
}

/// The JMS type, content type and body of each sample.
fn samples(
    string: &str,
    streams_bytes: bool,
) -> [(&'static str, Option<&'static str>, Vec<u8>); 6] {
    let (mut map, properties) = (properties(string), properties(string));
    let names = ["aBoolean", "aByte", "aShort", "anInt", "aLong", "aFloat", "aDouble", "aString"];
    let mut stream = Vec::from(names.map(|name| properties[name].clone()));
    let bytes = json!({ "bytes": "AAH/" });
    for (name, entry) in
        [("aChar", json!({ "char": "é" })), ("bytes", bytes), ("nothing", Value::Null)]
    {
        map[name] = entry.clone();
        stream.extend((streams_bytes || name != "bytes").then_some(entry));
    }
    [
        ("message", None, Vec::new()),
        ("text", Some("text/plain;charset=UTF-8"), TEXT.into()),
        ("bytes", Some("application/octet-stream"), vec![0, 1, 255]),
        ("map", Some("application/vnd.jms.map+json"), map.to_string().into()),
        ("stream", Some("application/vnd.jms.stream+json"), json!(stream).to_string().into()),
        ("object", Some("application/x-java-serialized-object"), OBJECT.into()),
    ]
}

fn reply_to(message_type: &str) -> &'static str {
    if message_type == "text" { "topic/news" } else { "queue/answers" }
}

#[tokio::test]
async fn java_reads_every_type_that_http_sends() {
    let gateway = gateway().await;
    let queue = gateway.queue();
    let streams_bytes = gateway.has_all(&["stream-bytes"]).await;
    for (message_type, content_type, body) in samples(PLAIN, streams_bytes) {
        let send =
            queue.produce().body(body).with("properties", properties(PLAIN)).with("ttl", "1h");
        let send = send.with("correlation-id", "order 7").with("type", "sample");
        let send = send.with("priority", 7).with("group", "group");
        let send = send.with("reply-to", reply_to(message_type));
        content_type.into_iter().fold(send, Request::content_type).await.ok();
    }
    let mut java = Program::start("check", &queue, &[&streams_bytes.to_string()]);
    let mut differences = Vec::new();
    for (message_type, ..) in samples(PLAIN, streams_bytes) {
        while let line = java.line().await
            && line != "checked"
        {
            differences.push(format!("{message_type}: {line}"));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[tokio::test]
async fn http_reads_every_type_that_java_sends() {
    let gateway = gateway().await;
    let queue = gateway.queue();
    let mut java = Program::start("send", &queue, &[]);
    for (message_type, content_type, body) in samples(TEXT, false) {
        let id = java.line().await;
        let message = queue.receive().await.ok().has("JMS-Message-Type", message_type);
        let message = match content_type {
            Some(content_type) => message.has("Content-Type", content_type),
            None => message.lacks("Content-Type"),
        };
        match message_type {
            "map" | "stream" => {
                assert_eq!(message.json(), serde_json::from_slice::<Value>(&body).unwrap());
            }
            // ActiveMQ's client ends an object with a reset mark, which is a "y".
            "object" => assert_eq!(message.body.strip_suffix(b"y").unwrap_or(&message.body), body),
            _ => assert_eq!(message.body, body),
        }
        assert_eq!(message.properties(), properties(TEXT));
        let [sent, expires] = ["JMS-Timestamp", "JMS-Expires"].map(|at| time(&message.header(at)));
        assert!(expires.duration_since(sent).as_secs().abs_diff(3600) < 60, "{message:?}");
        let message = message.has("JMS-Correlation-Id", "order 7").has("JMS-Type", "sample");
        let message = message.has("JMS-Priority", "7").has("JMS-Persistent", "true");
        let message = message.has("JMS-Group", "group").has("JMS-Reply-To", reply_to(message_type));
        message.has("JMS-Delivery-Count", "1").has("JMS-Message-Id", &id);
    }
}

#[tokio::test]
async fn a_java_listener_answers_requests_and_pings() {
    let gateway = gateway().await;
    for (at, usual) in [(gateway.queue(), "TemporaryQueue"), (gateway.topic(), "TemporaryTopic")] {
        let _java = Program::responder(&at).await;
        let saw = |reply: Answer| reply.properties()["sawReplyTo"].clone();
        assert_eq!(saw(at.ask("hello").await.carries("HELLO")), usual);
        let reply = at.ask("a").with("kind", "topic").with("correlation-id", "7").await;
        assert_eq!(saw(reply.carries("A").has("JMS-Correlation-Id", "7")), "TemporaryTopic");
        at.ask("by message id").with("correlation-id", "8").await.carries("BY MESSAGE ID");
        for text in ["shared", "by message id"] {
            let reply = at.ask(text).with("reply-to", gateway.queue().address).await;
            assert_eq!(saw(reply.carries(text.to_uppercase())), "Queue");
        }
        // Its reply to a ping has no correlation id.
        assert_eq!(at.ping().await.ok().json()["alive"], true);
    }
}

#[tokio::test]
async fn an_http_responder_answers_a_queue_requestor_and_a_topic_requestor() {
    let gateway = gateway().await;
    for at in [gateway.queue(), gateway.topic().subscribe("responder").await] {
        let mut java = Program::start("request", &at, &["question"]);
        let request = at.lease().await.carries("question");
        assert!(request.header("JMS-Reply-To").starts_with("inbox/"), "{request:?}");
        gateway.reply(&request, "answer").await.ok();
        // With no pause, so that a send is likely to meet the very end of the reply address.
        let late = gateway.at(request.header("JMS-Reply-To")).send("late");
        let sending = async { while late.clone().await.status == 200 {} };
        timeout(PATIENCE, sending).await.expect("the reply address ends");
        let [id, reply, correlation] = [java.line().await, java.line().await, java.line().await];
        assert_eq!((reply.as_str(), correlation), ("answer", id));
        gateway.until_gone(&request.header("JMS-Reply-To")).await;
    }
}
